//! The whole product in a scratch folder: a loopback relay, a scripted agent, and the real client.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::mpsc;
use std::{env, fs, io, thread};

use hermes_relay_app::{App, Tools};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::secret::{Credential, PairingCode};
use hermes_relay_loopback::{Relay, Turn};
use hermes_relay_os::process;
use hermes_relay_os::signals::{self, Signal};
use serde_json::{Value, json};

use super::{audit, chat};
use crate::context::Context;
use crate::failure::{Failure, Result, trying};
use crate::review::Reviewer;
use crate::terminal::Style;

const PROMPT: &str = "find the failing test in this project and fix it";
const PROJECT: Project = if matches!(env::consts::OS.as_bytes(), b"windows") { FOR_CMD } else { FOR_SH };
const FOR_SH: Project = Project {
    files: [
        ("greet.sh", "greet() {\n    echo \"Helo, $1!\"\n}\n"),
        ("test.sh", ". ./greet.sh\n[ \"$(greet world)\" = \"Hello, world!\" ] && echo \"1 test passed\"\n"),
    ],
    fix: "@@ -1,3 +1,3 @@\n greet() {\n-    echo \"Helo, $1!\"\n+    echo \"Hello, $1!\"\n }\n",
    test: "sh test.sh",
};
const FOR_CMD: Project = Project {
    files: [
        ("greet.cmd", "@set GREETING=Helo, %1!\r\n"),
        (
            "test.cmd",
            "@call .\\greet.cmd world\r\n@if not \"%GREETING%\"==\"Hello, world!\" exit 1\r\n@echo 1 test passed\r\n",
        ),
    ],
    fix: "@@ -1 +1 @@\n-@set GREETING=Helo, %1!\n+@set GREETING=Hello, %1!\n",
    test: r".\test.cmd",
};

/// The first of its files has a typo.
struct Project {
    files: [(&'static str, &'static str); 2],
    fix: &'static str,
    test: &'static str,
}

enum Event {
    Signal(Signal),
    Exit(io::Result<ExitStatus>),
}

pub(super) fn run(context: &Context, scratch: Option<PathBuf>) -> Result {
    match scratch {
        Some(scratch) => perform(context, &scratch),
        None => stage(|scratch, _| {
            let write = |(name, content)| fs::write(scratch.join("project").join(name), content);
            PROJECT.files.into_iter().try_for_each(write).map_err(trying("make a scratch project"))
        }),
    }
}

/// Runs this command as a child whose home is the scratch folder, so that not even a shell reads the user's.
pub(super) fn stage(prepare: impl FnOnce(&Path, &mut Command) -> Result) -> Result {
    // This process outlives the child, to remove the folder.
    let (sender, events) = mpsc::channel();
    let signalled = sender.clone();
    signals::on_shutdown(move |signal| _ = signalled.send(Event::Signal(signal)))
        .map_err(trying("listen for signals"))?;
    let scratch = tempfile::Builder::new()
        .prefix("hermes-relay-demo-")
        .tempdir()
        .map_err(trying("make a scratch folder"))?;
    let project = scratch.path().join("project");
    fs::create_dir(&project).map_err(trying("make a scratch project"))?;
    let mut demo = Command::new(env::current_exe().map_err(trying("find this program"))?);
    demo.args(env::args_os().skip(1)).arg("--scratch").arg(scratch.path());
    demo.current_dir(&project).env("HOME", scratch.path()).env("USERPROFILE", scratch.path());
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("HERMES_RELAY_")) {
        demo.env_remove(name);
    }
    prepare(scratch.path(), &mut demo)?;
    let mut child = demo.spawn().map_err(trying("start the demo"))?;
    let pid = child.id();
    let wait = move || sender.send(Event::Exit(child.wait()));
    thread::Builder::new().name("demo".into()).spawn(wait).map_err(trying("wait for the demo"))?;
    let mut first_signal = None;
    let status = loop {
        match events.recv().expect("the child's exit is sent before its sender goes") {
            Event::Signal(signal) => {
                first_signal.get_or_insert(signal);
                _ = process::terminate(pid);
            }
            Event::Exit(status) => break status.map_err(trying("wait for the demo"))?,
        }
    };
    App::at(scratch.path().into()).stop_overlay()?;
    // Ctrl+C reaches the child too, which may hear of our request to end before it.
    match first_signal.map(|signal| signal.exit_code().into()).or(status.code()) {
        Some(0) => Ok(()),
        code => Err(Failure::status(code.and_then(|code| code.try_into().ok()).unwrap_or(1))),
    }
}

