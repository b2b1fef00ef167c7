//! Desktop notifications.

use std::io;

use crate::sys;

/// Shows a notification with both texts exactly as given, and waits a few seconds at most.
///
/// It fails where there is no desktop, so it must never be the only way that the user is told. Other users
/// of the machine can briefly see the texts in the list of processes.
pub fn show(title: &str, body: &str) -> io::Result<()> {
    sys::notification::show(title, body)
}
