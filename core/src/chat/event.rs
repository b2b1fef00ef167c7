use std::time::Duration;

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
    /// A gateway event, as one line of JSON: `{"type", "session_id"?, "payload"?}`.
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
    /// The connection ended during the turn, for this reason if it was not asked to.
    #[error("the turn was cut off{}", .0.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default())]
    CutOff(Option<Failure>),
    /// The relay answers, but nothing more comes from the agent.
    #[error(
        "the relay has stopped forwarding the agent's messages, as it does after one of more than 64 KiB; \
         the reply may be incomplete"
    )]
    Stalled,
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
}
