//! Gives a [`Tray`] its windows and its icon. With nothing to draw, it sleeps until something happens.

mod canvas;
mod icon;
mod placement;
mod stage;
mod window;

use std::thread;
use std::time::{Duration, Instant};

use canvas::Canvas;
use egui_winit::winit::application::ApplicationHandler;
use egui_winit::winit::dpi::PhysicalPosition;
use egui_winit::winit::error::EventLoopError;
use egui_winit::winit::event::WindowEvent;
use egui_winit::winit::event_loop::{ActiveEventLoop, ControlFlow, DeviceEvents, EventLoop, EventLoopProxy};
use egui_winit::winit::window::WindowId;
use hermes_relay_app::App;
use hermes_relay_os::{notification, panel};
use hermes_relay_store::Store;
use icon::{Order, StatusIcon};
pub use stage::run_overlay;
use window::Window;

use crate::{Cue, Pane, Tray};

/// Why the tray cannot go on.
pub type Failure = Box<dyn std::error::Error>;

const NAME: &str = "Hermes-Relay";
/// A click on the icon first takes the focus from the popup, which closes it. That click must not open it again.
const SAME_CLICK: Duration = Duration::from_millis(400);

#[derive(Debug)]
enum Signal {
    Wake,
    Click(PhysicalPosition<i32>),
    Order(Order),
    Paste(WindowId, String),
    Access(accesskit_winit::Event),
}

impl From<accesskit_winit::Event> for Signal {
    fn from(event: accesskit_winit::Event) -> Self {
        Self::Access(event)
    }
}

/// Runs until the user quits. If a tray is running already, it is asked to show itself instead.
pub fn run(app: App, show: bool) -> Result<(), Failure> {
    let store = app.store().clone();
    let Some(_instance) = store.try_become_tray()? else { return Ok(store.request_show()?) };
    let events = event_loop(false)?;
    let (proxy, waker) = (events.create_proxy(), events.create_proxy());
    let mut tray = Tray::start(app, move || _ = waker.send_event(Signal::Wake))?;
    if show {
        tray.open();
    }
    let mut desktop = Desktop {
        tray,
        store,
        proxy,
        icon: None,
        windows: Vec::new(),
        clicked_at: None,
        blurred: None,
        failure: None,
    };
    events.run_app(&mut desktop)?;
    desktop.failure.map_or(Ok(()), Err)
}

/// One that stays `in_background` takes no focus when it starts.
fn event_loop(in_background: bool) -> Result<EventLoop<Signal>, Failure> {
    let no_desktop = |error: EventLoopError| {
        // What comes before the reason is a place in winit's source.
        let whole = error.to_string();
        format!(
            "cannot open a window: {}. On Linux it needs X11 or XWayland",
            whole.rsplit(": ").next().unwrap_or(&whole)
        )
    };
    let mut builder = EventLoop::with_user_event();
    if in_background {
        panel::stay_in_background(&mut builder);
    }
    let events = builder.build().map_err(no_desktop)?;
    // Or every move of the pointer, anywhere, would wake this process.
    events.listen_device_events(DeviceEvents::Never);
    Ok(events)
}

struct Desktop {
    tray: Tray,
    store: Store,
    proxy: EventLoopProxy<Signal>,
    icon: Option<StatusIcon>,
    windows: Vec<Window>,
    clicked_at: Option<PhysicalPosition<i32>>,
    /// When the popup last closed by losing the focus.
    blurred: Option<Instant>,
    failure: Option<Failure>,
}

impl ApplicationHandler<Signal> for Desktop {
    fn resumed(&mut self, _: &ActiveEventLoop) {
        if self.icon.is_none() {
            self.icon = StatusIcon::new(self.tray.mood(), &self.proxy)
                .inspect_err(|error| self.log("icon", error))
                .ok();
        }
        if !self.has_tray() {
            self.tray.open();
        }
    }

