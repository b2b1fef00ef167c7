//! The tool that opens the user's editor.
