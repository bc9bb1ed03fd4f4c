//! Templates and conditions, in Jinja's language. A value is never read as a template itself.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior};
use regex::{Captures, Regex};
use serde_json::Value;

use super::Mistake;
use super::command::{self, EDGE};
use crate::agent::without_mentions;
use crate::table::text_of;
use crate::text::count_newlines;

/// What a template can see, by name.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, minijinja::Value>);

/// For each name that a template may use, a JSON Schema of what is known about its value.
pub type Known = BTreeMap<String, Value>;

#[derive(Clone)]
pub struct Template {
    pub source: String,
    /// The first and last lines of the file that it is on.
    pub lines: (usize, usize),
}

/// A tool's argument. Each text in it is a template.
pub struct Argument {
    pub value: Value,
    pub line: usize,
    pub last_line: usize,
}

impl Variables {
    pub fn set(&mut self, name: &str, value: &Value) {
        self.0.insert(name.to_owned(), from_json(value));
    }
}

impl Template {
    pub fn render(&self, variables: &Variables) -> Result<String, Mistake> {
        environment().render_str(&self.source, &variables.0).map_err(|error| self.failure(&error))
    }

    /// Renders a request to the agent, in which only the template's own `@path` attaches a file.
    pub fn render_request(&self, variables: &Variables) -> Result<String, Mistake> {
        let mut environment = environment();
        environment.set_formatter(|output, _, value| {
            Ok(output.write_str(&without_mentions(&text_of(&to_json(value))))?)
        });
        environment.render_str(&self.source, &variables.0).map_err(|error| self.failure(&error))
    }

    /// Renders a command line, in which each value is quoted for the shell.
    pub fn render_command(&self, variables: &Variables) -> Result<String, Mistake> {
        let mut environment = environment();
        // Without the line end after an `{% endif %}`, two commands would be one.
        environment.set_syntax(syntax(false));
        environment.set_formatter(|output, _, value| match text_of(&to_json(value)) {
            text if text.contains(EDGE) => {
                Err(Error::new(ErrorKind::InvalidOperation, "a command cannot hold a NUL"))
            }
            text => Ok(write!(output, "{EDGE}{text}{EDGE}")?),
        });
        let marked =
            environment.render_str(&self.source, &variables.0).map_err(|error| self.failure(&error))?;
        let folder = variables.0.get("run").and_then(|run| run.get_attr("folder").ok()).unwrap_or_default();
        command::as_text_only(&marked, &folder.to_string()).map_err(|message| self.mistake_at(0, message))
    }

    /// Takes the source as one expression, without braces.
    pub fn evaluate(&self, variables: &Variables) -> Result<Value, Mistake> {
        let value = self.evaluated(variables)?;
        if value.is_undefined() {
            return Err(self.mistake_at(0, format!("`{}` is not defined", self.source.trim())));
        }
        Ok(to_json(&value))
    }

    pub fn holds(&self, variables: &Variables) -> Result<bool, Mistake> {
        Ok(self.evaluated(variables)?.is_true())
    }

    fn evaluated(&self, variables: &Variables) -> Result<minijinja::Value, Mistake> {
        let environment = environment();
        let value = environment.compile_expression(&self.source).and_then(|one| one.eval(&variables.0));
        value.map_err(|error| self.failure(&error))
    }

    /// What `{{ … }}` holds, if that is all there is.
    fn only_expression(&self) -> Option<Self> {
        let inner = self.source.trim().strip_prefix("{{")?.strip_suffix("}}")?;
        environment().compile_expression(inner).ok().filter(|_| !inner.contains("}}"))?;
        Some(Self { source: inner.to_owned(), lines: self.lines })
    }

    pub fn check_expression(&self, known: &Known) -> Vec<Mistake> {
        if self.source.trim_start().starts_with("{{") {
            return vec![
                self.mistake_at(0, "this is an expression, so write it without {{ and }}".to_owned()),
            ];
        }
        Self { source: format!("{{{{ {} }}}}", self.source), lines: self.lines }.check(known)
    }

    /// What can be told without running it: its syntax, its filters, and the names and fields that it uses.
    pub fn check(&self, known: &Known) -> Vec<Mistake> {
        static FILTER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#""[^"]*"|'[^']*'|\|\s*([A-Za-z_]+)"#).expect("the pattern is valid")
        });
        let environment = environment();
        let used = match environment.template_from_str(&self.source) {
            Ok(template) => template.undeclared_variables(true),
            Err(error) => return vec![self.failure(&error)],
        };
        let mut mistakes = Vec::new();
        for path in used.iter().filter(|path| environment.globals().all(|(name, _)| name != *path)) {
            let tag = TAG.find_iter(&self.source).find(|tag| tag.as_str().contains(path));
            mistakes.extend(
                unknown_in(path, known).map(|fault| self.mistake_at(tag.map_or(0, |tag| tag.start()), fault)),
            );
        }
        for tag in TAG.find_iter(&self.source) {
            for name in FILTER.captures_iter(tag.as_str()).filter_map(|found| Some(found.get(1)?.as_str())) {
                let test = environment.compile_expression_owned(format!("'{name}' is filter"));
                if !test.and_then(|test| test.eval(())).is_ok_and(|exists| exists.is_true()) {
                    mistakes.push(self.mistake_at(tag.start(), format!("there is no filter `{name}`")));
                }
            }
        }
        mistakes.sort_by(|one, other| one.message.cmp(&other.message));
        mistakes
    }

    pub fn check_command(&self) -> Option<Mistake> {
        const FOLDER: &str = "run.folder";
        let mark = |tag: &Captures| match tag[0].starts_with("{{") {
            true => format!("{EDGE}{}{EDGE}", tag[0].trim_matches(['{', '}', '-', ' '])),
            false => String::new(),
        };
        command::as_text_only(&TAG.replace_all(&self.source, mark), FOLDER)
            .err()
            .map(|message| self.mistake_at(0, message))
    }

    pub fn mistake_at(&self, offset: usize, message: String) -> Mistake {
        Mistake { line: (self.lines.0 + count_newlines(&self.source[..offset])).min(self.lines.1), message }
    }

    fn failure(&self, error: &Error) -> Mistake {
        let culprit =
            error.range().and_then(|range| self.source.get(range)).filter(|culprit| !culprit.is_empty());
        let mut message = error.kind().to_string();
        message.extend(error.detail().map(|detail| format!(": {detail}")));
        message
            .extend(culprit.filter(|_| error.detail().is_none()).map(|culprit| format!(" at `{culprit}`")));
        Mistake {
            line: (self.lines.0 + error.line().unwrap_or(1).saturating_sub(1)).min(self.lines.1),
            message,
        }
    }
}

static TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}|\{%.*?%\}").expect("the pattern is valid"));

/// What is wrong with a path such as `ticket.kind`.
fn unknown_in(path: &str, known: &Known) -> Option<String> {
    let listed =
        |names: &mut dyn Iterator<Item = &String>| names.map(String::as_str).collect::<Vec<_>>().join(", ");
    let mut names = path.split('.');
    let mut owner = names.next()?;
    let Some(mut schema) = known.get(owner) else {
        return Some(format!("`{owner}` is not defined here; there are {}", listed(&mut known.keys())));
    };
    for name in names {
        let fields = schema["properties"].as_object()?;
        match fields.get(name) {
            Some(field) => (owner, schema) = (name, field),
            None if fields.is_empty() => return Some(format!("`{owner}` has no fields, and so no `{name}`")),
            None => return Some(format!("`{owner}` has no `{name}`; it has {}", listed(&mut fields.keys()))),
        }
    }
    None
}

impl Argument {
    /// The command line that it is, if it is one.
    pub fn as_command(&self, tool: &str, name: &str) -> Option<Template> {
        self.value
            .as_str()
            .filter(|_| (tool, name) == ("bash", "command"))
            .map(|source| self.template(source))
    }

    fn template(&self, source: &str) -> Template {
        Template { source: source.to_owned(), lines: (self.line, self.last_line) }
    }

    /// A text that is one `{{ … }}` gives its value as it is, such as a number or a list, unless `schema` wants text.
    pub fn render(&self, value: &Value, schema: &Value, variables: &Variables) -> Result<Value, Mistake> {
        match value {
            Value::String(source) => match self.template(source).only_expression() {
                Some(expression) if schema["type"] != "string" => expression.evaluate(variables),
                _ => self.template(source).render(variables).map(Value::from),
            },
            Value::Array(items) => {
                items.iter().map(|item| self.render(item, &schema["items"], variables)).collect()
            }
            Value::Object(fields) => {
                let render = |(name, field): (&String, &Value)| {
                    Ok((name.clone(), self.render(field, &schema["properties"][name], variables)?))
                };
                fields.iter().map(render).collect::<Result<_, _>>().map(Value::Object)
            }
            _ => Ok(value.clone()),
        }
    }

    pub fn check(&self, value: &Value, known: &Known) -> Vec<Mistake> {
        match value {
            Value::String(source) => self.template(source).check(known),
            Value::Array(items) => items.iter().flat_map(|item| self.check(item, known)).collect(),
            Value::Object(fields) => fields.values().flat_map(|field| self.check(field, known)).collect(),
            _ => Vec::new(),
        }
    }
}

fn environment<'source>() -> Environment<'source> {
    let mut environment = Environment::new();
    environment.set_syntax(syntax(true));
    environment.add_filter("exact_glob", |path: &str| crate::glob::exactly(path));
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_formatter(|output, _, value| Ok(output.write_str(&text_of(&to_json(value)))?));
    environment
}

fn syntax(trims_blocks: bool) -> SyntaxConfig {
    let syntax = SyntaxConfig::builder()
        .trim_blocks(trims_blocks)
        .lstrip_blocks(true)
        .keep_trailing_newline(true)
        .build();
    syntax.expect("the delimiters are the usual ones")
}

fn from_json(value: &Value) -> minijinja::Value {
    match value {
        Value::Null => ().into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Into::into),
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(from_json).collect(),
        Value::Object(fields) => {
            minijinja::Value::from_pairs(fields.iter().map(|(name, field)| (name, from_json(field))))
        }
    }
}

fn to_json(value: &minijinja::Value) -> Value {
    let items = || value.try_iter().into_iter().flatten();
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => Value::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number => serde_json::from_str(&value.to_string()).unwrap_or_default(),
        ValueKind::Seq | ValueKind::Iterable => items().map(|item| to_json(&item)).collect(),
        ValueKind::Map => {
            items().map(|key| (key.to_string(), to_json(&value.get_item(&key).unwrap_or_default()))).collect()
        }
        _ => value.to_string().into(),
    }
}
