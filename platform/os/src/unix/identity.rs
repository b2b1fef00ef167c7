use std::ffi::CStr;
use std::mem::MaybeUninit;

use rustix::process::geteuid;
use rustix::system::uname;

pub(crate) fn hostname() -> String {
    uname().nodename().to_string_lossy().into()
}

pub(crate) fn user_name() -> String {
    name_of(geteuid().as_raw())
}

#[allow(unsafe_code)]
pub(super) fn name_of(uid: u32) -> String {
    let mut entry = MaybeUninit::<libc::passwd>::uninit();
    let mut strings = vec![0; 16 * 1024];
    let mut found = std::ptr::null_mut();
    // SAFETY: every pointer is to live, writable memory, and the buffer's own length is passed with it.
    unsafe { libc::getpwuid_r(uid, entry.as_mut_ptr(), strings.as_mut_ptr(), strings.len(), &mut found) };
    if found.is_null() {
        return uid.to_string();
    }
    // SAFETY: `found` points to the filled `entry`, whose name is a C string inside `strings`.
    unsafe { CStr::from_ptr((*found).pw_name) }.to_string_lossy().into()
}

pub(crate) fn is_administrator() -> bool {
    geteuid().is_root()
}

pub(crate) fn system() -> String {
    let names = uname();
    format!("{} {}", names.sysname().to_string_lossy(), names.release().to_string_lossy())
}

pub(crate) fn model() -> String {
    uname().machine().to_string_lossy().into()
}
