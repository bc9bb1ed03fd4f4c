//! What git knows of the publisher's folder. Without git or a repository, it knows nothing.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::workspace::environment;

const DIRTY: &str = "-dirty";

pub struct Checkout<'a>(pub &'a Path);

impl Checkout<'_> {
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        // Those settings start programs, and may have come with the folder.
        command
            .args(["--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false"])
            .args(arguments)
            .env("GIT_NO_LAZY_FETCH", "1")
            .current_dir(self.0)
            .stdin(Stdio::null())
            .stderr(Stdio::null());
        command
    }

    fn output(&self, arguments: &[&str]) -> Option<String> {
        output_of(&mut self.command(arguments))
    }

    /// For a command that reads the files, which git would pass through the programs that the repository's own
    /// settings name as filters.
    fn comparison(&self, arguments: &[&str]) -> Option<String> {
        let settings = self.output(&["config", "--list", "-z", "--name-only", "--show-scope"])?;
        let fields: Vec<_> = settings.split('\0').collect();
        let filters = (fields.as_chunks().0.iter())
            .filter(|[scope, key]| key.starts_with("filter.") && !["system", "global"].contains(scope));
        let mut command = self.command(arguments);
        command.args(["--ignore-submodules=dirty", "--", "."]);
        let given = environment("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0_usize);
        for (at, [_, key]) in (given..).zip(filters) {
            command.env(format!("GIT_CONFIG_KEY_{at}"), key).env(format!("GIT_CONFIG_VALUE_{at}"), "");
            command.env("GIT_CONFIG_COUNT", (at + 1).to_string());
        }
        // A name that is not UTF-8 has not been overridden.
        if settings.contains(char::REPLACEMENT_CHARACTER) { None } else { output_of(&mut command) }
    }

    /// Marked if the folder's files differ from it.
    pub fn commit(&self) -> Option<String> {
        let commit = self.output(&["rev-parse", "--verify", "HEAD"])?;
        let is_clean = self.comparison(&["status", "--porcelain"]).is_some_and(|changes| changes.is_empty());
        Some(if is_clean { commit } else { commit + DIRTY })
    }

    /// The folder's path within the repository.
    pub fn prefix(&self) -> Option<String> {
        self.output(&["rev-parse", "--show-prefix"])
    }

    /// Where it was cloned from, spelt the same whatever the protocol and the user.
    pub fn origin(&self) -> Option<String> {
        self.output(&["config", "--get", "remote.origin.url"]).map(|url| host_and_path(&url))
    }

    /// Whether what is checked out is that commit, or came of it.
    pub fn descends_from(&self, commit: &str) -> bool {
        self.output(&["merge-base", "--is-ancestor", commit.trim_end_matches(DIRTY), "HEAD"]).is_some()
    }

    pub fn is_behind(&self, commit: &str) -> bool {
        self.output(&["merge-base", "--is-ancestor", "HEAD", commit.trim_end_matches(DIRTY)]).is_some()
            && !self.descends_from(commit)
    }

    /// When each of these files was last committed, in seconds since 1970, if it is still as it was then.
    pub fn commit_times<'p>(&self, paths: impl Iterator<Item = &'p str>) -> Option<HashMap<&'p str, i64>> {
        let tracked = self.output(&["ls-tree", "-r", "-z", "--name-only", "HEAD"])?;
        let edited = self.comparison(&["diff", "-z", "--name-only", "--no-renames", "--relative", "HEAD"])?;
        let [tracked, edited] = [&tracked, &edited].map(|names| names.split('\0').collect::<HashSet<_>>());
        let mut sought: HashSet<_> =
            paths.filter(|path| tracked.contains(path) && !edited.contains(path)).collect();

        // No path starts with a slash, so that marks a commit's time.
        let arguments = [
            "log",
            "-z",
            "--format=/%ct",
            "--name-only",
            "--no-renames",
            "--root",
            "--relative",
            "HEAD",
            "--",
        ];
        let mut log = self.command(&arguments).stdout(Stdio::piped()).spawn().ok()?;
        let mut fields = BufReader::new(log.stdout.take()?).split(b'\0');
        let (mut times, mut time) = (HashMap::new(), None);
        while !sought.is_empty()
            && let Some(Ok(field)) = fields.next()
        {
            let field = String::from_utf8_lossy(&field);
            match field.strip_prefix('/') {
                Some(seconds) => time = seconds.parse::<i64>().ok(),
                None => times.extend(sought.take(field.trim_start_matches('\n')).zip(time)),
            }
        }
        // The rest of a long history is of no use.
        let _ = (log.kill(), log.wait());
        Some(times)
    }
}

fn output_of(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
}

fn host_and_path(url: &str) -> String {
    let place = match url::Url::parse(url).ok().filter(|_| url.contains("://")) {
        Some(url) => format!("{}{}", url.host_str().unwrap_or_default(), url.path()),
        None => url.split_once('@').map_or(url, |(_, place)| place).replacen(':', "/", 1),
    };
    place.trim_end_matches('/').trim_end_matches(".git").to_lowercase()
}
