//! Tells the tool service where the user is working.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use hermes_relay_core::hints::{ActiveEditor, Hint};

use crate::error::spawn;
use crate::{active_editor, workspace};

/// Starting programs would take the processor from a conversation that is just starting.
const HEAD_START: Duration = Duration::from_millis(200);
/// Neither tmux nor an editor announces a change, so `--watch-editor` has to look.
const WATCH: Duration = Duration::from_secs(5);

/// Sends hints from a thread of its own, until it is dropped.
pub(crate) struct Informant {
    _alive: mpsc::Sender<()>,
}

impl Informant {
    pub(crate) fn start(
        directory: PathBuf,
        watch_editor: bool,
        send: impl Fn(Hint) + Send + 'static,
    ) -> Self {
        let (alive, dropped) = mpsc::channel();
        let rest = move |span| dropped.recv_timeout(span) == Err(RecvTimeoutError::Timeout);
        // Nothing depends on a hint, so a thread that cannot be started is no failure.
        _ = spawn("hints", move || {
            if !rest(HEAD_START) {
                return;
            }
            send(Hint::Workspace(workspace(&directory).into()));
            let mut last = None;
            while watch_editor && (last.is_none() || rest(WATCH)) {
                let editor = active_editor();
                let undated = ActiveEditor { ts: 0, ..editor.clone() };
                if last.replace(undated.clone()) != Some(undated) {
                    send(Hint::Editor(editor));
                }
            }
        });
        Self { _alive: alive }
    }
}
