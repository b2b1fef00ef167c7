use clap::Subcommand;
use hermes_relay_app::Report;
use serde_json::{Value, json};

use super::chat::spoken::Spoken;
use crate::context::Context;
use crate::failure::Result;
use crate::table::{joined, plain, rows};

#[derive(Subcommand)]
pub(crate) enum VoiceAction {
    /// Show the relay's speech providers (the default)
    #[command(after_help = "Example:\n  hermes-relay voice status --json")]
    Status,
    /// Talk to the agent from a push-to-talk page in the browser
    #[command(after_help = "Example:\n  hermes-relay voice mode")]
    Mode(Spoken),
}

pub(super) fn run(context: &Context) -> Result {
    let pairing = context.pairing()?;
    let voice = context.app.report(&pairing, Report::Voice)?;
    // It has a grant of its own, and older relays lack it.
    let realtime = context.app.report(&pairing, Report::RealtimeVoice);
    if context.options.json {
        let json = json!({ "url": pairing.host.as_str(), "voice": voice, "realtime": realtime.ok() });
        return context.terminal.print_json(&json);
    }
    let realtime = match realtime {
        Ok(realtime) => provider(&realtime, ["default_provider", "default_model", "default_voice"]),
        Err(error) => Some(format!("unknown ({error})")),
    };
    context.terminal.print(&rows([
        ("relay", Some(pairing.host.to_string())),
        ("speech to text", provider(&voice["stt"], ["provider", "model", "voice"])),
        ("text to speech", provider(&voice["tts"], ["provider", "model", "voice"])),
        ("realtime", realtime),
        ("the host lacks", plain(&voice["requirements"]["missing_packages"])),
    ]))
}

fn provider(config: &Value, keys: [&str; 3]) -> Option<String> {
    let state = if config["enabled"] == true { "on" } else { "off" };
    joined([Some(state.into())].into_iter().chain(keys.map(|key| plain(&config[key]))))
}
