//! The marks that a user can put in a request: `/command` at its start, and `@name` anywhere.

use std::sync::LazyLock;

use regex::Regex;

/// The command and what follows it. A request that starts with a path such as `/etc/hosts` has none.
pub fn slash_command(request: &str) -> Option<(&str, &str)> {
    let request = request.trim().strip_prefix('/')?;
    let (name, rest) = request.split_once(char::is_whitespace).unwrap_or((request, ""));
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_:.".contains(c));
    is_name.then_some((name, rest.trim()))
}

static MENTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:^|[^A-Za-z0-9_`])@(?:"([^"\n]+)"|([^\s，。、；：？！）]+))"#).unwrap());

/// Somebody else's text, with a full-width sign in each place where an `@` would attach a file.
pub fn without_mentions(text: &str) -> String {
    MENTION.replace_all(text, |found: &regex::Captures| found[0].replace('@', "＠")).into_owned()
}

/// What follows each `@`, without the sentence's own punctuation. Quotes hold a name with spaces.
pub fn mentions(request: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for found in MENTION.captures_iter(request) {
        let bare =
            found.get(2).map(|name| name.as_str().trim_end_matches(['.', ',', ';', ':', '?', '!', ')']));
        let name = found.get(1).map(|name| name.as_str()).or(bare).unwrap_or_default();
        if !name.is_empty() && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mentions_end_where_the_sentence_goes_on() {
        assert_eq!(
            mentions(r#"Is @docs/a.md, or @"b c.md", right? Ask ann@example.com."#),
            ["docs/a.md", "b c.md"]
        );
        assert_eq!(mentions("看看@笔记.md，再用@codebase"), ["笔记.md", "codebase"]);
    }

    #[test]
    fn a_path_is_no_command() {
        assert_eq!(slash_command("/brief  for today"), Some(("brief", "for today")));
        assert_eq!(slash_command("/etc/hosts is what?"), None);
    }
}
