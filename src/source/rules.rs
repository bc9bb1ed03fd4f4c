//! Which files and folders are left out by their name alone.

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder, Glob};
use parking_lot::RwLock;
use regex::Regex;
use rustc_hash::FxHashMap;

use super::{Reason, Skip};
use crate::glob::composed;
use crate::platform::{self, PathExt};
use crate::remark::remark;
use crate::workspace::Workspace;

const KB_IGNORE: &str = ".kbignore";
const GIT_IGNORE: &str = ".gitignore";
const GIT_EXCLUDE: &str = "info/exclude";
const LOCK_FILES: &[&str] =
    &["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "go.sum", "packages.lock.json"];
const GENERATED_FOLDERS: &[&str] = &["node_modules", "__pycache__"];
const BACKUP_EXTENSIONS: &[&str] = &["bak", "BAK", "old", "orig", "rej", "save"];
/// What Syncthing, Dropbox, Nextcloud, Obsidian, ownCloud and Seafile put in the name of the version that lost, and
/// `git mergetool` in those of the versions that it merges.
const CONFLICT_MARKS: &str = concat!(
    r"\.sync-conflict-[0-9]{8}|\(.*(?:[Cc]onflicted copy|冲突副本).*\)|_conflict-[0-9]{8}-|\(SFConflict ",
    r"|_(?:BACKUP|BASE|LOCAL|REMOTE)_[0-9]{3,}(?:\.[^.]+)?$"
);
const SECRET_EXTENSIONS: &[&str] =
    &["env", "pem", "key", "p8", "p12", "pfx", "ppk", "jks", "keystore", "kdbx", "tfstate"];
const SECRET_FOLDERS: &[&str] = &[".ssh", ".aws", ".gnupg"];
const SECRET_NAMES: &[&str] = &[
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "credentials",
    "credentials.json",
    "credentials.toml",
    "secrets.json",
    "secrets.toml",
    "secrets.yaml",
    "secrets.yml",
    ".envrc",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".htpasswd",
    ".git-credentials",
];

/// Whether the name is one that people give to keys and passwords. No setting lets these in.
pub fn is_secret(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    // A scan asks this of every file, and splitting bytes is quicker than parsing a path.
    let mut folders = path.as_os_str().as_encoded_bytes().split(|&byte| std::path::is_separator(byte.into()));
    SECRET_NAMES.contains(&&*name)
        || name.starts_with(".env.")
        || name.rsplit_once('.').is_some_and(|(_, extension)| SECRET_EXTENSIONS.contains(&extension))
        || folders.any(|folder| SECRET_FOLDERS.iter().any(|secret| folder == secret.as_bytes()))
}

/// The rule that keeps a path under `source` out of the index, if one does.
pub fn why_excluded(workspace: &Workspace, source: &Path, path: &Path) -> Option<Skip> {
    let rules = Rules::new(workspace, source).naming_lines();
    steps(source, path).into_iter().find_map(|step| {
        let is_unfollowed = step.is_symlink() && !workspace.follows_links();
        let skip = rules.exclusion(step, step.is_dir()).or_else(|| is_unfollowed.then(unfollowed_link))?;
        let within = || {
            skip.reason.because(remark!(
                "is in {folder}, which {skip}",
                folder = workspace.display(step),
                skip
            ))
        };
        Some(if step == path { skip.clone() } else { within() })
    })
}

/// The folders on the way down from a source, and then the path itself.
fn steps<'a>(source: &Path, path: &'a Path) -> Vec<&'a Path> {
    let mut steps: Vec<_> = path.ancestors().take_while(|step| *step != source).collect();
    steps.reverse();
    steps
}

/// The highest folder whose ignore files count: the repository, the workspace or the source.
pub fn top_of_rules(workspace: &Workspace, source: &Path) -> PathBuf {
    let repository = source.ancestors().find(|folder| folder.join(".git").exists());
    let enclosing = [repository, source.starts_with(&workspace.root).then_some(&*workspace.root)];
    enclosing.into_iter().flatten().min().unwrap_or(source).to_owned()
}

/// A repository's own ignore file. In a submodule `.git` is a file that names git's folder, and a worktree's
/// folder in turn names the one that it shares with the main repository.
pub fn exclude_file(repository: &Path) -> PathBuf {
    let named_in = |file: PathBuf, label: &str| {
        let named = read_lines(&file).first()?.strip_prefix(label)?.trim().to_owned();
        file.parent()?.find(named).ok()
    };
    let own = named_in(repository.join(".git"), "gitdir:").unwrap_or_else(|| repository.join(".git"));
    named_in(own.join("commondir"), "").unwrap_or(own).join(GIT_EXCLUDE)
}

