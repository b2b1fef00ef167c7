//! Voice mode: a push-to-talk page in the user's browser. The relay hears and speaks, and the token stays here.

mod speech;
mod turn;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use turn::Turns;
use ureq::http::StatusCode;

use crate::site::{Refusal, Site, Visit};
use crate::{App, Error, Pairing, Progress, Result, TalkHandle};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; media-src blob:; \
                      img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
/// A little more than the page's longest recording.
const LISTENING: Duration = Duration::from_secs(125);
/// In JSON, a character takes at most twelve bytes.
const SPEECH_REQUEST: usize = 12 * speech::SPOKEN + 64;

/// The conversation that the page takes part in.
pub enum Partner {
    /// One that the caller runs, and whose progress it passes to [`Voice::follow`].
    Running(TalkHandle),
    /// One that is resumed for each turn, and costs nothing in between. Relative paths start in this directory.
    OnDemand(PathBuf),
}

/// Serves the page until it is dropped.
pub struct Voice {
    site: Site,
    turns: Arc<Turns>,
}

impl App {
    /// Serves the page on that port of loopback, or on any free one for 0.
    pub fn voice(&self, pairing: &Pairing, port: u16, partner: Partner) -> Result<Voice> {
        let turns = Arc::new(Turns::new(self.clone(), pairing.clone(), partner));
        let served = Arc::clone(&turns);
        Ok(Voice { site: Site::start(port, move |visit| answer(&served, visit))?, turns })
    }
}

impl Voice {
    /// Where the page is.
    pub fn site(&self) -> &Site {
        &self.site
    }

    /// Shows the page what happens in a [`Partner::Running`] conversation.
    pub fn follow(&self, progress: &Progress) {
        self.turns.follow(progress);
    }
}

fn answer(turns: &Turns, visit: &mut Visit) -> Result<(), Refusal> {
    match (visit.method.as_str(), visit.name.as_str()) {
        ("GET", "") => visit.page(POLICY, include_str!("page.html")),
        ("GET", "page.css") => visit.file("text/css; charset=utf-8", include_bytes!("page.css")),
        ("GET", "page.js") => visit.file("text/javascript; charset=utf-8", include_bytes!("page.js")),
        ("POST", "turn") => turns.take(visit)?,
        ("POST", "interrupt") => {
            turns.interrupt();
            visit.file("text/plain", b"");
        }
        ("POST", "synthesize") => {
            let text = text_to_speak(&visit.body(SPEECH_REQUEST)?)?;
            let audio = turns.app.synthesize(&turns.pairing, &text);
            visit.file(
                "audio/mpeg",
                &audio.map_err(|error| Refusal(StatusCode::BAD_GATEWAY, explain(&error)))?,
            );
        }
        // The page holds this request open while it records, so a tab that is closed stops listening too.
        ("POST", "listen") => {
            let _listening = turns.app.show_listening(&turns.pairing);
            _ = visit.begin_events().map(|()| visit.linger(LISTENING));
        }
        _ => return Err(Refusal::not_found()),
    }
    Ok(())
}

fn text_to_speak(body: &[u8]) -> Result<String, Refusal> {
    #[derive(Deserialize)]
    struct Speech {
        text: String,
    }
    let text = serde_json::from_slice(body).ok().map(|Speech { text }| text);
    text.filter(|text| (1..=speech::SPOKEN).contains(&text.trim().chars().count())).ok_or_else(|| {
        let why = format!("Send {{\"text\": …}}, with 1 to {} characters.", speech::SPOKEN);
        Refusal(StatusCode::BAD_REQUEST, why)
    })
}

fn explain(error: &Error) -> String {
    let advice = match error {
        Error::Refused { .. } => {
            Some("To see what the host can hear and say, run: hermes-relay voice".into())
        }
        _ => error.advice(),
    };
    advice.map_or_else(|| error.to_string(), |advice| format!("{error}\n{advice}"))
}
