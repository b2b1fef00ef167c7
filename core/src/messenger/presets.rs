//! The agents that can be bridged, and what their processes inherit.

use std::time::Duration;

use crate::secret;

/// In upper case, as Windows ignores case and the proxy variables come in both.
const INHERITED: &str = "PATH HOME USER LOGNAME SHELL TMPDIR TMP TEMP LANG TZ TERM COLORTERM HTTP_PROXY HTTPS_PROXY \
    ALL_PROXY NO_PROXY SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT USERPROFILE USERNAME HOMEDRIVE HOMEPATH APPDATA \
    LOCALAPPDATA PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) LC_* XDG_* ANTHROPIC_* CLAUDE_* OPENAI_* CODEX_* HERMES_*";
/// What this program needs besides, to trust its relay as it does when the user runs it.
const TRUST: &str = "NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR";

/// An ACP agent that the bridge knows how to start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preset {
    /// `hermes acp`.
    Hermes,
    /// The adapter for Claude.
    Claude,
    /// The adapter for Codex.
    Codex,
    /// `hermes-relay acp`: the paired remote Hermes.
    Acp,
}

impl Preset {
    /// Every one.
    pub const ALL: [Self; 4] = [Self::Hermes, Self::Claude, Self::Codex, Self::Acp];

    /// Its name in flags, in files and at the messenger.
    pub fn name(self) -> &'static str {
        ["hermes", "claude", "codex", "acp"][self as usize]
    }

    /// What the owner reads.
    pub fn title(self) -> &'static str {
        ["Hermes", "Claude", "Codex", "Hermes"][self as usize]
    }

    /// Its program's name.
    pub fn program(self) -> &'static str {
        ["hermes", "claude-agent-acp", "codex-acp", "hermes-relay"][self as usize]
    }

    /// What makes the program speak ACP.
    pub fn arguments(self) -> &'static [&'static str] {
        if self.has_check() { &["acp"] } else { &[] }
    }

    /// Whether `--check` after those arguments says if it is ready.
    pub fn has_check(self) -> bool {
        matches!(self, Self::Hermes | Self::Acp)
    }

    /// How long an approval stays open. Hermes itself waits for 60 s.
    pub fn window(self) -> Duration {
        if self.has_check() { Duration::from_secs(55) } else { Duration::from_mins(10) }
    }

    /// Whether its process gets the variable `name`. `listed` is the user's own comma-separated list, in which
    /// a trailing `*` stands for any ending.
    pub fn inherits(self, name: &str, listed: &str) -> bool {
        let (name, listed) = (name.to_ascii_uppercase(), listed.to_ascii_uppercase());
        let own = TRUST.split(' ').filter(|_| self == Self::Acp);
        let mut patterns = INHERITED.split_whitespace().chain(own).chain(listed.split(',').map(str::trim));
        !secret::VARIABLES.contains(&name.as_str())
            && patterns.any(|it| it.strip_suffix('*').map_or(it == name, |start| name.starts_with(start)))
    }
}
