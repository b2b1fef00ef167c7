//! A small Hermes-Relay server with a scripted agent, for tests, benchmarks and the demo.
