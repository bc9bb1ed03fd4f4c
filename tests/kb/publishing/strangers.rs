//! A snapshot is somebody else's data: it may be newer, damaged, or made to mislead.

use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{BILLING, hits, machine, publish, reader_of, share_of};
use crate::harness::{Project, files_under, symlink};

struct Share {
    publisher: Project,
    url: String,
    manifest: Value,
}

impl Share {
    fn new(flags: &[&str]) -> Self {
        let publisher = machine(&[("billing.md", BILLING)]);
        publisher.run(&[&["index", "."], flags].concat()).succeeded();
        let url = share_of(&publisher);
        publish(&publisher, &url);
        let manifest = publisher.read(&format!("{url}/kb-snapshots/00000001.json")).parse().unwrap();
        Self { publisher, url, manifest }
    }

    /// Publishes the first snapshot again as the second, with one value changed.
    fn forge(&self, pointer: &str, value: Value) {
        let mut manifest = self.manifest.clone();
        *manifest.pointer_mut(pointer).unwrap() = value;
        self.publisher.write(&format!("{}/kb-snapshots/00000002.json", self.url), manifest.to_string());
    }

    fn layer(&self) -> PathBuf {
        format!("{}/kb-layers/{}", self.url, self.manifest["layers"][0]["id"].as_str().unwrap()).into()
    }

    fn keywords(&self) -> PathBuf {
        self.layer().join("keywords.zip")
    }

    #[track_caller]
    fn is_refused(&self, words: &[&str]) {
        let reader = machine(&[]);
        reader.run(&["collection", "add", "docs", &self.url]).failed_with(words);
        assert_eq!(reader.run(&["collection", "list", "--json"]).json()["collections"], json!([]));
    }
}

#[test]
fn a_newer_format_is_refused_by_readers_and_publishers_and_the_cached_snapshot_answers() {
    let share = Share::new(&["--no-embed"]);
    let reader = reader_of(&share.url);
    share.forge("/format", 2.into());
    share.is_refused(&["format 2", "upgrade kb"]);
    share.publisher.run(&["publish", &share.url, "--yes"]).failed_with(&["upgrade kb"]);
    let run = reader.run(&["search", "--mode=keyword", "refunds"]).succeeded();
    assert!(run.stderr.contains("cached snapshot 1") && run.stderr.contains("upgrade kb"), "{run:?}");
}

#[test]
fn it_names_no_path_or_model_of_its_own_choosing() {
    let share = Share::new(&[]);
    for (pointer, value) in [
        ("/layers/0/id", json!("../../../../etc")),
        ("/model/name", json!({"folder": "/opt/model"})),
        ("/model/name", json!({"hub": "../../x"})),
        ("/layers", json!(vec![&share.manifest["layers"][0]; 65])),
        ("/time", json!("\u{1b}]0;title\u{7}")),
    ] {
        share.forge(pointer, value);
        share.is_refused(&["not one that kb wrote"]);
    }
    share.forge("/model/name", json!({"hub": "stranger/model"}));
    let run = reader_of(&share.url).run(&["search", "refunds", "--no-rerank"]).succeeded();
    assert!(
        run.stderr.contains("keyword only") && run.stderr.contains("kb models fetch stranger/model"),
        "{run:?}"
    );
    machine(&[("a.md", BILLING)])
        .run(&["index", ".", "--vectors-from", &share.url])
        .failed_with(&["--model stranger/model"]);
}

