//! Windows refuses more than Unix does while a file is open, and its locks keep readers out.

use std::fs::{self, File, Metadata, Permissions, ReadDir, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::os::windows::fs::{FileTypeExt, MetadataExt, OpenOptionsExt as _};
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use windows_sys::Win32::Foundation::{self as codes, GENERIC_READ, GENERIC_WRITE};
use windows_sys::Win32::Security::Authorization::{SE_FILE_OBJECT, SetSecurityInfo};
use windows_sys::Win32::Security::{
    ACL, ACL_REVISION, AddAccessAllowedAce, DACL_SECURITY_INFORMATION, InitializeAcl,
    PROTECTED_DACL_SECURITY_INFORMATION,
};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_ALL_ACCESS, FILE_ATTRIBUTE_OFFLINE,
    FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS, FILE_ATTRIBUTE_RECALL_ON_OPEN, FILE_BASIC_INFO,
    FILE_READ_ATTRIBUTES, FileBasicInfo, GetFileInformationByHandle, GetFileInformationByHandleEx, LockFile,
    WRITE_DAC,
};

use super::paths::check_names;
use super::processes::PROGRAM_EXTENSIONS;
use super::user::User;
use super::{checked, has_code};

/// A reader of a small file, a virus scanner or the search indexer lets go well within this.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(10);
/// A file's times count steps of 100 ns from 1601.
const STEPS_TO_1970: i64 = 116_444_736_000_000_000;

/// cap-std opens files relative to the folder, but does the rest by a path that it gets wrong on a share: it cuts
/// `\\?\UNC\server` to `UNC\server`. So here it only proves that a path stays inside, and keeps that so meanwhile.
pub struct Folder {
    dir: Dir,
    path: PathBuf,
}

pub fn open_folder(path: &Path) -> io::Result<Folder> {
    Ok(Folder { dir: Dir::open_ambient_dir(path, cap_std::ambient_authority())?, path: path.to_owned() })
}

impl Folder {
    pub fn metadata(&self, inner: impl AsRef<Path>) -> io::Result<cap_std::fs::Metadata> {
        self.dir.metadata(inner)
    }

    pub fn symlink_metadata(&self, inner: impl AsRef<Path>) -> io::Result<cap_std::fs::Metadata> {
        self.dir.symlink_metadata(inner)
    }

    pub fn open_with(&self, inner: &Path, options: &OpenOptions) -> io::Result<cap_std::fs::File> {
        check_names(inner)?;
        self.dir.open_with(inner, options)
    }

    pub fn read_dir(&self, inner: &Path) -> io::Result<ReadDir> {
        check_names(inner)?;
        let _inside = self.dir.open_dir(inner)?;
        self.path.join(inner).read_dir()
    }

    pub fn create_dir_all(&self, inner: &Path) -> io::Result<()> {
        match self.dir.open_dir(inner) {
            Err(error) if error.kind() == ErrorKind::NotFound && inner.file_name().is_some() => {}
            opened => return opened.map(drop),
        }
        self.create_dir_all(parent(inner))?;
        self.at(inner, fs::create_dir).or_else(|error| self.dir.open_dir(inner).map(drop).or(Err(error)))
    }

    pub fn rename(&self, from: &Path, folder: &Self, to: impl AsRef<Path>) -> io::Result<()> {
        self.at(from, |from| folder.at(to.as_ref(), |to| when_free(|| fs::rename(&from, &to))))
    }

    /// A link to a folder is itself a folder here.
    pub fn remove_file(&self, inner: &Path) -> io::Result<()> {
        self.at(inner, |path| match path.symlink_metadata()?.file_type().is_symlink_dir() {
            true => fs::remove_dir(path),
            false => fs::remove_file(path),
        })
    }

    pub fn remove_dir_all(&self, inner: &Path) -> io::Result<()> {
        self.at(inner, fs::remove_dir_all)
    }

    /// For an operation that does not follow a link at the path's end.
    fn at(&self, inner: &Path, operation: impl FnOnce(PathBuf) -> io::Result<()>) -> io::Result<()> {
        check_names(inner)?;
        let name = inner.file_name().ok_or(ErrorKind::InvalidInput)?;
        let _inside = self.dir.open_dir(parent(inner))?;
        operation(self.path.join(parent(inner)).join(name))
    }
}

