//! The wordmark.

use std::io::{self, IsTerminal};

use serde_json::json;

use crate::context::Context;
use crate::failure::Result;
use crate::terminal::{Palette, Style};

const WORDMARK: &str = "\
╷ ╷┌─╴┌─┐┌┬┐┌─╴┌─┐   ┌─┐┌─╴╷  ┌─┐╷ ╷
├─┤├╴ ├┬┘│││├╴ └─┐   ├┬┘├╴ │  ├─┤└┬┘
╵ ╵└─╴╵└╴╵ ╵└─╴└─┘   ╵└╴└─╴└─╴╵ ╵ ╵";
const TAGLINE: &str = "Hands on this machine for a Hermes agent on a server.";

pub(crate) fn print(context: &Context) -> Result {
    if context.options.json {
        return context.terminal.print_json(&json!({ "wordmark": WORDMARK, "tagline": TAGLINE }));
    }
    context.terminal.print(&logo(context.terminal.out))
}

fn logo(palette: Palette) -> String {
    format!("{}\n{}\n", palette.paint(Style::Accent, WORDMARK), palette.paint(Style::Faint, TAGLINE))
}

/// The logo as a heading, which is left out of piped and colourless output.
pub(crate) fn heading(palette: Palette) -> String {
    if palette.has_colour() && io::stdout().is_terminal() { logo(palette) + "\n" } else { String::new() }
}
