//! What a file's name says about its contents.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    Docx,
    Xlsx,
    Pptx,
    Epub,
    Notebook,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkupSyntax {
    AsciiDoc,
    Org,
    ReStructuredText,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataSyntax {
    Json,
    Toml,
    Yaml,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// Code, data or configuration for which kb has no grammar.
    Other,
}

impl FileType {
    pub fn of(path: &str) -> Self {
        Self::Code(match &*extension(path) {
            "md" | "markdown" | "mdx" | "mdc" | "mkd" | "qmd" | "rmd" => return Self::Markdown,
            "html" | "htm" | "xhtml" => return Self::Html,
            "pdf" => return Self::Pdf,
            "docx" => return Self::Docx,
            "xlsx" | "xlsm" => return Self::Xlsx,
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
            "ini" | "cfg" | "conf" | "xml" | "svg" | "css" | "scss" | "less" | "map" | "sql" | "proto"
            | "graphql" | "tf" | "lua" | "pl" | "r" | "scala" | "dart" | "zig" | "hs" | "ml" | "ex"
            | "exs" | "erl" | "clj" | "jl" | "m" | "mm" | "nix" | "vue" | "svelte" | "ps1" | "bat"
            | "gradle" | "cmake" | "mk" | "makefile" | "dockerfile" => Language::Other,
            _ => return Self::Text,
        })
    }

    /// Whether the text that kb shows is extracted by a parser, rather than the file's own.
    pub fn is_extracted(self) -> bool {
        self.is_binary() || matches!(self, Self::Html | Self::Notebook)
    }

    pub fn is_binary(self) -> bool {
        matches!(self, Self::Pdf | Self::Docx | Self::Xlsx | Self::Pptx | Self::Epub)
    }

    /// What each of its parts is called, if it has any.
    pub fn part_name(self) -> Option<&'static str> {
        match self {
            Self::Pdf => Some("page"),
            Self::Notebook => Some("cell"),
            Self::Xlsx => Some("sheet"),
            Self::Pptx => Some("slide"),
            Self::Epub => Some("chapter"),
            _ => None,
        }
    }

    pub fn is_code(self) -> bool {
        matches!(self, Self::Code(_) | Self::Data(_))
    }

    /// Whether the text that kb shows is Markdown.
    pub fn reads_as_markdown(self) -> bool {
        matches!(
            self,
            Self::Markdown | Self::Html | Self::Pdf | Self::Docx | Self::Pptx | Self::Epub | Self::Notebook
        )
    }
}

/// Whether a file is code, or is of a kind that kb does not know, as a `Jenkinsfile` or a script with no extension is.
pub fn may_be_code(path: &str) -> bool {
    const PROSE: &str = "txt text log eml tex readme changelog changes news license copying notice authors";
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
