//! A query as tokens, with each name in its one spelling. That is enough to tell which tables and columns it can need.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, anyhow, ensure};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::table::key;

/// In bytes. It also bounds how deep an expression can be.
const LONGEST_QUERY: usize = 10_000;

pub struct Words {
    pub tokens: Vec<TokenWithSpan>,
    /// Keywords and functions are among them.
    pub names: BTreeSet<String>,
    /// How the query writes each quoted name.
    pub spellings: HashMap<String, String>,
    /// Whether it selects every column.
    pub has_star: bool,
}

impl Words {
    pub fn of(sql: &str) -> Result<Self> {
        ensure!(sql.len() <= LONGEST_QUERY, "the query is longer than the limit of {LONGEST_QUERY} bytes");
        let mut tokens = Tokenizer::new(&GenericDialect, sql)
            .tokenize_with_location()
            .map_err(|error| anyhow!("the query is not valid SQL: {error}"))?;
        let (mut names, mut spellings, mut has_star, mut last) =
            (BTreeSet::new(), HashMap::new(), false, None);
        for TokenWithSpan { token, .. } in &mut tokens {
            match token {
                Token::Whitespace(_) => continue,
                // DataFusion folds only ASCII, and only where it is not quoted.
                Token::Word(word) if word.quote_style.is_some() || !word.value.is_ascii() => {
                    let name = key(&word.value);
                    spellings.entry(name.clone()).or_insert_with(|| word.value.clone());
                    *token = Token::make_word(&name, Some('"'));
                }
                Token::Mul => {
                    has_star |=
                        last.as_deref().is_some_and(|last| ["select", "distinct", ",", "."].contains(&last))
                }
                _ => {}
            }
            names.extend(if let Token::Word(word) = token {
                Some(word.value.to_ascii_lowercase())
            } else {
                None
            });
            last = Some(token.to_string().to_ascii_lowercase());
        }
        Ok(Self { tokens, names, spellings, has_star })
    }
}
