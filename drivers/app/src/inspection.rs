//! What the files say of the pairings and the daemon, and the fix for whatever is wrong. No socket is opened.

use hermes_relay_store::{DaemonState, DaemonStatus, HostAccess, Session};

use crate::{App, Check, ages};

impl App {
    /// One check for each pairing, or one that says why there is none.
    pub fn inspect_pairings(&self) -> Vec<Check> {
        match self.store.sessions() {
            Ok(sessions) if sessions.is_empty() => vec![Check::warning(
                "pairings",
                "no relay is paired",
                "Run `hermes pair` on the relay's host, then: hermes-relay pair CODE --remote ws://HOST:8767",
            )],
            Ok(sessions) => sessions.iter().zip(self.store.accesses(&sessions)).map(pairing_check).collect(),
            Err(error) => {
                vec![Check::failed("pairings", error, "Mend the file, or move it away and pair again.")]
            }
        }
    }

    /// A failed check if the state folder is there and takes no writes.
    pub fn inspect_disk(&self) -> Option<Check> {
        let error = self.store.sessions_path().exists().then(|| self.store.check_room())?.err()?;
        Some(Check::error("disk", &error.into()))
    }

    /// How the daemon is doing.
    pub fn inspect_daemon(&self) -> Check {
        match self.store.daemon_status() {
            Ok(status) => daemon_check(status.as_ref()),
            Err(error) => Check::warning("daemon", error, "To write it anew: hermes-relay daemon restart"),
        }
    }
}

fn pairing_check((session, found): (&Session, HostAccess)) -> Check {
    let url = session.url.as_str();
    if let Some(problem) = found.problem {
        return Check::failed(
            url,
            format!("it is Restricted because {problem}"),
            "Mend that file, or move it away.",
        );
    }
    if session.expires_at.is_some_and(|at| at <= ages::now()) {
        return Check::warning(
            url,
            "its token has expired",
            format!("If it does not renew itself: hermes-relay pair --remote {url}"),
        );
    }
    let version = session.server_version.as_deref().unwrap_or("unknown");
    Check::good(
        url,
        format!("server {version}, expires {}, {}", ages::expiry(session.expires_at), found.access.title()),
    )
}

fn daemon_check(status: Option<&DaemonStatus>) -> Check {
    let Some(status) = status else { return Check::good("daemon", "not running") };
    let why = status.last_error.as_ref().map(|error| format!(" ({error})")).unwrap_or_default();
    let state = format!("{} to {}, pid {}", status.state.stored_name(), status.url, status.owner.pid);
    if !status.is_alive() {
        Check::warning(
            "daemon",
            format!("it has stopped{why}"),
            "To start it again: hermes-relay daemon start",
        )
    } else if status.is_stale() {
        Check::warning(
            "daemon",
            format!("{state}, but its heartbeat is overdue"),
            "Run: hermes-relay daemon restart",
        )
    } else if status.state == DaemonState::Connected {
        Check::good("daemon", state)
    } else {
        Check::warning("daemon", state + &why, "To see why: hermes-relay doctor --online")
    }
}
