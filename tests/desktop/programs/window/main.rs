//! A white text field in a window of its own: `test-window TITLE X Y WIDTH HEIGHT [managed]`.
//!
//! It prints one JSON object whenever something happens: `shown`, a `button` with its place on the desktop,
//! or its `text`. Enter retitles it `Password`, as a page that has moved on to a login would. A managed one
//! has a frame, and also prints its new `bounds`. On X11, one titled `Fixed` cannot be resized.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "it reports to a test, and fails by panicking")]

#[cfg_attr(windows, path = "win32.rs")]
#[cfg_attr(unix, path = "x11.rs")]
mod system;

const TITLE_AFTER_ENTER: &str = "Password";

fn main() {
    let words: Vec<String> = std::env::args().skip(1).collect();
    system::run(&words[0], [1, 2, 3, 4].map(|at| words[at].parse().unwrap()), words.len() > 5);
}
