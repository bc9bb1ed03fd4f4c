//! Questions that a symbol answers exactly: "What calls X?", "What inherits from X?" and the like, in English
//! and Chinese.

use std::sync::OnceLock;

use regex::Regex;

use crate::text::{normalize, single_spaced};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wanted {
    Definitions,
    /// The subtypes of an interface, and the definitions of anything else.
    Implementations,
    Calls,
    Uses,
    Callees,
    Subtypes,
}

#[derive(Debug, PartialEq)]
pub struct Question {
    pub name: String,
    pub wanted: Wanted,
}

/// `NAME` stands for the name, with any word such as "function" beside it. A whole question must match.
const FORMS: [(Wanted, &[&str]); 6] = [
    (
        Wanted::Definitions,
        &[
            "(where|in (which|what) file)( is|'s| are| was)? NAME (is )?(defined|declared)",
            "(which|what) (file|module|class) (defines|declares) NAME",
            "((where is|where's|find|show|show me) )?(the )?(definition|declaration) of NAME",
            "NAME ?是?在?(哪里|哪儿|哪|何处|什么地方|哪个文件[里中]?)被?(定义|声明)的?",
            "NAME ?的?(定义|声明)是?在(哪里|哪儿|哪|何处|什么地方|哪个文件[里中]?)",
            "在?(哪里|哪儿|哪|哪个文件[里中]?)(定义|声明)[了的]? ?NAME",
        ],
    ),
    (
        Wanted::Implementations,
        &[
            "(where|in (which|what) file)( is|'s| are| was)? NAME (is )?implemented",
            "(which|what) (file|module) implements NAME",
            "NAME ?是?在?(哪里|哪儿|哪|何处|什么地方|哪个文件[里中]?)被?实现的?",
            "NAME ?的?实现是?在(哪里|哪儿|哪|何处|什么地方|哪个文件[里中]?)",
            "在?(哪里|哪儿|哪|哪个文件[里中]?)实现[了的]? ?NAME",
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
    (
        Wanted::Callees,
        &[
            "(what|who|whom|what else|(what|which) FUNCTIONS) (does|do|will|can) NAME (call|invoke)( into| internally| directly)?",
            "(what|(what|which) FUNCTIONS) (is|are) NAME (calling|invoking)",
            "(what's|(what|(what|which) FUNCTIONS) (is|are|gets?)) (called|invoked) (by|from|in|inside|within) NAME",
            "(what|which) calls does NAME make",
            "(what|which) calls are made (by|from|in) NAME",
            "LIST(FUNCTIONS|everything|what) (that |which )?NAME (calls|invokes)",
            "LIST(FUNCTIONS (that are )?(called|invoked)|calls made|outgoing calls) (by|from|in|inside|within|of) NAME",
            "LISTcallees of NAME",
            "LISTNAME('s)? callees",
            "NAME ?(里面?|中|内部?)?都?会?调用[了到]?(什么|谁|啥|哪些|哪几个)(其[他它])?的?(函数|方法)?",
            "(哪些|什么)(函数|方法)会?被 ?NAME ?调用[了到]?",
            "(列出)?被? ?NAME ?(里面?|中|内部?)?所?调用[了到]?的(所有)?(函数|方法)(都?有哪些|是什么|是哪些)?",
        ],
    ),
    (
        Wanted::Subtypes,
        &[
            "(what|who|(what|which|how many) TYPES) DERIVE NAME",
            "(does anything|do any TYPES|are there( any)? TYPES (that|which)) DERIVE NAME",
            "(what|(what|which) TYPES) (is|are) ((derived|inherited) from|(a )?SUBTYPES of) NAME",
            "LIST(TYPES|everything|what) (that |which )?DERIVE NAME",
            "(LIST|are there (any )?)SUBTYPES (of|for) NAME( are there)?",
            "(what|which|how many) SUBTYPES (does|of) NAME (have|are there|exist)",
            "does NAME have (any )?SUBTYPES",
            "LISTNAME('s)? SUBTYPES",
            "(what|who|(what|which) TYPES) is NAME (subclassed|extended|implemented|inherited) by",
            "where( is|'s) NAME (subclassed|extended|inherited)",
            "都?有?(谁|什么|(哪些|哪个|哪几个|什么)子?(类|类型|结构体|接口)?)是?(继承|实现|扩展|派生|重写)了?[自于]?了? ?NAME ?的?",
            "(列出)?(所有)?(继承|实现|扩展|派生)了?[自于]? ?NAME ?的(所有)?子?(类|类型|结构体|接口)(都?有哪些|是什么|是哪些)?",
            "(列出)? ?NAME ?的(所有)?(子类|子类型|派生类|实现类)(都?有哪些|是什么|是哪些|有什么)?",
            "NAME ?(的实现都?有哪些|都?有(哪些|哪几个|什么)(子类|子类型|派生类|实现类?))",
            "NAME ?都?被(谁|哪些(类|类型|结构体))(继承|实现|扩展)[了过]?",
        ],
    ),
];

/// The other capitals in a form, and what each stands for.
const PHRASES: [(&str, &str); 5] = [
    ("LIST", "((what are|which are|find|list|name|show|show me|give me|tell me) )?(all (of )?)?(the )?"),
    ("FUNCTIONS", "(other )?(functions?|methods?|functions (and|or) methods|helpers?|code|things)"),
    (
        "SUBTYPES",
        "(sub-?class(es)?|subtypes?|(child|derived) class(es)?|descendants|implementations|implement[eo]rs)",
    ),
    ("TYPES", "(other )?(class(es)?|subclasses|types?|structs?|interfaces?|traits?|objects?|modules)"),
    (
        "DERIVE",
        "((is|are) )?((inherit(s|ing)?|deriv(es?|ed|ing))( from)?|(extend|implement|inherit)(s|ing)?\
         |subclass(es|ing)?|overrid(es?|ing)|conform(s|ing)? to|embed(s|ding)?)",
    ),
];

/// Every form of a kind has one of its stems, so other questions need not wait for its patterns to compile.
fn stems(wanted: Wanted) -> &'static str {
    match wanted {
        Wanted::Definitions => "defin declar 定义 声明",
        Wanted::Implementations => "implement 实现",
        Wanted::Calls | Wanted::Callees => "call invok 调用",
        Wanted::Uses => "use usage referenc 用",
        Wanted::Subtypes => {
            "inherit deriv extend implement class subtype descendant overrid conform embed 继承 实现 扩展 派生 重写 子类"
        }
    }
}

fn compile(form: &str) -> Regex {
    let english = "function|method|(base |abstract )?class|struct|type|trait|interface|protocol|macro|constant|variable|field";
    let chinese = "函数|方法|基?类|结构体|接口|宏|常量|变量|字段";
    let name = r"(?<name>`[^` ]+`|[a-z_$][a-z0-9_$.:]*(\(\))?)";
    // The space keeps `classify` whole.
    let name = format!("(the )?(({english}) |({chinese}) ?)?{name}( ?(这个)?({english}|{chinese}))?");
    let form = PHRASES
        .iter()
        .fold(form.to_owned(), |form, (word, phrase)| form.replace(word, &format!("({phrase})")));
    Regex::new(&format!("^(?:please |请问?)?(?:{})$", form.replace("NAME", &name)))
        .expect("the pattern is valid")
}

/// In a follow-up these stand for a name, though JavaScript's tests do call `it`.
const PRONOUNS: [&str; 6] = ["it", "this", "that", "they", "them", "these"];

impl Question {
    pub fn parse(question: &str) -> Option<Self> {
        let question = single_spaced(&normalize(question)).replace('’', "'");
        let question = question.trim_end_matches(['?', '.', '。', '呢', ' ']);
        // This keeps every offset, so that the name can be taken in its own case.
        let lowered = question.to_ascii_lowercase();
        static PATTERNS: [OnceLock<Vec<Regex>>; FORMS.len()] = [const { OnceLock::new() }; _];
        let kinds = FORMS.iter().zip(&PATTERNS);
        let kinds =
            kinds.filter(|((wanted, _), _)| stems(*wanted).split(' ').any(|stem| lowered.contains(stem)));
        let mut patterns = kinds.flat_map(|((wanted, forms), patterns)| {
            let patterns = patterns.get_or_init(|| forms.iter().map(|form| compile(form)).collect());
            patterns.iter().map(move |pattern| (wanted, pattern))
        });
        patterns.find_map(|(wanted, pattern)| {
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

    #[test]
    fn a_name_may_start_like_a_noun() {
        assert_eq!(Question::parse("What calls classify?").unwrap().name, "classify");
    }

    #[test]
    fn the_wording_tells_which_way_a_relation_runs() {
        let callees = "What does Pool call?|which functions does `Pool()` call|what methods are called by Pool\
            |What is called from the Pool function?|list the callees of Pool|show me everything Pool calls\
            |What calls does Pool make?|functions called in Pool|Pool 调用了哪些函数？|Pool函数里调用了什么\
            |哪些方法被 Pool 调用了|Pool 调用的函数有哪些";
        let subtypes = "Which classes inherit from Pool?|what extends Pool|Who implements the Pool interface?\
            |subclasses of Pool|What are the subclasses of Pool?|list all classes that derive from Pool\
            |which types conform to Pool|Pool's subclasses|Does Pool have any subclasses?|implementations of Pool\
            |which classes are derived from the base class Pool|what subclasses Pool|哪些类继承了 Pool？\
            |哪些类继承自Pool|Pool 的子类有哪些|Pool有哪些子类|谁实现了 Pool 接口|实现了Pool接口的类有哪些";
        for (wanted, questions) in [
            (Some(Wanted::Callees), callees),
            (Some(Wanted::Subtypes), subtypes),
            (
                Some(Wanted::Calls),
                "What calls Pool?|which functions call Pool|哪些函数调用了 Pool|Pool 被谁调用",
            ),
            (Some(Wanted::Implementations), "Where is Pool implemented?|Pool 在哪里实现的"),
            (
                None,
                "What does Pool inherit from?|what does Pool extend|Pool 继承了哪些类|what does the law call theft",
            ),
        ] {
            for question in questions.split('|') {
                let expected = wanted.map(|wanted| Question { name: "Pool".to_owned(), wanted });
                assert_eq!(Question::parse(question), expected, "{question}");
            }
        }
    }
}
