//! One pane's window, for as long as it is on the screen. A hidden pane has none, and so costs nothing.

use egui::{Pos2, Rect, pos2, vec2};
use egui_winit::winit::dpi::{LogicalSize, PhysicalPosition};
use egui_winit::winit::event_loop::{ActiveEventLoop, EventLoopProxy};
use egui_winit::winit::monitor::MonitorHandle;
use egui_winit::winit::window::{Icon, Window as SystemWindow, WindowLevel};

use super::canvas::{Canvas, Easel};
use super::{Failure, NAME, Signal, icon, placement};
use crate::{Mood, Pane, Tray};

const PANEL: egui::Vec2 = vec2(380.0, 620.0);
const CARD: egui::Vec2 = vec2(420.0, 320.0);

pub(super) struct Window {
    pub(super) pane: Pane,
    pub(super) framed: bool,
    /// A new window can be told that it has lost a focus that it never had.
    pub(super) had_focus: bool,
    pub(super) canvas: Canvas,
    /// The height that was last asked for. A window manager may refuse it.
    height: f32,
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
        let (screen, scale) = screen(events, icon);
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
            .with_visible(false);
        let canvas = Easel::new().mount(events, proxy, events.create_window(attributes)?, scale)?;
        Ok(Self { pane, framed, had_focus: false, canvas, height: size.y })
    }

    pub(super) fn raise(&self) {
        let window = &self.canvas.window;
        window.set_visible(true);
        // An X11 window manager heeds a level only once the window is visible.
        if !self.framed {
            window.set_window_level(WindowLevel::AlwaysOnTop);
        }
        window.set_minimized(false);
        window.focus_window();
        self.canvas.refresh();
    }

    pub(super) fn draw(&mut self, tray: &mut Tray) -> Result<(), Failure> {
        let drawn = self.canvas.draw(|ui| tray.draw(self.pane, ui, self.framed));
        if let Some(height) = tray.card_height().filter(|_| self.pane == Pane::Card) {
            self.fit(height);
        }
        drawn
    }

    /// The buttons are at the bottom, so that must be on the screen.
    fn fit(&mut self, wanted: f32) {
        let room =
            self.canvas.window.current_monitor().map(|it| it.size().height as f32 / it.scale_factor() as f32);
        let height = room.map_or(wanted, |room| wanted.min(room - 112.0)) * self.canvas.zoom();
        if std::mem::replace(&mut self.height, height) != height {
            _ = self.canvas.window.request_inner_size(LogicalSize::new(CARD.x, height));
            self.canvas.refresh();
        }
    }
}

/// The bounds in pixels and the scale of the monitor that holds `point`, or else of the primary one.
pub(super) fn screen(events: &ActiveEventLoop, point: Option<Pos2>) -> (Rect, f32) {
    let holds = |monitor: &MonitorHandle| point.is_some_and(|point| area(monitor).contains(point));
    let monitor = events.available_monitors().find(holds).or_else(|| events.primary_monitor());
    monitor
        .or_else(|| events.available_monitors().next())
        .map_or((Rect::from_min_size(pos2(0.0, 0.0), vec2(1280.0, 720.0)), 1.0), |it| {
            (area(&it), it.scale_factor() as f32)
        })
}

fn area(monitor: &MonitorHandle) -> Rect {
    let (corner, size) = (monitor.position(), monitor.size());
    Rect::from_min_size(pos2(corner.x as f32, corner.y as f32), vec2(size.width as f32, size.height as f32))
}
