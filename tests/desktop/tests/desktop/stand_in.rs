//! The stand-in driver, laid out as the real one's installer leaves it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::pc::wait_for;

pub(crate) struct StandIn {
    pub(crate) program: PathBuf,
}

impl StandIn {
    pub(crate) fn install(home: &Path, script: Value) -> Self {
        let packages = home.join(".cua-driver/packages");
        let driver = Self::at(&packages.join("releases/one"), script);
        symlink("releases/one", packages.join("current")).unwrap();
        driver
    }

    pub(crate) fn at(folder: &Path, script: Value) -> Self {
        let driver = Self { program: folder.join("cua-driver") };
        fs::create_dir_all(folder).unwrap();
        fs::hard_link(env!("CARGO_BIN_EXE_stand-in-driver"), &driver.program).unwrap();
        driver.follow(script);
        driver
    }

    pub(crate) fn script(&self) -> PathBuf {
        self.program.with_file_name("script.json")
    }

    /// It takes effect at once, in running drivers too.
    pub(crate) fn follow(&self, script: Value) {
        let staged = self.program.with_file_name("next.json");
        fs::write(&staged, script.to_string()).and_then(|()| fs::rename(staged, self.script())).unwrap();
    }

    pub(crate) fn heard(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.program.with_file_name("heard.jsonl")).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// The requests of this name.
    pub(crate) fn steps(&self, step: &str) -> Vec<Value> {
        self.heard().into_iter().filter(|heard| heard["step"] == step).collect()
    }

    #[track_caller]
    pub(crate) fn wait_until_running(&self, count: usize) {
        let is_running = |heard: &&Value| {
            hermes_relay_os::process::describe(heard["pid"].as_u64().unwrap() as u32).is_some()
        };
        wait_for("the drivers", || {
            (self.steps("initialize").iter().filter(is_running).count() == count).then_some(())
        });
    }
}
