//! How well the check tells faithful claims from faulty ones, and that no reply can misplace a quote.

use serde_json::{Value, json};

use crate::harness::Project;
use crate::scripted::{Scripted, Sent, Turn};

const SOURCES: [(&str, &str); 6] = [
    ("billing.md", include_str!("sources/billing.md")),
    ("database.md", include_str!("sources/database.md")),
    ("history.md", include_str!("sources/history.md")),
    ("retry.py", include_str!("sources/retry.py")),
    ("假期.md", include_str!("sources/假期.md")),
    ("部署.md", include_str!("sources/部署.md")),
];
/// It has a word of each source, so all of them are evidence.
const QUESTION: &str = "refunds backups bridge attempts 年假 网关";

/// Asks once for each reply, which is given again when a repair is asked for.
fn answers(
    project: &Project,
    count: usize,
    reply: impl Fn(usize, &Sent) -> String + Send + Sync + 'static,
) -> Vec<Value> {
    let llm = Scripted::answering(move |sent| {
        let conversation = sent.conversation();
        let number = conversation.split_once(" case#").and_then(|(_, rest)| rest.lines().next());
        Turn::text(reply(number.unwrap().parse().unwrap(), sent))
    });
    let questions: String = (0..count).map(|number| format!("{QUESTION} case#{number}\n")).collect();
    let flags = ["ask", "--batch", "--llm", "openai/scripted", "--base-url", &llm.url()];
    project.run_with_input(&flags, &questions).succeeded().json_lines()
}

/// The marker of a file's passage.
fn marker(sent: &Sent, file: &str) -> String {
    let prompt = sent.conversation();
    let heading = prompt.lines().find(|line| line.ends_with(&format!("] {file}"))).unwrap();
    heading.split_inclusive(']').next().unwrap().to_owned()
}

/// The label, the file or marker that is cited, words of the cited sentence, and the claim.
fn cases() -> impl Iterator<Item = [&'static str; 4]> {
    let lines = include_str!("labels.tsv").lines().skip(1);
    lines.map(|line| line.split('\t').collect::<Vec<_>>().try_into().unwrap())
}

#[test]
fn faulty_claims_are_rejected_and_faithful_ones_kept() {
    let cases: Vec<_> = cases().filter(|[_, _, words, _]| *words != "-").collect();
    let lines: String = cases
        .iter()
        .map(|[_, file, _, claim]| format!("{}\n", json!({"text": claim, "sources": [file]})))
        .collect();
    let replies =
        Project::new(&SOURCES).run_with_input(&["verify", "--batch"], &lines).succeeded().json_lines();

    // For the faulty and the faithful: how many were judged rightly, and how many there are.
    let mut counts = [(0, 0); 2];
    for ([label, _, words, _], reply) in cases.iter().zip(&replies) {
        let (is_faithful, is_kept) = (*label == "faithful", reply["status"] == "supported");
        let is_right = if is_faithful {
            is_kept && reply["claims"][0]["citations"].to_string().contains(words)
        } else {
            !is_kept
        };
        if !is_right {
            println!("{label}: {}", reply["claims"]);
        }
        let (right, all) = &mut counts[usize::from(is_faithful)];
        (*right, *all) = (*right + usize::from(is_right), *all + 1);
    }
    let [(rejected, faulty), (kept, faithful)] = counts;
    println!("rejected {rejected} of {faulty}, kept {kept} of {faithful}");
    assert!(faulty >= 40 && rejected * 100 >= faulty * 95);
    assert!(faithful >= 40 && kept * 100 >= faithful * 90);
}

#[test]
fn a_claim_that_cites_no_source_is_rejected() {
    let cases = cases().filter(|[_, _, words, _]| *words == "-");
    let claims: Vec<_> =
        cases.map(|[_, marker, _, claim]| format!("{claim} {}", marker.trim_matches('-'))).collect();
    // Two of them say the same, and are listed once.
    let (count, reply) = (claims.len() - 1, claims.join("\n\n"));
    let answer = &answers(&Project::indexed_by_keyword(&SOURCES), 1, move |_, _| reply.clone())[0];
    assert_eq!((&answer["mode"], answer["rejected"].as_array().unwrap().len()), (&json!("quoted"), count));
}

#[test]
fn whatever_the_model_writes_every_quote_is_at_its_lines() {
    const NOISE: [&str; 20] = [
        " [1]", "[2]", " [3.1]", " [4.2]", " [5, 6]", "【2】", " [99]", "[", "]", "`", "\n```\n", "\n- ",
        "\n\n", "\n| ", ":", "。", ". ", "🦀", "\"", "\r\n",
    ];
    let project = Project::new(&[]);
    SOURCES.iter().for_each(|(path, text)| project.write(path, text.replace('\n', "\r\n")));
    project.run(&["index", ".", "--no-embed"]).succeeded();

    let answers = answers(&project, 30, |seed, sent| {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        // One claim that holds spares each case the search for quotes.
        let mut reply = format!("We do not accept cheques. {}\n", marker(sent, SOURCES[0].0));
        for _ in 0..random.usize(1..8) {
            let (file, text) = SOURCES[random.usize(..SOURCES.len())];
            reply.extend(text.chars().skip(random.usize(..120)).take(random.usize(..60)));
            reply.extend((0..random.usize(..3)).map(|_| NOISE[random.usize(..NOISE.len())]));
            if random.bool() {
                reply += &format!(" {}\n", marker(sent, file));
            }
        }
        reply
    });

    assert!(answers.iter().filter(|answer| answer["citations"][1].is_object()).count() > 10);
    for answer in answers {
        for (citation, id) in answer["citations"].as_array().unwrap().iter().zip(1..) {
            project.assert_in_place(citation, "quote");
            assert_eq!(citation["id"], id);
            assert!(answer["answer"].as_str().unwrap().contains(&format!("[{id}]")), "{answer}");
        }
    }
}
