//! A keeper on its own, for a host that has no subcommand to spare for one.

fn main() -> std::process::ExitCode {
    hermes_relay_tools::keep()
}
