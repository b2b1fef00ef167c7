//! Arranging windows. The result says what was seen afterwards, and not what was asked for.

use std::io;
use std::thread;
use std::time::{Duration, Instant};

use hermes_relay_core::autopilot::layout::{Layout, LayoutWindows, Managed};
use hermes_relay_core::autopilot::{Refusal, WINDOWS};
use hermes_relay_core::computer::Rect;
use hermes_relay_core::tools::ToolError;
use hermes_relay_os::window_manager::{self, Change, WindowManager};
use serde_json::{Value, json};

use super::{briefing, title};
use crate::Call;

/// How long a window may take to do as it is asked.
const PATIENCE: Duration = Duration::from_secs(3);
const GLANCE: Duration = Duration::from_millis(20);
/// A window that has moved, though not to where it should, has come to rest if it stays there for this long.
const REST: Duration = Duration::from_millis(300);
/// A terminal or an editor takes only sizes that are whole characters.
const NEAR: u32 = 32;

pub(super) fn arrange(tool: &LayoutWindows, call: &Call<'_>) -> Result<Value, ToolError> {
    let desktop = Arranger::open(call)?;
    let candidates = briefing(call).candidates(desktop.windows()?);
    let picked = tool.pick(&candidates);
    let matched: Vec<_> = picked.iter().flatten().map(|&index| &candidates[index]).collect();
    if matched.is_empty() {
        let mut result =
            Refusal::new("no_matching_windows", "no open window has such a title or app").into_result();
        if briefing(call).names_windows() {
            result["available_windows"] =
                candidates.iter().filter_map(|it| title(it, call)).take(WINDOWS).collect();
        }
        return Ok(result);
    }
    let queries = |is_matched| {
        tool.windows.iter().zip(&picked).filter(move |it| it.1.is_some() == is_matched).map(|it| it.0)
    };
    let mut result = json!({ "ok": true, "layout": tool.layout, "matched": [], "unmatched": Vec::from_iter(queries(false)) });

    if tool.layout == Layout::MinimizeOthers {
        let others = candidates.iter().filter(|it| !it.is_minimized && !matched.contains(it));
        let asked: Vec<_> = others.map(|window| (window, Change::Minimize)).collect();
        result["minimized_others"] =
            desktop.apply(&asked)?.iter().filter(|it| it.trouble.is_none()).count().into();
    }
    let outcomes = match tool.layout {
        Layout::Split | Layout::Grid => {
            let tiles = tool.layout.tiles(matched.len(), desktop.work_area()?).unwrap_or_default();
            desktop.tile(&matched, tiles)?
        }
        Layout::Maximize => desktop.in_turn(&matched, Change::Maximize)?,
        Layout::Focus | Layout::MinimizeOthers => desktop.in_turn(&matched, Change::Focus)?,
    };
    if outcomes.iter().any(|outcome| outcome.trouble.is_some()) {
        (result["ok"], result["error"]) = (false.into(), "layout_incomplete".into());
        result["message"] = "not every window did as it was asked; see `matched`".into();
    }
    result["matched"] =
        outcomes.iter().zip(queries(true)).map(|(it, query)| it.report(query, tool.layout, call)).collect();
    Ok(result)
}

/// What came of asking one window.
pub(super) struct Outcome {
    /// As it was last seen.
    window: Managed,
    pub(super) trouble: Option<String>,
}

impl Outcome {
    fn report(&self, query: &str, layout: Layout, call: &Call<'_>) -> Value {
        let mut report = match (layout, &self.trouble) {
            (Layout::Split | Layout::Grid, _) => json!(self.window.bounds),
            (_, Some(_)) => json!({}),
            (Layout::Maximize, None) => json!({ "state": "maximized" }),
            (Layout::Focus | Layout::MinimizeOthers, None) => json!({ "state": "focused" }),
        };
        for (name, text) in [
            ("query", Some(query.into())),
            ("title", title(&self.window, call)),
            ("error", self.trouble.clone()),
        ] {
            text.into_iter().for_each(|text: String| report[name] = text.into());
        }
        report
    }
}

/// The window manager, for as long as one call may use it.
pub(super) struct Arranger<'a> {
    manager: Box<dyn WindowManager>,
    call: &'a Call<'a>,
}

