//! Gives each piece of an [`Overlay`] a window. Clicks between them reach the desktop, and none takes the focus.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use egui::{Vec2, pos2};
use egui_winit::winit::application::ApplicationHandler;
use egui_winit::winit::dpi::{PhysicalPosition, PhysicalSize};
use egui_winit::winit::event::WindowEvent;
use egui_winit::winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoopProxy};
use egui_winit::winit::window::{Window, WindowId, WindowLevel};
use hermes_relay_app::App;
use hermes_relay_core::autopilot::placement;
use hermes_relay_core::computer::Rect;
use hermes_relay_os::panel;
use hermes_relay_store::Store;

use super::canvas::{Canvas, Easel};
use super::window::screen;
use super::{Failure, NAME, Signal, event_loop};
use crate::{Overlay, Piece};

/// Between windows, in points.
const GAP: f32 = 16.0;
/// How long it waits to be needed again before it exits. That covers a service's start and its hand-over.
const LINGER: Duration = Duration::from_secs(30);
/// A new width can change the height, and no more than that follows.
const REHEARSALS: usize = 2;

/// Runs until there is nothing to show and nobody to send anything. If an overlay is running, it returns at once.
pub fn run_overlay(app: App) -> Result<(), Failure> {
    let store = app.store().clone();
    let Some(_instance) = store.try_become_overlay()? else { return Ok(()) };
    let events = event_loop(true)?;
    let (proxy, waker) = (events.create_proxy(), events.create_proxy());
    let overlay = Overlay::start(app, move || _ = waker.send_event(Signal::Wake))?;
    let (windows, places) = Default::default();
    let mut stage = Stage { overlay, store, proxy, windows, places, leaves_at: None, failure: None };
    events.run_app(&mut stage)?;
    stage.failure.map_or(Ok(()), Err)
}

struct Stage {
    overlay: Overlay,
    store: Store,
    proxy: EventLoopProxy<Signal>,
    windows: BTreeMap<Piece, Shown>,
    /// In pixels. A piece keeps its place while the overlay gives way.
    places: BTreeMap<Piece, Rect>,
    leaves_at: Option<Instant>,
    failure: Option<Failure>,
}

struct Shown {
    canvas: Canvas,
    opacity: u8,
    /// The size that its piece last wanted, in points.
    wanted: Vec2,
}

impl ApplicationHandler<Signal> for Stage {
    fn resumed(&mut self, _: &ActiveEventLoop) {}

    fn user_event(&mut self, _: &ActiveEventLoop, signal: Signal) {
        if let Signal::Access(event) = signal
            && let Some(shown) = self.windows.values_mut().find(|shown| shown.canvas.id() == event.window_id)
        {
            shown.canvas.handle_access(event.window_event);
        }
    }

    fn window_event(&mut self, events: &ActiveEventLoop, id: WindowId, event: WindowEvent) {
        let Some((&piece, shown)) = self.windows.iter_mut().find(|(_, shown)| shown.canvas.id() == id) else {
            return;
        };
        shown.canvas.handle(&event);
        match event {
            WindowEvent::RedrawRequested => {
                if let Err(error) = shown.canvas.draw(|ui| self.overlay.draw(piece, ui)) {
                    _ = self.store.append_tray_log("overlay", &error.to_string());
                }
                if self.overlay.pieces().contains(&piece) {
                    self.fit(events, piece);
                }
            }
            WindowEvent::Moved(PhysicalPosition { x, y }) => {
                self.places.entry(piece).and_modify(|place| (place.x, place.y) = (x, y));
            }
            WindowEvent::CloseRequested => self.overlay.close(piece),
            _ => {}
        }
    }

    fn about_to_wait(&mut self, events: &ActiveEventLoop) {
        for piece in self.overlay.update() {
            self.windows.get(&piece).inspect(|shown| shown.canvas.refresh());
        }
        if let Err(failure) = self.arrange(events) {
            self.failure = Some(failure);
            events.exit();
        }
        let now = Instant::now();
        self.leaves_at = (!self.overlay.is_needed()).then(|| self.leaves_at.unwrap_or(now + LINGER));
        if self.leaves_at.is_some_and(|at| at <= now) {
            events.exit();
        }
        let frames = self.windows.values_mut().filter_map(|shown| shown.canvas.keep_time(now));
        events.set_control_flow(
            frames.chain(self.leaves_at).min().map_or(ControlFlow::Wait, ControlFlow::WaitUntil),
        );
    }

    fn exiting(&mut self, _: &ActiveEventLoop) {
        self.windows.clear();
    }
}

