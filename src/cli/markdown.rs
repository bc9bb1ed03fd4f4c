//! Styles Markdown for a terminal as it streams in. The text itself is kept, so it can be copied.

use std::sync::LazyLock;

use console::style;
use regex::{Captures, Regex};

#[derive(Default)]
pub struct MarkdownStream {
    /// What has been shown of the current line.
    line: String,
    is_in_code: bool,
}

impl MarkdownStream {
    /// Pieces are whole sentences or lines, so an inline span is not cut in two.
    pub fn style(&mut self, piece: &str) -> String {
        piece.split_inclusive('\n').map(|part| self.style_part(part)).collect()
    }

    fn style_part(&mut self, part: &str) -> String {
        let (text, line_end) = part.strip_suffix('\n').map_or((part, ""), |text| (text, "\n"));
        self.line += text;
        let start = self.line.trim_start();
        let is_fence = start.starts_with("```") || start.starts_with("~~~");
        let styled = match () {
            () if is_fence => style(text).dim().to_string(),
            () if self.is_in_code => style(text).cyan().to_string(),
            () if start.starts_with('#') && start.trim_start_matches('#').starts_with(' ') => {
                style(text).bold().to_string()
            }
            () => style_spans(text),
        };
        if !line_end.is_empty() {
            self.is_in_code ^= is_fence;
            self.line.clear();
        }
        styled + line_end
    }
}

fn style_spans(text: &str) -> String {
    static SPAN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"`([^`]+)`|\*\*([^*]+)\*\*|(\[\d+\])").unwrap());
    if !console::colors_enabled() {
        return text.to_owned();
    }
    let styled = |span: &Captures| match (span.get(1), span.get(2)) {
        (Some(code), _) => style(code.as_str()).cyan().to_string(),
        (_, Some(strong)) => style(strong.as_str()).bold().to_string(),
        _ => style(&span[0]).dim().to_string(),
    };
    SPAN.replace_all(text, styled).into_owned()
}
