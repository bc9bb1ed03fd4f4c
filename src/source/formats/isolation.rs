//! Parsers run in a child process, so that one that hangs, overflows its stack or eats the memory
//! costs its own file and nothing else.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use super::{Parts, broken, parse};
use crate::source::{Reason, Skip};

/// The hidden subcommand under which the `kb` program parses its standard input.
pub const EXTRACT_COMMAND: &str = "__extract";
/// A book of a thousand pages takes about a tenth of this.
const TIME_LIMIT: Duration = Duration::from_secs(60);
const MEMORY_LIMIT: u64 = 2 << 30;

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Names the `kb` program. Without it parsers run in this process, where only a panic is contained.
pub fn isolate_parsers_with(program: PathBuf) {
    let _ = PROGRAM.set(program);
}

/// The child's side: parses the input and writes the outcome as JSON.
pub fn serve_extraction(format: &str, mut input: impl Read, output: impl Write) -> anyhow::Result<()> {
    #[cfg(unix)]
    // The limit on time also ends a child whose parent was killed.
    for (resource, limit) in [
        (libc::RLIMIT_DATA, MEMORY_LIMIT),
        (libc::RLIMIT_CPU, 2 * TIME_LIMIT.as_secs()),
        (libc::RLIMIT_CORE, 0),
    ] {
        // SAFETY: the pointer is to a live `rlimit`. A failure means that a lower limit is in force.
        unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: limit, rlim_max: limit }) };
    }
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes)?;
    let outcome = parse(format, &bytes);
    // The leading newline parts the outcome from whatever a parser has printed.
    let mut output = std::io::BufWriter::new(output);
    output.write_all(b"\n")?;
    serde_json::to_writer(&mut output, &outcome)?;
    Ok(output.flush()?)
}

pub(super) fn run(format: &str, bytes: &[u8]) -> Result<Parts, Skip> {
    let Some(program) = PROGRAM.get() else { return parse(format, bytes) };
    let mut command = Command::new(program);
    command
        .args([EXTRACT_COMMAND, format])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    // Ctrl-C must not reach the child, or its file would be recorded as broken.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut child = command.spawn()?;
    let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
    let (sender, receiver) = mpsc::channel();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut output = Vec::new();
            // A child that died closes its pipes, and shows as output that is no outcome.
            let _ = stdin.map(|mut stdin| stdin.write_all(bytes));
            let _ = stdout.map(|mut stdout| stdout.read_to_end(&mut output));
            sender.send(output)
        });
        let output = receiver.recv_timeout(TIME_LIMIT);
        let _ = child.kill();
        output
    });
    child.wait()?;
    let output = output
        .map_err(|_| Reason::Broken.because(format!("took over {} s to read", TIME_LIMIT.as_secs())))?;
    let last_line = output.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    serde_json::from_slice(last_line).unwrap_or_else(|_| {
        Err(broken(format, format!("its parser crashed or needed over {} GB of memory", MEMORY_LIMIT >> 30)))
    })
}