pub fn is_ignore_file(path: &Path) -> bool {
    [KB_IGNORE, GIT_IGNORE, GIT_EXCLUDE].iter().any(|name| path.ends_with(name))
}

pub(super) fn secret_name() -> Skip {
    Reason::Secret.because("has the name of a file of keys or passwords")
}

pub(super) fn unfollowed_link() -> Skip {
    Reason::Link.because("is a link; set `follow_links = true` in kb.toml to follow links")
}

/// The rules in force under one source.
pub struct Rules {
    top: PathBuf,
    root: PathBuf,
    index_folder: PathBuf,
    /// Keyed by text, which hashes many times quicker than a path does.
    folders: RwLock<FxHashMap<OsString, Arc<IgnoreFiles>>>,
    names_lines: bool,
}

/// One folder's ignore files, strongest first, linked to those of the folder above.
struct IgnoreFiles {
    kb: Gitignore,
    git: Vec<Gitignore>,
    is_repository: bool,
    parent: Option<Arc<IgnoreFiles>>,
}

impl Rules {
    pub fn new(workspace: &Workspace, source: &Path) -> Self {
        let top = top_of_rules(workspace, source);
        let (root, index_folder) = (workspace.root.clone(), workspace.index_folder());
        Self { top, root, index_folder, folders: RwLock::default(), names_lines: false }
    }

    /// Finding a rule's line means reading its file again, which a scan has no time for.
    fn naming_lines(self) -> Self {
        Self { names_lines: true, ..self }
    }

    /// Whether a folder on the way from the source to the path, or the path itself, is left out by name.
    pub fn leave_out(&self, source: &Path, path: &Path) -> bool {
        steps(source, path)
            .into_iter()
            .any(|step| self.exclusion(step, step != path || step.is_dir()).is_some())
    }

    /// Has the ignore files read again.
    pub fn forget(&self) {
        self.folders.write().clear();
    }

    pub(super) fn exclusion(&self, path: &Path, is_folder: bool) -> Option<Skip> {
        let Some(name) = path.file_name()?.to_str() else {
            return Some(Reason::Unreadable.because("has a name that is not UTF-8"));
        };
        if !is_folder && is_secret(path) {
            return Some(secret_name());
        }
        if path == self.index_folder || matches!(name, ".git" | ".kb") {
            return Some(Reason::Internal.because("holds git's or kb's own data"));
        }
        let files = self.ignore_files(path.parent()?);
        let path = &*composed_path(path);
        let chain = || std::iter::successors(Some(&*files), |files| files.parent.as_deref());
        match first_match(chain().map(|files| &files.kb), path, is_folder) {
            Match::Ignore(rule) => return Some(self.ignored_by(rule)),
            Match::Whitelist(_) => return None,
            Match::None => {}
        }
        // As in git, a repository inside another does not inherit its rules.
        let in_repository =
            chain().position(|files| files.is_repository).map_or(usize::MAX, |depth| depth + 1);
        let git = chain().take(in_repository).flat_map(|files| &files.git);
        if let Match::Ignore(rule) = first_match(git, path, is_folder) {
            Some(self.ignored_by(rule))
        } else if is_folder && is_maildir_subfolder(path) {
            None
        } else {
            built_in_exclusion(name, is_folder)
        }
    }

    fn ignore_files(&self, folder: &Path) -> Arc<IgnoreFiles> {
        static GLOBAL: LazyLock<Option<PathBuf>> = LazyLock::new(ignore::gitignore::gitconfig_excludes_path);
        if let Some(files) = self.folders.read().get(folder.as_os_str()) {
            return files.clone();
        }
        let is_repository = folder.join(".git").exists();
        let mut git = vec![folder.join(GIT_IGNORE)];
        if is_repository {
            git.extend([exclude_file(folder)].into_iter().chain(GLOBAL.clone()));
        }
        let files = Arc::new(IgnoreFiles {
            kb: parse_ignore_file(folder, &folder.join(KB_IGNORE)),
            git: git.iter().map(|file| parse_ignore_file(folder, file)).collect(),
            is_repository,
            parent: folder.parent().filter(|_| folder != self.top).map(|parent| self.ignore_files(parent)),
        });
        self.folders.write().insert(folder.into(), files.clone());
        files
    }

