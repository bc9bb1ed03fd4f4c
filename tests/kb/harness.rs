//! Runs the real `kb` program in a temporary workspace and home, with the real models.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_kb");

/// The developer's own cache, so that the tests and the program download each model once between them.
pub static CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    let named = |variable| std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    let shared =
        || named("XDG_CACHE_HOME").unwrap_or_else(|| std::env::home_dir().unwrap().join(".cache")).join("kb");
    let cache = named("KB_CACHE_DIR").unwrap_or_else(shared);
    // With the real home, where pip finds its settings.
    let fetch = Command::new(PROGRAM)
        .args(["models", "fetch", "english"])
        .env("KB_CACHE_DIR", &cache)
        .output()
        .unwrap();
    assert!(fetch.status.success(), "{}", String::from_utf8_lossy(&fetch.stderr));
    cache
});

pub struct Project {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project =
            Self { folder: tempfile::Builder::new().prefix("kb-").tempdir().unwrap(), variables: Vec::new() };
        std::fs::create_dir(project.root()).unwrap();
        std::fs::create_dir(project.home()).unwrap();
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    /// With keywords and vectors.
    pub fn indexed(files: &[(&str, &str)]) -> Self {
        let project = Self::new(files);
        project.run(&["index", "."]).succeeded();
        project
    }

    pub fn indexed_by_keyword(files: &[(&str, &str)]) -> Self {
        let project = Self::new(files);
        project.run(&["index", ".", "--no-embed"]).succeeded();
        project
    }

    pub fn root(&self) -> PathBuf {
        canonical(self.folder.path()).join("work")
    }

    pub fn home(&self) -> PathBuf {
        canonical(self.folder.path()).join("home")
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root().join(path)
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), contents).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn write_user_config(&self, toml: &str) {
        self.write("../home/.config/kb/config.toml", toml);
    }

    /// Sets a variable for every later command.
    pub fn set(&mut self, variable: &str, value: impl AsRef<Path>) {
        self.variables.push((variable.to_owned(), value.as_ref().to_str().unwrap().to_owned()));
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(PROGRAM);
        command.args(arguments).current_dir(self.root());
        let is_personal = |name: &str| {
            name.starts_with("KB_")
                || name.starts_with("XDG_")
                || name.ends_with("_API_KEY")
                || name.contains("COLOR")
        };
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_personal)) {
            command.env_remove(name);
        }
        if cfg!(windows) {
            // The places that they have on Unix, where the tests look.
            let home = self.home();
            command.env("APPDATA", home.join(".config")).env("LOCALAPPDATA", home.join(".cache"));
            command.env("USERPROFILE", home);
        }
        command.env("HOME", self.home()).env("KB_CACHE_DIR", &*CACHE).envs(self.variables.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(self.command(arguments).spawn().unwrap())
    }

    pub fn run_with_input(&self, arguments: &[&str], input: &str) -> Run {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            Run::of(child)
        })
    }

    /// Starts a command that is killed when the result is dropped.
    pub fn start(&self, arguments: &[&str]) -> Running {
        Running(self.command(arguments).spawn().unwrap())
    }

    /// The hits of `kb search --json`, each checked to be at the lines that it names.
    pub fn search(&self, query: &str, flags: &[&str]) -> Vec<Value> {
        let run = self.run(&[&["search", "--json"], flags, &["--", query]].concat());
        let hits = run.json()["hits"].as_array().unwrap().clone();
        assert_eq!(run.status, i32::from(hits.is_empty()), "{run:?}");
        hits.iter().for_each(|hit| self.assert_in_place(hit, "text"));
        hits
    }

    /// The paths that a keyword search finds, best first.
    pub fn find(&self, query: &str) -> Vec<String> {
        paths(&self.search(query, &["--mode", "keyword"]))
    }

    pub fn status(&self) -> Value {
        self.run(&["status", "--json"]).succeeded().json()
    }

    /// Asserts that a hit's `text` or a citation's `quote` starts on its first line and ends on its last.
    #[track_caller]
    pub fn assert_in_place(&self, place: &Value, field: &str) {
        let (path, text) = (place["path"].as_str().unwrap(), place[field].as_str().unwrap());
        let extracted = ".pdf .docx .html .ipynb .rtf .eml .mbox .vtt .srt .canvas";
        let is_extracted = extracted.split(' ').any(|ending| path.ends_with(ending));
        // Other encodings have tests of their own.
        let Some(file) =
            String::from_utf8(std::fs::read(self.path(path)).unwrap()).ok().filter(|_| !is_extracted)
        else {
            return;
        };
        let line = |name: &str| place[name].as_u64().unwrap() as usize;
        let named = &file.lines().collect::<Vec<_>>()[line("start_line") - 1..line("end_line")];
        assert!(!text.is_empty() && named.join("\n").contains(text), "{place} is not in {named:?}");
        assert_eq!(named.len(), text.lines().count(), "{place}");
    }
}

