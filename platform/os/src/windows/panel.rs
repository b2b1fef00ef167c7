//! Windows has a notification area, and tells each window its theme.

pub(crate) fn has_tray() -> bool {
    true
}

pub(crate) fn prefers_dark() -> bool {
    false
}
