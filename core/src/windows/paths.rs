//! Windows has many spellings for one file, and the policy knows only one.
//!
//! Following a path on the disk undoes short names, junctions and case. Every other spelling is refused here:
//! before the disk is touched, and again in what the path led to.

use std::path::Path;

use crate::device::{SYSTEM, System};
use crate::tools::ToolError;

const SEPARATORS: [char; 2] = ['\\', '/'];
const DEVICES: [&str; 6] = ["AUX", "CON", "CONIN$", "CONOUT$", "NUL", "PRN"];

/// Why a path is not used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// It starts with `\\?\`, `\\.\` or `\??\`.
    #[error(r"a device path is not accepted; start with a drive, as in C:\")]
    DevicePrefix,
    /// It is like `C:file`, which starts in a directory that only this process knows.
    #[error(r"a drive needs its root, as in C:\")]
    NoRoot,
    /// It is on a share that the user has not led to. Merely looking there would send their credentials.
    #[error(
        "a network path is accepted only on the share of the working or home directory; map it to a drive"
    )]
    Share,
    /// It leads to a share like `C$`, which can be this machine's own disk under another name.
    #[error("it leads to an administrative share")]
    AdministrativeShare,
    /// A name in it has a colon.
    #[error("a colon in a name would open an alternate data stream")]
    Stream,
    /// A name in it ends with something that Windows drops.
    #[error("Windows drops a dot or a space at the end of a name")]
    TrailingDot,
    /// A name in it is like `NUL` or `com1.txt`.
    #[error("that name is a device on Windows")]
    Device,
    /// A name in it is empty, or has a wildcard or another character that none may have.
    #[error(r#"a name on Windows cannot be empty, or hold < > " | ? * \ / or a control character"#)]
    Character,
}

/// Checks an absolute path that a call names. It may be on the share that one of `trusted` is on.
pub fn check_named(path: &str, trusted: &[&str]) -> Result<(), Problem> {
    let (share, rest) = split(path)?;
    let is_same = |other: &&str| {
        split(other)
            .ok()
            .and_then(|(other, _)| other.zip(share))
            .is_some_and(|(a, b)| a.iter().zip(b).all(|(a, b)| a.eq_ignore_ascii_case(b)))
    };
    if share.is_some() && !trusted.iter().any(is_same) {
        return Err(Problem::Share);
    }
    rest.split(SEPARATORS).filter(|name| !matches!(*name, "" | "." | "..")).try_for_each(check_name)
}

/// Checks where a path really leads. That may be any share that the user has mapped or linked to.
pub fn check_real(path: &str) -> Result<(), Problem> {
    match split(path)?.0 {
        Some([_, share])
            if matches!(share.to_ascii_uppercase().as_bytes(), [_, b'$'] | b"ADMIN$" | b"IPC$" | b"PIPE") =>
        {
            Err(Problem::AdministrativeShare)
        }
        _ => check_named(path, &[path]),
    }
}

/// Checks one name, such as a part of an entry in an archive.
pub fn check_name(name: &str) -> Result<(), Problem> {
    let stem = name.split('.').next().unwrap_or_default().trim_end_matches(' ').to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or_else(|| stem.strip_prefix("LPT"));
    if name.contains(':') {
        Err(Problem::Stream)
    } else if name.is_empty() || name.contains(|letter| letter < ' ' || r#"<>"|?*\/"#.contains(letter)) {
        Err(Problem::Character)
    } else if name.ends_with(['.', ' ']) {
        Err(Problem::TrailingDot)
    } else if DEVICES.contains(&&*stem)
        || port.is_some_and(|it| it.chars().count() == 1 && "0123456789¹²³".contains(it))
    {
        Err(Problem::Device)
    } else {
        Ok(())
    }
}

/// Whether `name` has the form that Windows makes up as a file's second name, such as `GIT~1` for `.git`.
pub fn may_be_short(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default();
    stem.rsplit_once('~').is_some_and(|(_, number)| number.parse::<u32>().is_ok())
}

/// The usual spelling of a path that starts with `\\?\`, if it has one.
pub fn without_verbatim_prefix(path: &str) -> Option<String> {
    let rest = path.strip_prefix(r"\\?\")?;
    match rest.strip_prefix(r"UNC\") {
        Some(share) => Some(format!(r"\\{share}")),
        None => matches!(split(rest), Ok((None, _))).then(|| rest.into()),
    }
}

/// On Windows, applies `check` to `path`, and words a problem for the agent.
pub(crate) fn enforce(path: &Path, check: impl FnOnce(&str) -> Result<(), Problem>) -> Result<(), ToolError> {
    if SYSTEM != System::Windows {
        return Ok(());
    }
    check(&path.to_string_lossy())
        .map_err(|problem| ToolError(format!("EINVAL: {problem}, open '{}'", path.display())))
}

/// The server and the share, unless it is on a drive, and the rest.
fn split(path: &str) -> Result<(Option<[&str; 2]>, &str), Problem> {
    let mut parts = path.splitn(5, SEPARATORS);
    match [(); 4].map(|()| parts.next()) {
        [Some(""), Some(""), Some("?" | "."), _] | [Some(""), Some("??"), ..] => Err(Problem::DevicePrefix),
        [Some(""), Some(""), Some(server), Some(share)] => {
            Ok((Some([server, share]), parts.next().unwrap_or_default()))
        }
        [Some(""), Some(""), ..] => Err(Problem::Share),
        [Some(drive), Some(_), ..] if matches!(drive.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':']) => {
            Ok((None, &path[3..]))
        }
        _ => Err(Problem::NoRoot),
    }
}
