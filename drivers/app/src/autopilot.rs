//! Opting in to Autopilot, and giving it orders whether or not a tool service is running.

use std::process::Child;
use std::thread;
use std::time::{Duration, Instant};

use hermes_relay_core::autopilot::{
    Fault, Language, Orb, Order, Overlay, Pilot, PilotEvent, Preferences, Scene, Summary,
};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::service::control::{Notice, Request};
use hermes_relay_os::elevation::is_elevated;
use hermes_relay_os::process;
use hermes_relay_smol::now;
use hermes_relay_store::{Holder, ScenesTurn};

use crate::front::{Front, is_timeout};
use crate::programs::{TRAY_START, reap};
use crate::{App, Error, Pairing, Program, Result};

/// Given this, the tray's program draws the overlay instead.
pub const OVERLAY_ARGUMENT: &str = "--overlay";

/// How often an overlay that is starting is looked at.
const GLANCE: Duration = Duration::from_millis(25);
/// An overlay takes its place before it looks for a desktop, and exits if it finds none.
const STAY: Duration = Duration::from_millis(500);

impl App {
    /// Whether the user has opted in, and their language.
    pub fn autopilot(&self) -> Result<Preferences> {
        let chosen = self.store.autopilot_choices()?;
        let of_system = || sys_locale::get_locales().find_map(|locale| Language::parse(&locale));
        Ok(Preferences {
            enabled: chosen.enabled,
            language: chosen.language.or_else(of_system).unwrap_or_default(),
        })
    }

    /// Opts in or out, for every host. Opting out also ends the mode and closes every panel.
    pub fn enable_autopilot(&self, enabled: bool) -> Result<()> {
        self.store.update_autopilot_choices(|chosen| chosen.enabled = enabled)?;
        self.record("autopilot.settings", None, if enabled { "enabled" } else { "disabled" }.into());
        let told = self.tell_services(&Request::Reload);
        let hosts = if enabled { Vec::new() } else { self.paired_hosts()? };
        hosts
            .iter()
            .map(|host| self.order_autopilot(host, &Order::Mode(false)).map(drop))
            .fold(told, Result::and)
    }

    /// Chooses the language, or leaves that to the system.
    pub fn choose_autopilot_language(&self, language: Option<Language>) -> Result<()> {
        self.store.update_autopilot_choices(|chosen| chosen.language = language)?;
        self.tell_services(&Request::Reload)
    }

    /// Gives the order to the host's tool service, or with none running, carries it out on the stored scene.
    /// Returns whether it was taken, and how things then stand.
    pub fn order_autopilot(&self, host: &RelayUrl, order: &Order) -> Result<(bool, Summary)> {
        let (done, mut summary) = loop {
            let turn = self.store.scenes_turn()?;
            let Some(holder) = self.store.seat_holder(&host.id())? else {
                break self.fly_alone(turn, host, order)?;
            };
            // A service that is starting needs the turn before it can answer.
            drop(turn);
            match ask(&holder, order) {
                Ok(answer) => break answer,
                Err(error) if is_timeout(&error) => return Err(Error::Unresponsive(holder.pid)),
                // It was leaving.
                Err(_) if self.store.seat_holder(&host.id())?.as_ref() != Some(&holder) => {}
                Err(_) => return Err(Error::Unresponsive(holder.pid)),
            }
        };
        if summary.overlay == Overlay::Absent && self.locate(Program::Tray).is_err() {
            summary.overlay = Overlay::Failed(Fault::NotInstalled);
        }
        Ok((done, summary))
    }

    /// Waits until an overlay that the host's service is starting has connected or failed, which the service
    /// knows within half a minute.
    pub fn await_overlay(&self, host: &RelayUrl) -> Result<Summary> {
        loop {
            match self.order_autopilot(host, &Order::Summarise)?.1 {
                Summary { overlay: Overlay::Starting, .. } => thread::sleep(GLANCE),
                summary => return Ok(summary),
            }
        }
    }

    /// What is stored of each paired host's scene, for an overlay to show while that host has no service. A
    /// scene that cannot be read is left out.
    pub fn stored_scenes(&self) -> Result<Vec<(RelayUrl, Scene)>> {
        self.stored_scenes_of(|_| true)
    }