fn perform(outer: &Context, scratch: &Path) -> Result {
    let context =
        Context { app: App::at(scratch.into()), options: outer.options.clone(), terminal: outer.terminal };
    let Context { app, terminal, .. } = &context;
    let step = |command: &str| {
        terminal
            .tell(&format!("\n{}\n", terminal.err.paint(Style::Strong, &format!("$ hermes-relay {command}"))))
    };
    let unattended = context.options.yes || !terminal.is_interactive();
    terminal.tell(&format!(
        "In this demo the agent is scripted: there is no model, and the relay runs inside this process.\n\
         The client, its approvals and its tools are the real ones. They work in a scratch folder,\n\
         which is removed afterwards. {}\n",
        if unattended {
            "The demo answers each request itself."
        } else {
            "You will be asked before each step."
        }
    ));

    let relay = Relay::builder()
        .agent(move |turn| agent(turn, unattended))
        .start()
        .map_err(trying("start the loopback relay"))?;
    let (url, code): (RelayUrl, _) = (relay.url().parse().map_err(Failure::new)?, relay.new_code());
    step(&format!("pair {code} --remote {url}"));
    app.pair(&url, Credential::Code(PairingCode::parse(&code).map_err(Failure::new)?))?;
    terminal.tell(&format!("Paired. Access: {}\n", app.store().access(&url).access.title()));

    step(&format!("\"{PROMPT}\""));
    let reviewer = if unattended { Reviewer::Demo } else { Reviewer::User };
    chat::converse(
        &context,
        &app.pairing(&url, None)?,
        String::from(PROMPT).into(),
        chat::Chat::default(),
        Tools::Serve,
        Some(reviewer),
    )?;

    step("audit");
    audit::list(&context, 50)
}

/// With nobody there to reject a step, one that fails is a fault, and fails the turn.
fn agent(turn: &mut Turn, unattended: bool) {
    let mut steps = || {
        turn.say("I'll look for the greeting that the test checks.");
        let found = call(turn, "desktop_search_files", json!({ "pattern": "Hel+o" }))?;
        let hits = found["matches"].as_array().into_iter().flatten();
        let typo =
            hits.into_iter().find(|hit| hit["text"].as_str().is_some_and(|line| line.contains("Helo")));
        let typo = typo.ok_or("the search found no typo")?;
        turn.say(&format!("Line {} of {} has a typo, so I'll patch it.", typo["line"], PROJECT.files[0].0));
        call(turn, "desktop_patch", json!({ "path": typo["path"], "patch": PROJECT.fix }))?;
        turn.say("Now I'll run the test.");
        call(turn, "desktop_terminal", json!({ "command": PROJECT.test }))
    };
    let setback = match steps() {
        Ok(run) if run["exit_code"] == 0 => {
            return turn.say(&format!("Fixed: {}", run["stdout"].as_str().unwrap_or_default()));
        }
        Ok(run) => format!("The test still fails, with exit code {}.", run["exit_code"]),
        Err(why) => format!("I'll stop here: {why}."),
    };
    if unattended { turn.fail(&setback) } else { turn.say(&setback) }
}

/// Calls a tool, and again for as long as the user is still deciding.
pub(super) fn call(turn: &mut Turn, tool: &str, args: Value) -> std::result::Result<Value, String> {
    loop {
        let mut reply = turn.call(tool, args.clone());
        match reply["error"].as_str() {
            None => return Ok(reply["result"].take()),
            Some(error) if error.starts_with("waiting for local approval") && !turn.interrupted() => {}
            Some(error) => return Err(error.into()),
        }
    }
}
