//! A TCP proxy on loopback that hands on one byte at a time, and remembers what the client sent.

use std::io::{BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// Without a pause the receiver's kernel would join the bytes again.
const GAP: Duration = Duration::from_micros(20);

/// It serves one connection.
pub(crate) struct Proxy {
    pub(crate) address: SocketAddr,
    sent: Arc<Mutex<Vec<u8>>>,
}

impl Proxy {
    pub(crate) fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), sent: Arc::default() };
        let sent = Arc::clone(&proxy.sent);
        thread::spawn(move || {
            let (client, server) = (listener.accept().unwrap().0, TcpStream::connect(server).unwrap());
            thread::scope(|scope| {
                scope.spawn(|| trickle(&client, &server, |byte| sent.lock().unwrap().push(byte)));
                trickle(&server, &client, drop);
            });
        });
        proxy
    }

    pub(crate) fn sent(&self) -> Vec<u8> {
        self.sent.lock().unwrap().clone()
    }
}

fn trickle(from: &TcpStream, mut to: &TcpStream, mut note: impl FnMut(u8)) {
    to.set_nodelay(true).unwrap();
    for byte in BufReader::new(from).bytes().map_while(Result::ok) {
        note(byte);
        if to.write_all(&[byte]).is_err() {
            break;
        }
        thread::sleep(GAP);
    }
    _ = to.shutdown(Shutdown::Write);
}
