//! Mail: its encodings, its header as filters, the history that it quotes, and its attachments.

use std::io::{Cursor, Write};

use serde_json::{Value, json};

use crate::formats::fixture;
use crate::harness::Project;
use crate::other_formats::{text_of, zipped};

const HEADER: &str =
    "From: Ada Byron <ada@example.com>\nTo: team@example.com\nDate: Tue, 3 Mar 2026 23:30:00 -0500\n";

fn message(subject: &str, body: &str) -> String {
    format!("{HEADER}Subject: {subject}\n\n{body}\n")
}

/// Each file is in quoted-printable, with every byte spelled out.
fn with_files(files: &[(&str, &[u8])]) -> String {
    let part = |(name, bytes): &(&str, &[u8])| {
        let line = |bytes: &[u8]| bytes.iter().map(|byte| format!("={byte:02X}")).collect::<String>();
        format!(
            "--cut\nContent-Type: application/octet-stream; name=\"{name}\"\n\
             Content-Transfer-Encoding: quoted-printable\n\n{}\n",
            Vec::from_iter(bytes.chunks(24).map(line)).join("=\n")
        )
    };
    let parts: String = files.iter().map(part).collect();
    format!(
        "{HEADER}Subject: Papers\nContent-Type: multipart/mixed; boundary=cut\n\n--cut\n\nSee within.\n{parts}--cut--\n"
    )
}

fn keyword_hits(project: &Project, query: &str, flags: &[&str]) -> Vec<Value> {
    project.search(query, &[&["--mode", "keyword"], flags].concat())
}

#[test]
fn a_message_is_decoded_wherever_it_is_kept() {
    let latin = format!(
        "{HEADER}Subject: =?utf-8?Q?D=C3=A9jeuner?=\nContent-Type: text/plain; charset=iso-8859-15\n\
         Content-Transfer-Encoding: quoted-printable\n\nLunch costs 45 =A4 a gu=\nest.\n"
    );
    let paths = ["a.eml", "box/cur/1772598600.M1.host.org:2,S", "box/.Sent/new/1772598600.M2.host.org"];
    let project = Project::new(&[("box/new/README", "Empty."), ("box/.Sent/cur/README", "Empty.")]);
    paths.iter().for_each(|path| project.write(path, latin.replace('\n', "\r\n")));
    project.write("Inbox", format!("From - Tue Mar  3 23:30:00 2026\n{latin}"));
    project.write("mac.eml", latin.replace('\n', "\r"));
    project.write("b.emlx", format!("{}\n{latin}<plist/>", latin.len()));
    project.run(&["index", "--no-embed"]).succeeded();
    for path in paths.into_iter().chain(["Inbox", "mac.eml", "b.emlx"]) {
        assert_eq!(
            text_of(&project, path),
            "Subject: Déjeuner\nFrom: Ada Byron <ada@example.com>\nTo: team@example.com\n\
             Date: 2026-03-03 23:30:00-05:00\n\nLunch costs 45 € a guest.",
            "{path}"
        );
    }
}

#[test]
fn a_message_that_is_cut_short_or_encrypted_is_reported() {
    let whole = with_files(&[("a.txt", b"The mooring is paid.")]);
    let locked = format!("Content-Type: application/pkcs7-mime\n{}", message("Sealed", "MIAGCSqG"));
    let project = Project::new(&[("cut.eml", whole.trim_end_matches("--cut--\n")), ("locked.eml", &locked)]);
    let told = project.run(&["index", "--no-embed"]).succeeded().stderr;
    assert!(
        told.contains("\"Papers\", which is damaged") && told.contains("\"Sealed\", which is encrypted"),
        "{told}"
    );
    assert_eq!([project.find("mooring"), project.find("sealed")], [["cut.eml"], ["locked.eml"]]);
}

