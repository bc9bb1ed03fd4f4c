//! Child processes that cannot outlive their use, or kb.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::llm::{CancellationToken, Cancelled, Llm};

const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// A daemon that has left its group can hold a pipe open for ever, so the last output is not awaited for long.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(500);

/// A process group that is killed when this is dropped.
///
/// Its leader is a shell that waits on a pipe from kb and then kills the group. So the group also ends
/// when kb is killed outright and no destructor runs.
pub struct ProcessGroup {
    leader: Child,
}

impl ProcessGroup {
    /// Arranges for `command` to start in a new group.
    pub fn around(command: &mut Command) -> Result<Self> {
        let leader = Command::new("/bin/sh")
            .args(["-c", "trap '' HUP INT TERM TSTP TTIN TTOU; read -r line; kill -s KILL 0"])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .context("cannot start /bin/sh")?;
        command.process_group(leader.id() as i32);
        Ok(Self { leader })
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

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // SAFETY: this only sends a signal. The leader is not reaped yet, so the group's id is still ours.
        unsafe { libc::killpg(self.leader.id() as i32, libc::SIGKILL) };
        self.leader.wait().ok();
    }
}

/// A program that inherits none of the keys that kb has for models.
pub fn without_keys(program: impl AsRef<OsStr>, llm: Option<&Llm>) -> Command {
    let mut command = Command::new(program);
    for variable in
        crate::llm::key_variables(llm).iter().map(String::as_str).chain(crate::models::KEY_VARIABLES)
    {
        command.env_remove(variable);
    }
    command
}

/// A command line for bash, or for sh where there is no bash.
pub fn shell(command_line: &str, llm: Option<&Llm>) -> Command {
    let paths = std::env::var_os("PATH").unwrap_or_default();
    let bash = std::env::split_paths(&paths)
        .map(|folder| folder.join("bash"))
        .find(|bash| bash.is_absolute() && bash.is_file());
    let mut command = without_keys(bash.unwrap_or_else(|| "/bin/sh".into()), llm);
    command.arg("-c").arg(command_line);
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
                add(&mut shared.lock().unwrap_or_else(PoisonError::into_inner), &buffer[..length]);
            }
        });
        Self { collected, reader }
    }

    pub fn finish(self) -> T {
        let started = Instant::now();
        while !self.reader.is_finished() && started.elapsed() < LAST_OUTPUT_WAIT {
            std::thread::sleep(POLL_INTERVAL);
        }
        std::mem::take(&mut self.collected.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
