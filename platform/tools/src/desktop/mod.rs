//! The clipboard and screen tools.

mod clipboard;
mod picture;
mod screenshot;

pub(crate) use picture::Png;
pub(crate) use screenshot::deliver;

use crate::Toolbox;

pub(crate) fn add(toolbox: &mut Toolbox) {
    toolbox.add(clipboard::read);
    toolbox.add(clipboard::write);
    toolbox.add(screenshot::take);
}
