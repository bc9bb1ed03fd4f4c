//! Ctrl-C, and reading a line that it can cut short.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

/// Has `recv`, which waits for the next Ctrl-C. It needs the async runtime.
pub fn interrupts() -> io::Result<Signal> {
    signal(SignalKind::interrupt())
}

pub fn discard_typed_ahead() {
    // SAFETY: this takes no pointer.
    unsafe { libc::tcflush(libc::STDIN_FILENO, libc::TCIFLUSH) };
}

/// A line of standard input with its end, or less after Ctrl-C or the end of input.
pub fn read_line_unless(is_cancelled: impl Fn() -> bool) -> String {
    const POLL_MILLISECONDS: i32 = 50;
    let mut line = String::new();
    let mut stdin = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLIN, revents: 0 };
    while !is_cancelled() {
        // SAFETY: `stdin` is one valid `pollfd`.
        if unsafe { libc::poll(&mut stdin, 1, POLL_MILLISECONDS) } > 0 {
            let _ = io::stdin().read_line(&mut line);
            break;
        }
    }
    line
}
