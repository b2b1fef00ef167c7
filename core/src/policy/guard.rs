use std::path::{Path, PathBuf};

use super::key::Key;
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
    protected: Places,
    run_later: Places,
    pub(super) rulebook: super::Rulebook,
    /// Of the rulebook's rules.
    pub(super) index: super::index::Index,
    pub(super) sandbox: bool,
}

/// Paths with their keys, since a search compares them with every file that it meets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Places {
    paths: Vec<PathBuf>,
    keys: Vec<Key>,
}

impl Places {
    fn new(paths: impl Iterator<Item = PathBuf>) -> Self {
        let (keys, paths) = paths.map(|path| (Key::of(&path), path)).unzip();
        Self { paths, keys }
    }

    fn any(&self, path: &Path, relates: impl Fn(&Key, &Key) -> bool) -> bool {
        let path = Key::of(path);
        self.keys.iter().any(|place| relates(&path, place))
    }
}

impl Guard {
    /// Guards `own_state` from every file tool, and treats `program_dirs` (the `PATH`) and the start-up
    /// files in `home` as run later. `machine` says where any of them that are links lead.
    pub fn new(home: &Path, own_state: &[PathBuf], program_dirs: &[PathBuf], machine: &dyn Machine) -> Self {
        let and_target = |path: PathBuf| {
            machine.real_path(&path).ok().filter(|real| *real != path).into_iter().chain([path])
        };
        let dotfile_targets = (RUN_LATER.iter().map(|name| home.join(name))).filter_map(|path| {
            machine.real_path(&path).ok().filter(|real| *real != path && !has_run_later_name(real))
        });
        let folders = program_dirs
            .iter()
            .cloned()
            .chain(USER_PROGRAMS.map(|name| home.join(name)))
            .chain(SYSTEM_RUN_LATER.map(PathBuf::from));
        Self {
            home: home.into(),
            protected: Places::new(own_state.iter().cloned().flat_map(and_target)),
            run_later: Places::new(
                folders.filter(|path| path.is_absolute()).flat_map(and_target).chain(dotfile_targets),
            ),
            ..Self::default()
        }
    }

    /// What `~` stands for.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The client's own files and folders.
    pub fn own_state(&self) -> &[PathBuf] {
        &self.protected.paths
    }

    /// Whether `path` is the client's own: a guarded path, something under it, or a sibling such as
    /// its backup or temporary file. So is any process's environment or memory, where a token can be.
    pub fn protects(&self, path: &Path) -> bool {
        let is_process_memory =
            path.starts_with("/proc") && (path.ends_with("environ") || path.ends_with("mem"));
        is_process_memory || self.protected.any(path, Key::is_within_or_beside)
    }

    /// Whether something runs what is written to `path`.
    pub fn runs_later(&self, path: &Path) -> bool {
        has_run_later_name(path) || self.run_later.any(path, Key::is_within)
    }

    /// Something of the client's own that whoever can write in `folder` could change.
    pub fn own_state_in<'a>(&'a self, folder: &'a Path) -> Option<&'a Path> {
        let inner = self
            .own_state()
            .iter()
            .filter(|own| is_within(own, folder))
            .min_by_key(|own| own.as_os_str().len());
        inner.map(PathBuf::as_path).or(self.protects(folder).then_some(folder))
    }

    /// Something that is run later, and that whoever can write in `folder` could change. Only the places that
    /// are known beforehand count, and so not a project's `.git`.
    pub fn run_later_in(&self, folder: &Path) -> Option<PathBuf> {
        let mut known =
            self.run_later.paths.iter().cloned().chain(RUN_LATER.map(|name| self.home.join(name)));
        known.find(|path| is_within(path, folder)).or_else(|| self.runs_later(folder).then(|| folder.into()))
    }

    /// Whether the client's own files are reached through `path`.
    pub(crate) fn leads_to_own_state(&self, path: &Path) -> bool {
        self.protected.any(path, Key::is_above)
    }

    /// Whether something that is run later is reached through `path`, as through `.config`.
    pub(crate) fn leads_to_run_later(&self, path: &Path) -> bool {
        let mut tails =
            RUN_LATER.iter().flat_map(|name| name.match_indices('/').map(|(at, _)| &name[at + 1..]));
        tails.any(|tail| has_run_later_name(&path.join(tail)) && !has_run_later_name(Path::new(tail)))
            || self.run_later.any(path, Key::is_above)
    }
}

fn has_run_later_name(path: &Path) -> bool {
    let key = Key::of(path);
    let parts: Vec<_> = key.parts().collect();
    (0..parts.len()).any(|at| {
        RUN_LATER.iter().any(|name| {
            let mut parts = parts[at..].iter();
            name.split('/')
                .all(|wanted| parts.next().is_some_and(|part| part.eq_ignore_ascii_case(wanted.as_bytes())))
        })
    })
}

/// Whether `path` is `folder` or under it, in any case.
pub(crate) fn is_within(path: &Path, folder: &Path) -> bool {
    Key::of(path).is_within(&Key::of(folder))
}
