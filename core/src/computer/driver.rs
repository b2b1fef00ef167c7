//! What is asked of the CUA driver, a third party's program, and how its answers are read.

use std::fmt;

use serde_json::{Value, json};

use super::warrant::ELEMENTS;
use super::{Gesture, Window};
use crate::{limits, text};

/// The oldest release that works, and the one that is installed.
pub const MINIMUM: Version = Version([0, 20, 0]);
/// The longest message or probe output, in bytes.
pub const MESSAGE: usize = 4 << 20;
/// The tool that shows the driver's own pointer. A driver may lack it.
pub const CURSOR_TOOL: &str = "set_agent_cursor_enabled";

const PROTOCOL: &str = "2025-06-18";
const TOOLS: &str =
    "health_report start_session end_session list_windows get_window_state click set_value press_key scroll";
const FLAGS: [(&str, &str); 3] = [
    ("mcp", "--socket --grant"),
    ("serve", "--socket --permission-mode --capability-manifest --approve-capability-manifest --embedded"),
    ("stop", "--socket"),
];

/// A release's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version([u32; 3]);

impl Version {
    /// The first `X.Y.Z` in `text`.
    pub fn find(text: &str) -> Option<Self> {
        text.split(|c: char| !c.is_ascii_digit() && c != '.').find_map(|word| {
            let numbers: Vec<u32> = word.split('.').map_while(|part| part.parse().ok()).collect();
            numbers.first_chunk().copied().map(Self)
        })
    }

    /// The one in a JSON string.
    pub fn of(value: &Value) -> Option<Self> {
        Self::find(value.as_str()?)
    }

    /// The name of its release.
    pub fn tag(self) -> String {
        format!("cua-driver-rs-v{self}")
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self([major, minor, patch]) = self;
        write!(f, "{major}.{minor}.{patch}")
    }
}

/// What a driver says of itself.
pub struct Manifest {
    /// Where it believes that it is.
    pub path: String,
    /// The arguments that make it speak on its standard streams.
    pub arguments: Vec<String>,
}

impl Manifest {
    /// Reads the output of `manifest`, from a driver that claims `version`.
    pub fn read(text: &str, version: Version) -> Result<Self, String> {
        let manifest: Value = serde_json::from_str(text).map_err(|_| "its manifest is not JSON")?;
        if manifest["schema_version"] != "1" || Version::of(&manifest["binary_version"]) != Some(version) {
            return Err("its manifest is of another schema or version".into());
        }
        let named = |list: &Value, name: &str| list.as_array()?.iter().find(|it| it["name"] == name).cloned();
        for (subcommand, flags) in FLAGS {
            let found = named(&manifest["subcommands"], subcommand).unwrap_or_default();
            if let Some(flag) = flags.split(' ').find(|flag| named(&found["args"], flag).is_none()) {
                return Err(format!("it lacks `{subcommand} {flag}`"));
            }
        }
        let arguments: Vec<String> =
            serde_json::from_value(manifest["mcp_invocation"]["args"].clone()).unwrap_or_default();
        if arguments.is_empty() || arguments.iter().any(String::is_empty) {
            return Err("its manifest does not say how to start it".into());
        }
        let loosens = ["--permission-mode", "unrestricted", "--socket"];
        if arguments.iter().any(|argument| loosens.iter().any(|word| argument.contains(word))) {
            return Err("it asks to be started with other permissions, or through a shared daemon".into());
        }
        Ok(Self { path: manifest["binary_path"].as_str().unwrap_or_default().into(), arguments })
    }
}

/// Checks the output of `list-tools`, and says whether it has [`CURSOR_TOOL`].
pub fn check_tools(listing: &str) -> Result<bool, String> {
    let has = |tool: &str| listing.lines().any(|line| line.split(':').next().map(str::trim) == Some(tool));
    TOOLS
        .split(' ')
        .find(|tool| !has(tool))
        .map_or(Ok(has(CURSOR_TOOL)), |tool| Err(format!("it lacks {tool}")))
}

/// The parameters of `initialize`.
pub fn greeting() -> Value {
    let client = json!({ "name": "hermes-relay-desktop", "version": "1" });
    json!({ "protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": client })
}

/// Whether `initialize` was answered by the program that was checked.
pub fn greets_as(reply: &Value, version: Version) -> bool {
    reply["protocolVersion"] == PROTOCOL && Version::of(&reply["serverInfo"]["version"]) == Some(version)
}

