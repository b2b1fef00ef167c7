//! The parameters and the result of each method, in both directions.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{Block, Id, RpcError, ToolCall, Update};

/// The parameters of a request or a notification.
pub trait Method: Serialize {
    /// Its name on the wire.
    const NAME: &'static str;
}

macro_rules! methods {
    ($($name:literal => $params:ident,)*) => {
        /// A request or a notification, of either direction.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Call {
            $(#[doc = concat!("`", $name, "`")] $params($params),)*
        }

        impl Call {
            /// Its name on the wire.
            pub fn method(&self) -> &'static str {
                match self {
                    $(Self::$params(_) => $name,)*
                }
            }

            pub(super) fn parse(method: &str, params: &str) -> Result<Self, RpcError> {
                let call = match method {
                    $($name => serde_json::from_str(params).map(Self::$params),)*
                    _ => return Err(RpcError::method_not_found(method)),
                };
                call.map_err(|error| RpcError::new(RpcError::INVALID_PARAMS, format_args!("{method}: {error}")))
            }
        }

        $(impl Method for $params {
            const NAME: &'static str = $name;
        })*
    };
}

methods! {
    "initialize" => Initialize,
    "authenticate" => Authenticate,
    "session/new" => NewSession,
    "session/load" => LoadSession,
    "session/list" => ListSessions,
    "session/close" => CloseSession,
    "session/set_mode" => SetMode,
    "session/prompt" => Prompt,
    "session/cancel" => Cancel,
    "session/update" => SessionUpdate,
    "session/request_permission" => RequestPermission,
    "fs/read_text_file" => ReadTextFile,
    "$/cancel_request" => CancelRequest,
}

/// `{}`: a result with nothing to say, or a capability that is offered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Empty {}

/// The client's first request. It is answered with [`Initialized`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Initialize {
    /// The latest version that the client speaks.
    pub protocol_version: u16,
    /// What it offers the agent.
    #[serde(default, deserialize_with = "or_default")]
    pub client_capabilities: ClientCapabilities,
    /// Who it is.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
    pub client_info: Option<Implementation>,
}

/// What a client offers. The default is nothing: no files and no terminals.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClientCapabilities {
    /// Its methods on files.
    #[serde(default, deserialize_with = "or_default")]
    pub fs: FileCapabilities,
}

/// A client's methods on files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileCapabilities {
    /// It takes [`ReadTextFile`].
    #[serde(default)]
    pub read_text_file: bool,
}

/// A program at one end.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Implementation {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
}

/// The result of [`Initialize`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Initialized {
    /// The client's version if the agent speaks it, else the agent's latest.
    pub protocol_version: u16,
    /// What the agent can do.
    #[serde(default, deserialize_with = "or_default")]
    pub agent_capabilities: AgentCapabilities,
    /// Who it is.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
    pub agent_info: Option<Implementation>,
    /// The ways to sign in.
    #[serde(default, deserialize_with = "or_default")]
    pub auth_methods: Vec<AuthMethod>,
}

/// What an agent can do beyond new sessions and text prompts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentCapabilities {
    /// It takes [`LoadSession`].
    #[serde(deserialize_with = "or_default")]
    pub load_session: bool,
    /// The blocks that a prompt may hold.
    #[serde(deserialize_with = "or_default")]
    pub prompt_capabilities: PromptCapabilities,
    /// Further methods.
    #[serde(deserialize_with = "or_default")]
    pub session_capabilities: SessionCapabilities,
}

/// The blocks that a prompt may hold besides text and links.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PromptCapabilities {
    /// [`Block::Image`].
    #[serde(deserialize_with = "or_default")]
    pub image: bool,
    /// [`Block::Resource`].
    #[serde(deserialize_with = "or_default")]
    pub embedded_context: bool,
}

/// The optional methods on sessions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionCapabilities {
    /// [`ListSessions`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub list: Option<Empty>,
    /// [`CloseSession`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub close: Option<Empty>,
}

/// A way to sign in to an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuthMethod {
    /// For [`Authenticate`].
    pub id: String,
    /// What to call it.
    pub name: String,
    /// What the user has to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// Signs in. It is answered with [`Empty`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Authenticate {
    /// An [`AuthMethod::id`].
    pub method_id: String,
}

/// Starts a conversation. It is answered with [`Opened`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NewSession {
    /// The absolute path of the project.
    pub cwd: String,
    /// The MCP servers that the client would have the agent use.
    #[serde(default, deserialize_with = "or_default")]
    pub mcp_servers: Vec<Value>,
}

