//! Line icons on a grid of 24, drawn at whatever size and scale they are needed.

use egui::{Color32, Rect, Shape, Stroke, StrokeKind, vec2};

#[derive(Clone, Copy)]
pub(crate) struct Icon(&'static [Part]);

enum Part {
    Line(&'static [(u8, u8)]),
    Loop(&'static [(u8, u8)]),
    /// Its centre and radius.
    Ring(u8, u8, u8),
    /// Part of a ring about the centre: its radius, and from and to which hour of the clock.
    Arc(u8, u8, u8),
    /// Its left, top, right and bottom.
    Frame(u8, u8, u8, u8),
    Dot(u8, u8),
}

use Part::{Arc, Dot, Frame, Line, Loop, Ring};

#[rustfmt::skip]
impl Icon {
    pub(crate) const MARK: Self = Self(&[Line(&[(7, 5), (7, 19)]), Line(&[(17, 5), (17, 19)]), Line(&[(7, 14), (17, 10)])]);
    pub(crate) const HOME: Self = Self(&[Loop(&[(4, 10), (12, 3), (20, 10), (20, 20), (15, 20), (15, 14), (9, 14), (9, 20), (4, 20)])]);
    pub(crate) const HOST: Self = Self(&[Frame(3, 4, 21, 11), Frame(3, 14, 21, 21), Line(&[(14, 7), (14, 8)]), Line(&[(14, 17), (14, 18)]), Line(&[(17, 7), (17, 8)]), Line(&[(17, 17), (17, 18)])]);
    pub(crate) const PULSE: Self = Self(&[Line(&[(2, 12), (6, 12), (9, 4), (15, 20), (18, 12), (22, 12)])]);
    pub(crate) const SLIDERS: Self = Self(&[Line(&[(3, 7), (12, 7)]), Ring(15, 7, 3), Line(&[(18, 7), (21, 7)]), Line(&[(3, 17), (6, 17)]), Ring(9, 17, 3), Line(&[(12, 17), (21, 17)])]);
    pub(crate) const BACK: Self = Self(&[Line(&[(15, 5), (8, 12), (15, 19)])]);
    pub(crate) const NEXT: Self = Self(&[Line(&[(9, 5), (16, 12), (9, 19)])]);
    pub(crate) const DOWN: Self = Self(&[Line(&[(5, 9), (12, 16), (19, 9)])]);
    pub(crate) const CROSS: Self = Self(&[Line(&[(6, 6), (18, 18)]), Line(&[(18, 6), (6, 18)])]);
    pub(crate) const PLUS: Self = Self(&[Line(&[(12, 5), (12, 19)]), Line(&[(5, 12), (19, 12)])]);
    pub(crate) const CHECK: Self = Self(&[Line(&[(5, 13), (10, 18), (19, 7)])]);
    pub(crate) const EXCLAIM: Self = Self(&[Line(&[(12, 5), (12, 13)]), Dot(12, 18)]);
    pub(crate) const PAUSE: Self = Self(&[Line(&[(9, 6), (9, 18)]), Line(&[(15, 6), (15, 18)])]);
    pub(crate) const RETRY: Self = Self(&[Arc(8, 4, 14), Line(&[(20, 3), (20, 9), (14, 9)])]);
    pub(crate) const POWER: Self = Self(&[Arc(8, 1, 11), Line(&[(12, 2), (12, 11)])]);
    pub(crate) const ALERT: Self = Self(&[Ring(12, 12, 9), Line(&[(12, 7), (12, 12)]), Dot(12, 16)]);
    pub(crate) const INFO: Self = Self(&[Ring(12, 12, 9), Line(&[(12, 12), (12, 17)]), Dot(12, 8)]);
    pub(crate) const SHIELD: Self = Self(&[Loop(&[(12, 3), (20, 6), (20, 12), (19, 15), (16, 19), (12, 21), (8, 19), (5, 15), (4, 12), (4, 6)])]);
    pub(crate) const TERMINAL: Self = Self(&[Line(&[(4, 6), (10, 12), (4, 18)]), Line(&[(13, 18), (20, 18)])]);
    pub(crate) const FILE: Self = Self(&[Loop(&[(5, 3), (14, 3), (19, 8), (19, 21), (5, 21)]), Line(&[(13, 3), (13, 9), (19, 9)])]);
    pub(crate) const FOLDER: Self = Self(&[Loop(&[(3, 5), (9, 5), (12, 8), (21, 8), (21, 19), (3, 19)])]);
    pub(crate) const SCREEN: Self = Self(&[Frame(3, 4, 21, 16), Line(&[(12, 16), (12, 20)]), Line(&[(8, 20), (16, 20)])]);
    pub(crate) const POINTER: Self = Self(&[Loop(&[(5, 4), (20, 11), (13, 13), (11, 20)])]);
    pub(crate) const PLUG: Self = Self(&[Loop(&[(6, 8), (18, 8), (18, 13), (15, 17), (9, 17), (6, 13)]), Line(&[(9, 3), (9, 8)]), Line(&[(15, 3), (15, 8)]), Line(&[(12, 17), (12, 22)])]);
    pub(crate) const MICROPHONE: Self = Self(&[Frame(9, 3, 15, 14), Arc(7, 3, 9), Line(&[(12, 19), (12, 22)])]);
    pub(crate) const CAMERA: Self = Self(&[Frame(2, 6, 16, 18), Line(&[(16, 11), (22, 7), (22, 17), (16, 13)])]);
    pub(crate) const LIST: Self = Self(&[Dot(4, 6), Dot(4, 12), Dot(4, 18), Line(&[(9, 6), (21, 6)]), Line(&[(9, 12), (21, 12)]), Line(&[(9, 18), (21, 18)])]);
    pub(crate) const ROUTE: Self = Self(&[Ring(6, 18, 3), Ring(18, 6, 3), Line(&[(8, 16), (16, 8)])]);
    pub(crate) const GLOBE: Self = Self(&[Ring(12, 12, 10), Line(&[(3, 12), (21, 12)]), Loop(&[(12, 3), (15, 7), (16, 12), (15, 17), (12, 21), (9, 17), (8, 12), (9, 7)])]);
    pub(crate) const CODE: Self = Self(&[Line(&[(7, 7), (2, 12), (7, 17)]), Line(&[(17, 7), (22, 12), (17, 17)]), Line(&[(14, 4), (10, 20)])]);
    pub(crate) const IMAGE: Self = Self(&[Frame(3, 4, 21, 20), Dot(9, 9), Line(&[(6, 20), (15, 11), (21, 17)])]);
    pub(crate) const SPEECH: Self = Self(&[Frame(3, 4, 21, 17), Line(&[(7, 17), (7, 21), (12, 17)])]);
    pub(crate) const AWAY: Self = Self(&[Line(&[(6, 18), (18, 6)]), Line(&[(8, 6), (18, 6), (18, 16)])]);
}

impl Icon {
    /// Its shapes within the square `place`, with lines that are `weight` of the grid's units wide.
    pub(crate) fn shapes(self, place: Rect, weight: f32, colour: Color32) -> Vec<Shape> {
        let unit = place.width() / 24.0;
        let stroke = Stroke::new(weight * unit, colour);
        let at = |x: u8, y: u8| place.min + vec2(x.into(), y.into()) * unit;
        let path = |points: &[(u8, u8)]| points.iter().map(|&(x, y)| at(x, y)).collect();
        let shape = |part: &Part| match *part {
            Line(points) => Shape::line(path(points), stroke),
            Loop(points) => Shape::closed_line(path(points), stroke),
            Ring(x, y, radius) => {
                Shape::circle_stroke(at(x, y), f32::from(radius) * unit - stroke.width / 2.0, stroke)
            }
            Arc(radius, from, to) => {
                let angles = (3 * from..=3 * to).map(|step| (f32::from(step) * 10.0 - 90.0).to_radians());
                let points =
                    angles.map(|angle| place.center() + egui::Vec2::angled(angle) * f32::from(radius) * unit);
                Shape::line(points.collect(), stroke)
            }
            Frame(left, top, right, bottom) => {
                let frame = Rect::from_min_max(at(left, top), at(right, bottom));
                Shape::rect_stroke(frame, 2.5 * unit, stroke, StrokeKind::Middle)
            }
            Dot(x, y) => Shape::circle_filled(at(x, y), stroke.width * 0.7, colour),
        };
        self.0.iter().map(shape).collect()
    }

    pub(crate) fn paint(self, ui: &egui::Ui, centre: egui::Pos2, size: f32, colour: Color32) {
        ui.painter().extend(self.shapes(
            Rect::from_center_size(centre, egui::Vec2::splat(size)),
            1.9,
            colour,
        ));
    }
}
