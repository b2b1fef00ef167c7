use std::io::{self, BufRead, BufReader, Read};

use data_encoding::HEXLOWER;
use hermes_relay_core::tools::ToolError;
use hermes_relay_core::tools::files::{Algorithm, Checksum};
use serde_json::{Value, json};
use sha2::Digest;

use super::CHUNK;
use super::open::{Checked, Opener};
use crate::Call;
use crate::errno::At;

pub(super) fn checksum(args: &Checksum, call: &Call<'_>) -> Result<Value, ToolError> {
    let path = call.path(&args.path);
    let (file, _) = Opener::new(call).open(path)?;
    let (hash, size) = match args.algorithm {
        Algorithm::Sha256 => digest::<sha2::Sha256>(file, call),
        Algorithm::Sha1 => digest::<sha1::Sha1>(file, call),
        Algorithm::Md5 => digest::<md5::Md5>(file, call),
    }
    .at("read", path)?;
    Ok(
        json!({ "path": path.to_string_lossy(), "algorithm": args.algorithm, "hash": hash, "size_bytes": size }),
    )
}

/// The hash of `content` in hexadecimal, and its length.
pub(super) fn digest<D: Digest>(content: impl Read, call: &Call<'_>) -> io::Result<(String, u64)> {
    let mut content = BufReader::with_capacity(CHUNK, Checked(content, || call.check()));
    let (mut hasher, mut size) = (D::new(), 0);
    while let chunk @ [_, ..] = content.fill_buf()? {
        let len = chunk.len();
        hasher.update(chunk);
        content.consume(len);
        size += len as u64;
    }
    Ok((HEXLOWER.encode(&hasher.finalize()), size))
}
