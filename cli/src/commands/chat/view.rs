//! Showing a conversation: the reply on standard output, and all else on standard error.

use std::io::{self, IsTerminal};

use hermes_relay_app::{ChatOptions, ChatOrder, News, Progress, TalkHandle};
use hermes_relay_core::chat::{AgentQuestion, ChatEvent, Response};
use hermes_relay_core::service::control::Link;
use hermes_relay_core::text;

use super::{banner, questions, tools_line};
use crate::markdown::{Markdown, diff_style};
use crate::screen::{Ask, Screen};
use crate::terminal::{Style, Terminal};

/// The longest line about a tool or an earlier turn, in characters.
const BRIEF: usize = 200;

pub(super) struct View {
    terminal: Terminal,
    screen: Screen,
    talk: TalkHandle,
    verbose: bool,
    /// Whether there is someone to answer questions.
    attended: bool,
    /// Whether this is a REPL.
    lasting: bool,
    /// Whether standard output is a terminal. Behind a pipe, another program may be writing to the same one.
    owns_output: bool,
    markdown: Option<Markdown>,
    reply: Reply,
    reasoning: bool,
    spinning: bool,
    link_is_down: bool,
    /// The tools have a socket of their own. Of the two, the first to drop tells of the outage.
    tools_are_down: bool,
    tools_line: Option<String>,
}

/// How far this turn's reply has got.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reply {
    Nothing,
    MidLine,
    LineEnded,
    /// On a terminal, a tool's lines have come after it.
    BrokenOff,
}

impl View {
    pub(super) fn new(
        terminal: Terminal,
        screen: Screen,
        talk: TalkHandle,
        options: &ChatOptions,
        verbose: bool,
    ) -> Self {
        let owns_output = io::stdout().is_terminal();
        Self {
            terminal,
            screen,
            talk,
            verbose,
            attended: options.reviewer,
            lasting: false,
            owns_output,
            markdown: (owns_output && terminal.out.has_colour()).then(Markdown::default),
            reply: Reply::Nothing,
            reasoning: false,
            spinning: true,
            link_is_down: false,
            tools_are_down: false,
            tools_line: None,
        }
    }

    pub(super) fn lasting(self) -> Self {
        Self { lasting: true, ..self }
    }

    /// Gives back what the caller may have to act on.
    pub(super) fn show(&mut self, progress: Progress) -> Option<Progress> {
        match progress {
            Progress::Connected(connected) => {
                connected.trouble.into_iter().for_each(|error| self.warn(&error.to_string()));
                self.link_is_down = false;
                self.remark(Style::Faint, &banner(&connected.route, connected.server_version.as_deref()));
            }
            Progress::Retrying(cause)
                if !std::mem::replace(&mut self.link_is_down, true) && !self.tools_are_down =>
            {
                self.break_off();
                self.warn(&format!("{cause}. Reconnecting; nothing will be sent twice"));
            }
            Progress::Retrying(_) => {}
            Progress::Chat(event) => return self.show_chat(event).map(Progress::Chat),
            Progress::Tools(news) => self.show_news(news),
            Progress::Stored(_) | Progress::Refused(_) => return Some(progress),
        }
        None
    }

    /// Shows what was held back, and ends the last line.
    pub(super) fn end_reply(&mut self) {
        self.break_off();
        if self.reply == Reply::MidLine {
            self.screen.out("\n");
        }
        self.spin(None);
        // Whoever starts the next turn starts the spinner.
        (self.reply, self.spinning) = (Reply::Nothing, true);
    }

    fn show_chat(&mut self, event: ChatEvent) -> Option<ChatEvent> {
        match event {
            ChatEvent::Text(piece) => self.say(&text::prose(&piece)),
            ChatEvent::Json(mut line) => {
                self.spin(None);
                line.push('\n');
                self.screen.out(&line);
            }
            ChatEvent::Reasoning(piece) if self.verbose => {
                self.spin(None);
                self.reasoning = true;
                self.screen.err(self.terminal.err.paint(Style::Faint, &text::prose(&piece)));
            }
            ChatEvent::Reasoning(_) => {}
            ChatEvent::Opened { ref conversation, ref model } => {
                if let Some(id) = conversation.as_ref().filter(|_| self.verbose || self.lasting) {
                    let model = model.as_deref().unwrap_or("its model");
                    self.remark(Style::Faint, &format!("Conversation {} on {model}", id.0));
                }
                if !self.lasting {
                    self.spin(Some("Thinking"));
                }
                return Some(event);
            }
            ChatEvent::Resumed { prompt, reply } => {
                for (who, said) in [("You", prompt), ("Hermes", reply)] {
                    said.into_iter().for_each(|said| self.brief(Style::Faint, &format!("  {who}: {said}")));
                }
            }
            ChatEvent::Status(status) => self.remark(Style::Faint, &format!("[{status}]")),
            ChatEvent::ToolStarted { name, context } => {
                let context = if context.is_empty() { context } else { format!(" ({context})") };
                self.tool(Style::Accent, &format!("→ {name}{context}"), "Working");
            }
            ChatEvent::ToolFinished { name, outcome } => match outcome {
                Ok(summary) if summary.is_empty() => self.tool(Style::Good, &format!("✓ {name}"), "Thinking"),
                Ok(summary) => self.tool(Style::Good, &format!("✓ {name} — {summary}"), "Thinking"),
                Err(error) => self.tool(Style::Bad, &format!("✗ {name} — {error}"), "Thinking"),
            },
            ChatEvent::Diff(diff) => {
                text::uncoloured(&diff)
                    .lines()
                    .for_each(|line| self.remark(diff_style(line), &format!("  {line}")));
            }
            ChatEvent::Artifact { title, place } => {
                self.remark(Style::Accent, format!("↳ {title} {}", place.unwrap_or_default()).trim_end());
            }
            ChatEvent::Asked(question) => self.ask(question),
            ChatEvent::Withdrawn(id) => self.screen.close(&Ask::Agent(id)),
            ChatEvent::Ended(_) => {
                self.end_reply();
                return Some(event);
            }
            _ => return Some(event),
        }
        None
    }

