//! Which writing system a text uses.

/// Whether the character is from a script that does not mark its words with spaces. Korean does
/// use spaces, but glues particles to its words, so it is searched in the same way.
pub fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{0E01}'..='\u{0EFF}'       // Thai, Lao
        | '\u{3005}' | '\u{3007}'     // 々 〇
        | '\u{3041}'..='\u{30FA}' | '\u{30FC}'..='\u{30FF}' // kana
        | '\u{3400}'..='\u{4DBF}' | '\u{4E00}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{323AF}' // Han
        | '\u{AC00}'..='\u{D7AF}'     // Hangul
    )
}

/// How far a text is in Latin letters, and so whether a model that knows only English can read it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Script {
    /// But for a few names and borrowed terms.
    Latin,
    Mixed,
    /// Chinese prose about software is full of Latin names, and is still Chinese.
    Other,
}

impl Script {
    pub fn of(text: &str) -> Self {
        match latin_share(text) {
            ..0.7 => Self::Other,
            ..=0.9 => Self::Mixed,
            _ => Self::Latin,
        }
    }
}

/// The share of the text, by information, that is in Latin letters; 1 for a text without letters.
pub fn latin_share(text: &str) -> f32 {
    // One Chinese character says about as much as three letters.
    const UNSPACED_WEIGHT: usize = 3;
    let (mut latin, mut other) = (0, 0);
    for c in text.chars().filter(|c| c.is_alphabetic()) {
        match c {
            'A'..='\u{024F}' | '\u{1E00}'..='\u{1EFF}' | '\u{FF21}'..='\u{FF5A}' => latin += 1,
            c if is_unspaced(c) => other += UNSPACED_WEIGHT,
            _ => other += 1,
        }
    }
    if other == 0 { 1.0 } else { latin as f32 / (latin + other) as f32 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn borrowed_words_do_not_change_a_texts_script() {
        for (text, script) in [
            ("2026-03-01", Script::Latin),
            ("Die Kündigungsfrist beträgt drei Monate.", Script::Latin),
            (
                "The office in 北京 answers within two working days, and closes for a week in February.",
                Script::Latin,
            ),
            ("limit-count plugin redis-cluster 配置", Script::Mixed),
            ("用 limit-count 插件限制请求次数", Script::Other),
            ("Срок возврата", Script::Other),
        ] {
            assert_eq!(Script::of(text), script, "{text}");
        }
    }
}
