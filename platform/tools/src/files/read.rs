use std::io::Read;

use hermes_relay_core::limits;
use hermes_relay_core::tools::ToolError;
use hermes_relay_core::tools::files::ReadFile;
use hermes_relay_os::fs::cached;
use serde_json::Value;

use super::open::Opener;
use crate::errno::At;
use crate::{Call, budget};

/// The largest file that is read on the event loop. Encoding a larger one would hold up other calls.
const SMALL: usize = 64 * 1024;

pub(super) fn read_file(args: &ReadFile, call: &Call<'_>) -> Result<Value, ToolError> {
    let path = call.path(&args.path);
    let (file, status) = Opener::new(call).open(path)?;
    cached::admit(&file);
    let limit = args.max_bytes.min(limits::REPLY);
    // The size is only a hint: files under `/proc` report 0.
    let mut start = Vec::with_capacity(status.len.min(limit as u64) as usize + 1);
    file.take(limit as u64 + 1).read_to_end(&mut start).at("read", path)?;
    Ok(text(start, limit).into())
}

/// The same, for a small file in memory. It has one name, which the policy has judged.
pub(super) fn read_cached(args: &ReadFile, call: &Call<'_>) -> Option<Value> {
    cached::read(call.path(&args.path), SMALL).map(|content| text(content, args.max_bytes).into())
}

/// At most `limit` of the bytes as text, and fewer if escaping them would take the reply over its budget.
fn text(bytes: Vec<u8>, limit: usize) -> String {
    let bytes = match String::from_utf8(bytes) {
        Ok(text)
            if text.len() <= limit
                && !text.starts_with('\u{feff}')
                && budget::escaped_len(&text) <= budget::RESULT =>
        {
            return text;
        }
        Ok(text) => text.into_bytes(),
        Err(error) => error.into_bytes(),
    };
    let mut taken = bytes.len().min(limit);
    loop {
        let (text, _, _) = encoding_rs::UTF_8.decode(&bytes[..taken]);
        let size = budget::escaped_len(&text);
        if size > budget::RESULT {
            taken = (taken as u64 * budget::RESULT as u64 / size as u64 * 99 / 100) as usize;
        } else if taken == bytes.len() {
            return text.into_owned();
        } else {
            // The cut may have split a character.
            let whole = text.strip_suffix(char::REPLACEMENT_CHARACTER).unwrap_or(&text);
            return format!("{whole}\n[... truncated at {taken} bytes]");
        }
    }
}
