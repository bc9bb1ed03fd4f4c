//! Finding, starting, limiting and ending programs.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

/// What the system tries at the end of a command's name.
pub const PROGRAM_EXTENSIONS: &[&str] = &[];
/// The commands that may be Python, the likeliest first.
pub const PYTHONS: &[&str] = &["python3", "python"];
/// Whether a library that is asked for by name alone is one that the user or their package manager installed.
pub const FINDS_LIBRARIES_BY_NAME: bool = true;

/// Some processes, with all that they start. They are killed when this is dropped, and when kb is killed outright
/// and no destructor runs. Ctrl-C does not reach them.
pub struct Group {
    /// A shell that waits on a pipe from kb, and then kills the group.
    leader: Child,
}

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        let leader = Command::new("/bin/sh")
            .args(["-c", "trap '' HUP INT TERM TSTP TTIN TTOU; read -r line; kill -s KILL 0"])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot start /bin/sh: {error}")))?;
        let group = Self { leader };
        let child = command.process_group(group.leader.id() as i32).spawn()?;
        Ok((group, child))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // SAFETY: this only sends a signal. The leader is not reaped yet, so the group's id is still ours.
        unsafe { libc::killpg(self.leader.id() as i32, libc::SIGKILL) };
        self.leader.wait().ok();
    }
}

pub fn shield_from_interrupts(command: &mut Command) {
    command.process_group(0);
}

/// A command line for bash, or for sh where there is no bash.
pub fn shell(command_line: &str) -> io::Result<Command> {
    let paths = std::env::var_os("PATH").unwrap_or_default();
    let bash = std::env::split_paths(&paths)
        .map(|folder| folder.join("bash"))
        .find(|bash| bash.is_absolute() && bash.is_file());
    let mut command = Command::new(bash.unwrap_or_else(|| "/bin/sh".into()));
    command.arg("-c").arg(command_line);
    Ok(command)
}

/// What to give [`Command::new`] for a program that will start in `folder`, and with this `PATH` if not kb's own.
pub fn find_program(name: PathBuf, _folder: &Path, _paths: Option<&OsStr>) -> PathBuf {
    name
}

/// The signal that killed it, if one did.
pub fn fatal_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Has the system end this process, and quietly, when it takes more.
pub fn limit_this_process(memory: u64, processor_time: Duration) {
    for (resource, limit) in
        [(libc::RLIMIT_DATA, memory), (libc::RLIMIT_CPU, processor_time.as_secs()), (libc::RLIMIT_CORE, 0)]
    {
        // SAFETY: the pointer is to a live `rlimit`. A failure means that a lower limit is in force.
        unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: limit, rlim_max: limit }) };
    }
}

/// Runs no library's destructors, and flushes nothing.
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

/// On Linux, this still leads to the running program after an upgrade has replaced its file.
pub fn this_program() -> Option<PathBuf> {
    if cfg!(target_os = "linux") { Some("/proc/self/exe".into()) } else { std::env::current_exe().ok() }
}

/// The places in a Python environment for the library of one version of a package, in that package's `folder`.
pub fn libraries_in_wheel(environment: &Path, package: &str, folder: &str, version: &str) -> Vec<PathBuf> {
    let name = match cfg!(target_os = "macos") {
        true => format!("lib{package}.{version}.dylib"),
        false => format!("lib{package}.so.{version}"),
    };
    let pythons = ["lib", "lib64"].into_iter().flat_map(|name| environment.join(name).read_dir());
    (pythons.flatten().flatten())
        .filter(|python| python.file_name().as_encoded_bytes().starts_with(b"python3"))
        .map(|python| python.path().join("site-packages").join(package).join(folder).join(&name))
        .collect()
}
