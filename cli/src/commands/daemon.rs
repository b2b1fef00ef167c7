use std::io::{self, IsTerminal};
use std::process::Command;

use clap::{Args, ValueEnum};
use hermes_relay_app::{Daemon, DaemonOptions, Error, LogLine, News, Pairing, daemon_command};
use hermes_relay_core::text;
use hermes_relay_store::DaemonStatus;
use serde_json::json;

use super::elevation::{Rights, run_elevated};
use crate::ages;
use crate::context::{Context, on_signal, working_directory};
use crate::failure::{Failure, Result, trying};
use crate::review::Reviewer;
use crate::screen::Screen;

#[derive(Args)]
pub(crate) struct DaemonArguments {
    /// What to do
    #[arg(value_enum, default_value_t, default_value_ifs = [("detach", "true", "start"), ("status", "true", "status")])]
    action: DaemonAction,
    /// With `stop`: end every call, job and grant, in chats too
    #[arg(long)]
    emergency: bool,
    #[command(flatten)]
    rights: Rights,
    /// With --token: let a host that has no policy use files and commands unasked
    #[arg(long)]
    allow_tools: bool,
    /// With `install`: only show what would be written
    #[arg(long)]
    print: bool,
    /// Work from the home folder, and wait for a relay that cannot be reached yet
    #[arg(long)]
    at_login: bool,
    /// Log JSON lines (the default off a terminal)
    #[arg(long)]
    log_json: bool,
    /// Log plain lines (the default on a terminal)
    #[arg(long, conflicts_with = "log_json")]
    log_human: bool,
    /// The same as `start`
    #[arg(long, conflicts_with_all = ["action", "status"])]
    detach: bool,
    /// The same as `status`
    #[arg(long, conflicts_with = "action")]
    status: bool,
    /// Do not serve the push-to-talk page on loopback
    #[arg(long)]
    no_voice: bool,
    /// Write to the daemon's log file, and rotate it
    #[arg(long, hide = true)]
    log_to_file: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum DaemonAction {
    /// Run in the foreground, as a service manager wants
    #[default]
    Run,
    /// Run in the background, and return once connected
    Start,
    /// Stop it
    Stop,
    /// Stop it, then start it
    Restart,
    /// Show how it is doing
    Status,
    /// Have it started at each login
    Install,
    /// Undo that
    Uninstall,
}

pub(super) fn run(context: &Context, arguments: &DaemonArguments) -> Result {
    if arguments.allow_tools && context.token().is_none() {
        return Err(Failure::usage(
            "--allow-tools needs --token. For a paired host, use: hermes-relay hosts access",
        ));
    }
    if arguments.print && arguments.action != DaemonAction::Install {
        return Err(Failure::usage("--print belongs to `daemon install`"));
    }
    if arguments.rights.are_named()
        && !matches!(arguments.action, DaemonAction::Start | DaemonAction::Stop | DaemonAction::Restart)
    {
        return Err(Failure::usage(
            "--administrator and --user belong to `daemon start`, `stop` and `restart`",
        ));
    }
    let elevate = arguments.rights.need_a_prompt()?;
    match (arguments.action, arguments.emergency) {
        (DaemonAction::Stop, emergency) if elevate => {
            run_elevated(context, if emergency { &["stop", "--emergency"] } else { &["stop"] })?;
            context.done(&json!({ "ok": true }), "Stopped the daemon")
        }
        (DaemonAction::Stop, true) => {
            let stopped = context.app.emergency_stop()?;
            context.done(
                &json!({ "ok": true, "services": stopped.services, "jobs": stopped.jobs }),
                &format!(
                    "Stopped every call and grant. Tool services ended: {}. Jobs killed: {}",
                    stopped.services, stopped.jobs
                ),
            )
        }
        (_, true) => Err(Failure::usage("--emergency belongs to `daemon stop`")),
        (DaemonAction::Stop, false) => {
            let pid = context.app.stop_daemon()?;
            let sentence = pid
                .map_or("The daemon was not running; its old status is cleared".into(), |pid| {
                    format!("Stopped the daemon (pid {pid})")
                });
            context.done(&json!({ "ok": true, "pid": pid }), &sentence)
        }
        (DaemonAction::Run, _) => serve(context, arguments),
        (DaemonAction::Start | DaemonAction::Restart, _) => start(context, arguments, elevate),
        (DaemonAction::Status, _) => status(context),
        (DaemonAction::Install, _) => {
            super::setup::install_daemon(context, &passed_on(context, arguments), arguments.print)
        }
        (DaemonAction::Uninstall, _) => super::setup::uninstall_daemon(context),
    }
}

fn serve(context: &Context, arguments: &DaemonArguments) -> Result {
    let Context { app, terminal, .. } = context;
    hermes_relay_os::process::memory::use_one_heap();
    let daemon = Daemon::default();
    let stop = daemon.stopper();
    on_signal(move |_| stop())?;
    let options = DaemonOptions {
        directory: working_directory()?,
        no_tools: context.options.no_tools,
        allow_tools: arguments.allow_tools,
        at_login: arguments.at_login,
        voice: !arguments.no_voice,
        flags: passed_on(context, arguments),
    };
    let human = arguments.log_human || (!arguments.log_json && io::stderr().is_terminal());
    let (screen, writer) = Screen::start(*terminal, Reviewer::User)?;
    let log = |line: LogLine| {
        let line = if human { line.human() } else { line.json() };
        if !arguments.log_to_file || app.store().append_daemon_log(&line).is_err() {
            screen.err(line + "\n");
        }
    };
    let named = context.options.remote.as_deref().map(|url| context.named_host(url)).transpose()?;
    let outcome = match app.choose_host(named).and_then(|url| app.pairing(&url, context.token())) {
        Ok(pairing) => {
            let pairing = context.cleared(pairing)?;
            let mut attending = None;
            daemon.run(app, &pairing, options, &mut |line| {
                if line.event == "authed" && terminal.is_interactive() {
                    attending.get_or_insert_with(|| attend(context, &pairing, screen.clone()));
                }
                log(line);
            })
        }
        Err(error) => {
            let event =
                if matches!(error, Error::NotPaired(_)) { "no_credentials" } else { "config_missing" };
            log(LogLine::failure(event, &error));
            Err(error)
        }
    };
    writer.finish()?;
    // A JSON log holds the error already, and must hold nothing but JSON.
    outcome.map_err(|error| if human { error.into() } else { Failure::status(1) })
}

fn attend(context: &Context, pairing: &Pairing, screen: Screen) -> Option<hermes_relay_app::Presence> {
    let show = move |news| match news {
        News::Ask(question, answers) => screen.ask(question, answers),
        News::Closed(id) => screen.withdraw(&id),
        _ => {}
    };
    // Without it, the questions still wait in `grants`.
    context.app.attend(pairing, show).ok()
}

fn start(context: &Context, arguments: &DaemonArguments, elevate: bool) -> Result {
    let (app, replace) = (&context.app, arguments.action == DaemonAction::Restart);
    let served = app.served_host().filter(|_| replace && context.options.remote.is_none());
    let url = served.map_or_else(|| context.host(), Ok)?;
    let program = Command::new(std::env::current_exe().map_err(trying("find this program"))?);
    context.cleared(app.pairing(&url, context.token())?)?;
    // With a token, naming the address would say that the user had chosen it for that token.
    let is_named = context.options.remote.is_some() || context.token().is_none() || replace;
    let flags = passed_on(context, arguments);
    let flags = if replace { app.restart_flags(&flags) } else { flags };
    let status = if elevate {
        let order = [if replace { "restart" } else { "start" }, "--remote", url.as_str()];
        run_elevated(context, &order.into_iter().chain(flags).collect::<Vec<_>>())?;
        app.store().daemon_status()?.filter(DaemonStatus::is_alive).ok_or(Error::NoDaemon)?
    } else {
        let mut daemon = daemon_command(program, is_named.then_some(&url));
        daemon.args(flags);
        app.start_daemon(&url, context.token().as_ref(), daemon, replace)?
    };
    let (pid, tools) = (status.owner.pid, status.advertised_tools.unwrap_or_default());
    context.done(
        &json!({ "ok": true, "pid": pid, "url": url.as_str(), "advertised_tools": tools, "state": status.state.stored_name() }),
        &match status.last_error {
            Some(why) => format!("The daemon (pid {pid}) is running, and waits to connect: {why}"),
            None => format!("The daemon (pid {pid}) is connected to {}, with {tools} tools advertised", status.url),
        },
    )
}

/// The flags that a daemon inherits from the command that starts or installs it.
fn passed_on(context: &Context, arguments: &DaemonArguments) -> Vec<&'static str> {
    let flags = [
        (arguments.allow_tools, "--allow-tools"),
        (arguments.no_voice, "--no-voice"),
        (arguments.log_human, "--log-human"),
        (arguments.at_login, hermes_relay_app::AT_LOGIN_ARGUMENT),
    ];
    let own = flags.into_iter().filter_map(|(given, flag)| given.then_some(flag));
    context.options.tool_flags().chain(own).collect()
}

