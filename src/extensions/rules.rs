//! Rules: standing instructions that apply always, to certain files, to certain requests, or when named.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use pulldown_cmark::{Event, Parser, Tag, TagEnd, TextMergeStream};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::page::Page;
use crate::agent::tools::{Effect, Output, Scope, Tool, parse, spec};
use crate::agent::{Call, Extension, Loaded, clip, locate, mentions};
use crate::bundle::{Bundle, Origin, is_markdown, stem};
use crate::glob::Globs;
use crate::llm::ToolSpec;
use crate::location::Location;
use crate::platform::PathExt;
use crate::text::{Analyzer, estimate_tokens, is_stop_word, normalize};

/// Files that are rules for the folder that they are in.
const FOLDER_RULES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// The user's own additions to those.
const LOCAL_RULES: &str = "CLAUDE.local.md";
/// As in Claude Code.
const MOST_IMPORT_HOPS: usize = 4;

#[derive(Clone)]
pub struct Rules {
    rules: Arc<[Rule]>,
    workspace: Option<Arc<Origin>>,
}

#[derive(Default)]
struct Rule {
    name: String,
    file: String,
    body: String,
    is_always_on: bool,
    globs: Vec<String>,
    matcher: Globs,
    description: Option<String>,
    keywords: Vec<String>,
}

impl Rule {
    fn always(origin: &Origin, path: &Path) -> Result<Self> {
        let (file, body) = (origin.show(path), origin.read(path)?.trim().to_owned());
        Ok(Self { name: file.clone(), file, body, is_always_on: true, ..Self::default() })
    }

    /// The file, and then those that a file of Claude Code's imports with `@path`.
    fn with_imports(origin: &Origin, path: &Path, may_read: &dyn Fn(&Path) -> bool) -> Vec<Result<Self>> {
        let is_claudes = stem(path).starts_with("CLAUDE");
        let (mut files, mut rules) = (vec![(path.to_owned(), 0)], Vec::new());
        while let Some((file, hops)) = files.get(rules.len()).cloned() {
            let rule = Self::always(origin, &file);
            let body = rule
                .as_ref()
                .ok()
                .filter(|_| is_claudes && hops < MOST_IMPORT_HOPS)
                .map_or("", |rule| &rule.body);
            for imported in imports(body, file.parent().unwrap_or(&file)) {
                if !files.iter().any(|(known, _)| *known == imported) && may_read(&imported) {
                    files.push((imported, hops + 1));
                }
            }
            rules.push(rule);
        }
        rules
    }

    fn read(origin: &Origin, path: &Path) -> Result<Self> {
        let (page, file) = (Page::read(origin, path)?, origin.show(path));
        let globs = [page.list("globs"), page.list("paths")].concat();
        let matcher = Globs::new(&globs).with_context(|| {
            let faulty = globs.iter().find(|glob| Globs::new([glob]).is_err());
            let line = origin
                .read(path)
                .ok()
                .zip(faulty)
                .and_then(|(text, glob)| text.lines().position(|line| line.contains(glob)));
            format!("{file}, line {}", line.unwrap_or(0) + 1)
        })?;
        let (description, keywords) = (page.text("description"), page.list("keywords"));
        // With nothing to say when it applies, Cursor's kind of file waits to be named, and Claude Code's is always on.
        let is_unconditional = globs.is_empty() && description.is_none() && keywords.is_empty();
        let is_cursors = path.extension().is_some_and(|extension| extension == "mdc");
        let is_always_on = page.flag("alwaysApply").unwrap_or(is_unconditional && !is_cursors);
        Ok(Self {
            name: stem(path),
            file,
            body: page.body,
            is_always_on,
            globs,
            matcher,
            description,
            keywords,
        })
    }

    fn heading(&self) -> String {
        format!("Rule from {}, to be followed:", self.file)
    }

    fn text(&self) -> String {
        format!("{}\n{}\n", self.heading(), self.body)
    }

    /// Its line in the system prompt, from which the model can ask for it.
    fn offer(&self) -> Option<String> {
        let description = self.description.as_ref().filter(|_| !self.is_always_on)?;
        Some(format!("- {}: {description}\n", self.name))
    }

    /// A keyword must occur whole. Of a description, at least two telling words must, and half of them.
    fn fits(&self, request: &str) -> bool {
        let mut analyzer = Analyzer::default();
        let mut words = |text: &str| analyzer.words(&normalize(text));
        let asked = words(request);
        let occurs =
            |phrase: Vec<String>| !phrase.is_empty() && asked.windows(phrase.len()).any(|run| run == phrase);
        if self.keywords.iter().any(|keyword| occurs(words(keyword))) {
            return true;
        }
        let described = words(self.description.as_deref().unwrap_or_default());
        let telling: HashSet<_> = described.iter().filter(|word| !is_stop_word(word)).collect();
        let shared = telling.iter().filter(|word| asked.contains(word)).count();
        shared >= 2 && 2 * shared >= telling.len()
    }
}

/// The files that `@path` names outside code. Anything else after an `@` is a person or a package.
fn imports(markdown: &str, folder: &Path) -> Vec<PathBuf> {
    let (mut files, mut is_code) = (Vec::new(), false);
    for event in TextMergeStream::new(Parser::new(markdown)) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(text) if !is_code => files.extend(mentions(&text).into_iter().filter_map(|name| {
                let in_home = name.strip_prefix("~/").zip(std::env::home_dir());
                let file = in_home.map_or_else(|| folder.find(name), |(rest, home)| home.find(rest));
                file.ok().filter(|file| file.is_file())
            })),
            _ => {}
        }
    }
    files
}

