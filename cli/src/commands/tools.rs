use clap::Args;
use hermes_relay_core::text;
use serde_json::{Value, json};

use super::chat::sign_in;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::terminal::Style;

#[derive(Args)]
pub(crate) struct Toolsets {
    /// Pair with this code first [env: HERMES_RELAY_CODE]
    #[arg(long)]
    code: Option<String>,
    /// List each toolset's tools
    #[arg(long)]
    verbose: bool,
}

pub(super) fn run(context: &Context, arguments: Toolsets) -> Result {
    let pairing = sign_in(context, arguments.code)?;
    let result = context.app.ask_gateway(&pairing, "tools.list", json!({}))?;
    let toolsets =
        result["toolsets"].as_array().ok_or_else(|| Failure::new("the host's answer lists no toolsets"))?;
    let terminal = context.terminal;
    if context.options.json {
        return terminal.print_json(&result["toolsets"]);
    }
    let version = context.app.store().session(&pairing.host)?.and_then(|session| session.server_version);
    let is_on = |toolset: &Value| toolset["enabled"] == true;
    let mut out = format!(
        "Server: {}\nVersion: {}\nToolsets: {} ({} enabled)\n\n",
        text::line(pairing.host.as_str()),
        text::line(version.as_deref().unwrap_or("unknown")),
        toolsets.len(),
        toolsets.iter().filter(|toolset| is_on(toolset)).count(),
    );
    let word = |value: &Value| text::line(value.as_str().unwrap_or_default()).into_owned();
    let width = toolsets.iter().map(|toolset| word(&toolset["name"]).chars().count()).max().unwrap_or(0);
    for toolset in toolsets {
        let tools = toolset["tools"].as_array().map_or(&[][..], Vec::as_slice);
        let count = toolset["tool_count"].as_u64().unwrap_or(tools.len() as u64);
        let (style, mark) = if is_on(toolset) { (Style::Good, "●") } else { (Style::Faint, "○") };
        let (name, description) = (word(&toolset["name"]), word(&toolset["description"]));
        out += &format!("{} {name:<width$} {count:>3}  {description}\n", terminal.out.paint(style, mark));
        for tool in tools.iter().filter(|_| arguments.verbose) {
            // Stock gateways list names, and the maintainers' fork lists objects.
            let line =
                format!("    {} {}", word(tool.get("name").unwrap_or(tool)), word(&tool["description"]));
            out += &(terminal.out.paint(Style::Faint, line.trim_end()) + "\n");
        }
    }
    terminal.print(&out)
}
