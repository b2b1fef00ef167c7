//! `voice mode`: the conversation is on a page, and the terminal keeps the tools and the questions.

use std::sync::{Arc, OnceLock};

use clap::Args;
use hermes_relay_app::{ChatOrder, Partner, Progress, Talk};
use hermes_relay_core::chat::{ChatEvent, TurnError};
use serde_json::json;

use super::view::View;
use super::{Chat, options, sign_in, tools};
use crate::context::{Context, on_signal};
use crate::failure::{Failure, Result};
use crate::review::Reviewer;
use crate::screen::Screen;
use crate::terminal::Style;

#[derive(Args)]
pub(crate) struct Spoken {
    /// Serve the page on this port of 127.0.0.1, in place of any free one
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the page's address
    #[arg(long)]
    no_open: bool,
    /// Resume this conversation
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
}

pub(crate) fn run(context: &Context, arguments: Spoken) -> Result {
    let (terminal, talk, pairing) = (context.terminal, Talk::default(), sign_in(context, None)?);
    let chat = Chat { conversation: arguments.conversation, ..Chat::default() };
    let tools = tools(context, &pairing.host)?;
    let mut options = options(context, &pairing, &chat, tools, terminal.for_questions().is_some())?;
    options.json = false;
    let voice = context.app.voice(&pairing, arguments.port.unwrap_or(0), Partner::Running(talk.handle()))?;
    let (signal, handle) = (Arc::new(OnceLock::new()), talk.handle());
    let seen = Arc::clone(&signal);
    on_signal(move |signal| {
        seen.get_or_init(|| signal);
        handle.abort();
    })?;

    let url = voice.site().url();
    match context.options.json {
        true => terminal.print_json(&json!({ "url": url }))?,
        false => terminal.print(&format!("{url}\n"))?,
    }
    let advice = "Talk on that page. Whoever has its address can too. Ctrl-C ends it";
    terminal.tell(&terminal.remark(Style::Faint, advice));
    if !arguments.no_open
        && let Err(error) = open::that_detached(voice.site().ticket())
    {
        terminal
            .tell(&terminal.warning(&format!("cannot start a browser ({error}); open the address yourself")));
    }

    let (screen, writer) = Screen::start(terminal, Reviewer::User)?;
    talk.handle().order(ChatOrder::Open(options.conversation.take()));
    let (handle, mut refusal) = (talk.handle(), None::<TurnError>);
    let mut view = View::new(terminal, screen, talk.handle(), &options, false).lasting();
    let outcome = talk.run(&context.app, &pairing, None, options, |progress| {
        voice.follow(&progress);
        if !matches!(progress, Progress::Chat(ChatEvent::Text(_)))
            && let Some(Progress::Chat(ChatEvent::NotOpened(error))) = view.show(progress)
        {
            refusal = Some(error);
            handle.abort();
        }
    });
    view.end_reply();
    let written = writer.finish();
    match (signal.get(), refusal) {
        (Some(signal), _) => Err(Failure::status(signal.exit_code())),
        (None, Some(refusal)) => Err(hermes_relay_app::Error::from(refusal).into()),
        (None, None) => outcome.map_err(Failure::from).and(written),
    }
}
