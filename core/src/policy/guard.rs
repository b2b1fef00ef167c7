use std::borrow::Cow;
use std::path::{Path, PathBuf};

use crate::work::Machine;

/// Files and folders whose contents a shell, git, ssh, the desktop or a local agent runs or obeys.
/// They count wherever they are found, so that another user's home or a nested repository is covered.
const RUN_LATER: [&str; 44] = [
    ".bash_aliases",
    ".bash_completion",
    ".bash_login",
    ".bash_logout",
    ".bash_profile",
    ".bashrc",
    ".bashrc.d",
    ".config/autostart",
    ".config/environment.d",
    ".config/fish",
    ".config/git",
    ".config/nvim",
    ".config/powershell",
    ".config/systemd",
    ".config/tmux",
    ".config/zsh",
    ".cshrc",
    ".git",
    ".gitconfig",
    ".hermes",
    ".local/share/applications",
    ".local/share/bash-completion",
    ".local/share/systemd",
    ".oh-my-zsh",
    ".pam_environment",
    ".profile",
    ".ssh",
    ".tcshrc",
    ".tmux.conf",
    ".vim",
    ".vimrc",
    ".xinitrc",
    ".xprofile",
    ".xsession",
    ".xsessionrc",
    ".zlogin",
    ".zlogout",
    ".zprofile",
    ".zshenv",
    ".zshrc",
    "Documents/PowerShell",
    "Documents/WindowsPowerShell",
    "Library/LaunchAgents",
    "Start Menu/Programs/Startup",
];

/// Folders in the home that login shells put on the `PATH`, once they exist. A service's own `PATH` lacks them.
const USER_PROGRAMS: [&str; 2] = ["bin", ".local/bin"];

/// What is run later, for a client that runs as root.
const SYSTEM_RUN_LATER: [&str; 3] = ["/etc", "/Library/LaunchDaemons", "/var/spool/cron"];

/// The places that a capability alone does not open.
///
/// Names are compared without regard to case, which errs on the safe side where case matters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Guard {
    home: PathBuf,
    protected: Vec<PathBuf>,
    run_later: Vec<PathBuf>,
    pub(super) rulebook: super::Rulebook,
    pub(super) sandbox: bool,
}

impl Guard {
    /// Guards `own_state` from every file tool, and treats `program_dirs` (the `PATH`) and the start-up
    /// files in `home` as run later. `machine` says where any of them that are links lead.
    pub fn new(home: &Path, own_state: &[PathBuf], program_dirs: &[PathBuf], machine: &dyn Machine) -> Self {
        let and_target = |path: PathBuf| {
            machine.real_path(&path).ok().filter(|real| *real != path).into_iter().chain([path])
        };
        let dotfile_targets = RUN_LATER.iter().filter_map(|name| machine.real_path(&home.join(name)).ok());
        let folders = program_dirs
            .iter()
            .cloned()
            .chain(USER_PROGRAMS.map(|name| home.join(name)))
            .chain(SYSTEM_RUN_LATER.map(PathBuf::from));
        Self {
            home: home.into(),
            protected: own_state.iter().cloned().flat_map(and_target).collect(),
            run_later: (folders.filter(|path| path.is_absolute()).flat_map(and_target))
                .chain(dotfile_targets.filter(|path| !has_run_later_name(path)))
                .collect(),
            ..Self::default()
        }
    }

    /// What `~` stands for.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The client's own files and folders.
    pub fn own_state(&self) -> &[PathBuf] {
        &self.protected
    }

    /// Whether `path` is the client's own: a guarded path, something under it, or a sibling such as
    /// its backup or temporary file. So is any process's environment or memory, where a token can be.
    pub fn protects(&self, path: &Path) -> bool {
        let is_process_memory =
            path.starts_with("/proc") && (path.ends_with("environ") || path.ends_with("mem"));
        is_process_memory
            || self.protected.iter().any(|own| {
                after(path, own)
                    .is_some_and(|next| next.is_none_or(|next| next == b'.' || is_separator(next)))
            })
    }

    /// Whether something runs what is written to `path`.
    pub fn runs_later(&self, path: &Path) -> bool {
        has_run_later_name(path) || self.run_later.iter().any(|folder| is_within(path, folder))
    }

    /// Something of the client's own that whoever can write in `folder` could change.
    pub fn own_state_in<'a>(&'a self, folder: &'a Path) -> Option<&'a Path> {
        let inner = self
            .protected
            .iter()
            .filter(|own| is_within(own, folder))
            .min_by_key(|own| own.as_os_str().len());
        inner.map(PathBuf::as_path).or(self.protects(folder).then_some(folder))
    }

    /// Something that is run later, and that whoever can write in `folder` could change. Only the places that
    /// are known beforehand count, and so not a project's `.git`.
    pub fn run_later_in(&self, folder: &Path) -> Option<PathBuf> {
        let mut known = self.run_later.iter().cloned().chain(RUN_LATER.map(|name| self.home.join(name)));
        known.find(|path| is_within(path, folder)).or_else(|| self.runs_later(folder).then(|| folder.into()))
    }

    /// Whether the client's own files are reached through `path`.
    pub(crate) fn leads_to_own_state(&self, path: &Path) -> bool {
        self.protected.iter().any(|own| is_above(path, own))
    }

    /// Whether something that is run later is reached through `path`, as through `.config`.
    pub(crate) fn leads_to_run_later(&self, path: &Path) -> bool {
        let mut tails =
            RUN_LATER.iter().flat_map(|name| name.match_indices('/').map(|(at, _)| &name[at + 1..]));
        tails.any(|tail| has_run_later_name(&path.join(tail)) && !has_run_later_name(Path::new(tail)))
            || self.run_later.iter().any(|folder| is_above(path, folder))
    }
}

fn has_run_later_name(path: &Path) -> bool {
    let path = folded(path);
    let parts: Vec<_> = path.iter().collect();
    RUN_LATER.iter().any(|name| {
        parts.windows(name.split('/').count()).any(|window| {
            window.iter().zip(name.split('/')).all(|(part, wanted)| part.eq_ignore_ascii_case(wanted))
        })
    })
}

/// Whether `path` is `folder` or under it, in any case.
pub(crate) fn is_within(path: &Path, folder: &Path) -> bool {
    after(path, folder).is_some_and(|next| next.is_none()) || is_above(folder, path)
}

fn is_above(folder: &Path, path: &Path) -> bool {
    // A root is the one folder whose name ends with a separator.
    after(path, folder).flatten().is_some_and(|next| is_separator(next) || folder.parent().is_none())
}

/// If `path` starts with `prefix`, the byte that follows that, if any.
fn after(path: &Path, prefix: &Path) -> Option<Option<u8>> {
    let (path, prefix) = (folded(path), folded(prefix.components().as_path()));
    let prefix = prefix.as_os_str().as_encoded_bytes();
    let (head, rest) = path.as_os_str().as_encoded_bytes().split_at_checked(prefix.len())?;
    // Windows takes either slash.
    let same = |(a, b): (&u8, &u8)| a.eq_ignore_ascii_case(b) || (is_separator(*a) && is_separator(*b));
    head.iter().zip(prefix).all(same).then_some(rest.first().copied())
}

/// Windows and macOS ignore the case of every letter. To macOS even `ſ` is an `s`.
fn folded(path: &Path) -> Cow<'_, Path> {
    match path.to_str().filter(|text| !text.is_ascii()) {
        Some(text) => Cow::Owned(
            text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect::<String>().into(),
        ),
        None => Cow::Borrowed(path),
    }
}

fn is_separator(byte: u8) -> bool {
    std::path::is_separator(char::from(byte))
}
