//! An app's name on the first line, and then a desktop entry, on a machine where every absolute path is a program.
#![no_main]

use std::path::PathBuf;
use std::time::SystemTime;

use hermes_relay_core::autopilot::launch::{Apps, Entry, Launch, Program, is_refused};
use hermes_relay_core::tools::ToolError;

const GIVEN: &str = "%f \"given\" $(x)";

struct Menu(Entry);

impl Apps for Menu {
    fn program(&self, name: &str) -> Option<Program> {
        let (named, path, modified) = (name.into(), name.into(), SystemTime::UNIX_EPOCH);
        name.starts_with('/').then_some(Program { named, links: Vec::new(), path, len: 1, modified })
    }

    fn menu(&self) -> Result<Vec<Entry>, ToolError> {
        Ok(vec![self.0.clone()])
    }

    fn refused_twin(&self, _: &Program) -> Option<PathBuf> {
        None
    }
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((app, text)) = input.split_once('\n') else { return };
    let entry = Entry::parse("id", text);
    assert_eq!(Entry::parse("id", &format!("\u{feff}{}", text.replace('\n', "\r\n"))), entry);
    let launch = Launch { app: app.into(), arguments: vec![GIVEN.into()], start: None };
    let Some(Ok(start)) = entry.map(|entry| launch.settle(&Menu(entry))) else { return };
    assert!(!is_refused(&start.program.path.to_string_lossy()) && !start.is_everyday);
    assert!(start.entry.is_none_or(|entry| !entry.is_terminal));
    assert!(start.arguments.iter().any(|argument| argument == GIVEN), "what is given is passed as it is");
});
