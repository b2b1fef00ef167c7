//! One user's machine, and the relay that it pairs with.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{env, fs};

use hermes_relay_app::App;
use hermes_relay_core::access::{Access, Preset};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::secret::{Credential, PairingCode};
use hermes_relay_loopback::Relay;
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const TRAY: &str = env!("CARGO_BIN_EXE_hermes-relay-tray");
/// How long anything may take. Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// Dropping it stops its daemon.
pub(crate) struct Pc {
    pub(crate) app: App,
    pub(crate) relay: Arc<Relay>,
    pub(crate) url: RelayUrl,
    pub(crate) home: PathBuf,
    _scratch: TempDir,
}

impl Pc {
    /// With both programs installed, and nothing paired.
    pub(crate) fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let home = App::at(scratch.path().into()).real_path(scratch.path()).unwrap();
        fs::create_dir_all(home.join(".hermes/bin")).unwrap();
        fs::create_dir(home.join("site")).unwrap();
        for name in
            ["hermes-relay", "hermes-relay-tray"].map(|name| format!("{name}{}", env::consts::EXE_SUFFIX))
        {
            let (built, installed) =
                (Path::new(TRAY).with_file_name(&name), home.join(".hermes/bin").join(&name));
            assert!(built.exists(), "build {name} first: cargo build --workspace");
            cfg_select! {
                unix => std::os::unix::fs::symlink(built, installed).unwrap(),
                _ => _ = fs::copy(built, installed).unwrap(),
            }
        }
        let relay = Arc::new(Relay::start().unwrap());
        Self { app: App::at(home.clone()), url: relay.url().parse().unwrap(), relay, home, _scratch: scratch }
    }

    pub(crate) fn paired(preset: Preset) -> Self {
        let pc = Self::new();
        pc.pair(&pc.relay, "Home server");
        pc.app.set_access(&pc.url, preset.into()).unwrap();
        pc
    }

    pub(crate) fn connected(preset: Preset) -> Self {
        let pc = Self::paired(preset);
        pc.app.launch_daemon(&pc.url).unwrap();
        pc.wait_for_desktop();
        pc
    }

    pub(crate) fn pair(&self, relay: &Relay, name: &str) -> RelayUrl {
        let code = Credential::Code(PairingCode::parse(&relay.new_code()).unwrap());
        let url = self.app.pair(&relay.url().parse().unwrap(), code).unwrap().url;
        self.app.rename(&url, name).unwrap()
    }

    pub(crate) fn wait_for_desktop(&self) {
        wait_until("the relay to see this machine", || self.relay.desktops().len() == 1);
    }

    pub(crate) fn access(&self) -> Access {
        self.app.store().access(&self.url).access
    }

    pub(crate) fn daemon(&self) -> Option<u32> {
        self.app.store().daemon_process().map(|daemon| daemon.pid)
    }

    /// The agent calls a tool. On a loaded machine an approval can outlast the call, and then it repeats that.
    pub(crate) fn call(&self, tool: &'static str, args: Value) -> JoinHandle<Value> {
        call(Arc::clone(&self.relay), tool, args)
    }
}

impl Drop for Pc {
    fn drop(&mut self) {
        _ = self.app.emergency_stop();
    }
}

pub(crate) fn call(relay: Arc<Relay>, tool: &'static str, args: Value) -> JoinHandle<Value> {
    thread::spawn(move || {
        loop {
            let reply = relay.call(tool, args.clone()).unwrap_or_default();
            if !reply["error"].as_str().is_some_and(|error| error.contains("repeat the identical call")) {
                return reply;
            }
        }
    })
}

#[track_caller]
pub(crate) fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(comes_true(condition), "gave up waiting for {what}");
}

pub(crate) fn comes_true(mut condition: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    loop {
        let is_late = started.elapsed() > PATIENCE;
        match condition() {
            false if !is_late => thread::sleep(Duration::from_millis(20)),
            held => return held,
        }
    }
}
