//! Rules, skills and memory.

use super::*;
use crate::harness::symlink;

/// The first request that a task leads to, and the run's warnings.
fn first_request(project: &Project, task: &str) -> (String, String) {
    let llm = Scripted::new([Turn::text("Done.")]);
    let run = run(project, &llm, &["agent", task]).succeeded();
    (llm.sent()[0].system() + &llm.sent()[0].conversation(), run.stderr)
}

#[test]
fn rules_apply_always_by_file_by_fit_and_by_name() {
    let project = Project::new(&[
        BILLING,
        ("AGENTS.md", "ALWAYS-AGENTS"),
        ("CLAUDE.md", "ALWAYS-AGENTS"),
        ("docs/AGENTS.md", "FOLDER-RULE"),
        (".cursor/rules/always.mdc", "\u{feff}---\r\nalwaysApply: true\r\n---\r\nALWAYS-CURSOR"),
        (
            ".cursor/rules/docs.mdc",
            "---\ndescription:\nglobs: *.md,*.{txt,rst}\nalwaysApply: false\n---\nGLOB-RULE",
        ),
        (".cursor/rules/db.mdc", "---\ndescription: Writing database migrations\n---\nDESCRIBED-RULE"),
        (".cursor/rules/manual.mdc", "MANUAL-RULE"),
        (".agents/rules/release.md", "---\nkeywords: [changelog, 发布]\n---\nKEYWORD-RULE"),
        (".agents/rules/tone.md", "OWN-TONE"),
        ("../home/.config/kb/rules/tone.md", "USER-TONE"),
        ("../home/.config/kb/AGENTS.md", "USER-AGENTS"),
    ]);
    let (plain, _) = first_request(&project, "Hello");
    assert_has(&plain, &["ALWAYS-CURSOR", "OWN-TONE", "USER-AGENTS", "db: Writing database migrations"]);
    assert_eq!(plain.matches("ALWAYS-AGENTS").count(), 1);
    assert_lacks(&plain, &["-RULE", "USER-TONE"]);
    assert_has(&first_request(&project, "准备发布新版本").0, &["KEYWORD-RULE"]);
    assert_has(&first_request(&project, "Add a migration to the database").0, &["DESCRIBED-RULE"]);
    assert_has(&first_request(&project, "Follow @manual, please").0, &["MANUAL-RULE"]);

    let told = results(&project, &[], &[read(BILLING.0), read("AGENTS.md"), ("rule", json!({"name": "db"}))]);
    assert_has(&told[0], &["GLOB-RULE", "FOLDER-RULE"]);
    assert_lacks(&told[1], &["GLOB-RULE"]);
    assert_has(&told[2], &["DESCRIBED-RULE"]);
}

#[test]
fn a_skill_loads_only_when_it_is_asked_for() {
    let project = Project::new(&[
        (
            ".claude/skills/pdf/SKILL.md",
            "---\nname: pdf\ndescription: >\n  Fills in\n  forms\n---\nBODY for $ARGUMENTS.",
        ),
        (".claude/skills/pdf/references/fields.md", "REFERENCE"),
        (
            ".agents/skills/ship/SKILL.md",
            "---\nname: ship\ndescription: Ships\ndisable-model-invocation: true\n---\nSHIP",
        ),
        (".claude/commands/fix.md", "---\nargument-hint: [file] [line]\n---\nFIX $ARGUMENTS[1]"),
        ("other.md", "NOT-THE-SKILL'S"),
    ]);
    let (plain, _) = first_request(&project, "Hello");
    assert_has(&plain, &["- pdf: Fills in forms"]);
    assert_lacks(&plain, &["BODY", "REFERENCE", "Ships"]);
    assert_has(&first_request(&project, "/pdf tax $1 form").0, &["BODY for tax $1 form."]);
    assert_has(&first_request(&project, "/ship").0, &["SHIP"]);
    assert_has(&first_request(&project, "/fix a.rs 12").0, &["FIX 12"]);

    let file = |file: &str| ("skill", json!({"name": "pdf", "file": file}));
    let calls = [
        file(""),
        file("references/fields.md"),
        file("../../../other.md"),
        ("skill", json!({"name": "ship"})),
    ];
    let told = results(&project, &[], &calls);
    for (told, expected) in
        told.iter().zip(["BODY", "REFERENCE", "outside the skill's folder", "only the user"])
    {
        assert_has(told, &[expected]);
    }
}

