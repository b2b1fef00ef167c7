//! A further TLS port of a relay's, with a protocol of its own.

use std::io::{self, BufReader};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::ServerConfig;

use crate::host::{Host, lock};
use crate::http::{Request, read_request};
use crate::transport::{self, Stream};

/// Far above the ids of the relay's own port.
static NEXT_SOCKET: AtomicU64 = AtomicU64::new(1 << 32);

/// Dropping it stops listening. Its connections are the relay's to cut.
pub(crate) struct Door {
    pub(crate) address: SocketAddr,
    pub(crate) tls: Arc<Mutex<Arc<ServerConfig>>>,
    closed: Arc<AtomicBool>,
}

impl Door {
    /// `serve` gets each request, with the bytes that were read beyond it.
    pub(crate) fn open(
        host: &Arc<Host>,
        tls: Arc<ServerConfig>,
        serve: impl Fn(&Arc<Host>, &mut Stream, &Request, Vec<u8>) -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let door =
            Self { address: listener.local_addr()?, tls: Mutex::new(tls).into(), closed: Arc::default() };
        let (host, tls, closed) = (host.clone(), door.tls.clone(), door.closed.clone());
        let converse = move |tcp: Arc<TcpStream>| {
            let (id, tls) = (NEXT_SOCKET.fetch_add(1, Ordering::Relaxed), lock(&tls).clone());
            host.state().sockets.insert(id, tcp.clone());
            // A broken connection concerns nobody but its peer.
            let _ = transport::run(&host, id, &tcp, Some(tls), |stream| {
                let mut reader = BufReader::new(&mut *stream);
                let request = read_request(&mut reader)?;
                let read_ahead = reader.buffer().to_vec();
                serve(&host, stream, &request, read_ahead)
            });
            host.update(|state| state.sockets.remove(&id));
        };
        let converse = Arc::new(converse);
        thread::spawn(move || {
            for tcp in listener.incoming().take_while(|_| !closed.load(Ordering::SeqCst)).flatten() {
                let converse = converse.clone();
                thread::spawn(move || converse(Arc::new(tcp)));
            }
        });
        Ok(door)
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        // Only a connection wakes a blocked `accept`.
        let _ = TcpStream::connect(self.address);
    }
}
