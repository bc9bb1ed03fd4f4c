//! Which nodes of a syntax tree define a name. The grammars agree on enough for one set of rules.

use std::ops::Range;

use tree_sitter::{Node, Tree};

use super::title_part;

pub struct Definition {
    pub name: String,
    /// The name, with its type if it is a method that is written outside it.
    pub title: String,
    pub name_offset: usize,
    /// With the comments and attributes above it.
    pub range: Range<usize>,
    /// False for a block that only groups others under a name defined elsewhere.
    pub is_symbol: bool,
}

/// Every definition, in the order in which they start.
pub fn definitions(tree: &Tree, text: &str) -> Vec<Definition> {
    let mut found = Vec::new();
    let mut cursor = tree.walk();
    // For each level, where the run of comments before the current node began.
    let mut preambles: Vec<Option<usize>> = vec![None];
    loop {
        let node = cursor.node();
        let preamble = preambles.last().copied().flatten();
        let start = preamble.unwrap_or(node.start_byte());
        found.extend(definition(node, start, preambles.len(), text));
        if let Some(last) = preambles.last_mut() {
            *last = is_preamble(node).then_some(start);
        }
        if !is_preamble(node) && cursor.goto_first_child() {
            preambles.push(is_wrapper(node).then_some(start));
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                found.sort_by_key(|definition| definition.range.start);
                return found;
            }
            preambles.pop();
        }
    }
}

/// Whether the node belongs to whatever follows it.
pub fn is_preamble(node: Node) -> bool {
    let kind = node.kind();
    kind.ends_with("comment")
        || matches!(
            kind,
            "attribute_item"
                | "decorator"
                | "export"
                | "const"
                | "type"
                | "template"
                | "template_parameter_list"
        )
}

/// Whether comments above the node describe the definition inside it.
fn is_wrapper(node: Node) -> bool {
    matches!(
        node.kind(),
        "export_statement"
            | "decorated_definition"
            | "template_declaration"
            | "expression_statement"
            | "lexical_declaration"
            | "type_declaration"
    )
}

fn definition(node: Node, start: usize, depth: usize, text: &str) -> Option<Definition> {
    /// The file, an export and a declaration are above a module's own variables.
    const DEEPEST_MODULE_VARIABLE: usize = 4;
    let field = |name: &str| node.child_by_field_name(name);
    let is_function = |value: Node| value.kind().contains("function") || value.kind() == "class";
    let mut is_symbol = true;
    let name = match node.kind() {
        "function_item"
        | "function_signature_item"
        | "struct_item"
        | "enum_item"
        | "union_item"
        | "trait_item"
        | "type_item"
        | "const_item"
        | "static_item"
        | "macro_definition"
        | "class_definition"
        | "class_declaration"
        | "abstract_class_declaration"
        | "function_declaration"
        | "generator_function_declaration"
        | "method_definition"
        | "method_declaration"
        | "constructor_declaration"
        | "interface_declaration"
        | "enum_declaration"
        | "struct_declaration"
        | "record_declaration"
        | "trait_declaration"
        | "protocol_declaration"
        | "object_declaration"
        | "annotation_type_declaration"
        | "type_alias_declaration"
        | "typealias_declaration"
        | "type_spec"
        | "preproc_function_def"
        | "alias_declaration"
        | "class"
        | "module"
        | "method"
        | "singleton_method" => field("name")?,
        "struct_specifier" | "class_specifier" | "union_specifier" | "enum_specifier" => {
            field("body").and(field("name"))?
        }
        "function_definition" | "type_definition" => field("name").or_else(|| declared_name(node))?,
        "variable_declarator" => {
            let value = field("value")?;
            field("name").filter(|name| {
                name.kind() == "identifier"
                    && (is_function(value) || (depth <= DEEPEST_MODULE_VARIABLE && !is_import(value, text)))
            })?
        }
        "assignment_expression" => field("right").filter(|&value| is_function(value)).and(field("left"))?,
        "pair" => field("value").filter(|&value| is_function(value)).and(field("key"))?,
        "impl_item" | "mod_item" | "namespace_definition" | "namespace_declaration" => {
            is_symbol = false;
            field("body").and(field("name").or(field("type")))?
        }
        _ => return None,
    };
    let written = without_type_arguments(text.get(name.byte_range())?);
    let source_of = |node: Node| text.get(node.byte_range()).map(without_type_arguments);
    let receiver =
        field("receiver").and_then(source_of).and_then(|receiver| receiver.rsplit([' ', '*', '(']).next());
    let title = match (receiver, field("trait").and_then(source_of)) {
        (Some(receiver), _) => format!("{}.{written}", receiver.trim_end_matches(')')),
        (_, Some(implemented)) => format!("{implemented} for {written}"),
        _ => written.to_owned(),
    };
    let own_name = written.rsplit(['.', ':']).next().filter(|name| !name.is_empty())?;
    Some(Definition {
        name: title_part(own_name),
        title: title_part(&title),
        name_offset: name.start_byte(),
        range: start..node.end_byte(),
        is_symbol,
    })
}

/// C buries a name under its pointers, arrays and parameters.
fn declared_name(node: Node) -> Option<Node> {
    let inner = |node: &Node<'_>| -> bool { node.kind().ends_with("declarator") };
    let mut declarator = node.child_by_field_name("declarator")?;
    while inner(&declarator) {
        declarator = declarator.child_by_field_name("declarator").or_else(|| declarator.named_child(0))?;
    }
    Some(declarator)
}

fn is_import(value: Node, text: &str) -> bool {
    text.get(value.byte_range()).is_some_and(|code| code.starts_with("require("))
}

fn without_type_arguments(name: &str) -> &str {
    name.split(['<', '[']).next().unwrap_or(name).trim()
}
