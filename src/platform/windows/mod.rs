//! Windows 10 and later. A junction counts as a link, as it does for the standard library.

pub mod files;
pub mod paths;
pub mod processes;
pub mod sockets;
pub mod terminal;
mod user;

use std::io;
use std::os::windows::io::{FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE, WIN32_ERROR};
use windows_sys::core::BOOL;

fn checked(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// # Safety
///
/// `handle` is what a call that opens something has just returned.
unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    checked((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: it is open, and nothing else will close it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

fn has_code(error: &io::Error, codes: &[WIN32_ERROR]) -> bool {
    error.raw_os_error().is_some_and(|code| codes.contains(&(code as WIN32_ERROR)))
}
