//! The one thread that writes to the terminal while a connection is live.
//!
//! The connection never waits for a slow reader, and nothing from the agent can be written into the middle
//! of a question or of the line being edited: while one is open, all else queues behind it.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use hermes_relay_app::Answers;
use hermes_relay_core::chat::AskId;
use hermes_relay_core::grants::{Answer, Question, QuestionId};
use hermes_relay_os::interrupt::Interrupt;
use hermes_relay_os::keyboard::{Mode, Typing};

use crate::failure::{Result, trying};
use crate::review::{self, Reviewer};
use crate::terminal::{Style, Terminal};

/// With this much unwritten, the sender waits after all.
const BEHIND: usize = 64 << 20;
/// A rest after each write lets a fast stream gather, so that it costs no wake-up for each piece.
const REST: Duration = Duration::from_millis(1);
/// How long each frame of the spinner lasts. A shorter wait shows none.
const FRAME: Duration = Duration::from_millis(120);
const FRAMES: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const ERASE_LINE: &str = "\r\x1b[K";
const NO_PANIC: &str = "nothing panics while the queue is locked";

#[derive(Clone)]
pub(crate) struct Screen(Arc<Shared>);

/// The thread behind a [`Screen`].
pub(crate) struct Writer(Screen, JoinHandle<Result>);

/// The terminal, lent to another thread. Nothing is written until this is dropped.
pub(crate) struct Lease<'a> {
    screen: &'a Shared,
    /// Raised when something wants the terminal back.
    pub(crate) recalled: Interrupt,
}

/// Whose question it is.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Ask {
    Tool(QuestionId),
    Agent(AskId),
    Own,
}

struct Shared {
    terminal: Terminal,
    reviewer: Reviewer,
    queue: Mutex<Queue>,
    filled: Condvar,
    drained: Condvar,
    keys: Mutex<Option<Keys>>,
}

#[derive(Default)]
struct Queue {
    items: VecDeque<Item>,
    bytes: usize,
    asking: Option<Asking>,
    leased: Option<Interrupt>,
    spinner: Option<(String, Instant)>,
    /// Whether the writer waits with nothing of its own on the last line, and has to be woken.
    asleep: bool,
    finished: bool,
}

enum Item {
    Out(String),
    Err(String),
    Ask(Asking, AskIt),
    /// A frame of the spinner, or none to take it away.
    Frame(Option<String>),
}

type AskIt = Box<dyn FnOnce(Terminal, &Interrupt) + Send>;

#[derive(Clone)]
struct Asking {
    ask: Ask,
    interrupt: Interrupt,
    answers: Option<Answers>,
}

