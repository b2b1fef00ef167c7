//! `voice mode`, and the same page from the daemon.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use hermes_relay_loopback::Relay;
use serde_json::{Value, json};

use crate::harness::{Host, PATIENCE, Pc, Process, call_prompt, wait_for, wait_until};

const WEBM: &str = "Content-Type: audio/webm;codecs=opus\r\n";

/// The page's server, spoken to as its script does.
struct Page {
    address: String,
    path: String,
}

impl Page {
    fn at(url: &str) -> Self {
        let rest = url.trim().strip_prefix("http://").unwrap();
        let (address, path) = rest.split_at(rest.find('/').unwrap());
        Self { address: address.into(), path: path.into() }
    }

    fn start(pc: &Pc, flags: &[&str]) -> (Process, Self) {
        let process = pc.spawn(&[&["voice", "mode"], flags].concat());
        process.expect("/\n");
        let page = Self::at(&process.stdout());
        (process, page)
    }

    fn send(&self, request: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    fn get(&self, name: &str) -> String {
        read(self.send(&format!("GET {}{name} HTTP/1.1\r\nHost: {}\r\n\r\n", self.path, self.address)))
    }

    fn begin(&self, name: &str, headers: &str, body: &str) -> TcpStream {
        let (Self { address, path }, length) = (self, body.len());
        self.send(&format!(
            "POST {path}{name} HTTP/1.1\r\nHost: {address}\r\nOrigin: http://{address}\r\n\
             {headers}Content-Length: {length}\r\n\r\n{body}"
        ))
    }

    fn turn(&self) -> Vec<(String, Value)> {
        events(self.begin("turn", WEBM, "some\r\n--sound"))
    }
}

fn read(mut stream: TcpStream) -> String {
    let mut response = Vec::new();
    stream.read_to_end(&mut response).unwrap();
    String::from_utf8_lossy(&response).into()
}

fn events(stream: TcpStream) -> Vec<(String, Value)> {
    let response = read(stream);
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    assert!(head.contains("text/event-stream"), "{response}");
    let event = |event: &str| {
        let (name, data) = event.strip_prefix("event: ").unwrap().split_once("\ndata: ").unwrap();
        (name.into(), serde_json::from_str(data).unwrap())
    };
    body.split_terminator("\n\n").map(event).collect()
}

#[track_caller]
fn ending(events: &[(String, Value)], name: &str) -> String {
    let (last, data) = events.last().unwrap();
    assert_eq!(last, name, "{events:?}");
    data["text"].as_str().or(data["message"].as_str()).unwrap().into()
}

#[test]
fn a_recording_becomes_a_turn_with_tools_and_the_token_stays_behind() {
    let host = Host::loopback(Relay::start().unwrap());
    let pc = Pc::paired(&host, "full-access");
    pc.write("note", "from this machine");
    let (_mode, page) = Page::start(&pc, &["--no-open"]);

    host.relay().hear("hello\n\nevent: error");
    let turn = page.turn();
    assert_eq!(turn[0], ("transcript".into(), json!({"text": "hello\n\nevent: error"})));
    assert_eq!(turn[1].0, "delta");
    assert_eq!(ending(&turn, "complete"), "You said: hello\n\nevent: error");
    assert_eq!(host.relay().speech().recordings, [("audio/webm".into(), b"some\r\n--sound".into())]);

    host.relay().hear(&call_prompt("desktop_read_file", json!({"path": "note"})));
    assert!(ending(&page.turn(), "complete").contains("from this machine"));

    let spoken = read(page.begin("synthesize", "", r#"{"text": "¿Qué tal?"}"#));
    assert!(spoken.contains("audio/mpeg"), "{spoken}");
    assert_eq!(host.relay().speech().spoken, ["¿Qué tal?"]);
    for answer in [page.get(""), page.get("page.js"), spoken] {
        assert!(answer.starts_with("HTTP/1.1 200") && !answer.contains(&pc.token(&host)));
    }
}

#[test]
fn bad_requests_are_refused_before_the_relay_hears_of_them() {
    let host = Host::loopback(Relay::start().unwrap());
    let pc = Pc::paired(&host, "restricted");
    let (_mode, page) = Page::start(&pc, &["--no-open"]);
    let Page { address, path } = &page;
    let own = format!("Host: {address}\r\nOrigin: http://{address}");
    let post = |path: &str, headers: &str, length: usize| {
        page.send(&format!(
            "POST {path}turn HTTP/1.1\r\n{headers}\r\n{WEBM}Content-Length: {length}\r\n\r\nx"
        ))
    };

    for (request, status) in [
        (post("/v/00000000000000000000000000000000/", &own, 1), 404),
        (post(path, &format!("Host: {address}"), 1), 403),
        (post(path, &format!("Host: {address}\r\nOrigin: http://other.test"), 1), 403),
        (post(path, "Host: other.test\r\nOrigin: http://other.test", 1), 403),
        (post(path, &own, (25 << 20) + 1), 413),
        (page.begin("turn", "Content-Type: text/plain\r\n", "x"), 415),
        (page.begin("synthesize", "", "{"), 400),
        (page.begin("synthesize", "", &json!({"text": "é".repeat(5001)}).to_string()), 400),
    ] {
        request.shutdown(std::net::Shutdown::Write).unwrap();
        let answer = read(request);
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{status}: {answer}");
    }
    let speech = host.relay().speech();
    assert!(speech.recordings.is_empty() && speech.spoken.is_empty());

    let port = address.split_once(':').unwrap().1;
    pc.run(&["voice", "mode", "--no-open", "--port", port]).exits(1).says("cannot listen on the port");
    pc.run(&["voice", "mode", "--no-open", "--conversation", "nonesuch"]).exits(1).says("not found");
}

#[test]
fn failures_are_told_and_a_turn_can_be_stopped_but_not_doubled() {
    let agent = |turn: &mut hermes_relay_loopback::Turn| match turn.prompt() {
        "wait" => turn.pause(Duration::from_secs(600)),
        _ => hermes_relay_loopback::scripted_agent(turn),
    };
    let host = Host::loopback(Relay::builder().agent(agent).start().unwrap());
    let pc = Pc::paired(&host, "restricted");
    let (_mode, page) = Page::start(&pc, &["--no-open"]);

    assert!(ending(&page.turn(), "error").contains("no STT provider"));
    host.relay().hear(" ");
    assert_eq!(ending(&page.turn(), "error"), "no speech was heard");
    assert_eq!(host.relay().counters().prompts, 0);

    host.relay().hear("wait");
    let first = page.begin("turn", WEBM, "x");
    wait_until("the prompt", || host.relay().counters().prompts == 1);
    assert!(read(page.begin("turn", WEBM, "x")).starts_with("HTTP/1.1 409"));
    read(page.begin("interrupt", "", ""));
    assert!(ending(&events(first), "error").contains("interrupted"));

    host.relay().hear("FAIL");
    assert!(ending(&page.turn(), "error").contains("scripted failure"));
}

#[test]
#[cfg(target_os = "linux")] // It stands in for xdg-open.
fn the_browser_is_given_a_link_that_works_once_and_not_the_secret() {
    let host = Host::loopback(Relay::start().unwrap());
    let pc = Pc::paired(&host, "restricted");
    pc.install("xdg-open", &format!("echo \"$1\" > {}/opened", pc.project.display()));
    let (_mode, page) = Page::start(&pc, &[]);

    let ticket = Page::at(&pc.wait_for_line("opened"));

    assert!(!ticket.path.contains(&page.path[3..35]));
    assert!(ticket.get("").contains(&format!("Location: {}\r\n", page.path)));
    assert!(ticket.get("").starts_with("HTTP/1.1 404"));
}

#[test]
fn the_daemon_serves_one_conversation_unless_told_not_to() {
    let host = Host::loopback(Relay::start().unwrap());
    let pc = Pc::paired(&host, "restricted");
    let url = || pc.run(&["daemon", "status", "--json"]).json()["voice_url"].as_str().map(String::from);
    pc.start_daemon(&host);
    let page = Page::at(&wait_for("the address", url));

    let [first, second] = ["one", "two"].map(|words| {
        host.relay().hear(words);
        assert_eq!(ending(&page.turn(), "complete"), format!("You said: {words}"));
        let store = hermes_relay_store::Store::at(pc.home.join(".hermes"));
        store.last_conversation(&host.url().parse().unwrap()).unwrap().unwrap()
    });
    assert_eq!(first, second);
    assert!(!pc.read(pc.state("daemon.log")).contains(&page.path));

    pc.run(&["daemon", "restart", "--no-voice"]).success();
    assert_eq!(url(), None);
    assert!(TcpStream::connect(&page.address).is_err());
}

#[test]
#[ignore = "needs Chromium, Node.js, and npm ci in tests/browser"]
#[cfg(target_os = "linux")]
fn chromium_records_shows_text_as_text_and_plays_the_reply() {
    const SAID: &str = "<img src=x onerror=alert(1)> & <b>more</b>";
    let host = Host::loopback(Relay::start().unwrap());
    let pc = Pc::paired(&host, "restricted");
    let (mode, _) = Page::start(&pc, &["--no-open"]);
    host.relay().hear(SAID);

    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/browser/voice.ts");
    let ran = Command::new("node").args([script, mode.stdout().trim(), SAID]).output().unwrap();

    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let speech = host.relay().speech();
    assert_eq!(speech.spoken, [format!("You said: {SAID}")]);
    assert_eq!(speech.recordings.len(), 2);
    for (format, audio) in speech.recordings {
        assert!(format == "audio/webm" && audio.starts_with(b"\x1a\x45\xdf\xa3") && audio.len() > 200);
    }
}
