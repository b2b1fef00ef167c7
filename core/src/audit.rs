//! The entries of the audit log, and what they may hold.
//!
//! Fields are logged only if they are listed, here or in [`Tool::LOGGED`](crate::tools::Tool::LOGGED).
//! File bodies, patches, stdin, environment values, clipboard text and images never are.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::computer::{Caller, Deed};
use crate::tools::Args;
use crate::{Time, limits, text};

const PREVIEW_LENGTH: usize = 120;
const PREVIEWED: [&str; 16] = [
    "app",
    "layout",
    "serial",
    "source",
    "destination",
    "apk",
    "path",
    "command",
    "script",
    "executable",
    "cmd",
    "pattern",
    "cwd",
    "pid",
    "port",
    "name",
];
const DETAILED: [&str; 24] = [
    "app",
    "args",
    "layout",
    "windows",
    "command",
    "script",
    "executable",
    "arguments",
    "cwd",
    "path",
    "source",
    "destination",
    "dest",
    "pattern",
    "serial",
    "apk",
    "pid",
    "port",
    "name",
    "job_id",
    "offset",
    "limit",
    "timeout",
    "reason",
];

/// One line of the audit log. Old entries may lack anything but `ts`, `tool` and `ok`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// When it ended, in epoch milliseconds.
    pub ts: u64,
    /// `tool.completed`, `connection.state` or `management.completed`.
    #[serde(default)]
    pub kind: String,
    /// The tool, or an event such as `host.access`.
    pub tool: String,
    /// `command`, `files`, `screen`, `input`, `devices`, `system` or `other`.
    #[serde(default)]
    pub category: String,
    /// Whether it succeeded. A command that exits with a non-zero status did.
    pub ok: bool,
    /// Whether it was cancelled or ran out of time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub aborted: bool,
    /// The relay's id for the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    /// The paired host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_url: Option<String>,
    /// From receipt to reply, approval included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What was asked.
    #[serde(flatten)]
    pub request: Request,
    /// What came of it.
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// What a call asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The control session of a computer tool's call.
    #[serde(flatten)]
    pub caller: Caller,
    /// The two most telling arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args_preview: Option<String>,
    /// The listed arguments, as JSON text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_detail: Option<String>,
    /// Whether `request_detail` was cut.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub request_truncated: bool,
    /// The plan's paths, with links followed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// Who let it run: `auto`, `grant`, `user` or `edited`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved: Option<String>,
    /// The setting that had it refused, aborted or asked about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setting: Option<String>,
}

/// What a call returned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// What a computer tool did.
    #[serde(flatten)]
    pub deed: Deed,
    /// The code with which a computer tool or an Autopilot tool refused. It is logged as the entry's error.
    #[serde(skip)]
    pub refusal: Option<String>,
    /// A command's exit status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
    /// The outcome in a few words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// A command's standard output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout: Option<String>,
    /// A command's standard error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr: Option<String>,
    /// The other listed fields of the result, and the sizes of the rest, as JSON text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result_detail: Option<String>,
    /// Why the change cannot be undone, if it cannot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo: Option<String>,
    /// Whether `stdout` was cut.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stdout_truncated: bool,
    /// Whether `stderr` was cut.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stderr_truncated: bool,
    /// Whether `result_detail` was cut.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub result_truncated: bool,
    /// A screenshot, as base64 PNG. It is never logged: the store keeps it as evidence if that is turned on.
    #[serde(skip)]
    pub screenshot: Option<String>,
    /// The name under which the screenshot was kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screenshot_evidence_id: Option<String>,
    /// `image/png`, when a screenshot was kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screenshot_mime_type: Option<String>,
    /// The screenshot's width in pixels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screenshot_width: Option<u64>,
    /// The screenshot's height in pixels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screenshot_height: Option<u64>,
}

impl Entry {
    /// A change in the daemon's connection, such as `daemon.reconnecting`.
    pub fn connection(now: Time, event: &str, host: &str, ok: bool, summary: String) -> Self {
        Self { kind: "connection.state".into(), ok, ..Self::management(now, event, Some(host), summary) }
    }

    /// Something that the user changed, such as `host.access`.
    pub fn management(now: Time, event: &str, host: Option<&str>, summary: String) -> Self {
        Self {
            ts: now.epoch_ms(),
            kind: "management.completed".into(),
            tool: event.into(),
            category: "system".into(),
            ok: true,
            host_url: host.map(Into::into),
            outcome: Outcome { summary: Some(summary), ..Outcome::default() },
            ..Self::default()
        }
    }

    /// The start of a call's entry. The router completes it when the call ends.
    pub(crate) fn call(tool: &str, request_id: &str, host: &str) -> Self {
        Self {
            kind: "tool.completed".into(),
            tool: text::shorten(tool, limits::NAME).into(),
            category: category(tool).into(),
            request_id: Some(text::shorten(request_id, limits::NAME).into()),
            host_url: Some(host.into()),
            ..Self::default()
        }
    }

