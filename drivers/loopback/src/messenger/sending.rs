//! Sends and typing, with their limits.

use serde_json::{Value, json};

use super::service::{Answer, Call, Service};

/// A send that was committed.
#[derive(Clone, Debug, PartialEq)]
pub struct Sent {
    /// Its conversation.
    pub conversation: String,
    /// Its idempotency key.
    pub key: String,
    /// All of its request.
    pub body: Value,
}

/// A fixed window of a rate limit.
#[derive(Default)]
pub(super) struct Window {
    ends: u64,
    used: usize,
}

impl Sent {
    /// Its text parts, joined.
    pub fn text(&self) -> String {
        self.parts().iter().filter_map(|part| part["text"].as_str()).collect()
    }

    /// Its data part, if it has one.
    pub fn data(&self) -> Option<&Value> {
        self.parts().iter().find_map(|part| part.get("data"))
    }

    /// Its parts.
    pub fn parts(&self) -> &[Value] {
        self.body["parts"].as_array().map_or(&[], Vec::as_slice)
    }

    fn flaw(&self) -> Option<&'static str> {
        let fits = |part: &Value| match (part["type"].as_str(), part["text"].as_str()) {
            (Some("text"), Some(text)) => !text.trim().is_empty() && text.len() <= 8 << 10,
            (Some("data"), _) => part["data"].is_object() && part["data"].to_string().len() <= 16 << 10,
            _ => false,
        };
        if !(1..=32).contains(&self.parts().len()) {
            Some("a send has 1 to 32 parts")
        } else if !self.parts().iter().all(fits) {
            Some("a part is empty, too large or of no known type")
        } else {
            self.body.get("suggestions").map(|_| "suggestions are not taken")
        }
    }
}

impl Service {
    pub(super) fn send(&mut self, now: u64, call: &Call, body: &Value) -> Answer {
        if let Some(status) = self.fails_sends {
            return Answer::error(status, "scripted", "sends are set to fail");
        }
        let key = match call.valid_key() {
            Ok(key) => key.to_owned(),
            Err(breach) => return self.refuse(422, breach),
        };
        let conversation = body["conversation_id"].as_str().unwrap_or_default().to_owned();
        let accepted = Answer::of(202, json!({"messages": [{"id": format!("msg_of_{key}")}]}));
        match self.sent.iter().find(|sent| sent.key == key) {
            Some(first) if first.body == *body => return accepted,
            Some(_) => {
                self.breaches.push(format!("the key {key} was used for another body"));
                return Answer::error(409, "idempotency_conflict", "the key was used for another request");
            }
            None => {}
        }
        let sent = Sent { conversation, key, body: body.clone() };
        if let Some(flaw) = sent.flaw() {
            return self.refuse(422, flaw);
        }
        let refusal = self.admit(&sent.conversation, body);
        if let Some(refusal) =
            refusal.or_else(|| self.spend(now, &sent.conversation, sent.parts().len(), 30, 10_000))
        {
            return refusal;
        }
        body["invocation_id"].as_str().map(|invocation| self.log.invocations.remove(invocation));
        self.sent.push(sent);
        accepted
    }

    pub(super) fn set_typing(&mut self, now: u64, conversation: &str, body: &Value) -> Answer {
        if let Some(refusal) =
            self.admit(conversation, body).or_else(|| self.spend(now, "typing", 1, 120, 60_000))
        {
            return refusal;
        }
        let label = body["label"].as_str().unwrap_or_default();
        match body["started"].as_bool().or(body["message_id"].as_str().map(|id| !id.is_empty())) {
            _ if label.chars().count() > 80 => return self.refuse(422, "a label is at most 80 characters"),
            None => return self.refuse(422, "started or message_id is required"),
            Some(false) => _ = self.typing.remove(conversation),
            Some(true) => {
                self.typing.insert(conversation.into(), label.into());
                self.labels.push(label.into());
            }
        }
        Answer::of(200, json!({}))
    }

    /// The refusal, if the agent may not act in `conversation`.
    fn admit(&mut self, conversation: &str, body: &Value) -> Option<Answer> {
        match (self.log.groups.contains(conversation), body["invocation_id"].as_str()) {
            _ if !self.log.knows(conversation) => {
                Some(Answer::error(404, "not_found", "no such conversation"))
            }
            (true, None) => Some(self.refuse(403, "group agent replies require invocation_id")),
            (_, Some(invocation)) if !self.log.invocations.contains(invocation) => {
                Some(Answer::error(403, "forbidden", "invocation is invalid or completed"))
            }
            _ => None,
        }
    }

    /// The refusal, if `cost` more is past the `limit` of a window that `lasts` this long.
    fn spend(&mut self, now: u64, name: &str, cost: usize, limit: usize, lasts: u64) -> Option<Answer> {
        let window = self.windows.entry(name.into()).or_default();
        if now >= window.ends {
            *window = Window { ends: now + lasts, used: 0 };
        }
        if window.used + cost > limit {
            let retry_after = Some((window.ends - now).div_ceil(1000));
            return Some(Answer { retry_after, ..Answer::error(429, "rate_limited", "too many, too soon") });
        }
        window.used += cost;
        None
    }
}
