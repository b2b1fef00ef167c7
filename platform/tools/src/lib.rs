//! Executors for the Hermes-Relay desktop tools.
