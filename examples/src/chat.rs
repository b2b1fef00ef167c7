//! A chat on smol. Each line of standard input is a prompt.
//!
//! `cargo run -p hermes-relay-examples --bin chat -- URL CODE`

use std::error::Error;
use std::io::{self, Write};

use hermes_relay_core::chat::ChatEvent;
use hermes_relay_core::connection::{ConnectionEvent, Retry, Target};
use hermes_relay_core::device::Device;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::secret::{Credential, PairingCode};
use hermes_relay_core::{Config, Event, text};
use hermes_relay_smol::{Driver, Trust, now};
use smol::Unblock;
use smol::future::pending;
use smol::io::BufReader;
use smol::prelude::*;

enum Input {
    Event(Event),
    Line(Option<io::Result<String>>),
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, url, code] = &arguments[..] else { return Err("usage: chat URL CODE".into()) };
    let target = Target::new(url.parse::<RelayUrl>()?, Credential::Code(PairingCode::parse(code)?));
    let device = Device { id: "example-chat".into(), name: "Chat example".into(), ..Device::default() };
    let config = Config::new(device, Target { retry: Retry::OnceConnected, ..target });
    smol::block_on(chat(Driver::new(config, Trust::default())))
}

async fn chat(mut driver: Driver) -> Result<(), Box<dyn Error>> {
    let mut lines = BufReader::new(Unblock::new(io::stdin())).lines();
    let (mut out, mut log) = (io::stdout(), io::stderr());
    let mut wants_line = true;
    loop {
        // The driver is awaited between turns too, which is what keeps the connection alive.
        let line = async { if wants_line { Input::Line(lines.next().await) } else { pending().await } };
        match line.or(async { Input::Event(driver.next().await) }).await {
            Input::Line(line) => {
                wants_line = false;
                match line {
                    Some(prompt) => driver.client().submit(now(), prompt?)?,
                    None => driver.client().close(now()),
                }
            }
            Input::Event(Event::Chat(ChatEvent::Text(piece))) => {
                write!(out, "{}", text::prose(&piece))?;
                out.flush()?;
            }
            Input::Event(Event::Chat(ChatEvent::Ended(outcome))) => {
                wants_line = true;
                match outcome {
                    Ok(()) => writeln!(out)?,
                    Err(error) => writeln!(log, "{}", text::line(&error.to_string()))?,
                }
            }
            Input::Event(Event::Connection(ConnectionEvent::Stopped(cause))) => {
                return cause.map_or(Ok(()), |cause| Err(cause.to_string().into()));
            }
            Input::Event(_) => {}
        }
    }
}