    fn say(&mut self, piece: &str) {
        let starts = matches!(self.reply, Reply::Nothing | Reply::BrokenOff);
        let piece = if starts { piece.trim_start_matches('\n') } else { piece };
        if piece.is_empty() {
            return;
        }
        self.end_reasoning();
        self.spin(None);
        if self.reply == Reply::BrokenOff {
            self.screen.out("\n");
        }
        self.reply = if piece.ends_with('\n') { Reply::LineEnded } else { Reply::MidLine };
        match &mut self.markdown {
            Some(markdown) => self.screen.out(&markdown.push(piece)),
            None => self.screen.out(piece),
        }
    }

    fn show_news(&mut self, news: News) {
        let were_down = self.tools_are_down;
        match &news {
            News::Status(status) if status.link == Link::Connecting => {}
            News::Status(status) => self.tools_are_down = status.link != Link::Connected,
            News::Absent | News::Ended(_) => self.tools_are_down = false,
            _ => {}
        }
        match news {
            News::Ask(question, answers) if self.attended => {
                self.break_off();
                self.screen.ask(question, answers);
            }
            News::Ask(question, _) => {
                self.warn(&format!(
                    "{} is waiting for approval. Review it with: hermes-relay grants",
                    question.action
                ));
            }
            News::Closed(id) => self.screen.withdraw(&id),
            News::Trouble(error) | News::Ended(error) => self.warn(&error.to_string()),
            // The link's own line says as much.
            News::Status(_) | News::Absent if self.link_is_down => {}
            News::Status(_) if were_down && self.tools_are_down => {}
            news => {
                if let Some(line) = tools_line(&news).filter(|line| self.tools_line.as_ref() != Some(line)) {
                    self.remark(Style::Faint, &line);
                    self.tools_line = Some(line);
                }
            }
        }
    }

    fn ask(&mut self, AgentQuestion { id, asks }: AgentQuestion) {
        self.break_off();
        let talk = self.talk.clone();
        if !self.attended {
            self.warn(&format!(
                "declined, as there is no terminal to ask at: the agent asked for {}",
                asks.summary()
            ));
            return talk.order(ChatOrder::Respond(id, Response::Decline));
        }
        self.screen.run(Ask::Agent(id), move |terminal, withdrawn| {
            talk.order(ChatOrder::Respond(
                id,
                questions::ask(terminal, &asks, withdrawn).unwrap_or(Response::Decline),
            ));
        });
    }

    fn tool(&mut self, style: Style, line: &str, doing: &str) {
        self.break_off();
        self.brief(style, line);
        self.spin(Some(doing));
    }

    /// On a terminal, finishes the message so far, so that what comes next is shown after all of it.
    fn break_off(&mut self) {
        self.end_reasoning();
        if self.owns_output && self.reply != Reply::Nothing {
            let plain_end = if self.reply == Reply::MidLine { "\n" } else { "" };
            self.screen.out(&self.markdown.as_mut().map_or(plain_end.into(), Markdown::finish));
            self.reply = Reply::BrokenOff;
        }
    }

    fn spin(&mut self, label: Option<&str>) {
        let label = label.filter(|_| self.owns_output);
        if std::mem::replace(&mut self.spinning, label.is_some()) || label.is_some() {
            self.screen.spin(label);
        }
    }

    fn brief(&mut self, style: Style, line: &str) {
        self.remark(style, &text::shorten(line, BRIEF));
    }

    fn remark(&mut self, style: Style, line: &str) {
        self.end_reasoning();
        self.screen.err(self.terminal.remark(style, line));
    }

    fn warn(&mut self, message: &str) {
        self.end_reasoning();
        self.screen.err(self.terminal.warning(message));
    }

    fn end_reasoning(&mut self) {
        if std::mem::take(&mut self.reasoning) {
            self.screen.err("\n".into());
        }
    }
}
