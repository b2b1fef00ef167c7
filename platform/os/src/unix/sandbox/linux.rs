//! Landlock for files, signals and local sockets; no privileges; and a seccomp filter for the rest.

use std::fs::{File, Permissions};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat2};
use rustix::io::Errno;
use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs};
use tempfile::TempDir;

use super::filter::{self, LocalSockets};
use super::metadata::{self, Referral};
use crate::sandbox::{Access, DEVICES};

/// The first version that can keep signals and abstract sockets inside: Linux 6.12.
const OLDEST: ABI = ABI::V6;
/// The first that can do so for sockets with a path: Linux 7.1.
const WITH_SOCKET_PATHS: ABI = ABI::V9;

/// Terminals are left out, since a rule cannot tell a new one from those that the user is typing in.
const HARMLESS_DEVICES: [&str; 6] = ["full", "null", "random", "tty", "urandom", "zero"];

/// What root keeps, so as to work in a project that is someone else's. Landlock still bounds it.
const KEPT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::NET_BIND_SERVICE);

static SUPPORTED: LazyLock<Option<ABI>> = LazyLock::new(|| {
    [WITH_SOCKET_PATHS, OLDEST].into_iter().find(|&abi| ruleset(abi).is_ok() && filter::is_supported())
});

pub(crate) fn is_available() -> bool {
    SUPPORTED.is_some()
}

pub(crate) fn usb_devices() -> Vec<PathBuf> {
    let entries = Path::new(DEVICES).read_dir().into_iter().flatten().flatten();
    let ports = entries.filter(|entry| {
        ["ttyUSB", "ttyACM"].iter().any(|kind| entry.file_name().to_string_lossy().starts_with(kind))
    });
    ports.map(|entry| entry.path()).chain([Path::new(DEVICES).join("bus/usb")]).collect()
}

pub(crate) struct Sandbox {
    abi: ABI,
    rules: RulesetCreated,
    /// The real paths of what has [`Access::Write`].
    writable: Vec<PathBuf>,
    temporary: TempDir,
}

impl Sandbox {
    pub(crate) fn new() -> io::Result<Self> {
        let missing = "the sandbox needs Linux 6.12 or later, with Landlock and seccomp turned on";
        Self::for_version(SUPPORTED.ok_or_else(|| io::Error::new(io::ErrorKind::Unsupported, missing))?)
    }

    fn for_version(abi: ABI) -> io::Result<Self> {
        let temporary = tempfile::Builder::new()
            .prefix("hermes-relay-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let opened = File::open(&temporary)?;
        let rules = ruleset(abi).map_err(io::Error::other)?;
        let mut sandbox = Self { abi, rules, writable: Vec::new(), temporary };
        sandbox.give(opened.into(), Access::Write)?;
        sandbox.add(File::open("/")?, AccessFs::ReadDir.into())?;
        for name in HARMLESS_DEVICES {
            sandbox.allow(&Path::new(DEVICES).join(name), Access::Operate)?;
        }
        Ok(sandbox)
    }

    pub(crate) fn allow(&mut self, path: &Path, access: Access) -> io::Result<()> {
        match openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            Ok(opened) => self.give(opened, access),
            Err(error @ (Errno::MFILE | Errno::NFILE | Errno::NOMEM | Errno::NOSYS)) => Err(error.into()),
            // One dead network mount should not stop every command, and leaving it out only narrows access.
            Err(_) => Ok(()),
        }
    }

    #[allow(unsafe_code)]
    pub(crate) fn confine(&self, command: &mut Command) -> io::Result<()> {
        let rules = Option::<OwnedFd>::from(self.rules.try_clone()?).expect("a required ruleset exists");
        let sockets = if self.abi == OLDEST { LocalSockets::PairsOnly } else { LocalSockets::Any };
        let program = filter::program(sockets);
        let referral = Referral::start(self.writable.clone())?;
        command.env("TMPDIR", self.temporary.path());
        let hook = move || {
            enter(&rules)?;
            filter::install(&program)?;
            referral.as_ref().map_or(Ok(()), Referral::enter)
        };
        // SAFETY: the hook makes only system calls and allocates nothing, which is safe between fork and exec.
        unsafe { command.pre_exec(hook) };
        Ok(())
    }

    fn give(&mut self, opened: OwnedFd, access: Access) -> io::Result<()> {
        if access == Access::Write {
            self.writable.push(metadata::handle(&opened).read_link()?);
        }
        self.add(opened, rights(access))
    }

    fn add(&mut self, opened: impl AsFd, mut rights: BitFlags<AccessFs>) -> io::Result<()> {
        if !FileType::from_raw_mode(fstat(&opened)?.st_mode).is_dir() {
            rights &= AccessFs::from_file(OLDEST);
        }
        (&mut self.rules).add_rule(PathBeneath::new(opened, rights)).map(drop).map_err(io::Error::other)
    }
}

fn ruleset(abi: ABI) -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(abi))?
        .scope(Scope::Signal | Scope::AbstractUnixSocket)?
        .create()
}

/// None of these has the right to connect to a socket, which a program needs only for one made outside.
fn rights(access: Access) -> BitFlags<AccessFs> {
    match access {
        Access::Read => AccessFs::from_read(OLDEST),
        Access::Write => {
            AccessFs::from_all(OLDEST) & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev)
        }
        Access::Operate => AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::IoctlDev,
    }
}

#[allow(unsafe_code)]
fn enter(rules: &OwnedFd) -> io::Result<()> {
    // With this set, running a program gives root none of the dropped capabilities back.
    set_no_new_privs(true)?;
    drop_capabilities()?;
    // SAFETY: both calls take only integers. The first covers descriptors that whoever started the client
    // left open, to which no rule would apply.
    let failed = unsafe {
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) != 0
            || libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0) != 0
    };
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub(super) fn drop_capabilities() -> io::Result<()> {
    let mut held = capabilities(None)?;
    for set in [&mut held.effective, &mut held.permitted, &mut held.inheritable] {
        *set &= KEPT_CAPABILITIES;
    }
    Ok(set_capabilities(None, held)?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    #[test]
    #[ignore = "needs Landlock and python3"]
    fn a_kernel_that_cannot_judge_socket_paths_allows_only_connected_pairs() {
        const SCRIPT: &str = "
import socket as s, sys
for attempt in (
    lambda: s.socket(s.AF_UNIX).connect(sys.argv[1]),
    lambda: s.socketpair(type=s.SOCK_DGRAM),
    lambda: s.socketpair(type=s.SOCK_RAW),
    lambda: s.socketpair()[0].connect(sys.argv[1]),
    lambda: s.socketpair(),
    lambda: s.socketpair(type=s.SOCK_SEQPACKET),
):
    try: attempt(); print('yes', end=' ')
    except OSError: print('no', end=' ')";
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("socket");
        let _listener = UnixListener::bind(&path).unwrap();
        let mut sandbox = Sandbox::for_version(OLDEST).unwrap();
        sandbox.allow("/".as_ref(), Access::Read).unwrap();
        let mut python = Command::new("python3");
        sandbox.confine(python.args(["-c", SCRIPT]).arg(&path)).unwrap();

        assert_eq!(String::from_utf8_lossy(&python.output().unwrap().stdout), "no no no no yes yes ");
    }
}
