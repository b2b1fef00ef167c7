//! The operations that the hermes-relay front ends share, and the tool service.
