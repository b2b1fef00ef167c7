//! Plays many schedules, and prints what occurred in them or the first that fails.

use std::io::{self, Write};
use std::process::ExitCode;

fn main() -> io::Result<ExitCode> {
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(1).map(|word| word.parse()).collect();
    let (count, first) = match numbers.as_deref() {
        Ok(&[count]) => (count, 0),
        Ok(&[count, first]) => (count, first),
        _ => {
            writeln!(io::stderr(), "usage: hermes-relay-simulation COUNT [FIRST_SEED]")?;
            return Ok(ExitCode::from(2));
        }
    };
    match hermes_relay_simulation::sweep(first..first.saturating_add(count)) {
        Ok(coverage) => {
            writeln!(io::stdout(), "{coverage}\n{count} schedules from seed {first} kept every invariant")?;
            Ok(ExitCode::SUCCESS)
        }
        Err(failure) => writeln!(io::stdout(), "{failure}").map(|()| ExitCode::FAILURE),
    }
}
