use crate::limits;

/// Makes each piece of a reply reach the user once.
///
/// A gateway streams a message as deltas and then repeats it whole, or sends it only whole, or loses the
/// last deltas. The whole copy can also differ in its white space.
#[derive(Default)]
pub(super) struct Reply {
    current: String,
    previous: String,
}

impl Reply {
    pub(super) fn streamed(&mut self, delta: &str) {
        // No whole copy can be longer than a message, so there would be nothing more to compare.
        if self.current.len() <= limits::INBOUND_MESSAGE {
            self.current.push_str(delta);
        }
    }

    /// The bytes of the message so far.
    pub(super) fn len(&self) -> usize {
        self.current.len()
    }

    pub(super) fn has_begun(&self) -> bool {
        !self.current.trim().is_empty()
    }

    /// The message is over, as it is when a tool starts.
    pub(super) fn end_message(&mut self) {
        if self.has_begun() {
            self.previous = std::mem::take(&mut self.current);
        }
    }

    /// What of the `whole` message has not been shown yet.
    pub(super) fn rest_of(&mut self, whole: &str) -> Option<String> {
        if whole.trim().is_empty() {
            return None;
        }
        let (current, wanted) = (squeeze(&self.current), squeeze(whole));
        let rest = if current.contains(&wanted) || (current.is_empty() && squeeze(&self.previous) == wanted) {
            return None;
        } else if !current.is_empty() && wanted.starts_with(&current) {
            let mut letters = whole.char_indices().filter(|(_, c)| !c.is_whitespace());
            let (at, last) = letters.nth(current.chars().count() - 1).expect("the whole is the longer");
            let rest = &whole[at + last.len_utf8()..];
            let gap = &self.current[self.current.trim_end().len()..];
            rest.strip_prefix(gap).unwrap_or(rest).to_owned()
        } else if current.is_empty() && self.previous.is_empty() {
            whole.to_owned()
        } else {
            format!("\n\n{}", whole.trim_start_matches('\n'))
        };
        self.streamed(&rest);
        Some(rest)
    }
}

fn squeeze(text: &str) -> String {
    text.split_whitespace().collect()
}
