//! The visual language: colours, type, icons and spacing.

pub(crate) mod icon;
pub(crate) mod text;

use std::sync::{Arc, LazyLock};

use egui::epaint::text::{FontData, FontDefinitions, FontFamily};
use egui::{Color32, Context, Stroke, Theme, ThemePreference, Ui, UiBuilder, Vec2};
use egui_system_font_provider::SystemFontProvider;
use hermes_relay_store::Appearance;
use text::Face;

/// Between a window's edge and its content, and between sections.
pub(crate) const MARGIN: f32 = 16.0;
/// Inside a group.
pub(crate) const PADDING: f32 = 12.0;
/// Between neighbours.
pub(crate) const GAP: f32 = 8.0;
pub(crate) const GROUP_CORNER: f32 = 10.0;
pub(crate) const CONTROL_CORNER: f32 = 7.0;

/// Regular, semi-bold and fixed-width.
pub(crate) static FONTS: [&[u8]; 3] = [
    include_bytes!("../../fonts/Inter-Regular.ttf"),
    include_bytes!("../../fonts/Inter-SemiBold.ttf"),
    epaint_default_fonts::HACK_REGULAR,
];

/// Listing the system's fonts takes a while, so every window shares one list.
static SYSTEM_FONTS: LazyLock<Arc<SystemFontProvider>> = LazyLock::new(Arc::default);

pub(crate) struct Palette {
    pub(crate) canvas: Color32,
    pub(crate) surface: Color32,
    /// Set into a surface: a track, or a hovered row.
    pub(crate) sunken: Color32,
    /// Standing on a surface: a button, or the chosen segment.
    pub(crate) raised: Color32,
    pub(crate) line: Color32,
    pub(crate) outline: Color32,
    pub(crate) ink: Color32,
    pub(crate) muted: Color32,
    /// Fills, under white text.
    pub(crate) primary: Color32,
    pub(crate) danger: Color32,
    accent: Color32,
    good: Color32,
    caution: Color32,
    bad: Color32,
    agent: Color32,
}

/// What a colour means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tone {
    Plain,
    Muted,
    Accent,
    Good,
    Caution,
    Bad,
    /// The overlay's, and nothing else's.
    Agent,
}

pub(crate) const fn rgb(hex: u32) -> Color32 {
    let [_, red, green, blue] = hex.to_be_bytes();
    Color32::from_rgb(red, green, blue)
}

const LIGHT: Palette = Palette {
    canvas: rgb(0xf5f5f7),
    surface: rgb(0xffffff),
    sunken: rgb(0xefeff3),
    raised: rgb(0xffffff),
    line: rgb(0xe4e4ea),
    outline: rgb(0xcdcdd6),
    ink: rgb(0x1a1a21),
    muted: rgb(0x62626f),
    primary: rgb(0x4c4fd9),
    danger: rgb(0xc62f36),
    accent: rgb(0x4446cc),
    good: rgb(0x15733d),
    caution: rgb(0x945800),
    bad: rgb(0xbb2830),
    agent: rgb(0x0b6b73),
};

const DARK: Palette = Palette {
    canvas: rgb(0x151518),
    surface: rgb(0x1f1f24),
    sunken: rgb(0x29292f),
    raised: rgb(0x393942),
    line: rgb(0x2e2e35),
    outline: rgb(0x474751),
    ink: rgb(0xededf2),
    muted: rgb(0xa0a0ad),
    primary: rgb(0x585be6),
    danger: rgb(0xc9383f),
    accent: rgb(0xa6a9ff),
    good: rgb(0x5dcf8b),
    caution: rgb(0xf0b44c),
    bad: rgb(0xff8a8d),
    agent: rgb(0x5fd4d6),
};