fn status(context: &Context) -> Result {
    let (terminal, status) = (context.terminal, context.app.store().daemon_status()?);
    let alive = status.as_ref().is_some_and(DaemonStatus::is_alive);
    if context.options.json {
        let mut json = status.map_or(json!({}), |status| json!(status));
        json["alive"] = alive.into();
        terminal.print_json(&json)?;
    } else {
        let rows = status
            .as_ref()
            .map_or_else(|| vec![("state", Some("not running".into()))], |status| rows(status, alive));
        let lines = rows.into_iter().filter_map(|(label, value)| {
            Some(format!("{:<9}{}\n", format!("{label}:"), text::line(&value?)))
        });
        terminal.print(&lines.collect::<String>())?;
    }
    if alive { Ok(()) } else { Err(Failure::status(1)) }
}

fn rows(status: &DaemonStatus, alive: bool) -> Vec<(&'static str, Option<String>)> {
    let error = ("error", status.last_error.clone());
    if !alive {
        return vec![("state", Some("not running".into())), ("relay", Some(status.url.clone())), error];
    }
    let stale = if status.is_stale() { " (overdue: it may be suspended or stuck)" } else { "" };
    let privilege =
        if status.privilege.as_deref() == Some("administrator") { "Administrator" } else { "User" };
    vec![
        ("state", Some(status.state.stored_name().into())),
        ("pid", Some(status.owner.pid.to_string())),
        ("relay", Some(status.url.clone())),
        ("route", status.active_route.clone()),
        ("uptime", Some(ages::since(status.started_at))),
        ("updated", Some(format!("{} ago{stale}", ages::since(status.updated_at)))),
        ("server", status.server_version.clone()),
        ("tools", status.advertised_tools.map(|count| format!("{count} advertised"))),
        ("account", status.username.as_ref().map(|name| format!("{name} ({privilege})"))),
        ("voice", status.other.get("voice_url").and_then(|url| url.as_str()).map(Into::into)),
        error,
    ]
}
