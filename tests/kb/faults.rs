//! Vectors take hours to make, so no fault costs more of them than it has really destroyed.
//!
//! The ignored tests need `strace` or the right to mount, and `.ci/faults` runs them.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use serde_json::{Value, json};

use crate::harness::{Conversation, PROGRAM, Project, Run, Running, files_under, prose, serve};

/// A workspace whose vectors come from a server that counts the texts that it is sent.
struct Counted {
    project: Project,
    texts: Arc<AtomicUsize>,
}

impl Counted {
    /// With `sections` chunks in the file `steady`, and nothing indexed yet.
    fn new(steady: &str, sections: usize) -> Self {
        let texts = Arc::new(AtomicUsize::new(0));
        let counter = texts.clone();
        let server = serve(move |_, body| {
            let request: Value = serde_json::from_str(body).unwrap();
            let vector = |text: &Value| {
                counter.fetch_add(usize::from(text.as_str().unwrap().contains("steady")), Ordering::SeqCst);
                json!({"embedding": blake3::hash(format!("{} {text}", request["model"]).as_bytes()).as_bytes().map(|byte| i32::from(byte) - 128)})
            };
            let data: Vec<_> = request["input"].as_array().unwrap().iter().map(vector).collect();
            (200, "application/json", json!({"data": data}).to_string().into())
        });
        let section = |number| format!("## Part {number}\n\n{}\n\n", "steady text ".repeat(25));
        let mut project = Project::new(&[(steady, &(0..sections).map(section).collect::<String>())]);
        project.set("KB_EMBEDDINGS_URL", server);
        project.set("KB_RERANKER", "none");
        Self { project, texts }
    }

    fn indexed(steady: &str, sections: usize, sources: &[&str]) -> Self {
        let counted = Self::new(steady, sections);
        counted.project.run(&[&["index", "--model", "server:toy"], sources].concat()).succeeded();
        assert_eq!(counted.texts.swap(0, Ordering::SeqCst), sections);
        counted
    }

    /// Makes the index whole, and says how many of the steady chunks have been embedded a second time.
    fn lost(&self) -> usize {
        let report = self.project.run(&["index", "--json"]).succeeded().json();
        assert_eq!(
            json!([report["model"], report["chunks"]]),
            json!(["server:toy", self.project.status()["embedded"]])
        );
        self.texts.swap(0, Ordering::SeqCst)
    }

    fn files(&self, ending: &str) -> Vec<PathBuf> {
        let files = files_under(&self.project.path(".kb/index")).into_iter();
        files.filter(|file| file.to_string_lossy().ends_with(ending)).collect()
    }

