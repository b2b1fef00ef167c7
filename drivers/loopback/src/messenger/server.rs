//! The service behind HTTP/1.1, with connections kept open and a thread for each.

use std::io::{self, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::{Answer, Call, Service};
use crate::host::lock;
use crate::http::{header, read_request};

/// A running messenger. Dropping it stops it.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    service: Mutex<Service>,
    changed: Condvar,
    started: Instant,
    calls: AtomicU64,
    is_closed: AtomicBool,
}

impl Server {
    /// Starts one that nobody has paired with.
    pub fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let shared = Arc::new(Shared {
            service: Mutex::default(),
            changed: Condvar::new(),
            started: Instant::now(),
            calls: AtomicU64::new(0),
            is_closed: AtomicBool::new(false),
        });
        let server = Self { address: listener.local_addr()?, shared: shared.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().take_while(|_| shared.is_open()).flatten() {
                let shared = shared.clone();
                thread::spawn(move || shared.serve(&stream));
            }
        });
        Ok(server)
    }

    /// For `RELAY_API_ORIGIN`.
    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Reads or changes the service. A held poll notices at once.
    pub fn with<T>(&self, act: impl FnOnce(&mut Service) -> T) -> T {
        let result = act(&mut lock(&self.shared.service));
        self.shared.changed.notify_all();
        result
    }

    /// Waits until `probe` finds something, for no longer than `limit`.
    pub fn wait<T>(&self, limit: Duration, mut probe: impl FnMut(&Service) -> Option<T>) -> Option<T> {
        let mut found = None;
        drop(self.shared.changed.wait_timeout_while(lock(&self.shared.service), limit, |service| {
            found = probe(service);
            found.is_none()
        }));
        found
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.with(|_| self.shared.is_closed.store(true, Ordering::SeqCst));
        // Only a connection wakes a blocked `accept`.
        _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn is_open(&self) -> bool {
        !self.is_closed.load(Ordering::SeqCst)
    }

    fn now(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }

    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream);
        loop {
            let request = read_request(&mut reader)?;
            let bearer = header(&request, "authorization").and_then(|value| value.strip_prefix("Bearer "));
            let call = Call {
                target: request.uri().to_string(),
                body: (request.method() == "POST")
                    .then(|| serde_json::from_slice(request.body()).unwrap_or_default()),
                bearer: bearer.map(Into::into),
                key: header(&request, "idempotency-key").map(Into::into),
                number: self.calls.fetch_add(1, Ordering::SeqCst),
                arrived: self.now(),
            };
            let Some(Answer { status, retry_after, body }) = self.answer(&call) else { return Ok(()) };
            let retry = retry_after.map(|seconds| format!("Retry-After: {seconds}\r\n")).unwrap_or_default();
            let (body, head) =
                (body.to_string(), format!("HTTP/1.1 {status} -\r\nContent-Type: application/json"));
            stream.write_all(
                format!("{head}\r\n{retry}Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
            )?;
        }
    }

    fn answer(&self, call: &Call) -> Option<Answer> {
        let (mut service, mut is_new) = (lock(&self.service), true);
        while self.is_open() {
            let outcome = service.answer(self.now(), call);
            // Two held calls would otherwise wake each other for ever.
            if std::mem::take(&mut is_new) || outcome.is_ok() {
                self.changed.notify_all();
            }
            let wait = match outcome {
                Ok(answer) => return Some(answer),
                Err(until) => Duration::from_millis(until.saturating_sub(self.now())),
            };
            service = self.changed.wait_timeout(service, wait).unwrap_or_else(PoisonError::into_inner).0;
        }
        None
    }
}
