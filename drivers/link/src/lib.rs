//! TLS and WebSocket framing over byte buffers, shared by every hermes-relay driver.
