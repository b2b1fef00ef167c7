//! The Hermes-Relay client protocol and tool policy, as state machines that do no I/O.
