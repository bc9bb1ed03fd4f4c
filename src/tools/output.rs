//! What a tool returns, and how a file's text is set out for a model.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::collection::{Corpus, Edition, View};
use crate::location::{Location, address};
use crate::remark::Remark;
use crate::search::Hit;
use crate::source::Division;
use crate::table::Computation;
use crate::text::{count_newlines, estimate_tokens};

/// Kept back for the line that says what was left out.
pub const HINT_TOKENS: usize = 30;

#[derive(Default)]
pub struct Output {
    /// They come first, each under a number that the model can cite.
    pub excerpts: Vec<Excerpt>,
    /// For each published collection that it draws on, which snapshot that was.
    pub snapshots: BTreeMap<String, Edition>,
    pub text: String,
    /// All that a command printed, unless that is too much to keep. `text` is a digest of it.
    pub printed: Option<String>,
    pub is_error: bool,
    /// It failed without the tool's own verdict, as in a time-out, and so it may have taken effect.
    pub is_cut_off: bool,
    /// Whether it gives less than was asked for, to stay within its budget.
    pub is_cut: bool,
    pub rewind: Option<Return>,
}

/// A return to an earlier point of a conversation. The agent's loop carries it out once the step's other calls have run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Return {
    pub checkpoint: usize,
    pub note: String,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// The start of a result that is made of these hits: their snapshots, and what it may lack.
    pub fn for_hits<'a>(hits: impl IntoIterator<Item = &'a Hit>, caveats: &[Remark]) -> Self {
        let snapshots = hits.into_iter().filter_map(|hit| hit.collection.clone().zip(hit.snapshot.clone()));
        Self { snapshots: snapshots.collect(), ..Self::text(warnings(caveats)) }
    }

    /// The start of a result that draws on all of a view.
    pub fn for_view(corpus: &Corpus, view: &View) -> Self {
        let editions = view.editions();
        let snapshots =
            corpus.names().filter_map(|name| Some((name.to_owned(), editions.of(&address(Some(name), ""))?)));
        Self { snapshots: snapshots.collect(), ..Self::text(warnings(&view.caveats)) }
    }

    pub fn failure(error: &anyhow::Error) -> Self {
        Self { is_error: true, ..Self::text(format!("error: {error:#}")) }
    }

    /// The whole as text, with what `label` gives in front of each excerpt.
    pub fn render(&self, mut label: impl FnMut(&Excerpt) -> String) -> String {
        let excerpts = self.excerpts.iter().map(|excerpt| label(excerpt) + &excerpt.render());
        let snapshots = self.snapshots.iter().map(|(name, edition)| {
            let offline = if edition.offline { "; offline, so there may be a newer one" } else { "" };
            format!("({name} is {edition}{offline})\n")
        });
        (excerpts.chain(snapshots).collect::<String>() + &self.text).trim_end().to_owned()
    }

    /// What it takes so far.
    pub fn tokens(&self) -> usize {
        estimate_tokens(&self.render(|_| String::new()))
    }
}

/// What a result may lack, as lines for its end.
pub fn warnings(caveats: &[Remark]) -> String {
    caveats.iter().map(|caveat| format!("warning: {caveat}\n")).collect()
}

/// A rendered output without its numbered excerpts.
pub fn without_excerpts(rendered: &str) -> String {
    static EXCERPT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^\[[0-9]+\] .*(?:\n[0-9]+\|.*)+").expect("the pattern is valid"));
    EXCERPT.replace_all(rendered, "").into_owned()
}

/// Some of a document's own text, or the result of a query. Its first and last lines may be partial.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Excerpt {
    pub path: String,
    pub start_line: usize,
    #[serde(flatten)]
    pub division: Division,
    pub title: String,
    pub text: String,
    /// That of which the text is the result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub computation: Option<Arc<Computation>>,
}

impl Excerpt {
    pub fn end_line(&self) -> usize {
        self.start_line + count_newlines(&self.text)
    }

    pub fn location(&self) -> Location {
        Location {
            path: self.path.clone(),
            start_line: self.start_line,
            end_line: self.end_line(),
            division: self.division.clone(),
        }
    }

    /// What it takes in a request, with its label.
    pub fn tokens(&self) -> usize {
        estimate_tokens(&self.render()) + 4
    }

    /// Each line of the text is behind its number, so that no line can pass for the heading of another excerpt.
    fn render(&self) -> String {
        let Self { start_line, title, text, .. } = self;
        let heading =
            if self.computation.is_some() { title.clone() } else { format!("{} {title}", self.location()) };
        let heading = heading.replace(char::is_control, " ");
        let lines = text.split('\n').zip(*start_line..).map(|(line, number)| format!("{number}|{line}\n"));
        format!("{}\n{}", heading.trim_end(), lines.collect::<String>())
    }
}
