//! Runs rows, and prints them as Markdown.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use super::sample::rounded;
use super::{Bench, Figure, Sample, Size};

/// Rounds go on for this long for each variant and size, if their number is within [`ROUNDS`].
const BUDGET: Duration = Duration::from_millis(150);
/// The first round is not counted.
const ROUNDS: std::ops::Range<usize> = 4..202;
/// Growth past this is more than noise on top of tenfold work, and is set in bold.
const STEEP: f64 = 15.0;

pub(crate) struct Table<'a, V> {
    bench: &'a Bench,
    title: &'static str,
    about: String,
    variants: Vec<(&'static str, V)>,
    ratio: Option<&'static str>,
    rows: Vec<Row>,
}

struct Row {
    name: String,
    /// By size, and then by variant. One that failed has `None`.
    cells: Vec<Vec<Option<Sample>>>,
}

impl<'a, V: Copy> Table<'a, V> {
    pub(super) fn new(
        bench: &'a Bench,
        title: &'static str,
        about: &str,
        variants: Vec<(&'static str, V)>,
    ) -> Self {
        Self { bench, title, about: about.into(), variants, ratio: None, rows: Vec::new() }
    }

    /// Adds a column: the last variant's first figure over the first variant's.
    pub(crate) fn with_ratio(mut self, title: &'static str) -> Self {
        self.ratio = (self.variants.len() > 1).then_some(title);
        self
    }

    /// Measures a row at each size. `name` states the usual one.
    ///
    /// `prepare` sets a variant up and gives its round, which is called with the round's number and panics at a
    /// wrong answer.
    pub(crate) fn row<R: FnMut(usize) -> Sample>(&mut self, name: &str, prepare: impl Fn(V, Size) -> R) {
        self.measure(name, self.bench.options.sizes(), prepare);
    }

    /// Like [`row`](Self::row), for work that has only one size.
    pub(crate) fn fixed<R: FnMut(usize) -> Sample>(&mut self, name: &str, prepare: impl Fn(V, Size) -> R) {
        self.measure(name, &self.bench.options.sizes()[..1], prepare);
    }

    fn measure<R: FnMut(usize) -> Sample>(
        &mut self,
        name: &str,
        sizes: &[Size],
        prepare: impl Fn(V, Size) -> R,
    ) {
        let (Bench { options, rows, failures, .. }, whole_name) =
            (self.bench, format!("{}: {name}", self.title));
        if !options.selects(&whole_name) {
            return;
        }
        rows.update(|rows| rows + 1);
        if options.list {
            return println!("{whole_name}");
        }
        eprintln!("{whole_name}");
        let cells: Vec<_> = sizes.iter().map(|&size| self.take_turns(size, &prepare)).collect();
        failures.update(|count| count + usize::from(cells.iter().flatten().any(Option::is_none)));
        if options.measures() {
            self.rows.push(Row { name: name.into(), cells });
        }
    }

    /// The variants alternate, so that whatever else the machine does slows them alike.
    fn take_turns<R: FnMut(usize) -> Sample>(
        &self,
        size: Size,
        prepare: impl Fn(V, Size) -> R,
    ) -> Vec<Option<Sample>> {
        let prepared =
            self.variants.iter().map(|&(_, variant)| attempt(|| (prepare(variant, size), Vec::new())));
        let mut runs: Vec<_> = prepared.collect();
        let (began, budget) = (Instant::now(), BUDGET * runs.len() as u32);
        // Two rounds show that a row can be repeated.
        let rounds = if size == Size::Smoke { 2..2 } else { ROUNDS };
        for number in (0..rounds.end).take_while(|&number| number < rounds.start || began.elapsed() < budget)
        {
            for run in &mut runs {
                run.take_if(|(round, samples)| attempt(|| samples.push(round(number))).is_none());
            }
        }
        runs.into_iter().map(|run| Some(Sample::medians(run?.1))).collect()
    }
}

impl<V> Drop for Table<'_, V> {
    fn drop(&mut self) {
        if self.rows.is_empty() {
            return;
        }
        let samples = self.rows.iter().flat_map(|row| row.cells.iter().flatten().flatten());
        let mut figures: BTreeSet<_> = samples.flat_map(|sample| sample.0.keys().copied()).collect();
        figures.retain(|&figure| figure != Figure::Cpu || self.bench.options.cpu);
        let columns: Vec<_> =
            figures.iter().flat_map(|&figure| (0..self.variants.len()).map(move |at| (figure, at))).collect();
        let heading = |&(figure, variant): &(Figure, usize)| match self.variants[variant].0 {
            "" => figure.title().into(),
            variant if figures.len() == 1 => variant.into(),
            variant => format!("{}: {variant}", figure.title()),
        };
        let headings: Vec<_> = columns.iter().map(heading).chain(self.ratio.map(Into::into)).collect();

        println!("### {}\n\n{}\n", self.title, self.about);
        println!("| Work | {} |\n|{}", headings.join(" | "), " --- |".repeat(headings.len() + 1));
        for row in &self.rows {
            let cells = columns.iter().map(|&(figure, variant)| row.cell(figure, variant));
            let ratio = self.ratio.map(|_| row.ratios().unwrap_or_default());
            println!("| {} | {} |", row.name, cells.chain(ratio).collect::<Vec<_>>().join(" | "));
        }
        println!();
    }
}

impl Row {
    fn cell(&self, figure: Figure, variant: usize) -> String {
        let samples: Option<Vec<_>> = self.cells.iter().map(|variants| variants[variant].as_ref()).collect();
        let Some(samples) = samples else { return "**failed**".into() };
        let values: Vec<_> = samples.iter().filter_map(|sample| sample.0.get(&figure).copied()).collect();
        let shown = values.iter().map(|&value| figure.show(value)).collect::<Vec<_>>().join(" → ");
        match values[..] {
            [usual, tenfold] if figure.grows() && usual > 0.0 => {
                let (growth, bold) =
                    (rounded(tenfold / usual), if tenfold / usual > STEEP { "**" } else { "" });
                format!("{shown} ({bold}{growth}×{bold})")
            }
            _ => shown,
        }
    }

    fn ratios(&self) -> Option<String> {
        let ratio = |variants: &Vec<Option<Sample>>| {
            let (figure, first) = variants.first()?.as_ref()?.0.first_key_value()?;
            Some(rounded(variants.last()?.as_ref()?.0.get(figure)? / first) + "×")
        };
        Some(self.cells.iter().map(ratio).collect::<Option<Vec<_>>>()?.join(" → "))
    }
}

/// The panic's own message says what was wrong.
fn attempt<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
