//! Opening an app by its name: what the name leads to, and what is never opened.
//!
//! The survey settles a [`Launch`] into a [`Start`], which is what the policy judges, the user is shown and the
//! executor starts.

mod entry;
pub(super) mod everyday;
mod refused;

use std::path::PathBuf;
use std::time::SystemTime;

pub use entry::{Entry, Opening};
pub use refused::{is_dispatcher, is_refused};
use url::Url;

use crate::access::Gate;
use crate::plan::Effect;
use crate::shell::program_name;
use crate::tools::{Args, Tool, ToolError};

const LONGEST_NAME: usize = 200;
const MOST_ARGUMENTS: usize = 32;
/// In bytes. Windows takes no longer command line.
const ARGUMENT_BYTES: usize = 30_000;

/// Opens an app.
#[derive(Clone, Debug)]
pub struct LaunchApp(Launch);

/// An app to open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// Its name, as the agent wrote it.
    pub app: String,
    /// What the agent passes it.
    pub arguments: Vec<String>,
    /// What that amounts to. In a [`Permit`](crate::work::Permit)'s plan it is known.
    pub start: Option<Box<Start>>,
}

/// Exactly what a [`Launch`] starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Start {
    /// The program, which may be the system's own opener of apps.
    pub program: Program,
    /// All of its arguments.
    pub arguments: Vec<String>,
    /// The variables that its menu entry sets.
    pub variables: Vec<(String, String)>,
    /// The menu entry that the name led to, if it was not a program's.
    pub entry: Option<Entry>,
    /// Whether it is an everyday app, given nothing, or a browser given one web address.
    pub is_everyday: bool,
}

/// An executable file. Its size and time tell it from one that takes its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    /// Where it was found. It is started under this name.
    pub named: PathBuf,
    /// The links between that and the file.
    pub links: Vec<PathBuf>,
    /// The file itself.
    pub path: PathBuf,
    /// Its size in bytes.
    pub len: u64,
    /// When it last changed.
    pub modified: SystemTime,
}

/// What a machine knows of the apps on it. Nothing here changes it.
pub trait Apps {
    /// The program with this name or path. A relative path starts in the home folder, as an app does.
    fn program(&self, name: &str) -> Option<Program>;

    /// The apps in the user's menu.
    fn menu(&self) -> Result<Vec<Entry>, ToolError>;

    /// A program that [`is_refused`], or a terminal emulator, of which `program` is a hard link or a copy.
    fn refused_twin(&self, program: &Program) -> Option<PathBuf>;
}

impl Tool for LaunchApp {
    const NAME: &str = super::tools::LAUNCH_APP;
    const ACTION: &str = "Open app";
    const GATE: Gate = Gate::Screen;
    const LOGGED: &[&str] = &["ok", "app", "executable", "arguments", "pid", "focused", "store_app"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        let app = args.text("app").ok().map(|app| app.trim().to_owned());
        let app = app.filter(|app| (1..=LONGEST_NAME).contains(&app.chars().count())).ok_or_else(|| {
            ToolError(format!("invalid_app: \"app\" is an app's name, of 1 to {LONGEST_NAME} characters"))
        })?;
        if app.contains(['/', '\\', ':']) {
            return Err(ToolError::new("blocked_app: give an app's name, and not a path or an address"));
        }
        if app.contains(|letter: char| letter.is_control() || ";|$<>`".contains(letter)) {
            return Err(not_found(&app));
        }
        let fits = |all: &Vec<String>| {
            all.len() <= MOST_ARGUMENTS
                && all.iter().map(String::len).sum::<usize>() <= ARGUMENT_BYTES
                && !all.iter().any(|argument| argument.contains('\0'))
        };
        let arguments = args.optional("args").ok().map(Option::unwrap_or_default).filter(fits);
        let arguments = arguments.ok_or_else(|| {
            ToolError(format!(
                "invalid_args_list: \"args\" lists at most {MOST_ARGUMENTS} strings, of {ARGUMENT_BYTES} bytes in all"
            ))
        })?;
        Ok(Self(Launch { app, arguments, start: None }))
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Launch(self.0.clone())]
    }
}