impl<'a> Arranger<'a> {
    pub(super) fn open(call: &'a Call<'a>) -> Result<Self, ToolError> {
        Ok(Self { manager: window_manager::open().map_err(unsupported)?, call })
    }

    pub(super) fn windows(&self) -> Result<Vec<Managed>, ToolError> {
        self.manager.windows().map_err(unsupported)
    }

    /// Only one window at a time can be in front, so each is seen there before the next is asked.
    pub(super) fn in_turn(&self, windows: &[&Managed], change: Change) -> Result<Vec<Outcome>, ToolError> {
        windows.iter().map(|&window| Ok(self.apply(&[(window, change)])?.remove(0))).collect()
    }

    fn work_area(&self) -> Result<Rect, ToolError> {
        self.manager.work_area().map_err(unsupported)
    }

    /// A window that is maximised or minimised would keep its place, and has another frame.
    fn tile(&self, windows: &[&Managed], tiles: Vec<Rect>) -> Result<Vec<Outcome>, ToolError> {
        let restored =
            self.apply(&Vec::from_iter(windows.iter().map(|&window| (window, Change::Restore))))?;
        let places = restored.iter().zip(tiles).map(|(it, tile)| (&it.window, Change::Place(tile)));
        self.apply(&Vec::from_iter(places))
    }

    /// Asks each window, and watches until all have done it or will do no more. The titles stay those that were judged.
    fn apply(&self, asked: &[(&Managed, Change)]) -> Result<Vec<Outcome>, ToolError> {
        let mut outcomes = Vec::new();
        for &(window, change) in asked {
            self.call.check()?;
            let refusal = self.manager.request(window.window.id.unwrap_or_default(), change).err();
            let trouble = refusal.map(|error| format!("the system refused: {error}"));
            outcomes.push(Outcome { window: window.clone(), trouble });
        }
        // The reply is due even if one window after another ignores its request.
        let gives_up = Instant::now() + PATIENCE.min(self.call.time_left() / 4);
        let mut last_change = Instant::now();
        loop {
            let seen = self.windows()?;
            let mut is_settled = true;
            for (outcome, &(before, change)) in
                outcomes.iter_mut().zip(asked).filter(|(it, _)| it.trouble.is_none())
            {
                let Some(now) = seen.iter().find(|it| it.window.id == before.window.id) else {
                    outcome.trouble = Some("it has closed".into());
                    continue;
                };
                if now.bounds != outcome.window.bounds {
                    last_change = Instant::now();
                }
                outcome.window = Managed { window: before.window.clone(), ..now.clone() };
                let rests = matches!(change, Change::Place(_))
                    && now.bounds != before.bounds
                    && last_change.elapsed() > REST;
                is_settled &= rests || self.has_done(now, change, 0);
            }
            if is_settled || Instant::now() >= gives_up {
                break;
            }
            self.call.check()?;
            thread::sleep(GLANCE);
        }
        for (outcome, &(_, change)) in outcomes.iter_mut().zip(asked) {
            if !self.has_done(&outcome.window, change, NEAR) {
                outcome.trouble.get_or_insert_with(|| shortfall(change));
            }
        }
        Ok(outcomes)
    }

    fn has_done(&self, window: &Managed, change: Change, within: u32) -> bool {
        let is_at = |wanted: Rect| {
            let edges = |it: Rect| [it.x, it.y, it.right(), it.bottom()];
            edges(window.bounds)
                .into_iter()
                .zip(edges(wanted))
                .all(|(is, wanted)| is.abs_diff(wanted) <= within)
        };
        match change {
            Change::Minimize => window.is_minimized,
            _ if window.is_minimized => false,
            Change::Restore => !window.is_maximized,
            Change::Place(wanted) => is_at(wanted),
            Change::Maximize => window.is_maximized || self.manager.work_area().is_ok_and(is_at),
            Change::Focus => window.is_focused,
        }
    }
}

fn shortfall(change: Change) -> String {
    match change {
        Change::Place(Rect { x, y, width, height }) => {
            format!("it did not take its place of {width}x{height} at {x},{y}; its size may be limited")
        }
        Change::Focus => "the system did not bring it to the front".into(),
        Change::Restore | Change::Maximize | Change::Minimize => {
            "it did not respond, or does not allow that".into()
        }
    }
}

fn unsupported(error: io::Error) -> ToolError {
    ToolError(format!("unsupported_platform: windows cannot be controlled here: {error}"))
}
