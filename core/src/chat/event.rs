use std::time::Duration;

use serde_json::Value;

use super::{AgentQuestion, AskId, Commanded, RequestError, RequestId};
use crate::connection::Failure;

/// What happens in a conversation. All text is the server's: filter it with [`text`](crate::text) before showing it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChatEvent {
    /// The conversation is open.
    Opened {
        /// The id under which it can be resumed.
        conversation: Option<ConversationId>,
        /// The model that answers.
        model: Option<String>,
    },
    /// The conversation asked for with [`Chat::open`](super::Chat::open) could not be opened, or opened again.
    NotOpened(TurnError),
    /// Where that conversation had got to, if it is a stored one.
    Resumed {
        /// Its last prompt.
        prompt: Option<String>,
        /// The reply to that.
        reply: Option<String>,
    },
    /// The agent has begun a turn by itself in that conversation.
    Unprompted,
    /// The next piece of the reply.
    Text(String),
    /// The next piece of the agent's reasoning.
    Reasoning(String),
    /// A remark from the gateway, or on a question of the agent's that was declined.
    Status(String),
    /// The agent has called a tool, on the server or here.
    ToolStarted {
        /// The tool.
        name: String,
        /// What it was given, in brief.
        context: String,
    },
    /// A tool has returned.
    ToolFinished {
        /// The tool.
        name: String,
        /// A summary of its result, or its error.
        outcome: Result<String, String>,
    },
    /// What a tool has changed on the server, as a unified diff. It may hold colour codes.
    Diff(String),
    /// The agent has made something.
    Artifact {
        /// What it is called.
        title: String,
        /// Its URL, or its path on the server.
        place: Option<String>,
    },
    /// The agent waits for [`Chat::respond`](super::Chat::respond). Only with
    /// [`Conversation::questions`](super::Conversation::questions).
    Asked(AgentQuestion),
    /// That question no longer takes an answer.
    Withdrawn(AskId),
    /// The result of a [`Chat::request`](super::Chat::request). Every request gets exactly one.
    Answered(RequestId, Result<Value, RequestError>),
    /// The result of a [`Chat::command`](super::Chat::command). Every command gets exactly one.
    Commanded(Result<Commanded, RequestError>),
    /// Gateway events, each a line of JSON: `{"type", "session_id"?, "payload"?}`. No line feed follows the last.
    ///
    /// Only with [`Conversation::json`](super::Conversation::json), and then in place of the text, reasoning and tool events.
    Json(String),
    /// The turn is over. Every turn gets exactly one of these.
    Ended(Result<(), TurnError>),
}

/// The id under which the server stores a conversation. It outlives the socket, unlike a gateway's live id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConversationId(pub String);

/// Why a turn did not finish.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TurnError {
    /// The agent or its model failed.
    #[error("{0}")]
    Failed(String),
    /// The agent could not be started, or has gone.
    #[error("the agent is not available: {0}")]
    Gateway(String),
    /// It was interrupted.
    #[error("the turn was interrupted")]
    Interrupted,
    /// There was no connection to send the prompt on.
    #[error("the prompt was not sent, as there is no connection")]
    NotSent,
    /// The gateway refused the attachment with this name, for this reason.
    #[error("{0} could not be attached, so the prompt was not sent: {1}")]
    NotAttached(String, String),
    /// The connection ended during the turn, for this reason if it was not asked to.
    #[error("the turn was cut off{}", .0.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default())]
    CutOff(Option<Failure>),
    /// The relay answers, but nothing more comes from the agent.
    #[error(
        "the relay has stopped forwarding the agent's messages, as it does after one of more than 64 KiB; \
         the reply may be incomplete"
    )]
    Stalled,
    /// The same happens to the message that resumes this conversation, which holds all of its text.
    #[error("conversation {} is over 64 KiB, and this relay cannot resume one so long", .0.0)]
    TooLong(ConversationId),
    /// The relay refused a turn on its `chat` channel, in these words, before any of it came.
    #[error("this relay cannot provide typed chat: {0}")]
    NoTypedStream(String),
    /// The agent said nothing for this long.
    #[error("the agent said nothing for {} s", .0.as_secs())]
    TimedOut(Duration),
}

/// Why a prompt was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PromptError {
    /// A turn is under way.
    #[error("a turn is already under way")]
    Busy,
    /// The prompt does not fit in one message.
    #[error(
        "the prompt is larger than the 4 MiB that a relay accepts; let the agent read it from a file instead"
    )]
    TooLarge,
    /// The typed stream has no way to send one.
    #[error("typed chat takes no attachments")]
    NoAttachments,
}
