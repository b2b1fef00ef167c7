//! Runs the hermes-relay core on mio, with no async runtime.
