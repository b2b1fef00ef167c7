//! The arguments of the computer tools, checked.

use std::time::Duration;

use serde_json::Value;

use super::grant::Terms;
use super::{Code, Point, Refusal};
use crate::plan::{Change, Effect, Place};
use crate::tools::desktop::Monitors;
use crate::tools::{Args, ToolError};

const LONGEST_TEXT: usize = 500;
const FURTHEST_SCROLL: f64 = 5000.0;
const LONGEST_WAIT_MS: i64 = 10_000;

/// Arguments that make no sense get a refusal like any other, so they too pass through the router.
pub(crate) type Request = Result<Order, Refusal>;

#[derive(Clone, Debug)]
pub(crate) enum Order {
    Status,
    Grant(Terms),
    Cancel(String),
    Capture(Capture),
    Snapshot(Snapshot),
    Native(Native),
    Element(Element),
}

/// A picture of the desktop.
#[derive(Clone, Debug)]
pub struct Capture {
    /// What to capture.
    pub display: Monitors,
    /// A file to put it in, in place of the reply.
    pub save_to: Option<Place>,
    /// Whether the agent asked for the pointer to show.
    pub cursor: bool,
    /// Whether the agent asked for redaction. It gets it either way.
    pub redact: bool,
}

/// A window, as the agent names it. An id that is missing or not positive is `None`.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// Its process.
    pub pid: Option<u32>,
    /// The driver's number for it.
    pub window_id: Option<u64>,
}

/// A window's elements, through the driver.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// Which window.
    pub target: Target,
    /// Narrows the elements.
    pub query: Option<String>,
    /// Whether a picture comes with them.
    pub picture: bool,
}

/// An action of the real pointer or keyboard.
#[derive(Clone, Debug)]
pub struct Native {
    /// What to do.
    pub input: Input,
    /// What to capture afterwards.
    pub then: Option<Capture>,
}

/// What the real pointer or keyboard does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// Move there.
    Move(Point),
    /// Move there and click.
    Click(Point, Button),
    /// Turn the wheel, by 120 a notch.
    Scroll {
        /// Where, if not where the pointer is.
        at: Option<Point>,
        /// To the right.
        right: i32,
        /// Up.
        up: i32,
    },
    /// Press one key.
    Key(Key),
    /// Type these.
    Type(Vec<Key>),
    /// Nothing, for this long.
    Wait(Duration),
}

/// A kind of click.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Button {
    /// The primary button.
    Left,
    /// The secondary button.
    Right,
    /// The primary button, twice.
    Double,
}

/// One stroke. There is none that switches windows or opens a launcher.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each key is what is printed on it")]
pub enum Key {
    Enter,
    Tab,
    Escape,
    Backspace,
    Delete,
    Up,
    Down,
    Left,
    Right,
    Home,
    End,
    PageUp,
    PageDown,
    Space,
    /// Control, or Command on macOS, with `a`, `c` or `v`.
    Shortcut(u8),
    /// This character, whatever the keyboard's layout.
    Character(char),
}

/// An action on one element of a snapshot, through the driver.
#[derive(Clone, Debug)]
pub struct Element {
    /// Which window.
    pub target: Target,
    /// What to do.
    pub gesture: Gesture,
    /// Whether a picture comes with the snapshot that follows.
    pub picture: bool,
    pub(super) token: String,
    pub(super) generation: Option<String>,
}

/// What the driver does to an element.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gesture {
    /// Click it.
    Click,
    /// Give it this value.
    SetValue(String),
    /// Press the key of this name in its window.
    PressKey(String),
    /// Scroll it in this direction, by this much.
    Scroll(String, i64),
}

impl Order {
    pub(super) fn screenshot(args: &Args) -> Request {
        if args.raw("region").is_some() {
            return Err(Code::NotImplemented.because("A region cannot be captured. Capture a whole display."));
        }
        if args.raw("pid").is_none() && args.raw("window_id").is_none() {
            return Ok(Self::Capture(Capture {
                save_to: args.optional_place("save_to")?,
                ..Capture::parse(args)?
            }));
        }
        if args.optional_place("save_to")?.is_some() {
            return Err(Code::NotImplemented.because("A window snapshot cannot be saved. Leave out save_to."));
        }
        Ok(Self::Snapshot(Snapshot {
            target: Target::parse(args),
            query: args.optional_text("query")?,
            picture: args.optional("include_screenshot")?.unwrap_or(true),
        }))
    }

