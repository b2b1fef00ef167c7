//! A scratch `~/.hermes`, and other processes that use it.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::secret::SessionToken;
use hermes_relay_store::{Login, Store};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const HOST: &str = "ws://nas.test:8767";
pub(crate) const SESSIONS: &str = "remote-sessions.json";
pub(crate) const POLICY: &str = "desktop-host-access.json";
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
const ROOT: &str = "STORE_TEST_ROOT";

pub(crate) struct Home {
    store: Store,
    pub(crate) scratch: TempDir,
}

impl Home {
    pub(crate) fn new() -> Self {
        let scratch = tempfile::tempdir().expect("there is a temporary directory");
        Self { store: Store::at(scratch.path().join(".hermes")), scratch }
    }

    pub(crate) fn paired() -> Self {
        let home = Self::new();
        home.save_pairing(&url(HOST), &login("first")).expect("a new home takes a pairing");
        home
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl ToString) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("it is under the root")).expect("the home is writable");
        fs::write(path, content.to_string()).expect("the home is writable");
    }

    pub(crate) fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect("the file is there")
    }

    pub(crate) fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(name)).expect("the file is JSON")
    }

    #[cfg(unix)]
    pub(crate) fn mode(&self, name: &str) -> u32 {
        self.path(name).metadata().expect("the file is there").permissions().mode() & 0o777
    }

    /// The running test again, as another process, in which [`as_other_process`] gives this store.
    pub(crate) fn other_process(&self) -> Command {
        let mut command = Command::new(env::current_exe().expect("the test has an executable"));
        let test = thread::current().name().expect("a test's thread has its name").to_owned();
        command.args([&test, "--exact", "--nocapture"]).env(ROOT, self.root());
        command.envs(["HOME", "USERPROFILE"].map(|name| (name, self.scratch.path())));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command
    }

    /// Starts the other process, and waits until it calls [`hold`].
    pub(crate) fn holding_process(&self) -> Child {
        let mut child = self.other_process().spawn().expect("the test can run itself");
        let mut lines = BufReader::new(child.stdout.as_mut().expect("it is piped")).lines();
        assert!(lines.any(|line| line.is_ok_and(|line| line.ends_with("holding"))));
        child
    }
}

impl Deref for Home {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

pub(crate) fn as_other_process() -> Option<Store> {
    env::var_os(ROOT).map(Store::at)
}

/// Keeps `_held` until this process is killed, or the test that started it ends.
pub(crate) fn hold<T>(_held: T) {
    std::io::Write::write_all(&mut std::io::stdout(), b"holding\n").expect("the test is listening");
    _ = std::io::stdin().read_line(&mut String::new());
}

pub(crate) fn crash(mut child: Child) {
    child.kill().and_then(|()| child.wait()).expect("it is our child");
}

pub(crate) fn url(text: &str) -> RelayUrl {
    text.parse().expect("the test's URL is valid")
}

pub(crate) fn login(token: &str) -> Login {
    Login::new(SessionToken::new(token))
}
