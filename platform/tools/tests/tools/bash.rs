//! What rules are shown of a command line, against what the real bash does with it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use fastrand::Rng;
use hermes_relay_core::shell::{Doubt, Reading, Word};
use tempfile::TempDir;

/// Stands for every program: it logs its words, each ended by a unit separator.
const LOGGER: &str = r#"printf -v line '%s\037' "$@"; printf '%s\0' "${line//$'\n'/$'\036'}" >> "$LOG""#;
const STUBS: [&str; 3] = ["a", "b", "c"];
const REAL: [&str; 7] = ["bash", "env", "find", "nice", "sh", "timeout", "xargs"];

/// No piece starts with a slash or holds `..`, so no mix of them can name a file outside the scratch folder.
#[rustfmt::skip]
const WORDS: [&str; 36] = [
    "a", "b", "c", "x", "-n", "'a'", "\"b\"", "\\c", "a''", "'x y'", "\"x 'y\"", "x\\ y", "$'c'", "$'\\x62'",
    "\"a\\b\\\"\"", "x#y", "x=y", "2", "é", "a\rb", "*", "[ab]", "{a,b}", "{}", "~", "~/x", "x=~", "$v", "\"$v\"",
    "${v}", "${u:-b}", "\"x$\"", "''", "'$(c)'", "'v[$(c)]'", "-v",
];
#[rustfmt::skip]
const STARTS: [&str; 26] = [
    "v=b", "v='x[$(c)]'", "RANDOM='x[$(c)]'", "env", "env -u x", "env v=1", "env -S", "nice -n 1", "timeout 9",
    "timeout -s KILL -k 9s 9s", "xargs", "command", "exec", "time", "!", "builtin", "eval", "echo", "printf",
    "test", "export", "cd d;", "cd", "set -e;", "find . -maxdepth 0 -exec", "[",
];
#[rustfmt::skip]
const REDIRECTIONS: [&str; 14] = [
    ">f", "> g", ">>f", "2>g", "&>f", ">|g", "2>&1", ">&2", ">&f", "<in", ">d/f", ">~/f", ">$v", ">'f g'",
];
const JOINS: [&str; 9] = ["; ", ";", " && ", "||", " | ", "|&", "\n", " & ", " # c\n"];
#[rustfmt::skip]
const JUNK: [&str; 34] = [
    " ", "\t", "\n", "\\", "\\\n", "'", "\"", "`", "$", "$(", "$((", "${", "(", ")", "{", "}", "[", "]", "[[",
    "#", ";", "&", "|", "<", ">", "<<", "=", "!", "-", "1", "\r", "\u{b}", "\u{a0}", " c ",
];

#[test]
fn bash_runs_and_writes_nothing_that_the_reading_left_out() {
    let count = std::env::var("HERMES_RELAY_BASH_LINES").map_or(1500, |count| count.parse().unwrap());
    let stage = Stage::new();
    let (mut vouched, mut programs, mut files) = (0, 0, 0);
    for seed in 0..count {
        let script = mutated(&mut Rng::with_seed(seed));
        let folder = stage.root.join(seed.to_string());
        let reading = Reading::of_bash(&script, &folder.join("home"));
        if matches!(reading.doubt, Some(Doubt::Hides(_))) {
            continue;
        }
        let (ran, created) = stage.run(&script, &folder);
        for words in &ran {
            let seen = reading.commands.iter().any(|command| fits(command, words));
            assert!(seen, "seed {seed}: {script:?} ran {words:?}, but was read as {reading:?}");
        }
        for file in &created {
            let mut written = reading.redirections.iter().filter(|redirection| redirection.writes);
            let seen = written.any(|to| to.path.as_ref().is_none_or(|path| folder.join(path) == *file));
            assert!(seen, "seed {seed}: {script:?} wrote {file:?}, but was read as {reading:?}");
        }
        (vouched, programs, files) = (vouched + 1, programs + ran.len(), files + created.len());
    }
    println!(
        "{vouched} of {count} lines were vouched for; they ran {programs} programs and made {files} files"
    );
    assert!(vouched > count / 5 && programs as u64 > count / 5 && files as u64 > count / 50);
}

fn mutated(rng: &mut Rng) -> String {
    let mut pieces = line(rng, 2);
    for _ in 0..rng.choice([0, 0, 1, 1, 2, 3]).unwrap() {
        let at = rng.usize(..pieces.len());
        let junk = pick(rng, &JUNK);
        if rng.u8(..4) == 0 { pieces[at] = junk } else { pieces.insert(at, junk) }
    }
    pieces.concat()
}

