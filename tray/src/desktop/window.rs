//! One pane's window, for as long as it is on the screen. A hidden pane has none, and so costs nothing.

use std::num::NonZeroU32;
use std::rc::Rc;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use accesskit_winit::{Adapter, WindowEvent as AccessEvent};
use egui::{Color32, Context, Event, Key, OutputCommand, Rect, Theme, ViewportId, pos2, vec2};
use egui_winit::State;
use egui_winit::winit::dpi::{LogicalSize, PhysicalPosition};
use egui_winit::winit::event::WindowEvent;
use egui_winit::winit::event_loop::{ActiveEventLoop, EventLoopProxy};
use egui_winit::winit::monitor::MonitorHandle;
use egui_winit::winit::window::{Icon, Window as SystemWindow, WindowId, WindowLevel};
use hermes_relay_core::invite;
use hermes_relay_os::{clipboard, panel};
use softbuffer::Surface;

use super::{Failure, NAME, Signal, icon, placement};
use crate::{Mood, Pane, Raster, Tray, dress};

const PANEL: egui::Vec2 = vec2(380.0, 620.0);
const CARD: egui::Vec2 = vec2(420.0, 320.0);
const CLIPBOARD_WAIT: Duration = Duration::from_secs(3);
/// Nothing else paces an animation, since there is no graphics driver to wait for the screen.
const FRAME: Duration = Duration::from_millis(16);

pub(super) struct Window {
    pub(super) pane: Pane,
    pub(super) framed: bool,
    /// A new window can be told that it has lost a focus that it never had.
    pub(super) had_focus: bool,
    /// When it next has something new to show.
    pub(super) due: Option<Instant>,
    /// The height that was last asked for. A window manager may refuse it.
    height: f32,
    state: State,
    access: Adapter,
    raster: Raster,
    surface: Surface<Rc<SystemWindow>, Rc<SystemWindow>>,
    window: Rc<SystemWindow>,
    proxy: EventLoopProxy<Signal>,
}

impl Window {
    /// The pages are a popup beside `icon` if that is known, and otherwise an ordinary window.
    pub(super) fn open(
        events: &ActiveEventLoop,
        proxy: &EventLoopProxy<Signal>,
        pane: Pane,
        icon: Option<PhysicalPosition<i32>>,
    ) -> Result<Self, Failure> {
        let icon = icon.map(|at| pos2(at.x as f32, at.y as f32));
        let holds_icon = |monitor: &MonitorHandle| icon.is_some_and(|icon| area(monitor).contains(icon));
        let monitor = events.available_monitors().find(holds_icon).or_else(|| events.primary_monitor());
        let (screen, scale) = monitor
            .or_else(|| events.available_monitors().next())
            .map_or((Rect::from_min_size(pos2(0.0, 0.0), vec2(1280.0, 720.0)), 1.0), |it| {
                (area(&it), it.scale_factor() as f32)
            });
        let room = screen.size() / scale;
        let (title, size) = match pane {
            Pane::Panel => (NAME.into(), PANEL.min(room * 0.9)),
            Pane::Card => (format!("{NAME} approval"), CARD),
            Pane::Viewer => (format!("{NAME} screenshot"), room * 0.8),
        };
        let corner = match (pane, icon) {
            (Pane::Panel, Some(icon)) => placement::beside(icon, size * scale, screen, scale),
            (Pane::Card, _) => placement::top_right(size * scale, screen, scale),
            _ => screen.center() - size * scale / 2.0,
        };
        let framed = pane == Pane::Panel && icon.is_none();
        let attributes = SystemWindow::default_attributes()
            .with_title(title)
            .with_window_icon(Icon::from_rgba(icon::pixels(Mood::Connected), icon::SIDE, icon::SIDE).ok())
            .with_position(PhysicalPosition::new(corner.x as i32, corner.y as i32))
            .with_inner_size(LogicalSize::new(size.x, size.y))
            .with_min_inner_size(LogicalSize::new(PANEL.x.min(size.x), 160.0))
            .with_decorations(framed)
            .with_resizable(framed)
            .with_window_level(if framed { WindowLevel::Normal } else { WindowLevel::AlwaysOnTop })
            // A screen reader must be attached before it shows.
            .with_visible(false);
        let window = Rc::new(events.create_window(attributes)?);

        let context = Context::default();
        dress(&context);
        let is_dark = window.theme().is_none() && panel::prefers_dark();
        context
            .options_mut(|options| options.fallback_theme = if is_dark { Theme::Dark } else { Theme::Light });
        let mut state =
            State::new(context, ViewportId::ROOT, &window, Some(scale), window.theme(), Some(8192));
        let access = Adapter::with_event_loop_proxy(events, &window, proxy.clone());
        state.set_clipboard_shortcuts(false);
        let surface = Surface::new(&softbuffer::Context::new(Rc::clone(&window))?, Rc::clone(&window))?;
        let (raster, proxy) = (Raster::default(), proxy.clone());
        Ok(Self {
            pane,
            framed,
            had_focus: false,
            due: None,
            height: size.y,
            state,
            access,
            raster,
            surface,
            window,
            proxy,
        })
    }

    pub(super) fn id(&self) -> WindowId {
        self.window.id()
    }

    pub(super) fn raise(&self) {
        self.window.set_visible(true);
        self.window.set_minimized(false);
        self.window.focus_window();
        self.refresh();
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

    pub(super) fn draw(&mut self, tray: &mut Tray) -> Result<(), Failure> {
        let (context, mut input) = (self.state.egui_ctx().clone(), self.state.take_egui_input(&self.window));
        input.events.iter_mut().for_each(|event| self.use_clipboard(event));
        let mut output = context.run_ui(input, |ui| tray.draw(self.pane, ui, self.framed));
        self.raster.update(&mut output.textures_delta);
        for command in &output.platform_output.commands {
            if let OutputCommand::CopyText(text) = command {
                let text = Arc::from(text.as_str());
                thread::spawn(move || clipboard::write(text, CLIPBOARD_WAIT));
            }
        }
        if let Some(update) = output.platform_output.accesskit_update.take() {
            self.access.update_if_active(|| update);
        }
        self.state.handle_platform_output(&self.window, output.platform_output);
        let delay = output.viewport_output.get(&ViewportId::ROOT).map(|viewport| viewport.repaint_delay);
        self.due = delay.and_then(|delay| Instant::now().checked_add(delay.max(FRAME)));
        if let Some(height) = tray.card_height().filter(|_| self.pane == Pane::Card) {
            self.fit(height);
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
        Ok(buffer.present()?)
    }

    /// The buttons are at the bottom, so that must be on the screen.
    fn fit(&mut self, wanted: f32) {
        let room = self.window.current_monitor().map(|it| it.size().height as f32 / it.scale_factor() as f32);
        let height =
            room.map_or(wanted, |room| wanted.min(room - 112.0)) * self.state.egui_ctx().zoom_factor();
        if std::mem::replace(&mut self.height, height) != height {
            _ = self.window.request_inner_size(LogicalSize::new(CARD.x, height));
            self.refresh();
        }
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

fn area(monitor: &MonitorHandle) -> Rect {
    let (corner, size) = (monitor.position(), monitor.size());
    Rect::from_min_size(pos2(corner.x as f32, corner.y as f32), vec2(size.width as f32, size.height as f32))
}
