//! A byte stream through a Reach broker, as binary messages on a WebSocket of its own.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::Bytes;
use hermes_relay_core::connection::Failure;
use hermes_relay_core::routes::{Broker, Refusal};
use serde_json::Value;

use crate::link::{Link, News};
use crate::tls::{self, Tls};
use crate::{Flow, Trust};

/// Half of what a broker takes in one message.
const RECORD: usize = 512 * 1024;
/// A broker closes a stream that gets 32 records or 8 MiB ahead of the host, and never pushes back. So each
/// record takes up this much time at least,
const RECORD_TIME: Duration = Duration::from_millis(5);
/// and a full one this much, which is 8 MiB a second.
const FULL_RECORD_TIME: Duration = Duration::from_micros(62_500);
/// How far sending may run ahead of that pace, so that a lone call's messages never wait.
const BURST: Duration = Duration::from_millis(40);

pub(crate) struct Tunnel {
    pub(crate) outer: Link,
    /// When a record that is waiting may leave.
    pub(crate) resume_at: Option<Instant>,
    state: State,
    busy_until: Option<Instant>,
}

enum State {
    Opening { registration: Bytes },
    Registered,
    Matched,
}

impl Tunnel {
    pub(crate) fn new(broker: &Broker, trust: &Trust) -> Self {
        Self {
            outer: Link::socket_at(&broker.url.clone().into(), trust, &broker.socket_url()),
            resume_at: None,
            state: State::Opening {
                registration: broker.registration(&URL_SAFE_NO_PAD.encode(tls::random::<16>())).into(),
            },
            busy_until: None,
        }
    }

    /// The next bytes from the host.
    pub(crate) fn receive(&mut self) -> Result<Option<Bytes>, Failure> {
        while let Some(news) = self.outer.poll() {
            match (news, &self.state) {
                (News::Opened(_), State::Opening { registration }) => {
                    self.outer.send(registration);
                    self.state = State::Registered;
                }
                (News::Binary(bytes), State::Matched) => return Ok(Some(bytes)),
                (News::Text(text), state) => {
                    let message: Value = serde_json::from_str(&text).unwrap_or_default();
                    match (message["type"].as_str(), message["code"].as_str(), state) {
                        (Some("error"), Some(code), _) => return Err(Failure::Broker(Refusal::of(code))),
                        (Some("matched"), _, State::Registered) if message["protocol_version"] == 1 => {
                            self.state = State::Matched;
                        }
                        _ => return Err(out_of_turn()),
                    }
                }
                // This limit is the broker's, and lifts within a minute.
                (News::Ended(Failure::RateLimited), _) => {
                    return Err(Failure::Broker(Refusal::of("HTTP 429")));
                }
                (News::Ended(cause), _) => return Err(cause),
                _ => return Err(out_of_turn()),
            }
        }
        Ok(None)
    }

    /// Sends `plain` through `tls` in few, large records. What comes in meanwhile joins the next one.
    pub(crate) fn write_to(
        &mut self,
        now: Instant,
        tls: &mut Tls,
        plain: &mut VecDeque<u8>,
        stream: &mut impl Write,
    ) -> Flow {
        loop {
            let flow = self.outer.write_to(now, stream);
            let has_more = tls.wants_write() || !plain.is_empty();
            if flow != Flow::Idle || !matches!(self.state, State::Matched) || !has_more {
                return flow;
            }
            let busy_until = self.busy_until.map_or(now, |until| until.max(now));
            if busy_until > now + BURST {
                // The driver has a new timer to set.
                return self.resume_at.replace(busy_until - BURST).map_or(Flow::Moved, |_| Flow::Idle);
            }
            let mut record = Record(Vec::new());
            // Only a full record stops it, and the rest then waits for the next.
            _ = tls.encrypt(plain, &mut record);
            if record.0.is_empty() {
                return Flow::Idle;
            }
            let time = FULL_RECORD_TIME.mul_f64(record.0.len() as f64 / RECORD as f64).max(RECORD_TIME);
            (self.busy_until, self.resume_at) = (Some(busy_until + time), None);
            self.outer.send_binary(record.0.into());
        }
    }
}

fn out_of_turn() -> Failure {
    Failure::NotARelay("it does not answer as a Reach broker does".into())
}

struct Record(Vec<u8>);

impl Write for Record {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match RECORD - self.0.len() {
            0 => Err(ErrorKind::WouldBlock.into()),
            room => self.0.write(&bytes[..room.min(bytes.len())]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
