//! The same against a real S3 server, which `.ci/s3` starts and names in the environment.

use super::contention::{race, read_through_publishes_and_kills};
use super::{BILLING, hits, machine, publish, reader_of, share_and_read, write_filler};
use crate::embedding_servers::server_of;
use crate::harness::Run;

fn new_url() -> String {
    let endpoint = std::env::var("AWS_ENDPOINT_URL").unwrap_or_default();
    assert!(endpoint.starts_with("http://127.0.0.1:"), "run this with .ci/s3");
    format!("s3://team/手册 {:x}", fastrand::u64(..))
}

#[test]
#[ignore = "needs an S3 server"]
fn a_snapshot_in_a_bucket_is_searched_and_lends_its_vectors() {
    share_and_read(&new_url());
}

#[test]
#[ignore = "needs an S3 server"]
fn a_table_too_large_to_download_is_queried_in_the_bucket_with_a_key_that_can_only_read() {
    let (url, server) = (new_url(), server_of("toy"));
    let [publisher, reader, clone] = ["publisher", "reader", "reader"].map(|key| {
        let mut machine = machine(&[]);
        machine.set("AWS_ACCESS_KEY_ID", key);
        machine.set("KB_EMBEDDINGS_URL", &server);
        machine.set("KB_RERANKER", "none");
        machine
    });
    let text_of = |file: usize| -> String {
        (file * 1000..(file + 1) * 1000).map(|at| format!("# Part {at}\n\nword{at}\n\n")).collect()
    };
    (0..51).for_each(|file| publisher.write(&format!("{file}.md"), text_of(file)));
    publisher.run(&["index", ".", "--model", "server:toy"]).succeeded();
    publish(&publisher, &url);
    // This one goes into a small layer of its own.
    publisher.write("new.md", "# Part new\n\nwordnew\n");
    publish(&publisher, &url);

    reader.run(&["collection", "add", "docs", &url]).succeeded();
    for (part, mode) in [("7", "vector"), ("50999", "vector"), ("new", "vector"), ("25000", "hybrid")] {
        let run = reader
            .run(&["search", "--json", "--explain", "--mode", mode, &format!("word{part}")])
            .succeeded();
        let hit = &run.json()["hits"][0];
        assert_eq!(hit["title"], format!("Part {part}"), "{run:?}");
        assert!(hit["explain"]["cosine"].as_f64().is_some_and(|cosine| cosine > 0.98), "{run:?}");
    }
    let cached = crate::harness::files_under(&reader.home().join("cache/snapshots-1"));
    assert!(!cached.iter().any(|file| file.to_string_lossy().contains("_indices")), "{cached:?}");

    // Lance queries the table through kb's client, which other programs' variables do not configure.
    let mut search = reader.command(&["search", "--mode=vector", "word7"]);
    search.env("TOKEN", "unrelated").env("ENDPOINT", "http://127.0.0.1:1");
    assert!(!Run::of(search.spawn().unwrap()).succeeded().stderr.contains("cached"));

    clone.write("7.md", text_of(7));
    let report = clone.run(&["index", ".", "--vectors-from", &url, "--json"]).succeeded().json();
    assert_eq!([&report["reused"], &report["embedded"]], [1000, 0]);
}

/// A request of the publisher's for an object, or with `?` for the bucket.
fn curl(name: &str, arguments: &[&str]) -> String {
    let variable = |name| std::env::var(name).unwrap();
    let output = std::process::Command::new("curl")
        .args(["-sf", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user"])
        .arg(format!("publisher:{}", variable("AWS_SECRET_ACCESS_KEY")))
        .arg(format!("{}/team/{name}", variable("AWS_ENDPOINT_URL")))
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

#[test]
#[ignore = "needs an S3 server"]
fn a_bucket_is_mended_loses_a_deleted_file_and_refuses_another_workspace() {
    let prefix = new_url().rsplit(' ').next().unwrap().to_owned();
    let (url, publisher) = (format!("s3://team/{prefix}"), machine(&[("billing.md", BILLING)]));
    let texts = || {
        let listing = curl(&format!("?list-type=2&prefix={prefix}"), &[]);
        let keys = listing.split(['<', '>']).filter(|key| key.ends_with("texts.zip"));
        <[String; 1]>::try_from(Vec::from_iter(keys.map(str::to_owned))).unwrap()[0].clone()
    };
    write_filler(&publisher, 100);
    publisher.run(&["index", ".", "--no-embed"]).succeeded();
    publish(&publisher, &url);
    for harm in [&["-X", "DELETE"][..], &["-X", "PUT"]] {
        curl(&texts(), harm);
        assert_eq!(publish(&publisher, &url)["is_new"], true);
        assert_eq!(hits(&reader_of(&url), "refunds").len(), 1);
    }
    let whole = publish(&publisher, &url);
    assert!(whole["is_new"] == false && whole["downloaded_bytes"].as_u64().unwrap() < 10_000, "{whole}");

    let with_billing = texts();
    std::fs::remove_file(publisher.path("billing.md")).unwrap();
    publish(&publisher, &url);
    assert_ne!(texts(), with_billing);

    let other = machine(&[("recipes.md", "Bread.\n")]);
    other.run(&["index", ".", "--no-embed"]).succeeded();
    other.run(&["publish", &url, "--yes"]).failed_with(&["another workspace's index"]);
}

#[test]
#[ignore = "needs an S3 server"]
fn eight_readers_see_whole_snapshots_through_fifty_publishes_and_twenty_killed_ones() {
    read_through_publishes_and_kills(&new_url(), 8, 50, 20);
}

#[test]
#[ignore = "needs an S3 server"]
fn of_two_publishes_at_once_one_wins_cleanly() {
    race(&new_url(), 8);
}

#[test]
#[ignore = "needs an S3 server"]
fn each_refusal_names_its_cause_and_a_key_that_can_only_read_is_enough_to_search() {
    let (url, mut publisher) = (new_url(), machine(&[("billing.md", BILLING)]));
    publisher.run(&["index", "."]).succeeded();
    publish(&publisher, &url);
    publisher
        .run(&["publish", "s3://absent/docs", "--yes"])
        .failed_with(&["s3://absent/docs", "no such bucket"]);
    publisher.run(&["collection", "add", "x", "s3://team/absent"]).failed_with(&["nothing is published"]);

    publisher.set("AWS_ACCESS_KEY_ID", "reader");
    publisher.write("billing.md", "Changed.\n");
    publisher.run(&["publish", &url, "--yes"]).failed_with(&["access is denied"]);
    publisher.run(&["collection", "add", "docs", &url]).succeeded();
    publisher.run(&["search", "--in", "docs", "--mode=vector", "money back"]).succeeded();

    let mut stranger = machine(&[]);
    stranger.set("AWS_SECRET_ACCESS_KEY", "mistyped");
    let run = stranger.run(&["collection", "add", "docs", &url]).failed_with(&["refuses the credentials"]);
    assert!(!run.stderr.contains("mistyped"));

    // A server that takes the connection and never answers.
    let (mut reader, silent) = (reader_of(&url), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    reader.set("AWS_ENDPOINT_URL", format!("http://{}", silent.local_addr().unwrap()));
    let run = reader.run(&["search", "--json", "refunds"]).succeeded();
    assert!(
        run.stderr.contains("no answer") && run.json()["hits"][0]["snapshot"]["offline"] == true,
        "{run:?}"
    );
    drop(silent);
    reader.run(&["collection", "add", "other", "s3://team/other"]).failed_with(&["cannot reach the server"]);
}