    pub(crate) fn stored_scenes_of(
        &self,
        wanted: impl Fn(&RelayUrl) -> bool,
    ) -> Result<Vec<(RelayUrl, Scene)>> {
        let Preferences { enabled: true, language } = self.autopilot()? else { return Ok(Vec::new()) };
        let scene =
            |host: RelayUrl| self.store.scene(&host.id()).ok().map(|saved| (host, saved.scene(language)));
        Ok(self.paired_hosts()?.into_iter().filter(wanted).filter_map(scene).collect())
    }

    /// Has the orb say that this machine is listening, until what it returns is dropped.
    pub fn show_listening(&self, pairing: &Pairing) -> impl Sized + use<> {
        let mut front = Front::visit(&self.store.seat_holder(&pairing.host.id()).ok()??).ok()?;
        front.request(&Request::Autopilot(Order::Orb(Orb::Listening))).ok().map(|_| front)
    }

    /// Starts the overlay, apart from this process. If one is running, this one exits at once, with success.
    pub(crate) fn start_overlay(&self) -> std::result::Result<Child, Fault> {
        // An elevated overlay would open the agent's links as an administrator.
        if !self.settings.overlay_autostart || is_elevated() {
            return Err(Fault::AutostartOff);
        }
        let mut command = self.command(Program::Tray).map_err(|_| Fault::NotInstalled)?;
        command.arg(OVERLAY_ARGUMENT);
        let log = self.store.open_tray_log().map_err(|_| Fault::LaunchFailed)?;
        process::spawn_detached(command, log).map_err(|_| Fault::LaunchFailed)
    }

    fn fly_alone(&self, turn: ScenesTurn, host: &RelayUrl, order: &Order) -> Result<(bool, Summary)> {
        let mut pilot = Pilot::default();
        pilot.restore(&self.store.scene(&host.id())?);
        pilot.set_host(self.store.access(host).access, None);
        pilot.set_fronts(self.store.is_overlay_running()?.into(), Orb::Idle);
        pilot.set_preferences(now(), self.autopilot()?);
        let done = pilot.handle_order(now(), order);
        let mut wants_overlay = false;
        // Looking saves nothing and starts nothing.
        while let Some(event) = pilot.poll_event().filter(|_| *order != Order::Summarise) {
            match event {
                PilotEvent::Save(saved) => self.store.save_scene(&host.id(), &saved)?,
                PilotEvent::StartOverlay => {
                    wants_overlay = *order == Order::Retry || !pilot.scene().is_blank()
                }
                PilotEvent::Show(_) => {}
            }
        }
        drop(turn);
        match wants_overlay.then(|| self.start_overlay().and_then(|tray| self.see_up(tray))) {
            Some(Ok(())) => pilot.set_fronts(1, Orb::Idle),
            Some(Err(fault)) => pilot.handle_fault(now(), fault),
            None => {}
        }
        let summary = pilot.summary();
        let overlay =
            Some(summary.overlay).filter(|overlay| *overlay != Overlay::Starting).unwrap_or_default();
        Ok((done, Summary { overlay, ..summary }))
    }

    /// With no service to say hello to, an overlay is up once it has taken its place and stayed there.
    fn see_up(&self, mut tray: Child) -> std::result::Result<(), Fault> {
        let (started, mut seen) = (Instant::now(), None);
        let outcome = loop {
            thread::sleep(GLANCE);
            match tray.try_wait() {
                Ok(Some(exit)) if exit.success() => break Ok(()),
                Ok(Some(_)) | Err(_) => break Err(Fault::LaunchExited),
                Ok(None) if started.elapsed() > TRAY_START => break Err(Fault::StartupTimeout),
                Ok(None) if !self.store.is_overlay_running().unwrap_or(false) => {}
                Ok(None) if seen.get_or_insert_with(Instant::now).elapsed() > STAY => break Ok(()),
                Ok(None) => {}
            }
        };
        _ = reap(tray);
        outcome
    }

    fn paired_hosts(&self) -> Result<Vec<RelayUrl>> {
        Ok(self.store.sessions()?.into_iter().map(|session| session.url).collect())
    }
}

fn ask(holder: &Holder, order: &Order) -> std::io::Result<(bool, Summary)> {
    let mut front = Front::visit(holder)?;
    let done = front.request(&Request::Autopilot(order.clone()))?;
    front.request(&Request::Autopilot(Order::Summarise))?;
    let summary = |notice| if let Notice::Autopilot(summary) = notice { Some(summary) } else { None };
    let summary = front.take_notices().into_iter().filter_map(summary).next_back();
    Ok((done, summary.ok_or(std::io::ErrorKind::PermissionDenied)?))
}
