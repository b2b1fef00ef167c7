//! The real binary, driven as a user drives it. One module for each behaviour; `docs/testing.md` says
//! how to run them against a real relay.

mod harness;

mod smoke;