    fn ignored_by(&self, rule: &Glob) -> Skip {
        let file = rule.from().unwrap_or(Path::new(""));
        let mut place = file.strip_prefix(&self.root).unwrap_or(file).with_slashes().into_owned();
        if self.names_lines {
            // Of two equal lines the later one decides.
            let lines = read_patterns(file);
            let index = lines.iter().rposition(|line| line.trim_end() == rule.original().trim_end());
            place += &index.map(|index| format!(":{}", index + 1)).unwrap_or_default();
        }
        Reason::Ignored.because(remark!(
            "is ignored by `{rule}` at {place}",
            rule = rule.original().replace(r"\{", "{").replace(r"\}", "}"),
            place
        ))
    }
}

/// A Maildir keeps its folders under names such as `.Sent`, which hide nothing.
fn is_maildir_subfolder(folder: &Path) -> bool {
    let is_maildir = |folder: &Path| ["cur", "new"].iter().all(|name| folder.join(name).is_dir());
    folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        && is_maildir(folder)
        && folder.parent().is_some_and(is_maildir)
}

fn built_in_exclusion(name: &str, is_folder: bool) -> Option<Skip> {
    if name.starts_with('.') || name.starts_with("~$") {
        Some(Reason::Hidden.because(remark!("is hidden; `!{name}` in .kbignore lets it in", name)))
    } else if is_folder {
        let detail = || remark!("is generated; `!{name}` in .kbignore lets it in", name);
        GENERATED_FOLDERS.contains(&name).then(|| Reason::Ignored.because(detail()))
    } else if is_backup(name) {
        Some(
            Reason::Backup.because(remark!(
                "is a backup or a conflicting copy; `!{name}` in .kbignore lets it in",
                name
            )),
        )
    } else if name.ends_with(".lock") || LOCK_FILES.contains(&name) {
        Some(Reason::LockFile.because("is a lock file"))
    } else {
        (name.ends_with(".min.js") || name.ends_with(".min.css"))
            .then(|| Reason::Minified.because("is minified"))
    }
}

fn is_backup(name: &str) -> bool {
    static CONFLICT: LazyLock<Regex> = LazyLock::new(|| Regex::new(CONFLICT_MARKS).unwrap());
    // Every query asks this of every file, and few names are worth compiling the pattern for.
    let may_be_conflict =
        ["onflict", "冲突", "_BA", "_LOCAL_", "_REMOTE_"].iter().any(|part| name.contains(part));
    name.ends_with('~')
        || (name.starts_with('#') && name.ends_with('#'))
        || name.rsplit_once('.').is_some_and(|(_, extension)| BACKUP_EXTENSIONS.contains(&extension))
        || (may_be_conflict && CONFLICT.is_match(name))
}

fn first_match<'a>(
    files: impl Iterator<Item = &'a Gitignore>,
    path: &Path,
    is_folder: bool,
) -> Match<&'a Glob> {
    files.map(|file| file.matched(path, is_folder)).find(|matched| !matched.is_none()).unwrap_or(Match::None)
}

fn composed_path(path: &Path) -> Cow<'_, Path> {
    match path.to_str().map(composed) {
        Some(Cow::Owned(text)) => PathBuf::from(text).into(),
        _ => path.into(),
    }
}

fn parse_ignore_file(folder: &Path, file: &Path) -> Gitignore {
    let mut builder = GitignoreBuilder::new(composed_path(folder));
    let _ = builder.case_insensitive(platform::IGNORES_CASE);
    for line in read_patterns(file) {
        // Git passes over a line that is no pattern, and so must kb to agree with it.
        let _ = builder.add_line(Some(file.to_owned()), &line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// To git a brace is a plain character. In `.kbignore` it is syntax, as in kb's other globs.
fn read_patterns(file: &Path) -> Vec<String> {
    let escaped = |line: String| {
        let unescaped = line.replace(r"\{", "{").replace(r"\}", "}");
        unescaped.replace('{', r"\{").replace('}', r"\}")
    };
    let lines = read_lines(file).into_iter().map(|line| composed(&line).into_owned());
    if file.ends_with(KB_IGNORE) { lines.collect() } else { lines.map(escaped).collect() }
}

fn read_lines(file: &Path) -> Vec<String> {
    let bytes = if file.is_file() { std::fs::read(file).unwrap_or_default() } else { Vec::new() };
    encoding_rs::UTF_8.decode(&bytes).0.lines().map(str::to_owned).collect()
}
