//! Parsers run in a child process, so that one that hangs, overflows its stack or eats the memory
//! costs its own file and nothing else.
//!
//! Starting the program takes a hundred times as long as parsing a message, so a child serves one request after
//! another. A request is a header line with its length, and then its bytes. A reply is a line of JSON and a NUL.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::platform;

/// The hidden subcommand under which the `kb` program works on its standard input.
pub const EXTRACT_COMMAND: &str = "__extract";
const HEADER: &str = "\0kb request ";
const WATCH_INTERVAL: Duration = Duration::from_millis(500);
/// A child that has had nothing to do for this long is ended.
const IDLE_TIME: Duration = Duration::from_secs(3);
/// A child that has worked for this long is not used again, so each request has nearly all of the child's limits.
const WORKING_LIFE: Duration = Duration::from_secs(2);

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
static IDLE: Mutex<Vec<Worker>> = Mutex::new(Vec::new());

/// What one request may take.
#[derive(Clone, Copy)]
pub struct Limits {
    pub time: Duration,
    /// In bytes.
    pub memory: u64,
}

/// Why a request has no reply.
pub enum Cutoff {
    Time,
    /// This covers running out of memory.
    Crash,
    Io(io::Error),
}

/// Names the `kb` program. Without it parsers run in this process, where only a panic is contained.
pub fn isolate_parsers_with(program: PathBuf) {
    let _ = PROGRAM.set(program);
}

/// The child's side: replies to each request on the standard input.
pub fn serve_isolated<T: Serialize>(limits: Limits, mut work: impl FnMut(&[u8]) -> T) -> anyhow::Result<()> {
    // The limit on time also ends a child whose parent was killed.
    platform::limit_this_process(limits.memory, 2 * (limits.time + WORKING_LIFE));
    let (mut input, mut output) = (io::stdin().lock(), BufWriter::new(io::stdout()));
    loop {
        let mut bytes = Vec::new();
        if input.read_until(b'\n', &mut bytes)? == 0 {
            return Ok(());
        }
        let length = || str::from_utf8(&bytes).ok()?.strip_prefix(HEADER)?.trim_end().parse().ok();
        let length: Option<usize> = length();
        match length {
            Some(length) => {
                bytes.resize(length, 0);
                input.read_exact(&mut bytes)?;
            }
            // A person may pipe in a file by itself, to see what its parser makes of it.
            None => drop(input.read_to_end(&mut bytes)?),
        }
        let reply = work(&bytes);
        // The leading newline parts the reply from whatever a parser has printed.
        output.write_all(b"\n")?;
        serde_json::to_writer(&mut output, &reply)?;
        output.write_all(if length.is_some() { b"\0" } else { b"" })?;
        output.flush()?;
    }
}

/// The reply of `kb __extract JOB` to the input. Nothing if no program has been named.
pub fn isolated<T: DeserializeOwned>(job: &str, input: &[u8], limits: Limits) -> Option<Result<T, Cutoff>> {
    let program = PROGRAM.get()?;
    let used = {
        let mut idle = IDLE.lock();
        idle.iter().position(|worker| worker.job == job).map(|at| idle.swap_remove(at))
    };
    Some(match used.map(|worker| worker.ask(input, limits)) {
        // A used child may have died of idleness or of earlier requests, so only a new one can blame the input.
        None | Some(Err(Cutoff::Crash)) => {
            Worker::start(program, job).map_err(Cutoff::Io).and_then(|worker| worker.ask(input, limits))
        }
        Some(outcome) => outcome,
    })
}

/// A child process. It ends when this is dropped, when its deadline passes, or when its parent's end closes its input.
struct Worker {
    job: String,
    requests: BufWriter<ChildStdin>,
    replies: BufReader<ChildStdout>,
    worked: Duration,
    deadline: Arc<Mutex<Instant>>,
    /// Dropping it wakes the watchdog.
    _leash: Sender<()>,
}

impl Worker {
    fn start(program: &Path, job: &str) -> io::Result<Self> {
        let mut command = Command::new(program);
        command
            .args([EXTRACT_COMMAND, job])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        // Ctrl-C must not reach the child, or its file would be recorded as broken.
        platform::shield_from_interrupts(&mut command);
        let mut child = command.spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (requests, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let (deadline, (_leash, held)) = (Arc::new(Mutex::new(Instant::now() + IDLE_TIME)), mpsc::channel());
        let watched = deadline.clone();
        std::thread::Builder::new().spawn(move || {
            while held.recv_timeout(WATCH_INTERVAL) == Err(RecvTimeoutError::Timeout)
                && Instant::now() < *watched.lock()
            {}
            let _ = child.kill();
            child.wait()
        })?;
        let (requests, replies) = (BufWriter::new(requests), BufReader::new(output));
        Ok(Self { job: job.to_owned(), requests, replies, worked: Duration::ZERO, deadline, _leash })
    }

    fn ask<T: DeserializeOwned>(mut self, input: &[u8], limits: Limits) -> Result<T, Cutoff> {
        let start = Instant::now();
        *self.deadline.lock() = start + limits.time;
        let reply = self.exchange(input);
        let reply =
            reply.map_err(|_| if start.elapsed() < limits.time { Cutoff::Crash } else { Cutoff::Time })?;
        self.worked += start.elapsed();
        if self.worked < WORKING_LIFE {
            *self.deadline.lock() = Instant::now() + IDLE_TIME;
            IDLE.lock().push(self);
        }
        Ok(reply)
    }

    /// A child that died closes its pipes, and shows as output that is no reply.
    fn exchange<T: DeserializeOwned>(&mut self, input: &[u8]) -> io::Result<T> {
        writeln!(self.requests, "{HEADER}{}", input.len())?;
        self.requests.write_all(input)?;
        self.requests.flush()?;
        let mut output = Vec::new();
        self.replies.read_until(0, &mut output)?;
        let output = output.strip_suffix(b"\0").ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(serde_json::from_slice(output.rsplit(|&byte| byte == b'\n').next().unwrap_or_default())?)
    }
}