/// What a `tools/call` returned, or `None` if it failed. A failure's text can quote the screen.
pub fn content(mut reply: Value) -> Option<Value> {
    if !reply.is_object() || reply["isError"] == true {
        return None;
    }
    let structured = reply["structuredContent"].take();
    let item = |kind: &str| reply["content"].as_array()?.iter().find(|item| item["type"] == kind);
    let from_text = || serde_json::from_str(item("text")?["text"].as_str()?).ok().filter(Value::is_object);
    let mut content = Some(structured).filter(Value::is_object).or_else(from_text).unwrap_or(json!({}));
    if let Some(image) = item("image") {
        content["screenshot_base64"] = image["data"].clone();
    }
    Some(content)
}

/// The windows of `pid` in the answer to `list_windows`.
pub fn windows(listing: &Value, pid: u32) -> Option<Vec<Window>> {
    let window = |found: &Value| {
        // Cutting a name short could cut off what makes it sensitive, so such a window is left out.
        let name = |key: &str| {
            let name = found[key].as_str().unwrap_or_default();
            (name.len() <= 16 * limits::NAME).then(|| name.to_owned())
        };
        Some(Window {
            id: Some(found["window_id"].as_u64().filter(|_| found["pid"].is_null() || found["pid"] == pid)?),
            pid: Some(pid),
            app: name("app_name")?,
            title: name("title")?,
            executable: name("executable")?,
        })
    };
    Some(listing["windows"].as_array()?.iter().filter_map(window).collect())
}

/// The arguments of `get_window_state`.
pub fn state_request(window: &Window, session: &str, query: Option<&str>, picture: bool) -> Value {
    let mut request = json!({
        "pid": window.pid, "window_id": window.id, "session": session,
        "include_screenshot": picture, "max_elements": ELEMENTS, "max_depth": 20,
    });
    if let Some(query) = query {
        request["query"] = text::shorten(query, 4 * limits::NAME).into();
    }
    request
}

/// The tool and the arguments for `gesture`. None lets the driver raise or focus a window.
pub fn gesture_request(
    gesture: &Gesture,
    window: &Window,
    session: &str,
    token: &str,
) -> (&'static str, Value) {
    let (tool, mut request) = match gesture {
        Gesture::Click => ("click", json!({ "element_token": token, "scope": "window" })),
        Gesture::SetValue(value) => ("set_value", json!({ "element_token": token, "value": value })),
        Gesture::PressKey(key) => ("press_key", json!({ "key": key, "scope": "window" })),
        Gesture::Scroll(direction, amount) => {
            ("scroll", json!({ "element_token": token, "direction": direction, "amount": amount }))
        }
    };
    (request["pid"], request["window_id"], request["session"]) =
        (json!(window.pid), json!(window.id), json!(session));
    if !matches!(gesture, Gesture::SetValue(_)) {
        request["delivery_mode"] = "background".into();
    }
    (tool, request)
}

/// `value` with none of the driver's element tokens, at any depth.
pub fn without_tokens(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_tokens).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(name, _)| !name.contains("element_token"));
            Value::Object(kept.map(|(name, value)| (name.clone(), without_tokens(value))).collect())
        }
        other => other.clone(),
    }
}

/// The SHA-256 of the installer, in lower-case hex, from the manifest of the release of `version`.
pub fn installer_digest(release: &[u8], version: Version) -> Result<String, &'static str> {
    let release = release.strip_prefix("\u{feff}".as_bytes()).unwrap_or(release);
    let release: Value = serde_json::from_slice(release).map_err(|_| "the release's manifest is not JSON")?;
    let expected = json!({
        "schemaVersion": 1, "repository": "trycua/cua", "product": "cua-driver-rs",
        "version": version.to_string(), "tag": version.tag(),
    });
    if expected.as_object().into_iter().flatten().any(|(name, value)| release[name] != *value) {
        return Err("the release's manifest is for another product or version");
    }
    let asset =
        release["assets"].as_array().into_iter().flatten().find(|asset| asset["name"] == "install.ps1");
    let is_digest = |hex: &&str| hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
    let digest = asset.and_then(|asset| asset["sha256"].as_str()).filter(is_digest);
    digest.map(str::to_ascii_lowercase).ok_or("the release's manifest has no checksum for install.ps1")
}
