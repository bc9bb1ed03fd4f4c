//! Skills: instructions that are listed by name, and loaded when the model or the user asks for one.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};
use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::page::Page;
use crate::agent::tools::{Effect, Output, Scope, Tool, parse, spec};
use crate::agent::{Extension, Loaded, shorten, slash_command, start_within};
use crate::bundle::{Bundle, Origin, is_markdown, stem};
use crate::llm::ToolSpec;
use crate::platform::PathExt;
use crate::text::{count_newlines, estimate_tokens, single_spaced};

/// The limit of the Agent Skills specification.
const DESCRIPTION_CHARACTERS: usize = 1_024;

#[derive(Clone)]
pub struct Skills(Arc<[Skill]>);

struct Skill {
    name: String,
    description: String,
    body: String,
    file: PathBuf,
    origin: Arc<Origin>,
    /// Only the user can start it, with `/name`.
    is_manual: bool,
}

impl Skill {
    fn read(origin: &Arc<Origin>, file: PathBuf, warn: &mut dyn FnMut(String)) -> Result<Self> {
        let page = Page::read(origin, &file)?;
        page.unsupported(origin, &file).into_iter().for_each(warn);
        let first_paragraph = || {
            page.body
                .split("\n\n")
                .find(|block| !block.starts_with('#') || block.contains('\n'))
                .map(single_spaced)
        };
        let description = page.text("description").or_else(first_paragraph).unwrap_or_default();
        let folder = file.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        // The specification wants the two to be the same, but published skills have titles for names.
        let name = page.text("name").filter(|name| !name.contains([' ', '/'])).unwrap_or(folder.into_owned());
        let is_manual = page.flag("disable-model-invocation").unwrap_or(false);
        Ok(Self { name, description, body: page.body, file, origin: Arc::clone(origin), is_manual })
    }

    /// A command is a skill in one file, which only the user starts.
    fn read_command(origin: &Arc<Origin>, file: PathBuf) -> Result<Self> {
        let page = Page::read(origin, &file)?;
        let description = page.text("description").unwrap_or_default();
        Ok(Self {
            name: stem(&file),
            description,
            body: page.body,
            file,
            origin: Arc::clone(origin),
            is_manual: true,
        })
    }

    fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    fn offer(&self) -> Option<String> {
        (!self.is_manual)
            .then(|| format!("- {}: {}\n", self.name, shorten(&self.description, DESCRIPTION_CHARACTERS)))
    }

    fn instructions(&self, arguments: &str) -> String {
        let folder = self.folder().with_slashes();
        let body = self.origin.expand(&self.body).replace("${CLAUDE_SKILL_DIR}", &folder);
        let body = with_arguments(&body, arguments);
        format!(
            "Skill `{}`, to be followed. Its files are in {folder}; load one with the skill tool.\n{body}",
            self.name
        )
    }
}

/// Fills in `$ARGUMENTS`, and `$N` or `$ARGUMENTS[N]` counted from 0. One with no argument, or after a backslash, stays.
fn with_arguments(body: &str, arguments: &str) -> String {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"(\\)?\$(?:ARGUMENTS\[(\d+)\]|(\d+)|ARGUMENTS)", r#""([^"]*)"|'([^']*)'|(\S+)"#]
            .map(|pattern| Regex::new(pattern).unwrap())
    });
    let [placeholder, word] = &*PATTERNS;
    let words: Vec<_> = word.captures_iter(arguments).map(|found| found.extract::<1>().1[0]).collect();
    let filled = placeholder.replace_all(body, |found: &Captures| {
        let nth = |index: regex::Match| words.get(index.as_str().parse::<usize>().ok()?).copied();
        match (found.get(1), found.get(2).or(found.get(3))) {
            (Some(_), _) => &found[0][1..],
            (None, Some(index)) => nth(index).unwrap_or(&found[0]),
            (None, None) => arguments,
        }
        .to_owned()
    });
    filled.into_owned()
}

