//! The clipboard and screen tools.

mod clipboard;
mod picture;
mod screenshot;

use crate::Toolbox;

pub(crate) fn add(toolbox: &mut Toolbox) {
    toolbox.add(clipboard::read);
    toolbox.add(clipboard::write);
    toolbox.add(screenshot::take);
}
