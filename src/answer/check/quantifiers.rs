//! Does the claim say "all", "must" or "need not" where the cited text does not?

use std::sync::LazyLock;

use regex::{Match, Regex};

use super::Fault;
use super::alignment::Alignment;

const NO_NEED: &str = "(?:not|[a-z]+n't) (?:need|have to|required)|need not|optional";
const NO_NEED_IN_CHINESE: &str = "不需要|无需|不必";

/// Words that make a claim stronger than a plain statement.
struct Strength {
    claimed: Regex,
    /// The cited text is as strong if it has one of these.
    granted: Regex,
    /// If given, a plain statement is as strong too, and only one of these makes it weaker.
    hedged: Option<Regex>,
}

static STRENGTHS: LazyLock<[Strength; 6]> = LazyLock::new(|| {
    let words = |english: &str, chinese: &str| {
        Regex::new(&format!(r"(?i)(?-u:\b)(?:{english})(?-u:\b)|{chinese}")).expect("the pattern is valid")
    };
    [
        Strength {
            claimed: words(
                "whatever the|whatever (?:its|their|your)|whether or not|regardless|no matter|however (?:long|many|much|often)|without exception|unlimited",
                "无论|不论|不管|没有例外|无一例外|不限",
            ),
            granted: words(
                "whatever|whether|regardless|no matter|unlimited|no limit|any reason|with or without|even",
                "无论|不论|不管|即使|不限",
            ),
            hedged: None,
        },
        Strength {
            claimed: words(
                "all|every(?:one|body|thing)?|always|any(?:one|body)?|guarantees?",
                "所有|全部|任何|任意|一律|总是|始终",
            ),
            granted: words(
                "all|every[a-z]*|always|any[a-z]*|each|whole|entire|never|no|guarant[a-z]*|ensur[a-z]*",
                "所有|全部|任何|任意|一律|总是|始终|每|都|均",
            ),
            hedged: None,
        },
        Strength {
            claimed: words("only|solely|exclusively", "只能|只有|只支持|仅能|仅支持|唯一"),
            granted: words(
                "only|solely|exclusively|just|must|unless|except|other than|no|not|cannot|[a-z]+n't",
                "只|仅|唯一|必须|不|才",
            ),
            hedged: Some(words(
                "(?:can|may) also|alternatively|either|as well|recommend[a-z]*|usually|typically|optional[a-z]*",
                "也可|还可|还支持|或者|建议|推荐|通常",
            )),
        },
        Strength {
            claimed: words("must|(?:is|are) required|mandatory|ha(?:s|ve) to", "必须|强制要求"),
            granted: words(
                "must|requir[a-z]+|mandatory|ha(?:s|ve) to|needs?|shall|will|expected",
                "必|需|要",
            ),
            hedged: Some(words(
                "may|can|could|should|encourag[a-z]+|recommend[a-z]*|optional[a-z]*|suggest[a-z]*",
                "可以|建议|推荐|可选",
            )),
        },
        Strength {
            claimed: words("will", "将会|一定会"),
            granted: words("will|shall|must|always|going to|if|when", "将|一定|如果|时"),
            hedged: Some(words("might|possibl[ey]|perhaps|probably", "可能|也许")),
        },
        Strength {
            claimed: words(NO_NEED, NO_NEED_IN_CHINESE),
            granted: words("not?|without|optional[a-z]*|[a-z]+n't|if|unless|only", "不|无|可选|否|如果"),
            hedged: Some(words("must|required|mandatory", "必须|必填|必传")),
        },
    ]
});
/// All but `kept` quantifies nothing: a rate, or what a negation has turned around, as in "not any".
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    let kept = format!(
        "whether or not|no matter|without exception|[无不]论|不管|没有例外|无一例外|不限|(?:{NO_NEED}|{NO_NEED_IN_CHINESE})"
    );
    let rate = r"\bevery (?:[a-z0-9]+ )?(?:second|minute|hour|day|night|week|month|quarter|year)s?\b";
    let negated = r"\b(?:not|no|never|without|cannot|[a-z]+n't)\b[^,;]*|[不没无未][^,;]*";
    Regex::new(&format!(r"(?i)(?<kept>{kept})|{rate}|\bat all\b|{negated}")).expect("the pattern is valid")
});

pub fn overreaching(alignment: &Alignment) -> Option<Fault> {
    alignment.claim.assertions().into_iter().find_map(|stretch| {
        let text = HARMLESS.replace_all(&alignment.claim.text[stretch.clone()], "$kept");
        let in_question = alignment.related(stretch);
        let premises = in_question.iter().map(|&at| alignment.premises[at]);
        let cited: String =
            premises.flat_map(|one| [&*one.context.text, "\n", &one.statement.text, "\n"]).collect();
        STRENGTHS.iter().filter(|strength| !strength.granted.is_match(&cited)).find_map(|strength| {
            // "Have to" is no obligation in "don't have to".
            let is_waived = |word: &Match| {
                text[..word.start()].ends_with("not ") || text[..word.start()].ends_with("n't ")
            };
            let word = strength.claimed.find_iter(&text).find(|word| !is_waived(word))?.as_str();
            let reason = match &strength.hedged {
                Some(hedged) => format!(
                    "it says \"{word}\" where the cited text says \"{}\"",
                    hedged.find(&cited)?.as_str()
                ),
                None => format!("it says \"{word}\", and the cited text does not go so far"),
            };
            Some(Fault::lack(reason, in_question[..1].to_vec()))
        })
    })
}
