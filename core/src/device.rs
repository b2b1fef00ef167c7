//! How this installation describes itself to a relay.

/// The system that this was compiled for, whose shell, paths and programs the policy reasons about.
pub(crate) const SYSTEM: System = match std::env::consts::OS.as_bytes() {
    b"windows" => System::Windows,
    b"macos" => System::MacOs,
    _ => System::OtherUnix,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum System {
    Windows,
    MacOs,
    OtherUnix,
}

/// This installation and the machine that it runs on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Device {
    /// The installation's UUID. Pairing evicts every other session with the same one.
    pub id: String,
    /// The computer's name, by which the agent picks it from several.
    pub name: String,
    /// The hardware, such as `x86_64`.
    pub model: String,
    /// The system and its release, such as `Linux 6.8.0`.
    pub system: String,
    /// `linux`, `darwin` or `win32`.
    pub platform: String,
    /// `x64` or `arm64`.
    pub arch: String,
    /// The id of this process.
    pub pid: u32,
}
