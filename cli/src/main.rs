//! The `hermes-relay` command: arguments, prompts and rendering. What it does is in `hermes_relay_app`.

mod arguments;
mod commands;
mod context;
mod editor;
mod failure;
mod invitation;
mod logo;
mod markdown;
mod picker;
mod review;
mod screen;
mod table;
mod terminal;

use std::process::ExitCode;

use context::Context;
use hermes_relay_app::ages;
use terminal::Terminal;

fn main() -> ExitCode {
    hermes_relay_os::program::prepare();
    let words: Vec<_> = std::env::args_os().collect();
    if words.get(1).is_some_and(|word| word == hermes_relay_app::KEEPER_ARGUMENT) {
        return hermes_relay_tools::keep();
    }
    hermes_relay_os::console::enable_escapes();
    let (options, command) = arguments::parse(words);
    let terminal = Terminal::new(&options);
    match Context::new(options, terminal).and_then(|context| commands::run(&context, command)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(terminal),
    }
}
