//! Drives, shares, and the names that Windows gives a meaning of its own.

use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf, Prefix};

use crate::platform::PathExt;

pub const IGNORES_CASE: bool = true;

const DEVICES: [&str; 6] = ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"];
const NUMBERED_DEVICES: [&str; 2] = ["COM", "LPT"];

/// A long path loses its `\\?\` too, or it would not start with its workspace's. The standard library puts that back
/// when it opens one.
pub fn in_plain_form(canonical: PathBuf) -> io::Result<PathBuf> {
    let mut plain = match prefix(&canonical) {
        Some(Prefix::VerbatimDisk(drive)) => PathBuf::from(format!(r"{}:\", char::from(drive))),
        Some(Prefix::VerbatimUNC(server, share)) => {
            let slash = r"\".as_ref();
            OsString::from_iter([slash, slash, server, slash, share, slash]).into()
        }
        _ => return Ok(canonical),
    };
    check_names(&canonical)?;
    plain.extend(canonical.components().skip(2));
    Ok(plain)
}

pub fn with_case_as_on_disk(path: PathBuf) -> PathBuf {
    let folded = |path: &Path| path.with_slashes().to_lowercase();
    path.canonical().ok().filter(|stored| folded(stored) == folded(&path)).unwrap_or(path)
}

/// `a.md:b` is a hidden part of `a.md`, `.git.` is `.git`, and `nul.md` is a device.
pub fn check_names(path: &Path) -> io::Result<()> {
    let mut names = path.components().filter_map(|component| match component {
        Component::Normal(name) => Some(name.to_string_lossy()),
        _ => None,
    });
    match names.find(|name| is_forbidden(name)) {
        Some(name) => {
            Err(io::Error::new(io::ErrorKind::InvalidFilename, format!("Windows forbids the name {name:?}")))
        }
        None => Ok(()),
    }
}

fn is_forbidden(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
    let number = NUMBERED_DEVICES.iter().find_map(|device| stem.strip_prefix(device)?.parse::<char>().ok());
    name.ends_with(['.', ' '])
        || name.contains(|c: char| c < ' ' || r#"<>:"|?*"#.contains(c))
        || DEVICES.contains(&&*stem)
        || number.is_some_and(|number| "123456789¹²³".contains(number))
}

/// Windows offers the user's credentials to any server that a path names. A device's path can name one too.
pub fn is_on_another_share(path: &Path, known: &Path) -> bool {
    let volume =
        |path: &Path| path.components().next().map(|first| Path::new(&first).with_slashes().to_lowercase());
    let is_local = matches!(prefix(path), None | Some(Prefix::Disk(_) | Prefix::VerbatimDisk(_)));
    !is_local && volume(path) != volume(known)
}

pub fn posix_spelling(path: &Path) -> Option<String> {
    let Prefix::Disk(drive) = prefix(path)? else { return None };
    Some(format!("/{}{}", char::from(drive.to_ascii_lowercase()), &path.with_slashes()[2..]))
}

fn prefix(path: &Path) -> Option<Prefix<'_>> {
    match path.components().next()? {
        Component::Prefix(prefix) => Some(prefix.kind()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_canonical_path_is_written_as_people_write_it() {
        let long = "a".repeat(250);
        for (canonical, plain) in [
            (r"\\?\C:\", r"C:\"),
            (r"\\?\C:\notes\a.md", r"C:\notes\a.md"),
            (r"\\?\UNC\nas\team\a.md", r"\\nas\team\a.md"),
            (&format!(r"\\?\C:\{long}\{long}"), &format!(r"C:\{long}\{long}")),
        ] {
            assert_eq!(in_plain_form(canonical.into()).unwrap().as_os_str(), plain);
        }
        assert!(in_plain_form(r"\\?\C:\notes.\a.md".into()).is_err());
    }

    #[test]
    fn only_names_with_a_meaning_of_their_own_are_forbidden() {
        for name in ["a.md:b", ".env::$DATA", ".git.", ".kb ", "nul", "Nul .md", "com1.txt", "LPT²", "a?"] {
            assert!(check_names(&Path::new(r"C:\notes").join(name)).is_err(), "{name}");
        }
        for name in [".git", "null.md", "com10", "console", "a.nul", r"..\笔记.md"] {
            assert!(check_names(&Path::new(r"C:\notes").join(name)).is_ok(), "{name}");
        }
    }

    #[test]
    fn a_share_is_known_however_it_is_spelled() {
        for (path, is_another) in [
            (r"D:\a", false),
            ("a/b", false),
            ("//NAS/Team/b", false),
            (r"\\nas\other\a", true),
            ("//elsewhere/team/a", true),
            (r"\\?\UNC\elsewhere\team", true),
            (r"\\.\pipe\a", true),
        ] {
            assert_eq!(is_on_another_share(path.as_ref(), r"\\nas\team\a".as_ref()), is_another, "{path}");
        }
        assert_eq!(posix_spelling(r"C:\notes\a.md".as_ref()).unwrap(), "/c/notes/a.md");
    }
}
