//! The programs on the laptop, and the rule by which they share the seat.
//!
//! A chat takes the seat if it is free and no daemon has claimed the host, and else joins whoever has it.
//! A daemon claims the host, and takes the seat or asks for it. Both start over when a service leaves or
//! hangs up, and neither does after any other ending.

use hermes_relay_core::secret::{Credential, PairingCode, SessionToken};
use hermes_relay_core::service::control::{Ending, Notice};

use super::{Local, World};
use crate::Ms;
use crate::checks::Lenders;
use crate::coverage::Seen;
use crate::schedule::{Program, Prompt};

const MOST_RUNNING: usize = 4;

pub(super) struct Process {
    pub(super) program: Program,
    /// How long it takes to react, on a loaded machine.
    pub(super) lag: Ms,
    /// The lenders in the last status that it saw.
    pub(super) lenders: Lenders,
    pub(super) front: Option<usize>,
    running: bool,
    wants_tools: bool,
    /// How it would come to the seat, if it took it now.
    succession: Option<Seen>,
    /// The client of its own conversation.
    chat: Option<usize>,
}

impl World<'_> {
    pub(super) fn start(&mut self, program: Program, lag: Ms) {
        let process = self.processes.len();
        let is_daemon = program == Program::Daemon;
        if self.running().count() == MOST_RUNNING || (is_daemon && self.claim.is_some()) {
            return;
        }
        let credential = if let Program::Pair { right_code } = program {
            let code = format!("CODE{process:02}");
            self.relay.register(if right_code { &code } else { "OTHERS" });
            Credential::Code(PairingCode::parse(&code).expect("that is six letters and digits"))
        } else {
            self.stored_credential()
        };
        let json = matches!(program, Program::Chat { json: true, .. });
        let chat = (!is_daemon)
            .then(|| self.add_node(process, credential, |config| config.conversation.json = json));
        let wants_tools = !matches!(program, Program::Pair { .. });
        let lenders = Lenders::default();
        self.processes.push(Process {
            program,
            lag,
            lenders,
            front: None,
            running: true,
            wants_tools,
            succession: None,
            chat,
        });
        if is_daemon {
            self.claim = Some(process);
        }
        chat.into_iter().for_each(|node| self.pump(node));
        self.seek(process);
    }

    pub(super) fn pick(&mut self, pick: usize, action: fn(&mut Self, usize)) {
        let running: Vec<_> = self.running().collect();
        if let Some(at) = pick.checked_rem(running.len()) {
            action(self, running[at]);
        }
    }

    pub(super) fn prompt_one(&mut self, pick: usize, prompt: Prompt) {
        let chats: Vec<_> = self.running().filter_map(|process| self.processes[process].chat).collect();
        if let Some(at) = pick.checked_rem(chats.len()) {
            self.prompt(chats[at], prompt);
        }
    }

    pub(super) fn exit(&mut self, process: usize) {
        if let Some(node) = self.processes[process].chat {
            self.nodes[node].client.close(self.clock.time());
            self.pump(node);
        }
        self.quit(process);
        if let Some(node) = self.seat.filter(|&node| self.nodes[node].process == process) {
            self.give_up_seat(node);
        }
    }

    pub(super) fn crash(&mut self, process: usize) {
        for node in 0..self.nodes.len() {
            if self.nodes[node].process == process {
                (self.nodes[node].alive, self.nodes[node].timer) = (false, None);
                self.drop_socket(node);
                self.release_seat(node);
            }
        }
        self.quit(process);
    }

    pub(super) fn seek(&mut self, index: usize) {
        let process = &mut self.processes[index];
        if !process.wants_tools || process.front.is_some() {
            return;
        }
        match self.seat {
            Some(node) if self.nodes[node].process == index => {}
            Some(node) => self.join(index, node),
            None if process.program == Program::ChatWithoutTools => {}
            None if self.claim.is_some_and(|daemon| daemon != index) => {}
            None => {
                process.succession.into_iter().for_each(|succession| self.seen.saw(succession));
                self.take_seat(index);
                self.rouse_seekers();
            }
        }
    }

    pub(super) fn front_receives(&mut self, front: usize, notice: Option<(Notice, Lenders)>) {
        let Some(index) = self.processes.iter().position(|process| process.front == Some(front)) else {
            return;
        };
        let process = &mut self.processes[index];
        let succession = match notice {
            Some((Notice::Status(_), lenders)) => return process.lenders = lenders,
            Some((Notice::Ask(_) | Notice::Closed(_) | Notice::Done(_), _)) => return,
            Some((Notice::Ended(Ending::Left), _)) if process.program == Program::Daemon => Seen::HandedOver,
            Some((Notice::Ended(Ending::Left), _)) => Seen::SucceededAfterExit,
            Some((Notice::Ended(_), _)) => return self.lose_tools(index),
            None => Seen::SucceededAfterCrash,
            Some((
                Notice::Lent(_)
                | Notice::Envelopes(_)
                | Notice::Recalled(_)
                | Notice::Activity(_)
                | Notice::Scene(_)
                | Notice::Autopilot(_),
                _,
            )) => {
                unreachable!("no front here borrows or watches")
            }
        };
        (process.front, process.succession) = (None, Some(succession));
        let lag = process.lag;
        self.later(lag, Local::Seeks { process: index });
    }

    /// A chat goes on without tools. A daemon has nothing left to do.
    pub(super) fn lose_tools(&mut self, index: usize) {
        let process = &mut self.processes[index];
        (process.wants_tools, process.front) = (false, None);
        process.running &= process.program != Program::Daemon;
        if self.claim.take_if(|&mut daemon| daemon == index).is_some() {
            self.rouse_seekers();
        }
    }

    /// Whether the seat is with whom it should be, and all others have joined.
    pub(super) fn seat_is_settled(&self) -> bool {
        let holder = self.seat.map(|node| self.nodes[node].process);
        let placed = |(index, process): (usize, &Process)| match process.program {
            _ if !process.wants_tools => holder != Some(index),
            Program::Daemon => holder == Some(index),
            Program::ChatWithoutTools if holder.is_none() => true,
            _ => holder.is_some() && process.front.is_some(),
        };
        self.processes.iter().enumerate().all(placed)
    }

    pub(super) fn stored_credential(&self) -> Credential {
        Credential::Token(SessionToken::new(&self.stored_token))
    }

    fn running(&self) -> impl Iterator<Item = usize> {
        (0..self.processes.len()).filter(|&process| self.processes[process].running)
    }

    fn quit(&mut self, process: usize) {
        self.processes[process].running = false;
        if let Some(front) = self.processes[process].front {
            self.front_sends(front, None);
        }
        self.lose_tools(process);
    }

    /// Those who wait for the seat or the claim to change hands try again.
    fn rouse_seekers(&mut self) {
        for process in 0..self.processes.len() {
            if self.processes[process].wants_tools {
                self.later(self.processes[process].lag, Local::Seeks { process });
            }
        }
    }
}
