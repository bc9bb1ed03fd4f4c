//! Child processes that cannot outlive their use, or kb.

use std::ffi::OsStr;
use std::io::Read;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use crate::llm::{CancellationToken, Cancelled, Llm};
use crate::platform;

const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// A daemon that has left its group can hold a pipe open for ever, so the last output is not awaited for long.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(500);

/// A child and all that it starts, which are killed when this is dropped or kb ends.
pub struct ProcessGroup(#[expect(dead_code, reason = "dropping it kills the processes")] platform::Group);

impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> std::io::Result<(Self, Child)> {
        platform::Group::spawn(command).map(|(group, child)| (Self(group), child))
    }

    /// Waits for `child`, then ends whatever is left of the group. `None` means that time ran out.
    pub fn wait(
        self,
        mut child: Child,
        timeout: Duration,
        cancel: &CancellationToken,
    ) -> Result<Option<ExitStatus>> {
        let started = Instant::now();
        while started.elapsed() < timeout && !cancel.is_cancelled() {
            if let Some(status) = child.try_wait()? {
                return Ok(Some(status));
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        drop(self);
        // The child may have made a group of its own.
        child.kill()?;
        child.wait()?;
        if cancel.is_cancelled() { Err(Cancelled.into()) } else { Ok(None) }
    }
}

/// A program that inherits none of the keys that kb has for models.
pub fn without_keys(program: impl AsRef<OsStr>, llm: Option<&Llm>) -> Command {
    remove_keys(Command::new(program), llm)
}

/// A command line for bash, likewise.
pub fn shell(command_line: &str, llm: Option<&Llm>) -> Result<Command> {
    Ok(remove_keys(platform::shell(command_line)?, llm))
}

fn remove_keys(mut command: Command, llm: Option<&Llm>) -> Command {
    for variable in
        crate::llm::key_variables(llm).iter().map(String::as_str).chain(crate::models::KEY_VARIABLES)
    {
        command.env_remove(variable);
    }
    command
}

/// Reads a child's pipe on a thread of its own, so that the child never blocks on it.
pub struct Drain<T> {
    collected: Arc<Mutex<T>>,
    reader: std::thread::JoinHandle<()>,
}

impl<T: Default + Send + 'static> Drain<T> {
    pub fn new(mut pipe: impl Read + Send + 'static, add: fn(&mut T, &[u8])) -> Self {
        let collected = Arc::new(Mutex::new(T::default()));
        let shared = Arc::clone(&collected);
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 16 << 10];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                add(&mut shared.lock(), &buffer[..length]);
            }
        });
        Self { collected, reader }
    }

    pub fn finish(self) -> T {
        let started = Instant::now();
        while !self.reader.is_finished() && started.elapsed() < LAST_OUTPUT_WAIT {
            std::thread::sleep(POLL_INTERVAL);
        }
        std::mem::take(&mut self.collected.lock())
    }
}
