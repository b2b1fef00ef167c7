//! Reading the entries of a zip, tar or tar.gz archive, which may be hostile.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use flate2::read::MultiGzDecoder;
use hermes_relay_core::tools::ToolError;
use hermes_relay_core::{limits, text};
use jiff::tz::TimeZone;
use tar::EntryType;
use zip::read::ZipFile;
use zip::result::ZipError;
use zip::{ExtraField, ZipArchive};

use super::entry::{Content, Entry, Tally};
use super::open::Checked;

/// The libraries hold an archive's own records in memory, however long it says they are. These are the
/// most bytes read for a zip's index, and for the headers of one tar entry.
const ZIP_INDEX: u64 = 128 << 20;
const TAR_HEADERS: u64 = 1 << 20;

const LONGEST_PATH: usize = 4096;

type Check<'a> = &'a dyn Fn() -> Result<(), ToolError>;
type Visit<'a> = &'a mut dyn FnMut(&Entry, &mut dyn Read) -> Result<(), ToolError>;

/// Calls `visit` with each entry and its content. No entry's name or link leaves the archive's root.
pub(super) fn read(file: &File, path: &Path, check: Check<'_>, visit: Visit<'_>) -> Result<(), ToolError> {
    let mut reader = Reader { check, visit, tally: Tally::default(), expanded: 0 };
    reader.read(file).map_err(|error| {
        error.downcast().unwrap_or_else(|error| {
            // After a colon the tar library quotes the bytes that it could not parse, and errors are logged.
            let is_zip = error.get_ref().is_some_and(|inner| inner.is::<ZipError>());
            let (path, error) = (path.display(), error.to_string());
            let reason = error.split_once(':').filter(|_| !is_zip).map_or(&error[..], |(reason, _)| reason);
            ToolError(format!("cannot read {path} as a zip, tar or tar.gz archive: {reason}"))
        })
    })
}

pub(super) fn unsafe_entry(name: &Path, problem: &str) -> ToolError {
    ToolError(format!("unsafe archive: '{}' {problem}", text::shorten(&name.to_string_lossy(), 200)))
}

struct Reader<'a, 'b> {
    check: Check<'a>,
    visit: Visit<'b>,
    tally: Tally,
    expanded: u64,
}

impl Reader<'_, '_> {
    fn read(&mut self, mut file: &File) -> io::Result<()> {
        let mut start = Vec::new();
        file.rewind()?;
        file.take(262).read_to_end(&mut start)?;
        file.rewind()?;
        if start.starts_with(&[0x1f, 0x8b]) {
            self.read_tar(MultiGzDecoder::new(file))
        } else if start.get(257..) == Some(b"ustar") && !start.starts_with(b"PK\x03\x04") {
            self.read_tar(BufReader::new(file))
        } else {
            self.read_zip(file)
        }
    }

    fn read_zip(&mut self, file: &File) -> io::Result<()> {
        let left = Cell::new(ZIP_INDEX);
        let mut archive = ZipArchive::new(Rationed { inner: BufReader::new(file), left: &left })?;
        left.set(u64::MAX);
        let zone = TimeZone::system();
        for index in 0..archive.len() {
            let mut item = archive.by_index(index)?;
            // The library would find this out only on reading, when earlier entries have been written.
            if !zip::SUPPORTED_COMPRESSION_METHODS.contains(&item.compression()) {
                return Err(io::Error::other("a compression method other than deflate is not supported"));
            }
            // Windows PowerShell separates with backslashes.
            let name = item.name()?.replace('\\', "/");
            let content = match item.unix_mode().unwrap_or(0) & 0o170_000 {
                _ if name.ends_with('/') => Some(Content::Directory),
                0o040_000 => Some(Content::Directory),
                0o120_000 => {
                    let target = io::read_to_string(item.by_ref().take(LONGEST_PATH as u64 + 1))?;
                    Some(Content::Link(target.into()))
                }
                // A file that was zipped from standard input is marked as a pipe.
                0 | 0o100_000 | 0o010_000 => Some(Content::File(item.size())),
                _ => None,
            };
            let permissions = item.unix_mode().map(|mode| mode & 0o777).filter(|&bits| bits != 0);
            let modified = zip_time(&item, &zone);
            let entry =
                self.admit(name.as_ref(), content, permissions, modified).map_err(io::Error::other)?;
            (self.visit)(&entry, &mut item).map_err(io::Error::other)?;
        }
        Ok(())
    }