impl Skills {
    pub fn load(bundles: &[Bundle], warn: &mut dyn FnMut(String)) -> Self {
        let mut skills: Vec<Skill> = Vec::new();
        for Bundle { origin, skills: folders, commands, .. } in bundles {
            let files = origin.files_under(folders, |name| name == "SKILL.md");
            let read: Vec<_> = files.into_iter().map(|file| Skill::read(origin, file, warn)).collect();
            let commands = origin.files_under(commands, is_markdown).into_iter();
            for skill in read.into_iter().chain(commands.map(|file| Skill::read_command(origin, file))) {
                match skill {
                    Err(error) => warn(format!("{error:#}; this skill is skipped")),
                    Ok(skill) => match (skills.iter().find(|known| known.name == skill.name), &origin.plugin)
                    {
                        (None, _) => skills.push(skill),
                        // Many plugins have a `help`.
                        (Some(known), Some(plugin)) if known.origin.plugin != origin.plugin => {
                            skills.push(Skill { name: format!("{plugin}:{}", skill.name), ..skill });
                        }
                        _ => {}
                    },
                }
            }
        }
        Self(skills.into())
    }

    pub fn has(&self, name: &str) -> bool {
        self.named(name).is_some()
    }

    fn named(&self, name: &str) -> Option<&Skill> {
        self.0.iter().find(|skill| skill.name == name)
    }
}

impl Extension for Skills {
    fn loaded(&self) -> Vec<Loaded> {
        let describe = |skill: &Skill| Loaded {
            kind: "skill",
            name: skill.name.clone(),
            origin: skill.origin.show(&skill.file),
            tokens: estimate_tokens(&skill.offer().unwrap_or_default()),
            detail: format!("{} more when used", estimate_tokens(&skill.body)),
        };
        self.0.iter().map(describe).collect()
    }

    fn commands(&self) -> Vec<(String, String)> {
        self.0.iter().map(|skill| (skill.name.clone(), skill.description.clone())).collect()
    }

    fn instructions(&self) -> String {
        match self.0.iter().filter_map(Skill::offer).collect::<String>() {
            offers if offers.is_empty() => offers,
            offers => format!("Skills to load with the skill tool before a task that they fit:\n{offers}"),
        }
    }

    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        if self.0.is_empty() { Vec::new() } else { vec![Arc::new(self.clone())] }
    }

    fn on_request(&self, request: &str, _: &Scope) -> Result<Vec<String>> {
        let invoked =
            slash_command(request).and_then(|(name, rest)| Some(self.named(name)?.instructions(rest)));
        Ok(invoked.into_iter().collect())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    name: String,
    file: Option<String>,
    offset: Option<usize>,
}

impl Tool for Skills {
    fn spec(&self) -> ToolSpec {
        spec::<Arguments>("skill", "Load a skill's instructions, or one of its files.")
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let Arguments { name, file, offset } = parse(arguments)?;
        let skill = self.named(&name).with_context(|| format!("there is no skill named {name:?}"))?;
        let is_started = scope.conversation.holds(&format!("Skill `{name}`, to be followed"));
        ensure!(!skill.is_manual || is_started, "only the user can start this skill, with /{name}");
        let text = match file.filter(|file| !file.is_empty()) {
            None => skill.instructions(""),
            Some(file) => {
                let path = skill.folder().find(&file);
                let path = path.with_context(|| format!("the skill has no file {file}"))?;
                ensure!(
                    path.starts_with(skill.folder().canonical()?),
                    "{file} is outside the skill's folder"
                );
                ensure!(scope.may_read(&path), "a hook blocks reading {file}");
                skill.origin.read(&path)?
            }
        };

        let first = offset.unwrap_or(1).max(1);
        let rest: String = text.split_inclusive('\n').skip(first - 1).collect();
        let page = start_within(&rest, scope.budget.saturating_sub(20));
        if page.len() == rest.len() {
            return Ok(Output::text(rest));
        }
        let page = page.rsplit_once('\n').map_or(page, |(whole_lines, _)| whole_lines);
        Ok(Output::text(format!("{page}\n(go on with offset {})", first + count_newlines(page) + 1)))
    }
}
