//! What the person at the terminal can do while kb works: answer a question, or press Ctrl-C.

use std::io::{IsTerminal, Write};
use std::sync::Once;

use console::style;
use parking_lot::Mutex;

use crate::llm::CancellationToken;
use crate::{net, platform};

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

static RUNNING: Mutex<Option<CancellationToken>> = Mutex::new(None);

pub fn is_attended() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Does `work`, which Ctrl-C asks to stop. A second Ctrl-C, or one outside any such work, ends kb.
pub fn interruptible<T>(work: impl FnOnce(&CancellationToken) -> T) -> T {
    static LISTEN: Once = Once::new();
    let running = || RUNNING.lock();
    LISTEN.call_once(|| {
        let _runtime = net::runtime().enter();
        // Without a handler, Ctrl-C still ends kb.
        let Ok(mut interrupts) = platform::interrupts() else { return };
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
    // What was typed ahead must not answer an unseen question.
    platform::discard_typed_ahead();
    let _ = write!(std::io::stderr(), "{} ", style(question).for_stderr().bold());
    let answer = platform::read_line_unless(|| cancel.is_cancelled());
    if !answer.ends_with('\n') {
        let _ = writeln!(std::io::stderr());
    }
    answer.trim().to_lowercase()
}

pub fn confirm(question: &str, cancel: &CancellationToken) -> bool {
    matches!(&*ask(&format!("{question} [y/N]"), cancel), "y" | "yes")
}
