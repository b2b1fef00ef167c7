//! Pairing from an invite, and asking about a network before a token is sent over it in the clear.

use std::io::{self, IsTerminal, Read};

use hermes_relay_app::Pairing;
use hermes_relay_core::invite::{self, Invite};
use hermes_relay_core::routes::{Probe, Progress, Route};
use hermes_relay_core::text;
use hermes_relay_store::Session;

use crate::context::Context;
use crate::failure::{Failure, Result, trying};
use crate::terminal::{Style, Terminal, variable};

/// `given`, or for `-` what standard input holds.
pub(crate) fn or_stdin(given: String, terminal: Terminal) -> Result<String> {
    if given != "-" {
        return Ok(given);
    }
    if io::stdin().is_terminal() {
        terminal.tell("Paste the invite, then press Enter and Ctrl-D.\n");
    }
    let mut pasted = Vec::new();
    io::stdin()
        .take(invite::LONGEST as u64 + 1)
        .read_to_end(&mut pasted)
        .map_err(trying("read standard input"))?;
    Ok(String::from_utf8_lossy(&pasted).into())
}

/// A route's name and address.
pub(crate) fn describe(route: &Route) -> String {
    text::line(&format!("{} {}", route.label(), route.first_hop())).into_owned()
}

impl Context {
    /// The invite in `--pair-qr`, else the one in the environment.
    pub(crate) fn invite(&self) -> Result<Option<Invite>> {
        let given = self.options.pair_qr.clone().or_else(|| variable("HERMES_RELAY_PAIR_QR"));
        given.map(|text| Invite::parse(&text).map_err(Failure::new)).transpose()
    }

    /// Pairs, and shows each probe as it runs.
    pub(crate) fn accept(&self, invite: Invite, prefer_secure: bool) -> Result<(Session, Route)> {
        let terminal = self.terminal;
        let show = |Probe { route, progress }: &Probe| {
            let route = describe(route);
            terminal.tell(&match progress {
                Progress::Started => terminal.remark(Style::Faint, &format!("… {route}")),
                Progress::Answered(time) => {
                    terminal.remark(Style::Good, &format!("✓ {route} ({} ms)", time.as_millis()))
                }
                Progress::Failed(cause) => terminal.remark(Style::Caution, &format!("✗ {route}: {cause}")),
            });
        };
        let (session, route) = self.app.accept_invite(invite, prefer_secure, show)?;
        if route.broker().is_some() {
            let warning = "Hermes Reach is experimental, and allows this machine one connection at a time";
            terminal.tell(&terminal.warning(warning));
        }
        Ok((session, route))
    }

    /// `pairing`, once the user has had the chance to confirm this network for it. Without a yes, connecting
    /// says what is missing.
    pub(crate) fn cleared(&self, pairing: Pairing) -> Result<Pairing> {
        let pairing = self.unguarded_if_given(pairing);
        let Self { app, terminal, .. } = self;
        if terminal.is_interactive()
            && let Some(network) = app.network_to_confirm(&pairing)?
        {
            terminal.tell(&format!(
                "{}\nThe route to {} is not encrypted, and on another network its address is someone else,\n\
                 who would get this machine's token. This network is {}.\n",
                terminal.err.paint(Style::Caution, "Is the host reached through this network?"),
                text::line(pairing.host.as_str()),
                text::line(&network.0),
            ));
            if self.agrees()? {
                app.trust_networks(&pairing.host, &[network])?;
            }
        }
        Ok(pairing)
    }

    /// `--remote` with `--token` is the user's own choice of where the token goes.
    pub(crate) fn unguarded_if_given(&self, pairing: Pairing) -> Pairing {
        if self.options.remote.is_some() && self.options.token.is_some() {
            pairing.as_given()
        } else {
            pairing
        }
    }
}