#[test]
fn html_is_read_where_it_says_more_than_the_plain_form() {
    let both = |plain: &str, html: &str| {
        format!(
            "{HEADER}Content-Type: multipart/alternative; boundary=cut\n\n--cut\n\n{plain}\n\
             --cut\nContent-Type: text/html\n\n<html><head><title>Mailer</title></head><body>{html}\n--cut--\n"
        )
    };
    let project = Project::indexed_by_keyword(&[
        ("struck.eml", &both("The fee is 900 700.", "The fee is <s>900</s> 700.")),
        ("stub.eml", &both("See HTML.", "<p>The ferry leaves at nine from the north quay.</p>")),
    ]);
    assert!(text_of(&project, "struck.eml").contains("~~900~~"));
    assert!(text_of(&project, "stub.eml").ends_with("\n\nThe ferry leaves at nine from the north quay."));
    assert!(project.find("mailer").is_empty());
}

#[test]
fn filters_and_lists_go_by_each_message_of_a_mailbox() {
    let entry = |from: &str, day: &str, subject: &str, body: &str| {
        format!(
            "From x Thu Jan  1 00:00:00 2026\nFrom: {from}\nCc: eve@firm.example\nDate: {day} 2026 10:00 +0000\nSubject: {subject}\n\n{body}\n\n"
        )
    };
    let long =
        format!("{}\nThe budget is in the last paragraph.", "Nothing of note was said here.\n\n".repeat(80));
    let mbox = entry(
        "Ada <ada@example.com>",
        "5 Jan",
        "Budget",
        "The budget is 10.\n\nFrom now on it is fixed.\n>From May too.",
    ) + &entry("Bob <bob@firm.example>", "9 Mar", "Re: Budget", &long)
        + &entry("Ada <ada@example.com>", "2 Feb", "Lunch", "No budget for lunch.");
    let project = Project::indexed(&[
        ("all.mbox", &mbox),
        ("note.md", "---\nfrom: Ada\ndate: 2026-02-20\n---\nA budget."),
    ]);
    assert!(text_of(&project, "all.mbox").contains("From now on it is fixed.\nFrom May too."));
    for (flags, expected) in [
        ("--where from=bob@firm.example", vec![2]),
        ("--where from=firm.example", vec![2]),
        ("--where from=ada", vec![0, 1, 3]),
        ("--where subject=budget", vec![1, 2]),
        ("--where cc=eve@firm.example --until 2026-02-28", vec![1, 3]),
        ("--since 2026-02-01", vec![0, 2, 3]),
        ("--where from=ada --since 2026-03-01", vec![]),
    ] {
        for (query, mode) in [("budget", "keyword"), ("budget", "hybrid"), ("", "keyword")] {
            let hits =
                project.search(query, &[&["--mode", mode][..], &Vec::from_iter(flags.split(' '))].concat());
            let mut messages: Vec<_> = hits.iter().map(|hit| hit["message"].as_u64().unwrap_or(0)).collect();
            messages.sort_unstable();
            messages.dedup();
            assert_eq!(messages, expected, "{query:?} {mode} {flags}");
        }
    }
    let listed = project.search("", &["-g", "*.mbox"]);
    let listed = Value::from_iter(listed.iter().map(|hit| json!([hit["title"], hit["date"]])));
    assert_eq!(
        listed,
        json!([["Re: Budget", "2026-03-09"], ["Lunch", "2026-02-02"], ["Budget", "2026-01-05"]])
    );
    let late = keyword_hits(&project, "last paragraph", &["--where", "from=bob"]);
    assert!(late[0]["text"].as_str().unwrap().ends_with("in the last paragraph."), "{late:?}");
    assert_eq!(keyword_hits(&project, "budget in January 2026", &[])[0]["message"], 1);
}

