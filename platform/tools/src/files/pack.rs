use std::fs::File;
use std::io::{self, BufWriter, Cursor, Read, Seek, Write};
use std::ops::ControlFlow;
use std::path::Path;

use hermes_relay_core::tools::ToolError;
use hermes_relay_core::tools::files::Zip;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use zip::write::FullFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::checksum::digest;
use super::entry::{Content, Entry, under};
use super::open::{Checked, Opener};
use super::ordered;
use super::tree::Found;
use super::write::Target;
use crate::Call;
use crate::errno::At;

/// Entries are compressed in memory, on several threads, in batches of about this size. A larger file is
/// streamed.
const BATCH_BYTES: u64 = 1 << 20;
const BATCH_ENTRIES: usize = 64;

/// A call has 30 seconds, so speed decides how much can be packed at all. Level 1 has no fitted codes.
const LEVEL: i64 = 2;

/// Deflate can grow a file a little, so one near 4 GiB needs the 64-bit fields too.
const ZIP64_FROM: u64 = 0xf000_0000;

pub(super) fn zip(args: &Zip, call: &Call<'_>) -> Result<Value, ToolError> {
    let (source, dest) = (call.permit.place(&args.source), call.path(&args.dest));
    if source.path() == dest {
        return Err(ToolError(format!("EINVAL: the archive would replace its source, '{}'", dest.display())));
    }
    let opener = Opener::new(call);
    let mut tree = opener.list(source.path(), false)?;
    tree.found.retain(|found| found.path != dest);
    let base = source.named().file_name().or(source.path().file_name()).unwrap_or("root".as_ref());
    let packer = Packer { call, opener, base: base.as_ref(), zone: TimeZone::system() };

    let (sha256, size) = Target::open(call, dest, true)?.fill(call, |mut file| {
        packer.pack(&tree.found, file).at("write", dest)?;
        file.rewind().and_then(|()| digest::<sha2::Sha256>(file, call)).at("read", dest)
    })?;
    let dest = dest.to_string_lossy();
    let result = json!({ "ok": true, "dest": dest, "size_bytes": size, "sha256": sha256, "impl": "native" });
    Ok(tree.report_skipped(result))
}

struct Packer<'a> {
    call: &'a Call<'a>,
    opener: Opener<'a>,
    base: &'a Path,
    zone: TimeZone,
}

enum Batch<'a> {
    Packed(ZipArchive<Cursor<Vec<u8>>>),
    Large(&'a Found),
}

impl Packer<'_> {
    fn pack(&self, mut rest: &[Found], file: &File) -> io::Result<()> {
        let batches = std::iter::from_fn(|| {
            let mut bytes = 0;
            let fitting = rest.iter().take(BATCH_ENTRIES).take_while(|found| {
                bytes += found.entry.len();
                bytes <= BATCH_BYTES
            });
            let count = fitting.count().max(1);
            rest.split_off(..count)
        });
        let mut archive = ZipWriter::new(BufWriter::new(file));
        let failure = ordered::map(
            batches,
            || |batch| self.prepare(batch),
            |batch| {
                let added = batch.and_then(|batch| match batch {
                    Batch::Packed(packed) => Ok(archive.merge_archive(packed)?),
                    Batch::Large(found) => self.add(&mut archive, found),
                });
                added.map_or_else(ControlFlow::Break, ControlFlow::Continue)
            },
        );
        failure.map_or_else(|| archive.finish()?.flush(), Err)
    }

    fn prepare<'a>(&self, batch: &'a [Found]) -> io::Result<Batch<'a>> {
        if let [found] = batch
            && found.entry.len() > BATCH_BYTES
        {
            return Ok(Batch::Large(found));
        }
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        batch.iter().try_for_each(|found| self.add(&mut archive, found))?;
        Ok(Batch::Packed(archive.finish_into_readable()?))
    }

    fn add(&self, archive: &mut ZipWriter<impl Write + Seek>, found: &Found) -> io::Result<()> {
        let path = under(self.base, &found.entry.name);
        let name = path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
        let options = self.options(&found.entry)?;
        match &found.entry.content {
            Content::Directory => archive.add_directory(name, options)?,
            Content::Link(target) => archive.add_symlink(name, target.to_string_lossy(), options)?,
            Content::File(_) | Content::SameAs(_) => {
                let (file, _) = self.opener.open_listed(&found.path).map_err(io::Error::other)?;
                let deflated = options.compression_method(CompressionMethod::Deflated);
                archive.start_file(name, deflated.compression_level(Some(LEVEL)))?;
                io::copy(&mut Checked(file.take(found.entry.len()), || self.call.check()), archive)?;
            }
        }
        Ok(())
    }

    fn options(&self, entry: &Entry) -> io::Result<FullFileOptions<'static, 'static>> {
        let mut options = FullFileOptions::default().large_file(entry.len() >= ZIP64_FROM);
        if let Some(bits) = entry.permissions {
            options = options.unix_permissions(bits);
        }
        // Every reader knows the first field, which is local time. The second is exact.
        if let Some(time) = entry.modified.and_then(|time| Timestamp::try_from(time).ok()) {
            options = options
                .last_modified_time(self.zone.to_datetime(time).try_into().unwrap_or_default())
                .with_extended_timestamp(time.as_second().try_into().ok().or(Some(0)), None, None)?;
        }
        Ok(options)
    }
}
