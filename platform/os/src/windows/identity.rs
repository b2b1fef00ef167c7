use windows_sys::Wdk::System::SystemServices::RtlGetVersion;
use windows_sys::Win32::System::SystemInformation::{
    ComputerNamePhysicalDnsHostname, GetComputerNameExW, OSVERSIONINFOW,
};

use super::handle::from_wide;
use super::security::{Account, Token};

pub(crate) fn hostname() -> String {
    let mut name = [0; 256];
    // SAFETY: the buffer is passed with its own length. A failure leaves it empty.
    unsafe {
        GetComputerNameExW(ComputerNamePhysicalDnsHostname, name.as_mut_ptr(), &mut (name.len() as u32))
    };
    from_wide(&name)
}

pub(crate) fn user_name() -> String {
    Account::current().name()
}

pub(crate) fn is_administrator() -> bool {
    Token::own().is_administrator()
}

/// `GetVersionExW` would say Windows 8 to a program with no manifest.
pub(crate) fn system() -> String {
    let mut it =
        OSVERSIONINFOW { dwOSVersionInfoSize: size_of::<OSVERSIONINFOW>() as u32, ..Default::default() };
    // SAFETY: the structure states its own size.
    unsafe { RtlGetVersion(&mut it) };
    format!("Windows_NT {}.{}.{}", it.dwMajorVersion, it.dwMinorVersion, it.dwBuildNumber)
}

pub(crate) fn model() -> String {
    std::env::consts::ARCH.into()
}