impl Launch {
    /// What it would start on the machine that has `apps`, or why nothing may be.
    pub fn settle(&self, apps: &dyn Apps) -> Result<Start, ToolError> {
        let name = self.app.to_lowercase();
        if is_refused(&name) || is_dispatcher(&name) {
            return Err(refused::because(&self.app));
        }
        let known = everyday::called(&name);
        let address = match &self.arguments[..] {
            [only] if known.is_some_and(|app| app.is_browser) => web_address(only),
            _ => None,
        };
        let is_plain = known
            .is_some_and(|app| if app.is_browser { address.is_some() } else { self.arguments.is_empty() });
        let arguments = address.map_or_else(|| self.arguments.clone(), |address| vec![address.into()]);

        let programs = known.map_or_else(|| vec![self.app.as_str(), &name], |app| app.programs_for(&name));
        let start = match programs.into_iter().find_map(|program| apps.program(program)) {
            Some(program) => {
                Start { program, arguments, variables: Vec::new(), entry: None, is_everyday: is_plain }
            }
            None => {
                let menu = apps.menu()?;
                let listed = known.and_then(|app| menu.iter().find(|entry| app.is_listed_as(&name, entry)));
                let entry =
                    listed.or_else(|| entry::closest(&menu, &name)).ok_or_else(|| not_found(&self.app))?;
                Start { is_everyday: is_plain && listed.is_some(), ..entry.start(arguments, apps)? }
            }
        };
        refused::check(&start, apps)?;
        Ok(start)
    }
}

impl Start {
    /// The names that the app's windows may go by.
    pub fn names(&self) -> Vec<String> {
        let program = |path: &PathBuf| program_name(&path.to_string_lossy());
        match &self.entry {
            Some(entry) if entry.is_opened_by_system() => vec![entry.name.clone()],
            Some(entry) => vec![entry.name.clone(), entry.id.clone(), program(&self.program.named)],
            None => vec![program(&self.program.named), program(&self.program.path)],
        }
    }
}

/// Whether an app is given the variable called `name`. It gets what it needs to find the desktop, the user's folders
/// and the network, and so no key that the client happens to have.
pub fn is_passed_on(name: &str) -> bool {
    #[rustfmt::skip]
    const NAMES: [&str; 43] = [
        "ALLUSERSPROFILE", "ALL_PROXY", "APPDATA", "COMPUTERNAME", "COMSPEC", "DBUS_SESSION_BUS_ADDRESS",
        "DESKTOP_SESSION", "DISPLAY", "HERMES_HOME", "HOME", "HOMEDRIVE", "HOMEPATH", "HTTPS_PROXY", "HTTP_PROXY",
        "LANG", "LANGUAGE", "LOCALAPPDATA", "LOGNAME", "NODE_EXTRA_CA_CERTS", "NO_PROXY", "NUMBER_OF_PROCESSORS", "OS",
        "PATH", "PATHEXT", "PROGRAMDATA", "PROGRAMW6432", "PUBLIC", "SESSION_MANAGER", "SHELL", "SYSTEMDRIVE",
        "SYSTEMROOT", "TEMP", "TMP", "TMPDIR", "TZ", "USER", "USERDOMAIN", "USERNAME", "USERPROFILE",
        "WAYLAND_DISPLAY", "WINDIR", "XAUTHORITY", "XMODIFIERS",
    ];
    #[rustfmt::skip]
    const FAMILIES: [&str; 11] = [
        "COMMONPROGRAM", "GDK_", "GTK_", "KDE_", "LC_", "PROCESSOR_", "PROGRAMFILES", "QT_", "SSL_CERT_", "XCURSOR_",
        "XDG_",
    ];
    let name = name.to_ascii_uppercase();
    NAMES.contains(&name.as_str()) || FAMILIES.iter().any(|family| name.starts_with(family))
}

/// Written out again, it cannot be taken for an option or for two arguments.
fn web_address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.has_host())
}

fn not_found(app: &str) -> ToolError {
    ToolError(format!(
        "app_not_found: no installed app is called {app:?}; ask the user for its name in their menu"
    ))
}
