//! What a call would do to this machine. Policy judges it, approvals show it, and executors follow it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::access::Gate;
use crate::autopilot::launch::Launch;

/// Everything that one call would do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The tool's name on the wire.
    pub tool: &'static str,
    /// A heading for the approval prompt.
    pub action: &'static str,
    /// What is read, changed or run.
    pub effects: Vec<Effect>,
    /// Arguments that change the outcome but are part of no effect, such as `overwrite`.
    pub options: Vec<(&'static str, String)>,
}

impl Plan {
    /// Every path that the plan names.
    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.effects.iter().filter_map(Effect::place)
    }

    /// Every path that the plan writes, with the change made to it.
    pub fn writes(&self) -> impl Iterator<Item = (&Place, &Change)> {
        self.effects.iter().filter_map(|effect| match effect {
            Effect::Write(place, change) => Some((place, change)),
            _ => None,
        })
    }
}

/// One thing that a call does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Read a file, or the files under a directory.
    Read(Place),
    /// Create or replace a file, or files under a directory.
    Write(Place, Change),
    /// Show a file or directory to the user, in their editor.
    Open(Place),
    /// Run a command.
    Run(Command),
    /// List processes, ports or jobs, or read a job's log.
    SeeProcesses,
    /// End processes.
    Signal(Signal),
    /// End the job with this id.
    CancelJob(String),
    /// Read the clipboard.
    ReadClipboard,
    /// Put this text on the clipboard.
    WriteClipboard(Arc<str>),
    /// Capture the screen.
    SeeScreen,
    /// Move the pointer, click or type.
    SendInput,
    /// Move, maximise, minimise or focus windows.
    ArrangeWindows,
    /// Open an app.
    Launch(Launch),
    /// Change or read what Autopilot's overlay shows.
    Overlay,
    /// Run a program that talks to USB devices.
    Device(DeviceProgram),
    /// Something that an embedder's tool does, under the gate that it names and in its own words.
    Custom(Gate, String),
}

impl Effect {
    /// The setting that governs this effect.
    pub fn gate(&self) -> Gate {
        match self {
            Self::Read(_) | Self::Write(..) | Self::Open(_) => Gate::Files,
            Self::Run(_) => Gate::Commands,
            Self::SeeProcesses | Self::Signal(_) | Self::CancelJob(_) => Gate::Processes,
            Self::ReadClipboard | Self::WriteClipboard(_) | Self::SeeScreen | Self::SendInput => Gate::Screen,
            Self::Overlay => Gate::Overlay,
            Self::ArrangeWindows | Self::Launch(_) => Gate::Screen,
            Self::Device(_) => Gate::Usb,
            Self::Custom(gate, _) => *gate,
        }
    }

    /// The path that it acts on or runs in.
    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::Read(place) | Self::Write(place, _) | Self::Open(place) => Some(place),
            Self::Run(command) => Some(&command.cwd),
            Self::Device(program) => program.cwd.as_ref(),
            _ => None,
        }
    }

    pub(crate) fn place_mut(&mut self) -> Option<&mut Place> {
        match self {
            Self::Read(place) | Self::Write(place, _) | Self::Open(place) => Some(place),
            Self::Run(command) => Some(&mut command.cwd),
            Self::Device(program) => program.cwd.as_mut(),
            _ => None,
        }
    }
}

/// What a write puts in its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// This text.
    Content(Arc<str>),
    /// The file with this unified diff applied.
    Patch(Arc<str>),
    /// A file that the tool makes, such as an archive or a screenshot.
    Generated,
    /// The entries of what the plan reads: a copy of that directory, or the contents of that archive.
    Entries(Source),
}

/// What holds the entries of a [`Change::Entries`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A directory, or a single file.
    Tree {
        /// Whether links in it are copied as what they point to.
        follow_links: bool,
    },
    /// An archive.
    Archive,
}

/// A script and everything that it is given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    /// What interprets it.
    pub shell: Shell,
    /// The command line or script.
    pub script: String,
    /// Where it runs.
    pub cwd: Place,
    /// Variables set on top of the client's own.
    pub env: Vec<(String, String)>,
    /// Text fed to it.
    pub stdin: Option<String>,
    /// Whether it outlives the call.
    pub background: bool,
    /// The files that its redirections name. They are looked up only when a rule or a question needs them.
    pub(crate) redirected: Vec<Place>,
}

impl Command {
    /// `script`, to be run in `cwd` with nothing added, and waited for.
    pub fn new(shell: Shell, script: String, cwd: Place) -> Self {
        Self { shell, script, cwd, env: Vec::new(), stdin: None, background: false, redirected: Vec::new() }
    }
}

/// An interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    /// `bash -lc`, or `cmd /c` on Windows.
    System,
    /// PowerShell.
    PowerShell,
}

/// Processes to end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signal {
    /// How the call names them.
    pub selector: Selector,
    /// Whether they get no chance to clean up.
    pub force: bool,
    /// The processes that the selector matched when the call was resolved.
    pub processes: Vec<Process>,
}

/// A way to name processes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    /// By id.
    Pid(u32),
    /// By a part of the command line, in any case.
    Name(String),
}

/// One process. Its start time tells it from a later one with the same id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    /// The process id.
    pub pid: u32,
    /// When it started, in the platform's own unit.
    pub started: u64,
    /// Its command line.
    pub command: String,
}

/// A program run for its access to USB devices.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceProgram {
    /// Its name or path.
    pub program: String,
    /// Its arguments.
    pub arguments: Vec<String>,
    /// Where it runs, if that matters.
    pub cwd: Option<Place>,
    /// Whether the agent chose the program, which could then be anything.
    pub chosen_by_agent: bool,
}

/// A path that a call names.
///
/// In a tool's arguments it is only the agent's text. In a [`Permit`](crate::work::Permit)'s plan it is
/// absolute, with every link followed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub(crate) requested: String,
    pub(crate) named: PathBuf,
    pub(crate) path: PathBuf,
}

impl Place {
    /// A path as the agent wrote it.
    pub fn new(requested: impl Into<String>) -> Self {
        Self { requested: requested.into(), named: PathBuf::new(), path: PathBuf::new() }
    }

    /// The working directory.
    pub fn here() -> Self {
        Self::new(".")
    }

    /// The path as the agent wrote it.
    pub fn requested(&self) -> &str {
        &self.requested
    }

    /// The path made absolute, with links not yet followed.
    pub fn named(&self) -> &Path {
        &self.named
    }

    /// The path that was judged. Act on this one, and follow no link on the way to it.
    pub fn path(&self) -> &Path {
        &self.path
    }
}