impl Stage {
    /// Makes the windows match the pieces. It opens one at a time, so that a request never waits behind many.
    fn arrange(&mut self, events: &ActiveEventLoop) -> Result<(), Failure> {
        let mut pieces = self.overlay.pieces();
        self.places.retain(|piece, _| pieces.contains(piece));
        if self.overlay.must_give_way() {
            pieces.clear();
        }
        self.windows.retain(|piece, _| pieces.contains(piece));
        if let Some(&piece) = pieces.iter().find(|piece| !self.windows.contains_key(piece)) {
            let shown = self.open(events, piece)?;
            self.windows.insert(piece, shown);
            _ = self.proxy.send_event(Signal::Wake);
        }
        for (&piece, shown) in &mut self.windows {
            let opacity = self.overlay.opacity(piece);
            if std::mem::replace(&mut shown.opacity, opacity) != opacity {
                panel::set_opacity(&shown.canvas.window, opacity);
            }
        }
        Ok(())
    }

    fn open(&mut self, events: &ActiveEventLoop, piece: Piece) -> Result<Shown, Failure> {
        let ((area, scale), mut easel) = (room(events, self.places.get(&piece)), Easel::new());
        for _ in 0..REHEARSALS {
            let tried = self.overlay.size(piece);
            easel.rehearse(tried, scale, |ui| self.overlay.draw(piece, ui));
            if self.overlay.size(piece).x == tried.x {
                break;
            }
        }
        let wanted = self.overlay.size(piece);
        let place = self.place(piece, wanted, area, scale);
        let attributes = Window::default_attributes()
            .with_title(format!("{NAME} overlay: {}", self.overlay.name(piece)))
            .with_position(PhysicalPosition::new(place.x, place.y))
            .with_inner_size(PhysicalSize::new(place.width, place.height))
            .with_decorations(false)
            .with_resizable(false)
            .with_window_level(WindowLevel::AlwaysOnTop)
            .with_active(false)
            .with_visible(false);
        let canvas = easel.mount(events, &self.proxy, panel::open_aside(events, attributes)?, scale)?;
        canvas.window.set_visible(true);
        canvas.refresh();
        Ok(Shown { canvas, opacity: 100, wanted })
    }

    /// Gives a window the size that its content has come to want.
    fn fit(&mut self, events: &ActiveEventLoop, piece: Piece) {
        let wanted = self.overlay.size(piece);
        if self
            .windows
            .get_mut(&piece)
            .is_none_or(|shown| std::mem::replace(&mut shown.wanted, wanted) == wanted)
        {
            return;
        }
        let (area, scale) = room(events, self.places.get(&piece));
        let place = self.place(piece, wanted, area, scale);
        let window = &self.windows[&piece].canvas.window;
        _ = window.request_inner_size(PhysicalSize::new(place.width, place.height));
        window.set_outer_position(PhysicalPosition::new(place.x, place.y));
    }

    /// A piece stays where it is, unless it has grown wider, as a picture does once it is drawn.
    fn place(&mut self, piece: Piece, size: Vec2, area: Rect, scale: f32) -> Rect {
        let [width, height, gap] = [size.x, size.y, GAP].map(|points| (points * scale).ceil() as u32);
        let (width, height) = (width.clamp(1, area.width.max(1)), height.clamp(1, area.height.max(1)));
        let [orb_width, orb_height] =
            <[f32; 2]>::from(self.overlay.size(Piece::Orb) * scale).map(|it| it as u32);
        let orb = self.places.get(&Piece::Orb).copied();
        let orb = orb.unwrap_or_else(|| placement::corner(area, orb_width, orb_height, gap));
        let place = match (piece, self.places.remove(&piece).filter(|old| width <= old.width)) {
            (_, Some(old)) => placement::kept_in(area, Rect { width, height, ..old }),
            (Piece::Orb, None) => Rect { width, height, ..orb },
            // A notification is always at the top right, over any panel.
            (_, None) => {
                let is_rival =
                    |other: &Piece| matches!(other, Piece::Notice(_)) == matches!(piece, Piece::Notice(_));
                let rivals = self.places.iter().filter(|(other, _)| is_rival(other)).map(|(_, place)| *place);
                placement::free_spot(area, width, height, &rivals.chain([orb]).collect::<Vec<_>>(), gap)
            }
        };
        self.places.insert(piece, place);
        place
    }
}

/// The part that bars leave free, and the scale, of the monitor that a window is on, or else of the primary one.
fn room(events: &ActiveEventLoop, window: Option<&Rect>) -> (Rect, f32) {
    let (monitor, scale) = screen(events, window.map(|it| pos2(it.centre().x as f32, it.centre().y as f32)));
    let [x, y, width, height] = [monitor.left(), monitor.top(), monitor.width(), monitor.height()];
    let whole = Rect { x: x as i32, y: y as i32, width: width as u32, height: height as u32 };
    (panel::work_area(whole, scale), scale)
}
