//! The orb. It moves only while something is going on, so a still overlay draws nothing.

use std::f32::consts::TAU;
use std::time::Duration;

use egui::{Color32, Mesh, Pos2, Rect, Shape, Stroke, Ui, Vec2, pos2, vec2};
use hermes_relay_core::autopilot::Orb;
use hermes_relay_core::autopilot::catalogue::overlay::{
    ACTING, AUTOPILOT, IDLE, LISTENING, THINKING, TURN_OFF,
};

use super::Scope;
use super::chrome::{handle, put};
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{Palette, Tone, rgb};
use crate::widgets::icon_button;

pub(super) const SIZE: Vec2 = vec2(184.0, 56.0);
const RADIUS: f32 = 14.0;
const ORBIT: f32 = 20.0;
const FRAME: Duration = Duration::from_millis(50);
/// How long one round of its motion takes, in seconds.
const ROUND: f64 = 1.6;
const SIDES: u32 = 40;

/// A sphere's highlight, body and rim.
pub(super) type Shades = [Color32; 3];

pub(super) const TEAL: Shades = [rgb(0xd2fff8), rgb(0x22bdc2), rgb(0x0a5f8a)];
const GREEN: Shades = [rgb(0xe4ffe0), rgb(0x3fcb76), rgb(0x0d7055)];
const VIOLET: Shades = [rgb(0xfbe4ff), rgb(0xb06cf0), rgb(0x5531b5)];
const AMBER: Shades = [rgb(0xfff6d0), rgb(0xf7a52c), rgb(0xc24e16)];

/// Says whether the user has turned the mode off.
pub(super) fn show(ui: &mut Ui, scope: Scope<'_>, state: Orb) -> bool {
    let (place, palette) = (ui.max_rect(), Palette::of(ui));
    ui.painter().rect_filled(place, 0.0, palette.surface);
    handle(ui, place);
    let (word, shades) = match state {
        Orb::Idle => (IDLE, TEAL),
        Orb::Listening => (LISTENING, GREEN),
        Orb::Thinking => (THINKING, VIOLET),
        Orb::Acting => (ACTING, AMBER),
    };
    let centre = place.left_center() + vec2(30.0, 0.0);
    motion(ui, centre, state, shades[1]);
    sphere(ui, centre, RADIUS, shades);
    let line = |top: f32| Rect::from_min_max(place.min + vec2(60.0, top), place.max - vec2(36.0, 0.0));
    put(ui, line(10.0), Face::Heading.text(scope.say(AUTOPILOT)).tone(Tone::Agent).rows(1));
    put(ui, line(27.0), Face::Strong.text(scope.say(word)).rows(1));
    icon_button(ui, pos2(place.right() - 22.0, centre.y), Icon::POWER, scope.say(TURN_OFF))
}

fn motion(ui: &Ui, centre: Pos2, state: Orb, colour: Color32) {
    let (painter, phase) = (ui.painter(), (ui.input(|input| input.time) / ROUND).fract() as f32);
    let on_orbit = |turns: f32| centre + Vec2::angled((phase + turns) * TAU) * ORBIT;
    painter.circle_filled(centre, ORBIT, colour.gamma_multiply(0.14));
    match state {
        Orb::Idle => return,
        Orb::Listening => {
            for age in [phase, (phase + 0.5).fract()] {
                let ripple = Stroke::new(2.0, colour.gamma_multiply(1.0 - age));
                painter.circle_stroke(centre, RADIUS + age * 10.0, ripple);
            }
        }
        Orb::Thinking => {
            let arc = (0..=14).map(|step| on_orbit(step as f32 / 40.0)).collect();
            painter.add(Shape::line(arc, Stroke::new(2.5, colour)));
        }
        Orb::Acting => {
            for third in [0.0, 1.0, 2.0] {
                painter.circle_filled(on_orbit(third / 3.0), 2.8, colour);
            }
        }
    }
    ui.ctx().request_repaint_after(FRAME);
}

/// A ball that is lit from the upper left.
pub(super) fn sphere(ui: &Ui, centre: Pos2, radius: f32, [highlight, body, rim]: Shades) {
    let (light, mut mesh) = (centre - Vec2::splat(0.36 * radius), Mesh::default());
    for side in 0..SIDES {
        let edge = centre + Vec2::angled(side as f32 / SIDES as f32 * TAU) * (radius - 0.5);
        mesh.colored_vertex(light, highlight);
        mesh.colored_vertex(light.lerp(edge, 0.5), body);
        mesh.colored_vertex(edge, rim);
        let (here, next) = (3 * side, 3 * ((side + 1) % SIDES));
        mesh.add_triangle(here, here + 1, next + 1);
        mesh.add_triangle(here + 1, here + 2, next + 2);
        mesh.add_triangle(here + 1, next + 2, next + 1);
    }
    // A mesh has a jagged edge, and a circle has not.
    ui.painter().circle_filled(centre, radius, rim);
    ui.painter().add(mesh);
}
