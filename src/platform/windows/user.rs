//! The user that a process runs as.

use std::io;
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::Security::{EqualSid, GetTokenInformation, PSID, TOKEN_QUERY, TOKEN_USER, TokenUser};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, OpenProcess, OpenProcessToken, PROCESS_QUERY_LIMITED_INFORMATION,
};

use super::{checked, owned};

/// A `TOKEN_USER`, followed by the identifier that it points to, of at most 68 bytes.
pub struct User(Vec<u64>);

impl User {
    pub fn current() -> io::Result<Self> {
        // SAFETY: this has no preconditions.
        Self::running(unsafe { GetCurrentProcess() })
    }

    /// It is an error, as a rule, if that is another user.
    pub fn of_process(id: u32) -> io::Result<Self> {
        // SAFETY: this takes no pointer.
        let process = unsafe { owned(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, id)) }?;
        Self::running(process.as_raw_handle())
    }

    fn running(process: HANDLE) -> io::Result<Self> {
        let (mut token, mut user) = (std::ptr::null_mut(), vec![0u64; 16]);
        let mut size = size_of_val(&*user) as u32;
        // SAFETY: `user` has `size` bytes, and does not move while it lives.
        unsafe {
            checked(OpenProcessToken(process, TOKEN_QUERY, &raw mut token))?;
            let (token, into) = (owned(token)?, user.as_mut_ptr().cast());
            checked(GetTokenInformation(token.as_raw_handle(), TokenUser, into, size, &raw mut size))?;
        }
        Ok(Self(user))
    }

    /// Valid while `self` is.
    pub fn id(&self) -> PSID {
        // SAFETY: the system has written a `TOKEN_USER` there.
        unsafe { (*self.0.as_ptr().cast::<TOKEN_USER>()).User.Sid }
    }
}

impl PartialEq for User {
    fn eq(&self, other: &Self) -> bool {
        // SAFETY: both identifiers are valid.
        unsafe { EqualSid(self.id(), other.id()) != 0 }
    }
}
