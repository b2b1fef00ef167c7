//! What every command starts from, and how it finds its host and credential.

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use hermes_relay_app::{App, Error, Pairing};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::secret::{PairingCode, SessionToken};
use hermes_relay_core::text;
use hermes_relay_os::signals::{self, Signal};
use serde_json::Value;

use crate::arguments::Options;
use crate::failure::{Failure, Result, trying};
use crate::terminal::{Style, Terminal, variable};
use crate::{invitation, logo};

const WELCOME: &str = "\
Welcome. This machine is not paired yet. Run `hermes pair` on the relay's host for its address and a code.
To look around without a relay: hermes-relay demo
";
const TRIES: usize = 3;
/// How long a command gets to clean up after a signal.
const CLEAN_UP: Duration = Duration::from_secs(4);

pub(crate) struct Context {
    pub(crate) app: App,
    pub(crate) options: Options,
    pub(crate) terminal: Terminal,
}

impl Context {
    pub(crate) fn new(mut options: Options, terminal: Terminal) -> Result<Self> {
        options.remote = options.remote.or_else(|| variable("HERMES_RELAY_URL"));
        options.token = options.token.or_else(|| variable("HERMES_RELAY_TOKEN"));
        // Read at once, or a chat would take the invite on standard input for its prompt.
        options.pair_qr = options.pair_qr.map(|given| invitation::or_stdin(given, terminal)).transpose()?;
        let computer_use = if options.no_computer_use {
            Some(false)
        } else {
            options.experimental_computer_use.then_some(true)
        };
        Ok(Self { app: App::from_env()?.with_computer_use(computer_use), options, terminal })
    }

    pub(crate) fn token(&self) -> Option<SessionToken> {
        self.options.token.as_deref().map(str::trim).map(SessionToken::new)
    }

    /// A host that the user named.
    pub(crate) fn named_host(&self, url: &str) -> Result<RelayUrl> {
        Ok(self.app.choose_host(Some(url.parse().map_err(Failure::usage)?))?)
    }

    /// `--remote`, else the selected host, else the only one. Nothing is asked.
    pub(crate) fn host(&self) -> Result<RelayUrl> {
        self.options
            .remote
            .as_deref()
            .map_or_else(|| Ok(self.app.choose_host(None)?), |url| self.named_host(url))
    }

    /// That host, with `--token` or its stored one.
    pub(crate) fn pairing(&self) -> Result<Pairing> {
        self.cleared(self.app.pairing(&self.host()?, self.token())?)
    }

    /// Like [`host`](Self::host), but asks where that leaves it open.
    pub(crate) fn host_or_ask(&self) -> Result<RelayUrl> {
        let paired = match self.options.remote.is_none().then(|| self.app.choose_host(None)) {
            Some(Err(Error::NoHost)) if self.terminal.is_interactive() => Vec::new(),
            Some(Err(Error::SeveralHosts(paired))) if self.terminal.is_interactive() => paired,
            _ => return self.host(),
        };
        if paired.is_empty() {
            self.terminal.tell(&format!("{}{WELCOME}", logo::heading(self.terminal.err)));
        }
        for (number, url) in (1..).zip(&paired) {
            self.terminal.tell(&format!("  {number}. {}\n", text::line(url.as_str())));
        }
        let prompt = if paired.is_empty() {
            "Relay URL (ws://host:8767): "
        } else {
            "A number, or another relay's URL: "
        };
        self.ask_for(prompt, |answer| {
            let listed = answer.parse::<usize>().ok().and_then(|number| paired.get(number.checked_sub(1)?));
            listed.cloned().map_or_else(|| RelayUrl::for_pairing(answer), Ok)
        })
    }

    /// The code that was `given`, else the one in the environment.
    pub(crate) fn code(&self, given: Option<String>) -> Result<Option<PairingCode>> {
        let code = given.or_else(|| variable("HERMES_RELAY_CODE"));
        code.map(|code| PairingCode::parse(&code).map_err(Failure::usage)).transpose()
    }

    pub(crate) fn ask_for_code(&self, url: &RelayUrl) -> Result<PairingCode> {
        if !self.terminal.is_interactive() {
            return Err(match self.app.store().session(url)? {
                Some(_) => {
                    Failure::new("give a code or an invite. `hermes pair` on the relay's host makes both")
                }
                None => Error::NotPaired(url.clone().into()).into(),
            });
        }
        self.ask_for("Pairing code (from `hermes pair` on the relay's host): ", PairingCode::parse)
    }

    /// Asks whether chats may serve tools to `url`, and records a yes.
    pub(crate) fn ask_for_consent(&self, url: &RelayUrl) -> Result<bool> {
        self.terminal.tell(&format!(
            "{}\nThe agent at {} will be able to read and write files, search this machine and run commands,\n\
             as far as `hermes-relay hosts access` allows. A new host must ask each time.\n\
             Agree only for a host that you trust. With --no-tools you can chat without this.\n",
            self.terminal.err.paint(Style::Caution, "Let this host use tools on this machine?"),
            text::line(url.as_str()),
        ));
        let agreed = self.agrees()?;
        if agreed {
            self.app.consent(url)?;
        }
        Ok(agreed)
    }

    /// Whether the user types yes.
    pub(crate) fn agrees(&self) -> Result<bool> {
        Ok(self.terminal.ask("Type yes to agree: ")?.is_some_and(|answer| answer.eq_ignore_ascii_case("yes")))
    }

    /// Refuses `change` unless `--yes` was given.
    pub(crate) fn confirmed(&self, change: &str) -> Result {
        self.options
            .yes
            .then_some(())
            .ok_or_else(|| Failure::usage(format!("{change}. Add --yes to confirm")))
    }

    /// Prints a result in the form that was asked for.
    pub(crate) fn done(&self, json: &Value, sentence: &str) -> Result {
        if self.options.json {
            return self.terminal.print_json(json);
        }
        self.terminal.print(&format!(
            "{} {}\n",
            self.terminal.out.paint(Style::Good, "✓"),
            text::prose(sentence)
        ))
    }

    fn ask_for<T, E: ToString>(
        &self,
        prompt: &str,
        parse: impl Fn(&str) -> std::result::Result<T, E>,
    ) -> Result<T> {
        for _ in 0..TRIES {
            match self.terminal.ask(prompt)?.as_deref().map(&parse) {
                Some(Ok(value)) => return Ok(value),
                Some(Err(error)) => self.terminal.tell(&self.terminal.warning(&error.to_string())),
                None => return Err(Failure::status(0)),
            }
        }
        Err(Failure::new(format!("no usable answer in {TRIES} tries")))
    }
}

pub(crate) fn working_directory() -> Result<PathBuf> {
    std::env::current_dir().map_err(trying("find the working directory"))
}

/// Calls `stop` at the first signal to shut down, and ends the process if it is still there a little later.
pub(crate) fn on_signal(stop: impl Fn(Signal) + Send + 'static) -> Result {
    let react = move |signal: Signal| {
        stop(signal);
        exit_soon(signal);
    };
    signals::on_shutdown(react).map_err(trying("listen for signals"))
}

/// Gives the other threads time to clean up after `signal`, and then ends the process.
pub(crate) fn exit_soon(signal: Signal) {
    thread::sleep(CLEAN_UP);
    std::process::exit(signal.exit_code().into());
}
