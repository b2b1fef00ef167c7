use egui::epaint::{ClippedPrimitive, Mesh, Primitive};
use egui::{Color32, Rect, Vec2, pos2};
use hermes_relay_tray::Raster;

#[test]
fn triangles_that_share_edges_cover_each_pixel_once_and_keep_to_their_clip() {
    let (mut fan, half) = (Mesh::default(), Color32::from_black_alpha(128));
    fan.colored_vertex(pos2(10.25, 9.75), half);
    for step in 0..24_u8 {
        fan.colored_vertex(
            pos2(10.25, 9.75) + Vec2::angled(f32::from(step) * 15_f32.to_radians()) * 1e3,
            half,
        );
        fan.add_triangle(0, u32::from(step) + 1, (u32::from(step) + 1) % 24 + 1);
    }
    let clip_rect = Rect::from_min_max(pos2(2.0, -5.0), pos2(99.0, 15.0));
    let frame = [ClippedPrimitive { clip_rect, primitive: Primitive::Mesh(fan) }];

    let image = Raster::default().draw([40, 40], 2.0, Color32::WHITE, &frame);

    for (x, y) in (0..40).flat_map(|x| (0..40).map(move |y| (x, y))) {
        let expected = if x >= 4 && y < 30 { Color32::WHITE.blend(half) } else { Color32::WHITE };
        assert_eq!(image[(x, y)], expected, "at {x}, {y}");
    }
}
