//! The clipboard and screen tools.

use crate::Toolbox;

pub(crate) fn add(_: &mut Toolbox) {}
