//! The real tools and the real overlay, driven by a scripted agent on a loopback relay.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hermes_relay_app::{App, Program, Tools};
use hermes_relay_core::autopilot::catalogue::{Phrase, commands, demo as says};
use hermes_relay_core::autopilot::tools::{RenderSurface, SetMode, TurnContext};
use hermes_relay_core::autopilot::{Language, Overlay};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::secret::{Credential, PairingCode};
use hermes_relay_core::tools::Tool;
use hermes_relay_loopback::{Relay, Turn};
use hermes_relay_os::identity;
use serde_json::{Value, json};

use super::super::{chat, demo};
use crate::context::Context;
use crate::failure::{Failure, Result, trying};

/// How long each panel has the screen to itself, and how long all of them stay.
const BEAT: Duration = Duration::from_secs(2);
const BOW: Duration = Duration::from_secs(20);

const CHART: &str = "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 320 160'>\
    <rect x='20' y='100' width='60' height='50' fill='#6aa5f8'/><rect x='95' y='70' width='60' height='80' fill='#6aa5f8'/>\
    <rect x='170' y='50' width='60' height='100' fill='#6aa5f8'/><rect x='245' y='10' width='60' height='140' fill='#f8b26a'/></svg>";

pub(super) fn run(context: &Context, scratch: Option<PathBuf>) -> Result {
    if let Some(scratch) = scratch {
        return perform(context, &scratch);
    }
    let (tray, language) = (context.app.locate(Program::Tray)?, context.app.autopilot()?.language);
    demo::stage(|scratch, child| {
        let app = App::at(scratch.into());
        app.enable_autopilot(true)?;
        app.choose_autopilot_language(Some(language))?;
        child.env("HERMES_RELAY_UI_PATH", tray);
        // The key to an X display is otherwise looked for in the home, which the child has left.
        let key = identity::home().map(|home| home.join(".Xauthority")).filter(|key| key.exists());
        child.envs(key.filter(|_| env::var_os("XAUTHORITY").is_none()).map(|key| ("XAUTHORITY", key)));
        Ok(())
    })
}

fn perform(context: &Context, scratch: &Path) -> Result {
    let app = context.app.clone();
    if app.store().root() != scratch.join(".hermes") {
        return Err(Failure::usage("--scratch is for the demo's own use"));
    }
    let (language, pauses) = (app.autopilot()?.language, !context.options.yes);
    let relay = Relay::builder()
        .agent(move |turn| {
            if let Err(why) = act(turn, &app, language, pauses) {
                turn.fail(&why);
            }
        })
        .start()
        .map_err(trying("start the loopback relay"))?;
    let url: RelayUrl = relay.url().parse().map_err(Failure::new)?;
    context.app.pair(&url, Credential::Code(PairingCode::parse(&relay.new_code()).map_err(Failure::new)?))?;
    context.terminal.tell(&format!("{}\n", commands::DEMO_BEGINS.text(language)));
    let (pairing, prompt) = (context.app.pairing(&url, None)?, String::from("autopilot mode"));
    chat::converse(context, &pairing, prompt.into(), chat::Chat::default(), Tools::Serve, None)
}

fn act(turn: &mut Turn, app: &App, language: Language, pauses: bool) -> std::result::Result<(), String> {
    demo::call(turn, TurnContext::NAME, json!({}))?;
    demo::call(turn, SetMode::NAME, json!({ "state": "on" }))?;
    let summary = app.choose_host(None).and_then(|host| app.await_overlay(&host));
    let summary = summary.map_err(|error| error.to_string())?;
    if summary.overlay != Overlay::Connected {
        return Err(commands::DEMO_UNSEEN.with(language, summary.overlay.code()));
    }
    let pause = |turn: &mut Turn, time| _ = pauses.then(|| turn.pause(time));
    for (surface, data) in panels(language) {
        pause(turn, BEAT);
        let result = demo::call(turn, RenderSurface::NAME, json!({ "surface": surface, "data": data }))?;
        if result["ok"] != true {
            return Err(result["message"].to_string());
        }
    }
    turn.say(&format!("{}\n", commands::DEMO_ENDS.text(language)));
    pause(turn, BOW);
    demo::call(turn, SetMode::NAME, json!({ "state": "off" })).map(drop)
}

fn panels(language: Language) -> [(&'static str, Value); 8] {
    let say = |phrase: Phrase| phrase.text(language);
    let picture = format!("data:image/svg+xml;base64,{}", STANDARD.encode(CHART));
    let mail =
        |from, subject, body| json!({ "from": from, "subject": say(subject), "body_markdown": say(body) });
    [
        (
            "table",
            json!({
                "title": say(says::DISKS),
                "columns": [say(says::VOLUME), say(says::USED), say(says::FREE)],
                "rows": [["/", "41%", "118 GB"], ["/home", "87%", "64 GB"], ["/backup", "12%", "3.5 TB"]],
            }),
        ),
        (
            "email_list",
            json!({
                "title": say(says::INBOX),
                "items": [
                    mail("ci@example.com", says::BUILD, says::BUILD_BODY),
                    mail("backup@example.com", says::BACKUP, says::BACKUP_BODY),
                ],
            }),
        ),
        (
            "cards",
            json!({
                "title": say(says::OPTIONS),
                "items": [
                    { "title": say(says::TRAIN), "subtitle": "2 h 40", "badge": "€39" },
                    { "title": say(says::COACH), "subtitle": "4 h 15", "badge": "€17" },
                ],
            }),
        ),
        ("document", json!({ "title": say(says::NOTES), "body_markdown": say(says::NOTES_BODY) })),
        ("web", json!({ "title": say(says::LINK), "url": "https://example.com/" })),
        ("image", json!({ "title": say(says::PICTURE), "src": picture, "alt": say(says::CHART) })),
        ("artifact", json!({ "title": say(says::CHART), "kind": "svg", "content": CHART })),
        ("notification", json!({ "text": say(says::DONE), "level": "success" })),
    ]
}