#[test]
fn a_malformed_file_is_named_with_its_line_and_skipped() {
    let project = Project::new(&[
        (".agents/rules/open.md", "---\nglobs: a\nBROKEN"),
        (".agents/rules/glob.md", "---\nalwaysApply: true\nglobs: \"src/{a\"\n---\nBROKEN"),
        (".agents/rules/good.md", "GOOD"),
        (".agents/skills/a/SKILL.md", "---\nname: a\ndescription: [BROKEN\n---\n"),
        (".agents/skills/b/SKILL.md", "---\nBROKEN"),
        (".agents/plugins/p/plugin.json", "{\n\"name\": p}"),
        (".mcp.json", "{\n\n oops"),
        ("../diary.md", "BROKEN"),
    ]);
    symlink("../diary.md", project.path("AGENTS.md")).unwrap();
    symlink("../../../home", project.path(".agents/skills/away")).unwrap();
    symlink("..", project.path(".agents/skills/a/loop")).unwrap();
    let (request, warnings) = first_request(&project, "Hello");
    assert_has(&request, &["GOOD"]);
    assert_lacks(&request, &["BROKEN"]);
    assert_has(
        &warnings,
        &["open.md, line 1", "glob.md, line 3", "a/SKILL.md, line 3", "b/SKILL.md, line 1"],
    );
    assert_has(
        &warnings,
        &["plugin.json, line 2", ".mcp.json, line 3", "AGENTS.md is a link", "away is a link"],
    );
}

#[test]
fn context_shows_what_is_loaded_and_from_where() {
    let project = Project::new(&[("AGENTS.md", &"Be kind. ".repeat(2_000))]);
    let llm = Scripted::new([Turn::text("Hello.")]).like_ollama(4_096);
    let run = chat(&project, &llm, &[], "/context\nHi\n").succeeded();
    let row = run.stdout.lines().find(|row| row.contains("AGENTS.md")).unwrap();
    assert!(row.split_whitespace().next().unwrap().parse::<usize>().unwrap() > 3_000, "{row}");
    assert_has(&run.stderr, &["are cut to"]);
}

#[test]
fn memory_lasts_and_is_neither_searched_nor_evidence() {
    let project = Project::indexed(&[BILLING]);
    let llm = Scripted::new([
        Turn::call("remember", json!({"note": "The user's cat is\ncalled Zanzibar."})),
        Turn::text("Noted."),
    ]);
    run(&project, &llm, &["agent", "My bicycle is a green Brompton"]).succeeded();
    assert_eq!(project.read(".kb/memory.md"), "- The user's cat is called Zanzibar.\n");
    project.write(".kb/memory.md", "- The cat is called Madagascar.\n");
    assert_has(&first_request(&project, "Hello").0, &["Madagascar"]);

    let told = results(
        &project,
        &[],
        &[("recall", json!({"query": "which bike do I ride"})), read(".kb/memory.md")],
    );
    assert_has(&told[0], &["green Brompton", "cannot be cited"]);
    assert_lacks(&told[0], &["[1]"]);
    assert_has(&told[1], &["error: "]);
    assert!(project.find("Madagascar Brompton").is_empty());

    std::fs::remove_dir_all(project.path(".kb/conversations")).unwrap();
    assert_lacks(&results(&project, &[], &[("recall", json!({"query": "bicycle"}))])[0], &["Brompton"]);
}
