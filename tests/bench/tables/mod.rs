//! The tables, in the order that they are printed. To add one, add its module and its function here.

mod acp;
mod approvals;
mod bridge;
mod commands;
mod core_alone;
mod drivers;
mod overlay;
mod peer;
mod rendering;
mod screen;
mod tools;
mod tray;
mod undo;

pub(crate) const ALL: &[fn(&crate::kit::Bench)] = &[
    peer::run,
    tools::run,
    screen::run,
    undo::run,
    drivers::run,
    commands::run,
    rendering::run,
    acp::run,
    approvals::run,
    tray::run,
    overlay::run,
    bridge::run,
    core_alone::run,
];
