//! The invariants, checked on records of what goes into and comes out of the core.

mod consent;
mod ledger;
mod reference;
mod roster;
mod standing;
mod turn;

pub(crate) use ledger::{Dispatch, Ledger};
pub(crate) use reference::Settings;
pub(crate) use roster::{Lenders, Roster};
pub(crate) use turn::{Turn, word};