    /// `ok`, `aborted` or `error`.
    pub fn status(&self) -> &'static str {
        match (self.ok, self.aborted) {
            (true, _) => "ok",
            (false, true) => "aborted",
            (false, false) => "error",
        }
    }

    /// The error, else the summary, else the arguments.
    pub fn detail(&self) -> &str {
        let candidates = [&self.error, &self.outcome.summary, &self.request.args_preview];
        candidates.into_iter().find_map(Option::as_deref).unwrap_or_default()
    }
}

impl Request {
    pub(crate) fn blame(&mut self, setting: impl ToString) {
        self.setting = Some(cut(&setting.to_string()).0);
    }

    pub(crate) fn of(args: &Args) -> Self {
        let scalars = PREVIEWED.iter().filter_map(|&name| match args.raw(name)? {
            Value::String(value) => Some(format!("{name}={}", text::shorten(value, PREVIEW_LENGTH))),
            Value::Number(value) => Some(format!("{name}={value}")),
            _ => None,
        });
        let preview = scalars.take(2).collect::<Vec<_>>().join(" ");
        let listed = DETAILED.iter().filter_map(|&name| Some((name.to_owned(), args.raw(name)?.clone())));
        let (detail, request_truncated) = cut_json(listed.collect());
        Self {
            args_preview: Some(text::shorten(&preview, PREVIEW_LENGTH).into()),
            request_detail: Some(detail),
            request_truncated,
            ..Self::default()
        }
    }
}

impl Outcome {
    /// An Autopilot tool gives its refusal as a result.
    pub(crate) fn of_autopilot(result: &Value, logged: &[&str]) -> Self {
        let refusal = result["error"].as_str().filter(|_| result["ok"] == false).map(Into::into);
        Self { refusal, ..Self::of(result, logged, false) }
    }

    pub(crate) fn of(result: &Value, logged: &[&str], is_screenshot: bool) -> Self {
        let mut outcome = Self::default();
        let mut detail = Map::new();
        let Value::Object(fields) = result else {
            detail.extend(size_of("result", result));
            outcome.result_detail = Some(cut_json(detail).0);
            return outcome;
        };
        for (name, value) in fields {
            match (name.as_str(), value) {
                ("undo", Value::String(text)) => outcome.undo = Some(cut(text).0),
                _ if !logged.contains(&name.as_str()) => detail.extend(size_of(name, value)),
                ("stdout", Value::String(text)) => {
                    (outcome.stdout, outcome.stdout_truncated) = some(cut(text))
                }
                ("stderr", Value::String(text)) => {
                    (outcome.stderr, outcome.stderr_truncated) = some(cut(text))
                }
                _ => detail.extend([(name.clone(), value.clone())]),
            }
        }
        outcome.exit_code = detail.get("exit_code").and_then(Value::as_i64);
        let path = || detail.get("path")?.as_str().map(String::from);
        let pid = || Some(format!("pid {}", detail.get("pid")?.as_u64()?));
        let first_line = || Some(text::shorten(outcome.stdout.as_ref()?.lines().next()?, 80).into());
        outcome.summary = outcome
            .exit_code
            .map(|code| format!("exit {code}"))
            .or_else(path)
            .or_else(pid)
            .or_else(first_line);
        (outcome.result_detail, outcome.result_truncated) = some(cut_json(detail));
        if is_screenshot {
            outcome.screenshot = result["bytes_base64"].as_str().map(String::from);
            outcome.screenshot_width = result["width"].as_u64();
            outcome.screenshot_height = result["height"].as_u64();
        }
        outcome
    }
}

/// At most [`limits::AUDIT_DETAIL`] bytes of `text`, and whether that is less than all of it.
pub(crate) fn cut(text: &str) -> (String, bool) {
    const MARKER: &str = "\n[truncated]";
    if text.len() <= limits::AUDIT_DETAIL {
        return (text.into(), false);
    }
    (format!("{}{MARKER}", &text[..text.floor_char_boundary(limits::AUDIT_DETAIL - MARKER.len())]), true)
}

fn cut_json(fields: Map<String, Value>) -> (String, bool) {
    cut(&serde_json::to_string_pretty(&fields).expect("a JSON map serialises"))
}

fn some((text, was_cut): (String, bool)) -> (Option<String>, bool) {
    (Some(text), was_cut)
}

fn size_of(name: &str, value: &Value) -> Option<(String, Value)> {
    match value {
        Value::String(text) => Some((format!("{name}_bytes"), text.len().into())),
        Value::Array(items) => Some((format!("{name}_count"), items.len().into())),
        _ => None,
    }
}

fn category(tool: &str) -> &'static str {
    const BY_NAME: [(&[&str], &str); 6] = [
        (&["adb", "usb"], "devices"),
        (&["screen", "surface", "autopilot", "layout_windows", "launch_app"], "screen"),
        (&["computer_", "mouse", "keyboard"], "input"),
        (&["file", "directory", "patch"], "files"),
        (&["shell", "terminal", "job"], "command"),
        (&["daemon", "connect"], "system"),
    ];
    let found = BY_NAME.iter().find(|(words, _)| words.iter().any(|word| tool.contains(word)));
    found.map_or("other", |(_, category)| category)
}
