//! What the person at the terminal can do while kb works: answer a question, or press Ctrl-C.

use std::io::{IsTerminal, Write};
use std::sync::{Mutex, Once, PoisonError};

use console::style;
use tokio::signal::unix::{SignalKind, signal};

use crate::llm::CancellationToken;
use crate::net;

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

static RUNNING: Mutex<Option<CancellationToken>> = Mutex::new(None);

pub fn is_attended() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Does `work`, which Ctrl-C asks to stop. A second Ctrl-C, or one outside any such work, ends kb.
pub fn interruptible<T>(work: impl FnOnce(&CancellationToken) -> T) -> T {
    static LISTEN: Once = Once::new();
    let running = || RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
    LISTEN.call_once(|| {
        let _runtime = net::runtime().enter();
        // Without a handler, Ctrl-C still ends kb.
        let Ok(mut interrupts) = signal(SignalKind::interrupt()) else { return };
        tokio::spawn(async move {
            while interrupts.recv().await.is_some() {
                match running().take() {
                    Some(token) => token.cancel(),
                    None => std::process::exit(INTERRUPTED),
                }
            }
        });
    });
    let token = CancellationToken::new();
    *running() = Some(token.clone());
    let outcome = work(&token);
    *running() = None;
    outcome
}

/// The answer in lower case. It is empty after Ctrl-C or Ctrl-D.
pub fn ask(question: &str, cancel: &CancellationToken) -> String {
    const POLL_MILLISECONDS: i32 = 50;
    // SAFETY: this takes no pointer. It drops what was typed ahead, which must not answer an unseen question.
    unsafe { libc::tcflush(libc::STDIN_FILENO, libc::TCIFLUSH) };
    let _ = write!(std::io::stderr(), "{} ", style(question).for_stderr().bold());

    let mut answer = String::new();
    let mut stdin = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLIN, revents: 0 };
    while !cancel.is_cancelled() {
        // SAFETY: `stdin` is one valid `pollfd`.
        if unsafe { libc::poll(&mut stdin, 1, POLL_MILLISECONDS) } > 0 {
            let _ = std::io::stdin().read_line(&mut answer);
            break;
        }
    }
    if !answer.ends_with('\n') {
        let _ = writeln!(std::io::stderr());
    }
    answer.trim().to_lowercase()
}

pub fn confirm(question: &str, cancel: &CancellationToken) -> bool {
    matches!(&*ask(&format!("{question} [y/N]"), cancel), "y" | "yes")
}
