//! One route to a relay, which a test can unplug.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wiring {
    Through,
    /// It hangs up on all who come, and on those who are there.
    Cut,
    /// It swallows everything, and tells neither end.
    Silent,
}

/// A port that leads to another. Its threads last as long as the tests do.
pub(crate) struct Cable {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

struct State {
    wiring: Wiring,
    streams: Vec<TcpStream>,
    heard: Vec<u8>,
}

impl Cable {
    pub(crate) fn to(far: SocketAddr, wiring: Wiring) -> Self {
        Self::between(TcpListener::bind("127.0.0.1:0").unwrap(), far, wiring)
    }

    pub(crate) fn between(near: TcpListener, far: SocketAddr, wiring: Wiring) -> Self {
        let state = Arc::new(Mutex::new(State { wiring, streams: Vec::new(), heard: Vec::new() }));
        let cable = Self { address: near.local_addr().unwrap(), state: state.clone() };
        thread::spawn(move || near.incoming().flatten().for_each(|client| _ = join(&state, client, far)));
        cable
    }

    pub(crate) fn url(&self) -> String {
        format!("ws://{}", self.address)
    }

    pub(crate) fn set(&self, wiring: Wiring) {
        let mut state = self.state.lock().unwrap();
        state.wiring = wiring;
        if wiring == Wiring::Cut {
            state.streams.drain(..).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
        }
    }

    /// All that has come into it, from either end.
    pub(crate) fn heard(&self) -> String {
        String::from_utf8_lossy(&self.state.lock().unwrap().heard).into()
    }
}

fn join(state: &Arc<Mutex<State>>, client: TcpStream, far: SocketAddr) -> io::Result<()> {
    let mut locked = state.lock().unwrap();
    if locked.wiring == Wiring::Cut {
        return Ok(());
    }
    let server = TcpStream::connect(far)?;
    for (from, to) in [(&client, &server), (&server, &client)] {
        let (mut from, mut to, state) = (from.try_clone()?, to.try_clone()?, state.clone());
        thread::spawn(move || {
            let mut buffer = [0; 16 * 1024];
            let passes = |bytes: &[u8]| {
                let mut state = state.lock().unwrap();
                state.heard.extend(bytes);
                state.wiring == Wiring::Through
            };
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                _ = passes(&buffer[..length]).then(|| to.write_all(&buffer[..length]));
            }
            _ = passes(&[]).then(|| to.shutdown(Shutdown::Write));
        });
    }
    locked.streams.extend([client, server]);
    Ok(())
}