    pub(super) fn action(args: &Args) -> Request {
        let action = args.text("action")?;
        let picture = args.optional("return_screenshot")?.unwrap_or(false);
        Ok(match Gesture::parse(action.trim(), args)? {
            Some(gesture) => Self::Element(Element {
                target: Target::parse(args),
                gesture,
                picture,
                token: args.optional("snapshot_token")?.unwrap_or_default(),
                generation: args.optional_text("snapshot_generation")?,
            }),
            None => Self::Native(Native {
                input: Input::parse(action.trim(), args)?,
                then: picture.then(|| Capture::parse(args)).transpose()?,
            }),
        })
    }

    pub(super) fn effects(&self) -> Vec<Effect> {
        let (sees, acts) = self.needs();
        let save_to = if let Self::Capture(capture) = self { capture.save_to.clone() } else { None };
        let write = save_to.map(|place| Effect::Write(place, Change::Generated));
        [sees.then_some(Effect::SeeScreen), acts.then_some(Effect::SendInput), write]
            .into_iter()
            .flatten()
            .collect()
    }

    /// Whether it sees the screen, and whether it sends input.
    pub(super) fn needs(&self) -> (bool, bool) {
        match self {
            Self::Status | Self::Cancel(_) => (false, false),
            Self::Grant(terms) => (true, terms.mode.allows_input()),
            Self::Capture(_) | Self::Snapshot(_) => (true, false),
            Self::Native(native) => (native.then.is_some(), true),
            Self::Element(_) => (true, true),
        }
    }

    /// Whether a grant stands in for its approval.
    pub(crate) fn uses_grant(&self) -> bool {
        !matches!(self, Self::Status | Self::Grant(_) | Self::Cancel(_))
    }

    pub(super) fn action_name(&self) -> Option<&'static str> {
        match self {
            Self::Native(native) => Some(native.input.name()),
            Self::Element(element) => Some(element.gesture.name()),
            _ => None,
        }
    }
}

impl Capture {
    fn parse(args: &Args) -> Result<Self, ToolError> {
        Ok(Self {
            display: Monitors::of(args, Monitors::One(0))?,
            save_to: None,
            cursor: args.optional("include_cursor")?.unwrap_or(true),
            redact: args.optional("redact_sensitive")?.unwrap_or(true),
        })
    }
}

impl Target {
    fn parse(args: &Args) -> Self {
        let id = |name| {
            let value = args.raw(name)?;
            let whole = value.as_f64().filter(|number| number.fract() == 0.0).map(|number| number as u64);
            value.as_u64().or(whole).filter(|&id| id > 0)
        };
        Self { pid: id("pid").and_then(|pid| pid.try_into().ok()), window_id: id("window_id") }
    }
}

impl Input {
    /// The action's canonical name.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Move(_) => "mouse_move",
            Self::Click(_, Button::Left) => "left_click",
            Self::Click(_, Button::Right) => "right_click",
            Self::Click(_, Button::Double) => "double_click",
            Self::Scroll { .. } => "scroll",
            Self::Key(_) => "key",
            Self::Type(_) => "type",
            Self::Wait(_) => "wait",
        }
    }

    fn parse(action: &str, args: &Args) -> Result<Self, ToolError> {
        let place = || position(args)?.ok_or_else(|| ToolError::new("this action needs coordinate: [x, y]"));
        Ok(match action {
            "mouse_move" | "move" => Self::Move(place()?),
            "left_click" | "click" => Self::Click(place()?, Button::Left),
            "right_click" => Self::Click(place()?, Button::Right),
            "double_click" => Self::Click(place()?, Button::Double),
            "scroll" => Self::scroll(args)?,
            "key" | "hotkey" => {
                let name = ["keys", "key", "text"].into_iter().find(|name| args.raw(name).is_some());
                Self::Key(Key::named(&args.text(name.unwrap_or("keys"))?)?)
            }
            "type" | "type_text" => Self::Type(Key::typing(&args.text("text")?)?),
            "wait" => match args.integer("duration_ms")?.unwrap_or(500) {
                ms @ 0..=LONGEST_WAIT_MS => Self::Wait(Duration::from_millis(ms.unsigned_abs())),
                _ => return Err(ToolError(format!("duration_ms must be 0 to {LONGEST_WAIT_MS}"))),
            },
            _ => return Err(ToolError::new("that is not one of this tool's actions")),
        })
    }

    fn scroll(args: &Args) -> Result<Self, ToolError> {
        let inner =
            Args::from(args.optional::<serde_json::Map<String, Value>>("scroll")?.unwrap_or_default());
        let up = args.optional::<f64>("delta_y")?.or(inner.optional("dy")?);
        let [right, up] = [inner.optional("dx")?, up].map(|delta| delta.unwrap_or_default().round());
        if !(1.0..=FURTHEST_SCROLL).contains(&right.abs().max(up.abs())) {
            return Err(ToolError(format!(
                "scroll needs a delta_y, scroll.dy or scroll.dx of 1 to {FURTHEST_SCROLL} either way; 120 is a notch"
            )));
        }
        Ok(Self::Scroll { at: position(args)?.or(position(&inner)?), right: right as i32, up: up as i32 })
    }
}

