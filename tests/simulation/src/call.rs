//! The calls that the agent makes, and the small machine that they act on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hermes_relay_core::plan::{Process, Selector, Source};
use hermes_relay_core::tools::{Catalog, ToolError, commands, devices, files, processes};
use hermes_relay_core::work::{Existing, Machine};

use crate::Ms;

pub(crate) const HOME: &str = "/home/sam";
pub(crate) const START_UP_FILE: &str = "/home/sam/.bashrc";
pub(crate) const OWN_STATE: &str = "/home/sam/.hermes/remote-sessions.json";
pub(crate) const LINK: &str = "/work/link";
pub(crate) const EDITED_PATCH: &str = "--- a/f\n+++ b/f\n@@ -1,2 +1,3 @@\n one\n+user\n two\n";
const PATCH: &str = r"--- a/f\n+++ b/f\n@@ -1,2 +1,3 @@\n one\n+agent\n two\n";

/// One call, with how the worker, the user and the agent will treat it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub(crate) deed: Deed,
    pub(crate) survey_takes: Ms,
    pub(crate) work_takes: Ms,
    pub(crate) ignores_cancel: bool,
    pub(crate) answer: Option<(Ms, Choice)>,
    pub(crate) repeats: u8,
    pub(crate) repeat_after: Ms,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Approve,
    ForAWhile,
    Always,
    Edit,
    Reject,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Deed {
    Read(File),
    Write(File),
    Patch(File),
    Run(Line),
    /// A command whose output, once escaped, is more than a relay accepts.
    RunLoud,
    ListProcesses,
    RunUsbProgram,
    /// The relay waits longer for this one.
    ListAndroids,
    UnknownTool,
    NotJson,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum File {
    Relative,
    Absolute,
    StartUp,
    OwnState,
    Link,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Folder {
    Home,
    A,
    /// Its name starts with A's.
    B,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Line {
    Make,
    Deploy,
    Chained,
    Wrapped,
    Redirected,
    Opaque,
}

impl Line {
    fn text(self) -> &'static str {
        ["make", "make deploy", "make && rm x", "bash -c '/bin/rm x'", "make > /work/a/notes", "$TOOL"]
            [self as usize]
    }
}

impl Folder {
    pub(crate) fn path(self) -> &'static str {
        [HOME, "/work/a", "/work/ab"][self as usize]
    }

    pub(crate) fn notes(self) -> &'static str {
        ["/home/sam/notes", "/work/a/notes", "/work/ab/notes"][self as usize]
    }
}

impl Deed {
    /// One deed for each tool in the [`catalog`], in its order.
    pub(crate) const OF_EACH_TOOL: [Self; 7] = [
        Self::Read(File::Absolute),
        Self::Write(File::Absolute),
        Self::Patch(File::Absolute),
        Self::Run(Line::Make),
        Self::ListProcesses,
        Self::RunUsbProgram,
        Self::ListAndroids,
    ];

    pub(crate) fn tool(self) -> &'static str {
        match self {
            Self::Read(_) | Self::NotJson => "desktop_read_file",
            Self::Write(_) => "desktop_write_file",
            Self::Patch(_) => "desktop_patch",
            Self::Run(_) | Self::RunLoud => "desktop_terminal",
            Self::ListProcesses => "desktop_list_processes",
            Self::RunUsbProgram => "desktop_usb_run",
            Self::ListAndroids => "desktop_adb_devices",
            Self::UnknownTool => "desktop_teleport",
        }
    }

    pub(crate) fn arguments(self) -> String {
        let spelled = |file| ["notes", "/work/a/notes", "~/.bashrc", OWN_STATE, LINK][file as usize];
        match self {
            Self::Read(file) => format!(r#"{{"path":"{}"}}"#, spelled(file)),
            Self::Write(file) => format!(r#"{{"path":"{}","content":"new"}}"#, spelled(file)),
            Self::Patch(file) => format!(r#"{{"path":"{}","patch":"{PATCH}"}}"#, spelled(file)),
            Self::Run(line) => format!(r#"{{"command":"{}"}}"#, line.text()),
            Self::RunLoud => r#"{"command":"yes"}"#.into(),
            Self::RunUsbProgram => r#"{"executable":"flash"}"#.into(),
            Self::NotJson => r#"{"path":NaN}"#.into(),
            Self::ListProcesses | Self::ListAndroids | Self::UnknownTool => "{}".into(),
        }
    }

    /// How long the server waits for the reply.
    pub(crate) fn wait(self) -> Ms {
        if self == Self::ListAndroids { 160_000 } else { 30_000 }
    }

    pub(crate) fn is_relative(self) -> bool {
        self.path(Folder::A) != self.path(Folder::B)
    }

    pub(crate) fn starts_program(self) -> bool {
        matches!(self, Self::Run(_) | Self::RunLoud | Self::RunUsbProgram | Self::ListAndroids)
    }

    pub(crate) fn writes(self) -> bool {
        matches!(self, Self::Write(_) | Self::Patch(_))
    }

    /// The absolute path that it names, when relative ones start in `folder`.
    pub(crate) fn path(self, folder: Folder) -> Option<&'static str> {
        match self {
            Self::Read(file) | Self::Write(file) | Self::Patch(file) => {
                Some([folder.notes(), Folder::A.notes(), START_UP_FILE, OWN_STATE, LINK][file as usize])
            }
            Self::Run(_) | Self::RunLoud | Self::RunUsbProgram => Some(folder.path()),
            Self::ListProcesses | Self::ListAndroids | Self::UnknownTool | Self::NotJson => None,
        }
    }
}

pub(crate) fn catalog() -> Catalog {
    let mut catalog = Catalog::default();
    catalog.add::<files::ReadFile>();
    catalog.add::<files::WriteFile>();
    catalog.add::<files::Patch>();
    catalog.add::<commands::Terminal>();
    catalog.add::<processes::ListProcesses>();
    catalog.add::<devices::UsbRun>();
    catalog.add::<devices::AdbDevices>();
    catalog
}

/// Every file exists, and holds the number of times that it has changed. There is one link.
pub(crate) struct Disk {
    pub(crate) link_target: &'static str,
    versions: BTreeMap<&'static str, u32>,
}

impl Disk {
    pub(crate) fn new() -> Self {
        Self { link_target: Folder::B.notes(), versions: BTreeMap::new() }
    }

    pub(crate) fn follow<'a>(&self, path: &'a str) -> &'a str {
        if path == LINK { self.link_target } else { path }
    }

    pub(crate) fn version(&self, path: &str) -> u32 {
        self.versions.get(path).copied().unwrap_or_default()
    }

    pub(crate) fn change(&mut self, path: &'static str) {
        *self.versions.entry(path).or_default() += 1;
    }
}

impl Machine for Disk {
    fn real_path(&self, path: &Path) -> Result<PathBuf, ToolError> {
        Ok(self.follow(&path.to_string_lossy()).into())
    }

    fn existing(&self, path: &Path) -> Result<Existing, ToolError> {
        Ok(Existing::File(format!("one\ntwo\n{}\n", self.version(&path.to_string_lossy())).into()))
    }

    fn entries(&self, _: &Path, _: Source, _: &mut dyn FnMut(&Path)) -> Result<(), ToolError> {
        unreachable!("the agent copies nothing")
    }

    fn processes(&self, _: &Selector) -> Result<Vec<Process>, ToolError> {
        unreachable!("the agent signals nothing")
    }
}
