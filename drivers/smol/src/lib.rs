//! Runs the hermes-relay core on smol.
