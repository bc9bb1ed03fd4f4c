//! From a workflow's TOML to its steps, with every mistake that can be found before anything runs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use toml::Spanned;

use super::perform::ANSWER_FIELDS;
use super::template::{Argument, Known, Template};
use super::{Action, Mistake, Mistakes, Step, Workflow};
use crate::answer::{Form, Schema};
use crate::extensions::workflows::WorkflowFile;
use crate::text::{count_newlines, digest};

const FORMAT: i64 = 1;
/// kb's own variables, and the words that mean something else in a template.
const RESERVED: &str = "input item run loop self true false none True False None and or not if else in is";

type Text = Option<Spanned<String>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: Option<u32>,
    #[serde(default)]
    description: String,
    input: Option<String>,
    output: Text,
    #[serde(default)]
    step: Vec<StepTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StepTable {
    id: Spanned<String>,
    r#if: Text,
    for_each: Text,
    search: Text,
    ask: Text,
    prompt: Text,
    agent: Text,
    tool: Text,
    approve: Text,
    glob: Option<Spanned<Value>>,
    limit: Option<Spanned<usize>>,
    sure: Option<Spanned<bool>>,
    check: Option<Spanned<bool>>,
    schema: Option<Spanned<Value>>,
    with: Option<BTreeMap<String, Spanned<Value>>>,
}

struct StepParser<'a> {
    text: &'a str,
    known: Known,
    mistakes: Vec<Mistake>,
}

impl Workflow {
    /// An error is [`Mistakes`] if the file could be read.
    pub fn read(source: &WorkflowFile) -> Result<Self> {
        let (text, name) = (source.read()?, source.shown());
        let version = text.parse::<toml::Table>().ok().and_then(|table| table.get("version")?.as_integer());
        ensure!(version.is_none_or(|version| version <= FORMAT), "{name} is in a newer format; upgrade kb");
        let run = json!({"properties": {"id": {}, "started": {}, "folder": {}}});
        let known = Known::from([("input".to_owned(), without_fields()), ("run".to_owned(), run)]);
        let mut parser = StepParser { text: &text, known, mistakes: Vec::new() };
        let file: File = toml::from_str(&text).map_err(|error| {
            let line = parser.line_at(error.span().map_or(0, |span| span.start));
            Mistakes(vec![format!("{name}, line {line}: {}", error.message().trim())])
        })?;
        if file.step.is_empty() {
            parser.note(0..0, "it has no [[step]]".to_owned());
        }
        let steps = file.step.into_iter().filter_map(|entry| parser.step(entry)).collect();
        let output = file.output.map(|output| parser.template(output));
        Mistakes::unless_none(&name, parser.mistakes)?;
        Ok(Self {
            name: source.name.clone(),
            description: file.description,
            input: file.input,
            steps,
            output,
            file: name,
            folder: source.folder(),
            digest: digest(&[text.as_bytes()]),
        })
    }
}

