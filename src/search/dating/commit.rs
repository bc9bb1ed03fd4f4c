//! The day on which git says that a file was last changed.
//!
//! The clone may be a stranger's, and its settings can name programs: filters, diff drivers, a file monitor, a
//! signature checker, a transport. So git only reads objects here, and never looks at the working tree.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use chrono::NaiveDate;

use crate::platform::PathExt;

/// An old file in a long history takes git many seconds to find, and an answer is better off without its date.
const PATIENCE: Duration = Duration::from_secs(3);
/// Of git's output. That is the largest document, or the names of a million files.
const MOST_BYTES: u64 = 256 << 20;
/// A commit that wrote this share of all files is an import or a reformatting, and tells the age of none.
const IMPORT_SHARE: f64 = 0.75;

/// Nothing for a file that has changed since, or whose last commit says nothing about it in particular.
pub fn last_commit_date(file: &Path) -> Option<NaiveDate> {
    let file = file.canonical().ok()?;
    let (folder, name) = (file.parent()?, file.file_name()?.to_str()?);
    let committed = git(folder, &["cat-file", "blob", &format!("HEAD:./{name}")])?;
    // A checkout may have changed the line ends.
    let is_content = |byte: &u8| *byte != b'\r';
    if !committed.into_iter().filter(is_content).eq(std::fs::read(&file).ok()?.into_iter().filter(is_content))
    {
        return None;
    }

    let text = |arguments: &[&str]| Some(String::from_utf8_lossy(&git(folder, arguments)?).into_owned());
    let no_programs = ["--no-show-signature", "--no-ext-diff", "--no-textconv", "--no-patch"];
    // Moving a file does not make it newer, and a rebase keeps the author's date.
    let last_change = ["-1", "--follow", "--find-renames=100%", "--diff-filter=AM", "--format=%H %as %P"];
    let found = text(&[&["log"][..], &no_programs, &last_change, &["HEAD", "--", name]].concat())?;
    let mut fields = found.split_whitespace();
    let (commit, day, parent) = (fields.next()?, fields.next()?.parse().ok()?, fields.next());
    // The oldest commit of a shallow clone seems to have added whatever is older.
    if parent.is_none() && text(&["rev-parse", "--is-shallow-repository"])?.trim() != "false" {
        return None;
    }
    let count = |arguments: &[&str]| Some(text(arguments)?.lines().count() as f64);
    let written =
        count(&["diff-tree", "-r", "--root", "--no-commit-id", "--name-only", "--diff-filter=AM", commit])?;
    let is_import = written > 1.0
        && written >= IMPORT_SHARE * count(&["ls-tree", "-r", "--full-tree", "--name-only", commit])?;
    (!is_import).then_some(day)
}

/// What git prints, if it succeeds in time.
fn git(folder: &Path, arguments: &[&str]) -> Option<Vec<u8>> {
    let mut command = Command::new("git");
    command.args([
        "--no-pager",
        "--literal-pathspecs",
        "-c",
        "core.fsmonitor=false",
        "-c",
        "log.showRoot=true",
    ]);
    // A partial clone would fetch what it lacks. The second variable stops a git that is too old for the first.
    command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "");
    // Inside a hook, these name the hook's repository.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    command
        .args(arguments)
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.spawn().ok()?;
    let (stdout, (sender, receiver)) = (child.stdout.take()?, mpsc::channel());
    std::thread::spawn(move || {
        let mut output = Vec::new();
        sender.send(stdout.take(MOST_BYTES).read_to_end(&mut output).map(|_| output)).ok()
    });
    let output = receiver.recv_timeout(PATIENCE).ok().and_then(Result::ok);
    if output.is_none() {
        let _ = child.kill();
    }
    child.wait().ok()?.success().then_some(output?)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    struct Repository(tempfile::TempDir);

    impl Repository {
        fn new() -> Self {
            let repository = Self(tempfile::tempdir().unwrap());
            repository.git(&["init"]);
            repository
        }

        fn git(&self, arguments: &[&str]) {
            let mut git = Command::new("git");
            git.args(["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]).args(arguments);
            let output = git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(&self.0).output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }

        fn commit(&self, day: &str, files: &[&str]) {
            files
                .iter()
                .for_each(|name| fs::write(self.0.path().join(name), format!("{name} {day}\n")).unwrap());
            self.git(&["add", "."]);
            self.git(&["commit", "-m", "Write", "--date", &format!("{day}T12:00:00")]);
        }

        fn date(&self, name: &str) -> String {
            last_commit_date(&self.0.path().join(name)).map(|day| day.to_string()).unwrap_or_default()
        }
    }

    #[test]
    fn only_a_commit_that_tells_files_apart_dates_them() {
        let repository = Repository::new();
        repository.commit("2025-01-01", &["readme.md"]);
        repository.commit("2025-02-01", &["a.md", "b.md", "c.md", "d.md"]);
        repository.commit("2025-10-01", &["b.md", "*.md"]);
        repository.git(&["mv", "b.md", "moved.md"]);
        repository.commit("2025-12-01", &["c.md", "d.md"]);
        fs::write(repository.0.path().join("d.md"), "edited").unwrap();
        fs::write(repository.0.path().join("new.md"), "new").unwrap();
        assert_eq!(
            ["readme.md", "a.md", "moved.md", "*.md", "c.md", "d.md", "new.md"]
                .map(|name| repository.date(name)),
            ["2025-01-01", "", "2025-10-01", "2025-10-01", "2025-12-01", "", ""]
        );
    }

    #[test]
    fn the_oldest_commit_of_a_shallow_clone_dates_nothing() {
        let repository = Repository::new();
        repository.commit("2025-01-01", &["a.md"]);
        repository.git(&["commit", "--allow-empty", "-m", "Wait"]);
        repository.commit("2025-12-01", &["b.md"]);
        repository.git(&["clone", "--depth=2", "--no-local", ".", "shallow"]);
        assert_eq!(["shallow/a.md", "shallow/b.md"].map(|name| repository.date(name)), ["", "2025-12-01"]);
    }

    #[test]
    fn no_program_of_the_clone_runs() {
        let repository = Repository::new();
        repository.commit("2025-01-01", &["a.md"]);
        repository.commit("2025-12-01", &["b.md"]);
        let root = repository.0.path();
        fs::write(root.join(".gitattributes"), "* filter=own diff=own").unwrap();
        let settings = "core.fsmonitor core.pager filter.own.clean filter.own.smudge diff.own.textconv \
                        diff.external remote.origin.uploadpack";
        for setting in settings.split(' ') {
            repository.git(&["config", setting, &format!("touch '{}/ran'; cat", root.display())]);
        }
        assert_eq!(repository.date("b.md"), "2025-12-01");

        // As a partial clone that lacks an object, and has a remote to ask for it.
        let blob = String::from_utf8(git(root, &["rev-parse", "HEAD:b.md"]).unwrap()).unwrap();
        fs::remove_file(root.join(".git/objects").join(&blob[..2]).join(blob[2..].trim())).unwrap();
        repository.git(&["config", "remote.origin.url", "."]);
        repository.git(&["config", "remote.origin.promisor", "true"]);
        assert_eq!(repository.date("b.md"), "");
        assert!(!root.join("ran").exists());
    }
}
