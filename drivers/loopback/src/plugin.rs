//! What stands between the agent and the relay: its `desktop_*` tool functions.

use serde_json::{Value, json};

use crate::desktop;
use crate::host::Host;

/// Sends the arguments as they are, and gives the reply or the relay's error.
pub(crate) fn forward(host: &Host, tool: &str, args: &Value) -> Value {
    desktop::call(host, tool, args.to_string().as_bytes())
        .unwrap_or_else(|error| json!({"ok": false, "error": error.to_string()}))
}

/// Calls a tool as the real plugin does, which knows fewer arguments than a client may.
pub(crate) fn invoke(host: &Host, tool: &str, args: &Value) -> Value {
    // A null default is not sent.
    let (required, optional): (&[&str], _) = match tool {
        "desktop_health" => return host.state().desktops.health(),
        "desktop_read_file" => (&["path"], json!({"max_bytes": 1_000_000})),
        "desktop_write_file" => (&["path", "content"], json!({"create_dirs": false})),
        "desktop_patch" => (&["path", "patch"], json!({})),
        "desktop_search_files" => (&["pattern"], json!({"max_results": 100, "cwd": null})),
        "desktop_terminal" => (&["command"], json!({"timeout": 30, "cwd": null})),
        _ => return forward(host, tool, args),
    };
    let reply = match bind(args, required, optional) {
        Ok(args) => forward(host, tool, &args),
        Err(problem) => return json!({"error": format!("[TOOL_ERROR] TypeError: {tool}() {problem}")}),
    };
    match reply.get("error") {
        Some(error) if tool == "desktop_read_file" => json!({"error": error}),
        _ => reply,
    }
}

/// Matches arguments to parameters as a Python call would.
fn bind(args: &Value, required: &[&str], mut bound: Value) -> Result<Value, String> {
    for (name, value) in args.as_object().into_iter().flatten() {
        let selects_device = matches!(name.as_str(), "device" | "device_id");
        if !selects_device && !required.contains(&name.as_str()) && bound.get(name).is_none() {
            return Err(format!("has no argument '{name}'"));
        }
        bound[name] = value.clone();
    }
    if let Some(name) = required.iter().find(|name| bound.get(name).is_none()) {
        return Err(format!("needs the argument '{name}'"));
    }
    if let Some(bound) = bound.as_object_mut() {
        bound.retain(|_, value| !value.is_null());
    }
    Ok(bound)
}
