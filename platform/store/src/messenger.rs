//! The messenger bridge's files: an account for each engine, and a ledger for each agent.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use hermes_relay_core::messenger::{Agent, Ledger, Origin, Preset};
use hermes_relay_core::secret::SessionToken;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::Attempt;
use crate::lock::Lock;
use crate::seat::digest_stem;
use crate::{Error, Result, Store, document};

const VERSION: u64 = 1;

/// What pairing with the messenger has earned.
#[derive(Clone)]
pub struct Account {
    /// The agent's token.
    pub token: SessionToken,
    /// The agent, with its pinned owner. It is missing if pairing stopped before it knew them.
    pub agent: Option<Agent>,
}

/// One engine's account at one origin, so that a token goes only to where it came from.
pub struct AccountFile {
    path: PathBuf,
    origin: String,
}

/// One agent's ledger. Anyone may read it, and only the holder of its lock may write it.
#[derive(Clone)]
pub struct LedgerFile(PathBuf);

/// The right to be an agent's one bridge.
pub struct LedgerLock {
    file: LedgerFile,
    _lock: Lock,
}

/// What is in the place of a ledger. Only the first may ever be started from.
#[derive(Debug)]
pub enum Found {
    /// A ledger.
    Ledger(Ledger),
    /// Nothing.
    Missing,
    /// Something unreadable, for this reason.
    Damaged(String),
}

#[derive(Serialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    content: T,
}

#[derive(Serialize, Deserialize)]
struct StoredAccount {
    origin: String,
    token: String,
    agent: Option<Agent>,
}

impl Store {
    /// Where the account of `preset` at `origin` is kept.
    pub fn messenger_account(&self, origin: &Origin, preset: Preset) -> AccountFile {
        let name = format!("account-{}-{}.json", preset.name(), digest_stem(origin.as_str()));
        AccountFile { path: self.0.ours.join("messenger").join(name), origin: origin.to_string() }
    }

    /// Where the ledger of `agent` at `origin` is kept.
    pub fn messenger_ledger(&self, origin: &Origin, agent: &Agent) -> LedgerFile {
        let name = format!("state-{}.json", digest_stem(&format!("{origin} {}", agent.id)));
        LedgerFile(self.0.ours.join("messenger").join(name))
    }
}

impl AccountFile {
    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The account, if there is one.
    pub fn read(&self) -> Result<Option<Account>> {
        let stored = read::<StoredAccount>(&self.path)?;
        Ok(stored.map(|it| Account { token: SessionToken::new(it.token), agent: it.agent }))
    }

    /// Replaces it.
    pub fn save(&self, Account { token, agent }: &Account) -> Result<()> {
        let stored =
            StoredAccount { origin: self.origin.clone(), token: token.expose().into(), agent: agent.clone() };
        write(&self.path, stored)
    }
}

impl LedgerFile {
    /// The file.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// What it holds now.
    pub fn read(&self) -> Result<Found> {
        match read(&self.0) {
            Ok(ledger) => Ok(ledger.map_or(Found::Missing, Found::Ledger)),
            Err(Error::Damaged { why, .. }) => Ok(Found::Damaged(why)),
            Err(error) => Err(error),
        }
    }

    /// Takes the lock, unless a bridge holds it.
    pub fn lock(&self) -> Result<Option<LedgerLock>> {
        let Some(lock) = Lock::try_take(&self.0.with_extension("lock"))? else { return Ok(None) };
        // What a killed bridge was writing holds the owner's messages too.
        if let Some((folder, name)) = self.0.parent().zip(self.0.file_name().and_then(|name| name.to_str())) {
            document::list(folder, name, ".tmp")?
                .iter()
                .try_for_each(|(_, path)| document::remove(path).map(drop))?;
        }
        Ok(Some(LedgerLock { file: self.clone(), _lock: lock }))
    }
}

impl LedgerLock {
    /// Replaces the ledger, and has it on disk before returning.
    pub fn save(&self, ledger: &Ledger) -> Result<()> {
        write(&self.file.0, ledger)
    }

    /// Renames a damaged ledger, and returns its new path.
    pub fn set_aside(&self) -> Result<PathBuf> {
        let stamp = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        let aside = self.file.0.with_extension(format!("damaged-{stamp}.json"));
        fs::rename(&self.file.0, &aside).to("set aside", &self.file.0).map(|()| aside)
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Head {
        version: u64,
    }
    match document::read_as::<Head>(path)? {
        None => Ok(None),
        Some(Head { version: VERSION }) => document::read_as(path),
        Some(Head { version }) => Err(Error::OtherVersion { path: path.into(), version }),
    }
}

fn write(path: &Path, content: impl Serialize) -> Result<()> {
    let mut bytes =
        serde_json::to_vec(&Versioned { version: VERSION, content }).expect("its keys are strings");
    bytes.push(b'\n');
    document::write(path, &bytes)
}
