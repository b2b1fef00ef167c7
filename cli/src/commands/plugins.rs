//! Other terminal interfaces to the agent, which come from a JavaScript package manager.

use std::env;
use std::process::{Command, Stdio};

use clap::{Args, Subcommand, ValueEnum};
use serde_json::{Value, json};

use crate::context::Context;
use crate::failure::{Failure, Result, trying};
use crate::table::{plain, rows};
use crate::terminal::Style;

const PACKAGE: &str = "herm-tui";
const BINARY: &str = "herm";
const SOURCE: &str = "https://github.com/liftaris/herm";
const TABS: [&str; 12] = [
    "chat",
    "sessions",
    "context",
    "agents",
    "analytics",
    "skills",
    "cron",
    "toolsets",
    "config",
    "env",
    "memory",
    "kanban",
];
/// Each list is in order of preference.
const INSTALLERS: &[&[&str]] = &[&["bun", "add", "-g", PACKAGE], &["npm", "install", "-g", PACKAGE]];
const LAUNCHERS: &[&[&str]] = &[&[BINARY], &["bunx", PACKAGE], &["npx", "--yes", PACKAGE]];
const NO_RUNTIME: &str = "Herm needs Bun or npm, and neither is on the PATH";

#[derive(Subcommand)]
pub(crate) enum PluginsAction {
    /// Show each plugin, and how it would be run (the default)
    #[command(visible_alias = "status", after_help = "Example:\n  hermes-relay plugins status herm --json")]
    List(Which),
    /// Install a plugin with Bun, else with npm
    #[command(after_help = "Example:\n  hermes-relay plugins install herm")]
    Install(Which),
    /// Install its newest release
    #[command(after_help = "Example:\n  hermes-relay plugins update herm")]
    Update(Which),
    /// Run it. With --json, only say how
    #[command(after_help = "Example:\n  hermes-relay plugins launch herm")]
    Launch(Which),
    /// Run it on its last conversation. With --json, only say how
    #[command(after_help = "Example:\n  hermes-relay plugins resume herm")]
    Resume(Which),
}

#[derive(Args)]
pub(crate) struct Which {
    /// The plugin
    #[arg(default_value = "herm")]
    id: Plugin,
}

#[derive(Clone, Copy, ValueEnum)]
enum Plugin {
    Herm,
}

