//! Starting at login, and what the installers ask of the program.

use clap::ValueEnum;
use hermes_relay_app::AtLogin;
use hermes_relay_core::text;
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Result};

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Errand {
    /// The programs have just been put in place
    Installed,
    /// The user wants the tray started at sign-in
    TrayAtSignIn,
    /// The programs are about to be deleted
    Removing,
}

pub(super) fn run(context: &Context, errand: Errand) -> Result {
    Ok(match errand {
        Errand::Installed => context.app.after_installing(),
        Errand::TrayAtSignIn => context.app.start_tray_at_sign_in(true),
        Errand::Removing => context.app.before_removing(),
    }?)
}

pub(super) fn install_daemon(context: &Context, flags: &[&str], print: bool) -> Result {
    if context.token().is_some() {
        return Err(Failure::usage("a token is never written into a service. Pair first: hermes-relay pair"));
    }
    let named = context.options.remote.as_deref().map(|url| context.named_host(url)).transpose()?;
    let options = AtLogin { host: named.as_ref(), flags };
    let records = context.app.daemon_records(&options)?;
    let places: Vec<_> = records.iter().map(|record| text::line(&record.place)).collect();
    if print && context.options.json {
        let records = records.iter().map(|record| json!({ "path": record.place, "content": record.content }));
        return context.terminal.print_json(&records.collect());
    }
    if print {
        let shown =
            places.iter().zip(&records).map(|(place, record)| format!("# {place}\n{}\n", record.content));
        return context.terminal.print(&text::prose(&shown.collect::<String>()));
    }
    // A daemon with no host, or on a network that nobody confirmed, would fail or wait unseen.
    context.pairing()?;
    context.app.install_daemon(&options)?;
    context.done(
        &json!({ "ok": true, "paths": places }),
        &format!(
            "The daemon will start at each login ({}). To start it now: hermes-relay daemon start",
            places[0]
        ),
    )
}

pub(super) fn uninstall_daemon(context: &Context) -> Result {
    let removed = context.app.uninstall_daemon()?;
    let sentence = match removed {
        true => "The daemon will no longer start at login. To stop a running one: hermes-relay daemon stop",
        false => "The daemon was not set to start at login",
    };
    context.done(&json!({ "ok": true, "removed": removed }), sentence)
}