fn position(args: &Args) -> Result<Option<Point>, ToolError> {
    let pair = match (args.optional::<[f64; 2]>("coordinate")?, args.optional("x")?, args.optional("y")?) {
        (Some(pair), ..) => pair,
        (None, Some(x), Some(y)) => [x, y],
        (None, None, None) => return Ok(None),
        (None, ..) => return Err(ToolError::new("a position needs both x and y")),
    };
    let [x, y] = pair.map(|number| number.round() as i32);
    Ok(Some(Point { x, y }))
}

impl Key {
    fn named(name: &str) -> Result<Self, ToolError> {
        Ok(match name.to_lowercase().replace([' ', '+'], "").as_str() {
            "enter" => Self::Enter,
            "tab" => Self::Tab,
            "escape" | "esc" => Self::Escape,
            "backspace" => Self::Backspace,
            "delete" | "del" => Self::Delete,
            "up" => Self::Up,
            "down" => Self::Down,
            "left" => Self::Left,
            "right" => Self::Right,
            "home" => Self::Home,
            "end" => Self::End,
            "pageup" => Self::PageUp,
            "pagedown" => Self::PageDown,
            "space" => Self::Space,
            chord @ ("ctrla" | "ctrlc" | "ctrlv") => Self::Shortcut(chord.as_bytes()[4]),
            _ => {
                return Err(ToolError::new(
                    "the keys are enter, tab, escape, backspace, delete, up, down, left, right, home, end, \
                     pageup, pagedown, space, ctrl+a, ctrl+c and ctrl+v",
                ));
            }
        })
    }

    /// A control character would be a key that [`named`](Self::named) does not allow.
    fn typing(text: &str) -> Result<Vec<Self>, ToolError> {
        if text.chars().nth(LONGEST_TEXT).is_some() {
            return Err(ToolError(format!("text must be 1 to {LONGEST_TEXT} characters")));
        }
        let stroke = |character: char| match character {
            '\n' => Ok(Self::Enter),
            '\t' => Ok(Self::Tab),
            _ if character.is_control() => {
                Err(ToolError::new("text may hold no control character but line breaks and tabs"))
            }
            _ => Ok(Self::Character(character)),
        };
        text.replace("\r\n", "\n").chars().map(stroke).collect()
    }
}

impl Gesture {
    /// The action's name.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Click => "click_element",
            Self::SetValue(_) => "set_value",
            Self::PressKey(_) => "press_key",
            Self::Scroll(..) => "scroll_element",
        }
    }

    fn parse(action: &str, args: &Args) -> Result<Option<Self>, ToolError> {
        const KEYS: &str = "return tab escape up down left right space delete home end pageup pagedown";
        Ok(Some(match action {
            "click_element" => Self::Click,
            "set_value" => Self::SetValue(args.optional("value")?.unwrap_or_default()),
            "press_key" => {
                let key = args.text("key")?.trim().to_ascii_lowercase();
                let is_known = KEYS.split(' ').any(|name| name == key)
                    || (1..=12).any(|number| key == format!("f{number}"))
                    || matches!(key.as_bytes(), [one] if one.is_ascii_alphanumeric());
                if !is_known {
                    return Err(ToolError(format!(
                        "key must be a letter, a digit, f1 to f12, or one of: {KEYS}"
                    )));
                }
                Self::PressKey(key)
            }
            "scroll_element" => match (args.text("direction")?, args.integer("amount")?.unwrap_or(1)) {
                (direction, amount @ 1..=20) if ["up", "down", "left", "right"].contains(&&*direction) => {
                    Self::Scroll(direction, amount)
                }
                _ => {
                    return Err(ToolError::new(
                        "direction must be up, down, left or right, and amount 1 to 20",
                    ));
                }
            },
            _ => return Ok(None),
        }))
    }
}
