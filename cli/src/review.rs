//! Showing a request for approval, and taking the answer.

use std::thread;
use std::time::Duration;

use hermes_relay_core::grants::{Answer, Question};
use hermes_relay_core::text;
use hermes_relay_os::console::Input;
use hermes_relay_os::interrupt::Interrupt;

use crate::failure::Result;
use crate::markdown::diff_style;
use crate::terminal::{Palette, Style, Terminal};

/// Keys pressed this soon after a request appears were meant for something else.
pub(crate) const REACTION: Duration = Duration::from_millis(250);
/// A request longer than this may not fit on the screen.
const SCREENFUL: usize = 20;

/// Who answers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reviewer {
    User,
    /// The unattended demo, whose agent is scripted and whose files are its own.
    Demo,
}

/// All of a request, with every line of the agent's behind a bar so that none can pass for ours.
pub(crate) fn describe(palette: Palette, question: &Question) -> String {
    let heading = format!("Hermes asks: {}", text::line(&question.action));
    let mut out = format!("╭ {}  {}\n", palette.paint(Style::Strong, &heading), text::line(&question.host));
    let reason = question.reason.iter().map(|reason| ("Agent says", reason, Style::Faint));
    let details = question.details.iter().map(|(label, value)| (label.as_str(), value, Style::Plain));
    let warning = question.warning.iter().map(|warning| ("Warning", warning, Style::Caution));
    for (label, value, style) in reason.chain(details).chain(warning) {
        let labels = [text::line(label)].into_iter().chain(std::iter::repeat("".into()));
        for (label, line) in labels.zip(text::exact(value).split('\n')) {
            out += &format!("│ {label:<11} {}\n", palette.paint(style, line));
        }
    }
    out += &diff(palette, question.diff.as_deref().unwrap_or_default());
    if !question.offer.is_empty() {
        out += "├ For 15 minutes or always, for any caller on this host:\n";
        for rule in &question.offer {
            out += &format!("│ {}\n", rule.offered());
        }
    }
    out
}

pub(crate) fn diff(palette: Palette, diff: &str) -> String {
    text::exact(diff).lines().map(|line| format!("│ {}\n", palette.paint(diff_style(line), line))).collect()
}

/// Asks until there is an answer. `None` if the request was withdrawn first.
pub(crate) fn ask(
    terminal: Terminal,
    reviewer: Reviewer,
    question: &Question,
    withdrawn: &Interrupt,
) -> Result<Option<Answer>> {
    let shown = describe(terminal.err, question);
    terminal.tell(&shown);
    if reviewer == Reviewer::Demo {
        terminal.tell("╰ Approve? y (answered by the demo)\n");
        return Ok(Some(Answer::Approve));
    }
    thread::sleep(REACTION);
    let columns = hermes_relay_os::console::width().unwrap_or(80).max(1);
    let prompt = format!(
        "╰ Approve{}? [y]es once, {}[N]o, [r]eject with a reason{}: ",
        match shown.lines().map(|line| line.chars().count().div_ceil(columns)).sum::<usize>() {
            rows if rows > SCREENFUL => format!(" all {rows} lines above"),
            _ => String::new(),
        },
        if question.offer.is_empty() { "" } else { "[f]or 15 minutes, [a]lways, " },
        if question.editable { ", [e]dit" } else { "" },
    );
    let read = |prompt: &str| {
        Ok(match terminal.ask_until(prompt, withdrawn)? {
            Input::Line(line) => Some(line.trim().to_owned()),
            Input::Closed => Some(String::new()),
            Input::Interrupted => {
                terminal.tell("  That request is closed.\n");
                None
            }
        })
    };
    while let Some(line) = read(&prompt)? {
        match (line.to_lowercase().as_str(), &question.diff) {
            ("y" | "yes", _) => return Ok(Some(Answer::Approve)),
            ("f", _) if question.takes(&Answer::ForAWhile) => return Ok(Some(Answer::ForAWhile)),
            ("a" | "always", _) if question.takes(&Answer::Always) => return Ok(Some(Answer::Always)),
            ("" | "n" | "no", _) => return Ok(Some(Answer::Reject(None))),
            ("r", _) => {
                return read("  Reason: ").map(|reason| reason.map(|reason| Answer::Reject(Some(reason))));
            }
            ("e", Some(diff)) if question.editable => match hermes_relay_tools::edit_text(diff, ".diff") {
                Ok(edited) => return Ok(Some(Answer::Edit(edited))),
                Err(error) => terminal.tell(&terminal.warning(&error.to_string())),
            },
            _ => {}
        }
    }
    Ok(None)
}
