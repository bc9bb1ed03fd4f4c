//! The console. The standard library already reads and writes it in UTF-16, whatever its code page.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::time::Duration;

use tokio::signal::windows::{CtrlC, ctrl_c};
use windows_sys::Win32::System::Console::{FlushConsoleInputBuffer, ReadConsoleW};

/// The console ends a read first, and then starts a thread to report the Ctrl-C that ended it.
const INTERRUPT_DELAY: Duration = Duration::from_millis(100);

pub fn interrupts() -> io::Result<CtrlC> {
    ctrl_c()
}

pub fn discard_typed_ahead() {
    // SAFETY: this takes no pointer, and fails on what is no console.
    unsafe { FlushConsoleInputBuffer(io::stdin().as_raw_handle()) };
}

/// The standard library would read on after Ctrl-C.
pub fn read_line_unless(is_cancelled: impl Fn() -> bool) -> String {
    if is_cancelled() {
        return String::new();
    }
    let (mut units, mut count) = ([0u16; 4096], 0);
    let (console, into, room) = (io::stdin().as_raw_handle(), units.as_mut_ptr().cast(), units.len() as u32);
    // SAFETY: `into` has room for that many units.
    if unsafe { ReadConsoleW(console, into, room, &raw mut count, std::ptr::null()) } == 0 {
        count = 0;
    }
    if count == 0 {
        std::thread::sleep(INTERRUPT_DELAY);
    }
    String::from_utf16_lossy(&units[..count as usize])
}
