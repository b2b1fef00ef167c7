use std::path::{Path, PathBuf};

use hermes_relay_core::plan::{Process, Selector, Source};
use hermes_relay_core::tools::ToolError;
use hermes_relay_core::work::{Existing, Machine};

/// The machine that this process runs on.
#[derive(Clone, Copy, Debug)]
pub struct LocalMachine;

impl Machine for LocalMachine {
    fn real_path(&self, path: &Path) -> Result<PathBuf, ToolError> {
        path.canonicalize().map_err(|error| ToolError(error.to_string()))
    }

    fn existing(&self, _: &Path) -> Result<Existing, ToolError> {
        Err(ToolError::new("files cannot be inspected"))
    }

    fn entries(&self, _: &Path, _: Source, _: &mut dyn FnMut(&Path)) -> Result<(), ToolError> {
        Err(ToolError::new("entries cannot be listed"))
    }

    fn processes(&self, selector: &Selector) -> Result<Vec<Process>, ToolError> {
        crate::programs::select(selector)
    }
}
