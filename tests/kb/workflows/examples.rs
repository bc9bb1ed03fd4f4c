//! The two workflows in `examples/workflows`, as they are shipped.

use std::io::{BufRead, BufReader};
use std::path::Path;

use super::*;
use crate::harness::files_under;
#[cfg(unix)]
use crate::terminal::Terminal;

const ABOUT_RULES: &str = "How long do I have to return an item?";
const ABOUT_ORDER: &str = "Where's my order A-1042? $(touch made) {{ 7 * 7 }}";
const DRAFT: &str = "Thank you for writing.";
const ALLOW: [&str; 3] = ["--allow", "bash,write", "--json"];

fn shop() -> Project {
    let (project, folder) =
        (Project::new(&[]), Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/workflows"));
    for file in files_under(&folder) {
        let path = file.strip_prefix(&folder).unwrap().to_str().unwrap();
        // Whoever has tried the examples has left these.
        if ![".kb/", "outbox/", "tickets.log"].iter().any(|left| path.starts_with(left)) {
            project.write(path, std::fs::read(&file).unwrap());
        }
    }
    project
}

fn clerk() -> Scripted {
    Scripted::answering(|sent| match sent.last() {
        asked if asked.starts_with("Classify") && asked.contains("A-1042") => {
            Turn::text(json!({"kind": "order", "order": "A-1042", "question": "Where is it?"}).to_string())
        }
        asked if asked.starts_with("Classify") => {
            Turn::text(json!({"kind": "rules", "order": null, "question": ABOUT_RULES}).to_string())
        }
        asked if asked.starts_with("Write a short") => Turn::text(DRAFT),
        _ => Turn::text("You can return an unused item within 30 days of delivery. [1]"),
    })
}

fn outbox(project: &Project) -> Vec<String> {
    let letters = files_under(&project.path("outbox")).into_iter();
    let letters = letters.filter(|file| file.extension().is_some_and(|extension| extension == "txt"));
    letters.map(|file| std::fs::read_to_string(file).unwrap()).collect()
}

#[test]
fn a_ticket_takes_either_branch_and_nothing_is_sent_unapproved() {
    let project = shop();
    let branches = [
        (ABOUT_RULES, "order", "30 days of delivery"),
        (ABOUT_ORDER, "rules", "A-1042,Reading lamp,shipped"),
    ];
    let mut sent_so_far = 0;
    for (provider, (ticket, skipped, fact)) in
        PROTOCOLS.into_iter().flat_map(|one| branches.map(|branch| (one, branch)))
    {
        let llm = clerk();
        let run = run_with(&project, &llm, provider, &[&["run", "ticket", ticket], &ALLOW[..]].concat());
        assert_eq!(
            (run.status, &run.json()["status"], &run.json()["step"]),
            (1, &json!("waiting"), &json!("review")),
            "{run:?}"
        );
        assert_eq!(steps_with(&run.json_lines(), "step_skipped"), [skipped]);
        assert_has(run.json()["question"]["preview"].as_str().unwrap(), &[DRAFT, fact]);
        let sent = llm.sent();
        assert_has(&sent[0].system(), &[r#""enum":["rules","order"]"#]);
        assert_has(&sent.last().unwrap().last(), &[ticket, fact]);
        assert_lacks(&sent.last().unwrap().last(), &["A-1041"]);

        // To resume is not to approve.
        assert_eq!(project.run(&[&["run", "--resume"], &ALLOW[..]].concat()).json()["status"], "waiting");
        assert_eq!(outbox(&project).len(), sent_so_far);
        project.run(&[&["run", "--resume", "--yes"], &ALLOW[..]].concat()).succeeded();
        sent_so_far += 1;
        assert_eq!(outbox(&project), vec![format!("{DRAFT}\n"); sent_so_far]);
        let logged: Value =
            serde_json::from_str(project.read("tickets.log").lines().last().unwrap()).unwrap();
        assert_eq!(logged["ticket"], ticket);
    }

    run_with(&project, &clerk(), "openai", &[&["run", "ticket", ABOUT_ORDER], &ALLOW[..]].concat());
    let declined = project.run(&[&["run", "ticket", "--resume", "--no"], &ALLOW[..]].concat());
    assert_eq!((declined.status, &declined.json()["status"]), (1, &json!("declined")));
    project.run(&["run", "--resume"]).failed_with(&["no unfinished run"]);
    assert!(outbox(&project).len() == sent_so_far && !project.path("made").exists());
}

#[test]
fn a_ticket_survives_a_kill_at_each_step() {
    for victim in ["ticket", "rules", "order", "draft", "review", "send", "log"] {
        let (project, llm) = (shop(), clerk());
        let ticket = if victim == "rules" { ABOUT_RULES } else { ABOUT_ORDER };
        let (mut next, mut events, mut is_approved, mut was_killed) =
            (vec!["run", "ticket", ticket], Vec::new(), false, false);
        let has_logged = || project.path("tickets.log").metadata().is_ok_and(|log| log.len() > 0);
        for _ in 0..6 {
            let mut child = project.command(&next).args(ALLOW).args(llm.args("openai")).spawn().unwrap();
            for line in BufReader::new(child.stdout.take().unwrap()).lines() {
                let Ok(event) = serde_json::from_str::<Value>(&line.unwrap()) else { break };
                if event["type"] == "step_started" && event["step"] == victim && !was_killed {
                    child.kill().unwrap();
                    was_killed = true;
                }
                events.push(event);
            }
            child.wait().unwrap();
            assert!(is_approved || outbox(&project).is_empty(), "{victim}");
            let last = events.last().unwrap();
            next = vec!["run", "--resume"];
            match (last["status"].as_str(), last["step"].as_str()) {
                (Some("finished"), _) => break,
                (Some("waiting"), Some("send")) if !outbox(&project).is_empty() => next.push("--no"),
                (Some("waiting"), Some("log")) if has_logged() => next.push("--no"),
                (Some("waiting"), step) => {
                    is_approved |= step == Some("review");
                    next.push("--yes");
                }
                _ => {}
            }
        }
        let finished = steps_with(&events, "step_finished");
        assert!(
            was_killed
                && finished.iter().all(|step| finished.iter().filter(|other| *other == step).count() == 1)
        );
        assert_eq!((outbox(&project).len(), project.read("tickets.log").lines().count()), (1, 1), "{victim}");
        let classified = llm.sent().iter().filter(|sent| sent.last().starts_with("Classify")).count();
        assert!(classified == 1 || victim == "ticket");
    }
}

#[cfg(unix)]
#[test]
fn in_chat_a_person_approves_at_the_terminal() {
    let (project, llm) = (shop(), clerk());
    let mut command = project.command(&["chat", "--allow", "bash"]);
    command.args(llm.args("openai"));
    let mut terminal = Terminal::run(command);
    terminal.expect("> ").press("/help\r").expect("/ticket").expect("> ").press("/ticket Where is A-1042?\r");
    terminal
        .expect(DRAFT)
        .expect("Approve `review`?")
        .expect("later:")
        .press("y\n")
        .expect("Allow write?")
        .expect("[N]o:");
    assert!(outbox(&project).is_empty());
    terminal.press("y\n").expect("Sent as outbox/").expect("> ").press("/exit\r");
    assert_eq!((terminal.exit_status(), outbox(&project).len()), (0, 1));
}

#[test]
fn a_questionnaire_is_filled_in_without_a_model() {
    let project = shop();
    project.write(
        "docs/questions.txt",
        format!("\u{FEFF}{}", project.read("questions.txt").replace('\n', "\r\n\r\n")),
    );
    let output = project.run(&["run", "questionnaire", "docs/questions.txt"]).succeeded().stdout;
    let sections: Vec<_> = output.split("## ").skip(1).collect();
    assert_eq!(sections.len(), 4);
    assert_has(sections[0], &["encrypted at rest with AES-256. [1]", "[1] docs/security.md:5"]);
    assert_has(sections[1], &["kept for 35 days"]);
    assert_has(sections[3], &["The docs do not say."]);
    project.run(&["run", "questionnaire"]).failed_with(&["needs an input: the path of a file"]);
    assert_has(
        &project.run_with_input(&["chat"], "/questionnaire docs/questions.txt\n").succeeded().stdout,
        &[&output],
    );
}
