use std::io::{self, IsTerminal, Read};
use std::sync::{Arc, OnceLock};

use clap::Args;
use hermes_relay_app::{ChatOptions, Error, News, Pairing, Progress, Tools, Turn};
use hermes_relay_core::access::Access;
use hermes_relay_core::chat::{ChatEvent, ConversationId, PromptError};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::secret::Credential;
use hermes_relay_core::service::control::Link;
use hermes_relay_core::{limits, text};
use hermes_relay_os::console;

use crate::ages;
use crate::context::{Context, on_signal, working_directory};
use crate::failure::{Failure, Result, trying};
use crate::review::Reviewer;
use crate::screen::Screen;
use crate::terminal::{Style, Terminal};

/// The longest line about a tool, in characters.
const TOOL_LINE: usize = 200;

#[derive(Args, Default)]
pub(crate) struct Chat {
    /// The prompt. Piped input is sent with it
    prompt: Vec<String>,
    /// Resume this conversation
    #[arg(long, alias = "session", value_name = "ID")]
    conversation: Option<String>,
    /// Start a new conversation (the default)
    #[arg(long, conflicts_with = "conversation")]
    new: bool,
    /// Pair with this code first [env: HERMES_RELAY_CODE]
    #[arg(long)]
    code: Option<String>,
    /// Show the agent's reasoning, and the conversation's id
    #[arg(long)]
    verbose: bool,
}

pub(super) fn run(context: &Context, mut arguments: Chat) -> Result {
    let Some(prompt) = prompt(&arguments.prompt)? else { return Ok(()) };
    let pairing = sign_in(context, arguments.code.take())?;
    let tools = tools(context, &pairing.host)?;
    let reviewer = context.terminal.is_interactive().then_some(Reviewer::User);
    converse(context, &pairing, prompt, arguments, tools, reviewer)
}

/// Runs one turn, with its reply on standard output and all else on standard error.
pub(super) fn converse(
    context: &Context,
    pairing: &Pairing,
    prompt: String,
    arguments: Chat,
    tools: Tools,
    reviewer: Option<Reviewer>,
) -> Result {
    let (turn, signal) = (Turn::default(), Arc::new(OnceLock::new()));
    let (handle, seen) = (turn.handle(), Arc::clone(&signal));
    on_signal(move |signal| {
        seen.get_or_init(|| signal);
        handle.interrupt();
    })?;
    let options = ChatOptions {
        conversation: arguments.conversation.map(ConversationId),
        columns: console::width().and_then(|width| width.try_into().ok()).unwrap_or(80),
        json: context.options.json,
        tools,
        directory: working_directory()?,
        reviewer: reviewer.is_some(),
    };
    let (screen, writer) = Screen::start(context.terminal, reviewer.unwrap_or(Reviewer::User))?;
    let mut view = View {
        terminal: context.terminal,
        screen,
        host: &pairing.host,
        verbose: arguments.verbose,
        reviews: reviewer.is_some(),
        tools_line: None,
        last_printed: None,
        reasoning: false,
    };
    let outcome = turn.run(&context.app, pairing, prompt, options, |progress| view.show(progress));
    view.end_reasoning();
    if view.last_printed.is_some_and(|last| last != '\n') {
        view.screen.out("\n");
    }
    let written = writer.finish();
    match signal.get() {
        Some(signal) => Err(Failure::status(signal.exit_code())),
        None => outcome.map_err(Failure::from).and(written),
    }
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
    } else if words.is_empty() {
        return Err(Failure::usage(
            "give a prompt, or pipe one in: hermes-relay \"what is in this folder?\"",
        ));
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

struct View<'a> {
    terminal: Terminal,
    screen: Screen,
    host: &'a RelayUrl,
    verbose: bool,
    reviews: bool,
    tools_line: Option<String>,
    last_printed: Option<char>,
    reasoning: bool,
}

impl View<'_> {
    fn show(&mut self, progress: Progress) {
        match progress {
            Progress::Connected(version) => self.remark(Style::Faint, &banner(self.host, version.as_deref())),
            Progress::Chat(event) => self.show_chat(event),
            Progress::Tools(news) => self.show_news(news),
        }
    }

    fn show_chat(&mut self, event: ChatEvent) {
        match event {
            ChatEvent::Text(piece) => {
                let safe = text::prose(&piece);
                let safe = if self.last_printed.is_none() { safe.trim_start_matches('\n') } else { &safe };
                if let Some(last) = safe.chars().next_back() {
                    self.end_reasoning();
                    self.last_printed = Some(last);
                    self.screen.out(safe);
                }
            }
            ChatEvent::Json(line) => self.screen.out(&(line + "\n")),
            ChatEvent::Reasoning(piece) if self.verbose => {
                self.reasoning = true;
                self.screen.err(self.terminal.err.paint(Style::Faint, &text::prose(&piece)));
            }
            ChatEvent::Opened { conversation: Some(id), model } if self.verbose => {
                self.remark(
                    Style::Faint,
                    &format!("Conversation {} on {}", id.0, model.as_deref().unwrap_or("its model")),
                );
            }
            ChatEvent::Status(status) => self.remark(Style::Faint, &format!("[{status}]")),
            ChatEvent::ToolStarted { name, context } if context.is_empty() => {
                self.tool(Style::Accent, format!("→ {name}"))
            }
            ChatEvent::ToolStarted { name, context } => {
                self.tool(Style::Accent, format!("→ {name} ({context})"))
            }
            ChatEvent::ToolFinished { name, outcome } => match outcome {
                Ok(summary) if summary.is_empty() => self.tool(Style::Good, format!("✓ {name}")),
                Ok(summary) => self.tool(Style::Good, format!("✓ {name} — {summary}")),
                Err(error) => self.tool(Style::Bad, format!("✗ {name} — {error}")),
            },
            ChatEvent::Reasoning(_) | ChatEvent::Opened { .. } | ChatEvent::Ended(_) => {}
        }
    }

    fn show_news(&mut self, news: News) {
        let state = match news {
            News::Status(_) | News::Absent => tools_line(&news),
            News::Ask(question, answers) if self.reviews => return self.screen.ask(question, answers),
            News::Ask(question, _) => {
                let line = format!(
                    "{} is waiting for approval. Review it with: hermes-relay grants",
                    question.action
                );
                return self.screen.err(self.terminal.warning(&line));
            }
            News::Closed(id) => return self.screen.withdraw(&id),
            News::Trouble(error) | News::Ended(error) => {
                return self.screen.err(self.terminal.warning(&error.to_string()));
            }
        };
        if let Some(line) = state.filter(|line| self.tools_line.as_ref() != Some(line)) {
            self.remark(Style::Faint, &line);
            self.tools_line = Some(line);
        }
    }

    fn tool(&mut self, style: Style, line: String) {
        self.remark(style, &text::shorten(&line, TOOL_LINE));
    }

    fn remark(&mut self, style: Style, line: &str) {
        self.end_reasoning();
        self.screen.err(self.terminal.remark(style, line));
    }

    fn end_reasoning(&mut self) {
        if std::mem::take(&mut self.reasoning) {
            self.screen.err("\n".into());
        }
    }
}
