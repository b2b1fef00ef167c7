//! The tools that read, write, search, copy and pack files.

use std::sync::Arc;

use serde::Serialize;

use super::{Args, Tool, ToolError};
use crate::access::Gate;
use crate::plan::{Change, Effect, Place, Source};

/// Reads the start of a file as text.
#[derive(Clone, Debug)]
pub struct ReadFile {
    /// The file.
    pub path: Place,
    /// The most bytes to read.
    pub max_bytes: usize,
}

impl Tool for ReadFile {
    const NAME: &str = "desktop_read_file";
    const ACTION: &str = "Read file";
    const GATE: Gate = Gate::Files;

    fn parse(args: &Args) -> Result<Self, ToolError> {
        Ok(Self { path: args.place("path")?, max_bytes: positive(args, "max_bytes", 1_000_000)? })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Read(self.path.clone())]
    }
}

/// Creates or replaces a file.
#[derive(Clone, Debug)]
pub struct WriteFile {
    /// The file.
    pub path: Place,
    /// All that it will hold.
    pub content: Arc<str>,
    /// Whether missing parents are created.
    pub create_dirs: bool,
}

impl Tool for WriteFile {
    const NAME: &str = "desktop_write_file";
    const ACTION: &str = "Write file";
    const GATE: Gate = Gate::Files;
    const LOGGED: &[&str] = &["ok", "bytes_written", "path"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        Ok(Self {
            path: args.place("path")?,
            content: args.required("content")?,
            create_dirs: args.optional("create_dirs")?.unwrap_or(false),
        })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Write(self.path.clone(), Change::Content(Arc::clone(&self.content)))]
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        self.create_dirs.then(|| ("create_dirs", "true".into())).into_iter().collect()
    }
}

/// Applies a unified diff to one file. The user may edit the diff, so an executor takes it from the plan.
#[derive(Clone, Debug)]
pub struct Patch {
    /// The file.
    pub path: Place,
    diff: Arc<str>,
}

impl Tool for Patch {
    const NAME: &str = "desktop_patch";
    const ACTION: &str = "Patch file";
    const GATE: Gate = Gate::Files;
    const LOGGED: &[&str] = &["ok", "hunks_applied", "path", "approved"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        Ok(Self { path: args.place("path")?, diff: args.text("patch")?.into() })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Write(self.path.clone(), Change::Patch(Arc::clone(&self.diff)))]
    }
}

/// Finds lines by a regular expression, or files by a glob.
#[derive(Clone, Debug)]
pub struct SearchFiles {
    /// The regular expression or the glob.
    pub pattern: String,
    /// Where to look.
    pub cwd: Place,
    /// The most matches to return.
    pub max_results: usize,
    /// Whether `pattern` is matched against what files hold, and not against their names.
    pub content: bool,
}

impl Tool for SearchFiles {
    const NAME: &str = "desktop_search_files";
    const ACTION: &str = "Search files";
    const GATE: Gate = Gate::Files;
    const LOGGED: &[&str] = &["truncated"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        Ok(Self {
            pattern: args.text("pattern")?,
            cwd: args.cwd()?,
            max_results: positive(args, "max_results", 100)?,
            content: args.optional("content")?.unwrap_or(true),
        })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Read(self.cwd.clone())]
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        vec![(if self.content { "pattern" } else { "name" }, self.pattern.clone())]
    }
}

/// Copies a directory or one file.
#[derive(Clone, Debug)]
pub struct CopyDirectory {
    /// What is copied.
    pub source: Place,
    /// The copy itself, not its parent.
    pub dest: Place,
    /// Whether files that exist are replaced.
    pub overwrite: bool,
    /// Whether copies keep the time of their last change.
    pub preserve_timestamps: bool,
    /// Whether links are copied as what they point to.
    pub dereference: bool,
}

