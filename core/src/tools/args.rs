use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::ToolError;
use crate::plan::Place;

/// A call's arguments as the agent sent them. `null` counts as absent.
#[derive(Clone, Debug, Default)]
pub struct Args(Map<String, Value>);

impl Args {
    /// The error for an argument that is absent, empty or of the wrong type.
    pub fn invalid(name: &str) -> ToolError {
        ToolError(format!("missing or invalid \"{name}\" argument"))
    }

    /// An argument that may be absent.
    pub fn optional<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, ToolError> {
        self.raw(name).map(|value| T::deserialize(value).map_err(|_| Self::invalid(name))).transpose()
    }

    /// An argument that must be present. A string may be empty.
    pub fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T, ToolError> {
        self.optional(name)?.ok_or_else(|| Self::invalid(name))
    }

    /// A string that must be present and not empty.
    pub fn text(&self, name: &str) -> Result<String, ToolError> {
        self.optional_text(name)?.ok_or_else(|| Self::invalid(name))
    }

    /// A string, where empty counts as absent.
    pub fn optional_text(&self, name: &str) -> Result<Option<String>, ToolError> {
        Ok(self.optional::<String>(name)?.filter(|text| !text.is_empty()))
    }

    /// A whole number. Models write `30.0` too, so a fraction is dropped.
    pub fn integer(&self, name: &str) -> Result<Option<i64>, ToolError> {
        Ok(self.optional::<f64>(name)?.map(|number| number as i64))
    }

    /// A path that must be present.
    pub fn place(&self, name: &str) -> Result<Place, ToolError> {
        self.optional_place(name)?.ok_or_else(|| Self::invalid(name))
    }

    /// A path that may be absent.
    pub fn optional_place(&self, name: &str) -> Result<Option<Place>, ToolError> {
        match self.optional_text(name)? {
            Some(path) if path.contains('\0') => Err(Self::invalid(name)),
            path => Ok(path.map(Place::new)),
        }
    }

    /// The `cwd` argument, or the working directory.
    pub fn cwd(&self) -> Result<Place, ToolError> {
        Ok(self.optional_place("cwd")?.unwrap_or_else(Place::here))
    }

    pub(crate) fn raw(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }
}

impl From<Map<String, Value>> for Args {
    fn from(args: Map<String, Value>) -> Self {
        Self(args)
    }
}
