//! HTML as Markdown, with the tables, marks and formulas that the converter alone would flatten.

use dom_query::{Document, NodeRef};
use htmd::element_handler::{Context, HandlerResult, Handlers};
use htmd::node::Node;
use htmd::{Element, HtmlToMarkdown};

use crate::source::formats::marks::{self, Script};
use crate::source::formats::table::{self, Cell};

const STRUCK: &str = "del, s, strike, [data-struck]";
const RAISED: &str = "span[style*='vertical-align:super'], span[style*='vertical-align: super']";
const LOWERED: &str = "span[style*='vertical-align:sub'], span[style*='vertical-align: sub']";
/// Mail programs indent a writer's own text so.
const INDENTED: &str =
    "blockquote:is([style*='border:none'], [style*='border: none']):not([style*=border-left], [type=cite])";
const MATHML: [&str; 13] = [
    "math",
    "mfrac",
    "msup",
    "msub",
    "msubsup",
    "mover",
    "munder",
    "munderover",
    "msqrt",
    "mroot",
    "mtable",
    "mtr",
    "mfenced",
];

/// Turns what attributes say into elements and text, which the search for the main content leaves alone.
pub fn name_marks(page: &Document) {
    let mut struck = page.select(STRUCK).nodes().to_vec();
    page.select("del, s, strike").rename("span");
    page.select(INDENTED).rename("div");
    page.select(RAISED).rename("sup");
    page.select(LOWERED).rename("sub");
    // Markdown cannot strike out several blocks or cells at once, so each piece of text gets its own mark.
    let mut seen = std::collections::HashSet::new();
    while let Some(node) = struck.pop() {
        if !seen.insert(node.id) {
            continue;
        }
        if node.is_nonempty_text() || ["code", "math", "sup", "sub"].iter().any(|name| node.has_name(name)) {
            let mark = page.tree.new_element("del");
            node.insert_before(&mark);
            mark.append_child(&node);
        } else {
            struck.extend(node.children());
        }
    }
    page.select("ol[type], ol[reversed], ol:has(> li[value])").nodes().iter().for_each(spell_out_numbers);
}

/// Markdown's lists can only count up by one, in digits.
fn spell_out_numbers(list: &NodeRef) {
    let number = |node: &NodeRef, name| node.attr(name)?.trim().parse::<u32>().ok();
    let items: Vec<_> = list.children_it(false).filter(|child| child.has_name("li")).collect();
    let (first, step) = if list.has_attr("reversed") { (items.len() as u32, -1) } else { (1, 1) };
    let (mut next, style) = (number(list, "start").unwrap_or(first), list.attr("type").unwrap_or_default());
    for item in items {
        let count = number(&item, "value").unwrap_or(next);
        let text = item.descendants_it().find(NodeRef::is_nonempty_text);
        let label = list.tree.new_text(format!("({}) ", marks::numeral(&style, count)));
        text.inspect(|text| text.insert_before(&label));
        next = count.saturating_add_signed(step);
    }
    list.rename("ul");
}

pub fn markdown(html: &str) -> std::io::Result<String> {
    let converter = HtmlToMarkdown::builder()
        .skip_tags(vec!["img", "annotation", "annotation-xml"])
        .add_handler(vec!["del", "sup", "sub"], mark)
        .add_handler(vec!["table"], table)
        .add_handler(MATHML.to_vec(), formula);
    converter.build().convert(html)
}

fn mark(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let content = handlers.walk_children_content(element.node, element.context);
    let marked = match element.tag {
        "del" => marks::struck(&content.replace("~~", "")),
        "sup" => marks::script(Script::Super, &content),
        _ => marks::script(Script::Sub, &content),
    };
    Some(marked.into())
}

fn formula(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let children = element.node.children();
    let terms = children.iter().filter(|child| child.tag_name().is_some());
    let terms: Vec<_> = terms
        .map(|term| {
            handlers
                .handle(&term, Context::INLINE)
                .map(|term| term.content.trim().to_owned())
                .unwrap_or_default()
        })
        .collect();
    let (raised, lowered) =
        (|term| marks::script(Script::Super, term), |term| marks::script(Script::Sub, term));
    let line = match (element.tag, &terms[..]) {
        // Stacked without a bar, as in a binomial coefficient.
        ("mfrac", _) if element.node.attr("linethickness").is_some_and(|width| is_zero(&width)) => {
            terms.join("; ")
        }
        ("mfrac", [numerator, denominator]) => marks::fraction(numerator, denominator),
        ("msup" | "mover", [base, above]) => format!("{base}{} ", raised(above)),
        ("msub" | "munder", [base, below]) => format!("{base}{} ", lowered(below)),
        ("msubsup" | "munderover", [base, below, above]) => {
            format!("{base}{}{} ", lowered(below), raised(above))
        }
        ("mroot", [radicand, degree]) => marks::root(degree, radicand),
        ("msqrt", _) => marks::root("", &terms.concat()),
        ("mfenced", _) => format!("({})", terms.join(", ")),
        ("mtable", _) => terms.join("; "),
        ("mtr", _) => terms.join(", "),
        _ => terms.join(" "),
    };
    Some(line.into())
}

/// A length in any unit.
fn is_zero(length: &str) -> bool {
    length.trim_end_matches(char::is_alphabetic).parse() == Ok(0.0_f32)
}

fn table(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let content = |node: &Node| handlers.walk_children_content(node, Context::BLOCK).trim().to_owned();
    let (mut caption, mut rows, mut footer) = (String::new(), Vec::new(), Vec::new());
    for section in element.node.children().iter() {
        let rows = match section.tag_name() {
            Some("caption") => {
                caption = content(&section);
                continue;
            }
            Some("tfoot") => &mut footer,
            _ => &mut rows,
        };
        let children = section.children();
        let section_rows: Vec<_> = children.iter().filter(|row| row.tag_name() == Some("tr")).collect();
        for (index, row) in section_rows.iter().enumerate() {
            let rows_left = section_rows.len() - index;
            let cell = |cell: Node| {
                let span =
                    |name| cell.attr(name).and_then(|span| span.trim().parse::<usize>().ok()).unwrap_or(1);
                let markdown = content(&cell);
                let is_bold = index == 0 && markdown.starts_with("**") && markdown.ends_with("**");
                Cell {
                    columns: span("colspan"),
                    // A cell ends with its section, and zero means just that.
                    rows: Some(span("rowspan"))
                        .filter(|rows| (1..rows_left).contains(rows))
                        .unwrap_or(rows_left),
                    is_header: is_bold
                        || cell.tag_name() == Some("th")
                        || section.tag_name() == Some("thead"),
                    markdown,
                }
            };
            rows.push(
                row.children()
                    .iter()
                    .filter(|cell| matches!(cell.tag_name(), Some("td" | "th")))
                    .map(cell)
                    .collect(),
            );
        }
    }
    rows.append(&mut footer);
    Some(format!("\n\n{caption}\n\n{}\n\n", table::from_cells(&rows)).into())
}
