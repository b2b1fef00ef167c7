use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Command;

pub(crate) fn create(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o755).open(path)
}

pub(crate) fn replace(new: &Path, installed: &Path) -> io::Result<()> {
    fs::rename(new, installed)
}

pub(crate) fn silent_installer(_: &Path, _: &Path) -> io::Result<Command> {
    Err(ErrorKind::Unsupported.into())
}

pub(crate) fn set_on_path(_: &Path, _: bool) -> io::Result<()> {
    Ok(())
}