/// A program on the `PATH`, and its arguments.
struct Plan(Vec<&'static str>);

pub(super) fn run(context: &Context, action: Option<PluginsAction>) -> Result {
    let (action, plan) = match action {
        None | Some(PluginsAction::List(_)) => return list(context),
        Some(PluginsAction::Install(_)) => ("install", Plan::first(INSTALLERS)),
        Some(PluginsAction::Update(_)) => ("update", Plan::first(INSTALLERS)),
        Some(PluginsAction::Launch(_)) => ("launch", Plan::first(LAUNCHERS)),
        Some(PluginsAction::Resume(_)) => ("resume", Plan::resume()),
    };
    let (terminal, wants_json) = (context.terminal, context.options.json);
    let mut report = json!({ "plugin": "herm", "action": action, "ok": plan.is_some() });
    let Some(plan) = plan else {
        report["error"] = NO_RUNTIME.into();
        return Err(if wants_json {
            terminal.print_json(&report).map(|()| Failure::status(1))?
        } else {
            Failure::new(NO_RUNTIME)
        });
    };
    report["command"] = plan.display().into();
    if wants_json && matches!(action, "launch" | "resume") {
        return terminal.print_json(&report);
    }
    terminal.tell(&terminal.remark(Style::Faint, &format!("Running {}", plan.display())));
    // The report is all that may be on standard output.
    let output = if wants_json { std::io::stderr().into() } else { Stdio::inherit() };
    let status = Command::new(plan.0[0]).args(&plan.0[1..]).stdout(output).status();
    let code = status.map_err(trying(&format!("run {}", plan.0[0])))?.code().unwrap_or(1);
    if wants_json {
        (report["ok"], report["code"]) = ((code == 0).into(), code.into());
        terminal.print_json(&report)?;
    }
    if code == 0 { Ok(()) } else { Err(Failure::status(code.try_into().unwrap_or(1))) }
}

fn list(context: &Context) -> Result {
    let (installed, launch) = (is_on_path(BINARY), Plan::first(LAUNCHERS));
    let json = |plan: Option<Plan>| plan.map(|plan| plan.json());
    let hint = match (installed, Plan::first(INSTALLERS)) {
        (true, _) => "Run it with: hermes-relay plugins launch",
        (false, Some(_)) => "Install it with: hermes-relay plugins install",
        (false, None) => NO_RUNTIME,
    };
    let status = json!({
        "descriptor": descriptor(),
        "installed": installed,
        "available": launch.is_some(),
        "version": installed.then(|| hermes_relay_app::version_of(BINARY)).flatten(),
        "command": BINARY,
        "installer": json(Plan::first(INSTALLERS)),
        "update": json(Plan::first(INSTALLERS)),
        "fallback": json(Plan::first(&LAUNCHERS[1..])),
        "launch": json(launch),
        "resume": json(Plan::resume()),
        "setupHint": hint,
    });
    if context.options.json {
        return context.terminal.print_json(&json!([status]));
    }
    let facts = rows([
        ("package", Some(PACKAGE.into())),
        ("source", Some(SOURCE.into())),
        ("installed", plain(&status["version"]).or(plain(&status["installed"]))),
        ("launch", plain(&status["launch"]["display"])),
        ("fallback", plain(&status["fallback"]["display"])),
        ("tabs", Some(TABS.join(", "))),
        ("sessions", Some("fresh (launch), or the last one (resume)".into())),
    ]);
    context
        .terminal
        .print(&format!("{} (herm)\n{facts}{hint}\n", context.terminal.out.paint(Style::Strong, "Herm")))
}

fn descriptor() -> Value {
    let item = |id, label, description| json!({ "id": id, "label": label, "description": description });
    json!({
        "id": "herm",
        "name": "Herm",
        "description": "A third party's terminal dashboard for Hermes.",
        "sourceUrl": SOURCE,
        "packageName": PACKAGE,
        "binaryName": BINARY,
        "tabs": TABS,
        "commands": [
            item("install", "Install", "Adds the package for this user."),
            item("update", "Update", "Replaces it with the newest release."),
            item("launch", "Launch", "Runs it in this terminal."),
            item("resume", "Resume", "Runs it on its last conversation."),
        ],
        "keybindings": [item("palette", "Ctrl+K", "Its command palette."), item("keys", "/keys", "Its list of keys.")],
        "statusCards": [
            item("install", "Install state", "Whether it is on the PATH."),
            item("runtime", "Runtime", "Whether Bun or npm can run it."),
            item("source", "Source", "Where its code is."),
        ],
        "sessionActions": [
            item("fresh", "Fresh session", "Starts a new conversation."),
            item("resume", "Resume last", "Goes on with the last one."),
        ],
    })
}

impl Plan {
    fn first(candidates: &[&[&'static str]]) -> Option<Self> {
        candidates.iter().find(|words| is_on_path(words[0])).map(|words| Self(words.to_vec()))
    }

    fn resume() -> Option<Self> {
        Self::first(LAUNCHERS).map(|plan| Self([plan.0, vec!["-c"]].concat()))
    }

    fn display(&self) -> String {
        self.0.join(" ")
    }

    fn json(&self) -> Value {
        let mode = match self.0[0] {
            BINARY => "installed",
            program => program,
        };
        json!({ "program": self.0[0], "args": self.0[1..], "mode": mode, "display": self.display() })
    }
}

fn is_on_path(program: &str) -> bool {
    let name = format!("{program}{}", env::consts::EXE_SUFFIX);
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(&name).is_file())
}
