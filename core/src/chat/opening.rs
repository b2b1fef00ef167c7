//! Starting a gateway, opening a conversation in it, and passing both from one chat to the next.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Chat, ChatEvent, ConversationId, FORWARDED_LINE, Following, Turn, TurnError};
use crate::{Time, wire};

/// A started gateway that is between two users. [`Chat::hand_back`] makes one, and [`Chat::adopt`] takes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warm {
    /// The last request id used, so that no late response is taken for the next user's.
    requests: u64,
    spare: Option<Prepared>,
    /// The live id of a conversation that is over.
    spent: Option<String>,
}

/// A conversation that a gateway has open.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Prepared {
    /// Its id inside that one process.
    pub(super) live: String,
    pub(super) stored: Option<String>,
    model: Option<String>,
}

pub(super) enum Gateway {
    Detached,
    Starting {
        since: Time,
    },
    /// Started, with no conversation in use.
    Attached,
    Opening {
        request: u64,
        since: Time,
        how: How,
    },
    Ready(Open),
}

pub(super) enum How {
    Create,
    Resume(ConversationId),
    /// It may have waited for days, and a gateway's exit is not always reported.
    Check(Prepared),
}

pub(super) struct Open {
    pub(super) conversation: Prepared,
    pub(super) used: bool,
    /// Turns that were under way when it was resumed. A prompt would interrupt them.
    pub(super) earlier: Option<Earlier>,
}

#[derive(Clone, Copy)]
pub(super) struct Earlier {
    pub(super) turns: u8,
    pub(super) heard: Time,
}

impl Chat {
    /// Opens `conversation`, or a new one, in place of the current one, and keeps it open: it is resumed after
    /// a lost link, and the turns that the agent begins by itself are reported.
    ///
    /// [`ChatEvent::Opened`] or [`ChatEvent::NotOpened`] follows. A turn that is under way is cut off.
    pub fn open(&mut self, now: Time, conversation: Option<ConversationId>) {
        if !matches!(self.turn, Turn::Idle) || matches!(self.gateway, Gateway::Opening { .. }) {
            self.abandon_gateway(TurnError::Interrupted);
        } else if let Some(spent) = self.set_conversation_aside() {
            self.close_conversation(&spent);
        }
        (self.settings.resume, self.following) = (conversation, Following::Due);
        self.advance(now);
    }

    /// Like [`handle_connected`](Self::handle_connected), for a socket whose gateway is already started.
    pub fn adopt(&mut self, now: Time, warm: Warm) {
        (self.gateway, self.spare, self.reusable) = (Gateway::Attached, warm.spare, true);
        self.requests = self.requests.max(warm.requests);
        if let Some(spent) = warm.spent {
            self.close_conversation(&spent);
        }
        self.handle_connected(now);
    }

    /// Gives up the gateway, if it is idle and nothing of this chat's would show in another's.
    pub fn hand_back(&mut self) -> Option<Warm> {
        let idle = matches!((&self.turn, &*self.pending), (Turn::Idle, []));
        if !(idle && self.reusable && matches!(self.gateway, Gateway::Attached | Gateway::Ready(_))) {
            return None;
        }
        let spent = self.set_conversation_aside();
        let warm = Warm { requests: self.requests, spare: self.spare.take(), spent };
        self.following = Following::No;
        self.forget_gateway();
        Some(warm)
    }

    /// Has the open conversation closed when it is left, even if it is as new.
    pub(crate) fn spend(&mut self) {
        if let Gateway::Ready(open) = &mut self.gateway {
            open.used = true;
        }
    }

    pub(super) fn advance_gateway(&mut self, now: Time) {
        let needs_conversation = self.following == Following::Due
            || matches!(self.turn, Turn::Queued(_))
            || self.pending.iter().any(super::requests::Pending::needs_conversation);
        match self.gateway {
            Gateway::Detached if self.online && (needs_conversation || !self.pending.is_empty()) => {
                let size = json!({ "cols": self.settings.columns, "rows": 24 });
                self.outbox.push_back(wire::envelope("tui", "tui.attach", "attach", &size));
                self.gateway = Gateway::Starting { since: now };
            }
            Gateway::Attached if needs_conversation => self.open_conversation(now),
            _ => {}
        }
    }

    pub(super) fn handle_gateway_ready(&mut self) {
        (self.gateway, self.reusable) = (Gateway::Attached, true);
        if self.settings.questions {
            // Later gateways withdraw every question unless told this. Earlier ones answer with an error.
            self.call("client.capabilities", json!({ "server_requests": true }));
        }
    }

