//! Standard output, standard error and the keyboard. A closed pipe is never a panic.

use std::env;
use std::io::{self, ErrorKind, IsTerminal, Write};

use hermes_relay_core::text;
use hermes_relay_os::console::{self, Input};
use hermes_relay_os::interrupt::Interrupt;
use hermes_relay_os::keyboard;
use serde_json::Value;

use crate::arguments::Options;
use crate::failure::{Result, trying};

#[derive(Clone, Copy)]
pub(crate) struct Terminal {
    pub(crate) out: Palette,
    pub(crate) err: Palette,
    quiet: bool,
    may_prompt: bool,
    /// Whether what is told goes to the controlling terminal, in place of standard error.
    direct: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Palette {
    colour: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Style {
    Plain = 0,
    Strong = 1,
    Faint = 2,
    Bad = 31,
    Good = 32,
    Caution = 33,
    Accent = 36,
}

impl Palette {
    pub(crate) fn has_colour(self) -> bool {
        self.colour
    }

    pub(crate) fn paint(self, style: Style, text: &str) -> String {
        match style {
            Style::Plain => text.into(),
            _ if !self.colour => text.into(),
            style => format!("\x1b[{}m{text}\x1b[0m", style as u8),
        }
    }
}

impl Terminal {
    pub(crate) fn new(options: &Options) -> Self {
        let refused = options.no_color || variable("NO_COLOR").is_some();
        let forced = variable("FORCE_COLOR").map(|value| value != "0");
        let palette = |is_terminal: bool| Palette { colour: !refused && forced.unwrap_or(is_terminal) };
        Self {
            out: palette(io::stdout().is_terminal()),
            err: palette(io::stderr().is_terminal()),
            quiet: options.quiet,
            may_prompt: !options.non_interactive,
            direct: false,
        }
    }

    /// Whether a question would be seen, and could be answered.
    pub(crate) fn is_interactive(self) -> bool {
        self.may_prompt && io::stderr().is_terminal() && console::can_prompt()
    }

    /// The terminal at which a conversation's questions can be asked, even with its streams redirected.
    pub(crate) fn for_questions(self) -> Option<Self> {
        (self.may_prompt && keyboard::is_present())
            .then(|| Self { direct: !io::stderr().is_terminal(), ..self })
    }

    /// Whether a spinner may be shown.
    pub(crate) fn animates(self) -> bool {
        !self.quiet
            && io::stderr().is_terminal()
            && keyboard::is_present()
            && variable("TERM").as_deref() != Some("dumb")
    }

    /// Writes a result. A reader that has gone is no error: it has had all that it wanted.
    pub(crate) fn print(self, text: &str) -> Result {
        self.print_if_read(text).map(drop)
    }

    /// Like [`print`](Self::print), and says whether anyone is still reading.
    pub(crate) fn print_if_read(self, text: &str) -> Result<bool> {
        let mut out = io::stdout().lock();
        match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
            written => written.map(|()| true).map_err(trying("write to standard output")),
        }
    }

    pub(crate) fn print_json(self, value: &Value) -> Result {
        let lines: Vec<_> = format!("{value:#}").lines().map(|line| text::json(line).into_owned()).collect();
        self.print(&(lines.join("\n") + "\n"))
    }

    /// Writes to standard error, where a failure has nowhere to be reported.
    pub(crate) fn tell(self, text: &str) {
        _ = if self.direct { keyboard::show(text) } else { io::stderr().write_all(text.as_bytes()) };
    }

    /// A line of commentary, made safe. It is empty under `--quiet`.
    pub(crate) fn remark(self, style: Style, line: &str) -> String {
        if self.quiet { String::new() } else { self.err.paint(style, &text::line(line)) + "\n" }
    }

    pub(crate) fn warning(self, message: &str) -> String {
        format!("{} {}\n", self.err.paint(Style::Caution, "warning:"), text::line(message))
    }

    /// Asks for a line, ignoring what was typed before. `None` if input has ended.
    pub(crate) fn ask(self, prompt: &str) -> Result<Option<String>> {
        let never = Interrupt::new().map_err(trying("read the terminal"))?;
        Ok(match self.ask_until(prompt, &never)? {
            Input::Line(line) => Some(line.trim().into()),
            _ => None,
        })
    }

    pub(crate) fn ask_until(self, prompt: &str, interrupt: &Interrupt) -> Result<Input> {
        console::discard_type_ahead().map_err(trying("read the terminal"))?;
        self.tell(prompt);
        let input = console::read_line(interrupt).map_err(trying("read the terminal"))?;
        if !matches!(input, Input::Line(_)) {
            // Half an answer would reach whatever reads next.
            _ = console::discard_type_ahead();
            self.tell("\n");
        }
        Ok(input)
    }
}

/// An environment variable, where empty counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}
