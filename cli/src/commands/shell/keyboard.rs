//! The thread that reads the keyboard: for the session, or for an approval when one is waiting.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use hermes_relay_app::{Answers, Order, ShellHandle};
use hermes_relay_core::grants::{Question, QuestionId};
use hermes_relay_os::interrupt::Interrupt;
use hermes_relay_os::raw::Keys;

use super::display::Display;
use crate::failure::{Result, trying};
use crate::review::{self, Reviewer};
use crate::terminal::Terminal;

/// A question waits until nothing has been typed for this long, so that it takes no key meant for the session.
const PAUSE: Duration = Duration::from_millis(700);

#[derive(Clone)]
pub(super) struct Keyboard(Arc<Mutex<Desk>>);

struct Desk {
    waiting: VecDeque<Waiting>,
    /// Ends a wait for keys, so that the thread looks at `waiting`.
    bell: Interrupt,
}

#[derive(Clone)]
struct Waiting {
    question: Arc<Question>,
    answers: Answers,
    withdrawn: Interrupt,
}

impl Keyboard {
    pub(super) fn new() -> Result<Self> {
        Ok(Self(Arc::new(Mutex::new(Desk { waiting: VecDeque::new(), bell: interrupt()? }))))
    }

    /// Starts reading. The thread lasts as long as the terminal or the process.
    pub(super) fn listen(&self, terminal: Terminal, display: Arc<Display>, shell: ShellHandle) -> Result {
        let this = self.clone();
        let read = move || {
            this.read(terminal, &display, &shell);
            shell.order(Order::Detach);
        };
        thread::Builder::new().name("keyboard".into()).spawn(read).map(drop).map_err(trying("start a thread"))
    }

    pub(super) fn ask(&self, question: Arc<Question>, answers: Answers) -> Result {
        let (withdrawn, bell, mut desk) = (interrupt()?, interrupt()?, self.desk());
        desk.waiting.push_back(Waiting { question, answers, withdrawn });
        std::mem::replace(&mut desk.bell, bell).raise();
        Ok(())
    }

    pub(super) fn withdraw(&self, id: &QuestionId) {
        let waiting = &mut self.desk().waiting;
        waiting.iter().filter(|it| it.question.id == *id).for_each(|it| it.withdrawn.raise());
        waiting.retain(|it| it.question.id != *id);
    }

    fn read(&self, terminal: Terminal, display: &Display, shell: &ShellHandle) {
        let mut buffer = [0; 16 * 1024];
        loop {
            let (bell, pause) = {
                let desk = self.desk();
                (desk.bell.clone(), desk.waiting.front().map(|_| PAUSE))
            };
            match display.console.read(&mut buffer, &bell, pause) {
                Keys::Read(count) => shell.order(Order::Keys(buffer[..count].into())),
                Keys::Quiet if self.next().is_some() => _ = display.aside(|| self.review(terminal)),
                Keys::Quiet | Keys::Interrupted => {}
                Keys::Closed => return,
            }
        }
    }

    fn review(&self, terminal: Terminal) {
        while let Some(Waiting { question, answers, withdrawn }) = self.next() {
            // A terminal that cannot be read leaves the question open for `grants`.
            if let Ok(Some(answer)) = review::ask(terminal, Reviewer::User, &question, &withdrawn) {
                answers.send(question.id.clone(), answer);
            }
            self.withdraw(&question.id);
        }
    }

    fn next(&self) -> Option<Waiting> {
        self.desk().waiting.front().cloned()
    }

    fn desk(&self) -> MutexGuard<'_, Desk> {
        self.0.lock().expect("nothing panics while the desk is locked")
    }
}

fn interrupt() -> Result<Interrupt> {
    Interrupt::new().map_err(trying("read the terminal"))
}
