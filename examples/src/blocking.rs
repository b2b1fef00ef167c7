//! One prompt over a plain blocking `TcpStream`, with no driver and no thread.
//!
//! `cargo run -p hermes-relay-examples --bin blocking -- URL CODE PROMPT`

use std::error::Error;
use std::io::{self, ErrorKind, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::chat::ChatEvent;
use hermes_relay_core::connection::{ConnectionEvent, Target};
use hermes_relay_core::device::Device;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::secret::{Credential, PairingCode};
use hermes_relay_core::{Client, Config, Event, Time, text};
use hermes_relay_link::{Action, Endpoint, Flow, Trust};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, url, code, prompt] = &arguments[..] else { return Err("usage: blocking URL CODE PROMPT".into()) };
    let url: RelayUrl = url.parse()?;
    let target = Target::new(url.clone(), Credential::Code(PairingCode::parse(code)?));
    let device = Device { id: "example-blocking".into(), name: "Example".into(), ..Device::default() };
    let mut seed = [0; 32];
    getrandom::fill(&mut seed)?;
    let mut endpoint = Endpoint::new(Client::new(now(), Config::new(device, target), seed), Trust::default());
    endpoint.client().submit(now(), prompt)?;

    let mut out = io::stdout();
    let (mut open, mut outcome) = (None, Ok(()));
    loop {
        // 1. Take the events.
        while let Some(event) = endpoint.poll_event(now()) {
            match event {
                Event::Chat(ChatEvent::Text(piece)) => write!(out, "{}", text::prose(&piece))?,
                Event::Chat(ChatEvent::Ended(ended)) => {
                    outcome = ended.map_err(|error| error.to_string());
                    endpoint.client().close(now());
                }
                Event::Connection(ConnectionEvent::Stopped(cause)) => {
                    cause.map_or(outcome, |cause| Err(cause.to_string()))?;
                    return Ok(writeln!(out)?);
                }
                _ => {}
            }
        }
        out.flush()?;

        // 2. Open or drop the stream.
        if let Some(action) = endpoint.poll_action() {
            match action {
                Action::Connect(socket, _) => match TcpStream::connect((url.host(), url.port())) {
                    Ok(stream) => open = Some((socket, stream.set_nodelay(true).map(|()| stream)?)),
                    Err(error) => endpoint.handle_unreachable(now(), socket, &error),
                },
                Action::Drop(_) => open = None,
            }
            continue;
        }

        // 3. Write.
        let (socket, stream) = open.as_mut().expect("a client that never retries stops with its socket");
        if endpoint.write_to(now(), *socket, stream) == Flow::Moved {
            continue;
        }

        // 4. Wait for bytes, but no longer than the client's next deadline.
        let left = endpoint.client().poll_timeout().map(|due| due.saturating_duration_since(Instant::now()));
        stream.set_read_timeout(left.map(|left| left.max(Duration::from_millis(1))))?;
        match stream.peek(&mut [0]) {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
            _ => _ = endpoint.read_from(now(), *socket, stream),
        }
        endpoint.client().handle_timeout(now());
    }
}

fn now() -> Time {
    Time { monotonic: Instant::now(), wall: SystemTime::now() }
}
