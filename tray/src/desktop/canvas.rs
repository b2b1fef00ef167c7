//! A window that egui draws in, with its input, its screen reader and its clipboard.

use std::num::NonZeroU32;
use std::rc::Rc;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use accesskit_winit::{Adapter, WindowEvent as AccessEvent};
use egui::{
    Color32, Context, Event, Key, OutputCommand, RawInput, Rect, Theme, Ui, Vec2, ViewportCommand, ViewportId,
};
use egui_winit::State;
use egui_winit::winit::event::{DeviceId, ElementState, MouseButton, WindowEvent};
use egui_winit::winit::event_loop::{ActiveEventLoop, EventLoopProxy};
use egui_winit::winit::window::{Window as SystemWindow, WindowId};
use hermes_relay_core::invite;
use hermes_relay_os::{clipboard, panel};
use softbuffer::Surface;

use super::{Failure, Signal};
use crate::{Raster, dress};

const CLIPBOARD_WAIT: Duration = Duration::from_secs(3);
/// Nothing else paces an animation, since there is no graphics driver to wait for the screen.
const FRAME: Duration = Duration::from_millis(16);
/// The longest side of a texture, in pixels.
const TEXTURE: usize = 8192;

/// What a canvas draws with. It can lay things out before there is a window.
pub(super) struct Easel {
    context: Context,
    raster: Raster,
}

pub(super) struct Canvas {
    /// When it next has something new to show.
    due: Option<Instant>,
    state: State,
    access: Adapter,
    raster: Raster,
    surface: Surface<Rc<SystemWindow>, Rc<SystemWindow>>,
    pub(super) window: Rc<SystemWindow>,
    proxy: EventLoopProxy<Signal>,
}

impl Easel {
    pub(super) fn new() -> Self {
        let context = Context::default();
        dress(&context);
        Self { context, raster: Raster::default() }
    }

    /// Lays out a frame of `size` points that nobody will see.
    pub(super) fn rehearse(&mut self, size: Vec2, scale: f32, draw: impl FnMut(&mut Ui)) {
        let screen_rect = Some(Rect::from_min_size(egui::Pos2::ZERO, size));
        let mut input = RawInput { screen_rect, max_texture_side: Some(TEXTURE), ..RawInput::default() };
        input.viewports.entry(ViewportId::ROOT).or_default().native_pixels_per_point = Some(scale);
        self.raster.update(&mut self.context.run_ui(input, draw).textures_delta);
    }

    /// `window` must not be visible yet, since a screen reader is attached to it here.
    pub(super) fn mount(
        self,
        events: &ActiveEventLoop,
        proxy: &EventLoopProxy<Signal>,
        window: SystemWindow,
        scale: f32,
    ) -> Result<Canvas, Failure> {
        let (Self { context, raster }, window) = (self, Rc::new(window));
        let is_dark = window.theme().is_none() && panel::prefers_dark();
        context
            .options_mut(|options| options.fallback_theme = if is_dark { Theme::Dark } else { Theme::Light });
        let mut state =
            State::new(context, ViewportId::ROOT, &window, Some(scale), window.theme(), Some(TEXTURE));
        let access = Adapter::with_event_loop_proxy(events, &window, proxy.clone());
        state.set_clipboard_shortcuts(false);
        let surface = Surface::new(&softbuffer::Context::new(Rc::clone(&window))?, Rc::clone(&window))?;
        Ok(Canvas { due: None, state, access, raster, surface, window, proxy: proxy.clone() })
    }
}

impl Canvas {
    pub(super) fn id(&self) -> WindowId {
        self.window.id()
    }

    pub(super) fn zoom(&self) -> f32 {
        self.state.egui_ctx().zoom_factor()
    }

    /// Asks for a frame if one is due, and otherwise says when the next is.
    pub(super) fn keep_time(&mut self, now: Instant) -> Option<Instant> {
        if self.due.take_if(|due| *due <= now).is_some() {
            self.refresh();
        }
        self.due
    }

    pub(super) fn refresh(&self) {
        self.window.request_redraw();
    }

