//! A long column of rows, of which only those in view are laid out.

use egui::Ui;

/// Each row's height: as it last was in view, else a guess.
pub(super) struct Lazy(Vec<f32>);

impl Lazy {
    pub(super) fn new(count: usize, guess: f32) -> Self {
        Self(vec![guess; count])
    }

    pub(super) fn show(&mut self, ui: &mut Ui, mut row: impl FnMut(&mut Ui, usize)) {
        let (view, mut skipped) = (ui.clip_rect().y_range(), 0.0);
        for (index, height) in self.0.iter_mut().enumerate() {
            let top = ui.cursor().top() + skipped;
            if top > view.max || top + *height < view.min {
                skipped += *height;
                continue;
            }
            ui.add_space(std::mem::take(&mut skipped));
            let builder = egui::UiBuilder::new().scope_id(ui.scope_id().with(index));
            *height = ui.scope_builder(builder, |ui| row(ui, index)).response.rect.height();
        }
        ui.add_space(skipped);
    }
}
