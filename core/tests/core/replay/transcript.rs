//! Plays the relay's side of a recorded socket to the core.
//!
//! The recorded client's side stands for the user and the executors: its prompts are typed, its interrupts
//! pressed, and its tool results become what the permits return.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use hermes_relay_core::Config;
use hermes_relay_core::chat::ConversationId;
use hermes_relay_core::connection::Failure;
use hermes_relay_core::grants::Answer;
use hermes_relay_core::secret::{Credential, PairingCode, SessionToken};
use hermes_relay_core::tools::ToolError;
use serde_json::Value;

use crate::world::World;

pub(super) fn folder() -> PathBuf {
    std::env::var_os("HERMES_RELAY_CAPTURES").expect("HERMES_RELAY_CAPTURES names the transcripts").into()
}

/// The lines of one socket.
pub(super) struct Transcript(pub(super) Vec<Value>);

impl Transcript {
    pub(super) fn lines(name: &str) -> Vec<Value> {
        let text =
            std::fs::read_to_string(folder().join(format!("{name}.jsonl"))).expect("the file is there");
        text.lines().map(|line| serde_json::from_str(line).expect("each line is JSON")).collect()
    }

    pub(super) fn of(name: &str, socket: u64) -> Self {
        Self(Self::lines(name).into_iter().filter(|line| line["conn"] == socket).collect())
    }

    /// Puts the opening of `other`, up to its first prompt, before a transcript that starts mid-connection.
    pub(super) fn after_opening_of(self, other: Self) -> Self {
        let opening = other.0.into_iter().take_while(|line| payload(line)["method"] != "prompt.submit");
        let mut lines: Vec<_> = opening.collect();
        lines.iter_mut().for_each(|line| line["t_ms"] = 0.into());
        lines.extend(self.0);
        Self(lines)
    }

    /// The payloads of the frames of one type.
    pub(super) fn frames(&self, kind: &str) -> Vec<&Value> {
        self.0.iter().filter(|line| line["frame"]["type"] == kind).map(payload).collect()
    }

    /// The payloads of the gateway's events of one type.
    pub(super) fn events(&self, kind: &str) -> Vec<&Value> {
        let events = self.frames("tui.rpc.event").into_iter().map(|event| &event["params"]);
        events.filter(|event| event["type"] == kind).map(|event| &event["payload"]).collect()
    }

    pub(super) fn play(&self, config: Config) -> World {
        let mut world = self.dial(config);
        self.play_in(&mut world);
        world
    }

    /// A client with the recorded one's credential and conversation.
    pub(super) fn dial(&self, mut config: Config) -> World {
        let auth = self.frames("auth")[0];
        config.target.credential = match auth["pairing_code"].as_str() {
            Some(code) => Credential::Code(PairingCode::parse(code).expect("the code is well formed")),
            None => Credential::Token(SessionToken::new(text(&auth["session_token"]))),
        };
        let resumed = self.parameters("session.resume").next();
        config.conversation.resume = resumed.map(|params| ConversationId(text(&params["session_id"]).into()));
        World::new(config)
    }

    pub(super) fn play_in(&self, world: &mut World) {
        let mut prompts = self.parameters("prompt.submit").map(|params| text(&params["text"]));
        let mut methods = BTreeMap::new();
        let mut clock = 0;
        for line in &self.0 {
            let at = line["t_ms"].as_u64().expect("each line has a time");
            world.advance(Duration::from_millis(at - std::mem::replace(&mut clock, at)));
            let (frame, payload) = (&line["frame"], payload(line));
            match (text(&line["dir"]), frame["type"].as_str()) {
                ("c2s", None) => {}
                ("c2s", Some("auth")) => world.open(),
                // The core starts a gateway only for a prompt, so the first is typed early.
                ("c2s", Some("tui.attach")) => {
                    prompts.next().into_iter().for_each(|first| world.submit(first))
                }
                ("c2s", Some("tui.rpc.request")) => {
                    let method = text(&payload["method"]);
                    if method == "prompt.submit" && methods.values().any(|&earlier| earlier == method) {
                        world.submit(text(&payload["params"]["text"]));
                    } else if method == "session.interrupt" {
                        world.act(|client, now, _| client.interrupt(now));
                    }
                    methods.insert(text(&payload["id"]), method);
                }
                ("c2s", Some("desktop.response")) => conclude(world, payload),
                ("c2s", Some(_)) => {}
                (_, None) => world.fail(Failure::Lost(line["close"].to_string())),
                (_, Some("tui.rpc.response")) => {
                    if let Some(ours) = world.requests(methods[text(&payload["id"])]).last() {
                        let mut frame = frame.clone();
                        frame["payload"]["id"] = ours["id"].clone();
                        world.receive(&frame.to_string());
                    }
                }
                _ => world.receive(&frame.to_string()),
            }
        }
    }

    fn parameters(&self, method: &str) -> impl Iterator<Item = &Value> {
        let requests = self.frames("tui.rpc.request").into_iter();
        requests.filter(move |request| request["method"] == method).map(|request| &request["params"])
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().expect("the field is a string")
}

fn payload(line: &Value) -> &Value {
    &line["frame"]["payload"]
}

/// Ends the call under way as the recorded one ended.
fn conclude(world: &mut World, recorded: &Value) {
    let error = recorded["error"].as_str();
    if !world.questions.is_empty() {
        world.user_answers(error.map_or(Answer::Approve, |reason| Answer::Reject(Some(reason.into()))));
    }
    // Work that the recorded client never finished has timed out by now.
    world.permits.retain(|permit| !world.cancelled.contains(&permit.call()));
    if !world.permits.is_empty() {
        world
            .finish(error.map_or_else(|| Ok(recorded["result"].clone()), |error| Err(ToolError::new(error))));
    }
}
