//! How times, sizes and entries of the audit log read.

use hermes_relay_core::audit::Entry;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

pub(crate) fn now_ms() -> u64 {
    Timestamp::now().as_millisecond().unsigned_abs()
}

/// The time of day. It is no age, because an age would have to be drawn again as it grows.
pub(crate) fn clock(epoch_ms: u64) -> String {
    local(epoch_ms).strftime("%H:%M").to_string()
}

pub(crate) fn day(epoch_ms: u64) -> String {
    let (then, today) = (local(epoch_ms).date(), local(now_ms()).date());
    match then {
        _ if then == today => "Today".into(),
        _ if today.yesterday().is_ok_and(|yesterday| yesterday == then) => "Yesterday".into(),
        _ => then.strftime("%-d %b %Y").to_string(),
    }
}

pub(crate) fn moment(epoch_ms: u64) -> String {
    format!("{}, {}", day(epoch_ms), clock(epoch_ms))
}

pub(crate) fn expiry(epoch_seconds: Option<f64>) -> String {
    match epoch_seconds.map(|seconds| (seconds * 1000.0) as u64) {
        None => "Never".into(),
        Some(at) if at <= now_ms() => format!("Expired: {}", moment(at)),
        Some(at) => moment(at),
    }
}

fn local(epoch_ms: u64) -> ZonedDateTime {
    let at = i64::try_from(epoch_ms).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
    at.unwrap_or(Timestamp::MAX).to_zoned_datetime(TimeZone::system())
}

pub(crate) fn duration(ms: u64) -> String {
    if ms < 1000 { format!("{ms} ms") } else { format!("{:.1} s", ms as f64 / 1000.0) }
}

pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{} kB", bytes.div_ceil(1000)),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// `1 rule`, `2 rules`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// With a capital, unless it starts with an address or a path.
pub(crate) fn sentence(words: &str) -> String {
    let first = words.split(' ').next().unwrap_or_default().trim_end_matches([':', ',']);
    match words.split_at_checked(1) {
        Some((initial, rest)) if first.chars().all(char::is_alphabetic) => initial.to_uppercase() + rest,
        _ => words.into(),
    }
}

/// A tool's name on the wire, or an event's, as a title.
pub(crate) fn title(tool: &str) -> String {
    let tool = match tool {
        "grant.resolve" => "request.answered",
        "host.pair" => "host.paired",
        "host.select" => "host.selected",
        "host.rename" => "host.renamed",
        "host.forget" => "host.forgotten",
        "activity.clear" => "activity.cleared",
        tool => tool,
    };
    let words = tool.trim_start_matches("desktop_").split(['_', '.']).map(|word| match word {
        "terminal" => "terminal command",
        "powershell" => "PowerShell script",
        "adb" => "ADB",
        "usb" => "USB",
        "pid" => "process",
        word => word,
    });
    sentence(&words.collect::<Vec<_>>().join(" "))
}

/// The first argument of a preview, without its name: the command or the path.
pub(crate) fn subject(preview: &str) -> &str {
    let value = preview.split_once('=').map_or(preview, |(_, value)| value);
    value.rsplit_once(" cwd=").map_or(value, |(first, _)| first)
}

/// The exit status of a command that ran and failed.
pub(crate) fn failing_exit(entry: &Entry) -> Option<i64> {
    entry.outcome.exit_code.filter(|&code| entry.ok && code != 0)
}