#[test]
fn an_archive_cannot_differ_from_what_was_published_or_name_a_path_outside_itself() {
    let share = Share::new(&["--no-embed"]);
    let genuine = std::fs::read(share.keywords()).unwrap();
    std::fs::write(share.keywords(), &genuine[1..]).unwrap();
    share.is_refused(&["keywords.zip is damaged"]);

    let repack = |change: &dyn Fn(String, Vec<u8>) -> (String, Vec<u8>)| {
        let mut archive = zip::ZipArchive::new(std::io::Cursor::new(&genuine)).unwrap();
        let mut forged = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for index in 0..archive.len() {
            let (mut entry, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
            std::io::copy(&mut entry, &mut bytes).unwrap();
            let (name, bytes) = change(entry.enclosed_name().unwrap().to_str().unwrap().to_owned(), bytes);
            forged
                .start_file(
                    name,
                    zip::write::SimpleFileOptions::default()
                        .compression_method(zip::CompressionMethod::Stored),
                )
                .unwrap();
            forged.write_all(&bytes).unwrap();
        }
        let forged = forged.finish().unwrap().into_inner();
        std::fs::write(share.keywords(), &forged).unwrap();
        share.forge(
            "/layers/0/keywords",
            json!({"bytes": forged.len(), "blake3": blake3::hash(&forged).to_string()}),
        );
    };
    repack(&|name, bytes| (name, bytes));
    assert_eq!(hits(&reader_of(&share.url), "refunds").len(), 1);
    repack(&|name, bytes| match name.starts_with("catalog-") {
        true => {
            let mut catalog: Value = serde_json::from_slice(&bytes).unwrap();
            catalog["files"][0]["chunker"] = 1000.into();
            (name, catalog.to_string().into_bytes())
        }
        false => (name, bytes),
    });
    let run = reader_of(&share.url).run(&["search", "--mode=keyword", "refunds"]).succeeded();
    assert!(run.stderr.contains("a newer kb published it"), "{run:?}");
    repack(&|name, bytes| (format!("../../{name}"), bytes));
    share.is_refused(&["a path outside itself"]);
    repack(&|name, bytes| if name.ends_with(".idx") { (name, vec![7; bytes.len()]) } else { (name, bytes) });
    share.is_refused(&["the snapshot cannot be read"]);
}

#[test]
fn a_table_on_a_share_is_queried_in_place_unless_it_holds_a_link() {
    let share = Share::new(&[]);
    let (table, elsewhere) = (share.layer().join("vectors.lance"), share.publisher.home().join("elsewhere"));
    let archive = std::fs::File::open(share.layer().join("vectors.zip")).unwrap();
    zip::ZipArchive::new(archive).unwrap().extract(&table).unwrap();
    share.forge("/layers/0/vectors", json!("in_place"));
    let (reader, search) = (reader_of(&share.url), ["search", "--mode=vector", "getting my money back"]);
    assert!(reader.run(&search).succeeded().stdout.contains("docs://billing.md"));

    std::fs::rename(table.join("data"), &elsewhere).unwrap();
    symlink(&elsewhere, table.join("data")).unwrap();
    reader.run(&search).failed_with(&["is a link"]);
}

#[test]
fn a_snapshot_that_cannot_be_read_leaves_the_cached_one_whole_and_a_damaged_cache_is_fetched_again() {
    let share = Share::new(&[]);
    let (reader, layer) = (reader_of(&share.url), &share.manifest["layers"][0]);
    let cached = files_under(&reader.home().join("cache/snapshots-1"));
    std::fs::write(cached.iter().find(|file| file.ends_with("texts.zip")).unwrap(), "damaged").unwrap();
    assert_eq!(hits(&reader, "refunds")[0]["snapshot"].get("offline"), None);
    std::fs::remove_file(cached.iter().find(|file| file.extension() == Some("lance".as_ref())).unwrap())
        .unwrap();
    reader.run(&["search", "--mode=vector", "getting my money back"]).succeeded();

    share.forge("/layers", json!([layer, layer]));
    std::fs::remove_file(share.keywords()).unwrap();
    let run = reader.run(&["search", "--mode=keyword", "refunds"]).succeeded();
    assert!(run.stderr.contains("cached snapshot 1") && run.stderr.contains("a file twice"), "{run:?}");
    share.is_refused(&["keywords.zip is missing"]);
}
