mod attach;
mod questions;
mod repl;
mod slash;
pub(super) mod spoken;
mod view;

use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use attach::Wanted;
use clap::Args;
use hermes_relay_app::{ChatOptions, Error, News, Pairing, Progress, Talk, Tools};
use hermes_relay_core::access::Access;
use hermes_relay_core::chat::{ConversationId, Prompt, PromptError};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::limits;
use hermes_relay_core::secret::Credential;
use hermes_relay_core::service::control::Link;
use hermes_relay_os::console;
use repl::Start;
use view::View;

use crate::context::{Context, on_signal, working_directory};
use crate::failure::{Failure, Result, trying};
use crate::review::Reviewer;
use crate::screen::Screen;
use crate::terminal::Style;
use crate::{ages, logo};

#[derive(Args, Default)]
pub(crate) struct Chat {
    /// The prompt. Piped input is sent with it. With neither, a REPL opens
    prompt: Vec<String>,
    /// Resume this conversation
    #[arg(long, alias = "session", value_name = "ID")]
    conversation: Option<String>,
    /// Resume the conversation that this machine last took part in
    #[arg(short = 'c', long = "continue", conflicts_with_all = ["conversation", "new"])]
    last: bool,
    /// Start a new conversation, with no picker
    #[arg(long, conflicts_with = "conversation")]
    new: bool,
    /// Send this image or file with the prompt. May be repeated
    #[arg(long, value_name = "PATH", conflicts_with = "relay_chat")]
    attach: Vec<PathBuf>,
    /// Use the relay's typed stream in place of the agent's gateway
    #[arg(long)]
    relay_chat: bool,
    /// Use this profile of the server's
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Tell the agent which editor is in use
    #[arg(long)]
    watch_editor: bool,
    /// Pair with this code first [env: HERMES_RELAY_CODE]
    #[arg(long)]
    code: Option<String>,
    /// Show the agent's reasoning, and the conversation's id
    #[arg(long)]
    verbose: bool,
}

pub(super) fn run(context: &Context, mut arguments: Chat) -> Result {
    let terminal = context.terminal;
    let is_repl = arguments.prompt.is_empty() && io::stdin().is_terminal();
    if is_repl && !terminal.is_interactive() {
        return Err(Failure::usage(
            "give a prompt, or pipe one in: hermes-relay \"what is in this folder?\"",
        ));
    }
    let text = prompt(&arguments.prompt)?;
    if !is_repl && text.is_none() {
        let refusal = || Failure::usage("--attach needs a prompt to go with");
        return arguments.attach.is_empty().then_some(()).ok_or_else(refusal);
    }
    let attached: Vec<_> =
        arguments.attach.iter().map(|path| attach::file(path, Wanted::Any)).collect::<Result<_>>()?;
    if is_repl && !context.options.quiet {
        terminal.tell(&logo::heading(terminal.err));
    }
    let pairing = sign_in(context, arguments.code.take())?;
    let tools = tools(context, &pairing.host)?;
    let Some(text) = text else {
        let options = options(context, &pairing, &arguments, tools, true)?;
        let picks = options.conversation.is_none() && !arguments.new && !arguments.relay_chat;
        let start = if picks { Start::Pick } else { Start::With(options.conversation.clone()) };
        return repl::run(context, &pairing, options, start, attached, arguments.verbose);
    };
    attached
        .iter()
        .for_each(|one| terminal.tell(&terminal.remark(Style::Faint, &format!("[📎 {}]", one.label))));
    let prompt = Prompt { text, attachments: attached.into_iter().map(|one| one.attachment).collect() };
    converse(context, &pairing, prompt, arguments, tools, terminal.for_questions().map(|_| Reviewer::User))
}

/// Runs one turn, with its reply on standard output and all else on standard error.
pub(super) fn converse(
    context: &Context,
    pairing: &Pairing,
    prompt: Prompt,
    arguments: Chat,
    tools: Tools,
    reviewer: Option<Reviewer>,
) -> Result {
    let (talk, signal, terminal) = (Talk::default(), Arc::new(OnceLock::new()), context.terminal);
    let (handle, seen) = (talk.handle(), Arc::clone(&signal));
    on_signal(move |signal| {
        seen.get_or_init(|| signal);
        handle.abort();
    })?;
    let options = options(context, pairing, &arguments, tools, reviewer.is_some())?;
    let (screen, writer) = Screen::start(terminal, reviewer.unwrap_or(Reviewer::User))?;
    let mut view = View::new(terminal, screen.clone(), talk.handle(), &options, arguments.verbose);
    // Behind a pipe, a pager may have the terminal.
    screen.spin(io::stdout().is_terminal().then_some("Starting the agent"));
    let mut stored = None;
    let outcome = talk.run(&context.app, pairing, Some(prompt), options, |progress| {
        if let Some(Progress::Stored(id)) = view.show(progress) {
            stored = Some(id);
        }
    });
    view.end_reply();
    if let Some(id) = stored.filter(|_| terminal.is_interactive() && reviewer == Some(Reviewer::User)) {
        screen.err(terminal.remark(Style::Faint, &how_to_continue(&id)));
    }
    let written = writer.finish();
    match signal.get() {
        Some(signal) => Err(Failure::status(signal.exit_code())),
        None => outcome.map_err(Failure::from).and(written),
    }
}

