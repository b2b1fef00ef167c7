//! Times as people read them: `12s`, `5m`, `2h`, `29d`.

use std::time::SystemTime;

pub(crate) fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

/// How long ago the moment `epoch_seconds` was.
pub(crate) fn since(epoch_seconds: u64) -> String {
    span(now() - epoch_seconds as f64)
}

pub(crate) fn expiry(epoch_seconds: Option<f64>) -> String {
    match epoch_seconds.map(|at| at - now()) {
        None => "never".into(),
        Some(left) if left <= 0.0 => "expired".into(),
        Some(left) => format!("in {}", span(left)),
    }
}

pub(crate) fn span(seconds: f64) -> String {
    match seconds as u64 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
