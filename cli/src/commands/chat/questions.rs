//! Putting the agent's own questions to the user. Every line of the agent's is behind a bar.

use std::time::Duration;
use std::{io, thread};

use hermes_relay_core::chat::{Asks, Query, Response, Scope};
use hermes_relay_core::text;
use hermes_relay_os::console::{self, Input};
use hermes_relay_os::interrupt::Interrupt;
use hermes_relay_os::keyboard::{Mode, Typing};

use crate::review::REACTION;
use crate::terminal::{Style, Terminal};

/// How long someone goes on typing a secret before they see that its question has closed.
const MOMENTUM: Duration = Duration::from_millis(1500);

const SCOPES: [(Scope, &str, &str); 3] = [
    (Scope::Once, "yes", "[y]es once"),
    (Scope::Session, "session", "for this [s]ession"),
    (Scope::Always, "always", "[a]lways"),
];

/// Asks until there is a response. `None` if the question was withdrawn first.
pub(super) fn ask(terminal: Terminal, asks: &Asks, withdrawn: &Interrupt) -> Option<Response> {
    let asking = Asking { terminal, withdrawn };
    match asks {
        Asks::Approval { command, description, scopes } => {
            asking.show("Run a command on the server", &[("Command", command), ("Flagged as", description)]);
            asking.approval(scopes)
        }
        Asks::Clarify(queries) => {
            let answers: Vec<_> = queries.iter().map(|query| asking.clarify(query)).collect::<Option<_>>()?;
            Some(if answers.iter().all(String::is_empty) {
                Response::Decline
            } else {
                Response::Answers(answers)
            })
        }
        Asks::Sudo(command) => {
            asking.show(
                "The sudo password of the server",
                &[("Command", command.as_deref().unwrap_or_default())],
            );
            asking.secret("Password")
        }
        Asks::Secret { variable, prompt } => {
            asking.show("A secret, to be saved on the server", &[("Name", variable), ("Agent says", prompt)]);
            asking.secret("Value")
        }
    }
}

struct Asking<'a> {
    terminal: Terminal,
    withdrawn: &'a Interrupt,
}

impl Asking<'_> {
    fn show(&self, heading: &str, details: &[(&str, &str)]) {
        let mut out =
            format!("╭ {}\n", self.terminal.err.paint(Style::Strong, &format!("Hermes asks: {heading}")));
        let width = details.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
        for (label, value) in details {
            for (label, line) in
                [*label].into_iter().chain(std::iter::repeat("")).zip(text::exact(value).lines())
            {
                out += &format!("│ {label:<width$} {line}\n");
            }
        }
        self.terminal.tell(&out);
        thread::sleep(REACTION);
    }

    fn approval(&self, offered: &[Scope]) -> Option<Response> {
        let scopes = || SCOPES.iter().filter(|(scope, ..)| offered.contains(scope));
        let prompt = format!(
            "╰ Approve? {}[N]o: ",
            scopes().map(|(.., shown)| format!("{shown}, ")).collect::<String>()
        );
        loop {
            let answer = self.read(&prompt)?.trim().to_lowercase();
            match scopes().find(|(_, word, _)| answer == *word || answer == word[..1]) {
                Some((scope, ..)) => return Some(Response::Approve(*scope)),
                None if matches!(answer.as_str(), "" | "n" | "no") => return Some(Response::Decline),
                None => {}
            }
        }
    }

    fn clarify(&self, query: &Query) -> Option<String> {
        let numbers: Vec<_> = (1..=query.choices.len()).map(|number| format!("{number}.")).collect();
        let choices = numbers.iter().zip(&query.choices).map(|(number, choice)| (&**number, &**choice));
        self.show("A question", &[("", &*query.question)].into_iter().chain(choices).collect::<Vec<_>>());
        let answer = self.read(match (query.choices.is_empty(), query.multiple) {
            (true, _) => "╰ Your answer (Enter skips): ",
            (false, false) => "╰ A number or your own answer (Enter skips): ",
            (false, true) => "╰ Numbers with commas, or your own answer (Enter skips): ",
        })?;
        Some(query.answer(&answer))
    }

    fn secret(&self, name: &str) -> Option<Response> {
        // A terminal that would echo it is not asked.
        let Ok(_hidden) = Mode::enter(Typing::Hidden) else { return Some(Response::Decline) };
        let secret = self.read(&format!("╰ {name} (not shown; Enter declines): "));
        let Some(secret) = secret else {
            _ = swallow_line();
            return None;
        };
        Some(if secret.is_empty() { Response::Decline } else { Response::Secret(secret) })
    }

    /// Input that has ended, or cannot be read, is an empty answer.
    fn read(&self, prompt: &str) -> Option<String> {
        match self.terminal.ask_until(prompt, self.withdrawn) {
            Ok(Input::Line(line)) => Some(line),
            Ok(Input::Closed) | Err(_) => Some(String::new()),
            Ok(Input::Interrupted) => {
                self.terminal.tell("  That question is closed.\n");
                None
            }
        }
    }
}

/// Keeps the rest of a secret from the editor or the shell that reads next, which would show it and remember it.
fn swallow_line() -> io::Result<()> {
    let over = Interrupt::new()?;
    let timer = over.clone();
    thread::Builder::new().spawn(move || {
        thread::sleep(MOMENTUM);
        timer.raise();
    })?;
    console::read_line(&over)?;
    console::discard_type_ahead()
}