    fn read_tar(&mut self, inner: impl Read) -> io::Result<()> {
        let left = Cell::new(TAR_HEADERS);
        let mut archive = tar::Archive::new(Rationed { inner: Checked(inner, self.check), left: &left });
        for item in archive.entries()? {
            let mut item = item?;
            let is_sparse = |field: io::Result<tar::PaxExtension<'_>>| {
                field.is_ok_and(|field| field.key_bytes().starts_with(b"GNU.sparse."))
            };
            if item.header().entry_type().is_file()
                && item.pax_extensions()?.is_some_and(|mut all| all.any(is_sparse))
            {
                // The library would extract the map of its holes as the content.
                return Err(io::Error::other("it holds a sparse file in the pax format"));
            }
            let link = || io::Result::Ok(item.link_name()?.unwrap_or_default().into_owned());
            let content = match item.header().entry_type() {
                // `git archive` starts with one, to record the commit.
                EntryType::XGlobalHeader => continue,
                EntryType::Regular if item.path_bytes().ends_with(b"/") => Some(Content::Directory),
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                    Some(Content::File(item.size()))
                }
                EntryType::Directory => Some(Content::Directory),
                EntryType::Symlink => Some(Content::Link(link()?)),
                EntryType::Link => Some(Content::SameAs(relative(&link()?).map_err(io::Error::other)?)),
                _ => None,
            };
            let permissions = item.header().mode().ok().map(|mode| mode & 0o777);
            let modified = item.header().mtime().ok().and_then(unix_time);
            let entry =
                self.admit(&item.path()?, content, permissions, modified).map_err(io::Error::other)?;
            left.set(entry.len() + TAR_HEADERS);
            let mut content = item.by_ref().take(entry.len());
            (self.visit)(&entry, &mut content).map_err(io::Error::other)?;
            io::copy(&mut content, &mut io::sink())?;
            if content.limit() > 0 {
                return Err(io::Error::other("it ends in the middle of an entry"));
            }
            left.set(TAR_HEADERS);
        }
        // A gzip stream's checksum follows the padding at the end.
        left.set(u64::MAX);
        io::copy(&mut archive.into_inner().take(TAR_HEADERS), &mut io::sink()).map(drop)
    }

    /// `content` is `None` for a device or the like.
    fn admit(
        &mut self,
        name: &Path,
        content: Option<Content>,
        permissions: Option<u32>,
        modified: Option<SystemTime>,
    ) -> Result<Entry, ToolError> {
        (self.check)()?;
        let content =
            content.ok_or_else(|| unsafe_entry(name, "is a device, a pipe or of an unknown type"))?;
        let entry = Entry { name: relative(name)?, content, permissions, modified };
        if let Content::Link(target) = &entry.content
            && !stays_inside(&entry.name, target)
        {
            return Err(unsafe_entry(name, "is a link that leads outside the destination"));
        }
        self.tally.count(&entry.name)?;
        self.expanded = self.expanded.saturating_add(entry.len());
        if self.expanded > limits::EXPANDED_ARCHIVE {
            let limit = limits::EXPANDED_ARCHIVE >> 30;
            return Err(unsafe_entry(
                name,
                &format!("takes the expanded size past the limit of {limit} GiB"),
            ));
        }
        Ok(entry)
    }
}

/// `name` without `.` parts, if it cannot leave the root on any system.
fn relative(name: &Path) -> Result<PathBuf, ToolError> {
    let bytes = name.as_os_str().as_encoded_bytes();
    let problem = match bytes {
        [b'/' | b'\\', ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', ..] => "is an absolute path",
        _ if bytes.split(|byte| b"/\\".contains(byte)).any(|part| part == b"..") => "has '..' in its path",
        _ if bytes.len() > LONGEST_PATH || bytes.contains(&0) => "is not a valid path",
        _ => return Ok(name.components().filter(|part| matches!(part, Component::Normal(_))).collect()),
    };
    Err(unsafe_entry(name, problem))
}

/// A target may go up first, through the link's own parents, and then only down. After a name, which may
/// be another link, `..` could lead anywhere.
fn stays_inside(link: &Path, target: &Path) -> bool {
    let parts = || target.components().filter(|part| *part != Component::CurDir);
    let ups = parts().take_while(|part| *part == Component::ParentDir).count();
    ups < link.components().count() && relative(&parts().skip(ups).collect::<PathBuf>()).is_ok()
}

fn zip_time(item: &ZipFile<'_, impl Read>, zone: &TimeZone) -> Option<SystemTime> {
    let exact = item.extra_data_fields().find_map(|field| match field {
        ExtraField::ExtendedTimestamp(times) => unix_time(times.mod_time()?.into()),
        _ => None,
    });
    exact.or_else(|| zone.to_timestamp(item.last_modified()?.try_into().ok()?).ok()?.try_into().ok())
}

fn unix_time(seconds: u64) -> Option<SystemTime> {
    UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}

/// A reader that fails when it has given out `left` bytes.
struct Rationed<'a, R> {
    inner: R,
    left: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let left = self.left.get().checked_sub(count as u64);
        self.left.set(left.ok_or_else(|| io::Error::other("its index is missing or too large"))?);
        Ok(count)
    }
}

impl<R: Seek> Seek for Rationed<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.inner.stream_position()
    }
}
