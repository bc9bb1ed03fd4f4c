//! A job stands for a process group, and for the limits of a process. The shell is Git's bash, as in Claude Code.

use std::ffi::OsStr;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::ptr::null;
use std::time::Duration;

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::Diagnostics::Debug::{SEM_NOGPFAULTERRORBOX, SetErrorMode};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOB_OBJECT_LIMIT_PROCESS_MEMORY, JOB_OBJECT_LIMIT_PROCESS_TIME, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, CREATE_SUSPENDED, GetCurrentProcess, OpenThread, ResumeThread,
    THREAD_SUSPEND_RESUME, TerminateProcess,
};

use super::{checked, owned};

pub const PROGRAM_EXTENSIONS: &[&str] = &["com", "exe", "bat", "cmd"];
/// Unless Python came from the Store, `python3` only says how to get it there.
pub const PYTHONS: &[&str] = &["py", "python"];
/// Windows has an older ONNX Runtime of its own, and would look in the current folder too.
pub const FINDS_LIBRARIES_BY_NAME: bool = false;

const BASH_VARIABLES: [&str; 2] = ["KB_BASH", "CLAUDE_CODE_GIT_BASH_PATH"];
const COMMAND_LINE_VARIABLE: &str = "KB_COMMAND_LINE";

/// The system kills a job's processes when its last handle is closed, however kb ends.
pub struct Group(OwnedHandle);

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        // Otherwise `npx.cmd` would run a `node.exe` that came with the workspace.
        command.env("NoDefaultCurrentDirectoryInExePath", "1");
        // It waits until it is in the job, so that it can start nothing outside.
        let mut child = command.creation_flags(CREATE_SUSPENDED | CREATE_NEW_PROCESS_GROUP).spawn()?;
        match put_in_job(child.as_raw_handle(), &limits).and_then(|job| resume(&child).map(|()| job)) {
            Ok(job) => Ok((Self(job), child)),
            Err(error) => child.kill().and(Err(error)),
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // SAFETY: the job is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }
}

fn put_in_job(process: HANDLE, limits: &JOBOBJECT_EXTENDED_LIMIT_INFORMATION) -> io::Result<OwnedHandle> {
    let (limits, size) = (std::ptr::from_ref(limits).cast(), size_of_val(limits) as u32);
    // SAFETY: `limits` is of the kind and size that the call is told.
    unsafe {
        let job = owned(CreateJobObjectW(null(), null()))?;
        checked(SetInformationJobObject(
            job.as_raw_handle(),
            JobObjectExtendedLimitInformation,
            limits,
            size,
        ))?;
        checked(AssignProcessToJobObject(job.as_raw_handle(), process))?;
        Ok(job)
    }
}

/// The standard library keeps the handle of a child's thread to itself.
fn resume(child: &Child) -> io::Result<()> {
    let mut entry = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
    // SAFETY: `entry` says how large it is, and the handles are open.
    unsafe {
        let threads = owned(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0))?;
        checked(Thread32First(threads.as_raw_handle(), &raw mut entry))?;
        while entry.th32OwnerProcessID != child.id() {
            checked(Thread32Next(threads.as_raw_handle(), &raw mut entry))?;
        }
        let thread = owned(OpenThread(THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID))?;
        checked((ResumeThread(thread.as_raw_handle()) != u32::MAX).into())
    }
}

pub fn shield_from_interrupts(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

/// No other shell stands in for bash, since what kb has quoted for it would be code to them.
pub fn shell(command_line: &str) -> io::Result<Command> {
    let missing = "commands need bash; install Git for Windows, or set KB_BASH to the path of its bash.exe";
    let mut command = Command::new(git_bash().ok_or_else(|| io::Error::other(missing))?);
    // This bash splits its arguments by rules of its own, which drop backslashes. A variable arrives as it is.
    command.env(COMMAND_LINE_VARIABLE, command_line);
    command.arg("-c").arg(format!("eval \"unset {COMMAND_LINE_VARIABLE}; ${COMMAND_LINE_VARIABLE}\""));
    Ok(command)
}

/// The `bash` on the PATH is WSL's as a rule, which has other programs and other paths.
fn git_bash() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    BASH_VARIABLES.into_iter().find_map(variable).or_else(|| {
        let git = find_program("git".into(), Path::new(""), None);
        let installed = variable("ProgramFiles").map(|folder| folder.join("Git"));
        let homes = git.ancestors().skip(2).take(2).chain(installed.as_deref());
        homes.map(|home| home.join(r"bin\bash.exe")).find(|bash| bash.is_absolute() && bash.is_file())
    })
}

/// The standard library finds only `.exe` files, and `npx` is `npx.cmd`. Given the whole name of such a script, it
/// quotes the arguments so that cmd takes them as text, and refuses those for which that cannot be done.
pub fn find_program(name: PathBuf, folder: &Path, paths: Option<&OsStr>) -> PathBuf {
    let paths = paths.map(OsStr::to_owned).or_else(|| std::env::var_os("PATH")).unwrap_or_default();
    let places: Vec<_> = match name.components().count() {
        1 => {
            std::env::split_paths(&paths).filter(|path| path.is_absolute()).map(|on| on.join(&name)).collect()
        }
        _ => vec![folder.join(&name)],
    };
    let is_whole =
        name.extension().is_some_and(|own| PROGRAM_EXTENSIONS.iter().any(|e| own.eq_ignore_ascii_case(e)));
    let extensions = if is_whole { &[""] } else { PROGRAM_EXTENSIONS };
    let mut files = places.iter().flat_map(|place| extensions.iter().map(|e| place.with_added_extension(e)));
    files.find(|file| file.is_file()).unwrap_or(name)
}

pub fn fatal_signal(_: ExitStatus) -> Option<i32> {
    None
}

pub fn limit_this_process(memory: u64, processor_time: Duration) {
    let mut limits =
        JOBOBJECT_EXTENDED_LIMIT_INFORMATION { ProcessMemoryLimit: memory as usize, ..Default::default() };
    let basic = &mut limits.BasicLimitInformation;
    basic.LimitFlags = JOB_OBJECT_LIMIT_PROCESS_MEMORY | JOB_OBJECT_LIMIT_PROCESS_TIME;
    basic.PerProcessUserTimeLimit = (processor_time.as_nanos() / 100) as i64;
    // SAFETY: neither call has preconditions.
    let this = unsafe {
        SetErrorMode(SEM_NOGPFAULTERRORBOX);
        GetCurrentProcess()
    };
    // A job lasts as long as a process is in it.
    let _ = put_in_job(this, &limits);
}

pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: neither call has preconditions.
    unsafe { TerminateProcess(GetCurrentProcess(), status as u32) };
    std::process::exit(status)
}

pub fn this_program() -> Option<PathBuf> {
    std::env::current_exe().ok()
}

/// The library's name has no version here, but the package's record does.
pub fn libraries_in_wheel(environment: &Path, package: &str, folder: &str, version: &str) -> Vec<PathBuf> {
    let packages = environment.join(r"Lib\site-packages");
    let is_installed = packages.join(format!("{package}-{version}.dist-info")).is_dir();
    Vec::from_iter(is_installed.then(|| packages.join(package).join(folder).join(format!("{package}.dll"))))
}