#[test]
fn quoted_history_can_be_found_but_does_not_answer() {
    let (new, old) = ("The price of a seat is now 38 euros.", "The price of a seat is 42 euros.");
    let header = "From: Bob\nSent: Monday\nTo: Ada\nSubject: Offer";
    let replies = [
        format!("{new}\n\nOn Mon, 2 Mar 2026, Bob\n<bob@example.com> wrote:\n> {old}"),
        format!("Bob wrote:\n> {old}\n{new}"),
        format!("{new}\n\n-----Original Message-----\n{header}\n\n{old}"),
        format!("{new}\n________________\n{header}\n\n{old}"),
        format!("{new}\n\nOn Monday, 2 March, Bob <bob@example.com> wrote:\n\n{old}"),
        format!("{new}\n\n发件人: Bob\n主题: Offer\n\n{old}"),
    ];
    let project = Project::new(&[]);
    for (at, reply) in replies.iter().enumerate() {
        project.write(&format!("{at}.eml"), message("Re: Offer", reply));
    }
    let html = |body: String| format!("Content-Type: text/html\n{}", message("Re: Offer", &body));
    project
        .write("6.eml", html(format!("<div>{new}</div><div>Bob wrote:</div><blockquote>{old}</blockquote>")));
    project.write(
        "7.eml",
        html(format!("<p>{new}</p><hr><b>From:</b> Bob<br><b>Subject:</b> Offer<p>{old}</p>")),
    );
    project.run(&["index", "."]).succeeded();
    assert_eq!(keyword_hits(&project, "42", &[]).len(), 8);
    let questions = "What is the price of a seat?\n";
    for at in 0..8 {
        let answer =
            project.run_with_input(&["ask", "--batch", "-g", &format!("{at}.eml")], questions).json();
        let quotes =
            Value::from_iter(answer["citations"].as_array().unwrap().iter().map(|one| one["quote"].clone()));
        assert!(quotes[0] == new && !quotes.to_string().contains("42"), "{at}: {answer}");
    }
}

#[test]
fn history_starts_where_each_program_says_that_it_does() {
    let openings = [
        "At 2026-03-02 09:00:00, \"Bob\" <bob@example.com> wrote:",
        "---- On Mon, 02 Mar 2026 09:00:00 +0100 Bob <bob@example.com> wrote ---",
        "------------------&nbsp;原始邮件&nbsp;------------------",
        "发件人：Bob\n主\u{3000}题：报价",
        "Från: Bob\nÄmne: Offert",
        "보낸 사람: Bob\n제목: 견적",
    ];
    let project = Project::new(&[]);
    for (at, opening) in openings.iter().enumerate() {
        project.write(&format!("{at}.eml"), message("Re: Offer", &format!("New.\n\n{opening}\n\nOld.")));
    }
    project.write("tagged.eml", message("[EXTERNAL] FW: Offer", "FYI\n\nFrom: Bob\nSubject: Offer\n\nNew."));
    let indented = "Terms:<blockquote style='margin:0 0 0 40px;border:none'>New.</blockquote>";
    project.write("indented.eml", format!("Content-Type: text/html\n{}", message("Offer", indented)));
    project.run(&["index", "--no-embed"]).succeeded();
    for text in (0..openings.len()).map(|at| text_of(&project, &format!("{at}.eml"))) {
        assert!(text.contains("\nNew.\n") && text.ends_with("\n> Old."), "{text}");
    }
    for text in ["tagged.eml", "indented.eml"].map(|path| text_of(&project, path)) {
        assert!(text.ends_with("\nNew."), "{text}");
    }
}

#[test]
fn a_subject_may_be_bare_bytes_or_split_within_a_character() {
    let subjects: [&[u8]; 5] = [
        b"\xB1\xA8\xBC\xDB",
        b"=?gb2312?B?sQ==?=\n =?gb2312?B?qLzb?=",
        b"=?gbk?Q?=B1?= =?GBK?q?=A8=BC=DB?=",
        b"=?gbk?Q?\xB1\xA8\xBC\xDB?=",
        b"\xE6\x8A\xA5\xE4\xBB\xB7\nX-Server: \xBA\xC3",
    ];
    for subject in subjects {
        let project = Project::new(&[]);
        project.write(
            "a.eml",
            [b"Subject: ", subject, b"\nContent-Type: text/plain; charset=GB2312\n\n\xBA\xC3"].concat(),
        );
        project.run(&["index", "--no-embed"]).succeeded();
        assert_eq!(text_of(&project, "a.eml"), "Subject: 报价\n\n好");
    }
}