    pub(super) fn handle(&mut self, event: &WindowEvent) {
        self.access.process_event(&self.window, event);
        if self.state.on_window_event(&self.window, event).repaint && *event != WindowEvent::RedrawRequested {
            self.refresh();
        }
    }

    pub(super) fn handle_access(&mut self, event: AccessEvent) {
        match event {
            AccessEvent::InitialTreeRequested => self.state.egui_ctx().enable_accesskit(),
            AccessEvent::ActionRequested(request) => {
                self.state.egui_input_mut().events.push(Event::AccessKitActionRequest(request))
            }
            AccessEvent::AccessibilityDeactivated => self.state.egui_ctx().disable_accesskit(),
        }
        self.refresh();
    }

    pub(super) fn paste(&mut self, text: String) {
        self.state.egui_input_mut().events.push(Event::Paste(text));
        self.refresh();
    }

    pub(super) fn draw(&mut self, draw: impl FnMut(&mut Ui)) -> Result<(), Failure> {
        let (context, mut input) = (self.state.egui_ctx().clone(), self.state.take_egui_input(&self.window));
        input.events.iter_mut().for_each(|event| self.use_clipboard(event));
        let mut output = context.run_ui(input, draw);
        self.raster.update(&mut output.textures_delta);
        let mut outcome = Ok(());
        for command in std::mem::take(&mut output.platform_output.commands) {
            match command {
                OutputCommand::CopyText(text) => {
                    thread::spawn(move || clipboard::write(Arc::from(text), CLIPBOARD_WAIT));
                }
                OutputCommand::OpenUrl(link) => outcome = open::that_detached(link.url),
                _ => {}
            }
        }
        if let Some(update) = output.platform_output.accesskit_update.take() {
            self.access.update_if_active(|| update);
        }
        self.state.handle_platform_output(&self.window, output.platform_output);
        if let Some(viewport) = output.viewport_output.get(&ViewportId::ROOT) {
            self.due = Instant::now().checked_add(viewport.repaint_delay.max(FRAME));
            if viewport.commands.contains(&ViewportCommand::StartDrag) {
                self.drag();
            }
        }

        let size = self.window.inner_size();
        let (Some(width), Some(height)) = (NonZeroU32::new(size.width), NonZeroU32::new(size.height)) else {
            return Ok(());
        };
        let meshes = context.tessellate(output.shapes, output.pixels_per_point);
        let size = [size.width as usize, size.height as usize];
        let image = self.raster.draw(size, output.pixels_per_point, Color32::BLACK, &meshes);
        self.surface.resize(width, height)?;
        let mut buffer = self.surface.buffer_mut()?;
        for (shown, pixel) in buffer.iter_mut().zip(image.pixels()) {
            *shown = u32::from_be_bytes([0, pixel.r(), pixel.g(), pixel.b()]);
        }
        buffer.present()?;
        Ok(outcome?)
    }

    /// The system takes the pointer for as long as it moves the window, so the button's release never comes.
    fn drag(&mut self) {
        _ = self.window.drag_window();
        let (device_id, state, button) = (DeviceId::dummy(), ElementState::Released, MouseButton::Left);
        self.handle(&WindowEvent::MouseInput { device_id, state, button });
    }

    /// Whoever holds the clipboard can be slow to give it up, so a paste comes back later, as a signal.
    fn use_clipboard(&self, event: &mut Event) {
        let Event::Key { key, pressed: true, modifiers, .. } = *event else { return };
        match key {
            Key::C if modifiers.command => *event = Event::Copy,
            Key::X if modifiers.command => *event = Event::Cut,
            Key::V | Key::Insert
                if (key == Key::V && modifiers.command) || (key == Key::Insert && modifiers.shift) =>
            {
                let (proxy, id) = (self.proxy.clone(), self.id());
                let read = || clipboard::read(invite::LONGEST, CLIPBOARD_WAIT);
                thread::spawn(move || read().map(|text| _ = proxy.send_event(Signal::Paste(id, text))));
            }
            _ => {}
        }
    }
}
