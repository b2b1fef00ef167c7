//! Accounts, and the access lists that keep an object to this one.

use std::ffi::c_void;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, GetSecurityInfo,
    SDDL_REVISION_1, SE_KERNEL_OBJECT,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetLengthSid, GetTokenInformation, LookupAccountSidW,
    OWNER_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES, TOKEN_INFORMATION_CLASS, TOKEN_QUERY, TOKEN_USER,
    TokenElevation, TokenElevationType, TokenElevationTypeFull, TokenUser,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::handle::{aligned, check, check_code, from_wide, owned, wide};

/// The longest security identifier.
const SID_BYTES: usize = 68;

/// An account's security identifier.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Account(Vec<u64>);

impl Account {
    pub(super) fn current() -> &'static Self {
        static CURRENT: LazyLock<Account> =
            LazyLock::new(|| Token::own().account().expect("a process may read its own token"));
        &CURRENT
    }

    /// Only an administrator can make another account an object's owner.
    pub(super) fn that_owns(object: &impl AsHandle) -> io::Result<Self> {
        let (_descriptor, owner) = Descriptor::read(object.as_handle(), OWNER_SECURITY_INFORMATION)?;
        if owner.is_null() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        // SAFETY: the identifier is inside the descriptor, which is still here.
        Ok(unsafe { Self::copy(owner) })
    }

    /// Its name, or its identifier if it has none.
    pub(super) fn name(&self) -> String {
        let (mut name, mut domain, mut lengths, mut kind) = ([0; 257], [0; 257], (257, 257), 0);
        let (to_name, to_domain) = (name.as_mut_ptr(), domain.as_mut_ptr());
        // SAFETY: each buffer is passed with its own length.
        let found = unsafe {
            LookupAccountSidW(
                null(),
                self.sid(),
                to_name,
                &mut lengths.0,
                to_domain,
                &mut lengths.1,
                &mut kind,
            )
        };
        if found == 0 { self.identifier() } else { from_wide(&name) }
    }

    /// Such as `S-1-5-18`.
    pub(super) fn identifier(&self) -> String {
        let mut text = null_mut();
        // SAFETY: the call allocates a string with a closing zero, which is read up to that and then freed.
        unsafe {
            check(ConvertSidToStringSidW(self.sid(), &mut text))
                .expect("the identifier came from the system");
            let units: Vec<u16> = (0..).map(|at| *text.add(at)).take_while(|&unit| unit != 0).collect();
            LocalFree(text.cast());
            from_wide(&units)
        }
    }

    fn sid(&self) -> PSID {
        self.0.as_ptr().cast_mut().cast()
    }

    /// # Safety
    /// `sid` points to a valid identifier.
    unsafe fn copy(sid: PSID) -> Self {
        let mut copy = aligned(SID_BYTES);
        // SAFETY: a valid identifier is as long as it says, and no longer than the buffer.
        unsafe { sid.cast::<u8>().copy_to(copy.as_mut_ptr().cast(), GetLengthSid(sid) as usize) };
        Self(copy)
    }
}

/// Who a process runs as.
pub(super) struct Token(OwnedHandle);

impl Token {
    pub(super) fn own() -> Self {
        // SAFETY: the handle that stands for this process is always valid.
        let process = unsafe { BorrowedHandle::borrow_raw(GetCurrentProcess()) };
        Self::of(process).expect("a process may open its own token")
    }

    pub(super) fn of(process: BorrowedHandle<'_>) -> io::Result<Self> {
        let mut token = null_mut();
        // SAFETY: the process is open, and the token's handle is new.
        unsafe {
            check(OpenProcessToken(process.as_raw_handle(), TOKEN_QUERY, &mut token))?;
            owned(token).map(Self)
        }
    }

    pub(super) fn account(&self) -> io::Result<Account> {
        let answer = self.ask(TokenUser, size_of::<TOKEN_USER>() + SID_BYTES)?;
        // SAFETY: the answer is a `TOKEN_USER`, which points to an identifier further on in it.
        Ok(unsafe { Account::copy((*answer.as_ptr().cast::<TOKEN_USER>()).User.Sid) })
    }

    pub(super) fn is_administrator(&self) -> bool {
        self.ask(TokenElevation, size_of::<u32>()).is_ok_and(|answer| answer[0] != 0)
    }

    /// With UAC off, an administrator's processes all have the same rights, and none is elevated.
    pub(super) fn is_elevated(&self) -> bool {
        self.ask(TokenElevationType, size_of::<u32>())
            .is_ok_and(|answer| answer[0] == TokenElevationTypeFull as u64)
    }

    fn ask(&self, question: TOKEN_INFORMATION_CLASS, bytes: usize) -> io::Result<Vec<u64>> {
        let (mut answer, token) = (aligned(bytes), self.0.as_raw_handle());
        // SAFETY: the buffer holds at least `bytes`.
        check(unsafe {
            GetTokenInformation(token, question, answer.as_mut_ptr().cast(), bytes as u32, &mut 0)
        })?;
        Ok(answer)
    }
}

/// A security descriptor, to create an object with.
#[derive(Debug)]
pub(super) struct Descriptor(*mut c_void);

impl Descriptor {
    /// For a file, or a directory and what is later put in it. Backup and search run as the system.
    pub(super) fn private_file(is_directory: bool) -> io::Result<Self> {
        let (user, passed_on) = (Account::current().identifier(), if is_directory { "OICI" } else { "" });
        Self::parse(&format!("D:P(A;{passed_on};FA;;;{user})(A;{passed_on};FA;;;SY)"))
    }

    /// For a pipe or an event. Left to itself, an elevated process would give it to the Administrators.
    pub(super) fn private_object() -> io::Result<Self> {
        let user = Account::current().identifier();
        Self::parse(&format!("O:{user}D:P(A;;GA;;;{user})"))
    }

    /// The access list of an open object.
    pub(super) fn like(object: &impl AsHandle) -> io::Result<Self> {
        Ok(Self::read(object.as_handle(), DACL_SECURITY_INFORMATION)?.0)
    }

    pub(super) fn as_ptr(&self) -> *mut c_void {
        self.0
    }

    /// They point to this descriptor, which must outlive their use.
    pub(super) fn attributes(&self) -> SECURITY_ATTRIBUTES {
        let length = size_of::<SECURITY_ATTRIBUTES>() as u32;
        SECURITY_ATTRIBUTES { nLength: length, lpSecurityDescriptor: self.0, bInheritHandle: 0 }
    }

    fn parse(text: &str) -> io::Result<Self> {
        let (text, mut parsed) = (wide(text), null_mut());
        // SAFETY: the text ends with a zero.
        check(unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                text.as_ptr(),
                SDDL_REVISION_1,
                &mut parsed,
                null_mut(),
            )
        })?;
        Ok(Self(parsed))
    }

    /// With the owner in it, if that was asked for.
    fn read(object: BorrowedHandle<'_>, parts: u32) -> io::Result<(Self, PSID)> {
        let (object, mut owner, mut read) = (object.as_raw_handle(), null_mut(), null_mut());
        // SAFETY: the object is open, and the parts that are not wanted may be null.
        check_code(unsafe {
            GetSecurityInfo(
                object,
                SE_KERNEL_OBJECT,
                parts,
                &mut owner,
                null_mut(),
                null_mut(),
                null_mut(),
                &mut read,
            )
        })?;
        Ok((Self(read), owner))
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the system allocated it for `LocalFree`.
        unsafe { LocalFree(self.0) };
    }
}
