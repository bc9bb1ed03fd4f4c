//! Characters from the fonts Symbol and Wingdings, which Word stores by their place in the font.

/// What Symbol has in the places of `A` to `Z`, of `a` to `z`, and from 0xA2 on.
const SYMBOL: [(u8, &str); 3] = [
    (b'A', "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ"),
    (b'a', "αβχδεφγηιϕκλμνοπθρστυϖωξψζ"),
    (0xA2, "′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…"),
];

/// `code` is the place, or that plus 0xF000.
pub fn character(font: &str, code: u32) -> char {
    let place = code as u8;
    let known = match (font, place) {
        ("Symbol", _) => SYMBOL
            .iter()
            .find_map(|(first, row)| row.chars().nth(place.checked_sub(*first)?.into()))
            .or(place.is_ascii().then_some(place.into())),
        ("Wingdings", 0xFB) => Some('✗'),
        ("Wingdings", 0xFC) => Some('✓'),
        ("Wingdings", 0xFD | 0xFE) => Some('☒'),
        ("Wingdings", 0x6F | 0xA8) => Some('☐'),
        _ => None,
    };
    known.unwrap_or(char::REPLACEMENT_CHARACTER)
}
