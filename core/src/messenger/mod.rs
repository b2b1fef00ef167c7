//! The messenger bridge: the owner writes from a phone, a local ACP agent works, and its answer is posted back.
//!
//! | Machine | Decides |
//! | --- | --- |
//! | [`Polling`] | How to speak to the Relay messenger: cursors, retries, rate limits. It is one [`Messenger`] |
//! | [`Enrolment`] | How to get a token and learn the owner |
//! | [`Engine`] | When the agent's process starts and ends, and which session and turn each of its messages belongs to |
//! | [`Bridge`] | Who is heard, what is on disk before each step, and what is approved |
//!
//! The messenger is a phone app, and has nothing to do with a Hermes-Relay server.

mod bridge;
mod card;
mod engine;
mod halt;
mod ledger;
mod polling;
mod presets;
mod report;
mod service;

pub use bridge::{Action, Bridge, Event, GATHERING, Settlement, Setup};
pub use card::{Card, Verdict};
pub use engine::{Ending, Engine, EngineEvent, Order};
pub use halt::Halt;
pub use ledger::Ledger;
pub use polling::{
    Agent, Enrolled, Enrolment, InvalidOrigin, Origin, Outcome, Polling, Request, Response, Ticket,
};
pub use presets::Preset;
pub use service::{Address, Care, Message, Messenger, News, POST_BYTES, Post};
