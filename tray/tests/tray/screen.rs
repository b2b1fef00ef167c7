//! One pane of a tray or one piece of an overlay, with no window. It is used as a person would: by what it says.

use std::cell::RefCell;
use std::fs::File;
use std::path::Path;
use std::rc::Rc;

use egui::{Color32, Key, Modifiers, OutputCommand, TexturesDelta, Theme, Ui, Vec2, vec2};
use egui_kittest::kittest::{NodeT, Queryable};
use egui_kittest::{Harness, Node, TestRenderer};
use hermes_relay_tray::{Cue, Pane, Raster, Tray, dress};

use crate::pc::{Pc, comes_true};

/// With this naming a folder, the tests leave pictures of what they saw there.
const PICTURES: &str = "HERMES_RELAY_TRAY_PICTURES";
/// The time that one frame stands for, in seconds.
const FRAME: f32 = 0.1;

/// What has windows.
pub(crate) trait Program: 'static {
    type Window: Copy;

    fn update(&mut self) -> Vec<Cue>;
    fn draw(&mut self, window: Self::Window, ui: &mut Ui);
    /// The size that a window of `size` would be given next.
    fn fitted(&self, window: Self::Window, size: Vec2) -> Vec2;
}

impl Program for Tray {
    type Window = Pane;

    fn update(&mut self) -> Vec<Cue> {
        self.update()
    }

    fn draw(&mut self, pane: Pane, ui: &mut Ui) {
        self.draw(pane, ui, false);
    }

    fn fitted(&self, pane: Pane, size: Vec2) -> Vec2 {
        vec2(size.x, self.card_height().filter(|_| pane == Pane::Card).unwrap_or(size.y))
    }
}

pub(crate) struct Screen<P: Program = Tray> {
    pub(crate) tray: Rc<RefCell<P>>,
    pub(crate) harness: Harness<'static>,
    pub(crate) cues: Vec<Cue>,
    /// What it has asked of the browser and the clipboard.
    pub(crate) commands: Rc<RefCell<Vec<OutputCommand>>>,
    pub(crate) pane: P::Window,
    size: Vec2,
    raster: Rc<RefCell<Raster>>,
}

struct Textures(Rc<RefCell<Raster>>);

impl TestRenderer for Textures {
    fn handle_delta(&mut self, delta: &mut TexturesDelta) {
        self.0.borrow_mut().update(delta);
    }
}

impl Screen {
    /// A new tray's pages.
    pub(crate) fn open(pc: &Pc) -> Self {
        let mut tray = Tray::start(pc.app.clone(), || {}).unwrap();
        tray.open();
        Self::new(Rc::new(tray.into()), Pane::Panel)
    }

    /// Another pane of the same tray, once that appears.
    #[track_caller]
    pub(crate) fn pane(&mut self, pane: Pane) -> Self {
        self.until("the pane", |screen| screen.tray.borrow().wants(pane));
        Self::new(Rc::clone(&self.tray), pane)
    }

    fn new(tray: Rc<RefCell<Tray>>, pane: Pane) -> Self {
        let size = [vec2(380.0, 620.0), vec2(420.0, 620.0), vec2(640.0, 400.0)][pane as usize];
        Self::sized(tray, pane, size)
    }
}

impl<P: Program> Screen<P> {
    pub(crate) fn sized(tray: Rc<RefCell<P>>, pane: P::Window, size: Vec2) -> Self {
        let commands = Rc::<RefCell<Vec<_>>>::default();
        let asked = Rc::clone(&commands);
        let (raster, drawn) = (Rc::<RefCell<Raster>>::default(), Rc::clone(&tray));
        let harness =
            Harness::builder().with_size(size).with_step_dt(FRAME).with_max_steps(0).allow_missing_glyphs();
        let harness = harness.renderer(Textures(Rc::clone(&raster))).with_context_setup(dress);
        let harness = harness.build_ui(move |ui| {
            drawn.borrow_mut().draw(pane, ui);
            ui.output_mut(|output| asked.borrow_mut().append(&mut output.commands));
        });
        Self { tray, harness, cues: Vec::new(), commands, pane, size, raster }
    }

    pub(crate) fn step(&mut self) {
        self.cues.extend(self.tray.borrow_mut().update());
        self.harness.step();
    }

