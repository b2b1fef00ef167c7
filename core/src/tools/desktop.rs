//! Tools for the clipboard and the screen.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::{Args, Tool, ToolError};
use crate::access::Gate;
use crate::plan::{Change, Effect, Place};

/// The most text that goes to or from the clipboard, in bytes.
pub const CLIPBOARD_BYTES: usize = 10 << 20;

/// Reads the text on the clipboard.
#[derive(Clone, Copy, Debug)]
pub struct ClipboardRead;

impl Tool for ClipboardRead {
    const NAME: &str = "desktop_clipboard_read";
    const ACTION: &str = "Read clipboard";
    const GATE: Gate = Gate::Screen;
    const LOGGED: &[&str] = &["format"];

    fn parse(_: &Args) -> Result<Self, ToolError> {
        Ok(Self)
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::ReadClipboard]
    }
}

/// Puts text on the clipboard.
#[derive(Clone, Debug)]
pub struct ClipboardWrite {
    /// The text. Empty text clears the clipboard.
    pub content: Arc<str>,
}

impl Tool for ClipboardWrite {
    const NAME: &str = "desktop_clipboard_write";
    const ACTION: &str = "Write clipboard";
    const GATE: Gate = Gate::Screen;
    const LOGGED: &[&str] = &["wrote"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        // The product's user guide calls it `text`.
        let name =
            if args.raw("content").is_none() && args.raw("text").is_some() { "text" } else { "content" };
        let content: Arc<str> = args.required(name)?;
        match content.len() {
            ..=CLIPBOARD_BYTES => Ok(Self { content }),
            size => Err(ToolError(format!("content too large ({size} bytes > {CLIPBOARD_BYTES} limit)"))),
        }
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::WriteClipboard(self.content.clone())]
    }
}

/// Captures the screen as a PNG.
#[derive(Clone, Debug)]
pub struct Screenshot {
    /// What to capture.
    pub display: Monitors,
    /// A file to put the image in, in place of the reply.
    pub save_to: Option<Place>,
}

/// A part of the desktop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Monitors {
    /// Every monitor, in one image.
    All,
    /// The monitor with this index. The primary one is 0.
    One(usize),
}

impl Tool for Screenshot {
    const NAME: &str = "desktop_screenshot";
    const ACTION: &str = "Take screenshot";
    const GATE: Gate = Gate::Screen;
    const LOGGED: &[&str] = &["format", "size_bytes", "width", "height", "scale", "display", "saved_path"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        Ok(Self { display: Monitors::of(args, Monitors::All)?, save_to: args.optional_place("save_to")? })
    }

    fn effects(&self) -> Vec<Effect> {
        let write = self.save_to.clone().map(|place| Effect::Write(place, Change::Generated));
        [Effect::SeeScreen].into_iter().chain(write).collect()
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        vec![("display", self.display.to_string())]
    }
}

impl Monitors {
    /// The `display` argument.
    pub(crate) fn of(args: &Args, default: Self) -> Result<Self, ToolError> {
        args.raw("display").map_or(Some(default), Self::parse).ok_or_else(|| {
            ToolError(format!("{}: use \"all\", \"primary\" or a monitor's index", Args::invalid("display")))
        })
    }

    fn parse(value: &Value) -> Option<Self> {
        let word = match value {
            Value::String(word) => word.trim().to_ascii_lowercase(),
            // A float prints a whole number with no fraction, so `1.0` is monitor 1.
            number => number.as_f64()?.to_string(),
        };
        match word.as_str() {
            "" | "all" | "virtual" | "full" | "-1" => Some(Self::All),
            "primary" | "main" => Some(Self::One(0)),
            index => index.parse().ok().map(Self::One),
        }
    }
}

impl fmt::Display for Monitors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all"),
            Self::One(index) => index.fmt(f),
        }
    }
}