    pub(super) fn handle_opened(&mut self, now: Time, outcome: Result<Value, String>) {
        let Gateway::Opening { how, .. } = std::mem::replace(&mut self.gateway, Gateway::Attached) else {
            return;
        };
        let used = matches!(how, How::Resume(_));
        let (conversation, result) = match (how, outcome) {
            (How::Check(_), Err(_)) => return,
            (How::Check(spare), Ok(_)) => (spare, Value::Null),
            (How::Create, Err(error)) => return self.give_up(TurnError::Failed(error)),
            (How::Resume(ConversationId(id)), Err(error)) => {
                return self.give_up(TurnError::Failed(format!("cannot resume conversation {id}: {error}")));
            }
            (How::Create | How::Resume(_), Ok(result)) => {
                let text = |value: &Value| value.as_str().map(String::from);
                let Some(live) = text(&result["session_id"]) else {
                    return self
                        .abandon_gateway(TurnError::Gateway("it opened a conversation with no id".into()));
                };
                let stored = text(&result["stored_session_id"]).or_else(|| text(&result["resumed"]));
                (Prepared { live, stored, model: text(&result["info"]["model"]) }, result)
            }
        };
        let (id, model) = (conversation.stored.clone().map(ConversationId), conversation.model.clone());
        if self.settings.json {
            // Scripts read the first line for these. A warm gateway sent its own before this chat had it.
            let name = model.as_deref().unwrap_or("default");
            let info =
                json!({ "model": name, "stored_session_id": conversation.stored, "skills": {}, "tools": {} });
            self.events.push_json("session.info", Some(&conversation.live), Some(info));
        }
        self.events.push_back(ChatEvent::Opened { conversation: id, model });
        if self.detailed && used {
            self.events.push_json("session.resumed", None, Some(&result["messages"]));
        }
        let turns = u8::from(result["running"] == true) + u8::from(result["queued"].is_object());
        let earlier = (turns > 0).then_some(Earlier { turns, heard: now });
        self.gateway = Gateway::Ready(Open { conversation, used, earlier });
        if self.following != Following::No {
            self.following = Following::Yes;
            self.events.extend(used.then(|| last_exchange(&result["messages"])));
        }
        for request in result["open_requests"].as_array().into_iter().flatten() {
            let method = request["method"].as_str().unwrap_or_default();
            self.handle_server_request(request["id"].clone(), method, &request["params"]);
        }
    }

    /// Ends the gateway, whose late events would otherwise be taken for the next turn's, and all that waits on it.
    pub(super) fn abandon_gateway(&mut self, error: TurnError) {
        let gateway = self.forget_gateway();
        if !matches!(gateway, Gateway::Detached) {
            self.outbox.push_back(wire::envelope("tui", "tui.detach", "detach", &json!({})));
        }
        match (gateway, error) {
            // Nothing has been sent to it, so a new one can take its place unnoticed.
            (Gateway::Opening { how: How::Check(_), .. }, error) if error != TurnError::Interrupted => {
                self.fail_requests(&error, super::requests::Pending::was_sent);
            }
            (Gateway::Opening { how: How::Resume(id), .. }, TurnError::Stalled) => {
                self.give_up(TurnError::TooLong(id));
            }
            // Resuming would repeat that reply, and silence the next gateway too.
            (Gateway::Ready(_), TurnError::Stalled)
                if let (Turn::Running(turn), Some(id)) = (&self.turn, &self.settings.resume)
                    && turn.reply.len() > FORWARDED_LINE
                    && self.following == Following::Yes =>
            {
                let lost = ChatEvent::NotOpened(TurnError::TooLong(id.clone()));
                self.give_up(TurnError::Stalled);
                self.events.push_back(lost);
            }
            (Gateway::Ready(_), error @ (TurnError::Stalled | TurnError::Interrupted)) => {
                self.give_up(error);
                self.reopen();
            }
            (_, error) => self.give_up(error),
        }
    }

    pub(super) fn forget_gateway(&mut self) -> Gateway {
        (self.spare, self.closing, self.watch) = (None, None, None);
        self.withdraw_questions(|_| true);
        if let Turn::Queued(queued) = &mut self.turn {
            queued.start_over();
        }
        std::mem::replace(&mut self.gateway, Gateway::Detached)
    }

    pub(super) fn reopen(&mut self) {
        if self.following == Following::Yes {
            self.following = Following::Due;
        }
    }

    fn give_up(&mut self, error: TurnError) {
        if self.following == Following::Due {
            self.following = Following::Yes;
            self.events
                .extend((error != TurnError::Interrupted).then(|| ChatEvent::NotOpened(error.clone())));
        }
        self.fail_requests(&error, |_| true);
        self.end(Err(error));
    }

    fn open_conversation(&mut self, now: Time) {
        let mut params = json!({ "cols": self.settings.columns });
        if let Some(profile) = &self.settings.profile {
            params["profile"] = profile.as_str().into();
        }
        let is_plain = self.settings.resume.is_none() && self.settings.profile.is_none();
        let (method, how) = match (self.spare.take_if(|_| is_plain), &self.settings.resume) {
            (Some(spare), _) => {
                params["session_id"] = spare.live.as_str().into();
                ("terminal.resize", How::Check(spare))
            }
            (None, Some(stored)) => {
                params["session_id"] = stored.0.as_str().into();
                ("session.resume", How::Resume(stored.clone()))
            }
            (None, None) => ("session.create", How::Create),
        };
        self.gateway = Gateway::Opening { request: self.call(method, params), since: now, how };
    }

    fn close_conversation(&mut self, live: &str) {
        self.closing = Some(self.call("session.close", json!({ "session_id": live })));
    }

    /// Leaves the open conversation. Gives its live id if it has to be closed, and keeps it if it is as new.
    fn set_conversation_aside(&mut self) -> Option<String> {
        match std::mem::replace(&mut self.gateway, Gateway::Attached) {
            Gateway::Ready(open) if open.used || self.settings.profile.is_some() => {
                return Some(open.conversation.live);
            }
            Gateway::Ready(open) => self.spare = Some(open.conversation),
            other => self.gateway = other,
        }
        None
    }
}

fn last_exchange(messages: &Value) -> ChatEvent {
    let messages = messages.as_array().map_or(&[][..], Vec::as_slice);
    let asked = messages.iter().rposition(|message| message["role"] == "user");
    let answer = messages[asked.unwrap_or(0)..].iter().rfind(|message| message["role"] == "assistant");
    let text = |message: &Value| message["text"].as_str().map(String::from);
    ChatEvent::Resumed { prompt: asked.and_then(|at| text(&messages[at])), reply: answer.and_then(text) }
}