#[test]
fn what_is_forwarded_stands_apart_from_the_history_in_it() {
    let inner = "From: Bob\nSubject: Re: Keys\n\nThe gate code is 7731.\n\nEve wrote:\n> What is the cipher?";
    let quoted: String = inner.lines().map(|line| format!("> {line}\n")).collect();
    let project = Project::indexed_by_keyword(&[
        ("gmail.eml", &message("Keys", &format!("FYI\n\n---------- Forwarded message ---------\n{inner}"))),
        ("outlook.eml", &message("FW: Keys", &format!("FYI\n\n{inner}"))),
        ("apple.eml", &message("Fwd: Keys", &format!("FYI\n\nBegin forwarded message:\n\n{quoted}"))),
        ("attached.eml", &with_files(&[("keys.eml", inner.as_bytes())])),
        ("trip.eml", &message("Trip", "From: Leeds\nTo: York\nDate: Friday\n\nTake the express.")),
    ]);
    for (query, title) in [("7731", "Forwarded message"), ("cipher", "Quoted history")] {
        let hits = keyword_hits(&project, query, &[]);
        assert_eq!(
            hits.iter().filter(|hit| hit["title"].as_str().unwrap().ends_with(title)).count(),
            4,
            "{hits:?}"
        );
    }
    assert_eq!(keyword_hits(&project, "express", &[])[0]["title"], "Trip");
    assert!(keyword_hits(&project, "7731", &["--where", "from=bob"]).is_empty());
}

#[test]
fn attachments_are_read_as_files_and_what_is_not_is_reported() {
    let archive =
        zipped(&[("costs/q1.csv", "Item,Cost\nRope,12\nAnchor,340\n"), (".env", "PASSWORD=tangerine")]);
    let mail = with_files(&[
        ("guide.pdf", &fixture("libreoffice.pdf")),
        ("deck.pptx", &fixture("python-pptx.pptx")),
        ("book.xlsx", &fixture("openpyxl.xlsx")),
        ("costs.zip", &archive),
        ("cut.docx", &fixture("pandoc.docx")[..3000]),
        ("song.mp3", b"ID3\0\0"),
    ]);
    let project = Project::new(&[("a.eml", &mail)]);
    let told = project.run(&["index", "--no-embed"]).succeeded().stderr;
    for loss in
        ["\"costs.zip/.env\", which is named as a secret", "\"cut.docx\", which cannot", "is a recording"]
    {
        assert!(told.contains(loss), "{told}");
    }
    let place = |query, field: &str| {
        let hit = &keyword_hits(&project, query, &["--where", "from=ada byron"])[0];
        json!([hit["attachment"], hit[field]])
    };
    assert_eq!(place("大潮", "page"), json!(["guide.pdf", 2]));
    assert_eq!(place("birch", "slide"), json!(["deck.pptx", 3]));
    assert_eq!(
        place("anchor", "title"),
        json!(["costs.zip/costs/q1.csv", "Papers > costs.zip/costs/q1.csv"])
    );
    let row = 1 + text_of(&project, "a.eml").lines().position(|line| line.starts_with("Anchor")).unwrap();
    assert_eq!(project.run(&["read", "--json", &format!("a.eml:{row}")]).json()["row"], 3);
    project.write("book.xlsx", fixture("openpyxl.xlsx"));
    let last_row = |path: &str| {
        let last = text_of(&project, "book.xlsx").lines().last().unwrap().to_owned();
        let line = 1 + text_of(&project, path).lines().position(|line| line == last).unwrap();
        let place = project.run(&["read", "--json", &format!("{path}:{line}")]).json();
        (place["sheet"].as_str().unwrap().to_owned(), place["row"].as_u64().unwrap())
    };
    assert_eq!(last_row("a.eml"), last_row("book.xlsx"));
    assert!(project.find("tangerine").is_empty());
}

