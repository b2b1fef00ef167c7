//! Which tools are offered, where that depends on a check that can be slow.

use std::sync::mpsc::{self, SendError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use hermes_relay_core::tools::Catalog;

/// A check that runs on a thread of its own, and the tools that are offered only if it passes.
#[derive(Clone)]
pub(crate) struct Condition {
    tools: Vec<&'static str>,
    passed: Arc<OnceLock<bool>>,
}

impl Condition {
    pub(crate) fn start(tools: Vec<&'static str>, check: impl FnOnce() -> bool + Send + 'static) -> Self {
        let passed = Arc::new(OnceLock::new());
        let result = Arc::clone(&passed);
        if thread::Builder::new().name("check".into()).spawn(move || result.set(check())).is_err() {
            _ = passed.set(false);
        }
        Self { tools, passed }
    }
}

/// What is offered of `all` once every check has ended.
pub(crate) fn settled(all: &Catalog, conditions: &[Condition]) -> Catalog {
    without(all, conditions.iter().filter(|condition| !condition.passed.wait()))
}

/// The same if that takes no longer than `patience`. Else what needs no check, and `later` gets the whole.
pub(crate) fn within(
    all: &Catalog,
    conditions: &[Condition],
    patience: Duration,
    later: impl FnOnce(Catalog) + Send + 'static,
) -> Catalog {
    if conditions.is_empty() {
        return all.clone();
    }
    // With no room in the channel, the result is either taken here or comes back to its sender.
    let (sender, receiver) = mpsc::sync_channel(0);
    let awaited = (all.clone(), conditions.to_vec());
    _ = thread::Builder::new().name("offer".into()).spawn(move || {
        if let Err(SendError(catalog)) = sender.send(settled(&awaited.0, &awaited.1)) {
            later(catalog);
        }
    });
    receiver.recv_timeout(patience).unwrap_or_else(|_| without(all, conditions.iter()))
}

fn without<'a>(all: &Catalog, unmet: impl Iterator<Item = &'a Condition>) -> Catalog {
    let mut catalog = all.clone();
    unmet.flat_map(|condition| &condition.tools).for_each(|name| catalog.remove(name));
    catalog
}
