//! Looks the installation over, and names the fix for whatever is wrong.

use std::path::Path;
use std::{env, fs};

use hermes_relay_app::{Check, Verdict, workspace};
use hermes_relay_core::{VERSION, text};
use hermes_relay_os::fs::real_path;
use hermes_relay_store::Session;
use serde_json::{Value, json};

use crate::context::{Context, working_directory};
use crate::failure::{Failure, Result, trying};
use crate::table::rows;
use crate::terminal::{Palette, Style};

pub(super) fn run(context: &Context, online: bool) -> Result {
    let (store, terminal) = (context.app.store(), context.terminal);
    let binary = env::current_exe().and_then(|it| real_path(&it)).map_err(trying("find this program"))?;
    let folder = binary.parent().unwrap_or(&binary);
    let (workspace, size) =
        (workspace(&working_directory()?), fs::metadata(store.sessions_path()).map(|it| it.len()));
    let (on_path, sessions, daemon) = (is_on_path(folder), store.sessions(), store.daemon_status());

    let mut checks = vec![path_check(folder, on_path)];
    checks.extend(context.app.inspect_disk());
    checks.extend(context.app.inspect_pairings());
    let daemon_check = context.app.inspect_daemon();
    checks.push(daemon_check.clone());
    let sessions = sessions.unwrap_or_default();
    if online {
        let named = context.options.remote.is_some().then(|| context.host()).transpose()?;
        for host in
            named.map_or_else(|| sessions.iter().map(|it| it.url.clone()).collect(), |host| vec![host])
        {
            // A token is for one host, so with none named each is tried with its own.
            match context.app.pairing(&host, context.token().filter(|_| context.options.remote.is_some())) {
                Ok(pairing) => checks.extend(context.app.examine(&context.unguarded_if_given(pairing))),
                Err(error) => checks.push(Check::error(host.as_str(), &error)),
            }
        }
    }

    if context.options.json {
        terminal.print_json(&json!({
            "version": VERSION,
            "binary_path": binary.to_string_lossy(),
            "node_version": null,
            "platform": workspace.platform,
            "arch": workspace.arch,
            "install_dir": folder.to_string_lossy(),
            "on_path": on_path,
            "sessions_file": store.sessions_path().to_string_lossy(),
            "sessions_file_exists": size.is_ok(),
            "sessions_file_size": size.ok(),
            "sessions": sessions.iter().map(session_json).collect::<Vec<_>>(),
            "sessions_count": sessions.len(),
            "daemon_detected": daemon.is_ok_and(|status| status.is_some_and(|status| status.is_alive())),
            "daemon_note": daemon_check.finding,
            "workspace": workspace,
            "checks": checks,
        }))?;
    } else {
        let file =
            size.map_or("not there yet".into(), |size| format!("{size} bytes, {} paired", sessions.len()));
        let facts = [
            ("version", Some(format!("{VERSION} for {} {}", workspace.platform, workspace.arch))),
            ("binary", Some(binary.display().to_string())),
            ("pairings", Some(format!("{} ({file})", store.sessions_path().display()))),
        ];
        let facts = rows(facts.into_iter().chain(super::workspace::place(&workspace)));
        let more = if online { "" } else { "\nTo test the connection too: hermes-relay doctor --online\n" };
        terminal.print(&format!("{facts}\n{}{more}", describe(terminal.out, &checks)))?;
    }
    let has_failed = online && checks.iter().any(|check| check.verdict == Verdict::Failed);
    if has_failed { Err(Failure::status(1)) } else { Ok(()) }
}

pub(super) fn describe(palette: Palette, checks: &[Check]) -> String {
    let lines = checks.iter().map(|check| {
        let mark = match check.verdict {
            Verdict::Good => palette.paint(Style::Good, "✓"),
            Verdict::Warning => palette.paint(Style::Caution, "⚠"),
            Verdict::Failed => palette.paint(Style::Bad, "✗"),
        };
        format!("{mark} {}: {}\n", text::line(&check.subject), text::line(&check.finding))
    });
    let mut fixes: Vec<_> = checks
        .iter()
        .filter_map(|check| Some(format!("  - {}\n", text::line(check.fix.as_ref()?))))
        .collect();
    fixes.dedup();
    let heading = (!fixes.is_empty()).then(|| "\nWhat to do:\n".into());
    lines.chain(heading).chain(fixes).collect()
}

fn is_on_path(folder: &Path) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|entry| real_path(&entry).is_ok_and(|entry| entry == folder))
}

fn path_check(folder: &Path, on_path: bool) -> Check {
    let folder = folder.display();
    if on_path {
        return Check::good("PATH", format!("it holds {folder}"));
    }
    Check::warning(
        "PATH",
        format!("it lacks {folder}"),
        format!("Add {folder} to PATH in your shell's profile."),
    )
}

fn session_json(session: &Session) -> Value {
    let iso = |seconds: f64| {
        jiff::Timestamp::from_millisecond((seconds * 1000.0) as i64).ok().map(|at| format!("{at:.3}"))
    };
    json!({
        "url": session.url.as_str(),
        "paired_at_iso": session.paired_at.and_then(|at| iso(at as f64)),
        "server_version": session.server_version,
        "tools_consented": session.tools_consented,
        "ttl_expires_at_iso": session.expires_at.and_then(iso),
    })
}
