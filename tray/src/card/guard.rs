//! Keeps input that was meant for another window from answering a request.

use std::time::Duration;

use egui::{Event, Key, Ui};

/// For how long the keyboard and the pointer's buttons must have been left alone, in seconds.
const QUIET: f64 = 0.7;

/// The card takes no answer until the user has had time to see it, and has stopped what they were doing.
#[derive(Default)]
pub(super) enum Guard {
    /// The frame that shows the card can be slow, so the wait starts with the next.
    #[default]
    Unseen,
    Disturbed,
    QuietSince(f64),
    /// With the time of the last key.
    Open(f64),
}

impl Guard {
    /// Looks at this frame's input, and says whether the buttons may work.
    pub(super) fn admits(&mut self, ui: &Ui) -> bool {
        let (now, is_pressing, is_elsewhere) = ui.input(|input| {
            let is_press = |event: &Event| {
                matches!(event, Event::Key { .. } | Event::PointerButton { .. } | Event::Text(_))
            };
            // Someone who types letters is not talking to the card, and neither is someone whose focus fell on it.
            let is_elsewhere = |event: &Event| match event {
                Event::Text(typed) => typed != " ",
                Event::WindowFocused(true) => !input.pointer.has_pointer(),
                _ => false,
            };
            let is_pressing = input.pointer.any_down() || input.events.iter().any(is_press);
            (input.time, is_pressing, input.events.iter().any(is_elsewhere))
        });
        let (is_typing, is_choosing) = ui.input(|input| {
            let is_typing =
                input.events.iter().any(|event| matches!(event, Event::Key { pressed: true, .. }));
            (is_typing, input.key_pressed(Key::Enter) || input.key_pressed(Key::Space))
        });
        *self = match *self {
            Self::Unseen => Self::Disturbed,
            // Tab, Tab, Enter in one go is how a shell completes a line.
            Self::Open(last) if is_choosing && now - last < QUIET => Self::QuietSince(now),
            Self::Open(last) if !is_elsewhere => Self::Open(if is_typing { now } else { last }),
            Self::QuietSince(since) if !is_pressing && !is_elsewhere => {
                if now - since >= QUIET {
                    Self::Open(since)
                } else {
                    Self::QuietSince(since)
                }
            }
            _ => Self::QuietSince(now),
        };
        let wait = match *self {
            Self::Open(_) => return true,
            Self::QuietSince(since) => since + QUIET - now,
            Self::Unseen | Self::Disturbed => 0.0,
        };
        ui.memory_mut(|memory| memory.focused().map(|id| memory.surrender_focus(id)));
        ui.ctx().request_repaint_after(Duration::from_secs_f64(wait.max(0.0)));
        false
    }
}