/// The keyboard as the editor wants it: single keys, no echo, and pastes between marks.
struct Keys(Terminal, #[expect(dead_code, reason = "it restores the terminal when dropped")] Mode);

impl Screen {
    pub(crate) fn start(terminal: Terminal, reviewer: Reviewer) -> Result<(Self, Writer)> {
        let (queue, filled, drained, keys) = Default::default();
        let shared = Arc::new(Shared { terminal, reviewer, queue, filled, drained, keys });
        let screen = Self(Arc::clone(&shared));
        let thread = thread::Builder::new().name("screen".into()).spawn(move || shared.write());
        Ok((screen.clone(), Writer(screen, thread.map_err(trying("start a thread"))?)))
    }

    /// Queues safe text for standard output.
    pub(crate) fn out(&self, text: &str) {
        if !text.is_empty() {
            self.push(text.len(), |items| match items.back_mut() {
                Some(Item::Out(last)) => last.push_str(text),
                _ => items.push_back(Item::Out(text.into())),
            });
        }
    }

    /// Queues safe text for standard error.
    pub(crate) fn err(&self, text: String) {
        if !text.is_empty() {
            self.push(text.len(), |items| items.push_back(Item::Err(text)));
        }
    }

    /// Queues a tool's request for approval.
    pub(crate) fn ask(&self, question: Arc<Question>, answers: Answers) {
        let reviewer = self.0.reviewer;
        self.queue_question(
            Ask::Tool(question.id.clone()),
            Some(answers.clone()),
            move |terminal, withdrawn| {
                // A terminal that cannot be read leaves the question open for `grants`.
                if let Ok(Some(answer)) = review::ask(terminal, reviewer, &question, withdrawn) {
                    answers.send(question.id.clone(), answer);
                }
            },
        );
    }

    /// Queues any other question. `ask_it` has the terminal to itself, and must return once it is interrupted.
    pub(crate) fn run(&self, ask: Ask, ask_it: impl FnOnce(Terminal, &Interrupt) + Send + 'static) {
        self.queue_question(ask, None, ask_it);
    }

    pub(crate) fn withdraw(&self, id: &QuestionId) {
        self.close(&Ask::Tool(id.clone()));
    }

    pub(crate) fn close(&self, ask: &Ask) {
        self.0.lock().withdraw(|asked| asked == ask);
    }

    /// Says no to the question on the screen, and whether there is one.
    pub(crate) fn dismiss(&self) -> bool {
        let Some(asking) = self.0.lock().asking.clone() else { return false };
        asking.interrupt.raise();
        if let (Ask::Tool(id), Some(answers)) = (asking.ask, asking.answers) {
            answers.send(id, Answer::Reject(None));
        }
        true
    }

    /// Shows that something is under way, whenever nothing else is being shown.
    pub(crate) fn spin(&self, label: Option<&str>) {
        if self.0.terminal.animates() {
            self.0.lock().spinner = label.map(|label| (label.into(), Instant::now()));
            self.push(0, |_| {});
        }
    }

    /// While the keys are held, what is typed is not echoed, and waits for the editor. A question lets go of them.
    pub(crate) fn hold_keys(&self, hold: bool) {
        self.0.hold_keys(hold);
    }

    /// Waits until all that is queued has been shown and answered, and then lends the terminal.
    pub(crate) fn lease(&self) -> Result<Lease<'_>> {
        let recalled = Interrupt::new().map_err(trying("read the terminal"))?;
        let mut queue = self.0.drained.wait_while(self.0.lock(), |queue| !queue.asleep).expect(NO_PANIC);
        queue.leased = Some(recalled.clone());
        Ok(Lease { screen: &self.0, recalled })
    }

    /// Asks for the terminal back, if it is lent.
    pub(crate) fn recall(&self) {
        self.0.lock().leased.iter().for_each(Interrupt::raise);
    }

    fn queue_question(
        &self,
        ask: Ask,
        answers: Option<Answers>,
        ask_it: impl FnOnce(Terminal, &Interrupt) + Send + 'static,
    ) {
        match Interrupt::new() {
            Ok(interrupt) => {
                self.push(0, |items| {
                    items.push_back(Item::Ask(Asking { ask, interrupt, answers }, Box::new(ask_it)))
                });
            }
            Err(error) => {
                self.err(format!("cannot ask a question here: {error}. Try: hermes-relay grants\n"))
            }
        }
    }

    fn push(&self, bytes: usize, add: impl FnOnce(&mut VecDeque<Item>)) {
        let mut queue =
            self.0.drained.wait_while(self.0.lock(), |queue| queue.bytes > BEHIND).expect(NO_PANIC);
        add(&mut queue.items);
        queue.bytes += bytes;
        queue.leased.iter().for_each(Interrupt::raise);
        if std::mem::take(&mut queue.asleep) || queue.spinner.is_some() || bytes == 0 {
            self.0.filled.notify_one();
        }
    }
}

impl Writer {
    /// Withdraws the open questions, and returns when all else is written and the terminal is as it was.
    pub(crate) fn finish(self) -> Result {
        let mut queue = self.0.0.lock();
        queue.withdraw(|_| true);
        queue.finished = true;
        drop(queue);
        self.0.0.filled.notify_one();
        let written = self.1.join().expect("the screen's thread does not panic");
        self.0.hold_keys(false);
        written
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.screen.lock().leased = None;
        self.screen.filled.notify_one();
    }
}

