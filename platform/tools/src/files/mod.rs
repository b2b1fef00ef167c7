//! The file tools.

use crate::Toolbox;

pub(crate) fn add_editing(_: &mut Toolbox) {}

pub(crate) fn add_transfer(_: &mut Toolbox) {}
