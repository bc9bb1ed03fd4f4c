//! How many tokens a model will make of a text, without asking a model.

use unicode_normalization::char::is_combining_mark;

use super::is_unspaced;

/// Costs are in twentieths of a token, so that they add up as integers.
const TOKEN: usize = 20;

pub fn estimate_tokens(text: &str) -> usize {
    let cost: usize = if text.is_ascii() {
        text.bytes().map(|byte| usize::from(ASCII_COSTS[usize::from(byte)])).sum()
    } else {
        text.chars().map(cost).sum()
    };
    cost.div_ceil(TOKEN)
}

/// Looking up is quicker than branching, and a splitter measures each part of a text many times.
const ASCII_COSTS: [u8; 256] = {
    let (mut costs, mut byte) = ([0; 256], 0);
    while byte < costs.len() {
        costs[byte] = ascii_cost(byte as u8) as u8;
        byte += 1;
    }
    costs
};

const fn ascii_cost(byte: u8) -> usize {
    match byte {
        b'a'..=b'z' | b'A'..=b'Z' => TOKEN / 4,
        b'0'..=b'9' => TOKEN / 2,
        b'!'..=b'~' => TOKEN * 7 / 10,
        _ => 0,
    }
}

/// Accented and full-width letters cost what the plain ones do, so every spelling chunks alike.
fn cost(c: char) -> usize {
    match c {
        '\0'..='\x7F' => ascii_cost(c as u8),
        '\u{FF01}'..='\u{FF5E}' => ascii_cost((c as u32 - 0xFEE0) as u8),
        '\u{00C0}'..='\u{024F}' | '\u{1E00}'..='\u{1EFF}' => TOKEN / 4,
        c if is_unspaced(c) => TOKEN,
        c if c.is_whitespace() || is_combining_mark(c) => 0,
        c if c.is_alphabetic() => TOKEN * 2 / 5,
        _ => TOKEN,
    }
}