fn parent(inner: &Path) -> &Path {
    inner.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Asking for a file's attributes alone gets past another program's lock, and downloads nothing.
pub fn change_time_and_id(path: &Path, _: &Metadata) -> Option<(Duration, u64)> {
    let file = File::options().access_mode(FILE_READ_ATTRIBUTES).open(path).ok()?;
    let (mut times, mut place) = (FILE_BASIC_INFO::default(), BY_HANDLE_FILE_INFORMATION::default());
    let (handle, size) = (file.as_raw_handle(), size_of_val(&times) as u32);
    // SAFETY: the file is open, and each pointer is to the structure that its call fills.
    unsafe {
        checked(GetFileInformationByHandleEx(handle, FileBasicInfo, (&raw mut times).cast(), size)).ok()?;
        checked(GetFileInformationByHandle(handle, &raw mut place)).ok()?;
    }
    // FAT keeps no time of change.
    let changed = if times.ChangeTime == 0 { times.LastWriteTime } else { times.ChangeTime };
    let steps = changed.saturating_sub(STEPS_TO_1970).max(0) as u64;
    let id = u64::from(place.nFileIndexHigh) << 32 | u64::from(place.nFileIndexLow);
    Some((Duration::from_nanos(steps.saturating_mul(100)), id))
}

pub fn is_placeholder(metadata: &Metadata) -> bool {
    let elsewhere =
        FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS | FILE_ATTRIBUTE_RECALL_ON_OPEN | FILE_ATTRIBUTE_OFFLINE;
    metadata.file_attributes() & elsewhere != 0
}

pub fn may_pass(error: &io::Error) -> bool {
    let passing = [
        codes::ERROR_SHARING_VIOLATION,
        codes::ERROR_LOCK_VIOLATION,
        codes::ERROR_DELETE_PENDING,
        codes::ERROR_NOT_READY,
        codes::ERROR_IO_DEVICE,
        codes::ERROR_CRC,
        codes::ERROR_TOO_MANY_OPEN_FILES,
        codes::ERROR_NOT_ENOUGH_MEMORY,
        codes::ERROR_NO_SYSTEM_RESOURCES,
        codes::ERROR_BAD_NETPATH,
        codes::ERROR_NETNAME_DELETED,
        codes::ERROR_UNEXP_NET_ERR,
        codes::ERROR_SEM_TIMEOUT,
    ];
    has_code(error, &passing)
}

/// A file that is open, or is just being replaced, mostly gives the error of one that is forbidden.
pub fn when_free<T>(mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let busy = [codes::ERROR_ACCESS_DENIED, codes::ERROR_SHARING_VIOLATION, codes::ERROR_DELETE_PENDING];
    let started = Instant::now();
    loop {
        match operation() {
            Err(error) if has_code(&error, &busy) && started.elapsed() < LONGEST_WAIT => {
                std::thread::sleep(POLL)
            }
            outcome => return outcome,
        }
    }
}

/// Nobody can read bytes that are locked, so this locks one far beyond the file's end.
pub fn try_advisory_lock(file: &File) -> Result<(), TryLockError> {
    // SAFETY: the file is open.
    match checked(unsafe { LockFile(file.as_raw_handle(), 0, 1 << 30, 1, 0) }) {
        Err(error) if has_code(&error, &[codes::ERROR_LOCK_VIOLATION]) => Err(TryLockError::WouldBlock),
        outcome => outcome.map_err(TryLockError::Error),
    }
}

/// No folder holds a pipe.
pub fn without_waiting(options: &mut OpenOptions) -> &mut OpenOptions {
    options
}

pub fn create_private<E>(open: impl FnOnce(&mut OpenOptions) -> Result<File, E>) -> Result<File, E> {
    let access = GENERIC_READ | GENERIC_WRITE | WRITE_DAC;
    let file = open(OpenOptions::new().write(true).create_new(true).access_mode(access))?;
    // FAT has no permissions, and what the user wrote is still worth saving.
    let _ = admit_user_alone(&file);
    Ok(file)
}

fn admit_user_alone(file: &File) -> io::Result<()> {
    // Room for one entry, with the longest identifier that a user can have.
    let (user, mut room) = (User::current()?, [0u32; 32]);
    let (size, list) = (size_of_val(&room) as u32, room.as_mut_ptr().cast::<ACL>());
    let uninherited = DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION;
    // SAFETY: `list` has `size` bytes, and it, the user and the file outlive the calls.
    let code = unsafe {
        checked(InitializeAcl(list, size, ACL_REVISION))?;
        checked(AddAccessAllowedAce(list, ACL_REVISION, FILE_ALL_ACCESS, user.id()))?;
        SetSecurityInfo(
            file.as_raw_handle(),
            SE_FILE_OBJECT,
            uninherited,
            null_mut(),
            null_mut(),
            list,
            null(),
        )
    };
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code as i32)) }
}

/// The user's profile is closed to others, and what is in it inherits that.
pub fn private_permissions() -> Option<Permissions> {
    None
}

pub fn is_private(_: &Metadata) -> bool {
    true
}

/// This is asked only of what an older kb may have left, and none ran on Windows.
pub fn is_users_own(_: &Path) -> io::Result<bool> {
    Ok(false)
}

/// Git's bash runs a file without an extension as a script, and any file that starts with `#!`.
pub fn is_executable(path: &Path, _: &Metadata) -> bool {
    let mut start = [0; 2];
    path.extension().is_none_or(|own| PROGRAM_EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
        || (File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!")
}

pub fn copy_link(from: &Path, to: &Path) -> io::Result<()> {
    match from.is_dir() {
        true => std::os::windows::fs::symlink_dir(from.read_link()?, to),
        false => std::os::windows::fs::symlink_file(from.read_link()?, to),
    }
}

/// A disk that is mounted in a folder is a link, which leads nowhere while the disk is away.
pub fn is_mount_point(_: &Path) -> bool {
    false
}

/// Windows trims a process's working set by itself.
///
/// # Safety
/// As on Unix.
pub unsafe fn release_pages(_: &memmap2::MmapMut) {}
