//! How a chunk is laid out in tantivy.

use tantivy::schema::{
    self, FAST, INDEXED, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::tokenizer::{Token, TokenStream, Tokenizer};

use crate::text::{Analyzer, digest, normalize};

pub const ANALYZER: &str = "kb";
/// Comes before each term of a value that needs no analysis. No title starts with it.
pub const BEFORE_TERM: char = '\0';

/// The fields that can be searched.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Body,
    /// The title and the document's tags. It also has the variants of all the chunk's words, which are tagged and so
    /// are never taken for the title's. In the body they would count toward its length.
    Title,
    /// The words of the file's path.
    Path,
    /// The names that the chunk defines, and its annotations, each as one term.
    Symbol,
}

// The order in which `schema` adds the fields.
pub const FILE: schema::Field = schema::Field::from_field_id(4);
pub const LINE: schema::Field = schema::Field::from_field_id(5);
pub const VECTOR_KEY: schema::Field = schema::Field::from_field_id(6);
pub const CHUNK: schema::Field = schema::Field::from_field_id(7);

impl Field {
    pub(super) fn id(self) -> schema::Field {
        schema::Field::from_field_id(self as u32)
    }
}

pub fn schema() -> Schema {
    // No positions: phrases are looked for in the few candidates, which is cheaper than indexing them.
    let indexing =
        TextFieldIndexing::default().set_tokenizer(ANALYZER).set_index_option(IndexRecordOption::WithFreqs);
    let mut builder = Schema::builder();
    for name in ["body", "title", "path"] {
        builder.add_text_field(name, TextOptions::default().set_indexing_options(indexing.clone()));
    }
    builder.add_text_field("symbol", STRING);
    builder.add_u64_field("file", INDEXED | FAST);
    builder.add_u64_field("line", FAST);
    builder.add_u64_field("vector_key", FAST);
    builder.add_bytes_field("chunk", STORED);
    builder.build()
}

pub fn file_id(path: &str) -> u64 {
    digest(&[path.as_bytes()])
}

/// kb's analyzer in the shape that tantivy calls.
#[derive(Clone, Default)]
pub struct TantivyAnalyzer {
    analyzer: Analyzer,
    /// Reused between texts, with their strings' capacity.
    tokens: Vec<Token>,
}

pub struct Tokens<'a> {
    tokens: &'a mut [Token],
    seen: usize,
}

impl Tokenizer for TantivyAnalyzer {
    type TokenStream<'a> = Tokens<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Tokens<'a> {
        let mut count = 0;
        let mut add = |term: &str| {
            if count == self.tokens.len() {
                self.tokens.push(Token { position: count, ..Token::default() });
            }
            term.clone_into(&mut self.tokens[count].text);
            count += 1;
        };
        match text.strip_prefix(BEFORE_TERM) {
            Some(terms) => terms.split(BEFORE_TERM).for_each(add),
            None => self.analyzer.analyze(&normalize(text), |term| add(term.text)),
        }
        Tokens { tokens: &mut self.tokens[..count], seen: 0 }
    }
}

impl TokenStream for Tokens<'_> {
    fn advance(&mut self) -> bool {
        self.seen += 1;
        self.seen <= self.tokens.len()
    }

    fn token(&self) -> &Token {
        &self.tokens[self.seen - 1]
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.tokens[self.seen - 1]
    }
}
