//! Ending another thread's wait.

use std::io;
use std::sync::Arc;

use crate::sys;

/// A flag that ends the blocking calls that were given it. Clones share it, and once raised it stays so.
#[derive(Clone, Debug)]
pub struct Interrupt(pub(crate) Arc<sys::interrupt::Interrupt>);

impl Interrupt {
    /// A flag that is not raised.
    pub fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(sys::interrupt::Interrupt::new()?)))
    }

    /// Ends every wait on this flag, now and later.
    pub fn raise(&self) {
        self.0.raise();
    }
}
