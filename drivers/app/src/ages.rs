//! Times as people read and write them: `12s`, `5m`, `2h`, `29d`.

use std::time::{Duration, SystemTime};

/// Seconds since the epoch.
pub fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

/// How long ago the moment `epoch_seconds` was.
pub fn since(epoch_seconds: u64) -> String {
    span(now() - epoch_seconds as f64)
}

/// `never`, `expired`, or such as `in 5m`.
pub fn expiry(epoch_seconds: Option<f64>) -> String {
    match epoch_seconds.map(|at| at - now()) {
        None => "never".into(),
        Some(left) if left <= 0.0 => "expired".into(),
        Some(left) => format!("in {}", span(left)),
    }
}

/// In its largest whole unit.
pub fn span(seconds: f64) -> String {
    match seconds as u64 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// Seconds, or a whole number with a unit.
pub fn parse(text: &str) -> Result<Duration, &'static str> {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];
    let scaled = units.into_iter().find_map(|(unit, seconds)| Some((text.strip_suffix(unit)?, seconds)));
    let (count, seconds) = scaled.unwrap_or((text, 1));
    let count: u32 = count.parse().map_err(|_| "give whole seconds, or a span such as 12h or 7d")?;
    Ok(Duration::from_secs(seconds) * count)
}
