//! The command line.

use std::path::{Path, PathBuf};
use std::{env, io};

use clap::Parser;

use super::Size;

/// Times hermes-relay, checks every answer, and prints Markdown.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench speed --")]
pub(super) struct Options {
    /// Run only the rows whose name, after its table's title and `: `, holds one of these
    filters: Vec<String>,
    /// Leave out the rows whose name holds this
    #[arg(long, value_name = "FILTER")]
    skip: Vec<String>,
    /// Time this hermes-relay, and the tray beside it, in place of the ones that Cargo builds
    #[arg(long, value_name = "PATH", value_parser = program)]
    pub(super) binary: Option<PathBuf>,
    /// Time this client beside ours, where it has the same commands
    #[arg(long, value_name = "PATH", value_parser = program)]
    pub(super) peer: Option<PathBuf>,
    /// Show CPU time too, which other work on the machine disturbs less
    #[arg(long)]
    pub(super) cpu: bool,
    /// Name the rows, and run none
    #[arg(long)]
    pub(super) list: bool,
    /// `cargo bench` passes this. Under `cargo test`, each row is only checked
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    pub(super) fn measures(&self) -> bool {
        self.bench
    }

    pub(super) fn sizes(&self) -> &'static [Size] {
        if self.measures() { &[Size::Usual, Size::Tenfold] } else { &[Size::Smoke] }
    }

    pub(super) fn selects(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        let holds = |filter: &String| name.contains(&filter.to_lowercase());
        (self.filters.is_empty() || self.filters.iter().any(holds)) && !self.skip.iter().any(holds)
    }
}

/// Cargo starts a benchmark in its package's folder. `PWD` still says where the user is.
fn program(path: &str) -> io::Result<PathBuf> {
    let path = Path::new(&env::var_os("PWD").unwrap_or_default()).join(path).canonicalize()?;
    if path.is_file() { Ok(path) } else { Err(io::Error::other("name the program, not its folder")) }
}
