//! Cuts text down to a number of tokens.

use std::borrow::Cow;

use crate::masking::cut_before;
use crate::text::estimate_tokens;

const MARK: &str = "\n[… cut to fit the context]";

/// `text`, or as much of its start as fits in `tokens` together with a mark that says so.
pub fn clip(text: &str, tokens: usize) -> Cow<'_, str> {
    if estimate_tokens(text) <= tokens {
        return text.into();
    }
    format!("{}{MARK}", start_within(text, tokens.saturating_sub(estimate_tokens(MARK)))).into()
}

/// The longest start of `text` that takes at most `tokens`.
pub fn start_within(text: &str, tokens: usize) -> &str {
    let start = |length: usize| &text[..text.floor_char_boundary(length)];
    let (mut fits, mut too_long) = (0, text.len() + 1);
    while too_long - fits > 1 {
        let middle = fits.midpoint(too_long);
        if estimate_tokens(start(middle)) <= tokens {
            fits = middle;
        } else {
            too_long = middle;
        }
    }
    start(cut_before(text, start(fits).len()))
}

/// The first `characters` of one line, with an ellipsis if there were more.
pub fn shorten(line: &str, characters: usize) -> Cow<'_, str> {
    match line.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &line[..cut_before(line, end)]).into(),
        None => line.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipped_text_fits_and_keeps_its_start() {
        let text = "连接池耗尽后重启 the redis service 🦀\n".repeat(40);
        for tokens in 20..200 {
            let clipped = clip(&text, tokens);
            assert!(estimate_tokens(&clipped) <= tokens + 1, "{tokens}");
            assert!(text.starts_with(clipped.strip_suffix(MARK).unwrap()));
        }
    }
}