fn line(rng: &mut Rng, depth: u8) -> Vec<&'static str> {
    let mut pieces = command(rng, depth);
    while rng.u8(..3) == 0 {
        pieces.push(pick(rng, &JOINS));
        pieces.extend(command(rng, depth));
    }
    pieces
}

fn command(rng: &mut Rng, depth: u8) -> Vec<&'static str> {
    const AROUND: [(&[&str], &[&str]); 10] = [
        (&["(", " "], &[")"]),
        (&["{", " "], &[";", " ", "}"]),
        (&["if", " ", "a", ";", " ", "then", " "], &[";", " ", "fi"]),
        (&["for", " ", "v", " ", "in", " ", "b", " ", "c", ";", " ", "do", " "], &[";", " ", "done"]),
        (&["a", " ", "$("], &[")"]),
        (&["a", " ", "\"", "x", " ", "$("], &[")", "\""]),
        (&["a", " ", "<("], &[")"]),
        (&["a", " ", "`"], &["`"]),
        (&["bash -c", " ", "'"], &["'"]),
        (&["sh -ec", " ", "\""], &["\""]),
    ];
    let mut pieces = Vec::new();
    if depth > 0 && rng.u8(..4) == 0 {
        let (before, after) = rng.choice(AROUND).unwrap();
        pieces = [before, &line(rng, depth - 1), after].concat();
    } else {
        while rng.u8(..4) == 0 {
            pieces.extend([pick(rng, &STARTS), " "]);
        }
        pieces.push(if rng.u8(..4) == 0 { pick(rng, &WORDS) } else { pick(rng, &STUBS) });
        while rng.bool() {
            pieces.extend([pick(rng, &[" ", " ", " ", "", " \\\n"]), pick(rng, &WORDS)]);
        }
    }
    while rng.u8(..4) == 0 {
        pieces.extend([
            pick(rng, &[" ", " ", ""]),
            pick(rng, &REDIRECTIONS),
            pick(rng, &["", "", " x", " b"]),
        ]);
    }
    pieces
}

fn pick(rng: &mut Rng, pieces: &[&'static str]) -> &'static str {
    pieces[rng.usize(..pieces.len())]
}

fn fits(read: &[Word], ran: &[String]) -> bool {
    match read.split_first() {
        None => ran.is_empty(),
        Some((Word::Known(word), rest)) => ran.first() == Some(word) && fits(rest, &ran[1..]),
        Some((Word::Unknown, rest)) => (0..=ran.len()).any(|taken| fits(rest, &ran[taken..])),
    }
}

/// A `PATH` of stubs and a few real wrappers. Bash logs any other program as it fails to find it.
struct Stage {
    root: PathBuf,
    _scratch: TempDir,
}

impl Stage {
    fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        fs::create_dir(root.join("bin")).unwrap();
        for name in REAL {
            symlink(which::which(name).unwrap(), root.join("bin").join(name)).unwrap();
        }
        let stub = format!("#!{}/bin/bash\nset -- \"${{0##*/}}\" \"$@\"; {LOGGER}\n", root.display());
        for name in STUBS {
            // A file that this process had open while another test forked could not be run.
            let mut writer = Command::new("bash");
            writer.args(["-c", r#"printf %s "$1" >"$0" && chmod +x "$0""#]).arg(root.join("bin").join(name));
            assert!(writer.arg(&stub).status().unwrap().success());
        }
        fs::write(root.join("start"), format!("command_not_found_handle() {{ {LOGGER}; }}\n")).unwrap();
        Self { root, _scratch: scratch }
    }

    /// The programs that `script` runs in `folder`, and the files that it creates.
    fn run(&self, script: &str, folder: &Path) -> (Vec<Vec<String>>, Vec<PathBuf>) {
        let folders = [folder.to_owned(), folder.join("d"), folder.join("home")];
        folders.iter().for_each(|folder| fs::create_dir(folder).unwrap());
        fs::write(folder.join("in"), "x\n").unwrap();
        let log = folder.with_extension("log");
        let mut bash = Command::new(self.root.join("bin/bash"));
        bash.args(["-c", "--", script]).current_dir(folder).stdin(Stdio::null()).env_clear();
        bash.env("PATH", self.root.join("bin")).env("BASH_ENV", self.root.join("start"));
        bash.env("HOME", &folders[2]).env("LOG", &log).env("v", "c").output().unwrap();

        let log = String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).replace('\u{1e}', "\n");
        let ran =
            log.split_terminator('\0').map(|line| line.split_terminator('\u{1f}').map(Into::into).collect());
        let entries =
            folders.iter().flat_map(|folder| folder.read_dir().unwrap()).map(|entry| entry.unwrap().path());
        (ran.collect(), entries.filter(|path| path.is_file() && !path.ends_with("in")).collect())
    }
}