impl StepParser<'_> {
    fn step(&mut self, mut entry: StepTable) -> Option<Step> {
        let (id, span) = (entry.id.get_ref().clone(), entry.id.span());
        let is_name = id.starts_with(|c: char| c.is_ascii_alphabetic())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name {
            self.note(span.clone(), format!("the id `{id}` must be a letter, and then letters, digits or _"));
        } else if RESERVED.split(' ').any(|word| word == id) {
            self.note(
                span.clone(),
                format!("`{id}` has a meaning of its own in templates; choose another id"),
            );
        } else if self.known.contains_key(&id) {
            self.note(span.clone(), format!("an earlier step has the id `{id}` too"));
        }

        let items = entry.for_each.take().map(|items| self.expression(items));
        self.known.extend(items.is_some().then(|| ("item".to_owned(), json!({}))));
        let condition = entry.r#if.take().map(|condition| self.expression(condition));
        let action = self.action(entry);
        self.known.remove("item");
        let result = match &action {
            _ if items.is_some() => without_fields(),
            Some(action) => result_of(action),
            None => json!({}),
        };
        self.known.insert(id.clone(), result);
        Some(Step { id, line: self.line_at(span.start), condition, items, action: action? })
    }

    fn action(&mut self, entry: StepTable) -> Option<Action> {
        let StepTable {
            id,
            search,
            ask,
            prompt,
            agent,
            tool,
            approve,
            mut glob,
            mut limit,
            mut sure,
            mut check,
            mut schema,
            mut with,
            ..
        } = entry;
        let kinds = [
            ("search", search),
            ("ask", ask),
            ("prompt", prompt),
            ("agent", agent),
            ("tool", tool),
            ("approve", approve),
        ];
        let mut given = kinds.into_iter().filter_map(|(kind, text)| Some((kind, text?)));
        let (Some((kind, text)), None) = (given.next(), given.next()) else {
            self.note(
                id.span(),
                "a step needs just one of search, ask, prompt, agent, tool and approve".to_owned(),
            );
            return None;
        };
        let mut is_whole = true;
        let mut schema_as = |parser: &mut Self| {
            let read = parser.schema(schema.take()?);
            is_whole = read.is_some();
            read
        };
        let action = match kind {
            "search" => Action::Search {
                query: self.template(text),
                globs: self.globs(glob.take()),
                limit: limit.take().map(Spanned::into_inner),
            },
            "ask" => {
                let form = schema_as(self).and_then(|(schema, span)| self.checked(span, Form::new(schema)));
                let (globs, sure) = (self.globs(glob.take()), sure.take().is_some_and(Spanned::into_inner));
                Action::Ask { question: self.template(text), globs, sure, form: form.map(Arc::new) }
            }
            "prompt" => Action::Prompt {
                text: self.template(text),
                schema: schema_as(self).map(|(schema, _)| schema),
                is_checked: check.take().is_none_or(Spanned::into_inner),
            },
            "agent" => Action::Agent { task: self.template(text) },
            "tool" => {
                let (name, schema) = (text.into_inner(), schema_as(self).map(|(schema, _)| schema));
                Action::Tool {
                    arguments: self.arguments(&name, with.take().unwrap_or_default()),
                    name,
                    schema,
                }
            }
            _ => Action::Approve { text: self.template(text) },
        };
        let left_over = [
            ("glob", glob.map(|glob| glob.span())),
            ("limit", limit.map(|limit| limit.span())),
            ("sure", sure.map(|sure| sure.span())),
            ("check", check.map(|check| check.span())),
            ("schema", schema.map(|schema| schema.span())),
            ("with", with.map(|with| with.values().next().map_or(id.span(), Spanned::span))),
        ];
        for (key, span) in left_over.into_iter().filter_map(|(key, span)| Some((key, span?))) {
            self.note(span, format!("`{key}` does not go with `{kind}`"));
        }
        is_whole.then_some(action)
    }

    /// A table, or JSON in a string, since TOML has no null.
    fn schema(&mut self, schema: Spanned<Value>) -> Option<(Schema, Range<usize>)> {
        let span = schema.span();
        let source = match schema.into_inner() {
            Value::String(json) => serde_json::from_str(&json).context("the schema is not valid JSON"),
            table => Ok(table),
        };
        self.checked(span.clone(), source.and_then(Schema::new)).map(|schema| (schema, span))
    }

    fn globs(&mut self, glob: Option<Spanned<Value>>) -> Vec<Template> {
        let Some(glob) = glob else { return Vec::new() };
        let globs = glob.get_ref().as_array().map_or(std::slice::from_ref(glob.get_ref()), Vec::as_slice);
        let texts = globs.iter().map(Value::as_str).collect::<Option<Vec<_>>>();
        let texts = self.checked(glob.span(), texts.context("`glob` must be a text, or a list of them"));
        texts
            .into_iter()
            .flatten()
            .map(|text| self.template(Spanned::new(glob.span(), text.to_owned())))
            .collect()
    }

    fn arguments(&mut self, tool: &str, with: BTreeMap<String, Spanned<Value>>) -> Vec<(String, Argument)> {
        let mut arguments = Vec::new();
        for (name, value) in with {
            let (line, last_line) = self.lines_of(value.span());
            let argument = Argument { value: value.into_inner(), line, last_line };
            self.mistakes.extend(argument.check(&argument.value, &self.known));
            self.mistakes
                .extend(argument.as_command(tool, &name).and_then(|command| command.check_command()));
            arguments.push((name, argument));
        }
        arguments
    }

    fn template(&mut self, text: Spanned<String>) -> Template {
        let template = Template { lines: self.lines_of(text.span()), source: text.into_inner() };
        self.mistakes.extend(template.check(&self.known));
        template
    }

    fn expression(&mut self, text: Spanned<String>) -> Template {
        let expression = Template { lines: self.lines_of(text.span()), source: text.into_inner() };
        self.mistakes.extend(expression.check_expression(&self.known));
        expression
    }

    fn checked<T>(&mut self, span: Range<usize>, outcome: Result<T>) -> Option<T> {
        outcome.inspect_err(|error| self.note(span, format!("{error:#}"))).ok()
    }

    fn note(&mut self, span: Range<usize>, message: String) {
        self.mistakes.push(Mistake { line: self.line_at(span.start), message });
    }

    /// TOML drops a line end that follows the opening quotes.
    fn lines_of(&self, span: Range<usize>) -> (usize, usize) {
        let written = self.text.get(span.clone()).unwrap_or_default();
        let starts_below = written.starts_with("\"\"\"\n") || written.starts_with("'''\n");
        (self.line_at(span.start) + usize::from(starts_below), self.line_at(span.end))
    }

    fn line_at(&self, offset: usize) -> usize {
        count_newlines(&self.text[..self.text.floor_char_boundary(offset)]) + 1
    }
}

/// What later steps may take from this one's result.
fn result_of(action: &Action) -> Value {
    let answer = |data: Value| {
        let mut fields = Value::from_iter(ANSWER_FIELDS.map(|name| (name, json!({}))));
        fields["data"] = data;
        json!({"properties": fields})
    };
    match action {
        Action::Ask { form: Some(form), .. } => answer(form.schema.source.clone()),
        Action::Ask { .. } | Action::Agent { .. } => answer(without_fields()),
        Action::Prompt { schema: Some(schema), .. } | Action::Tool { schema: Some(schema), .. } => {
            schema.source.clone()
        }
        _ => without_fields(),
    }
}

fn without_fields() -> Value {
    json!({"properties": {}})
}
