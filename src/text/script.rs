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