    fn user_event(&mut self, events: &ActiveEventLoop, signal: Signal) {
        match signal {
            Signal::Wake => self.windows.iter().for_each(|window| window.canvas.refresh()),
            Signal::Click(_) if self.tray.wants(Pane::Panel) => self.tray.close(Pane::Panel),
            Signal::Click(_) if self.blurred.take().is_some_and(|at| at.elapsed() < SAME_CLICK) => {}
            Signal::Click(position) => {
                // A desktop that does not tell where the icon is says 0, 0.
                self.clicked_at = Some(position).filter(|at| (at.x, at.y) != (0, 0));
                self.tray.open();
            }
            Signal::Order(Order::Open) => {
                let cue = self.tray.open();
                self.follow(cue);
            }
            Signal::Order(Order::Restart) => self.tray.restart_daemon(),
            Signal::Order(Order::EmergencyStop) => self.tray.emergency_stop(),
            Signal::Order(Order::Quit) => events.exit(),
            Signal::Paste(id, text) => _ = self.window(id).map(|window| window.paste(text)),
            Signal::Access(event) => {
                _ = self.window(event.window_id).map(|it| it.handle_access(event.window_event))
            }
        }
    }

    fn window_event(&mut self, events: &ActiveEventLoop, id: WindowId, event: WindowEvent) {
        let is_alone = self.windows.len() == 1;
        let Some(window) = self.windows.iter_mut().find(|window| window.canvas.id() == id) else { return };
        window.canvas.handle(&event);
        match (event, window.pane) {
            (WindowEvent::RedrawRequested, _) => {
                // A wake-up that came with this frame must be in it.
                let cues = self.tray.update();
                _ = window.draw(&mut self.tray).inspect_err(|error| self.log("draw", error));
                cues.into_iter().for_each(|cue| self.follow(cue));
            }
            (WindowEvent::Focused(false), Pane::Panel) if !window.framed && is_alone && window.had_focus => {
                self.blurred = Some(Instant::now());
                self.tray.close(Pane::Panel);
            }
            (WindowEvent::Focused(true), _) => window.had_focus = true,
            (WindowEvent::CloseRequested, Pane::Panel) if !self.has_tray() => events.exit(),
            (WindowEvent::CloseRequested, pane) => self.tray.close(pane),
            _ => {}
        }
    }

    fn about_to_wait(&mut self, events: &ActiveEventLoop) {
        self.tray.update().into_iter().for_each(|cue| self.follow(cue));
        if let Err(failure) = self.arrange(events) {
            self.failure = Some(failure);
            events.exit();
        }
        if let Some(Err(error)) = self.icon.as_mut().map(|icon| icon.set(self.tray.mood())) {
            self.log("icon", &error);
        }
        let now = Instant::now();
        let due = self.windows.iter_mut().filter_map(|window| window.canvas.keep_time(now)).min();
        events.set_control_flow(due.map_or(ControlFlow::Wait, ControlFlow::WaitUntil));
    }

    fn exiting(&mut self, _: &ActiveEventLoop) {
        self.windows.clear();
        self.icon = None;
    }
}

impl Desktop {
    /// Makes the windows match the panes that are wanted.
    fn arrange(&mut self, events: &ActiveEventLoop) -> Result<(), Failure> {
        self.windows.retain(|window| self.tray.wants(window.pane));
        for pane in [Pane::Panel, Pane::Viewer, Pane::Card] {
            if self.tray.wants(pane) && self.windows.iter().all(|window| window.pane != pane) {
                let icon = self.icon.as_ref().and_then(StatusIcon::position).or(self.clicked_at);
                let mut window = Window::open(events, &self.proxy, pane, icon)?;
                // The first frame gives the card its size. An unseen window may refuse the picture.
                _ = window.draw(&mut self.tray);
                window.raise();
                self.windows.push(window);
            }
        }
        Ok(())
    }

    fn follow(&mut self, cue: Cue) {
        match cue {
            Cue::Raise(pane) => {
                self.windows.iter().filter(|window| window.pane == pane).for_each(Window::raise)
            }
            Cue::Notify(title, body) => {
                _ = thread::spawn(move || notification::show(title, &hermes_relay_core::text::line(&body)));
            }
        }
    }

    /// It is asked each time, since at sign-in the desktop's tray can start after this one.
    fn has_tray(&self) -> bool {
        self.icon.is_some() && panel::has_tray()
    }

    fn window(&mut self, id: WindowId) -> Option<&mut Canvas> {
        self.windows.iter_mut().map(|window| &mut window.canvas).find(|canvas| canvas.id() == id)
    }

    fn log(&self, event: &str, error: &Failure) {
        _ = self.store.append_tray_log(event, &error.to_string());
    }
}
