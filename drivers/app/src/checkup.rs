//! Tests each step between this machine and a host's agent, and names the fix for one that fails.

use hermes_relay_core::access::Access;
use hermes_relay_core::channel::Channel;
use hermes_relay_core::connection::Retry;
use hermes_relay_core::service::control::{Link, Notice, Status};
use hermes_relay_smol::now;
use serde::Serialize;

use crate::front::Front;
use crate::{App, Error, Pairing, Report, Result, Sharing, Traffic};

/// The grants that this client needs, and what for.
const GRANTS: [(&str, &str); 2] = [("tui", "chat"), ("terminal", "the shell")];

/// What was found about one thing.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// The thing.
    pub subject: String,
    /// How it is.
    pub verdict: Verdict,
    /// The same in words, which may be a server's.
    pub finding: String,
    /// What to do about it.
    pub fix: Option<String>,
}

/// How a thing is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It works.
    Good,
    /// It may not be what the user wants.
    Warning,
    /// It does not work.
    Failed,
}

impl Check {
    /// A thing that works.
    pub fn good(subject: &str, finding: impl ToString) -> Self {
        Self { subject: subject.into(), verdict: Verdict::Good, finding: finding.to_string(), fix: None }
    }

    /// A thing that may not be what the user wants.
    pub fn warning(subject: &str, finding: impl ToString, fix: impl ToString) -> Self {
        Self { verdict: Verdict::Warning, fix: Some(fix.to_string()), ..Self::good(subject, finding) }
    }

    /// A thing that does not work.
    pub fn failed(subject: &str, finding: impl ToString, fix: impl ToString) -> Self {
        Self { verdict: Verdict::Failed, ..Self::warning(subject, finding, fix) }
    }

    /// A thing that gave this error.
    pub fn error(subject: &str, error: &Error) -> Self {
        let finding =
            if let Error::Connect(_, cause) = error { cause.to_string() } else { error.to_string() };
        Self { verdict: Verdict::Failed, fix: error.advice(), ..Self::good(subject, finding) }
    }
}

impl App {
    /// Tests the host's routes and their trust, then the credential, then the way to this machine's tools.
    /// It starts no agent and runs no tool.
    pub fn examine(&self, pairing: &Pairing) -> Vec<Check> {
        let mut checks =
            self.check_routes(pairing).unwrap_or_else(|error| vec![Check::error("routes", &error)]);
        if checks.iter().any(|check| check.verdict == Verdict::Good) {
            let subject = format!("sign-in at {}", pairing.host);
            checks.push(
                self.check_sign_in(&subject, pairing).unwrap_or_else(|error| Check::error(&subject, &error)),
            );
        }
        if checks.last().is_some_and(|check| check.verdict != Verdict::Failed) {
            let subject = format!("tools for {}", pairing.host);
            checks.push(
                self.check_tools(&subject, pairing).unwrap_or_else(|error| Check::error(&subject, &error)),
            );
        }
        checks
    }

    fn check_routes(&self, pairing: &Pairing) -> Result<Vec<Check>> {
        let tests = self.test_routes(pairing)?;
        let one_works = tests.iter().any(|test| test.failure.is_none());
        let checks = tests.into_iter().map(|test| {
            let (route, ms) = (&test.route, test.elapsed.as_millis());
            let subject = format!("route {}", route.first_hop());
            match test.failure {
                None if route.is_exposed() => {
                    Check::good(&subject, format!("answers in {ms} ms, not encrypted"))
                }
                None if route.broker().is_some() => {
                    Check::good(&subject, format!("the broker answers in {ms} ms"))
                }
                None if route.pin.is_some() => {
                    Check::good(&subject, format!("answers in {ms} ms, with the pinned key"))
                }
                None => Check::good(&subject, format!("answers in {ms} ms")),
                Some(cause) => {
                    // A laptop is away from most of its routes most of the time, but a changed key is never normal.
                    let verdict =
                        if one_works && !cause.is_final() { Verdict::Warning } else { Verdict::Failed };
                    Check {
                        verdict,
                        ..Check::error(&subject, &Error::Connect(pairing.host.clone().into(), cause))
                    }
                }
            }
        });
        Ok(checks.collect())
    }

