//! Arranging the user's windows: which ones a call means, and where each goes.

use serde::{Deserialize, Serialize};

use super::launch::everyday;
use crate::access::Gate;
use crate::computer::{Rect, Window, is_open_to_agent};
use crate::plan::Effect;
use crate::text;
use crate::tools::{Args, Tool, ToolError};

/// How many windows one call may name.
pub const MOST_WINDOWS: usize = 16;
/// The longest title that the agent is told or may name, in characters.
const LONGEST_TITLE: usize = 200;
/// A window no larger than this either way is a program's helper, and not one that the user sees.
const SPECK: u32 = 10;

/// Moves, maximises, focuses or minimises windows.
#[derive(Clone, Debug)]
pub struct LayoutWindows {
    /// What to do with them.
    pub layout: Layout,
    /// A part of each one's title, or its app's name.
    pub windows: Vec<String>,
}

/// What a [`LayoutWindows`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// Equal columns of full height.
    Split,
    /// Rows and columns, as near to a square as they come.
    Grid,
    /// Maximises each in turn.
    Maximize,
    /// Brings each to the front in turn.
    Focus,
    /// Like `Focus`, and minimises the rest.
    MinimizeOthers,
}

/// A window that the user could switch to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Managed {
    /// Which window.
    pub window: Window,
    /// Where it is, with its frame and without its shadow.
    pub bounds: Rect,
    /// Whether it is put away.
    pub is_minimized: bool,
    /// Whether it fills its monitor.
    pub is_maximized: bool,
    /// Whether keys go to it.
    pub is_focused: bool,
}

impl Tool for LayoutWindows {
    const NAME: &str = super::tools::LAYOUT_WINDOWS;
    const ACTION: &str = "Arrange windows";
    const GATE: Gate = Gate::Screen;
    const LOGGED: &[&str] = &["ok", "layout", "minimized_others"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        let layout = args.required("layout").map_err(|_| {
            ToolError::new("invalid_layout: \"layout\" is split, grid, maximize, focus or minimize_others")
        })?;
        let is_usable = |query: &String| !query.trim().is_empty() && query.chars().count() <= LONGEST_TITLE;
        match args.required::<Vec<String>>("windows") {
            Ok(windows) if (1..=MOST_WINDOWS).contains(&windows.len()) && windows.iter().all(is_usable) => {
                Ok(Self { layout, windows })
            }
            _ => Err(ToolError(format!(
                "invalid_windows: \"windows\" lists 1 to {MOST_WINDOWS} parts of titles, each of 1 to \
                 {LONGEST_TITLE} characters"
            ))),
        }
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::ArrangeWindows]
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        let layout = match self.layout {
            Layout::Split => "side by side",
            Layout::Grid => "in a grid",
            Layout::Maximize => "maximised",
            Layout::Focus => "in front",
            Layout::MinimizeOthers => "in front, with all others minimised",
        };
        let windows = self.windows.iter().map(|query| ("Window", query.clone()));
        [("Layout", layout.into())].into_iter().chain(windows).collect()
    }
}

impl LayoutWindows {
    /// For each query, which of the `candidates` it means. No window is meant twice.
    ///
    /// A query takes the first whose title holds it, or failing that, the first of an app that goes by that name.
    /// Titles are settled first, so that "editor" cannot take the window that a later query names outright.
    pub fn pick(&self, candidates: &[Managed]) -> Vec<Option<usize>> {
        let mut picked = vec![None; self.windows.len()];
        for fits in [Managed::is_titled, Managed::is_of_app] {
            for (at, query) in self.windows.iter().enumerate() {
                let is_it =
                    |index: &usize| !picked.contains(&Some(*index)) && fits(&candidates[*index], query);
                picked[at] = picked[at].or_else(|| (0..candidates.len()).find(is_it));
            }
        }
        picked
    }
}

impl Layout {
    /// Where each of `count` windows goes in `area`, if this layout places them. The last column and the last row
    /// take what does not divide.
    pub fn tiles(self, count: usize, area: Rect) -> Option<Vec<Rect>> {
        let count = count as u32;
        let columns = match self {
            Self::Split => count,
            Self::Grid => count.saturating_sub(1).isqrt() + 1,
            Self::Maximize | Self::Focus | Self::MinimizeOthers => return None,
        };
        let share = |start: i32, length: u32, parts: u32, index: u32| {
            let offset = length / parts * index;
            (
                start.saturating_add_unsigned(offset),
                if index + 1 == parts { length - offset } else { length / parts },
            )
        };
        let tile = |index| {
            let (x, width) = share(area.x, area.width, columns, index % columns);
            let (y, height) = share(area.y, area.height, count.div_ceil(columns), index / columns);
            Rect { x, y, width, height }
        };
        Some((0..count).map(tile).collect())
    }
}

impl Managed {
    /// Its title as the agent is told it: on one line, and not too long.
    pub fn title(&self) -> String {
        text::shorten(text::line(&self.window.title).trim(), LONGEST_TITLE).into()
    }

    /// Whether it belongs to the app called `name`, in English or Spanish.
    pub fn is_of_app(&self, name: &str) -> bool {
        let name = fold(name);
        let own = [fold(&self.window.app), crate::shell::program_name(&self.window.executable)];
        let title = fold(&self.window.title);
        // An app ends its titles with its name. Anywhere else, "word" is just a word.
        let signs_title =
            |name: &&str| title.strip_suffix(name).is_some_and(|rest| !rest.ends_with(char::is_alphanumeric));
        let synonyms = everyday::called(&name).into_iter().flat_map(everyday::App::words);
        synonyms.chain([name.as_str()]).any(|name| own.iter().any(|own| own == name) || signs_title(&name))
    }

    fn is_titled(&self, query: &str) -> bool {
        // The agent may repeat a title that it was told in short.
        fold(&self.window.title).contains(&fold(query)) || self.title() == query
    }
}

/// The windows that the agent may name and move. Those that are closed to computer use are closed here too, so it
/// can neither read a password manager's title nor put an approval out of sight.
pub fn candidates(mut windows: Vec<Managed>, blocklist: &[String]) -> Vec<Managed> {
    windows.retain(|it| {
        it.bounds.width.min(it.bounds.height) > SPECK
            && !it.title().is_empty()
            && is_open_to_agent(&it.window, blocklist)
    });
    windows
}

/// Edge has a zero-width space in its own name.
fn fold(words: &str) -> String {
    text::line(words).replace(text::is_invisible, "").trim().to_lowercase()
}
