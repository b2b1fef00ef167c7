/// Why the bridge, or its pairing, cannot go on. The text can hold a server's or an agent's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    /// The service answers, and not to the API that this client speaks.
    #[error("the messenger does not know the route {0} (HTTP {1})")]
    UnknownRoute(&'static str, u16),
    /// The token got HTTP 401.
    #[error("the messenger no longer accepts this agent's token")]
    Revoked,
    /// A newer poll has taken over.
    #[error("another program is receiving this agent's messages")]
    Displaced,
    /// The agent has a webhook, which excludes polling.
    #[error("this agent has a webhook, and the messenger lets nobody poll beside one")]
    Webhook,
    /// The messenger refuses the cursor, and names no safe one.
    #[error("the messenger refuses the bridge's place in its events, and offers no other: {0}")]
    Cursor(String),
    /// The pairing code expired, or its token can no longer be had.
    #[error("the pairing did not finish: {0}")]
    Lapsed(&'static str),
    /// A request failed, and was given up.
    #[error("cannot use the messenger: {0}")]
    Unavailable(String),
    /// The messenger names nobody whose messages to obey.
    #[error("the messenger does not say who owns this agent")]
    NoOwner,
    /// The agent's program never became ready.
    #[error("the agent did not start: {0}")]
    Engine(String),
}