fn how_to_continue(conversation: &ConversationId) -> String {
    format!("Continue with -c, or --conversation {}", conversation.0)
}

fn options(
    context: &Context,
    pairing: &Pairing,
    arguments: &Chat,
    tools: Tools,
    reviewer: bool,
) -> Result<ChatOptions> {
    let none = || {
        Failure::new(
            "this machine has no conversation with that host to continue. Leave out -c, or pick one in: hermes-relay chat",
        )
    };
    let conversation = match arguments.last {
        true => Some(context.app.store().last_conversation(&pairing.host)?.ok_or_else(none)?),
        false => arguments.conversation.clone().map(ConversationId),
    };
    Ok(ChatOptions {
        conversation,
        columns: console::width().and_then(|width| width.try_into().ok()).unwrap_or(80),
        json: context.options.json,
        typed: arguments.relay_chat,
        profile: arguments.profile.clone(),
        tools,
        directory: working_directory()?,
        reviewer,
        watch_editor: arguments.watch_editor,
    })
}

/// The arguments and then what is piped in. `None` if both are empty.
fn prompt(words: &[String]) -> Result<Option<String>> {
    let mut piped = Vec::new();
    if !io::stdin().is_terminal() {
        let limit = limits::OUTBOUND_MESSAGE as u64;
        if io::stdin().take(limit).read_to_end(&mut piped).map_err(trying("read standard input"))? as u64
            == limit
        {
            return Err(Error::from(PromptError::TooLarge).into());
        }
    }
    let (typed, piped) = (words.join(" "), String::from_utf8_lossy(&piped));
    let parts = [typed.trim(), piped.trim_start_matches('\u{feff}').trim_end()];
    let prompt = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
    Ok(Some(prompt).filter(|prompt| !prompt.is_empty()))
}

pub(super) fn sign_in(context: &Context, code: Option<String>) -> Result<Pairing> {
    if context.token().is_none()
        && let Some(invite) = context.invite()?
    {
        return Ok(context.app.pairing(&context.accept(invite, true)?.0.url, None)?);
    }
    let (app, terminal, url) = (&context.app, context.terminal, context.host_or_ask()?);
    let credential =
        match (context.token(), context.code(code)?, app.store().session(&url)?) {
            (Some(token), _, Some(_)) => return context.cleared(app.pairing(&url, Some(token))?),
            (Some(token), _, None) => Credential::Token(token),
            (None, Some(code), _) => Credential::Code(code),
            (None, None, None) => Credential::Code(context.ask_for_code(&url)?),
            (None, None, Some(session)) => {
                let ends_soon = session.expires_at.is_some_and(|at| at - ages::now() < 3600.0);
                if terminal.is_interactive()
                    && ends_soon
                    && !matches!(app.store().refresh_token(&session), Ok(Some(_)))
                {
                    let expiry = ages::expiry(session.expires_at);
                    terminal.tell(&terminal.warning(&format!(
                        "this pairing's expiry: {expiry}. Renew it with: hermes-relay pair"
                    )));
                }
                return context.cleared(app.pairing(&url, None)?);
            }
        };
    app.pair(&url, credential)?;
    Ok(app.pairing(&url, None)?)
}

pub(super) fn tools(context: &Context, host: &RelayUrl) -> Result<Tools> {
    if context.options.no_tools {
        return Ok(Tools::Pause);
    }
    let found = context.app.store().access(host);
    let restricted = found.access == Access::RESTRICTED && (found.recorded || found.problem.is_some());
    Ok(if restricted || context.app.paired(host)?.tools_consented {
        Tools::Serve
    } else if !context.terminal.is_interactive() {
        Tools::JoinOnly
    } else if context.ask_for_consent(host)? {
        Tools::Serve
    } else {
        Tools::Pause
    })
}

pub(super) fn banner(host: &RelayUrl, version: Option<&str>) -> String {
    let security = if host.is_tls() { "secure" } else { "plain" };
    format!("Connected via {host} ({security}) — server {}", version.unwrap_or("unknown"))
}

/// How the tools are doing, if the news settles that.
pub(super) fn tools_line(news: &News) -> Option<String> {
    let state = match news {
        News::Status(status) => match &status.link {
            Link::Connecting => return None,
            Link::Reconnecting(cause) => format!("reconnecting ({cause})"),
            Link::Connected if status.tools == 0 => "off (Restricted, or paused by --no-tools)".into(),
            Link::Connected if status.daemon => format!("{} handlers advertised by the daemon", status.tools),
            Link::Connected => format!("{} handlers advertised", status.tools),
        },
        News::Absent => "off (to serve them, agree at a terminal or set `hermes-relay hosts access`)".into(),
        _ => return None,
    };
    Some(format!("Desktop tools: {state}"))
}
