//! Pages for the user's own browser, on loopback and behind a [`Gate`]. Idle, it is one thread that waits.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use hermes_relay_core::gate::{Admission, Gate, Knock};
use hermes_relay_os::identity;
use ureq::http::StatusCode;

use crate::Result;
use crate::error::{spawn, trying};

const HEAD: u64 = 16 << 10;
const VISITS: usize = 32;
/// How long a request's head may take to come, and how long any later read or write may stall.
const PATIENCE: Duration = Duration::from_secs(10);
/// The content policy of all that is not a page.
const INERT: &str = "default-src 'none'; frame-ancestors 'none'";
const ALWAYS: &str = "Connection: close\r\nCache-Control: no-store\r\nReferrer-Policy: same-origin\r\n\
                      X-Content-Type-Options: nosniff\r\nX-DNS-Prefetch-Control: off\r\n";

/// A port that serves pages until this is dropped.
pub struct Site {
    gate: Arc<Mutex<Gate>>,
    _door: Door,
}

/// Dropped after the gate, it wakes the thread that waits for a connection, which then finds the gate gone.
struct Door(SocketAddr);

/// A request that the gate has let in. One that is dropped unanswered is hung up on.
pub(crate) struct Visit {
    pub(crate) method: String,
    /// Its path below the secret.
    pub(crate) name: String,
    pub(crate) content_type: String,
    length: Option<u64>,
    reader: BufReader<TcpStream>,
}

/// A status, and the reason in words.
pub(crate) struct Refusal(pub(crate) StatusCode, pub(crate) String);

impl Refusal {
    pub(crate) fn not_found() -> Self {
        Self(StatusCode::NOT_FOUND, "There is no such page, or its link has been used.".into())
    }
}

impl Site {
    /// Listens on `port`, or on any free one for 0. Each request is answered on a thread of its own.
    pub(crate) fn start(
        port: u16,
        answer: impl Fn(&mut Visit) -> Result<(), Refusal> + Send + Sync + 'static,
    ) -> Result<Self> {
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(trying("listen on the port"))?;
        let address = listener.local_addr().map_err(trying("listen on the port"))?;
        let gate = Arc::new(Mutex::new(Gate::new(address.port(), identity::random())));
        let (open, answer) = (Arc::downgrade(&gate), Arc::new(answer));
        spawn("site", move || {
            for stream in listener.incoming().take_while(|_| open.strong_count() > 0) {
                match stream {
                    Ok(stream) if Arc::strong_count(&answer) <= VISITS => {
                        let (gate, answer) = (Weak::clone(&open), Arc::clone(&answer));
                        _ = spawn("visit", move || receive(stream, &gate, &*answer));
                    }
                    Ok(_) => {}
                    // With no descriptor to spare, it would fail again at once.
                    Err(_) => thread::sleep(Duration::from_millis(100)),
                }
            }
        })?;
        Ok(Self { gate, _door: Door(address) })
    }

    /// The address of its first page. It holds the secret.
    pub fn url(&self) -> String {
        locked(&self.gate).url()
    }

    /// An address to start a browser with. It leads to the first page once.
    pub fn ticket(&self) -> String {
        locked(&self.gate).issue_ticket(identity::random())
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        _ = TcpStream::connect_timeout(&self.0, Duration::from_secs(1));
    }
}

fn locked(gate: &Mutex<Gate>) -> MutexGuard<'_, Gate> {
    gate.lock().unwrap_or_else(PoisonError::into_inner)
}

