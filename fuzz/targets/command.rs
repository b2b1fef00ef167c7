//! A command line, as rules read it. Nothing is run.
#![no_main]

use std::path::Path;

use hermes_relay_core::shell::{Doubt, Reading, Word, literal_words};

libfuzzer_sys::fuzz_target!(|line: &str| {
    let home = Path::new("/home/user");
    let reading = Reading::of_bash(line, home);
    assert!(reading.commands.iter().all(|words| !words.is_empty()));

    // A deny rule depends on this: whatever follows a command, it is listed or the reading says that it may not be.
    let after = Reading::of_bash(&format!("first\n{line}"), home);
    assert!(lists(&after, "first") || hides(&after), "{after:?}");

    // A line that is complete cannot swallow the next one.
    if !hides(&reading) && !line.contains('\\') && !line.contains("<<") {
        let before = Reading::of_bash(&format!("{line}\nlast"), home);
        assert!(lists(&before, "last") || hides(&before), "{before:?}");
    }

    if !line.contains(char::is_control) && line.len() < 1000 {
        let quoted = format!("echo '{}'", line.replace('\'', r"'\''"));
        let words = literal_words(&quoted, home);
        assert!(words.is_none_or(|words| words == ["echo", line]), "quoting changed a word");
        let reading = Reading::of_bash(&quoted, home);
        assert!(
            reading.commands.len() <= 1 && reading.redirections.is_empty(),
            "quoted text was read as syntax"
        );
    }
});

fn lists(reading: &Reading, program: &str) -> bool {
    reading.commands.iter().any(|words| words[0] == Word::Known(program.into()))
}

fn hides(reading: &Reading) -> bool {
    matches!(reading.doubt, Some(Doubt::Hides(_)))
}
