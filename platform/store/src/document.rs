//! Reading and writing files, and changing JSON ones without losing what else they hold.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use hermes_relay_os::fs::{create_private_dir_all, write_private, write_private_unsynced};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::error::{Attempt, Error, Result};
use crate::lock::Lock;
use crate::upkeep::remove_leftovers_of;

pub(crate) type Object = Map<String, Value>;

/// The text of a file, without its byte-order mark.
pub(crate) fn read_text(path: &Path) -> Result<Option<String>> {
    let Some(bytes) = fs::read(path).if_present("read", path)? else { return Ok(None) };
    let text = str::from_utf8(&bytes).map_err(|_| Error::damaged(path, "it is not saved as UTF-8"))?;
    Ok(Some(text.trim_start_matches('\u{feff}').into()))
}

/// The object in a file. A missing file holds an empty one.
pub(crate) fn read(path: &Path) -> Result<Object> {
    match read_text(path)?.map(|text| serde_json::from_str(&text)) {
        None => Ok(Object::new()),
        Some(Ok(Value::Object(object))) => Ok(object),
        Some(Ok(_)) => Err(Error::damaged(path, "it is not a JSON object")),
        Some(Err(error)) => Err(Error::damaged(path, format!("it is not valid JSON ({error})"))),
    }
}

/// A file with a fixed shape.
pub(crate) fn read_as<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    // Serde's own message would quote the value.
    let damaged = |error: serde_json::Error| {
        Error::damaged(path, format!("something is wrong or missing at line {}", error.line()))
    };
    read_text(path)?.map(|text| serde_json::from_str(&text).map_err(damaged)).transpose()
}

/// Changes the object in a file, and writes it only if it then differs.
pub(crate) fn update<T>(
    lock: &Lock,
    path: &Path,
    change: impl FnOnce(&mut Object) -> Result<T>,
) -> Result<T> {
    let before = read(path)?;
    let mut object = before.clone();
    let result = change(&mut object)?;
    if object != before {
        remove_leftovers_of(lock, path);
        write(path, &pretty(&object))?;
    }
    Ok(result)
}

/// Replaces a file, and has it on disk before returning.
pub(crate) fn write(path: &Path, content: &[u8]) -> Result<()> {
    in_directory(path, || write_private(path, content)).to("write", path)
}

/// Replaces a file that means nothing after a power cut.
pub(crate) fn publish(path: &Path, value: &impl Serialize) -> Result<()> {
    let content = pretty(value);
    in_directory(path, || write_private_unsynced(path, &content)).to("write", path)
}

/// Removes a file, and says whether it was there.
pub(crate) fn remove(path: &Path) -> Result<bool> {
    Ok(fs::remove_file(path).if_present("remove", path)?.is_some())
}

/// The files in `directory` whose names are `prefix`, something, and `suffix`, each with that something.
pub(crate) fn list(directory: &Path, prefix: &str, suffix: &str) -> Result<Vec<(String, PathBuf)>> {
    let entries = fs::read_dir(directory).if_present("list", directory)?.into_iter().flatten().flatten();
    let named = |entry: fs::DirEntry| {
        Some((entry.file_name().to_str()?.strip_prefix(prefix)?.strip_suffix(suffix)?.into(), entry.path()))
    };
    Ok(entries.filter_map(named).collect())
}

/// Runs `create`, and makes the directory of `path` if that turns out to be missing.
pub(crate) fn in_directory<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match (create(), path.parent()) {
        (Err(error), Some(directory)) if error.kind() == ErrorKind::NotFound => {
            create_private_dir_all(directory).and_then(|()| create())
        }
        (result, _) => result,
    }
}

/// The object under `key` in the file at `path`, if there is one.
pub(crate) fn section<'a>(object: &'a Object, key: &str, path: &Path) -> Result<Option<&'a Object>> {
    match object.get(key) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::Object(section)) => Ok(Some(section)),
        Some(_) => Err(Error::damaged(path, format!("\"{key}\" is not an object"))),
    }
}

/// The object under `key`, which takes the place of anything else there.
pub(crate) fn child<'a>(object: &'a mut Object, key: &str) -> &'a mut Object {
    let value = object.entry(key).or_insert(Value::Null);
    if !value.is_object() {
        *value = Object::new().into();
    }
    value.as_object_mut().expect("it was just made an object")
}

/// The trimmed text under `key`, unless it is blank.
pub(crate) fn text<'a>(object: &'a Object, key: &str) -> Option<&'a str> {
    Some(object.get(key)?.as_str()?.trim()).filter(|text| !text.is_empty())
}

/// The boolean under `key`.
pub(crate) fn flag(object: &Object, key: &str) -> Option<bool> {
    object.get(key)?.as_bool()
}

/// A number, also one that was typed in quotes.
pub(crate) fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}

/// Sets the keys of `fields`, a JSON object, and leaves the others.
pub(crate) fn merge(object: &mut Object, fields: Value) {
    let Value::Object(fields) = fields else { unreachable!("callers pass an object") };
    object.extend(fields);
}

fn pretty(value: &impl Serialize) -> Vec<u8> {
    let mut content = serde_json::to_vec_pretty(value).expect("the store's records have string keys");
    content.push(b'\n');
    content
}
