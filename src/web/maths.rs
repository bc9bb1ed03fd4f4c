//! Formulas in LaTeX as MathML, which a browser sets by itself.

use math_core::{LatexToMathML, MathCoreConfig, MathDisplay};

use super::highlight::escape;

pub const TAGS: [&str; 24] = [
    "math",
    "menclose",
    "mfrac",
    "mi",
    "mmultiscripts",
    "mn",
    "mo",
    "mover",
    "mpadded",
    "mphantom",
    "mprescripts",
    "mroot",
    "mrow",
    "mspace",
    "msqrt",
    "msub",
    "msubsup",
    "msup",
    "mtable",
    "mtd",
    "mtext",
    "mtr",
    "munder",
    "munderover",
];
pub const ATTRIBUTES: [&str; 18] = [
    "accent",
    "accentunder",
    "display",
    "displaystyle",
    "form",
    "height",
    "largeop",
    "linethickness",
    "lspace",
    "mathvariant",
    "maxsize",
    "minsize",
    "movablelimits",
    "rspace",
    "scriptlevel",
    "stretchy",
    "symmetric",
    "width",
];
/// In bytes: a page of equations.
const LONGEST: usize = 4 << 10;
/// The parser recurses as deep as a formula nests, which may be once for each byte.
const STACK_PER_BYTE: usize = 32 << 10;
const LEAST_STACK: usize = 1 << 20;

/// A formula that cannot be converted is shown as it is written.
pub fn as_html(latex: &str, is_block: bool) -> String {
    let converted = (latex.len() <= LONGEST).then(|| converted(latex, is_block)).flatten();
    converted.unwrap_or_else(|| format!("<code>{}</code>", escape(latex)))
}

fn converted(latex: &str, is_block: bool) -> Option<String> {
    let display = if is_block { MathDisplay::Block } else { MathDisplay::Inline };
    let convert = || {
        let converter = LatexToMathML::new(MathCoreConfig::default()).ok()?;
        Some(converter.convert_with_local_state(latex, display).ok()?.mathml)
    };
    let thread = std::thread::Builder::new().stack_size(LEAST_STACK + latex.len() * STACK_PER_BYTE);
    std::thread::scope(|scope| thread.spawn_scoped(scope, convert).ok()?.join().ok()?)
}
