//! A snapshot holds no credential.

use std::io::Read;

use super::*;
use crate::agent::{assert_has, assert_lacks};
use crate::masking::{MASK, PASSWORD, TOKEN, runbook};

/// Everything in the share, unpacked.
fn all_in(share: &str) -> String {
    let mut bytes = Vec::new();
    for file in files_under(Path::new(share)) {
        match zip::ZipArchive::new(std::fs::File::open(&file).unwrap()) {
            Ok(mut zip) => {
                (0..zip.len()).for_each(|at| drop(zip.by_index(at).unwrap().read_to_end(&mut bytes)))
            }
            Err(_) => bytes.extend(std::fs::read(file).unwrap()),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[test]
fn readers_get_masks_on_the_same_lines_and_rows_with_vectors_of_their_own() {
    let rows = format!("service,address\nshop,redis://:{PASSWORD}@a\nmail,ghp_{TOKEN}\nwiki,nowhere\n");
    let publisher = machine(&[("runbook.md", &runbook()), ("services.csv", &rows)]);
    publisher.run(&["index", "."]).succeeded();
    let share = share_of(&publisher);
    let said = publisher.run(&["publish", &share, "--yes"]).succeeded().stderr;
    assert_has(
        &said,
        &["masked 2 credentials for the snapshot, in runbook.md:3, runbook.md:5, services.csv:2"],
    );
    assert_lacks(&all_in(&share), &[PASSWORD, TOKEN]);

    let reader = reader_of(&share);
    let by_meaning = reader.run(&["search", "--json", "--mode=vector", "where is the database"]).json();
    assert_has(by_meaning["hits"][0]["text"].as_str().unwrap(), &[&format!("shop:{MASK}@")]);
    let verdict = reader.run(&["verify", "--json", "Backups are kept for 30 days."]).succeeded().json();
    assert_eq!(verdict["claims"][0]["citations"][0]["start_line"], 7);
    let verdict = reader.run(&["verify", "--json", "The address of the wiki is nowhere."]).json();
    assert_eq!(verdict["claims"][0]["citations"][0]["row"], 4);
    assert!(hits(&reader, PASSWORD).is_empty());

    // Not even a digest tells one password from another.
    publisher.write("runbook.md", runbook().replace(PASSWORD, "mandarine7"));
    publisher.run(&["index"]).succeeded();
    assert_eq!(publish(&publisher, &share)["is_new"], false);

    publisher.write("kb.toml", "unmasked = [\"runbook.md\"]");
    publish(&publisher, &share);
    assert_eq!(hits(&reader, "mandarine7").len(), 1);
    assert!(hits(&reader, PASSWORD).is_empty());
}