    /// Signs in and hangs up. Gives the server's version.
    pub(crate) fn sign_in(&self, pairing: &Pairing) -> Result<Option<String>> {
        let mut conduit = self.conduit(pairing, Channel::Chat, Sharing::IfNeeded, Retry::Never)?;
        let mut version = None;
        loop {
            match smol::block_on(conduit.next()) {
                Traffic::Up(connected) => {
                    version = connected.server_version;
                    conduit.close(None);
                }
                Traffic::Ended(error) => return error.map_or(Ok(version), Err),
                Traffic::Envelopes(_) | Traffic::Down(_) => {}
            }
        }
    }

    fn check_sign_in(&self, subject: &str, pairing: &Pairing) -> Result<Check> {
        let version = self.sign_in(pairing)?;
        let grants = self.store.session(&pairing.host)?.map(|session| session.grants).unwrap_or_default();
        let has_expired = |grant: &str| {
            grants.get(grant).copied().flatten().is_some_and(|at| at * 1000.0 <= now().epoch_ms() as f64)
        };
        let lost: Vec<_> =
            GRANTS.into_iter().filter(|(grant, _)| has_expired(grant)).map(|(_, what)| what).collect();
        Ok(if lost.is_empty() {
            Check::good(subject, format!("accepted by server {}", version.as_deref().unwrap_or("unknown")))
        } else {
            let finding = format!("accepted, but the grant for {} has expired", lost.join(" and "));
            Check::warning(
                subject,
                finding,
                format!("To renew it: hermes-relay pair --remote {}", pairing.host),
            )
        })
    }

    fn check_tools(&self, subject: &str, pairing: &Pairing) -> Result<Check> {
        let restart = "Run: hermes-relay daemon restart";
        let access = self.store.access(&pairing.host).access;
        if access == Access::RESTRICTED {
            let fix =
                format!("To allow tools: hermes-relay hosts access ask-every-time --remote {}", pairing.host);
            return Ok(Check::warning(subject, "the host is Restricted, so none are offered", fix));
        }
        if self.has_foreign_daemon() {
            return Ok(Check::warning(
                subject,
                "the TypeScript client's daemon is running, and clashes with any chat",
                restart,
            ));
        }
        let Some(status) = self.service_status(pairing)? else {
            return Ok(Check::good(
                subject,
                format!("{}, served while a chat, a shell or the daemon runs", access.title()),
            ));
        };
        let server = if status.daemon { "the daemon" } else { "a chat or shell" };
        Ok(match (status.link, self.sockets_at_relay(pairing)?) {
            (Link::Reconnecting(why), _) => {
                Check::failed(subject, format!("{server} is not connected: {why}"), restart)
            }
            (Link::Connecting, _) => {
                Check::warning(subject, format!("{server} is still connecting"), "Try again in a moment.")
            }
            (Link::Connected, Some(count @ (0 | 2..))) => {
                let finding =
                    format!("the relay sees this machine {count} times, and calls need exactly once");
                Check::failed(
                    subject,
                    finding,
                    format!("Wait 45 s for a dead socket to expire, and close other clients. {restart}"),
                )
            }
            (Link::Connected, _) if status.tools == 0 => Check::warning(
                subject,
                format!("{server} offers none"),
                "Close any chat or shell that has --no-tools.",
            ),
            (Link::Connected, _) => {
                Check::good(subject, format!("{server} offers {} under {}", status.tools, access.title()))
            }
        })
    }

    fn service_status(&self, pairing: &Pairing) -> Result<Option<Status>> {
        let Some(holder) = self.store.seat_holder(&pairing.host.id())? else { return Ok(None) };
        match Front::visit(&holder).map(|mut front| front.take_notices().pop_front()) {
            Ok(Some(Notice::Status(status))) => Ok(Some(status)),
            _ => Err(Error::Unresponsive(holder.pid)),
        }
    }

    /// How many of this installation's sockets the relay counts as a PC. It tells only its own host.
    fn sockets_at_relay(&self, pairing: &Pairing) -> Result<Option<usize>> {
        let (id, health) =
            (self.store.device_id()?, self.report(pairing, Report::Desktops).unwrap_or_default());
        Ok(health["clients"]
            .as_array()
            .map(|clients| clients.iter().filter(|it| it["device_id"] == *id).count()))
    }
}
