//! Questions that a symbol answers exactly: "What calls X?" and "Where is X defined?", in English and Chinese.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{normalize, single_spaced};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wanted {
    Definitions,
    Calls,
    Uses,
}

#[derive(Debug, PartialEq)]
pub struct Question {
    pub name: String,
    pub wanted: Wanted,
}

/// `NAME` stands for the name, with any word such as "function" beside it. A whole question must match.
const FORMS: [(Wanted, &[&str]); 3] = [
    (
        Wanted::Definitions,
        &[
            "(where|in (which|what) file)( is|'s| are| was)? NAME (is )?(defined|declared|implemented)",
            "(which|what) (file|module|class) (defines|declares|implements) NAME",
            "((where is|where's|find|show|show me) )?(the )?(definition|declaration) of NAME",
            "NAME ?是?在?(哪里|哪儿|哪|何处|什么地方|哪个文件[里中]?)被?(定义|声明|实现)的?",
            "NAME ?的?(定义|声明|实现)是?在(哪里|哪儿|哪|何处|什么地方|哪个文件[里中]?)",
            "在?(哪里|哪儿|哪|哪个文件[里中]?)(定义|声明|实现)[了的]? ?NAME",
        ],
    ),
    (
        Wanted::Calls,
        &[
            "(what|who|(what|which) (code|functions?|methods?|files?)) (calls?|invokes?|is calling) NAME",
            "where( is|'s| are| does| do)? NAME (is |gets? )?(called|invoked)( from)?",
            "where do (we|i) call NAME",
            "((what are|who are|find|list|show|show me) )?(all )?(the )?(callers of|calls to) NAME",
            "都?有?(谁|什么|在?哪里|在?哪儿|哪[些个](地方|函数|方法|代码|文件))[会在]?调用了? ?NAME",
            "NAME ?是?都?[被在](谁|哪里|哪儿|哪|哪[些个](地方|函数|方法|代码|文件)[里中]?)被?调用[了的过]?",
            "NAME ?的调用[者方](是谁|有哪些)?",
        ],
    ),
    (
        Wanted::Uses,
        &[
            "(what|who|(what|which) (code|functions?|methods?|files?)) (uses?|references?) NAME",
            "where( is|'s| are)? NAME (is )?(used|referenced)",
            "((find|list|show|show me) )?(all )?(the )?(usages of|references to) NAME",
            "都?有?(谁|在?哪里|在?哪儿|哪[些个](地方|函数|方法|代码|文件))[会在]?(使用|引用|用到|用)了? ?NAME",
            "NAME ?是?都?[被在](谁|哪里|哪儿|哪|哪[些个](地方|函数|方法|代码|文件)[里中]?)被?(使用|引用|用到)[了的过]?",
        ],
    ),
];

static PATTERNS: LazyLock<Vec<(Wanted, Regex)>> = LazyLock::new(|| {
    let noun = "function|method|class|struct|type|trait|interface|macro|constant|variable|field|函数|方法|类|结构体|接口|宏|常量|变量|字段";
    let name =
        format!("(the )?(({noun}) ?)?(?<name>`[^` ]+`|[a-z_$][a-z0-9_$.:]*(\\(\\))?)( ?(这个)?({noun}))?");
    let compile = |form: &str| Regex::new(&format!("^(?:{})$", form.replace("NAME", &name)));
    let forms = FORMS.iter().flat_map(|(wanted, forms)| forms.iter().map(move |form| (*wanted, form)));
    forms.map(|(wanted, form)| (wanted, compile(form).expect("the pattern is valid"))).collect()
});

/// Every form has one of these, so other questions need not wait for the patterns to compile.
const STEMS: [&str; 14] = [
    "defin",
    "declar",
    "implement",
    "call",
    "invok",
    "use",
    "usage",
    "referenc",
    "定义",
    "声明",
    "实现",
    "调用",
    "引用",
    "用",
];

/// In a follow-up these stand for a name, though JavaScript's tests do call `it`.
const PRONOUNS: [&str; 6] = ["it", "this", "that", "they", "them", "these"];

impl Question {
    pub fn parse(question: &str) -> Option<Self> {
        let question = single_spaced(&normalize(question)).replace('’', "'");
        let question = question.trim_end_matches(['?', '.', '。', '呢', ' ']);
        // This keeps every offset, so that the name can be taken in its own case.
        let lowered = question.to_ascii_lowercase();
        STEMS.iter().find(|stem| lowered.contains(**stem))?;
        PATTERNS.iter().find_map(|(wanted, pattern)| {
            let found = pattern.captures(&lowered)?.name("name")?;
            let name =
                Some(&question[found.range()]).filter(|name| !PRONOUNS.contains(name))?.trim_matches('`');
            Some(Self { name: name.trim_end_matches("()").to_owned(), wanted: *wanted })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pronoun_is_a_name_only_in_backticks() {
        assert_eq!(Question::parse("What calls it?"), None);
        assert_eq!(Question::parse("What calls `it`?").unwrap().name, "it");
    }
}
