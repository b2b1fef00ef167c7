//! Draws egui's triangles on the processor.
//!
//! The windows are small and seldom change, so this is fast enough, and an approval never depends on a graphics
//! driver: remote desktops and virtual machines often have none.

use std::collections::BTreeMap;
use std::ops::Range;

use egui::epaint::{ClippedPrimitive, ImageData, Mesh, Primitive, Vertex};
use egui::{Color32, ColorImage, TextureId, TexturesDelta};

/// The textures of one egui context.
#[derive(Default)]
pub struct Raster {
    textures: BTreeMap<TextureId, ColorImage>,
    /// The frame that gives one up may still use it, so it goes with the next update.
    freed: Vec<TextureId>,
}

/// Red, green, blue and alpha from 0 to 255, then the place in the texture in texels.
type Attributes = [f32; 6];

impl Raster {
    /// Takes a frame's changes to the textures.
    pub fn update(&mut self, delta: &mut TexturesDelta) {
        self.freed.drain(..).for_each(|id| _ = self.textures.remove(&id));
        for (id, changes) in delta.set.drain().collect::<BTreeMap<_, _>>() {
            for change in changes {
                let ImageData::Color(patch) = &change.image;
                match (change.pos, self.textures.get_mut(&id)) {
                    (Some([x, y]), Some(texture)) => {
                        let width = texture.width();
                        for (row, line) in (y..).zip(patch.pixels().chunks(patch.width().max(1))) {
                            texture.pixels_mut()[row * width + x..][..line.len()].copy_from_slice(line);
                        }
                    }
                    _ => _ = self.textures.insert(id, ColorImage::clone(patch)),
                }
            }
        }
        self.freed.extend(delta.free.drain());
    }

    /// Draws a frame of `size` pixels, at `scale` pixels to the point, over `background`.
    pub fn draw(
        &self,
        size: [usize; 2],
        scale: f32,
        background: Color32,
        frame: &[ClippedPrimitive],
    ) -> ColorImage {
        let mut canvas = ColorImage::filled(size, background);
        for ClippedPrimitive { clip_rect, primitive } in frame {
            if let Primitive::Mesh(mesh) = primitive {
                let span = |axis: usize| {
                    let pixel = |at: f32| ((at * scale).round() as usize).min(size[axis]);
                    pixel(clip_rect.min[axis])..pixel(clip_rect.max[axis])
                };
                self.draw_mesh(&mut canvas, [span(0), span(1)], scale, mesh);
            }
        }
        canvas
    }

    /// With no texture, as before the first frame, a mesh has its own colours.
    fn draw_mesh(&self, canvas: &mut ColorImage, clip: [Range<usize>; 2], scale: f32, mesh: &Mesh) {
        let white = ColorImage::filled([1, 1], Color32::WHITE);
        let texture = self.textures.get(&mesh.texture_id).unwrap_or(&white);
        for corners in mesh.indices.as_chunks::<3>().0 {
            let corner = |index: u32| {
                let vertex = mesh.vertices[index as usize];
                Vertex { pos: vertex.pos * scale, ..vertex }
            };
            fill(canvas, &clip, corners.map(corner), texture);
        }
    }
}

/// Covers the pixels whose centres are inside. Two triangles work out a shared edge in the same way, so each
/// pixel along it is drawn exactly once.
fn fill(canvas: &mut ColorImage, clip: &[Range<usize>; 2], mut corners: [Vertex; 3], texture: &ColorImage) {
    corners.sort_by(|a, b| a.pos.y.total_cmp(&b.pos.y));
    let [top, middle, bottom] = corners.map(|corner| corner.pos);
    let (first, second) = (middle - top, bottom - top);
    let area = first.x * second.y - first.y * second.x;
    if !area.is_normal() {
        return;
    }
    let [a, b, c] = corners.map(|Vertex { color, uv, .. }| -> Attributes {
        let [red, green, blue, alpha] = color.to_array().map(f32::from);
        [red, green, blue, alpha, uv.x * texture.width() as f32, uv.y * texture.height() as f32]
    });
    let across: Attributes =
        std::array::from_fn(|i| ((b[i] - a[i]) * second.y - (c[i] - a[i]) * first.y) / area);
    let down: Attributes =
        std::array::from_fn(|i| ((c[i] - a[i]) * first.x - (b[i] - a[i]) * second.x) / area);
    let one_texel = (a[4..] == b[4..] && a[4..] == c[4..]).then(|| sample(texture, a[4], a[5]));
    let flat = one_texel.filter(|_| a == b && a == c).map(|texel| tint(texel, &a));
    let covered = |from: f32, to: f32, clip: &Range<usize>| {
        ((from - 0.5).ceil() as usize).max(clip.start)..((to - 0.5).ceil() as usize).min(clip.end)
    };
    let width = canvas.width();
    for row in covered(top.y, bottom.y, &clip[1]) {
        let y = row as f32 + 0.5;
        let edge =
            |from: egui::Pos2, to: egui::Pos2| from.x + (to.x - from.x) * (y - from.y) / (to.y - from.y);
        let (long, short) =
            (edge(top, bottom), if y < middle.y { edge(top, middle) } else { edge(middle, bottom) });
        let columns = covered(long.min(short), long.max(short), &clip[0]);
        let Some(pixels) = canvas.pixels_mut()[row * width..].get_mut(columns.clone()) else { continue };
        match flat {
            Some(colour) if colour.is_opaque() => pixels.fill(colour),
            Some(colour) => pixels.iter_mut().for_each(|pixel| *pixel = pixel.blend(colour)),
            None => {
                for (column, pixel) in columns.zip(pixels) {
                    let (dx, dy) = (column as f32 + 0.5 - top.x, y - top.y);
                    let here: Attributes = std::array::from_fn(|i| a[i] + across[i] * dx + down[i] * dy);
                    let texel = one_texel.unwrap_or_else(|| sample(texture, here[4], here[5]));
                    *pixel = pixel.blend(tint(texel, &here));
                }
            }
        }
    }
}

/// Mixes the four nearest texels.
fn sample(texture: &ColorImage, x: f32, y: f32) -> Color32 {
    let around = |at: f32, length: usize| {
        let at = (at - 0.5).clamp(0.0, (length - 1) as f32);
        (at as usize, (at as usize + 1).min(length - 1), at.fract())
    };
    let ((left, right, across), (upper, lower, down)) =
        (around(x, texture.width()), around(y, texture.height()));
    let row = |y: usize| texture[(left, y)].lerp_to_gamma(texture[(right, y)], across);
    row(upper).lerp_to_gamma(row(lower), down)
}

fn tint(texel: Color32, by: &Attributes) -> Color32 {
    let channel = |i: usize| (f32::from(texel[i]) * by[i] / 255.0 + 0.5) as u8;
    Color32::from_rgba_premultiplied(channel(0), channel(1), channel(2), channel(3))
}
