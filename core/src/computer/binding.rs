//! Who is calling, as the relay vouches for it. Nothing here comes from the agent's arguments.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Caller;
use crate::limits;
use crate::tools::ToolError;

/// Names a control session. `None` is the one that all calls without a binding share.
pub(crate) type SessionId = Option<Arc<str>>;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub(crate) struct Binding {
    pub(super) id: Arc<str>,
    requester_device_id: String,
    target_device_id: String,
    run_id: String,
    chat_session_id: Option<String>,
    profile: Option<String>,
}

impl Binding {
    pub(super) fn read(claim: &Value, request_id: &str, device: &str) -> Result<Self, ToolError> {
        let is_name = |text: &str| {
            !text.trim().is_empty()
                && text.chars().nth(limits::NAME).is_none()
                && !text.contains(char::is_control)
        };
        let is_sound = |binding: &Self| {
            let Self { id, requester_device_id, target_device_id, run_id, chat_session_id, profile } =
                binding;
            let optional = chat_session_id.iter().chain(profile).map(String::as_str);
            [&**id, requester_device_id, target_device_id, run_id].into_iter().chain(optional).all(is_name)
                && claim["version"] == 1
                && claim["request_id"] == request_id
                && target_device_id == device
        };
        Self::deserialize(claim).ok().filter(is_sound).ok_or_else(Self::invalid)
    }

    pub(crate) fn session(&self) -> SessionId {
        Some(Arc::clone(&self.id))
    }

    pub(super) fn invalid() -> ToolError {
        ToolError::new("invalid server control_session binding")
    }

    /// The session that a `desktop.control_session_end` names, if it is meant for `device`.
    pub(crate) fn ended_by(message: &Value, device: &str) -> Option<SessionId> {
        let is_ours = message["version"] == 1 && message["target_device_id"] == device;
        message["id"].as_str().filter(|_| is_ours).map(|id| Some(id.into()))
    }

    /// The driver's name for this session, which the agent can neither choose nor reuse on another host.
    pub(super) fn driver_session(&self, host: &str) -> String {
        let chat = self.chat_session_id.as_deref().unwrap_or_default();
        let parts: [&str; 7] =
            [&self.id, &self.target_device_id, host, &self.id, &self.requester_device_id, chat, &self.run_id];
        let digest = Sha256::digest(parts.join("\0"));
        format!("hermes-{:032x}", u128::from_be_bytes(*digest.first_chunk().expect("SHA-256 gives 32 bytes")))
    }

    pub(crate) fn caller(&self) -> Caller {
        Caller {
            control_session_id: Some(self.id.to_string()),
            relay_session_id: Some(self.id.to_string()),
            requester_device_id: Some(self.requester_device_id.clone()),
            run_id: Some(self.run_id.clone()),
            target_device_id: Some(self.target_device_id.clone()),
        }
    }
}
