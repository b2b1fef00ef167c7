//! What is kept of a program's output, and how much of it fits in a reply.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::budget::{RESULT, escaped_len};

/// What a result's text may take of a reply once it is escaped. The rest is for its small fields.
pub(crate) const BUDGET: usize = RESULT - 64 * 1024;
/// How much is kept of the start of each stream.
const HEAD: usize = 1 << 20;
/// How much is kept of its end, for the error of a command that timed out.
const TAIL: usize = 2048;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Output {
    pub(crate) stdout: Capture,
    pub(crate) stderr: Capture,
}

/// The start and the end of one stream.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Capture {
    #[serde(skip)]
    pub(crate) head: Vec<u8>,
    tail: Vec<u8>,
    pub(crate) total: u64,
}

impl Capture {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        self.head.extend_from_slice(&bytes[..bytes.len().min(HEAD - self.head.len())]);
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }

    /// The length of `head`.
    pub(crate) fn kept(&self) -> usize {
        self.total.min(HEAD as u64) as usize
    }

    fn text(&self, budget: usize) -> Text {
        let is_cut = self.total > self.head.len() as u64;
        Text::fit(if is_cut { without_cut_end(&self.head) } else { &self.head }, budget)
    }

    fn counts(&self, text: &Text) -> Value {
        json!({"bytes": self.total, "captured_bytes": text.bytes, "truncated": self.total > text.bytes as u64})
    }
}

impl Output {
    /// The fields of a result. Each stream is sure of half of `budget`, and gets what the other leaves.
    pub(crate) fn fields(&self, budget: usize) -> Value {
        let mut stderr = self.stderr.text(budget / 2);
        let stdout = self.stdout.text(budget - stderr.escaped);
        if stderr.bytes < self.stderr.head.len() {
            stderr = self.stderr.text(budget - stdout.escaped);
        }
        let counts = [self.stdout.counts(&stdout), self.stderr.counts(&stderr)];
        let truncated = counts.iter().any(|counts| counts["truncated"] == true);
        let mut fields = json!({});
        fields["stdout"] = stdout.text.into();
        fields["stderr"] = stderr.text.into();
        fields["truncated"] = truncated.into();
        if truncated {
            fields["truncation_reason"] = "output_limit".into();
        }
        fields["output"] = json!({"limit_bytes_per_stream": HEAD, "stdout": counts[0], "stderr": counts[1]});
        fields
    }

    /// All that was kept.
    pub(crate) fn parts(&self) -> [&[u8]; 4] {
        [&self.stderr.tail, &self.stdout.tail, &self.stderr.head, &self.stdout.head]
    }

    /// The end of each stream that has any, each under a heading on a new line.
    pub(crate) fn tails(&self) -> String {
        let streams = [("stdout", &self.stdout.tail), ("stderr", &self.stderr.tail)];
        let section = |(name, tail): (&str, &Vec<u8>)| {
            format!(
                "\n--- end of {name} ---\n{}",
                String::from_utf8_lossy(without_cut_start(tail)).trim_end()
            )
        };
        streams.into_iter().filter(|(_, tail)| !tail.is_empty()).map(section).collect()
    }
}

/// The start of some bytes, as text.
pub(crate) struct Text {
    pub(crate) text: String,
    /// How many of the bytes it stands for.
    pub(crate) bytes: usize,
    escaped: usize,
}

impl Text {
    /// As much of `bytes` as takes at most `budget` bytes in JSON, where one of them can take six.
    pub(crate) fn fit(mut bytes: &[u8], budget: usize) -> Self {
        loop {
            let text = String::from_utf8_lossy(bytes);
            let escaped = escaped_len(&text);
            if escaped <= budget {
                return Self { text: text.into(), bytes: bytes.len(), escaped };
            }
            // Cutting in proportion is exact for even text. The extra part in 64 bounds the rounds for the rest.
            let share = bytes.len() as u64 * budget as u64 / escaped as u64;
            bytes = without_cut_end(&bytes[..(share - share / 64) as usize]);
        }
    }
}

/// `bytes` less the start of a character whose rest was cut off.
pub(crate) fn without_cut_end(bytes: &[u8]) -> &[u8] {
    let is_cut = |at: &usize| {
        str::from_utf8(&bytes[*at..])
            .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    &bytes[..(bytes.len().saturating_sub(3)..bytes.len()).find(is_cut).unwrap_or(bytes.len())]
}

/// `bytes` less the rest of a character whose start was cut off.
pub(crate) fn without_cut_start(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.iter().take(3).take_while(|&&byte| byte & 0xc0 == 0x80).count()..]
}

/// The first `limit` of `rows`, or as many as fit in a reply.
pub(crate) fn rows_that_fit<T: Serialize>(rows: impl Iterator<Item = T>, limit: usize) -> Vec<T> {
    let mut used = 0;
    let fits = |row: &T| {
        used += json_len(row) + 1;
        used <= BUDGET
    };
    rows.take(limit).take_while(fits).collect()
}

pub(crate) fn json_len(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).expect("results have string keys").len()
}
