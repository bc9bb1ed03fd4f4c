//! What a file's name says about its contents.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileType {
    Markdown,
    Text,
    Code(Language),
    Html,
    Pdf,
    Docx,
    Notebook,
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
        let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
        Self::Code(match name.rsplit('.').next().unwrap_or_default() {
            "md" | "markdown" | "mdx" | "mdc" | "mkd" | "qmd" | "rmd" => return Self::Markdown,
            "html" | "htm" | "xhtml" => return Self::Html,
            "pdf" => return Self::Pdf,
            "docx" => return Self::Docx,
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
            "json" | "jsonl" | "yaml" | "yml" | "toml" | "ini" | "cfg" | "conf" | "xml" | "svg" | "csv"
            | "tsv" | "css" | "scss" | "less" | "map" | "sql" | "proto" | "graphql" | "tf" | "lua" | "pl"
            | "r" | "scala" | "dart" | "zig" | "hs" | "ml" | "ex" | "exs" | "erl" | "clj" | "jl" | "m"
            | "mm" | "nix" | "vue" | "svelte" | "ps1" | "bat" | "gradle" | "cmake" | "mk" | "makefile"
            | "dockerfile" => Language::Other,
            _ => return Self::Text,
        })
    }

    /// Whether the text that kb shows is extracted by a parser, rather than the file's own.
    pub fn is_extracted(self) -> bool {
        matches!(self, Self::Html | Self::Pdf | Self::Docx | Self::Notebook)
    }

    pub fn is_code(self) -> bool {
        matches!(self, Self::Code(_))
    }

    /// Whether the text that kb shows is Markdown.
    pub fn reads_as_markdown(self) -> bool {
        matches!(self, Self::Markdown | Self::Html | Self::Pdf | Self::Docx | Self::Notebook)
    }
}
