//! This machine and its user.

use std::path::PathBuf;

use crate::sys;

/// The machine's name.
pub fn hostname() -> String {
    sys::identity::hostname()
}

/// The account that this process runs as: its name, or its number if it has none.
pub fn user_name() -> String {
    sys::identity::user_name()
}

/// Whether this process has an administrator's rights.
pub fn is_administrator() -> bool {
    sys::identity::is_administrator()
}

/// The user's home directory, if an absolute one is known.
pub fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

/// The operating system in Node's words, which the relay expects: `linux`, `darwin` or `win32`.
pub fn platform() -> &'static str {
    match std::env::consts::OS {
        "macos" => "darwin",
        "windows" => "win32",
        other => other,
    }
}

/// The processor in Node's words, such as `x64` or `arm64`.
pub fn arch() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "x64",
        "x86" => "ia32",
        "aarch64" => "arm64",
        other => other,
    }
}

/// The system's type and release, such as `Linux 6.8.0`.
pub fn system() -> String {
    sys::identity::system()
}

/// The kind of machine, such as `x86_64`.
pub fn model() -> String {
    sys::identity::model()
}

/// Bytes from the system's random source, fit for secrets.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("every supported system has a random source");
    bytes
}