    /// `WRAPPER kb ARGUMENTS`.
    fn wrapped(&self, wrapper: &[&str], arguments: &[&str]) -> Command {
        let mut command = Command::new(wrapper[0]);
        command.args(&wrapper[1..]).arg(PROGRAM).args(arguments).current_dir(self.project.root());
        for (name, value) in self.project.command(&[]).get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `kb ARGUMENTS`, in which these system calls fail as `rule` says, on `path` or else on any file.
    fn failing(&self, calls: &str, rule: &str, path: Option<&str>, arguments: &[&str]) -> Command {
        let (trace, inject) = (format!("--trace={calls}"), format!("--inject={calls}:{rule}"));
        let mut strace = vec!["strace", "--seccomp-bpf", "-fqq", "-o", "/dev/null", &trace, &inject];
        strace.extend(path.into_iter().flat_map(|path| ["-P", path]));
        self.wrapped(&strace, arguments)
    }
}

fn run(mut command: Command) -> Run {
    let run = Run::of(command.spawn().unwrap());
    assert!(!run.stderr.contains(".rs:"), "{run:?}");
    run
}

#[test]
fn flipped_bytes_cost_only_the_vectors_that_they_hit() {
    let counted = Counted::indexed("a.md", 100, &["."]);
    for (ending, most_lost) in [(".lance", 4), (".manifest", 0)] {
        for command in [&["index"][..], &["search", "part"]] {
            for file in counted.files(ending) {
                let mut bytes = std::fs::read(&file).unwrap();
                let at = bytes.len() - if ending == ".lance" { bytes.len() / 2 } else { 16 };
                bytes[at..at + 8].iter_mut().for_each(|byte| *byte = !*byte);
                std::fs::write(&file, bytes).unwrap();
            }
            let run = run(counted.project.command(command)).succeeded();
            assert!(run.stderr.contains("damaged") && counted.lost() <= most_lost, "{ending}: {run:?}");
        }
    }
}

#[test]
fn a_lost_manifest_changes_neither_the_model_nor_its_vectors() {
    let counted = Counted::indexed("a.md", 3, &["."]);
    let (project, manifest) = (&counted.project, ".kb/index/kb-index.json");
    let whole: Value = serde_json::from_str(&project.read(manifest)).unwrap();
    let of_another = project.read(manifest).replace(whole["current"]["id"].as_str().unwrap(), "00000000");
    for contents in [Some(""), Some(&of_another), None] {
        contents.map_or_else(
            || std::fs::remove_file(project.path(manifest)).unwrap(),
            |text| project.write(manifest, text),
        );
        assert!(project.run(&["search", "part"]).succeeded().stderr.contains("damaged"));
        assert_eq!(counted.lost(), 0);
    }

    // With its copy gone too, a model must prove that the vectors are its own, by making one again.
    [manifest, ".kb/index/kb-index.copy"].iter().for_each(|file| project.write(file, ""));
    for command in [&["index"][..], &["index", "--model", "server:other"]] {
        assert!(project.run(command).stderr.contains("lost the name of its model"));
    }
    counted.texts.store(0, Ordering::SeqCst);
    project.run(&["index", "--model", "server:toy"]).succeeded();
    assert_eq!(counted.lost(), 1);
}

#[test]
fn a_source_that_waits_for_trust_is_hidden_and_keeps_its_index() {
    let counted = Counted::indexed("../vault/a.md", 5, &["../vault"]);
    counted.project.run(&["trust", "--revoke"]).succeeded();
    assert_eq!(counted.project.run(&["index", "--json"]).succeeded().json()["removed"], 0);
    assert!(counted.project.find("part").is_empty());
    counted.project.run(&["trust", "--yes"]).succeeded();
    assert_eq!(counted.lost(), 0);
}

#[test]
fn a_rebuild_on_a_full_disk_says_so() {
    // More chunks than tantivy queues, so that its worker dies while they are still being handed over.
    let counted = Counted::new("long.md", 16_000);
    counted.project.write("a.md", "A short note.");
    counted.project.run(&["index", "a.md", "--no-embed"]).succeeded();
    let limited = ["sh", "-c", "trap '' XFSZ; ulimit -f 8; exec \"$0\" \"$@\""];
    run(counted.wrapped(&limited, &["index", "long.md", "--rebuild", "--no-embed"]))
        .failed_with(&["cannot write", "file too large"]);
}

/// `TRIES=2000` makes this the long run.
#[test]
fn a_query_sees_every_write_that_ended_before_it_began() {
    let tries = std::env::var("TRIES").map_or(60, |tries| tries.parse().unwrap());
    let Counted { project, .. } = &Counted::indexed("docs/a.md", 1, &["docs"]);
    project.write("docs/.build/0", "");
    let mut server = Conversation::start(project, &["mcp"]);
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    server.ask(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}));
    server.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    let mut search = |id: usize, query: &str| {
        let call = json!({"name": "search", "arguments": {"query": query}});
        server.ask(json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": call}))["result"]
            .to_string()
    };
    for try_number in 1..=tries {
        // The server is at rest, and then the write's event queues behind those of a build.
        std::thread::sleep(std::time::Duration::from_millis(25));
        search(2 * try_number, "part");
        (0..100).for_each(|file| project.write(&format!("docs/.build/{file}"), ""));
        match try_number % 10 {
            3 => std::fs::remove_dir_all(project.path("docs")).unwrap(),
            7 => [("docs", "away"), ("away", "docs")]
                .iter()
                .for_each(|(from, to)| std::fs::rename(project.path(from), project.path(to)).unwrap()),
            _ => {}
        }
        let (folder, marker) = (try_number / 2, format!("marker{try_number}x"));
        project.write(&format!("docs/{folder}/deep/b.md"), format!("{marker} is here"));
        let shown = search(2 * try_number + 1, &marker);
        assert!(shown.contains(&format!("{marker} is here")), "try {try_number}: {shown}");
    }
}

