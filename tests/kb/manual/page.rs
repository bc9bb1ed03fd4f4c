//! A page of the manual, as far as the tests look at it.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub const READMES: [&str; 2] = ["README.md", "README.zh.md"];

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[derive(Default)]
pub struct Page {
    /// From the top of the repository.
    pub path: String,
    pub text: String,
    pub blocks: Vec<Block>,
    /// The code within its sentences and tables.
    pub spans: Vec<String>,
    /// To the repository's own files.
    pub links: Vec<String>,
    /// The names that GitHub gives to its headings.
    pub anchors: Vec<String>,
    /// What a language model says to its commands, in order. Each is written as `<!-- model: REPLY -->`.
    pub replies: Vec<String>,
}

pub struct Block {
    pub language: String,
    /// The file that it is a sample of, which follows the language: `toml kb.toml`.
    pub file: Option<String>,
    pub text: String,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let names = in_repository("docs").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
        let paths = names.map(|name| format!("docs/{}", name.display())).filter(|path| path.ends_with(".md"));
        paths.chain(READMES.map(str::to_owned)).map(|path| Self::read(&path)).collect()
    }

    pub fn read(path: &str) -> Self {
        Self::of(path, &std::fs::read_to_string(in_repository(path)).unwrap())
    }

    pub fn of(path: &str, text: &str) -> Self {
        let mut page = Self { path: path.to_owned(), text: text.to_owned(), ..Self::default() };
        // Since the start of the latest heading or block of code.
        let (mut words, mut label) = (String::new(), String::new());
        for event in Parser::new_ext(text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. }) => words.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    words.clear();
                    label = match kind {
                        CodeBlockKind::Fenced(label) => label.to_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::Text(text) => words.push_str(&text),
                Event::Code(code) => {
                    words.push_str(&code);
                    page.spans.push(code.to_string());
                }
                Event::End(TagEnd::Heading(_)) => {
                    words.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                    page.anchors.push(words.to_lowercase().replace(' ', "-"));
                }
                Event::End(TagEnd::CodeBlock) => {
                    let mut label = label.split_whitespace().map(str::to_owned);
                    let (language, file) = (label.next().unwrap_or_default(), label.next());
                    page.blocks.push(Block { language, file, text: words.clone() });
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.extend((!dest_url.contains("://")).then(|| dest_url.to_string()));
                }
                Event::Html(html) => {
                    let reply =
                        html.trim().strip_prefix("<!-- model: ").and_then(|rest| rest.strip_suffix(" -->"));
                    page.replies.extend(reply.map(str::to_owned));
                }
                _ => {}
            }
        }
        page
    }
}
