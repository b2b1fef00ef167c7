//! What a host may do: six capabilities, each at one of three levels, and the presets that name them.

use serde::{Deserialize, Serialize};

/// A kind of thing that the agent can do on this machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    /// Run programs.
    Commands,
    /// Read and write files.
    Files,
    /// See the screen, and use the clipboard, keyboard and pointer.
    ScreenInput,
    /// Talk to USB devices, ADB included.
    Usb,
    /// Reserved: no tool uses it.
    Microphone,
    /// Reserved: no tool uses it.
    Camera,
}

impl Capability {
    /// Every capability, in the order that files and listings use.
    pub const ALL: [Self; 6] =
        [Self::Commands, Self::Files, Self::ScreenInput, Self::Usb, Self::Microphone, Self::Camera];

    /// The name in files and JSON.
    pub fn stored_name(self) -> &'static str {
        ["commands", "files", "screen_input", "usb", "microphone", "camera"][self as usize]
    }

    /// The name that people see.
    pub fn title(self) -> &'static str {
        ["Commands", "Files", "Screen & Input", "Raw USB", "Microphone", "Camera"][self as usize]
    }

    /// What an agent can do once this is at [`Level::Allow`], for the user to confirm. `is_confined` is whether
    /// the host's commands run in a sandbox.
    pub fn when_allowed(self, is_confined: bool) -> String {
        match (self, is_confined) {
            (Self::Commands, true) => {
                "run any command unasked, in a sandbox that can write only in its folders".into()
            }
            (Self::Commands, false) => {
                "run any command as you, unasked. That is no sandbox: it reaches all that you can".into()
            }
            _ => format!("use {} unasked", self.title()),
        }
    }

    /// Reads a name in any case, with `-` or `_`.
    pub fn parse(word: &str) -> Option<Self> {
        let word = normalise(word);
        Self::ALL.into_iter().find(|capability| capability.stored_name() == word)
    }

    /// Whether any tool uses it. One that is not available can only be disabled.
    pub fn is_available(self) -> bool {
        !matches!(self, Self::Microphone | Self::Camera)
    }
}

/// How freely a capability may be used, from strictest to loosest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// Its tools are not advertised, and calls are refused.
    Disabled,
    /// Each use needs approval on this machine.
    Ask,
    /// No approval is needed.
    Allow,
}

impl Level {
    /// The name in files and JSON.
    pub fn stored_name(self) -> &'static str {
        ["disabled", "ask", "allow"][self as usize]
    }

    /// Reads a name in any case.
    pub fn parse(word: &str) -> Option<Self> {
        let word = normalise(word);
        [Self::Disabled, Self::Ask, Self::Allow].into_iter().find(|level| level.stored_name() == word)
    }
}

/// A named combination of levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preset {
    /// Connected, with no tools. It is stored as `ask`.
    Restricted,
    /// Everything needs approval. A new host starts here.
    AskEveryTime,
    /// Files are allowed and commands are withheld. It is stored as `structured`.
    Standard,
    /// Files and commands are allowed. This is what consent without a policy record means.
    Trusted,
    /// Everything is allowed.
    FullAccess,
}

impl Preset {
    /// Every preset.
    pub const ALL: [Self; 5] =
        [Self::Restricted, Self::AskEveryTime, Self::Standard, Self::Trusted, Self::FullAccess];

    /// The name in files and JSON.
    pub fn stored_name(self) -> &'static str {
        ["ask", "ask_every_time", "structured", "trusted", "full_access"][self as usize]
    }

    /// Reads a stored name or a command-line word, in any case, with `-` or `_`.
    pub fn parse(word: &str) -> Option<Self> {
        match normalise(word).as_str() {
            "restricted" => Some(Self::Restricted),
            "prompt" => Some(Self::AskEveryTime),
            "standard" => Some(Self::Standard),
            word => Self::ALL.into_iter().find(|preset| preset.stored_name() == word),
        }
    }
}

/// A level for each capability. It serialises as the `capabilities` object of the policy file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access([Level; 6]);

impl Access {
    /// Nothing is allowed.
    pub const RESTRICTED: Self = Self([Level::Disabled; 6]);

    /// The level of one capability.
    pub fn level(self, capability: Capability) -> Level {
        self.0[capability as usize]
    }

    /// This access with one level changed.
    #[must_use]
    pub fn with(mut self, capability: Capability, level: Level) -> Self {
        self.0[capability as usize] = level;
        self
    }

    /// The stricter level of each capability.
    #[must_use]
    pub fn stricter(self, other: Self) -> Self {
        Self(Capability::ALL.map(|capability| self.level(capability).min(other.level(capability))))
    }

    /// The preset that matches exactly, or `None` for Custom.
    pub fn preset(self) -> Option<Preset> {
        Preset::ALL.into_iter().find(|&preset| self == preset.into())
    }

    /// The `access_mode` in files and JSON.
    pub fn stored_name(self) -> &'static str {
        self.preset().map_or("custom", Preset::stored_name)
    }

    /// The name that people see.
    pub fn title(self) -> &'static str {
        match self.preset() {
            Some(Preset::Restricted) => "Restricted",
            Some(Preset::AskEveryTime) => "Ask Every Time",
            Some(Preset::Standard) => "Standard",
            Some(Preset::FullAccess) => "Full Access",
            Some(Preset::Trusted) | None => "Custom",
        }
    }
}

impl From<Preset> for Access {
    fn from(preset: Preset) -> Self {
        use Level::{Allow, Ask, Disabled};
        Self(match preset {
            Preset::Restricted => [Disabled; 6],
            Preset::AskEveryTime => [Ask, Ask, Ask, Ask, Disabled, Disabled],
            Preset::Standard => [Disabled, Allow, Ask, Ask, Disabled, Disabled],
            Preset::Trusted => [Allow, Allow, Ask, Ask, Disabled, Disabled],
            Preset::FullAccess => [Allow; 6],
        })
    }
}

impl Serialize for Access {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Capability::ALL.map(|capability| (capability, self.level(capability))))
    }
}

/// The setting that governs a tool or an effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    /// The commands capability.
    Commands,
    /// The files capability.
    Files,
    /// Listing and signalling processes and jobs: the looser of commands and files.
    Processes,
    /// The screen and input capability.
    Screen,
    /// The USB capability.
    Usb,
    /// Drawing on the overlay, which any host may do that is not Restricted: the loosest capability.
    Overlay,
}

impl Gate {
    /// The capability that decides for this gate under `access`.
    pub fn capability(self, access: Access) -> Capability {
        let files_is_looser = access.level(Capability::Files) > access.level(Capability::Commands);
        match self {
            Self::Processes if files_is_looser => Capability::Files,
            Self::Processes | Self::Commands => Capability::Commands,
            Self::Files => Capability::Files,
            Self::Screen => Capability::ScreenInput,
            Self::Usb => Capability::Usb,
            Self::Overlay => Capability::ALL.into_iter().fold(Capability::ScreenInput, |loosest, other| {
                if access.level(other) > access.level(loosest) { other } else { loosest }
            }),
        }
    }

    /// The level of this gate under `access`.
    pub fn level(self, access: Access) -> Level {
        access.level(self.capability(access))
    }
}

fn normalise(word: &str) -> String {
    word.trim().to_ascii_lowercase().replace('-', "_")
}
