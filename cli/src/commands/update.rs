use std::cmp::Ordering;
use std::io::{self, IsTerminal};

use clap::Args;
use hermes_relay_app::update::{Download, Plan, Updater, current_version};
use hermes_relay_core::text;
use hermes_relay_os::identity;
use serde_json::{Value, json};

use crate::context::Context;
use crate::failure::{Failure, Result};

#[derive(Args)]
pub(crate) struct Update {
    /// Only say whether there is a newer release
    #[arg(long)]
    check: bool,
    /// On Windows, install the command line and the tray with the installer
    #[arg(long)]
    installer: bool,
    /// Stop once the download is verified
    #[arg(long)]
    download_only: bool,
    /// Install the latest release even if it is this version, or an older one
    #[arg(long)]
    force: bool,
    /// Look in this repository. Its releases must still be signed with this build's key
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
}

pub(super) fn run(context: &Context, arguments: &Update) -> Result {
    let mut report = json!({
        "current": current_version().to_string(), "up_to_date": false, "ahead_of_latest": false,
        "latest_tag": null, "latest_version": null, "is_prerelease": false, "published_at": null,
        "asset_name": null, "asset_size": null, "installed": false, "downloaded": false,
        "installer_scheduled": false, "installed_path": null, "needs_restart": false, "error": null,
    });
    match update(context, arguments, &mut report) {
        Ok(sentence) => context.done(&report, &sentence),
        Err(failure) if context.options.json => {
            report["error"] = failure.message().into();
            context.terminal.print_json(&report).and(Err(failure))
        }
        Err(failure) => Err(failure),
    }
}

/// `ui install`: the tray of this program's own release.
pub(super) fn install_tray(context: &Context) -> Result {
    let updater = context.app.updater(None)?;
    let plan = updater.plan(updater.matching()?, true)?;
    if !agrees(context, &format!("The tray of {} would be downloaded", plan.release.version))? {
        return Ok(());
    }
    updater.install(download(context, &updater, &plan)?)?;
    let sentence = match plan.is_bundle() {
        true => "The installer is running. In a moment: hermes-relay ui",
        false => "Installed the tray. To open it: hermes-relay ui",
    };
    let bundle = plan.is_bundle();
    context.done(&json!({ "ok": true, "installed": !bundle, "installer_scheduled": bundle }), sentence)
}

/// Fills in `report` as it goes, so that a failure shows how far it got.
fn update(context: &Context, arguments: &Update, report: &mut Value) -> Result<String> {
    if arguments.installer && identity::platform() != "win32" {
        return Err(Failure::usage("--installer is for Windows. Here, use: hermes-relay ui install"));
    }
    let updater = context.app.updater(arguments.repo.as_deref())?;
    let release = updater.latest()?;
    let (current, latest, standing) = (current_version(), release.version.clone(), release.standing());
    (report["up_to_date"], report["ahead_of_latest"]) = (standing.is_le().into(), standing.is_lt().into());
    (report["latest_tag"], report["latest_version"]) = (json!(release.tag), latest.to_string().into());
    (report["is_prerelease"], report["published_at"]) =
        (release.is_prerelease.into(), json!(release.published_at));

    let plan = updater.plan(release, arguments.installer);
    if let Ok(Plan { assets, .. }) = &plan {
        (report["asset_name"], report["asset_size"]) = (json!(assets[0].0), assets[0].1.into());
    }
    let wanted = !arguments.check && (arguments.force || arguments.installer);
    match standing {
        Ordering::Greater if arguments.check => {
            return Ok(format!(
                "{latest} is available, and this is {current}. To install it: hermes-relay update"
            ));
        }
        Ordering::Equal if !wanted => return Ok(format!("{current} is the latest release")),
        Ordering::Less if !wanted => {
            return Ok(format!("{current} is ahead of the latest release, {latest}"));
        }
        Ordering::Less if !arguments.force => {
            return Err(Failure::usage(format!(
                "{latest} is older than this version, {current}. Add --force to go back"
            )));
        }
        _ => {}
    }
    let plan = plan?;
    if !arguments.download_only && !agrees(context, &format!("{latest} would replace {current}"))? {
        return Ok("Nothing was changed".into());
    }

    let download = download(context, &updater, &plan)?;
    report["downloaded"] = true.into();
    if arguments.download_only {
        let path = download.keep().to_string_lossy().into_owned();
        report["installed_path"] = json!(path);
        return Ok(format!("Verified {}", text::line(&path)));
    }
    updater.install(download)?;
    let serving = context.app.store().daemon_process().is_some();
    (report["installed"], report["installer_scheduled"]) =
        ((!plan.is_bundle()).into(), plan.is_bundle().into());
    (report["installed_path"], report["needs_restart"]) =
        (json!(plan.path.to_string_lossy()), serving.into());
    let done = if plan.is_bundle() { "The installer is putting in" } else { "Installed" };
    let next =
        if serving { ". The daemon runs the old version until: hermes-relay daemon restart" } else { "" };
    Ok(format!("{done} {latest}{next}"))
}

fn agrees(context: &Context, change: &str) -> Result<bool> {
    if context.options.yes || context.options.json || !context.terminal.is_interactive() {
        return context.confirmed(change).map(|()| true);
    }
    let answer = context.terminal.ask(&format!("{change}. Install it? [y/N] "))?;
    Ok(answer.is_some_and(|answer| answer.eq_ignore_ascii_case("y") || answer.eq_ignore_ascii_case("yes")))
}

fn download<'a>(context: &Context, updater: &Updater<'_>, plan: &'a Plan) -> Result<Download<'a>> {
    let (visible, mut shown) = (io::stderr().is_terminal() && !context.options.quiet, None);
    let download = updater.download(plan, &mut |done, total| {
        let percent = (done * 100 / total.max(1)).min(100);
        if visible && shown.replace(percent) != Some(percent) {
            context.terminal.tell(&format!("\rDownloading {:.1} MB: {percent}%", total as f64 / 1e6));
        }
    });
    if shown.is_some() {
        context.terminal.tell("\n");
    }
    Ok(download?)
}
