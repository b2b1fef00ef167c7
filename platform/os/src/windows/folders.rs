//! Where Windows keeps its own programs, whatever the environment says.

use std::path::PathBuf;

use windows_sys::Win32::System::SystemInformation::GetSystemDirectoryW;

use super::handle::from_wide;

pub(super) fn system() -> PathBuf {
    let mut system = [0; 260];
    // SAFETY: the buffer is passed with its own length.
    unsafe { GetSystemDirectoryW(system.as_mut_ptr(), system.len() as u32) };
    from_wide(&system).into()
}

pub(super) fn powershell() -> PathBuf {
    system().join(r"WindowsPowerShell\v1.0\powershell.exe")
}
