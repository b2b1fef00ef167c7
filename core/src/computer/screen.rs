//! Displays and windows, in the desktop's own coordinates, which can be negative.

use serde::Serialize;

/// A place on the desktop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Point {
    /// From the left.
    pub x: i32,
    /// From the top.
    pub y: i32,
}

/// A part of the desktop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Rect {
    /// Its left edge.
    pub x: i32,
    /// Its top edge.
    pub y: i32,
    /// Its width.
    pub width: u32,
    /// Its height.
    pub height: u32,
}

impl Rect {
    /// Whether `point` lies in it.
    pub fn contains(self, point: Point) -> bool {
        (self.x..self.right()).contains(&point.x) && (self.y..self.bottom()).contains(&point.y)
    }

    /// Its middle.
    pub fn centre(self) -> Point {
        Point { x: self.x.midpoint(self.right()), y: self.y.midpoint(self.bottom()) }
    }

    /// The smallest one that holds both.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        let (x, y) = (self.x.min(other.x), self.y.min(other.y));
        let (right, bottom) = (self.right().max(other.right()), self.bottom().max(other.bottom()));
        Self { x, y, width: right.abs_diff(x), height: bottom.abs_diff(y) }
    }

    /// The first column beyond it.
    pub fn right(self) -> i32 {
        self.x.saturating_add_unsigned(self.width)
    }

    /// The first row beyond it.
    pub fn bottom(self) -> i32 {
        self.y.saturating_add_unsigned(self.height)
    }
}

/// A monitor.
#[derive(Clone, Debug, PartialEq)]
pub struct Display {
    /// Its number. The primary one is 0.
    pub index: usize,
    /// The system's name for it.
    pub name: String,
    /// What it shows.
    pub bounds: Rect,
    /// How much the system enlarges things on it.
    pub scale: f64,
}

/// What is known of a window. Text that is not known is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Window {
    /// The system's number for it.
    pub id: Option<u64>,
    /// The process that shows it.
    pub pid: Option<u32>,
    /// The application's name, or the window's class.
    pub app: String,
    /// Its title.
    pub title: String,
    /// The name or path of the process's executable.
    pub executable: String,
}

impl Window {
    /// The executable without its folders, which say nothing of what it is.
    pub(super) fn program(&self) -> &str {
        self.executable.rsplit(['/', '\\']).next().unwrap_or_default()
    }
}

/// A window, and where it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Surface {
    /// Which window.
    pub window: Window,
    /// All that it may draw on.
    pub bounds: Rect,
    /// The parts through which nothing behind it shows.
    pub solid: Vec<Rect>,
}
