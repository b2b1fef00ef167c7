//! Choosing a conversation from a numbered list.

use hermes_relay_core::chat::{ConversationId, Listed};
use hermes_relay_core::text;
use hermes_relay_os::console::{self, Input};
use hermes_relay_os::interrupt::Interrupt;

use crate::ages;
use crate::failure::Result;
use crate::terminal::{Style, Terminal};

/// How many conversations are offered.
pub(crate) const LISTED: usize = 10;

pub(crate) enum Picked {
    Resume(ConversationId),
    New,
    Quit,
}

/// Asks which conversation to take up. With none to offer it is a new one, and `interrupt` quits.
pub(crate) fn pick(terminal: Terminal, listed: &[Listed], interrupt: &Interrupt) -> Result<Picked> {
    if listed.is_empty() {
        return Ok(Picked::New);
    }
    let room = console::width().unwrap_or(80).saturating_sub(13).max(20);
    let mut shown = terminal.err.paint(Style::Strong, "Recent conversations") + "\n";
    for (number, conversation) in (1..).zip(listed) {
        let age = conversation.started_at.map(|at| ages::since(at as u64)).unwrap_or_default();
        let age = terminal.err.paint(Style::Faint, &format!("{age:>4}"));
        shown += &format!("{number:>3}. {age}  {}\n", text::shorten(&text::line(&conversation.title), room));
    }
    terminal.tell(&shown);
    loop {
        let prompt = "A number resumes, Enter starts a new one, q quits: ";
        let Input::Line(answer) = terminal.ask_until(prompt, interrupt)? else { return Ok(Picked::Quit) };
        let answer = answer.trim().to_lowercase();
        match (
            answer.as_str(),
            answer.parse::<usize>().ok().and_then(|number| listed.get(number.checked_sub(1)?)),
        ) {
            (_, Some(chosen)) => return Ok(Picked::Resume(chosen.id.clone())),
            ("" | "n", _) => return Ok(Picked::New),
            ("q", _) => return Ok(Picked::Quit),
            _ => {}
        }
    }
}
