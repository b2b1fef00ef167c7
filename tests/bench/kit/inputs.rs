//! Made-up text, files and rules. They are the same in every run.

use std::fmt::Write;
use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fastrand::Rng;
use hermes_relay_core::policy::{Rule, Scope, Verdict};
use serde_json::json;

use crate::harness::Pc;

/// The text that one file in ten of a [`tree`] holds.
pub(crate) const NEEDLE: &str = "NEEDLE_42";

/// Lines of words, a few of them not ASCII, of about this many bytes.
pub(crate) fn prose(bytes: usize) -> String {
    fill(bytes, |random| sentence(random) + "\n")
}

/// Indented lines with quotes and brackets, of about this many bytes.
pub(crate) fn code(bytes: usize) -> String {
    fill(bytes, |random| {
        let indent = "    ".repeat(random.usize(..4));
        format!(
            "{indent}let {} = {}[{}].get(\"{}\\n\");\n",
            word(random),
            word(random),
            random.u8(..),
            word(random)
        )
    })
}

/// Markdown of every kind that the chat renders. Its letters are all shown, in order.
pub(crate) fn markdown(bytes: usize) -> String {
    fill(bytes, |random| {
        let ([a, b, c], text) = ([(); 3].map(|()| word(random)), sentence(random));
        match random.u8(..8) {
            0 => format!("## {text}\n\n"),
            1 => format!("- {text} `{a}`\n- *{b}* {c}\n\n"),
            2 => format!("```\n{a}({b}, {c});\n```\n\n"),
            3 => format!("| {a} | {b} |\n| --- | --: |\n| {text} | `{c}` |\n\n"),
            4 => format!("> {text} [{a}]({b}/{c})\n\n"),
            _ => format!("{text} **{a} {b}** {} `{c}` {}\n\n", sentence(random), sentence(random)),
        }
    })
}

/// `text` in pieces of a few characters, as a model streams it.
pub(crate) fn deltas(mut text: &str) -> Vec<&str> {
    let mut random = Rng::with_seed(1);
    let next = || {
        let piece;
        (piece, text) = text.split_at(text.ceil_char_boundary(random.usize(2..19)));
        Some(piece).filter(|piece| !piece.is_empty())
    };
    std::iter::from_fn(next).collect()
}

/// Makes a folder of 2 kB files, twenty to a subfolder, unless it is there. Gives its name in the project.
pub(crate) fn tree(pc: &Pc, files: usize) -> String {
    let name = format!("tree-{files}");
    if !pc.exists(&name) {
        for number in 0..files {
            let ending = if number % 10 == 0 { NEEDLE } else { "" };
            pc.write(format!("{name}/{}/{number}.rs", number / 20), code(2000 + number % 97) + ending);
        }
    }
    name
}

/// Rules of every kind, about commands that nothing runs and about paths under `folder` that nothing touches.
pub(crate) fn rules(count: usize, folder: &Path) -> impl Iterator<Item = Rule> {
    (0..count).map(move |number| {
        let scope = match number % 4 {
            0 => Scope::Read(folder.join(format!("ruled/{number}"))),
            1 => Scope::Write(folder.join(format!("ruled/{number}"))),
            _ => Scope::Command(vec![format!("tool{}", number / 8), format!("verb{number}")]),
        };
        Rule { verdict: [Verdict::Allow, Verdict::Ask, Verdict::Deny][number % 3], scope }
    })
}

/// Leaves this many finished jobs in the home, one for each second before now. `old-0` is the newest.
pub(crate) fn jobs(pc: &Pc, count: usize) {
    let now = SystemTime::now();
    for number in 0..count {
        let (id, ended) = (format!("old-{number}"), now - Duration::from_secs(number as u64 + 1));
        let ended_ms = ended.duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
        let meta = json!({
            "job_id": id, "command": "cargo test", "cwd": pc.project, "shell": "bash", "had_stdin": false,
            "pid": null, "started_at_ms": ended_ms - 500, "ended_at_ms": ended_ms, "exit_code": 0,
        });
        let path = pc.write(pc.state(&format!("desktop-jobs/{id}/meta.json")), format!("{meta:#}"));
        File::open(path).unwrap().set_modified(ended).unwrap();
    }
}

fn fill(bytes: usize, mut piece: impl FnMut(&mut Rng) -> String) -> String {
    let (mut random, mut text) = (Rng::with_seed(bytes as u64), String::new());
    while text.len() < bytes {
        text += &piece(&mut random);
    }
    text
}

fn sentence(random: &mut Rng) -> String {
    let mut sentence = word(random);
    for _ in 0..random.usize(4..14) {
        write!(sentence, " {}", word(random)).unwrap();
    }
    sentence + "."
}

fn word(random: &mut Rng) -> String {
    match random.u8(..100) {
        0 => "naïve".into(),
        1 => "日本語".into(),
        _ => (0..random.usize(2..10)).map(|_| random.lowercase()).collect(),
    }
}
