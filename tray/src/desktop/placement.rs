//! Where a window goes, in pixels.

use egui::{Pos2, Rect, Vec2, vec2};

/// From the icon's middle to the popup, in points: clear of any bar that the icon is in.
const CLEARANCE: f32 = 32.0;
const EDGE: f32 = 12.0;

/// Beside the icon, towards the middle of the screen.
pub(super) fn beside(icon: Pos2, size: Vec2, screen: Rect, scale: f32) -> Pos2 {
    let clearance = CLEARANCE * scale;
    let away = |axis: usize| {
        if icon[axis] < screen.center()[axis] {
            icon[axis] + clearance
        } else {
            icon[axis] - clearance - size[axis]
        }
    };
    let from_edge = (icon - screen.min).min(screen.max - icon);
    let is_side_bar = from_edge.x < from_edge.y && from_edge.y > 2.0 * clearance;
    let corner = if is_side_bar {
        Pos2::new(away(0), icon.y - size.y / 2.0)
    } else {
        Pos2::new(icon.x - size.x / 2.0, away(1))
    };
    within(corner, size, screen.shrink(EDGE * scale))
}

/// At the top right, under any bar, where its height can change and its top stay.
pub(super) fn top_right(size: Vec2, screen: Rect, scale: f32) -> Pos2 {
    within(screen.right_top() + vec2(-size.x - 2.0 * EDGE * scale, 4.0 * EDGE * scale), size, screen)
}

/// On a screen that is too small, the top left corner is what stays in view.
fn within(corner: Pos2, size: Vec2, area: Rect) -> Pos2 {
    corner.min(area.max - size).max(area.min)
}

#[cfg(test)]
mod tests {
    use egui::pos2;

    use super::*;

    #[test]
    fn the_popup_is_on_the_icons_screen_and_clear_of_the_icon() {
        let screen = Rect::from_min_size(pos2(-3840.0, 100.0), vec2(3840.0, 2160.0));
        let (size, bars) = (vec2(760.0, 1240.0), screen.shrink(40.0));
        let icons = [bars.left_top(), bars.right_top(), bars.right_bottom(), bars.center_bottom()];
        for icon in icons.into_iter().chain([bars.left_center(), bars.right_center()]) {
            let popup = Rect::from_min_size(beside(icon, size, screen, 2.0), size);
            assert!(screen.contains_rect(popup), "{popup:?} for {icon:?}");
            assert!((48.0..100.0).contains(&popup.distance_to_pos(icon)), "{popup:?} for {icon:?}");
        }
    }
}
