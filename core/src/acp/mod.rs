//! The Agent Client Protocol, version 1: JSON-RPC 2.0 between an editor and an agent, one object to a line.
//!
//! A [`Peer`] is either end of such a connection. It frames and numbers messages, and reads them as the types
//! here. What later versions of the protocol add is skipped, or read as an `Other`. [`agent`] is the
//! agent's end for a relay's Hermes.
//!
//! ```
//! use hermes_relay_core::acp::{Block, Call, Incoming, Peer, Prompt, Prompted, StopReason};
//!
//! let (mut editor, mut agent) = (Peer::default(), Peer::<()>::default());
//! editor.request(&Prompt { session_id: "1".into(), prompt: vec![Block::text("Hello.")] }, "the greeting");
//!
//! agent.handle_bytes(&editor.poll_transmit().unwrap());
//! let Some(Incoming::Request(id, Call::Prompt(_))) = agent.poll_incoming() else { panic!() };
//! agent.respond(&id, &Prompted { stop_reason: StopReason::EndTurn });
//!
//! editor.handle_bytes(&agent.poll_transmit().unwrap());
//! let Some(Incoming::Response("the greeting", answer)) = editor.poll_incoming() else { panic!() };
//! assert_eq!(answer.read::<Prompted>().unwrap().stop_reason, StopReason::EndTurn);
//! ```

pub mod agent;
mod content;
mod lines;
mod methods;
mod peer;

pub use content::{
    AvailableCommand, Block, Location, PlanEntry, PlanStatus, Priority, Resource, ToolCall, ToolContent,
    ToolKind, ToolStatus, Update,
};
pub use methods::{
    AgentCapabilities, AuthMethod, Authenticate, Call, Cancel, CancelRequest, ClientCapabilities,
    CloseSession, Empty, FileCapabilities, FileText, Implementation, Initialize, Initialized, ListSessions,
    LoadSession, Loaded, Method, NewSession, Opened, OptionKind, Outcome, PermissionOption, Permitted,
    Prompt, PromptCapabilities, Prompted, ReadTextFile, RequestPermission, SessionCapabilities, SessionInfo,
    SessionList, SessionUpdate, SetMode, StopReason,
};
pub use peer::{Answer, Id, Incoming, Peer, RpcError};

/// The version of the protocol that these types are of.
pub const PROTOCOL_VERSION: u16 = 1;
