//! How a command ends badly.

use std::process::ExitCode;

use hermes_relay_core::text;

use crate::terminal::{Style, Terminal, variable};

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

pub(crate) struct Failure {
    code: u8,
    message: Option<String>,
    advice: Option<String>,
}

impl Failure {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self { code: 1, message: Some(message.to_string()), advice: None }
    }

    /// The command line was wrong.
    pub(crate) fn usage(message: impl ToString) -> Self {
        Self { code: 2, ..Self::new(message) }
    }

    /// The same failure, with the exit status 1.
    pub(crate) fn general(self) -> Self {
        Self { code: 1, ..self }
    }

    /// All has been said, and only the exit status is left.
    pub(crate) fn status(code: u8) -> Self {
        Self { code, message: None, advice: None }
    }

    pub(crate) fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }

    /// The message and its advice, with no decoration.
    pub(crate) fn in_full(&self) -> String {
        let parts = self.message.iter().chain(&self.advice);
        text::prose(&parts.map(String::as_str).collect::<Vec<_>>().join("\n")).into()
    }

    pub(crate) fn report(self, terminal: Terminal) -> ExitCode {
        terminal.tell(&self.describe(terminal));
        self.code.into()
    }

    pub(crate) fn describe(&self, terminal: Terminal) -> String {
        let Some(message) = &self.message else { return String::new() };
        let rest = self.advice.as_ref().map(|advice| format!("\n{advice}")).unwrap_or_default();
        let body = text::prose(&format!("{message}{rest}")).replace('\n', "\n  ");
        format!("{} {body}\n", terminal.err.paint(Style::Bad, "error:"))
    }
}

impl From<hermes_relay_app::Error> for Failure {
    fn from(error: hermes_relay_app::Error) -> Self {
        let detail = variable("HERMES_DEBUG").map(|_| format!("{error:#?}"));
        let advice =
            error.advice().into_iter().chain(detail).reduce(|advice, detail| advice + "\n" + &detail);
        Self { advice, ..Self::new(error) }
    }
}

impl From<hermes_relay_store::Error> for Failure {
    fn from(error: hermes_relay_store::Error) -> Self {
        hermes_relay_app::Error::from(error).into()
    }
}

/// Names what the system was asked to do.
pub(crate) fn trying(action: &str) -> impl Fn(std::io::Error) -> Failure {
    move |error| Failure::new(format!("cannot {action}: {error}"))
}