#[test]
fn nesting_and_archives_meet_their_limits_and_cost_no_other_message() {
    let nested = |depth| {
        format!("{HEADER}{}Subject: Core\n\nkernel", "Content-Type: message/rfc822\n\n".repeat(depth))
    };
    let names: Vec<_> = (0..1001).map(|at| format!("{at}.txt")).collect();
    let crowd = zipped(&Vec::from_iter(names.iter().map(|name| (&**name, "crowd"))));
    let messages =
        [nested(9), nested(200_000), with_files(&[("crowd.zip", &crowd)]), message("Last", "survivor")];
    let mbox: String =
        messages.iter().map(|one| format!("From x Thu Jan  1 00:00:00 2026\n{one}\n\n")).collect();
    let project = Project::new(&[("all.mbox", &mbox), ("shallow.eml", &nested(8))]);
    let told = project.run(&["index", "--no-embed"]).succeeded().stderr;
    assert!(
        told.contains("more than 8 messages or archives") && told.contains("limit of 1000 files"),
        "{told}"
    );
    assert_eq!([project.find("kernel"), project.find("survivor")], [["shallow.eml"], ["all.mbox"]]);
}

#[test]
fn an_outlook_message_has_its_people_its_time_and_its_files() {
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    let mut put = |path: String, bytes: Vec<u8>| {
        file.create_storage_all(std::path::Path::new(&path).parent().unwrap()).unwrap();
        file.create_stream(path).unwrap().write_all(&bytes).unwrap();
    };
    let (copied, attached) = ("/__recip_version1.0_#00000000", "/__attach_version1.0_#00000000");
    for (folder, id, text) in [
        ("", "0037", "Überfahrt"),
        ("", "0C1A", "Ada Byron"),
        ("", "0C1F", "/o=Firm/cn=ada"),
        ("", "5D01", "ada@example.com"),
        (copied, "39FE", "eve@example.com"),
        (attached, "3707", "times.txt"),
    ] {
        put(
            format!("{folder}/__substg1.0_{id}001F"),
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        );
    }
    for (folder, header, tag, value) in
        [("", 32, 0x0039_0040_u64, 134_170_020_000_000_000_u64), (copied, 8, 0x0C15_0003, 2)]
    {
        let entry = [vec![0; header], tag.to_le_bytes().into(), value.to_le_bytes().into()];
        put(format!("{folder}/__properties_version1.0"), entry.concat());
    }
    put(
        "/__substg1.0_10090102".into(),
        compressed_rtf::compress_rtf(r"{\rtf1\ansi It costs \'8045.\par}").unwrap(),
    );
    put(format!("{attached}/__substg1.0_37010102"), b"Boats leave hourly.".into());
    let project = Project::new(&[("Pose.msg", "float64 heading")]);
    project.write("a.msg", file.into_inner().into_inner());
    project.run(&["index", "--no-embed"]).succeeded();
    assert_eq!(
        text_of(&project, "a.msg"),
        "Subject: Überfahrt\nFrom: Ada Byron <ada@example.com>\nCc: eve@example.com\nDate: 2026-03-03 09:00:00 UTC\n\
         Attachments: times.txt\n\nIt costs €45.\n\nAttachment: times.txt\n\nBoats leave hourly."
    );
    assert_eq!(project.find("heading"), ["Pose.msg"]);
}

#[test]
fn a_published_mailbox_keeps_its_messages_and_masks_their_subjects() {
    let secret = format!("ghp_{}", crate::masking::TOKEN);
    let entry =
        |subject: &str, body| format!("From x Thu Jan  1 00:00:00 2026\n{}\n", message(subject, body));
    let publisher =
        Project::indexed(&[("Inbox", &(entry(&secret, "First.") + &entry("Tides", "Spring tides.")))]);
    let share = publisher.home().join("share").display().to_string();
    publisher.run(&["publish", &share, "--yes"]).succeeded();
    let reader = Project::new(&[]);
    reader.run(&["collection", "add", "team", &share]).succeeded();
    let listed = reader.run(&["search", "--in", "team", "--json", "--where", "from=example.com"]).succeeded();
    assert!(!listed.stdout.contains(&secret) && listed.json()["hits"][1]["title"] == "Tides", "{listed:?}");
    assert_eq!(reader.run(&["read", "--in", "team", "--json", "Inbox:13"]).json()["message"], 2);
}
