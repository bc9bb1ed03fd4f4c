//! Words that shape a question without saying what it is about. Only queries drop them.

pub(super) const ENGLISH: &str = "a about am an and any are as at be been being but by can could did do does for from had \
    has have he her his how i if in into is it its many me much my of on or our she should so some than that the \
    their them then there these they this those to us was we were what when where which who whom whose why will \
    with would you your";

/// Longest first, so that 为什么 is not left as 为.
const CHINESE: &[&str] = &[
    "什么时候",
    "什么地方",
    "为什么",
    "怎么样",
    "什么样",
    "是不是",
    "有没有",
    "是什么",
    "能不能",
    "会不会",
    "哪一",
    "什么",
    "甚么",
    "怎么",
    "怎样",
    "如何",
    "为何",
    "何时",
    "哪里",
    "哪儿",
    "哪个",
    "哪些",
    "哪种",
    "多少",
    "多久",
    "是否",
    "请问",
    "几次",
    "几个",
    "几天",
    "多大",
    "多长",
    "哪",
    "谁",
    "啥",
    "吗",
    "呢",
];

/// Common in speech and rare in manuals, so that their rarity there would pass for meaning.
const ENGLISH_CHATTER: &str = "actually again already also always anything anywhere away even ever exactly fine get gets \
    getting go goes got here just like m mean need ok okay one out own please put rather really roughly s someone \
    something still t tell thing things up ve want way while";
const CHINESE_CHATTER: &str =
    "的了着过得地啊吧呀嘛我你他她它们想要能会把被给让就也都还又再才很这那个些是在有一不没里话";

/// Whether a word, a Chinese character or a pair of them is the small talk of a question.
pub fn is_chatter(term: &str) -> bool {
    ENGLISH_CHATTER.split(' ').any(|word| word.eq_ignore_ascii_case(term))
        || term.contains(|c| CHINESE_CHATTER.contains(c))
}

pub fn is_stop_word(word: &str) -> bool {
    ENGLISH.split(' ').any(|stop| stop.eq_ignore_ascii_case(word))
}

pub fn without_chinese_question_words(text: &str) -> String {
    CHINESE.iter().fold(text.to_owned(), |text, word| text.replace(word, " "))
}
