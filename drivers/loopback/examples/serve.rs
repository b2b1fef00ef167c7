//! Runs a relay until standard input closes, for trying a client by hand.

use std::io::{self, Write};

use hermes_relay_loopback::Relay;

fn main() -> io::Result<()> {
    let relay = Relay::start()?;
    writeln!(io::stdout(), "hermes-relay pair {} --remote {}", relay.new_code(), relay.url())?;
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}
