//! What a file's name, and its first bytes, say about its contents.

use serde::{Deserialize, Serialize};

use super::formats::{COMPOUND_FILE, is_mbox};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileType {
    Markdown,
    Text,
    Markup(MarkupSyntax),
    Code(Language),
    Data(DataSyntax),
    /// CSV or TSV.
    Delimited,
    Html,
    Pdf,
    Picture,
    Docx,
    /// Any workbook: XLSX, XLS or ODS.
    Xlsx,
    Pptx,
    Epub,
    Notebook,
    Doc,
    Odt,
    Rtf,
    Ppt,
    Odp,
    /// One message, as an EML file or a Maildir has it.
    Mail,
    /// Any number of those in one file.
    Mailbox,
    Outlook,
    /// WebVTT or SubRip.
    Transcript,
    Canvas,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MarkupSyntax {
    AsciiDoc,
    Org,
    ReStructuredText,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DataSyntax {
    Json,
    Toml,
    Yaml,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    C,
    Cpp,
    CSharp,
    Go,
    Java,
    JavaScript,
    Kotlin,
    Php,
    Python,
    Ruby,
    Rust,
    Shell,
    Swift,
    Tsx,
    TypeScript,
    /// Vue or Svelte, whose scripts are read as TypeScript.
    Component,
    /// Code, data or configuration for which kb has no grammar.
    Other,
}

impl FileType {
    pub fn of(path: &str) -> Self {
        Self::Code(match &*extension(path) {
            _ if is_in_maildir(path) => return Self::Mail,
            "md" | "markdown" | "mdx" | "mdc" | "mkd" | "qmd" | "rmd" => return Self::Markdown,
            "html" | "htm" | "xhtml" => return Self::Html,
            "pdf" => return Self::Pdf,
            "png" | "jpg" | "jpeg" | "tif" | "tiff" | "webp" | "gif" | "bmp" => return Self::Picture,
            "docx" | "docm" | "dotx" => return Self::Docx,
            "xlsx" | "xlsm" | "xltx" | "xltm" | "xls" | "xlt" | "ods" | "ots" => return Self::Xlsx,
            "pptx" => return Self::Pptx,
            "epub" => return Self::Epub,
            "csv" | "tsv" => return Self::Delimited,
            "adoc" | "asciidoc" => return Self::Markup(MarkupSyntax::AsciiDoc),
            "org" => return Self::Markup(MarkupSyntax::Org),
            "rst" => return Self::Markup(MarkupSyntax::ReStructuredText),
            "json" | "jsonc" | "jsonl" => return Self::Data(DataSyntax::Json),
            "toml" => return Self::Data(DataSyntax::Toml),
            "yaml" | "yml" => return Self::Data(DataSyntax::Yaml),
            "ipynb" => return Self::Notebook,
            "doc" => return Self::Doc,
            "odt" | "ott" => return Self::Odt,
            "rtf" => return Self::Rtf,
            "ppt" | "pps" => return Self::Ppt,
            "odp" | "otp" => return Self::Odp,
            "eml" | "emlx" => return Self::Mail,
            "mbox" | "mbx" => return Self::Mailbox,
            "msg" => return Self::Outlook,
            "vtt" | "srt" => return Self::Transcript,
            "canvas" => return Self::Canvas,
            "c" => Language::C,
            // A header may be either language, and the C++ grammar reads both.
            "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" | "cu" => Language::Cpp,
            "cs" => Language::CSharp,
            "go" => Language::Go,
            "java" => Language::Java,
            "js" | "jsx" | "mjs" | "cjs" => Language::JavaScript,
            "kt" | "kts" => Language::Kotlin,
            "php" => Language::Php,
            "py" | "pyi" => Language::Python,
            "rb" | "rake" | "rakefile" | "gemfile" => Language::Ruby,
            "rs" => Language::Rust,
            "sh" | "bash" | "zsh" => Language::Shell,
            "swift" => Language::Swift,
            "tsx" => Language::Tsx,
            "ts" | "mts" | "cts" => Language::TypeScript,
            "vue" | "svelte" => Language::Component,
            "ini" | "cfg" | "conf" | "xml" | "svg" | "css" | "scss" | "less" | "map" | "sql" | "proto"
            | "graphql" | "tf" | "lua" | "pl" | "r" | "scala" | "dart" | "zig" | "hs" | "ml" | "ex"
            | "exs" | "erl" | "clj" | "jl" | "m" | "mm" | "nix" | "ps1" | "bat" | "gradle" | "cmake"
            | "mk" | "makefile" | "dockerfile" => Language::Other,
            _ => return Self::Text,
        })
    }

    /// As [`Self::of`], unless the file's first bytes belie its name. Programs save all sorts of things as `.doc`,
    /// `.msg` also holds ROS's messages, and Thunderbird's mailboxes have no extension.
    pub fn of_content(path: &str, head: &[u8]) -> Self {
        let opens_with = |start: &str| {
            let text = head.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(head).trim_ascii_start();
            text.get(..start.len()).is_some_and(|text| text.eq_ignore_ascii_case(start.as_bytes()))
        };
        let is_text =
            || !head.starts_with(COMPOUND_FILE) && !super::document::is_binary(head, encoding_rs::UTF_8);
        match Self::of(path) {
            _ if opens_with(r"{\rtf") => Self::Rtf,
            Self::Rtf if opens_with("{") => Self::Rtf,
            Self::Doc if head.starts_with(b"PK\x03\x04") => Self::Docx,
            Self::Ppt if head.starts_with(b"PK\x03\x04") => Self::Pptx,
            Self::Doc if opens_with("<html") || opens_with("<!doctype html") => Self::Html,
            Self::Doc if head.windows(17).any(|line| line == b"MIME-Version: 1.0") && is_text() => Self::Mail,
            Self::Doc | Self::Ppt | Self::Rtf | Self::Outlook if is_text() => Self::Text,
            Self::Text if !file_name(path).contains('.') && is_mbox(head) => Self::Mailbox,
            named => named,
        }
    }

    /// Whether the text that kb shows is extracted by a parser, rather than the file's own.
    pub fn is_extracted(self) -> bool {
        self.is_binary()
            || self.is_mail()
            || matches!(self, Self::Html | Self::Notebook | Self::Transcript | Self::Canvas)
    }

    pub fn is_binary(self) -> bool {
        matches!(self, Self::Pdf | Self::Picture | Self::Docx | Self::Xlsx | Self::Pptx | Self::Epub)
            || matches!(self, Self::Doc | Self::Odt | Self::Rtf | Self::Ppt | Self::Odp)
    }

    pub fn may_be_scanned(self) -> bool {
        matches!(self, Self::Pdf | Self::Picture)
    }

    pub fn is_mail(self) -> bool {
        matches!(self, Self::Mail | Self::Mailbox | Self::Outlook)
    }

    /// What each of its parts is called, if it has any.
    pub fn part_name(self) -> Option<&'static str> {
        match self {
            Self::Pdf | Self::Picture => Some("page"),
            Self::Notebook => Some("cell"),
            Self::Xlsx => Some("sheet"),
            Self::Pptx | Self::Ppt | Self::Odp => Some("slide"),
            Self::Epub => Some("chapter"),
            _ => None,
        }
    }

    pub fn is_spreadsheet(self) -> bool {
        matches!(self, Self::Delimited | Self::Xlsx)
    }

    pub fn is_code(self) -> bool {
        matches!(self, Self::Code(_) | Self::Data(_))
    }

    /// Whether the text that kb shows is Markdown.
    pub fn reads_as_markdown(self) -> bool {
        matches!(
            self,
            Self::Markdown | Self::Html | Self::Pdf | Self::Docx | Self::Pptx | Self::Epub | Self::Notebook
        ) || matches!(
            self,
            Self::Doc | Self::Odt | Self::Rtf | Self::Ppt | Self::Odp | Self::Canvas | Self::Picture
        )
    }
}

/// Whether a file is code, or is of a kind that kb does not know, as a `Jenkinsfile` or a script with no extension is.
pub fn may_be_code(path: &str) -> bool {
    const PROSE: &str = "txt text log tex readme changelog changes news license copying notice authors";
    match FileType::of(path) {
        FileType::Text => {
            path.ends_with("CMakeLists.txt") || !PROSE.split(' ').any(|kind| kind == extension(path))
        }
        file_type => file_type.is_code(),
    }
}

/// In lower case. A name without one, such as `Makefile`, is its own.
pub(super) fn extension(path: &str) -> String {
    path.rsplit(['/', '.']).next().unwrap_or_default().to_ascii_lowercase()
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// A Maildir names each message after a time in seconds, a number and its host, whose name may end in anything.
fn is_in_maildir(path: &str) -> bool {
    let name = file_name(path);
    let has_time = name.bytes().take_while(u8::is_ascii_digit).count() >= 9 && name.matches('.').count() >= 2;
    matches!(file_name(path[..path.len() - name.len()].trim_end_matches('/')), "cur" | "new")
        && (has_time || name.contains(":2,"))
}
