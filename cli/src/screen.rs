//! The one thread that writes to the terminal while a connection is live.
//!
//! The connection never waits for a slow reader, and nothing from the agent can be written into the middle
//! of a question: while one is open, all else queues behind it.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hermes_relay_app::Answers;
use hermes_relay_core::grants::{Question, QuestionId};
use hermes_relay_os::interrupt::Interrupt;

use crate::failure::{Result, trying};
use crate::review::{self, Reviewer};
use crate::terminal::Terminal;

/// With this much unwritten, the sender waits after all.
const BEHIND: usize = 64 << 20;
/// A rest after each write lets a fast stream gather, so that it costs no wake-up for each piece.
const REST: Duration = Duration::from_millis(1);
const NO_PANIC: &str = "nothing panics while the queue is locked";

#[derive(Clone)]
pub(crate) struct Screen(Arc<Shared>);

/// The thread behind a [`Screen`].
pub(crate) struct Writer(Screen, JoinHandle<Result>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    filled: Condvar,
    drained: Condvar,
}

#[derive(Default)]
struct Queue {
    items: VecDeque<Item>,
    bytes: usize,
    asking: Option<(QuestionId, Interrupt)>,
    asleep: bool,
    finished: bool,
}

enum Item {
    Out(String),
    Err(String),
    Ask(Arc<Question>, Answers, Interrupt),
}

impl Screen {
    pub(crate) fn start(terminal: Terminal, reviewer: Reviewer) -> Result<(Self, Writer)> {
        let screen = Self(Arc::default());
        let shared = Arc::clone(&screen.0);
        let thread =
            thread::Builder::new().name("screen".into()).spawn(move || shared.write(terminal, reviewer));
        Ok((screen.clone(), Writer(screen, thread.map_err(trying("start a thread"))?)))
    }

    /// Queues safe text for standard output.
    pub(crate) fn out(&self, text: &str) {
        self.push(text.len(), |items| match items.back_mut() {
            Some(Item::Out(last)) => last.push_str(text),
            _ => items.push_back(Item::Out(text.into())),
        });
    }

    /// Queues safe text for standard error.
    pub(crate) fn err(&self, text: String) {
        if !text.is_empty() {
            self.push(text.len(), |items| items.push_back(Item::Err(text)));
        }
    }

    pub(crate) fn ask(&self, question: Arc<Question>, answers: Answers) {
        match Interrupt::new() {
            Ok(interrupt) => self.push(0, |items| items.push_back(Item::Ask(question, answers, interrupt))),
            Err(error) => {
                self.err(format!("cannot ask for approval here: {error}. Try: hermes-relay grants\n"))
            }
        }
    }

    pub(crate) fn withdraw(&self, id: &QuestionId) {
        self.0.lock().withdraw(|asked| asked == id);
    }

    fn push(&self, bytes: usize, add: impl FnOnce(&mut VecDeque<Item>)) {
        let mut queue =
            self.0.drained.wait_while(self.0.lock(), |queue| queue.bytes > BEHIND).expect(NO_PANIC);
        add(&mut queue.items);
        queue.bytes += bytes;
        if std::mem::take(&mut queue.asleep) {
            self.0.filled.notify_one();
        }
    }
}

impl Writer {
    /// Withdraws the open questions, and returns when all else is written.
    pub(crate) fn finish(self) -> Result {
        let mut queue = self.0.0.lock();
        queue.withdraw(|_| true);
        queue.finished = true;
        drop(queue);
        self.0.0.filled.notify_one();
        self.1.join().expect("the screen's thread does not panic")
    }
}

impl Queue {
    fn withdraw(&mut self, picks: impl Fn(&QuestionId) -> bool) {
        self.items.retain(|item| !matches!(item, Item::Ask(question, ..) if picks(&question.id)));
        self.asking.iter().filter(|(id, _)| picks(id)).for_each(|(_, interrupt)| interrupt.raise());
    }
}

impl Shared {
    fn write(&self, terminal: Terminal, reviewer: Reviewer) -> Result {
        let shares_a_screen = io::stdout().is_terminal();
        let (mut outcome, mut mid_line) = (Ok(()), false);
        while let Some(item) = self.next() {
            if !matches!(item, Item::Out(_)) && std::mem::take(&mut mid_line) {
                terminal.tell("\n");
            }
            match item {
                Item::Out(text) => {
                    mid_line = shares_a_screen && !text.ends_with('\n');
                    outcome = outcome.and_then(|()| terminal.print(&text));
                }
                Item::Err(text) => terminal.tell(&text),
                Item::Ask(question, answers, interrupt) => {
                    // A terminal that cannot be read leaves the question open for `grants`.
                    if let Ok(Some(answer)) = review::ask(terminal, reviewer, &question, &interrupt) {
                        answers.send(question.id.clone(), answer);
                    }
                }
            }
        }
        outcome
    }

    fn next(&self) -> Option<Item> {
        let idle = |queue: &mut Queue| queue.items.is_empty() && !queue.finished;
        let mut queue = self.filled.wait_timeout_while(self.lock(), REST, idle).expect(NO_PANIC).0;
        while idle(&mut queue) {
            queue.asleep = true;
            queue = self.filled.wait(queue).expect(NO_PANIC);
        }
        let item = queue.items.pop_front()?;
        queue.asking = None;
        match &item {
            Item::Out(text) | Item::Err(text) => queue.bytes -= text.len(),
            Item::Ask(question, _, interrupt) => {
                queue.asking = Some((question.id.clone(), interrupt.clone()))
            }
        }
        self.drained.notify_all();
        Some(item)
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect(NO_PANIC)
    }
}