fn receive(
    stream: TcpStream,
    gate: &Weak<Mutex<Gate>>,
    answer: &dyn Fn(&mut Visit) -> Result<(), Refusal>,
) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    let (head, mut headers) = (read_head(&mut reader)?, [httparse::EMPTY_HEADER; 64]);
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head).map_err(io::Error::other)?;
    let header = |name: &str| {
        let header = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?;
        Some(str::from_utf8(header.value).unwrap_or_default())
    };
    let (method, target) = (request.method.unwrap_or_default(), request.path.unwrap_or_default());
    let knock = Knock { method, target, host: header("host"), origin: header("origin") };
    let admission = gate.upgrade().map_or(Admission::Unknown, |gate| locked(&gate).admit(knock));
    let mut visit = Visit {
        method: method.into(),
        name: String::new(),
        content_type: header("content-type").unwrap_or_default().into(),
        length: header("content-length").and_then(|length| length.parse().ok()),
        reader,
    };
    let outcome = match admission {
        Admission::Serve(name) => {
            visit.name = name;
            answer(&mut visit)
        }
        Admission::Forward(path) => {
            visit.respond(StatusCode::SEE_OTHER, &format!("Location: {path}\r\n"), b"");
            Ok(())
        }
        Admission::Foreign => Err(Refusal(StatusCode::FORBIDDEN, "Other sites cannot use this page.".into())),
        Admission::Unknown => Err(Refusal::not_found()),
    };
    if let Err(Refusal(status, why)) = outcome {
        visit.respond(status, &describe("text/plain; charset=utf-8", INERT), why.as_bytes());
    }
    // To close with a body unread would reset the connection, and lose the answer.
    visit.reader.get_ref().shutdown(Shutdown::Write)?;
    io::copy(&mut visit.reader.take(visit.length.unwrap_or_default().min(HEAD)), &mut io::sink()).map(drop)
}

fn read_head(reader: &mut BufReader<TcpStream>) -> io::Result<Vec<u8>> {
    let (mut head, mut limited, deadline) = (Vec::new(), reader.take(HEAD), Instant::now() + PATIENCE);
    while !head.ends_with(b"\r\n\r\n") {
        let byte = *limited.fill_buf()?.first().ok_or(ErrorKind::UnexpectedEof)?;
        if Instant::now() > deadline {
            return Err(ErrorKind::TimedOut.into());
        }
        limited.consume(1);
        head.push(byte);
    }
    Ok(head)
}

fn describe(content_type: &str, policy: &str) -> String {
    format!("Content-Type: {content_type}\r\nContent-Security-Policy: {policy}\r\n")
}

impl Visit {
    /// The body, unless it announces more than `limit` bytes.
    pub(crate) fn body(&mut self, limit: usize) -> Result<Vec<u8>, Refusal> {
        let unmeasured = || Refusal(StatusCode::LENGTH_REQUIRED, "Send a Content-Length.".into());
        let length = self.length.ok_or_else(unmeasured)?;
        if length > limit as u64 {
            return Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("The limit is {limit} bytes.")));
        }
        let mut body = Vec::new();
        _ = self.reader.by_ref().take(length).read_to_end(&mut body);
        self.length = None;
        let cut_off = || Refusal(StatusCode::BAD_REQUEST, "The request was cut off.".into());
        (body.len() as u64 == length).then_some(body).ok_or_else(cut_off)
    }

    /// Answers with a page, under its content policy.
    pub(crate) fn page(&mut self, policy: &str, html: &str) {
        self.respond(StatusCode::OK, &describe("text/html; charset=utf-8", policy), html.as_bytes());
    }

    /// Answers with anything but a page.
    pub(crate) fn file(&mut self, content_type: &str, body: &[u8]) {
        self.respond(StatusCode::OK, &describe(content_type, INERT), body);
    }

    /// Begins an answer of server-sent events, which ends with the visit.
    pub(crate) fn begin_events(&mut self) -> io::Result<()> {
        self.write(format!("HTTP/1.1 200 OK\r\n{ALWAYS}{}\r\n", describe("text/event-stream", INERT)))
    }

    pub(crate) fn event(&mut self, name: &str, data: &serde_json::Value) -> io::Result<()> {
        self.write(format!("event: {name}\ndata: {data}\n\n"))
    }

    /// Waits until the browser hangs up, for at most `limit`.
    pub(crate) fn linger(&mut self, limit: Duration) {
        _ = self.reader.get_ref().set_read_timeout(Some(limit)).and_then(|()| self.reader.read(&mut [0]));
    }

    fn respond(&mut self, status: StatusCode, headers: &str, body: &[u8]) {
        let head = format!("HTTP/1.1 {status}\r\n{ALWAYS}{headers}Content-Length: {}\r\n\r\n", body.len());
        _ = self.write(head).and_then(|()| self.write(body));
    }

    fn write(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.reader.get_mut().write_all(bytes.as_ref())
    }
}
