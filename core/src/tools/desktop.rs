//! Tools for the clipboard and the screen.
