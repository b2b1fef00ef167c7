//! What the tables are written with.
//!
//! ```ignore
//! let sites = PerSize::new(|_| bench.site("full-access").serving());
//! let mut table = bench.table("Reading", "What the table shows.", [("", &sites)]);
//! table.row("read_file, 10 kB", |sites, size| {
//!     // This is not timed, and runs once for each size.
//!     let (site, text) = (sites.get(size), inputs::prose(size.of(10_000)));
//!     site.pc.write("a.txt", &text);
//!     // This is one round. It checks its answer, and gives what it measured.
//!     move |_round| {
//!         let (read, sample) = site.call("read_file", json!({"path": "a.txt"}));
//!         assert!(read == text);
//!         sample
//!     }
//! });
//! ```

mod crowd;
mod display;
pub(crate) mod inputs;
mod options;
mod sample;
mod site;
mod table;
mod usage;

use std::cell::{Cell, OnceCell};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Parser;
pub(crate) use crowd::Crowd;
pub(crate) use display::Display;
use hermes_relay_loopback::Relay;
use options::Options;
pub(crate) use sample::{Figure, Sample, timed};
pub(crate) use site::{Agent, Site, result_of};
pub(crate) use table::Table;
pub(crate) use usage::Gauge;

use crate::harness::BINARY;

/// One run of the benchmark.
pub(crate) struct Bench {
    /// The `hermes-relay` to time.
    pub(crate) binary: PathBuf,
    /// A used home, shared by the tables.
    pub(crate) crowd: PerSize<'static, Crowd>,
    options: Options,
    failures: Cell<usize>,
    rows: Cell<usize>,
}

/// How large a row's input is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Size {
    /// Enough to see that the row works.
    Smoke,
    Usual,
    Tenfold,
}

/// Something that rows share. It is made for each size when a row first wants it, so a filter saves its cost.
pub(crate) struct PerSize<'a, T> {
    make: Box<dyn Fn(Size) -> T + 'a>,
    made: [OnceCell<T>; 3],
}

/// Prints each of `tables` that the command line selects.
pub(crate) fn run(tables: &[fn(&Bench)]) -> ExitCode {
    if let Some(status) = usage::weigh_if_asked() {
        return status;
    }
    let options = Options::parse();
    let binary = options.binary.clone().unwrap_or(BINARY.into());
    [&binary].into_iter().chain(&options.peer).for_each(|program| usage::evict(program));
    let crowds_binary = binary.clone();
    let crowd = PerSize::new(move |size| Crowd::gather(&crowds_binary, size));
    let bench = Bench { binary, crowd, options, failures: Cell::new(0), rows: Cell::new(0) };
    tables.iter().for_each(|table| table(&bench));
    match (bench.rows.get(), bench.failures.get()) {
        (0, _) => eprintln!("error: no table or row has such a name. --list shows them"),
        (_, 0) => return ExitCode::SUCCESS,
        (_, failures) => eprintln!("error: {failures} failed; the reasons are above"),
    }
    ExitCode::FAILURE
}

impl Bench {
    /// A table that is printed when it is dropped. Each row is measured for each of the named `variants`.
    pub(crate) fn table<V: Copy>(
        &self,
        title: &'static str,
        about: &str,
        variants: impl IntoIterator<Item = (&'static str, V)>,
    ) -> Table<'_, V> {
        Table::new(self, title, about, variants.into_iter().collect())
    }

    /// A new machine that is paired with a relay of its own, which has this `access`.
    pub(crate) fn site(&self, access: &str) -> Site {
        Site::new(&self.binary, Relay::start().unwrap(), access)
    }

    /// The other program with our command line, if one was named.
    pub(crate) fn peer(&self) -> Option<&Path> {
        self.options.peer.as_deref()
    }

    /// The tray beside the binary. Cargo builds only this package's programs for a benchmark.
    pub(crate) fn tray(&self) -> PathBuf {
        if self.options.measures() && self.options.binary.is_none() {
            let build = ["build", "--release", "--package", "hermes-relay-tray"];
            assert!(Command::new(env!("CARGO")).args(build).status().unwrap().success());
        }
        let tray = self.binary.with_file_name("hermes-relay-tray");
        assert!(tray.exists(), "{} is missing; `cargo build --workspace` makes it", tray.display());
        tray
    }
}

impl Size {
    /// This size of something whose usual size is `usual`.
    pub(crate) fn of(self, usual: usize) -> usize {
        match self {
            Self::Smoke => usual.div_ceil(10),
            Self::Usual => usual,
            Self::Tenfold => usual * 10,
        }
    }
}

impl<'a, T> PerSize<'a, T> {
    pub(crate) fn new(make: impl Fn(Size) -> T + 'a) -> Self {
        Self { make: Box::new(make), made: Default::default() }
    }

    pub(crate) fn get(&self, size: Size) -> &T {
        self.made[size as usize].get_or_init(|| (self.make)(size))
    }
}