/// The result of [`NewSession`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Opened {
    /// The session's id.
    pub session_id: String,
}

/// Opens a stored conversation. All of it arrives as updates, and then the answer, [`Loaded`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LoadSession {
    /// The session.
    pub session_id: String,
    /// The absolute path of the project.
    pub cwd: String,
    /// As in [`NewSession`].
    #[serde(default, deserialize_with = "or_default")]
    pub mcp_servers: Vec<Value>,
}

/// The result of [`LoadSession`]. Hermes leaves out both members if, and only if, it does not know the session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Loaded {
    /// The session's modes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub modes: Option<Value>,
    /// The models to choose from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub models: Option<Value>,
}

/// Asks for stored conversations. It is answered with [`SessionList`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListSessions {
    /// Only those of this project.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// An earlier [`SessionList::next_cursor`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

/// The result of [`ListSessions`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionList {
    /// One page.
    pub sessions: Vec<SessionInfo>,
    /// Leads to the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

/// A stored conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionInfo {
    /// For [`LoadSession`].
    pub session_id: String,
    /// Its project.
    pub cwd: String,
    /// What it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// When it was last used, in ISO 8601.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated_at: Option<String>,
}

/// Cancels a session's work and frees it. It is answered with [`Empty`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CloseSession {
    /// The session.
    pub session_id: String,
}

/// Changes what the agent asks about. It is answered with [`Empty`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetMode {
    /// The session.
    pub session_id: String,
    /// One of the agent's modes.
    pub mode_id: String,
}

/// Starts a turn. It is answered with [`Prompted`] when the turn ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prompt {
    /// The session.
    pub session_id: String,
    /// What the user said and attached.
    pub prompt: Vec<Block>,
}

/// The result of [`Prompt`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prompted {
    /// Why the turn ended.
    pub stop_reason: StopReason,
}

/// Why a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    /// The agent has finished.
    EndTurn,
    /// The model's output reached its limit.
    MaxTokens,
    /// The turn called the model too often.
    MaxTurnRequests,
    /// The agent will not go on.
    Refusal,
    /// The client sent [`Cancel`].
    Cancelled,
    /// A reason of a later version.
    #[serde(other)]
    Other,
}

/// A notification that stops a session's turn. The open [`Prompt`] then ends as [`StopReason::Cancelled`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cancel {
    /// The session.
    pub session_id: String,
}

/// A notification, of either direction, that its sender no longer needs the answer to a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CancelRequest {
    /// The request.
    pub request_id: Id,
}

/// The agent's notification of progress.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionUpdate {
    /// The session.
    pub session_id: String,
    /// What happened.
    pub update: Update,
}

/// The agent's request for the user's decision. It is answered with [`Permitted`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestPermission {
    /// The session.
    pub session_id: String,
    /// What would be done. Its id need not be that of an announced call.
    pub tool_call: ToolCall,
    /// The answers on offer.
    pub options: Vec<PermissionOption>,
}

/// One answer to a [`RequestPermission`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PermissionOption {
    /// For [`Outcome::Selected`].
    pub option_id: String,
    /// Its label.
    pub name: String,
    /// What it amounts to.
    pub kind: OptionKind,
}

/// What choosing an option amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OptionKind {
    /// Yes, this time.
    AllowOnce,
    /// Yes, and for longer.
    AllowAlways,
    /// No, this time.
    RejectOnce,
    /// No, and for longer.
    RejectAlways,
    /// A kind of a later version.
    #[serde(other)]
    Other,
}

/// The result of [`RequestPermission`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Permitted {
    /// The user's decision.
    pub outcome: Outcome,
}

/// The user's decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Outcome {
    /// An option was chosen.
    Selected {
        /// Its [`PermissionOption::option_id`].
        option_id: String,
    },
    /// The turn was cancelled first.
    Cancelled,
}

/// The agent's request for a file as the editor has it, saved or not. It is answered with [`FileText`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReadTextFile {
    /// The session.
    pub session_id: String,
    /// The file's absolute path.
    pub path: String,
}

/// The result of [`ReadTextFile`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileText {
    /// The file's text.
    pub content: String,
}

/// The protocol has a reader take the default for an optional member that is null or malformed.
pub(super) fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Value::deserialize(deserializer).map(|value| T::deserialize(value).unwrap_or_default())
}