impl Run {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let run = Self {
            status: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        };
        assert!(!run.stderr.contains("panicked"), "{run:?}");
        run
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, 0, "{self:?}");
        self
    }

    /// Asserts an exit status of 2, and a last line that holds all of the words.
    #[track_caller]
    pub fn failed_with(self, words: &[&str]) -> Self {
        let line = self.stderr.lines().last().unwrap_or_default();
        assert!(
            self.status == 2 && line.starts_with("error: ") && words.iter().all(|word| line.contains(word)),
            "{self:?}"
        );
        self
    }

    /// The last line of the output.
    #[track_caller]
    pub fn json(&self) -> Value {
        self.json_lines().pop().unwrap_or_else(|| panic!("no output: {self:?}"))
    }

    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {self:?}")))
            .collect()
    }
}

pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn paths(places: &[Value]) -> Vec<String> {
    places.iter().map(|place| place["path"].as_str().unwrap().to_owned()).collect()
}

/// Waits for something that another process is about to do. The limit only ends a failing test.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(180), "it never came to hold");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// A process that stays running and answers each line with a line of JSON.
pub struct Conversation {
    process: Running,
    replies: std::io::Lines<std::io::BufReader<std::process::ChildStdout>>,
}

impl Conversation {
    pub fn start(project: &Project, arguments: &[&str]) -> Self {
        let mut child =
            project.command(arguments).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let replies = std::io::BufRead::lines(std::io::BufReader::new(child.stdout.take().unwrap()));
        Self { process: Running(child), replies }
    }

    pub fn send(&mut self, line: impl std::fmt::Display) {
        writeln!(self.process.0.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn ask(&mut self, line: impl std::fmt::Display) -> Value {
        self.send(line);
        serde_json::from_str(&self.replies.next().unwrap().unwrap()).unwrap()
    }
}

/// Without the `\\?\` that Windows puts first, which kb does not show.
fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap().to_str().unwrap().trim_start_matches(r"\\?\").into()
}

/// On Windows, this takes Developer Mode or an administrator.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> std::io::Result<()> {
    cfg_select! {
        unix => std::os::unix::fs::symlink(target, link),
        windows => {
            let target: PathBuf = target.as_ref().components().collect();
            match link.as_ref().with_file_name("").join(&target).is_dir() {
                true => std::os::windows::fs::symlink_dir(target, link),
                false => std::os::windows::fs::symlink_file(target, link),
            }
        }
    }
}

/// Every file under a folder.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries.map(ignore::DirEntry::into_path).filter(|path| path.is_file()).collect()
}

/// Seeded prose that no two calls share.
pub fn prose(random: &mut fastrand::Rng, sections: usize) -> String {
    const WORDS: [&str; 16] = [
        "river",
        "engine",
        "invoice",
        "garden",
        "planet",
        "violin",
        "harbour",
        "ladder",
        "the",
        "of",
        "quickly",
        "broken",
        "连接",
        "缓存",
        "load_config",
        "1.4.2",
    ];
    let mut words =
        |count: usize| (0..count).map(|_| WORDS[random.usize(..WORDS.len())]).collect::<Vec<_>>().join(" ");
    (0..sections).map(|_| format!("## {}\n\n{}.\n\n", words(2), words(14))).collect()
}

/// Serves HTTP on loopback until the tests end. `respond` gets the path and the body, and gives
/// the status, the content type and the body. Returns the address.
pub fn serve(
    respond: impl Fn(&str, &str) -> (u16, &'static str, Vec<u8>) + Clone + Send + Sync + 'static,
) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    listener.set_nonblocking(true).unwrap();
    let router = axum::Router::new().fallback(move |uri: axum::http::Uri, body: String| async move {
        let (status, content_type, body) = respond(uri.path(), &body);
        (axum::http::StatusCode::from_u16(status).unwrap(), [("content-type", content_type)], body)
    });
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await
        })
    });
    address
}
