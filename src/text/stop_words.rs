//! Words that shape a question without saying what it is about. Only queries drop them.

const ENGLISH: &str = "a about am an and any are as at be been being but by can could did do does for from had \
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
    "哪",
    "谁",
    "啥",
    "吗",
    "呢",
];

pub fn is_stop_word(word: &str) -> bool {
    ENGLISH.split(' ').any(|stop| stop.eq_ignore_ascii_case(word))
}

pub fn without_chinese_question_words(text: &str) -> String {
    CHINESE.iter().fold(text.to_owned(), |text, word| text.replace(word, " "))
}