    /// Draws frames until `condition` holds.
    #[track_caller]
    pub(crate) fn until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) -> &mut Self {
        let came = comes_true(|| {
            self.step();
            condition(self)
        });
        assert!(came, "gave up waiting for {what}. The pane says:\n{}", self.words());
        self
    }

    /// All that a screen reader would be told.
    pub(crate) fn words(&self) -> String {
        let nodes = self.harness.query_all_by(|_| true).map(|node| node.accesskit_node());
        nodes
            .flat_map(|node| [node.label(), node.value(), node.description()])
            .flatten()
            .collect::<Vec<_>>()
            .join("\n")
    }

    #[track_caller]
    pub(crate) fn see(&mut self, words: &str) -> &mut Self {
        self.until(words, |screen| screen.words().contains(words))
    }

    #[track_caller]
    pub(crate) fn lose(&mut self, words: &str) -> &mut Self {
        self.until(&format!("{words} to go"), |screen| !screen.words().contains(words))
    }

    /// The control with that name, if it works now. Of several, a dialog's is the last.
    pub(crate) fn control<'a>(&'a self, name: &'a str) -> Option<Node<'a>> {
        let mut controls = self.harness.query_all_by(move |node| {
            node.label().is_some_and(|label| label == name)
                && node.data().supports_action(egui::accesskit::Action::Focus)
        });
        controls.next_back().filter(|node| !node.accesskit_node().is_disabled())
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        self.control(name)
            .is_some_and(|node| node.accesskit_node().toggled() == Some(egui::accesskit::Toggled::True))
    }

    /// Scrolls to a control, and clicks it with the pointer.
    #[track_caller]
    pub(crate) fn press(&mut self, name: &str) -> &mut Self {
        let mut place = None;
        self.until(name, |screen| {
            let control = screen.control(name);
            control.as_ref().map(Node::scroll_to_me);
            let seen = control.map(|control| control.rect());
            std::mem::replace(&mut place, seen) == seen && seen.is_some()
        });
        self.harness.step();
        self.control(name).unwrap().click();
        self.harness.step();
        self.harness.remove_cursor();
        self.step();
        self
    }

    /// Replaces what a field holds.
    #[track_caller]
    pub(crate) fn fill(&mut self, field: &str, text: &str) -> &mut Self {
        self.press(field);
        self.harness.key_press_modifiers(Modifiers::COMMAND, Key::A);
        self.harness.event(egui::Event::Paste(text.into()));
        self.step();
        self
    }

    pub(crate) fn key(&mut self, key: Key) -> &mut Self {
        self.harness.key_press(key);
        self.step();
        self.step();
        self
    }

    /// Saves the pane in both themes, at 100% and 200%, if pictures are wanted.
    pub(crate) fn picture(&mut self, name: &str) -> &mut Self {
        let Some(folder) = std::env::var_os(PICTURES) else { return self };
        for (theme, scale) in
            [(Theme::Light, 2.0), (Theme::Dark, 2.0), (Theme::Dark, 1.0), (Theme::Light, 1.0)]
        {
            self.harness.input_mut().system_theme = Some(theme);
            let viewport = self.harness.input_mut().viewports.entry(egui::ViewportId::ROOT).or_default();
            viewport.native_pixels_per_point = Some(scale);
            for _ in 0..3 {
                self.size = self.tray.borrow().fitted(self.pane, self.size);
                self.harness.set_size(self.size).input_mut().system_theme = Some(theme);
                self.harness.step();
            }
            self.save(
                &Path::new(&folder).join(format!("{name}-{theme:?}-{scale}.png").to_lowercase()),
                scale,
            );
        }
        self
    }

    /// The last frame, which must have been laid out at that scale.
    pub(crate) fn pixels(&self, scale: f32) -> egui::ColorImage {
        let meshes = self.harness.ctx.tessellate(self.harness.output().shapes.clone(), scale);
        let size = [self.size.x, self.size.y].map(|length| (length * scale) as usize);
        self.raster.borrow().draw(size, scale, Color32::BLACK, &meshes)
    }

    fn save(&self, path: &Path, scale: f32) {
        let image = self.pixels(scale);
        let (width, height) = (image.width() as u32, image.height() as u32);
        let mut encoder = png::Encoder::new(File::create(path).unwrap(), width, height);
        encoder.set_color(png::ColorType::Rgba);
        encoder.set_compression(png::Compression::Fastest);
        let bytes: Vec<_> = image.pixels().iter().flat_map(Color32::to_array).collect();
        encoder.write_header().unwrap().write_image_data(&bytes).unwrap();
    }
}
