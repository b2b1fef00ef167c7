//! The `terminal` channel: a shell that stays attached, and the errands about sessions.

use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::Time;
use hermes_relay_core::terminal::{
    Chord, Ending, Modes, SessionName, Size, Task, Terminal, TerminalError, TerminalEvent,
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::world::{World, config, seconds};

const START: &str = "clear; exec hermes\n";

/// A terminal, a clock, and a record of all that it does.
pub(crate) struct Desk {
    terminal: Terminal,
    now: Time,
    pub(crate) sent: Vec<Value>,
    pub(crate) events: Vec<TerminalEvent>,
}

pub(crate) fn shell(name: &str, start: Option<&str>) -> Task {
    Task::Shell { name: SessionName::new(name), size: Size::default(), start: start.map(String::from) }
}

impl Desk {
    pub(crate) fn connected(task: Task) -> Self {
        #[expect(clippy::disallowed_methods, reason = "an Instant can come only from the clock")]
        let now = Time { monotonic: Instant::now(), wall: SystemTime::UNIX_EPOCH };
        let mut desk = Self { terminal: Terminal::new(task), now, sent: Vec::new(), events: Vec::new() };
        desk.act(Terminal::handle_connected);
        desk
    }

    fn attached(start: Option<&str>) -> Self {
        let mut desk = Self::connected(shell("work", start));
        desk.relay_attaches(false);
        desk
    }

    pub(crate) fn act(&mut self, action: impl FnOnce(&mut Terminal, Time)) {
        action(&mut self.terminal, self.now);
        self.events.extend(std::iter::from_fn(|| self.terminal.poll_event()));
        let sent = std::iter::from_fn(|| self.terminal.poll_transmit());
        self.sent.extend(sent.map(|text| serde_json::from_slice::<Value>(&text).expect("it sends JSON")));
    }

    pub(crate) fn keys(&mut self, bytes: impl AsRef<[u8]>) {
        self.act(|terminal, now| terminal.handle_keys(now, bytes.as_ref()));
    }

    pub(crate) fn receive(&mut self, frame: &Value) {
        self.act(|terminal, now| terminal.handle_text(now, &frame.to_string()));
    }

    fn relay_says(&mut self, kind: &str, payload: Value) {
        self.receive(&json!({ "channel": "terminal", "type": kind, "payload": payload }));
    }

    fn relay_attaches(&mut self, reattach: bool) {
        self.relay_says("terminal.attached", json!({ "reattach": reattach, "tmux_available": true }));
    }

    fn drop_link(&mut self) {
        self.act(|terminal, _| terminal.handle_disconnected());
    }

    fn reconnect(&mut self, reattach: bool) {
        self.act(Terminal::handle_connected);
        self.relay_attaches(reattach);
    }

    fn advance(&mut self, span: Duration) {
        let end = self.now + span;
        while let Some(due) = self.terminal.poll_timeout().filter(|due| *due <= end.monotonic) {
            self.now = self.now + (due - self.now.monotonic);
            self.act(Terminal::handle_timeout);
        }
        self.now = end;
    }

    fn send_receipts(&mut self) {
        while self.sent.last().is_some_and(|last| last["type"] == "terminal.list") {
            self.relay_says("terminal.sessions", json!({ "sessions": [] }));
        }
    }

    fn pieces(&self) -> Vec<&str> {
        self.sent.iter().filter_map(|message| message["payload"]["data"].as_str()).collect()
    }

    fn typed(&self) -> String {
        self.pieces().concat()
    }

    pub(crate) fn kinds(&self) -> Vec<&str> {
        self.sent.iter().filter_map(|message| message["type"].as_str()?.strip_prefix("terminal.")).collect()
    }

    pub(crate) fn ending(&self) -> Option<Result<Ending, TerminalError>> {
        if let Some(TerminalEvent::Ended(ending)) = self.events.last() { Some(ending.clone()) } else { None }
    }
}

#[test]
fn the_start_command_goes_first_once_tmux_has_settled() {
    let mut desk = Desk::attached(Some("hermes"));
    desk.keys("hi");
    assert_eq!(desk.typed(), "");

    desk.advance(seconds(1));
    assert_eq!(desk.typed(), format!("{START}hi"));
}

#[test]
fn a_session_that_existed_gets_no_start_command() {
    let mut desk = Desk::connected(shell("work", Some("hermes")));
    desk.relay_attaches(true);
    desk.advance(seconds(5));

    assert_eq!(desk.typed(), "");
}

#[test]
fn the_start_command_is_not_typed_again_even_into_a_new_session() {
    let mut desk = Desk::attached(Some("hermes"));
    desk.advance(seconds(1));
    for survived in [true, false] {
        desk.drop_link();
        desk.reconnect(survived);
        desk.advance(seconds(5));
        assert_eq!(desk.events.last(), Some(&TerminalEvent::Restored { survived }));
    }
    assert_eq!(desk.typed(), START);
}

#[test]
fn a_start_command_that_an_outage_prevented_is_typed_after_it() {
    let mut desk = Desk::attached(Some("hermes"));
    desk.keys("stale");
    desk.drop_link();
    desk.reconnect(true);
    desk.advance(seconds(5));

    assert_eq!(desk.typed(), START);
}

#[test]
fn keys_typed_while_down_are_dropped_and_the_user_can_still_leave() {
    let mut desk = Desk::attached(None);
    desk.drop_link();
    desk.keys("rm -rf *\r\x01k");
    desk.act(Terminal::handle_connected);
    desk.keys("still down\r");
    desk.relay_attaches(true);
    desk.keys("ls");
    assert_eq!(desk.kinds(), ["attach", "attach", "input"]);
    assert_eq!(desk.typed(), "ls");
    assert!(desk.events.contains(&TerminalEvent::KeysDropped));

    desk.drop_link();
    desk.keys("\x01.");
    assert_eq!(desk.ending(), Some(Ok(Ending::Detached)));
}

#[test]
fn leaving_waits_briefly_for_the_relay_to_let_go() {
    let (mut confirmed, mut ignored) = (Desk::attached(None), Desk::attached(None));
    for desk in [&mut confirmed, &mut ignored] {
        desk.keys("\x01.");
        assert_eq!((desk.kinds(), desk.ending()), (vec!["attach", "detach"], None));
    }
    confirmed.relay_says("terminal.detached", json!({ "reason": "client detach" }));
    ignored.advance(seconds(1));

    assert_eq!([confirmed.ending(), ignored.ending()], [const { Some(Ok(Ending::Detached)) }; 2]);
}

#[test]
fn a_size_that_changed_meanwhile_reaches_the_next_attachment() {
    let mut desk = Desk::attached(None);
    desk.drop_link();
    desk.act(|terminal, _| terminal.resize(Size { columns: 90, rows: 30 }));
    desk.act(Terminal::handle_connected);
    desk.act(|terminal, _| terminal.resize(Size { columns: 91, rows: 30 }));
    desk.relay_attaches(true);

    assert_eq!(desk.kinds(), ["attach", "attach", "resize"]);
    assert_eq!([&desk.sent[1]["payload"]["cols"], &desk.sent[2]["payload"]["cols"]], [90, 91]);
}

#[test]
fn an_attachment_that_the_relay_lets_go_of_is_made_again() {
    let mut desk = Desk::attached(None);
    desk.relay_says("terminal.detached", json!({ "reason": "write failed" }));
    desk.advance(seconds(2));

    assert_eq!((desk.kinds(), desk.ending()), (vec!["attach", "attach"], None));
}

#[test]
fn a_large_paste_waits_for_each_receipt_and_arrives_whole() {
    let (mut desk, paste) = (Desk::attached(None), "日本語 line\x1b[1m\n".repeat(60_000));
    desk.keys(&paste);
    desk.relay_says("terminal.error", json!({ "message": "a failed listing is a receipt too" }));
    desk.advance(seconds(20));
    assert_eq!(desk.kinds().iter().filter(|kind| **kind == "list").count(), 2);
    assert!(desk.typed().len() < 2 * 4096);

    desk.send_receipts();
    assert!(desk.typed() == paste);
    let is_whole = |piece: &&str| piece.matches('\x1b').count() == piece.matches("\x1b[1m").count();
    assert!(desk.pieces().iter().all(|piece| piece.len() <= 1024 && is_whole(piece)));
}

#[test]
fn a_relay_that_sends_no_receipts_still_gets_the_paste() {
    let (mut desk, paste) = (Desk::attached(None), "x".repeat(100_000));
    desk.keys(&paste);
    desk.advance(seconds(5));

    assert!(desk.typed() == paste);
}

#[test]
fn no_part_of_an_interrupted_paste_is_sent_after_the_outage() {
    let mut desk = Desk::attached(None);
    desk.keys(format!("\x1b[200~{}", "a".repeat(10_000)));
    desk.drop_link();
    desk.reconnect(true);
    desk.sent.clear();
    desk.keys("reboot\n\x1b[201~ls");

    assert_eq!(desk.typed(), "ls");
}

#[test]
fn chords_are_swallowed_except_inside_a_paste() {
    let mut desk = Desk::attached(None);
    desk.keys("a\x01\x01b\x01?\x01v\x01\x1b[Ac\x03\x1b[200~\x01k\x1b[201~");

    assert_eq!(desk.typed(), "a\x01bc\x03\x1b[200~\x01k\x1b[201~");
    assert_eq!(desk.events[1..], [Chord::Help, Chord::PasteImage, Chord::Unknown].map(TerminalEvent::Chord));
}

#[test]
fn a_kill_that_an_outage_cuts_short_makes_no_new_session() {
    let mut desk = Desk::attached(None);
    desk.keys("\x01k");
    desk.drop_link();
    desk.act(Terminal::handle_connected);

    assert_eq!(
        (desk.kinds(), desk.ending()),
        (vec!["attach", "kill"], Some(Err(TerminalError::Unconfirmed)))
    );
}

#[test]
fn a_prefix_of_a_name_kills_nothing() {
    let mut desk = Desk::connected(Task::Kill(SessionName::new("wor")));
    desk.relay_says("terminal.sessions", json!({ "sessions": [{ "name": "work" }] }));

    assert_eq!(desk.kinds(), ["list"]);
    assert!(matches!(desk.ending(), Some(Err(TerminalError::NoSuchSession(_)))));
}

#[test]
fn with_no_listing_a_kill_takes_only_that_very_name_and_says_if_there_was_none() {
    let (name, pattern) = (SessionName::new("w*k"), r"\w\*\k");
    let kill = |kind: &str, answer| {
        let mut desk = Desk::connected(Task::Kill(name.clone()));
        desk.relay_says("terminal.error", json!({ "message": "name '_default_shell' is not defined" }));
        assert_eq!(desk.kinds(), ["list", "kill"]);
        assert_eq!(desk.sent[1]["payload"]["session_name"], pattern);
        desk.relay_says(kind, answer);
        desk.ending()
    };

    let killed = json!({ "session_name": pattern, "reason": "client kill" });
    assert_eq!(kill("terminal.detached", killed), Some(Ok(Ending::Killed)));
    let missing = json!({ "message": format!("no tmux session named {pattern}") });
    assert_eq!(kill("terminal.error", missing), Some(Err(TerminalError::NoSuchSession(name.clone()))));
}

#[test]
fn silence_and_an_expired_grant_each_end_the_shell() {
    let mut silent = Desk::connected(shell("work", None));
    silent.advance(seconds(30));
    assert_eq!(silent.ending(), Some(Err(TerminalError::TimedOut)));

    let mut expired = Desk::attached(None);
    let payload = json!({ "message": "Terminal grant expired for this device" });
    expired.receive(&json!({ "channel": "system", "type": "error", "payload": payload }));
    assert_eq!(expired.ending(), Some(Err(TerminalError::GrantExpired)));
}

#[test]
fn a_client_attaches_again_by_itself() {
    let mut world = World::online(config());
    world.act(|client, now, _| client.open_terminal(now, shell("work", Some("hermes"))));
    world.relay_sends("terminal", "terminal.attached", json!({ "reattach": false }));
    world.advance(seconds(1));
    world.reconnect();

    assert_eq!(world.messages("terminal.attach").len(), 2);
    assert_eq!(world.messages("terminal.input"), [&json!({ "data": START, "session_name": "work" })]);
}

#[test]
fn no_key_brings_an_event_after_the_end() {
    let mut desk = Desk::attached(None);
    desk.relay_says("terminal.detached", json!({ "reason": "pty closed" }));
    desk.keys("\x01k\x01?text");

    assert!(matches!(desk.events.last(), Some(TerminalEvent::Ended(_))));
}

#[test]
fn only_modes_that_were_changed_are_undone() {
    let mut modes = Modes::default();
    modes.observe("why? \x1b[?1000;1006h\x1b[?25l\x1b[?1006l\x1b[?7h");

    assert!(modes.undo().contains("\x1b[?25h\x1b[?1000l") && !modes.undo().contains("1049"));
    assert_eq!(modes.redo(), "\x1b[?25l\x1b[?1000h");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn text_arrives_intact_wherever_the_reads_cut_it(text in "[^\x01]{0,40}", step in 1..5usize) {
        let mut desk = Desk::attached(None);
        text.as_bytes().chunks(step).for_each(|read| desk.keys(read));
        prop_assert_eq!(desk.typed(), text);
    }

    #[test]
    fn modes_are_followed_wherever_the_output_is_cut(step in 1..20usize) {
        let mut modes = Modes::default();
        for piece in b"a\x1b[?1049h\x1b[31m\x1b[?1002;2004h\x1b[?1002l?".chunks(step) {
            modes.observe(str::from_utf8(piece).expect("it is ASCII"));
        }
        prop_assert_eq!(modes.redo(), "\x1b[?1049h\x1b[?2004h");
    }
}
