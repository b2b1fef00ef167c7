//! Recorded terminals. The recorded client's side stands for the user at the keyboard.

use hermes_relay_core::terminal::{Ending, Modes, SessionName, Size, Task, TerminalError, TerminalEvent};
use serde_json::Value;

use super::transcript::{Transcript, text};
use crate::terminal::Desk;

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn a_shell_says_what_the_recorded_client_said() {
    // The recorded client hung up before the relay could confirm a detach or a kill.
    for (name, ending) in [
        ("terminal-attach-detach", None),
        ("terminal-exit", Some(Ending::Exited)),
        ("terminal-reattach-kill", None),
    ] {
        let transcript = Transcript::of(name, 1);
        let desk = play_shell(&transcript);

        let gist = |frame: &Value| (frame["type"].clone(), frame["payload"].clone());
        let recorded =
            lines(&transcript).filter(|line| line["dir"] == "c2s").map(|line| gist(&line["frame"]));
        assert_eq!(desk.sent.iter().map(gist).collect::<Vec<_>>(), recorded.collect::<Vec<_>>(), "{name}");
        let drawn: String = transcript.frames("terminal.output").iter().map(|it| text(&it["data"])).collect();
        assert_eq!(output(&desk), drawn, "{name}");
        assert_eq!(desk.ending(), ending.map(Ok), "{name}");
    }
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn a_session_that_existed_brings_its_scrollback() {
    let desk = play_shell(&Transcript::of("terminal-reattach-kill", 1));

    let TerminalEvent::Attached { existed: true, tmux: true, scrollback } = &desk.events[0] else {
        panic!("{:?}", desk.events)
    };
    assert!(scrollback.contains("café ✓ 日本語\n30 100") && scrollback.ends_with("sam@server:~$"));
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn the_modes_that_tmux_leaves_on_are_known() {
    let left_on = |name| {
        let mut modes = Modes::default();
        modes.observe(&output(&play_shell(&Transcript::of(name, 1))));
        modes.redo()
    };
    assert_eq!(left_on("terminal-exit"), "");
    let detached = left_on("terminal-attach-detach");
    assert!(
        [1000, 1004, 1006, 1049, 2004].iter().all(|mode| detached.contains(&format!("?{mode}h"))),
        "{detached:?}"
    );
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn a_listing_is_passed_on_whole_and_its_failure_in_the_relays_words() {
    let transcript = Transcript::of("terminal-list", 1);
    let Some(Ok(Ending::Listed(sessions))) = answer(Desk::connected(Task::List), &transcript) else {
        panic!("no list")
    };
    assert_eq!(serde_json::json!(sessions), transcript.frames("terminal.sessions")[0]["sessions"]);

    let failed = answer(Desk::connected(Task::List), &Transcript::of("terminal-list-error", 1));
    assert_eq!(failed, Some(Err(TerminalError::Refused("name '_default_shell' is not defined".into()))));
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn a_kill_is_confirmed_or_refused() {
    let kill = |socket| {
        let mut desk = Desk::connected(Task::Kill(SessionName::default()));
        lines(&Transcript::of("terminal-list", 1)).for_each(|line| desk.receive(&line["frame"]));
        answer(desk, &Transcript::of("terminal-kill", socket))
    };
    assert_eq!(kill(1), Some(Ok(Ending::Killed)));
    assert_eq!(kill(2), Some(Err(TerminalError::Refused("no tmux session named nosuch".into()))));
}

fn lines(transcript: &Transcript) -> impl Iterator<Item = &Value> {
    transcript.0.iter().filter(|line| line["frame"]["channel"] == "terminal")
}

fn answer(mut desk: Desk, transcript: &Transcript) -> Option<Result<Ending, TerminalError>> {
    lines(transcript).filter(|line| line["dir"] == "s2c").for_each(|line| desk.receive(&line["frame"]));
    desk.ending()
}

fn play_shell(transcript: &Transcript) -> Desk {
    let size = |payload: &Value| {
        let [columns, rows] = ["cols", "rows"].map(|key| payload[key].as_u64().expect("it is a size") as u16);
        Size { columns, rows }
    };
    let attach = transcript.frames("terminal.attach")[0];
    let name = SessionName::new(text(&attach["session_name"]));
    let mut desk = Desk::connected(Task::Shell { name, size: size(attach), start: None });
    for frame in lines(transcript).map(|line| &line["frame"]) {
        match text(&frame["type"]) {
            "terminal.attach" => {}
            "terminal.input" => desk.keys(text(&frame["payload"]["data"]).replace('\x01', "\x01\x01")),
            "terminal.resize" => desk.act(|terminal, _| terminal.resize(size(&frame["payload"]))),
            "terminal.detach" => desk.keys("\x01."),
            "terminal.kill" => desk.keys("\x01k"),
            _ => desk.receive(frame),
        }
    }
    desk
}

fn output(desk: &Desk) -> String {
    desk.events
        .iter()
        .map(|event| if let TerminalEvent::Output(output) = event { output } else { "" })
        .collect()
}
