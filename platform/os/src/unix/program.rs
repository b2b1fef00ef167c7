use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Command;

#[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
#[allow(unsafe_code)]
pub(crate) fn use_built_in_name_services() {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: this is how <nss.h> declares it, and both arguments are C strings that live for ever.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}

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
