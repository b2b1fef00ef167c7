use std::fmt;

/// The name of a session, in the form that the relay gives it to tmux, less the `hermes-` in front.
///
/// ```
/// # use hermes_relay_core::terminal::SessionName;
/// assert_eq!(SessionName::new(" release 1.2").as_str(), "release_1_2");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionName(String);

impl SessionName {
    /// The session that the relay would take `name` for.
    pub fn new(name: &str) -> Self {
        match name.replace(|c: char| c.is_whitespace() || matches!(c, '.' | ':'), "_").trim_matches('_') {
            "" => Self::default(),
            name => Self(name.into()),
        }
    }

    /// A name that is new at this moment.
    pub fn fresh(epoch_ms: u64) -> Self {
        let places = std::iter::successors(Some(epoch_ms), |rest| Some(rest / 36).filter(|rest| *rest > 0));
        let digits: Vec<_> = places.filter_map(|rest| char::from_digit((rest % 36) as u32, 36)).collect();
        Self(format!("session-{}", digits.iter().rev().collect::<String>()))
    }

    /// A pattern that fits this name alone. tmux would take the bare name for the start of a longer one.
    pub(super) fn pattern(&self) -> String {
        self.0.chars().flat_map(|c| ['\\', c]).collect()
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for SessionName {
    fn default() -> Self {
        Self("default".into())
    }
}

impl fmt::Display for SessionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
