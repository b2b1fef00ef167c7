//! Requests to shut down.
