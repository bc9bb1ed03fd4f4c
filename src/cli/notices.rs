//! Progress, warnings and errors, on standard error.

use std::io::Write;
use std::time::{Duration, Instant};

use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use super::output::one_line;
use crate::Notice;

const TEMPLATE: &str = "{msg} {bar:30} {human_pos}/{human_len}, {eta} left";
/// Without a terminal, progress is a line in a log this often.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

/// The bar of the running task, and when it was last logged.
static PROGRESS: Mutex<Option<(ProgressBar, Instant)>> = Mutex::new(None);

pub fn show(notice: Notice) {
    match notice {
        Notice::Info(message) => note(&one_line(&message)),
        Notice::Warning(message) => {
            note(&format!("{} {}", style("warning:").for_stderr().yellow().bold(), one_line(&message)))
        }
        Notice::Progress { task, done, total } => progress(task, done, total),
    }
}

pub fn warn(message: String) {
    show(Notice::Warning(message));
}

pub fn error(error: &anyhow::Error) {
    progress(String::new(), 0, 0);
    note(&format!("{} {}", style("error:").for_stderr().red().bold(), one_line(&format!("{error:#}"))));
}

/// Says where kb failed, without the folders of the machine that built it. A damaged store says so itself.
pub fn panic(panic: &std::panic::PanicHookInfo) {
    if !crate::store::expects_panics() {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        let in_crate =
            place.rfind("/src/").and_then(|source| place[..source].rfind('/')).map_or(0, |slash| slash + 1);
        let message = one_line(panic.payload_as_str().unwrap_or_default());
        write_line(&format!("kb panicked at {}, which is a bug: {message}", &place[in_crate..]));
    }
}

/// Writes a line that is already safe for a terminal.
pub fn note(line: &str) {
    above_progress(|| write_line(line));
}

/// Takes the bar off the screen while `write` runs.
pub fn above_progress<T>(write: impl FnOnce() -> T) -> T {
    match &*PROGRESS.lock() {
        Some((bar, _)) => bar.suspend(write),
        None => write(),
    }
}

fn progress(task: String, done: u64, total: u64) {
    let mut running = PROGRESS.lock();
    if let Some((bar, _)) = running.take_if(|(bar, _)| done >= total || bar.message() != task) {
        bar.finish_and_clear();
    }
    if done < total {
        let (bar, logged) = running.get_or_insert_with(|| {
            let look = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
            (ProgressBar::new(total).with_style(look).with_message(task.clone()), Instant::now())
        });
        bar.set_length(total);
        bar.set_position(done);
        if bar.is_hidden() && logged.elapsed() > LOG_INTERVAL {
            *logged = Instant::now();
            write_line(&format!("{task} {done}/{total}, {} left", indicatif::HumanDuration(bar.eta())));
        }
    }
}

fn write_line(line: &str) {
    // With standard error closed there is nobody to tell.
    let _ = writeln!(std::io::stderr(), "{line}");
}
