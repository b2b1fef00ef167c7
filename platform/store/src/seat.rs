//! `relay-client/seats/`: which process runs each host's tool service, and how to reach it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hermes_relay_core::host::HostId;
use hermes_relay_os::interrupt::Interrupt;
use hermes_relay_os::ipc::Listener;
use hermes_relay_os::watch::{Interest, Watcher};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Attempt, Error, Result};
use crate::lock::Lock;
use crate::{Store, document, stamp};

const VERSION: u32 = 1;

/// The right to run a host's tool service, with the control socket that goes with it.
///
/// Dropping it closes the listener and lets go. So does the death of the process.
pub struct Seat {
    listener: Arc<Listener>,
    secret: ControlSecret,
    notice: PathBuf,
    _lock: Lock,
}

/// The process that has a seat.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    version: u32,
    /// The host's canonical URL.
    pub host: String,
    /// The holder's process.
    pub pid: u32,
    /// Its control socket, for [`Stream::connect`](hermes_relay_os::ipc::Stream::connect).
    pub address: PathBuf,
    /// What it wants to hear first.
    pub secret: ControlSecret,
}

/// Shows that a process can read the state folder. Each holder makes a new one.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ControlSecret(String);

/// A daemon's standing claim to a host's seat. Dropping it lets go, as does the death of the process.
#[derive(Debug)]
pub struct Claim {
    _lock: Lock,
}

impl Seat {
    /// The control socket, which is already published.
    pub fn listener(&self) -> Arc<Listener> {
        self.listener.clone()
    }

    /// What those who connect must present.
    pub fn secret(&self) -> &ControlSecret {
        &self.secret
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        _ = document::remove(&self.notice);
        self.listener.close();
    }
}

impl ControlSecret {
    /// The secret itself, for the control socket.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Whether `presented` is the secret. Comparing digests keeps the time taken from saying how close it was.
    pub fn matches(&self, presented: &str) -> bool {
        Sha256::digest(&self.0) == Sha256::digest(presented)
    }
}

impl Store {
    /// Takes a host's seat, unless another has it.
    pub fn try_take_seat(&self, host: &HostId) -> Result<Option<Seat>> {
        let _turn = self.lock_seats()?;
        let path = self.seat_file(host, "lock");
        Lock::try_take(&path)?.map(|lock| self.sit(host, lock)).transpose()
    }

    /// Takes a host's seat, blocking until its holder lets go or dies.
    pub fn take_seat(&self, host: &HostId) -> Result<Seat> {
        let lock = Lock::take(&self.seat_file(host, "lock"))?;
        let _turn = self.lock_seats()?;
        self.sit(host, lock)
    }

    /// Who has a host's seat. While it changes hands this is briefly nobody, or the holder that just died.
    pub fn seat_holder(&self, host: &HostId) -> Result<Option<Holder>> {
        self.holder(&self.seat_file(host, "json"))
    }

    /// Blocks until a host's seat has a holder, or `interrupt` is raised.
    pub fn await_seat_holder(&self, host: &HostId, interrupt: &Interrupt) -> Result<()> {
        let notice = self.seat_file(host, "json");
        let mut watcher = Watcher::new([(notice.clone(), Interest::Saved)]).to("watch", &notice)?;
        while self.holder(&notice)?.is_none() && watcher.wait(interrupt).to("watch", &notice)?.is_some() {}
        Ok(())
    }

    /// The holder of every seat that has one.
    pub fn seat_holders(&self) -> Result<Vec<Holder>> {
        let notices = document::list(&self.seats(), "", ".json")?;
        // One bad notice must not hide the other services from an emergency stop.
        let mut holders: Vec<_> = notices.iter().filter_map(|(_, path)| self.holder(path).ok()?).collect();
        holders.sort_by(|a, b| a.host.cmp(&b.host));
        Ok(holders)
    }

    /// The same, with any that were killed. It opens no lock, so it is no change to a [`Lookout`](crate::Lookout).
    pub fn published_seats(&self) -> Vec<Holder> {
        let notices = document::list(&self.seats(), "", ".json").unwrap_or_default();
        let holders = notices.iter().filter_map(|(_, path)| document::read_as::<Holder>(path).ok()?);
        holders.filter(|holder| holder.version == VERSION).collect()
    }

    /// Claims a host for this daemon, unless another has.
    pub fn try_claim(&self, host: &HostId) -> Result<Option<Claim>> {
        let _turn = self.lock_seats()?;
        Ok(Lock::try_take(&self.seat_file(host, "claim"))?.map(|_lock| Claim { _lock }))
    }

    /// Whether a running daemon has claimed a host. Asking never makes a claim fail.
    pub fn is_claimed(&self, host: &HostId) -> Result<bool> {
        self.is_held(&self.seat_file(host, "claim"))
    }

    fn sit(&self, host: &HostId, _lock: Lock) -> Result<Seat> {
        let (address, notice) = (self.seat_file(host, "sock"), self.seat_file(host, "json"));
        let listener = Arc::new(Listener::bind(&address).to("listen at", &address)?);
        let secret = ControlSecret(stamp::random_hex());
        let holder =
            Holder { version: VERSION, host: host.as_str().into(), pid: std::process::id(), address, secret };
        document::publish(&notice, &holder)?;
        Ok(Seat { listener, secret: holder.secret, notice, _lock })
    }

    fn holder(&self, notice: &Path) -> Result<Option<Holder>> {
        if !self.is_held(&notice.with_extension("lock"))? {
            return Ok(None);
        }
        match document::read_as::<Holder>(notice)? {
            Some(holder) if holder.version != VERSION => {
                Err(Error::damaged(notice, "another version of hermes-relay wrote it and is still running"))
            }
            holder => Ok(holder),
        }
    }

    pub(crate) fn is_held(&self, lock: &Path) -> Result<bool> {
        if !lock.exists() {
            return Ok(false);
        }
        let _turn = self.lock_seats()?;
        let free = Lock::try_take(lock)?.is_some();
        Ok(!free)
    }

    /// A lock is tested by taking it for a moment. Tests and attempts take turns, so no attempt meets a test.
    pub(crate) fn lock_seats(&self) -> Result<Lock> {
        self.lock_named("seats.lock")
    }

    pub(crate) fn seats(&self) -> PathBuf {
        self.0.ours.join("seats")
    }

    fn seat_file(&self, host: &HostId, extension: &str) -> PathBuf {
        self.seats().join(format!("{}.{extension}", file_stem(host)))
    }
}

/// Stands for a host in the name of a file.
pub(crate) fn file_stem(host: &HostId) -> String {
    digest_stem(host.as_str())
}

/// Stands for any text in the name of a file.
pub(crate) fn digest_stem(text: &str) -> String {
    let digest = Sha256::digest(text);
    format!("{:016x}", u64::from_be_bytes(*digest.first_chunk().expect("a digest has 32 bytes")))
}
