//! One TCP connection, plain or TLS, split so that reading and writing never wait for each other.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, Shutdown, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rustls::{ServerConfig, ServerConnection};
use serde::Serialize;
use tungstenite::protocol::CloseFrame;
use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};
use uuid::Uuid;

use crate::host::{Host, SocketId, lock};
use crate::python_json::dumps;

/// How long a peer gets to read our last bytes. Closing with its own unread would reset them away.
const LINGER: Duration = Duration::from_secs(2);

/// The reading half. What is written to it joins the [`Outbox`].
pub(crate) struct Stream<'a> {
    pub(crate) id: SocketId,
    pub(crate) peer: IpAddr,
    pub(crate) outbox: Outbox,
    host: &'a Host,
    tcp: &'a TcpStream,
    tls: Option<&'a Mutex<ServerConnection>>,
    /// Bytes from the socket that rustls has yet to take.
    ciphertext: Vec<u8>,
}

/// The queue to the connection's writing thread. What is sent after the end is dropped.
#[derive(Clone)]
pub(crate) struct Outbox(Sender<Output>);

enum Output {
    Bytes(Vec<u8>),
    End,
}

/// Runs `serve` on the connection, then closes it in good order.
pub(crate) fn run(
    host: &Host,
    id: SocketId,
    tcp: &TcpStream,
    tls: Option<Arc<ServerConfig>>,
    serve: impl FnOnce(&mut Stream) -> io::Result<()>,
) -> io::Result<()> {
    tcp.set_nodelay(true)?;
    let peer = tcp.peer_addr()?.ip();
    let tls = tls.map(ServerConnection::new).transpose().map_err(io::Error::other)?.map(Mutex::new);
    let tls = tls.as_ref();
    let (sender, queue) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || write_all(tcp, tls, &queue));
        let mut stream = Stream { id, peer, outbox: Outbox(sender), host, tcp, tls, ciphertext: Vec::new() };
        let served = serve(&mut stream);
        stream.outbox.end();
        let drained = stream.set_timeout(LINGER).and_then(|()| io::copy(&mut { tcp }, &mut io::sink()));
        if drained.is_err() {
            // The writer may be stuck on a peer that has stopped reading.
            cut(tcp);
        }
        served
    })
}

/// Ends the connection with no goodbye, waking both of its threads.
pub(crate) fn cut(tcp: &TcpStream) {
    // This fails only when the peer has already gone.
    let _ = tcp.shutdown(Shutdown::Both);
}

pub(crate) fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

impl Outbox {
    /// All that `fill` sends.
    pub(crate) fn collect(fill: impl FnOnce(Self)) -> Vec<u8> {
        let ((sender, queue), mut all) = (mpsc::channel(), Vec::new());
        fill(Self(sender));
        while let Ok(Output::Bytes(mut bytes)) = queue.try_recv() {
            all.append(&mut bytes);
        }
        all
    }

    /// Sends an envelope, under a fresh id unless it answers one.
    pub(crate) fn envelope(&self, channel: &str, kind: &str, id: Option<&str>, payload: &impl Serialize) {
        #[derive(Serialize)]
        struct Envelope<'a, P> {
            channel: &'a str,
            r#type: &'a str,
            id: String,
            payload: P,
        }
        let id = id.map_or_else(|| Uuid::new_v4().to_string(), str::to_owned);
        self.message(Data::Text, dumps(&Envelope { channel, r#type: kind, id, payload }).into_bytes());
    }

    pub(crate) fn message(&self, kind: Data, data: Vec<u8>) {
        self.frame(Frame::message(data, OpCode::Data(kind), true));
    }

    pub(crate) fn close(&self, code: CloseCode, reason: &str) {
        self.frame(Frame::close(Some(CloseFrame { code, reason: reason.into() })));
        self.end();
    }

    pub(crate) fn frame(&self, frame: Frame) {
        let mut bytes = Vec::with_capacity(frame.len());
        frame.format(&mut bytes).expect("a Vec accepts every write");
        self.bytes(bytes);
    }

    pub(crate) fn bytes(&self, bytes: Vec<u8>) {
        let _ = self.0.send(Output::Bytes(bytes));
    }

    fn end(&self) {
        let _ = self.0.send(Output::End);
    }
}

impl Stream<'_> {
    pub(crate) fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.tcp.set_read_timeout(Some(timeout.max(Duration::from_millis(1))))
    }

    /// Holds back what arrives while the relay is frozen, and lets no timeout pass meanwhile.
    fn read_tcp(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.tcp.read(buffer);
            if self.host.state().frozen {
                self.host.wait_until(Duration::MAX, |state| {
                    !state.frozen || !state.sockets.contains_key(&self.id)
                });
                if !self.host.state().sockets.contains_key(&self.id) {
                    return Ok(0);
                }
            } else if !read.as_ref().is_err_and(|error| error.kind() == ErrorKind::Interrupted) {
                return read;
            }
            if read.is_ok() {
                return read;
            }
        }
    }
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(tls) = self.tls else { return self.read_tcp(buffer) };
        loop {
            let mut session = lock(tls);
            match session.reader().read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                read => return read,
            }
            if self.ciphertext.is_empty() {
                drop(session);
                let length = self.read_tcp(buffer)?;
                if length == 0 {
                    return Ok(0);
                }
                self.ciphertext.extend_from_slice(&buffer[..length]);
                continue;
            }
            let taken = session.read_tls(&mut self.ciphertext.as_slice())?;
            self.ciphertext.drain(..taken);
            session.process_new_packets().map_err(io::Error::other)?;
            if session.wants_write() {
                // Handshake records leave by the writing thread too, which keeps all records in order.
                self.outbox.bytes(Vec::new());
            }
        }
    }
}

impl Write for Stream<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.outbox.bytes(bytes.to_vec());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_all(
    mut tcp: &TcpStream,
    tls: Option<&Mutex<ServerConnection>>,
    queue: &Receiver<Output>,
) -> io::Result<()> {
    while let Ok(Output::Bytes(bytes)) = queue.recv() {
        match tls {
            Some(tls) => tcp.write_all(&encrypt(tls, &bytes)?)?,
            None => tcp.write_all(&bytes)?,
        }
    }
    if let Some(tls) = tls {
        lock(tls).send_close_notify();
        tcp.write_all(&encrypt(tls, &[])?)?;
    }
    tcp.shutdown(Shutdown::Write)
}

fn encrypt(tls: &Mutex<ServerConnection>, plaintext: &[u8]) -> io::Result<Vec<u8>> {
    let mut session = lock(tls);
    session.set_buffer_limit(None);
    session.writer().write_all(plaintext)?;
    let mut records = Vec::new();
    while session.wants_write() {
        session.write_tls(&mut records)?;
    }
    Ok(records)
}
