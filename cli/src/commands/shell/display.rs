//! The screen, shared between the session's output and what this program has to say.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use hermes_relay_app::{Order, ShellHandle};
use hermes_relay_core::terminal::Modes;
use hermes_relay_core::text;
use hermes_relay_os::raw::{self, Console, Mode};

use crate::failure::{Result, trying};
use crate::terminal::{Style, Terminal};

/// How long a notice covers the bottom row.
const NOTICE: Duration = Duration::from_secs(4);
/// How long tmux takes to draw the screen, for a new client or after a typed command, with room to spare.
const FIRST_PAINT: Duration = Duration::from_millis(750);
/// With this much output held back behind a question, the session waits too.
const HELD: usize = 16 << 20;

pub(super) struct Display {
    pub(super) console: Console,
    terminal: Terminal,
    shell: ShellHandle,
    state: Mutex<State>,
    returned: Condvar,
}

#[derive(Default)]
struct State {
    owner: Owner,
    modes: Modes,
    /// What says that the link is down, while it is.
    outage: Option<String>,
    /// When the notice on the bottom row has been there long enough.
    notice_until: Option<Instant>,
}

#[derive(Default)]
enum Owner {
    /// The terminal is as it was found: before the session, and after it.
    #[default]
    User,
    Session,
    /// A question is open, and this output waits.
    Question(String),
}

impl Display {
    pub(super) fn new(terminal: Terminal, shell: ShellHandle) -> Result<Arc<Self>> {
        let console = Console::open().map_err(trying("use the terminal"))?;
        let (state, returned) = Default::default();
        Ok(Arc::new(Self { console, terminal, shell, state, returned }))
    }

    /// Gives the screen and the keyboard to the session.
    pub(super) fn begin(&self) -> Result {
        self.state().owner = Owner::Session;
        self.console.set_mode(Mode::Raw).map_err(trying("put the terminal in raw mode"))
    }

    pub(super) fn output(&self, output: &str) {
        let is_full = |state: &mut State| matches!(&state.owner, Owner::Question(held) if held.len() > HELD);
        let mut state =
            self.returned.wait_while(self.state(), is_full).unwrap_or_else(PoisonError::into_inner);
        self.pass(&mut state, output);
    }

    /// Says something. Over a full-screen program it covers the bottom row for a moment, and is then painted over.
    pub(super) fn notice(self: &Arc<Self>, line: &str) {
        let mut state = self.state();
        if self.draw(&state, line) && state.notice_until.replace(Instant::now() + NOTICE).is_none() {
            let this = Arc::clone(self);
            thread::spawn(move || {
                while let Some(left) = this.expire_notice() {
                    thread::sleep(left);
                }
            });
        }
    }

    /// Like [`notice`](Self::notice), once tmux has drawn the screen that would wipe it out.
    pub(super) fn announce(self: &Arc<Self>, line: String) {
        let this = Arc::clone(self);
        thread::spawn(move || {
            thread::sleep(FIRST_PAINT);
            this.notice(&line);
        });
    }

    /// During an outage its line says so already.
    pub(super) fn keys_dropped(self: &Arc<Self>) {
        if self.state().outage.is_none() {
            self.notice("Some input was dropped: more than 64 MiB was waiting.");
        }
    }

    /// Says that the link is down, until [`restored`](Self::restored).
    pub(super) fn outage(&self, line: String) {
        let mut state = self.state();
        if state.outage.as_ref() != Some(&line) {
            self.draw(&state, &line);
            state.outage = Some(line);
        }
    }

    /// A new tmux client is about to set the terminal up from the start.
    pub(super) fn restored(&self) {
        let mut state = self.state();
        state.outage = None;
        match &mut state.owner {
            Owner::Question(held) => held.clear(),
            _ => self.write(&state.modes.undo()),
        }
        state.modes = Modes::default();
    }

    /// Runs `ask` on the user's own screen, in lines, and then goes back to the session.
    pub(super) fn aside<T>(&self, ask: impl FnOnce() -> T) -> Option<T> {
        let mut state = self.state();
        let Owner::Session = state.owner else { return None };
        self.console.set_mode(Mode::Question).ok()?;
        self.write(&(state.modes.undo() + "\n"));
        state.owner = Owner::Question(String::new());
        drop(state);

        let answer = ask();

        let mut state = self.state();
        if let Owner::Question(held) = std::mem::take(&mut state.owner) {
            state.owner = Owner::Session;
            _ = self.console.set_mode(Mode::Raw);
            self.write(&state.modes.redo());
            self.pass(&mut state, &held);
            self.uncover(&state);
        }
        self.returned.notify_all();
        Some(answer)
    }

    /// Puts the terminal back as it was found. Nothing of the session is shown after this.
    pub(super) fn end(&self) {
        // First and with no lock, so that it happens even while a write is stuck.
        _ = self.console.set_mode(Mode::Original);
        let mut state = self.state();
        if let Owner::Session = std::mem::take(&mut state.owner) {
            _ = self.console.set_mode(Mode::Original);
            self.write(&(state.modes.undo() + if state.modes.is_full_screen() { "" } else { "\n" }));
        }
        self.returned.notify_all();
    }

    /// Like [`end`](Self::end), and does not wait for a terminal that has stopped taking output.
    pub(super) fn end_soon(self: &Arc<Self>) {
        let this = Arc::clone(self);
        thread::spawn(move || this.end());
    }

    fn pass(&self, state: &mut State, output: &str) {
        match &mut state.owner {
            Owner::Session => {
                self.write(output);
                state.modes.observe(output);
            }
            Owner::Question(held) => held.push_str(output),
            Owner::User => {}
        }
    }

    /// Returns whether that covered part of the session's screen.
    fn draw(&self, state: &State, line: &str) -> bool {
        let line = format!("[shell] {}", text::line(line));
        let covers = matches!(state.owner, Owner::Session) && state.modes.is_full_screen();
        self.terminal.tell(&match state.owner {
            Owner::Session if covers => {
                let size = raw::size();
                // Writing in the last column would scroll.
                let width = usize::from(size.columns) - 1;
                let line = text::shorten(&line, width);
                format!("\x18\x1b7\x1b[{};1H\x1b(B\x1b[0m\x1b[2K\x1b[7m{line:<width$}\x1b8", size.rows)
            }
            Owner::Session => format!("\r\n{}\r\n", self.terminal.err.paint(Style::Caution, &line)),
            Owner::User => line + "\n",
            // Nothing may be written into the middle of a question.
            Owner::Question(_) => String::new(),
        });
        covers
    }

    /// Takes the notice down if it is time, or says how long is left.
    fn expire_notice(&self) -> Option<Duration> {
        let mut state = self.state();
        let left = state.notice_until?.checked_duration_since(Instant::now());
        if left.is_none() {
            state.notice_until = None;
            self.uncover(&state);
        }
        left
    }

    fn uncover(&self, state: &State) {
        match (&state.owner, &state.outage) {
            (Owner::Session, Some(line)) => _ = self.draw(state, line),
            (Owner::Session, None) if state.modes.is_full_screen() => self.shell.order(Order::Repaint),
            _ => {}
        }
    }

    fn write(&self, text: &str) {
        if self.console.write(text.as_bytes()).is_err() {
            self.shell.order(Order::Detach);
        }
    }

    /// The terminal must be restored after a panic too.
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
