//! What a file is, who may read it, and what may be done to it while it is open.

use std::fs::{File, Metadata, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};

const OWNER_ONLY: u32 = 0o600;

/// An open folder, which no path that is given to it can leave.
pub type Folder = Dir;

pub fn open_folder(path: &Path) -> io::Result<Folder> {
    Dir::open_ambient_dir(path, cap_std::ambient_authority())
}

/// When the file last changed, since 1970, and its number on its disk. No copy of it can be given the same.
pub fn change_time_and_id(_: &Path, metadata: &Metadata) -> Option<(Duration, u64)> {
    Some((Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32), metadata.ino()))
}

/// Whether a sync program keeps the contents on its server, and would download them if they were read.
pub fn is_placeholder(_: &Metadata) -> bool {
    false
}

/// Whether an error tells of the disk, the network or another program, and not of the file.
pub fn may_pass(error: &io::Error) -> bool {
    use libc::{EAGAIN, EHOSTDOWN, EIO, EMFILE, ENFILE, ENOMEM, ENOTCONN, ESTALE, ETIMEDOUT};
    let passing = [EAGAIN, EHOSTDOWN, EIO, EMFILE, ENFILE, ENOMEM, ENOTCONN, ESTALE, ETIMEDOUT];
    error.raw_os_error().is_some_and(|code| passing.contains(&code))
}

/// Tries again for a moment, where the system refuses because another process has the file open.
pub fn when_free<T>(mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    operation()
}

/// Takes a file's lock, which leaves others free to read it.
pub fn try_advisory_lock(file: &File) -> Result<(), TryLockError> {
    file.try_lock()
}

/// Opening a pipe would wait for its other end.
pub fn without_waiting(options: &mut OpenOptions) -> &mut OpenOptions {
    options.custom_flags(libc::O_NONBLOCK)
}

/// Has `open` make a new file, which no other user can read.
pub fn create_private<E>(open: impl FnOnce(&mut OpenOptions) -> Result<File, E>) -> Result<File, E> {
    open(OpenOptions::new().write(true).create_new(true).mode(OWNER_ONLY))
}

/// What keeps other users from a file in the config folder, unless that folder does.
pub fn private_permissions() -> Option<Permissions> {
    Some(Permissions::from_mode(OWNER_ONLY))
}

/// Of a file in the config folder.
pub fn is_private(metadata: &Metadata) -> bool {
    metadata.mode() & 0o077 == 0
}

/// Whether it is known to belong to the user who runs kb.
pub fn is_users_own(path: &Path) -> io::Result<bool> {
    // SAFETY: `geteuid` has no preconditions.
    Ok(path.metadata()?.uid() == unsafe { libc::geteuid() })
}

/// Whether a command line that named this file would run it.
pub fn is_executable(_: &Path, metadata: &Metadata) -> bool {
    metadata.mode() & 0o111 != 0
}

/// Makes a link with the same text as the one at `from`.
pub fn copy_link(from: &Path, to: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(from.read_link()?, to)
}

pub fn is_mount_point(folder: &Path) -> bool {
    let device = |folder: &Path| folder.metadata().ok().map(|found| found.dev());
    device(folder).zip(folder.parent().and_then(device)).is_some_and(|(own, outer)| own != outer)
        || is_bind_mount(folder)
}

/// A folder that is mounted from elsewhere on the same disk, as containers do, keeps its device.
fn is_bind_mount(folder: &Path) -> bool {
    cfg_select! {
        all(target_os = "linux", target_env = "gnu") => {
            std::ffi::CString::new(folder.as_os_str().as_encoded_bytes()).is_ok_and(|path| {
                // SAFETY: `statx` is plain data, for which zeros are valid, and both pointers outlive the call.
                unsafe {
                    let mut found: libc::statx = std::mem::zeroed();
                    libc::statx(libc::AT_FDCWD, path.as_ptr(), 0, 0, &mut found) == 0
                        && found.stx_attributes & libc::STATX_ATTR_MOUNT_ROOT as u64 != 0
                }
            })
        }
        _ => {
            let _ = folder;
            false
        }
    }
}

/// Gives back the memory of a mapped file's pages, which are read again when they are next touched.
///
/// # Safety
/// Nothing has been written to the mapping.
pub unsafe fn release_pages(mapping: &memmap2::MmapMut) {
    // SAFETY: pages that were not written to come back as they were.
    let _ = unsafe { mapping.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
}
