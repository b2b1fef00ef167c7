use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::Path;
use std::ptr::null;
use std::sync::LazyLock;

use hermes_relay_core::windows::command_line;
use windows_sys::Win32::Foundation::ERROR_CANCELLED;
use windows_sys::Win32::System::Com::{COINIT_APARTMENTTHREADED, COINIT_DISABLE_OLE1DDE, CoInitializeEx};
use windows_sys::Win32::System::Threading::GetExitCodeProcess;
use windows_sys::Win32::UI::Shell::{
    SEE_MASK_FLAG_NO_UI, SEE_MASK_NOASYNC, SEE_MASK_NOCLOSEPROCESS, SHELLEXECUTEINFOW, ShellExecuteExW,
};
use windows_sys::Win32::UI::WindowsAndMessaging::SW_HIDE;
use windows_sys::w;

use super::handle::{check, first_signalled, owned, wide};
use super::security::{Account, Token};

pub(crate) const IS_AVAILABLE: bool = true;

pub(crate) fn is_elevated() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| Token::own().is_elevated());
    *ANSWER
}

pub(crate) fn account() -> String {
    Account::current().identifier()
}

pub(crate) fn run(program: &Path, arguments: &[&str], directory: &Path) -> io::Result<Option<i32>> {
    let (program, arguments, directory) = (wide(program), wide(command_line(arguments)), wide(directory));
    let mut order = SHELLEXECUTEINFOW {
        cbSize: size_of::<SHELLEXECUTEINFOW>() as u32,
        fMask: SEE_MASK_NOCLOSEPROCESS | SEE_MASK_NOASYNC | SEE_MASK_FLAG_NO_UI,
        lpVerb: w!("runas"),
        lpFile: program.as_ptr(),
        lpParameters: arguments.as_ptr(),
        lpDirectory: directory.as_ptr(),
        nShow: SW_HIDE,
        ..Default::default()
    };
    // SAFETY: the strings end with zeroes and outlive the call. The process's handle is ours to close.
    let started = unsafe {
        CoInitializeEx(null(), (COINIT_APARTMENTTHREADED | COINIT_DISABLE_OLE1DDE) as u32);
        check(ShellExecuteExW(&mut order)).and_then(|()| owned(order.hProcess))
    };
    let process = match started {
        Err(error) if error.raw_os_error() == Some(ERROR_CANCELLED as i32) => return Ok(None),
        started => started?,
    };
    first_signalled([process.as_handle()], None)?;
    let mut code = 0;
    // SAFETY: the process is open.
    check(unsafe { GetExitCodeProcess(process.as_raw_handle(), &mut code) })?;
    Ok(Some(code.cast_signed()))
}
