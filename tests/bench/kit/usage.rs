//! The CPU time and the memory of other processes.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, fs};

use hermes_relay_os::process::usage::{children, cpu_time};

use super::{Figure, Sample, timed};

const WEIGH: &str = "--weigh";

/// A running process.
#[derive(Clone, Copy)]
pub(crate) struct Gauge(pub(crate) u32);

impl Gauge {
    /// What `work` gives, with its time and the CPU time that this process used meanwhile. Its children's is left out.
    pub(crate) fn during<T>(self, work: impl FnOnce() -> T) -> (T, Sample) {
        let before = self.cpu();
        let (result, sample) = timed(work);
        (result, sample.with(Figure::Cpu, (self.cpu() - before).as_secs_f64()))
    }

    /// Resident bytes now.
    pub(crate) fn memory(self) -> f64 {
        self.status("VmRSS:")
    }

    /// The most resident bytes since its start, or since [`forget_peak`](Self::forget_peak).
    pub(crate) fn peak(self) -> f64 {
        self.status("VmHWM:")
    }

    pub(crate) fn forget_peak(self) {
        fs::write(format!("/proc/{}/clear_refs", self.0), "5").unwrap();
    }

    pub(crate) fn cpu(self) -> Duration {
        cpu_time(self.0).unwrap()
    }

    fn status(self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0)).unwrap();
        let kilobytes = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
        kilobytes.expect("the process is running").trim().parse::<f64>().unwrap() * 1024.0
    }
}

/// Drops a program from the page cache, as a restart does. Linux maps a file that was just written in pieces of up to
/// 2 MiB, and counts them whole as resident.
pub(super) fn evict(program: &Path) {
    let file = fs::File::open(program).unwrap();
    file.sync_all().unwrap();
    rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
}

/// The words that run a program and then write its peak memory to `report`.
///
/// Linux counts a parent's peak towards its child's, so a fresh copy of the benchmark stands between the two.
pub(super) fn weigher(report: &Path) -> [OsString; 3] {
    [env::current_exe().unwrap().into(), WEIGH.into(), report.into()]
}

pub(super) fn weigh_if_asked() -> Option<ExitCode> {
    let mut words = env::args_os().skip(1);
    words.next().filter(|word| word == WEIGH)?;
    let (report, program) = (words.next()?, words.next()?);
    let status = Command::new(program).args(words).status().unwrap();
    fs::write(report, children().peak_memory.to_string()).unwrap();
    Some(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}
