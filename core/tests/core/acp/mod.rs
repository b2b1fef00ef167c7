//! The Agent Client Protocol.

mod wire;
