//! Installing, updating and removing a release that was built with a repository and a key.

mod scripts;
mod server;
mod update;

use std::fs;
use std::path::PathBuf;

use server::{CLI, DIST, Files, SIGNATURE, SUMS, Server, programs, signed};

use crate::harness::{Finished, Pc, Process};

const NEWER: &str = "9.0.0-beta.10";

/// A PC, and the server that it gets releases from.
struct Customer {
    pc: Pc,
    server: Server,
}

impl Customer {
    fn new() -> Self {
        let (mut pc, server) = (Pc::new(), Server::start());
        pc.set("HERMES_RELAY_RELEASE_SERVER", &server.url);
        Self { pc, server }
    }

    fn with_release_installed() -> Self {
        let customer = Self::new();
        customer.script("install.sh", &[]).success();
        customer
    }

    /// Runs a published script as its one-liner does: from a pipe, or through `iex`.
    fn script(&self, name: &str, words: &[&str]) -> Finished {
        let mut command = self.pc.program("sh");
        match (name.ends_with(".sh"), words) {
            (true, _) => command.args(["-c", r#"cat "$0" | sh -s -- "$@""#]),
            (false, []) => {
                command.args(["-c", r#"exec "$PWSH" -NoProfile -Command "Get-Content -Raw '$0' | iex""#])
            }
            (false, _) => command.args(["-c", r#"exec "$PWSH" -NoProfile -File "$0" "$@""#]),
        };
        let path = std::env::var_os("PATH").unwrap();
        let pwsh = std::env::split_paths(&path).map(|folder| folder.join("pwsh"));
        command.envs(pwsh.filter(|path| path.exists()).take(1).map(|path| ("PWSH", path)));
        Process::spawn(command.env("HERMES_RELAY_INSTALL_SURFACE", "cli").arg(DIST.join(name)).args(words))
            .finish()
    }

    /// Runs the installed program.
    fn run(&self, words: &[&str]) -> Finished {
        Process::spawn(self.pc.program(self.bin("hermes-relay")).args(words)).finish()
    }

    fn bin(&self, name: &str) -> PathBuf {
        self.pc.state("bin").join(name)
    }

    fn installed_files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.pc.state("bin")).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn publish(&self, version: &str) {
        self.server.publish(&format!("desktop-v{version}"), signed(programs(version), version, "publisher"));
    }

    /// Publishes [`NEWER`] with a flaw.
    fn publish_flawed(&self, flaw: Flaw) {
        let good = || signed(programs(NEWER), NEWER, "publisher");
        let changed = |mut files: Files| {
            files.extend(programs(&format!("{NEWER}\n# changed")));
            files
        };
        let files = match flaw {
            Flaw::Checksum => changed(good()),
            Flaw::Stranger => signed(programs(NEWER), NEWER, "stranger"),
            Flaw::ChangedSums => {
                let mut files = signed(changed(Files::new()), NEWER, "publisher");
                files.insert(SIGNATURE.into(), good()[SIGNATURE].clone());
                files
            }
            Flaw::Replayed => signed(programs(NEWER), "0.0.1", "publisher"),
            Flaw::Unsigned => good().into_iter().filter(|(name, _)| name != SIGNATURE).collect(),
            Flaw::NoSums => good().into_iter().filter(|(name, _)| name != SUMS).collect(),
            Flaw::DoesNotRun => {
                signed([(CLI.into(), b"\x7fELF for another machine".into())].into(), NEWER, "publisher")
            }
            Flaw::Cut => {
                self.server.cut(CLI);
                good()
            }
        };
        self.server.publish(&format!("desktop-v{NEWER}"), files);
    }
}

#[derive(Clone, Copy, Debug)]
enum Flaw {
    Checksum,
    ChangedSums,
    Stranger,
    Replayed,
    /// As the TypeScript client's releases are.
    Unsigned,
    NoSums,
    Cut,
    DoesNotRun,
}
