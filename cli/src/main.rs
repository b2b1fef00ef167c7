//! The `hermes-relay` command.

fn main() {}
