//! One module for each command.

mod audit;
mod chat;
mod daemon;
mod demo;
mod grants;
mod hosts;
mod pair;
mod status;

use crate::arguments::Command;
use crate::context::Context;
use crate::failure::Result;

pub(crate) fn run(context: &Context, command: Command) -> Result {
    match command {
        Command::Pair(arguments) => pair::run(context, arguments),
        Command::Chat(arguments) => chat::run(context, arguments),
        Command::Daemon(arguments) => daemon::run(context, &arguments),
        Command::Grants(arguments) => grants::run(context, arguments),
        Command::Hosts { action } => hosts::run(context, action),
        Command::Audit(arguments) => audit::run(context, arguments),
        Command::Status { reveal_tokens } => status::run(context, reveal_tokens),
        Command::Demo { scratch } => demo::run(context, scratch),
    }
}
