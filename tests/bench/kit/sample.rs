//! What a round measures.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A kind of measurement. A table has a column for each that its rows give.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Figure {
    /// Seconds on the clock.
    Time,
    /// Seconds of the client's CPU time.
    Cpu,
    /// Bytes, at the peak.
    Memory,
    /// Messages a second.
    Rate,
    /// Allocations for each message.
    Allocations,
}

/// The figures of one round, or the medians of many.
#[derive(Default)]
pub(crate) struct Sample(pub(super) BTreeMap<Figure, f64>);

/// What `work` gives, and how long it took.
pub(crate) fn timed<T>(work: impl FnOnce() -> T) -> (T, Sample) {
    let began = Instant::now();
    (work(), began.elapsed().into())
}

impl Sample {
    pub(crate) fn with(mut self, figure: Figure, value: f64) -> Self {
        self.0.insert(figure, value);
        self
    }

    /// The first round fills the caches, so it counts only for figures that no other has.
    pub(super) fn medians(rounds: Vec<Self>) -> Self {
        let mut rounds = rounds.into_iter();
        let (mut medians, mut series) = (rounds.next().unwrap_or_default(), BTreeMap::<_, Vec<_>>::new());
        for (figure, value) in rounds.flat_map(|round| round.0) {
            series.entry(figure).or_default().push(value);
        }
        for (figure, mut values) in series {
            values.sort_by(f64::total_cmp);
            medians.0.insert(figure, values[values.len() / 2]);
        }
        medians
    }
}

impl From<Duration> for Sample {
    fn from(time: Duration) -> Self {
        Self::default().with(Figure::Time, time.as_secs_f64())
    }
}

impl Figure {
    pub(super) fn title(self) -> &'static str {
        ["Time", "CPU", "Memory", "Messages a second", "Allocations a message"][self as usize]
    }

    pub(super) fn show(self, value: f64) -> String {
        let (unit, name) = match self {
            Self::Time | Self::Cpu if value < 1.0 => (1e-3, " ms"),
            Self::Time | Self::Cpu => (1.0, " s"),
            Self::Memory if value < 1e6 => (1e3, " kB"),
            Self::Memory => (1e6, " MB"),
            Self::Rate if value < 1e6 => (1e3, " k"),
            Self::Rate => (1e6, " M"),
            Self::Allocations => (1.0, ""),
        };
        rounded(value / unit) + name
    }

    /// Whether ten times the work should make it at most ten times as large. The others should stay level.
    pub(super) fn grows(self) -> bool {
        matches!(self, Self::Time | Self::Cpu | Self::Memory)
    }
}

/// With two significant digits, or all before the point.
pub(super) fn rounded(value: f64) -> String {
    let decimals = (1.0 - value.log10().floor()).clamp(0.0, 3.0) as usize;
    format!("{value:.decimals$}")
}
