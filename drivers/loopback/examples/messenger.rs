//! Runs a messenger until standard input closes, for trying the bridge by hand. Each line that is typed is a message
//! of the owner's, and each code is claimed at once.

use std::io::{self, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use hermes_relay_loopback::messenger::{OWNER, Server};

fn main() -> io::Result<()> {
    let server = Arc::new(Server::start()?);
    server.with(|service| service.is_claimed = true);
    writeln!(io::stdout(), "export RELAY_API_ORIGIN={}", server.origin())?;
    let watched = Arc::clone(&server);
    thread::spawn(move || {
        let sends =
            (0..).map_while(|at| watched.wait(Duration::MAX, |service| service.sent.get(at).cloned()));
        sends
            .map(|sent| sent.text().replace('\n', "\n  "))
            .try_for_each(|text| writeln!(io::stdout(), "< {text}"))
    });
    io::stdin()
        .lines()
        .try_for_each(|line| line.map(|line| server.with(|it| it.write(OWNER, "cnv_home", &line))))
}
