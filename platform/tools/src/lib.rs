//! Executors for the Hermes-Relay desktop tools.
//!
//! A [`Toolbox`] holds the tools and does one piece of the core's [`Work`](hermes_relay_core::work::Work)
//! at a time. [`Workers`] runs it on plain threads, so any driver can host it.

mod budget;
mod call;
mod computer;
mod desktop;
mod errno;
mod files;
mod machine;
mod offer;
mod pictures;
mod programs;
mod toolbox;
mod turns;
pub mod undo;
mod windows;
mod workers;

pub use call::{Call, Cancel};
pub use computer::{Computer, driver as cua};
pub use machine::LocalMachine;
pub use pictures::{PICTURE_BYTES, Picture, PictureError};
pub use programs::{EditError, edit_text, keep, on_path, stop_jobs};
pub use toolbox::{Setup, Toolbox};
pub use workers::Workers;