impl Tool for CopyDirectory {
    const NAME: &str = "desktop_copy_directory";
    const ACTION: &str = "Copy directory";
    const GATE: Gate = Gate::Files;
    const LOGGED: &[&str] = &["ok", "source", "dest", "files_copied", "dirs_copied"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        Ok(Self {
            source: args.place("source")?,
            dest: args.place("dest")?,
            overwrite: args.optional("overwrite")?.unwrap_or(false),
            preserve_timestamps: args.optional("preserve_timestamps")?.unwrap_or(true),
            dereference: args.optional("dereference")?.unwrap_or(false),
        })
    }

    fn effects(&self) -> Vec<Effect> {
        let entries = Change::Entries(Source::Tree { follow_links: self.dereference });
        vec![Effect::Read(self.source.clone()), Effect::Write(self.dest.clone(), entries)]
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        vec![
            ("overwrite", self.overwrite.to_string()),
            ("dereference", self.dereference.to_string()),
            ("preserve_timestamps", self.preserve_timestamps.to_string()),
        ]
    }
}

/// Packs a directory or one file into a zip archive.
#[derive(Clone, Debug)]
pub struct Zip {
    /// What is packed.
    pub source: Place,
    /// The archive.
    pub dest: Place,
}

impl Tool for Zip {
    const NAME: &str = "desktop_zip";
    const ACTION: &str = "Create archive";
    const GATE: Gate = Gate::Files;
    const LOGGED: &[&str] = &["ok", "dest", "size_bytes", "sha256", "impl"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        if let Some(format) = args.optional_text("format")?.filter(|name| !name.eq_ignore_ascii_case("zip")) {
            return Err(ToolError(format!("unsupported format: {format} (only \"zip\" is supported)")));
        }
        Ok(Self { source: args.place("source")?, dest: args.place("dest")? })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Read(self.source.clone()), Effect::Write(self.dest.clone(), Change::Generated)]
    }
}

/// Extracts a zip, tar or tar.gz archive.
#[derive(Clone, Debug)]
pub struct Unzip {
    /// The archive.
    pub source: Place,
    /// The directory that receives its entries.
    pub dest: Place,
}

impl Tool for Unzip {
    const NAME: &str = "desktop_unzip";
    const ACTION: &str = "Extract archive";
    const GATE: Gate = Gate::Files;
    const LOGGED: &[&str] = &["ok", "dest", "impl"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        Ok(Self { source: args.place("source")?, dest: args.place("dest")? })
    }

    fn effects(&self) -> Vec<Effect> {
        let entries = Change::Entries(Source::Archive);
        vec![Effect::Read(self.source.clone()), Effect::Write(self.dest.clone(), entries)]
    }
}

/// Hashes a file.
#[derive(Clone, Debug)]
pub struct Checksum {
    /// The file.
    pub path: Place,
    /// The hash function.
    pub algorithm: Algorithm,
}

/// A hash function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    /// SHA-256.
    Sha256,
    /// SHA-1.
    Sha1,
    /// MD5.
    Md5,
}

impl Tool for Checksum {
    const NAME: &str = "desktop_checksum";
    const ACTION: &str = "Checksum file";
    const GATE: Gate = Gate::Files;
    const LOGGED: &[&str] = &["path", "algorithm", "hash", "size_bytes"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        let algorithm = match args.optional_text("algorithm")?.map(|name| name.to_lowercase()).as_deref() {
            None | Some("sha256") => Algorithm::Sha256,
            Some("sha1") => Algorithm::Sha1,
            Some("md5") => Algorithm::Md5,
            Some(_) => return Err(ToolError::new("\"algorithm\" must be sha256, sha1, or md5")),
        };
        Ok(Self { path: args.place("path")?, algorithm })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Read(self.path.clone())]
    }
}

fn positive(args: &Args, name: &str, default: usize) -> Result<usize, ToolError> {
    match args.integer(name)? {
        None => Ok(default),
        Some(..=0) => Err(Args::invalid(name)),
        Some(count) => Ok(count.try_into().unwrap_or(usize::MAX)),
    }
}