impl Palette {
    pub(crate) fn of(ui: &Ui) -> &'static Self {
        if ui.visuals().dark_mode { &DARK } else { &LIGHT }
    }

    pub(crate) fn tone(&self, tone: Tone) -> Color32 {
        [self.ink, self.muted, self.accent, self.good, self.caution, self.bad, self.agent][tone as usize]
    }

    /// A background for text of that tone.
    pub(crate) fn wash(&self, tone: Tone) -> Color32 {
        self.surface.lerp_to_gamma(self.tone(tone), 0.11)
    }
}

/// Gives a new context the fonts and both themes.
pub fn dress(context: &Context) {
    let mut fonts = FontDefinitions::empty();
    let families = [
        (FontFamily::Proportional, "regular"),
        (Face::Strong.font().family, "strong"),
        (FontFamily::Monospace, "code"),
    ];
    for ((family, name), file) in families.into_iter().zip(FONTS) {
        fonts.font_data.insert(name.into(), Arc::new(FontData::from_static(file)));
        fonts.families.insert(family, vec![name.into()]);
    }
    context.set_fonts(fonts);
    context.add_font_provider(SYSTEM_FONTS.clone());
    for (theme, palette) in [(Theme::Light, &LIGHT), (Theme::Dark, &DARK)] {
        context.style_mut_of(theme, |style| {
            style.spacing.item_spacing = Vec2::ZERO;
            style.spacing.interact_size = Vec2::ZERO;
            style.spacing.scroll.bar_width = 7.0;
            style.spacing.scroll.floating_width = 4.0;
            style.spacing.scroll.bar_outer_margin = 3.0;
            style.spacing.scroll.dormant_handle_opacity = 0.3;
            style.spacing.scroll.active_handle_opacity = 0.3;
            style.spacing.scroll.active_background_opacity = 0.0;
            style.animation_time = 0.1;
            let visuals = &mut style.visuals;
            (visuals.panel_fill, visuals.override_text_color) = (palette.canvas, Some(palette.ink));
            (visuals.weak_text_color, visuals.disabled_alpha) = (Some(palette.muted), 0.45);
            visuals.selection.bg_fill = palette.primary.gamma_multiply(0.35);
            visuals.selection.stroke = Stroke::new(1.0, palette.ink);
            // Blinking would be the only thing that an idle window draws.
            (visuals.text_cursor.blink, visuals.text_cursor.stroke) =
                (false, Stroke::new(1.5, palette.accent));
        });
    }
}

/// All of `ui`'s window, cleared, in that appearance.
pub(crate) fn whole_window(ui: &mut Ui, appearance: Appearance) -> Ui {
    ui.ctx().set_theme(match appearance {
        Appearance::System => ThemePreference::System,
        Appearance::Light => ThemePreference::Light,
        Appearance::Dark => ThemePreference::Dark,
    });
    let mut ui =
        ui.new_child(UiBuilder::new().max_rect(ui.ctx().content_rect()).style(ui.ctx().global_style()));
    ui.set_clip_rect(ui.max_rect());
    ui.painter().rect_filled(ui.max_rect().expand(1.0), 0.0, Palette::of(&ui).canvas);
    ui
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As WCAG defines it.
    fn contrast(a: Color32, b: Color32) -> f32 {
        let [a, b] =
            [a, b].map(egui::Rgba::from).map(|it| 0.2126 * it.r() + 0.7152 * it.g() + 0.0722 * it.b() + 0.05);
        a.max(b) / a.min(b)
    }

    #[test]
    fn text_of_every_tone_is_readable_on_every_background() {
        for palette in [&LIGHT, &DARK] {
            for tone in
                [Tone::Plain, Tone::Muted, Tone::Accent, Tone::Good, Tone::Caution, Tone::Bad, Tone::Agent]
            {
                for behind in [palette.canvas, palette.surface, palette.sunken, palette.wash(tone)] {
                    assert!(contrast(palette.tone(tone), behind) >= 4.5, "{tone:?} on {behind:?}");
                }
            }
            assert!(
                [palette.primary, palette.danger].iter().all(|&fill| contrast(Color32::WHITE, fill) >= 4.5)
            );
        }
    }
}
