//! EPUB books, each chapter as Markdown, in reading order.

use std::collections::{HashMap, HashSet};
use std::error::Error;
use std::io::Read;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use serde::Deserialize;

use super::package::{self, Package};
use super::{Parts, broken, html};
use crate::source::{Reason, Skip};

type Fallible<T> = Result<T, Box<dyn Error>>;

/// `META-INF/container.xml`
#[derive(Deserialize)]
struct Container {
    rootfiles: List,
}

/// The package document, which the container names.
#[derive(Deserialize)]
struct Publication {
    manifest: List,
    spine: List,
}

#[derive(Deserialize)]
struct List {
    #[serde(rename = "$value", default)]
    entries: Vec<PackageElement>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum PackageElement {
    Rootfile {
        #[serde(rename = "@full-path")]
        path: String,
    },
    Item {
        #[serde(rename = "@id", default)]
        id: String,
        #[serde(rename = "@href", default)]
        href: String,
        #[serde(rename = "@media-type", default)]
        media_type: String,
    },
    Itemref {
        #[serde(rename = "@idref", default)]
        id: String,
    },
    #[serde(other)]
    Other,
}

pub fn chapters(bytes: &[u8]) -> Result<Parts, Skip> {
    let mut book = package::open("EPUB", bytes)?;
    let paths = spine(&mut book).map_err(|error| broken("EPUB", error))?;
    // Books without DRM have this file too, for their fonts.
    let encrypted = read(&mut book, "META-INF/encryption.xml").unwrap_or_default();
    let encrypted = percent_decode_str(&encrypted).decode_utf8_lossy();
    if paths.iter().any(|path| encrypted.contains(path)) {
        return Err(Reason::Encrypted.because("is encrypted: its chapters are locked by DRM"));
    }
    let mut sheets = HashMap::new();
    let chapter = |path: &String| {
        let xhtml = read(&mut book, path).ok()?;
        html::markdown(&as_html(&with_style_sheets(&xhtml, path, &mut book, &mut sheets))).ok()
    };
    let chapters: Parts = paths.iter().map(chapter).collect();
    if chapters.iter().all(Option::is_none) {
        return Err(broken("EPUB", "none of its chapters can be parsed"));
    }
    Ok(chapters)
}

/// The paths of the chapters in the archive.
fn spine(book: &mut Package) -> Fallible<Vec<String>> {
    let container: Container = quick_xml::de::from_str(&read(book, "META-INF/container.xml")?)?;
    let Some(PackageElement::Rootfile { path: root }) = container.rootfiles.entries.first() else {
        return Err("it names no package document".into());
    };
    let Publication { manifest, spine } = quick_xml::de::from_str(&read(book, root)?)?;
    let (mut hrefs, mut paths) = (HashMap::new(), Vec::new());
    for entry in manifest.entries.into_iter().chain(spine.entries) {
        match entry {
            PackageElement::Item { id, href, media_type } if !media_type.starts_with("image/") => {
                hrefs.insert(id, href);
            }
            PackageElement::Itemref { id } => {
                paths.extend(hrefs.remove(&id).map(|href| resolve(root, &href)))
            }
            _ => {}
        }
    }
    Ok(paths)
}

fn resolve(base: &str, href: &str) -> String {
    let href = percent_decode_str(href).decode_utf8_lossy();
    let mut path: Vec<_> = base.split('/').collect();
    path.pop();
    for segment in href.split('/') {
        match segment {
            "." => {}
            ".." => path.truncate(path.len().saturating_sub(1)),
            name => path.push(name),
        }
    }
    path.join("/")
}

fn read(book: &mut Package, path: &str) -> Fallible<String> {
    let mut bytes = Vec::new();
    book.by_name(path).map_err(|error| format!("{path}: {error}"))?.read_to_end(&mut bytes)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The chapter with the sheets that it links to written out, if they strike any text. `sheets` has those read so far.
fn with_style_sheets(
    xhtml: &str,
    path: &str,
    book: &mut Package,
    sheets: &mut HashMap<String, String>,
) -> String {
    static LINK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"<link\b[^<>]*\bhref\s*=\s*["']([^"'<>]+\.css)["'][^<>]*>"#)
            .expect("the pattern is valid")
    });
    let mut seen = HashSet::new();
    let written_out = |link: &Captures| {
        let sheet = resolve(path, &link[1]);
        if link[0].contains("alternate") || !seen.insert(sheet.clone()) {
            return String::new();
        }
        let style = |sheet: &String| {
            let rules = read(book, sheet).ok().filter(|rules| rules.contains("line-through"));
            rules.map(|rules| format!("<style>{}</style>", rules.replace('<', " "))).unwrap_or_default()
        };
        sheets.entry(sheet).or_insert_with_key(style).clone()
    };
    LINK.replace_all(xhtml, written_out).into_owned()
}

/// To an HTML parser, XHTML's `<a id="p12"/>` stays open. And all of a chapter is its main content.
fn as_html(xhtml: &str) -> String {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"<(a|span|div|p|i|b|em|s|del|sup|sub|rt|rp|h[1-6])(\s[^<>]*)?/>", r"<body(?:\s[^<>]*)?>"]
            .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    let [self_closed, body] = &*PATTERNS;
    body.replace(&self_closed.replace_all(xhtml, "<$1$2></$1>"), "$0<main>").into_owned()
}
