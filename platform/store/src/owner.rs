//! Naming a process in a file, so that a later one with the same id is not taken for it.

use std::path::Path;

use hermes_relay_os::process::describe;
use serde::{Deserialize, Serialize};

/// The process that wrote a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    /// Its id.
    pub pid: u32,
    /// The base name of its executable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process_name: Option<String>,
    /// Stands for when it started. It is text because JavaScript would round the number, and the
    /// TypeScript client's own files lack it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process_started: Option<String>,
}

impl Owner {
    /// This process.
    pub fn current() -> Self {
        let pid = std::process::id();
        let (process_name, process_started) =
            describe(pid).map(|it| (it.name, it.started.to_string())).unzip();
        Self { pid, process_name, process_started }
    }

    /// Whether it is still running.
    pub fn is_alive(&self) -> bool {
        let Some(running) = describe(self.pid) else { return false };
        if let Some(started) = &self.process_started {
            return *started == running.started.to_string();
        }
        // This process would have recorded its start, so the file is from an earlier holder of its id.
        let name = self.process_name.clone().or_else(|| Self::current().process_name);
        self.pid != std::process::id() && name.is_some_and(|name| plain(&name) == plain(&running.name))
    }
}

fn plain(name: &str) -> String {
    let name = Path::new(name).file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.trim_end_matches(".exe").into()
}
