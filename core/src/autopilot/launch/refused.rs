//! The programs that are no apps: with one of them, opening an app would be running a command.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Apps, Opening, Program, Start, web_address};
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
/// More of them, and the programs that open a shell in WSL or in a Unix layer for Windows.
#[rustfmt::skip]
const SHELLS: [&str; 29] = [
    "bpython", "clisp", "cygwin", "debian", "ghci", "git-bash", "git-cmd", "idle", "jrunscript", "jsc", "jython", "kali",
    "lksh", "micropython", "mingw", "msys", "nushell", "opensuse-leap", "opensuse-tumbleweed", "osh", "pdksh", "posh",
    "ptpython", "qjs", "rksh", "rzsh", "sash", "sbcl", "ubuntu",
];
/// The files that Explorer or Finder, given one, runs rather than shows.
#[rustfmt::skip]
const RUN_WHEN_OPENED: [&str; 25] = [
    "app", "bat", "cmd", "com", "command", "cpl", "exe", "hta", "jar", "js", "jse", "lnk", "msi", "pif", "ps1", "py",
    "pyw", "scr", "sh", "terminal", "tool", "url", "vbe", "vbs", "wsf",
];
/// What else gives away a menu entry that opens a shell, where the system does not say what it runs.
const SHELL_WORDS: [&str; 9] =
    ["debian", "git", "kali", "opensuse", "prompt", "shell", "símbolo", "terminal", "ubuntu"];
/// Programs whose purpose is to start others, beside those that the reader of command lines knows.
#[rustfmt::skip]
const STARTERS: [&str; 42] = [
    "cargo", "cmstp", "dbus-launch", "dbus-run-session", "dex", "distrobox", "docker", "dotnet", "exo-open", "firejail",
    "flatpak-spawn", "forfiles", "gapplication", "gio", "git", "gjs", "gtk-launch", "installutil", "javaws",
    "kioclient", "launchctl", "ld-linux", "ld.so", "make", "mono", "msbuild", "npm", "open", "pcalua", "podman", "pyw",
    "regasm", "runas", "script editor", "scriptrunner", "systemctl", "toolbox", "uv", "wine", "winrs", "wish",
    "xdg-open",
];
/// Terminal emulators whose names do not say so.
#[rustfmt::skip]
const TERMINALS: [&str; 25] = [
    "alacritty", "blackbox", "cmder", "conemu", "contour", "foot", "footclient", "ghostty", "guake", "hyper", "kgx",
    "kitty", "konsole", "mintty", "ptyxis", "putty", "rio", "sakura", "st", "tabby", "terminator", "terminology",
    "tilix", "warp", "yakuake",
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
        [&TELLING[..], &SHELLS, &STARTERS, &TERMINALS].iter().any(|list| list.contains(&name))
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
        if entry.is_opened_by_system() {
            // The program is the system's opener, so the entry's words have to stand for it.
            [&entry.name, &entry.id].into_iter().try_for_each(|words| check_words(words, &entry.name))?;
            let Opening::Bundle { path, executables } = &entry.opening else { return Ok(()) };
            executables.iter().try_for_each(|name| check_name(name))?;
            let mut given = start.arguments.iter().filter(|argument| *argument != path);
            return given.try_for_each(|argument| check_argument(argument, entry.id == "Finder", apps));
        }
    } else if is_dispatcher(&start.program.named.to_string_lossy()) {
        return Err(because(&start.program.named.to_string_lossy()));
    }
    check_program(&start.program, apps)?;
    let program = start.program.path.to_string_lossy();
    for argument in &start.arguments {
        match argument.strip_prefix("--command=") {
            _ if !is_dispatcher(&program) => {}
            Some(command) => check_name(command)?,
            None if argument == "--shell" => return Err(because(&format!("{program} --shell"))),
            None => {}
        }
        check_argument(argument, program_name(&program) == "explorer", apps)?;
    }
    Ok(())
}

/// A wrapper that no list knows still has to name what it starts: as an argument, as an option's value, or at the
/// start of a command line in either. `is_run` is whether the app runs the files that it is given.
fn check_argument(argument: &str, is_run: bool, apps: &dyn Apps) -> Result<(), ToolError> {
    // A search for "python" names no program.
    if !is_run && !argument.contains(char::is_whitespace) && web_address(argument).is_some() {
        return Ok(());
    }
    let values = [argument.split_once('='), argument.rsplit_once('=')].into_iter().flatten().map(|it| it.1);
    // Otherwise it may be a document, such as "time sheet.ods".
    let has_option = argument.split(' ').skip(1).any(|word| word.len() > 1 && word.starts_with(['-', '/']));
    let lines = values.clone().chain(has_option.then_some(argument));
    let commands = lines.filter_map(|line| line.split_whitespace().next());
    let names: BTreeSet<_> = values.chain([argument]).chain(commands).collect();
    let programs: Vec<_> =
        names.iter().filter_map(|name| apps.program(name.trim_matches(['"', '\'']))).collect();
    programs.iter().try_for_each(|program| check_program(program, apps))?;
    if is_run && (!programs.is_empty() || is_run_when_opened(argument)) {
        return Err(ToolError(format!(
            "blocked_app: the file manager would run {argument}; open its folder instead"
        )));
    }
    Ok(())
}

/// Explorer splits its arguments at commas, and takes addresses, which can start any app or spell any name.
fn is_run_when_opened(argument: &str) -> bool {
    let folded = argument.to_lowercase();
    let is_address = |part: &str| part.split_once(':').is_some_and(|(scheme, _)| scheme.len() > 1);
    let runs = |part: &str| part.rsplit_once('.').is_some_and(|(_, kind)| RUN_WHEN_OPENED.contains(&kind));
    let mut parts = folded.split(',').map(|part| part.trim_matches(['"', ' ', '.', '/', '\\']));
    parts.any(|part| is_address(part) || runs(part))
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