#[test]
#[ignore = "needs the right to mount"]
fn a_disk_below_a_source_keeps_its_index_while_it_is_unmounted() {
    let counted = Counted::new("../disk/a.md", 5);
    counted.project.write("docs/b.md", "On the main disk.");
    std::fs::create_dir(counted.project.path("docs/disk")).unwrap();
    let mounted = ["unshare", "-rm", "sh", "-c", "mount --bind ../disk docs/disk && exec \"$0\" \"$@\""];
    let index = |flags: &[&str]| {
        run(counted.wrapped(&mounted, &[&["index", "--json"], flags].concat())).succeeded().json()
    };
    assert_eq!(index(&["docs", "--model", "server:toy"])["embedded"], 6);
    assert!(counted.project.run(&["index"]).succeeded().stderr.contains("docs/disk is missing"));
    assert!(counted.project.find("part").is_empty());
    assert_eq!(json!([index(&[])["added"], counted.project.status()["embedded"]]), json!([0, 6]));
    assert_eq!(
        counted.project.run(&["index", "--forget", "docs/disk", "--json"]).succeeded().json()["removed"],
        1
    );
}

#[test]
#[ignore = "needs strace"]
fn an_error_of_the_disk_costs_no_vector() {
    let counted = Counted::indexed("docs/deep/a.md", 40, &["docs"]);
    let reads = "openat,openat2,read,pread64,getdents64";
    for ending in [".lance", ".manifest", "_versions", "meta.json", "kb-index.json", "docs/deep", "a.md"] {
        for rule in ["error=EIO", "error=EIO:when=1"] {
            let mut places = files_under(&counted.project.root());
            places.extend(places.clone().iter().map(|file| file.parent().unwrap().to_owned()));
            let path = places.iter().find(|path| path.to_string_lossy().ends_with(ending)).unwrap();
            counted.project.write("docs/deep/a.md", counted.project.read("docs/deep/a.md"));
            let run = run(counted.failing(reads, rule, path.to_str(), &["index"]));
            assert!(!run.stderr.contains("damaged") && counted.lost() == 0, "{ending}, {rule}: {run:?}");
            assert!(
                rule.contains("when") || run.stderr.to_lowercase().contains("input/output error"),
                "{ending}: {run:?}"
            );
        }
    }
}

/// `KILLS=1000` makes this the long run.
#[test]
#[ignore = "needs strace"]
fn kills_among_errors_of_the_disk_lose_nothing() {
    const CALLS: [&str; 9] =
        ["openat", "openat2", "read", "pread64", "getdents64", "statx", "write", "fsync", "/^(rename|link)"];
    let kills = std::env::var("KILLS").map_or(30, |kills| kills.parse().unwrap());
    let (counted, mut random) = (Counted::indexed("a.md", 40, &["."]), fastrand::Rng::with_seed(7));
    let (project, mut errors) = (&counted.project, 0);
    project.write("0.md", prose(&mut random, 9));
    let started = Instant::now();
    project.run(&["index"]).succeeded();
    let (mut whole_run, mut killed, mut round) = (started.elapsed(), 0, 0);
    while killed < kills {
        round += 1;
        let (file, marker) = (format!("{}.md", round % 2), format!("marker{round}x"));
        project.write(&file, prose(&mut random, 9) + &marker);
        let arguments = if round % 25 == 0 { &["index", "--rebuild"][..] } else { &["index"] };
        let rule = format!("error=EIO:when={}+{}", random.u8(1..30), random.u8(1..30));
        let mut command = match random.bool() {
            true => counted.failing(CALLS[random.usize(..CALLS.len())], &rule, None, arguments),
            false => project.command(arguments),
        };
        let is_injected = command.get_program() == "strace";
        let mut running = Running(command.process_group(0).spawn().unwrap());
        std::thread::sleep(whole_run.mul_f64(random.f64()));
        // The moments of the kills keep to the length of a run, however busy the machine is.
        if running.0.try_wait().unwrap().is_none() {
            // SAFETY: this only sends a signal, to a group whose leader is a child that is not reaped yet.
            unsafe { libc::killpg(running.0.id() as i32, libc::SIGKILL) };
            (killed, errors, whole_run) =
                (killed + 1, errors + usize::from(is_injected), whole_run.mul_f64(1.01));
        } else {
            whole_run = whole_run.mul_f64(0.97);
        }
        drop(running);

        assert_eq!(project.find(&marker), [file], "round {round}");
        let run = project.run(&["status", "a.md", "--json"]).succeeded();
        let embedded =
            run.json()["chunks"].as_array().unwrap().iter().filter(|chunk| chunk["embedded"] == true).count();
        assert!(embedded == 40 && run.stderr.is_empty(), "round {round}, {rule}: {run:?}");
    }
    counted.lost();
    println!("{killed} kills in {round} runs, {errors} of them under injected errors");
}