impl Drop for Keys {
    fn drop(&mut self) {
        self.0.tell("\x1b[?2004l");
    }
}

impl Queue {
    fn withdraw(&mut self, picks: impl Fn(&Ask) -> bool) {
        self.items.retain(|item| !matches!(item, Item::Ask(asking, _) if picks(&asking.ask)));
        self.asking.iter().filter(|asking| picks(&asking.ask)).for_each(|asking| asking.interrupt.raise());
    }

    fn is_idle(&self) -> bool {
        self.leased.is_some() || (self.items.is_empty() && !self.finished)
    }
}

impl Shared {
    fn write(&self) -> Result {
        let (terminal, shares_a_screen) = (self.terminal, io::stdout().is_terminal());
        let (mut outcome, mut mid_line, mut spinning) = (Ok(()), false, false);
        while let Some(item) = self.next(!mid_line, spinning) {
            if !matches!(item, Item::Out(_)) && std::mem::take(&mut mid_line) {
                terminal.tell("\n");
            }
            spinning = matches!(item, Item::Frame(Some(_)));
            match item {
                Item::Out(text) => {
                    mid_line = shares_a_screen && !text.ends_with('\n');
                    outcome = outcome.and_then(|()| terminal.print(&text));
                }
                Item::Err(text) => terminal.tell(&text),
                Item::Frame(frame) => {
                    terminal.tell(&format!(
                        "{ERASE_LINE}{}",
                        terminal.err.paint(Style::Faint, &frame.unwrap_or_default())
                    ));
                }
                Item::Ask(asking, ask_it) => {
                    let were_held = self.hold_keys(false);
                    ask_it(terminal.for_questions().unwrap_or(terminal), &asking.interrupt);
                    self.hold_keys(were_held);
                }
            }
        }
        outcome
    }

    fn next(&self, may_spin: bool, spinning: bool) -> Option<Item> {
        let mut queue = self.lock();
        queue.asking = None;
        queue = self.filled.wait_timeout_while(queue, REST, |queue| queue.is_idle()).expect(NO_PANIC).0;
        while queue.is_idle() {
            let spins = |queue: &Queue| may_spin && queue.leased.is_none() && queue.spinner.is_some();
            if spins(&queue) {
                let wait = |queue: &mut Queue| queue.is_idle() && spins(queue);
                queue = self.filled.wait_timeout_while(queue, FRAME, wait).expect(NO_PANIC).0;
                if let Some((label, since)) = queue.spinner.as_ref().filter(|_| queue.is_idle()) {
                    return Some(Item::Frame(Some(frame(label, since.elapsed()))));
                }
            } else if spinning {
                break;
            } else {
                queue.asleep = queue.items.is_empty();
                self.drained.notify_all();
                queue = self.filled.wait(queue).expect(NO_PANIC);
            }
        }
        if spinning {
            return Some(Item::Frame(None));
        }
        let item = queue.items.pop_front()?;
        match &item {
            Item::Out(text) | Item::Err(text) => queue.bytes -= text.len(),
            Item::Ask(asking, _) => queue.asking = Some(asking.clone()),
            Item::Frame(_) => {}
        }
        self.drained.notify_all();
        Some(item)
    }

    /// Returns whether they were held before.
    fn hold_keys(&self, hold: bool) -> bool {
        let mut keys = self.keys.lock().expect(NO_PANIC);
        let were_held = keys.take().is_some();
        if hold && let Ok(mode) = Mode::enter(Typing::Keys) {
            self.terminal.tell("\x1b[?2004h");
            *keys = Some(Keys(self.terminal, mode));
        }
        were_held
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect(NO_PANIC)
    }
}

fn frame(label: &str, elapsed: Duration) -> String {
    let mark = FRAMES[(elapsed.as_millis() / FRAME.as_millis()) as usize % FRAMES.len()];
    match elapsed.as_secs() {
        ..3 => format!("{mark} {label}…"),
        seconds => format!("{mark} {label}… {seconds}s"),
    }
}
