//! The programs that are no apps: with one of them, opening an app would be running a command.

use std::path::Path;

use super::{Apps, Opening, Program, Start};
use crate::shell::{program_name, starts_programs};
use crate::tools::ToolError;

/// Shells, interpreters and system tools whose names are no ordinary words, so that they count anywhere in the name
/// of a menu entry.
#[rustfmt::skip]
const TELLING: [&str; 39] = [
    "applescript", "automator", "bash", "bitsadmin", "bun", "certutil", "cmd", "conhost", "cscript", "deno", "fish",
    "java", "javaw", "mshta", "msiexec", "node", "openconsole", "osascript", "perl", "php", "powershell", "pwsh", "py",
    "python", "pythonw", "reg", "regedit", "regsvr32", "ruby", "rundll32", "sc", "schtasks", "sh", "wmic", "wscript",
    "wsl", "wslg", "wt", "zsh",
];
/// What else gives away a menu entry that opens a shell, where the system does not say what it runs.
const SHELL_WORDS: [&str; 9] =
    ["debian", "git", "kali", "opensuse", "prompt", "shell", "símbolo", "terminal", "ubuntu"];
/// Programs whose purpose is to start others, beside those that the reader of command lines knows.
#[rustfmt::skip]
const STARTERS: [&str; 31] = [
    "dbus-launch", "dbus-run-session", "dex", "distrobox", "docker", "dotnet", "exo-open", "firejail", "flatpak-spawn",
    "forfiles", "gapplication", "gio", "git", "gjs", "gtk-launch", "kioclient", "launchctl", "ld-linux", "ld.so",
    "mono", "open", "pcalua", "podman", "pyw", "runas", "script editor", "systemctl", "toolbox", "wine", "wish",
    "xdg-open",
];
/// Terminal emulators whose names do not say so.
#[rustfmt::skip]
const TERMINALS: [&str; 24] = [
    "alacritty", "blackbox", "cmder", "conemu", "contour", "foot", "footclient", "ghostty", "guake", "hyper", "kgx",
    "kitty", "konsole", "mintty", "ptyxis", "rio", "sakura", "st", "tabby", "terminator", "terminology", "tilix",
    "warp", "yakuake",
];
/// What packagers add to a program's name.
#[rustfmt::skip]
const FLAVOURS: [&str; 14] = [
    "aarch", "amd", "arm", "bin", "dbg", "gtk", "gui", "ise", "lts", "nox", "preview", "static", "v", "x",
];

/// Whether the program called `name` is a shell, an interpreter, a terminal emulator, one that starts others, or this
/// client, which approves requests. Its folder, case, extension and version make no difference.
pub fn is_refused(name: &str) -> bool {
    // Windows drops dots and blanks from the end of a name.
    let name = program_name(name.trim_end_matches(['.', ' ']));
    let is_listed = |name: &str| {
        [&TELLING[..], &STARTERS, &TERMINALS].iter().any(|list| list.contains(&name))
            || name.ends_with("term")
            || starts_programs(name)
    };
    let is_variant = |(at, _): (usize, char)| is_version(&name[at..]) && is_listed(&name[..at]);
    ["terminal", "rxvt", "hermes-relay"].iter().any(|part| name.contains(part))
        || is_listed(&name)
        // A Flatpak is also a program, with a name such as `org.kde.konsole`.
        || name.splitn(3, '.').nth(2).is_some_and(|last| TERMINALS.contains(&last))
        || name.char_indices().skip(1).any(is_variant)
}

/// Whether `name` starts any of many packaged apps, so that only its arguments or its link's name say which.
pub fn is_dispatcher(name: &str) -> bool {
    matches!(program_name(name).as_str(), "flatpak" | "snap")
}

/// Whether `rest` only says which build of a program this is, as in `3.13t`, `-5.2`, `.real` and `_ise`.
fn is_version(rest: &str) -> bool {
    let part =
        rest.trim_start_matches(['-', '_', ' ']).split(['-', '_', ' ', '.']).next().unwrap_or_default();
    let after_number = part.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let word = part.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let is_number = after_number != part && after_number.len() <= 2;
    rest.starts_with('.') || is_number || (rest.starts_with(['-', '_']) && FLAVOURS.contains(&word))
}

/// Refuses a start that would run such a program, under whatever name.
pub(super) fn check(start: &Start, apps: &dyn Apps) -> Result<(), ToolError> {
    if let Some(entry) = &start.entry {
        if entry.is_terminal {
            return Err(because(&entry.name));
        }
        if let Opening::Bundle { executables, .. } = &entry.opening {
            executables.iter().try_for_each(|name| check_name(name))?;
        }
        if entry.is_opened_by_system() {
            // The program is the system's opener, and the entry's words are all that there is to go by.
            return [&entry.name, &entry.id]
                .into_iter()
                .try_for_each(|words| check_words(words, &entry.name));
        }
    } else if is_dispatcher(&start.program.named.to_string_lossy()) {
        return Err(because(&start.program.named.to_string_lossy()));
    }
    check_program(&start.program, apps)?;
    // A wrapper that no list knows still has to name what it starts.
    let is_dispatched = is_dispatcher(&start.program.path.to_string_lossy());
    for argument in &start.arguments {
        let value = argument.split_once('=').map_or(argument.as_str(), |(_, value)| value);
        if is_dispatched && argument.starts_with("--command") {
            check_name(value)?;
        }
        apps.program(value).map_or(Ok(()), |program| check_program(&program, apps))?;
    }
    Ok(())
}

fn check_program(program: &Program, apps: &dyn Apps) -> Result<(), ToolError> {
    let check_path = |path: &Path| check_name(&path.to_string_lossy());
    [&program.named, &program.path]
        .into_iter()
        .chain(&program.links)
        .try_for_each(|path| check_path(path))?;
    // Every snap is a link to one file, Node's as much as Firefox's.
    if is_dispatcher(&program.path.to_string_lossy()) {
        return Ok(());
    }
    apps.refused_twin(program).map_or(Ok(()), |twin| Err(because(&twin.to_string_lossy())))
}

fn check_name(name: &str) -> Result<(), ToolError> {
    if is_refused(name) { Err(because(name)) } else { Ok(()) }
}

fn check_words(words: &str, app: &str) -> Result<(), ToolError> {
    let folded = words.to_lowercase();
    let tells = |word: &str| {
        let plain = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        TELLING.contains(&word) || TELLING.contains(&plain) || SHELL_WORDS.contains(&plain)
    };
    let is_shell = is_refused(&folded) || folded.split(|letter: char| !letter.is_alphanumeric()).any(tells);
    if is_shell { Err(because(app)) } else { Ok(()) }
}

pub(super) fn because(program: &str) -> ToolError {
    ToolError(format!(
        "blocked_app: {program} is a shell, an interpreter, a terminal or a program that starts others, and is never \
         opened as an app"
    ))
}
