//! What Claude Code and Cursor call kb's tools and their arguments.

/// kb's name, then Claude Code's names, then Cursor's. The first of each is the one in use today.
const TOOLS: &[(&str, &[&str], &[&str])] = &[
    ("search", &[], &["SemanticSearch"]),
    ("read", &["Read", "NotebookRead"], &["Read"]),
    ("grep", &["Grep"], &["Grep"]),
    ("symbol", &[], &[]),
    ("outline", &[], &[]),
    ("sql", &[], &[]),
    ("glob", &["Glob"], &["Glob"]),
    ("list_dir", &["LS"], &["LS"]),
    ("write", &["Write"], &["Write"]),
    ("edit", &["Edit", "MultiEdit"], &["Write", "StrReplace"]),
    ("bash", &["Bash"], &["Shell"]),
    ("task", &["Task", "Agent"], &["Task"]),
    ("skill", &["Skill"], &[]),
    ("rule", &[], &[]),
    ("rewind", &[], &[]),
    ("remember", &[], &[]),
    ("recall", &[], &[]),
];

/// The tool, kb's name for an argument, and the others' name for it.
const ARGUMENTS: &[(&str, &str, &str)] = &[
    ("read", "path", "file_path"),
    ("write", "path", "file_path"),
    ("edit", "path", "file_path"),
    ("edit", "old_content", "old_string"),
    ("edit", "new_content", "new_string"),
    ("task", "agent", "subagent_type"),
    ("skill", "name", "skill"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Claude,
    Cursor,
}

pub fn built_in_tools() -> impl Iterator<Item = &'static str> {
    TOOLS.iter().map(|(name, ..)| *name)
}

/// Every name that a file in `dialect` may use for a tool, the usual one first.
pub fn names_of(tool: &str, dialect: Dialect) -> Vec<String> {
    let mut names: Vec<String> = match TOOLS.iter().find(|(name, ..)| *name == tool) {
        Some((_, claude, cursor)) => {
            let theirs =
                if dialect == Dialect::Claude { claude.to_vec() } else { [*cursor, *claude].concat() };
            theirs.into_iter().map(str::to_owned).collect()
        }
        None => {
            let of_server = server_and_tool(tool).filter(|_| dialect == Dialect::Cursor);
            of_server.map(|(_, tool)| format!("MCP:{tool}")).into_iter().collect()
        }
    };
    names.push(tool.to_owned());
    names
}

/// kb's name and the others' name for each argument of a tool that has two.
pub fn renamed_arguments(tool: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    ARGUMENTS.iter().filter(move |(name, ..)| *name == tool).map(|(_, ours, theirs)| (*ours, *theirs))
}

/// The two parts of `mcp__SERVER__TOOL`.
pub fn server_and_tool(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix("mcp__")?.split_once("__")
}

/// Whether a name given to `--allow` stands for a tool: its own name, or its server's `mcp__NAME`.
pub fn covers(allowed: &str, tool: &str) -> bool {
    let is_its_server = || tool.strip_prefix(allowed).is_some_and(|rest| rest.starts_with("__"));
    allowed == tool || (allowed.starts_with("mcp__") && is_its_server())
}
