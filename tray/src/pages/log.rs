use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use egui::Ui;
use hermes_relay_store::Store;
use serde_json::Value;

use super::fetched;
use crate::look::PADDING;
use crate::look::icon::Icon;
use crate::model::Model;
use crate::panel::Page;
use crate::task::{Problem, Task};
use crate::widgets::{Button, Listing, button_row, empty, group, note};
use crate::wording;

/// How much of a log's end is shown, in bytes.
const TAIL: u64 = 64 * 1024;

pub(super) struct Log {
    title: &'static str,
    place: fn(&Store) -> &Path,
    read: Task<(PathBuf, String, Listing)>,
}

impl Log {
    pub(super) fn daemon(model: &Model) -> Self {
        Self::new(model, "Daemon log", Store::daemon_log_path)
    }

    pub(super) fn tray(model: &Model) -> Self {
        Self::new(model, "UI log", Store::tray_log_path)
    }

    fn new(model: &Model, title: &'static str, place: fn(&Store) -> &Path) -> Self {
        let read = model.task(move |app| {
            let path = place(app.store());
            let text = tail(path)
                .map_err(|error| Problem::new(format!("cannot read {}: {error}", path.display())))?;
            let listing = Listing::marked(&text.lines().rev().map(readable).collect::<Vec<_>>());
            Ok((path.into(), text, listing))
        });
        Self { title, place, read }
    }
}

impl Page for Log {
    fn title(&self, _: &Model) -> String {
        self.title.into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        let Some((path, text, listing)) = fetched(ui, &mut self.read, "Reading…", "The log cannot be read")
        else {
            return;
        };
        let [refresh, copy] =
            button_row(ui, [Button::new("Refresh"), Button::new("Copy").enabled(!text.is_empty())]);
        ui.add_space(PADDING);
        note(ui, &format!("Newest first, from {}", path.display()));
        if text.is_empty() {
            empty(ui, Icon::LIST, "The log is empty", "Nothing has been written to it yet.");
        } else {
            group(ui, |ui| listing.show(ui));
        }
        if copy {
            ui.ctx().copy_text(hermes_relay_core::text::prose(text).into());
        }
        if refresh {
            *self = Self::new(model, self.title, self.place);
        }
    }
}

/// A line's time, and the rest of it without the JSON around that.
fn readable(line: &str) -> (String, String) {
    let Ok(Value::Object(mut fields)) = serde_json::from_str(line) else {
        return (String::new(), line.into());
    };
    let time = fields.shift_remove("ts").and_then(|ts| match ts {
        Value::String(iso) => Some(iso.parse::<jiff::Timestamp>().ok()?.as_millisecond().unsigned_abs()),
        ms => ms.as_u64(),
    });
    let words = fields.iter().filter_map(|(key, value)| match (key.as_str(), value) {
        ("level", Value::String(level)) if level == "info" => None,
        ("level" | "event", Value::String(text)) => Some(text.clone()),
        (_, Value::Array(items)) => Some(format!("{key}: {}", items.len())),
        (_, Value::String(text)) => Some(format!("{key}: {text}")),
        _ => Some(format!("{key}: {value}")),
    });
    (time.map(wording::clock).unwrap_or_default(), words.collect::<Vec<_>>().join("\n  "))
}

/// Its last whole lines.
fn tail(path: &Path) -> io::Result<String> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
        file => file?,
    };
    let (start, mut bytes) = (file.metadata()?.len().saturating_sub(TAIL), Vec::new());
    file.seek(SeekFrom::Start(start))?;
    file.take(TAIL).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.split_once('\n').filter(|_| start > 0).map_or(&*text, |(_, whole)| whole).into())
}