impl Rules {
    pub fn load(bundles: &[Bundle], may_read: &dyn Fn(&Path) -> bool, warn: &mut dyn FnMut(String)) -> Self {
        let mut rules: Vec<Rule> = Vec::new();
        for bundle in bundles {
            let stronger = rules.len();
            let present = bundle.instructions.iter().filter(|path| path.symlink_metadata().is_ok());
            let always = present.flat_map(|path| Rule::with_imports(&bundle.origin, path, may_read));
            let files = bundle.origin.files_under(&bundle.rules, is_markdown);
            for rule in always.chain(files.iter().map(|path| Rule::read(&bundle.origin, path))) {
                match rule {
                    Err(error) => warn(format!("{error:#}; this rule is skipped")),
                    Ok(rule) if rules[..stronger].iter().any(|known| known.name == rule.name) => {}
                    // CLAUDE.md is often a copy of AGENTS.md, or a link to it.
                    Ok(rule) if rules.iter().any(|known| known.is_always_on && known.body == rule.body) => {}
                    Ok(rule) => rules.push(rule),
                }
            }
        }
        Self { rules: rules.into(), workspace: bundles.first().map(|bundle| Arc::clone(&bundle.origin)) }
    }

    /// The texts of those rules that the model cannot see already, as many as a result has room for.
    fn unseen<'a>(rules: impl Iterator<Item = &'a Rule>, scope: &Scope) -> Vec<String> {
        let (mut texts, mut room) = (Vec::new(), scope.budget);
        for rule in rules.filter(|rule| !scope.conversation.holds(&rule.heading())) {
            let text = rule.text();
            let size = estimate_tokens(&text);
            if size > room {
                scope
                    .controls
                    .notice(format!("the rules from {} on do not fit the model's window", rule.file));
                texts.extend(texts.is_empty().then(|| clip(&text, room).into_owned()));
                break;
            }
            room -= size;
            texts.push(text);
        }
        texts
    }

    fn conditional(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| !rule.is_always_on)
    }
}

impl Extension for Rules {
    fn loaded(&self) -> Vec<Loaded> {
        let describe = |rule: &Rule| {
            let mut occasions = vec![format!("@{}", rule.name)];
            occasions.extend(rule.globs.iter().chain(&rule.keywords).cloned());
            occasions.extend(rule.description.as_ref().map(|_| "its description".to_owned()));
            let size = estimate_tokens(&rule.text());
            let (tokens, detail) = match rule.is_always_on {
                true => (size, "always".to_owned()),
                false => (
                    estimate_tokens(&rule.offer().unwrap_or_default()),
                    format!("{size} more on {}", occasions.join(", ")),
                ),
            };
            Loaded { kind: "rule", name: rule.name.clone(), origin: rule.file.clone(), tokens, detail }
        };
        self.rules.iter().map(describe).collect()
    }

    fn instructions(&self) -> String {
        let always = self.rules.iter().filter(|rule| rule.is_always_on && !rule.body.is_empty());
        let mut text: String = always.map(|rule| rule.text() + "\n").collect();
        let offers: String = self.rules.iter().filter_map(Rule::offer).collect();
        if !offers.is_empty() {
            text += &format!("Rules to fetch with the rule tool when they fit the task:\n{offers}");
        }
        text
    }

    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        if self.rules.iter().any(|rule| rule.offer().is_some()) {
            vec![Arc::new(self.clone())]
        } else {
            Vec::new()
        }
    }

    fn on_request(&self, request: &str, scope: &Scope) -> Result<Vec<String>> {
        let named = mentions(request);
        let applies = |rule: &&Rule| named.contains(&rule.name.as_str()) || rule.fits(request);
        Ok(Self::unseen(self.conditional().filter(applies), scope))
    }

    fn after_tool(&self, call: &Call, _: Result<&str, &str>, scope: &Scope) -> Vec<String> {
        let path =
            call.arguments["path"].as_str().filter(|_| matches!(&*call.name, "read" | "write" | "edit"));
        let Some((place, origin)) = path
            .and_then(|path| locate(scope.workspace(), &Location::parse(path).path).ok())
            .zip(self.workspace.as_ref())
        else {
            return Vec::new();
        };
        let is_below_root = |folder: &&Path| folder.starts_with(&origin.folder) && *folder != origin.folder;
        let folders = place.absolute.ancestors().skip(1).take_while(is_below_root);
        let of_folders: Vec<Rule> = folders
            .flat_map(|folder| {
                let shared = FOLDER_RULES.iter().map(|name| folder.join(name)).find(|file| file.exists());
                [folder.join(LOCAL_RULES)].into_iter().chain(shared)
            })
            .flat_map(|file| {
                Rule::with_imports(origin, &file, &|file| scope.may_read(file)).into_iter().flatten().rev()
            })
            .collect();
        let matching =
            self.conditional().filter(|rule| !rule.globs.is_empty() && rule.matcher.matches(&place.path));
        Self::unseen(of_folders.iter().rev().chain(matching), scope)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    name: String,
}

impl Tool for Rules {
    fn spec(&self) -> ToolSpec {
        spec::<Arguments>("rule", "Fetch a rule.")
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn run(&self, arguments: &Value, _: &Scope) -> Result<Output> {
        let Arguments { name } = parse(arguments)?;
        let text: String = self.rules.iter().filter(|rule| rule.name == name).map(Rule::text).collect();
        anyhow::ensure!(!text.is_empty(), "there is no rule named {name:?}");
        Ok(Output::text(text))
    }
}
