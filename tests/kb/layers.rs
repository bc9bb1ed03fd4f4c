//! The map in docs/architecture.md is true of the imports in src/. Code that is only for tests is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each file's module, such as `crate::agent::tools`, with the full paths that it names within the crate.
static IMPORTS: LazyLock<BTreeMap<String, Vec<String>>> = LazyLock::new(|| {
    let declaration = Regex::new(r"(?m)^(#\[cfg\(test\)\]\n)?(?:pub\S* )?mod (\w+);").unwrap();
    let (mut imports, mut waiting) = (BTreeMap::new(), vec!["crate".to_owned()]);
    while let Some(module) = waiting.pop() {
        let code = code_of(&module);
        let declared = declaration.captures_iter(&code).filter(|found| found.get(1).is_none());
        let children: Vec<_> = declared.map(|found| found[2].to_owned()).collect();
        waiting.extend(children.iter().map(|child| format!("{module}::{child}")));
        let paths = paths_in(&code).iter().filter_map(|path| in_full(path, &module, &children)).collect();
        imports.insert(module, paths);
    }
    imports
});

fn code_of(module: &str) -> String {
    let path = Path::new(ROOT).join(module.replacen("crate", "src", 1).replace("::", "/"));
    let files = [path.with_extension("rs"), path.join("mod.rs"), path.join("lib.rs")];
    let text = files.iter().find_map(|file| std::fs::read_to_string(file).ok()).expect(module);
    let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
    lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// Those of its `use` declarations, and those that are written out where they are needed.
fn paths_in(code: &str) -> Vec<String> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^ *(?:pub\S* )?use ([^;]+);|(\w+(?:::\w+)+)").unwrap());
    PATH.captures_iter(code).flat_map(|found| leaves(found.extract::<1>().1[0])).collect()
}

/// `a::{b, c::{d as e}}` has `a::b` and `a::c::d`.
fn leaves(tree: &str) -> Vec<String> {
    let (mut prefixes, mut paths) = (Vec::new(), Vec::new());
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let name = piece.trim_end_matches(['{', '}', ',']).split_whitespace().next().unwrap_or_default();
        if piece.ends_with('{') {
            prefixes.push(name);
        } else if !name.is_empty() {
            paths.push(prefixes.concat() + name);
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    paths
}

/// Nothing, for a path of another crate or one that starts with a name imported before.
fn in_full(path: &str, module: &str, children: &[String]) -> Option<String> {
    match path.split_once("::")? {
        ("crate", _) => Some(path.to_owned()),
        ("self", rest) => Some(format!("{module}::{rest}")),
        ("super", rest) => {
            let parent = module.rsplit_once("::")?.0;
            if rest.starts_with("super::") {
                in_full(rest, parent, &[])
            } else {
                Some(format!("{parent}::{rest}"))
            }
        }
        (first, _) => children.iter().any(|child| child == first).then(|| format!("{module}::{path}")),
    }
}

/// The module whose file a path leads to.
fn file_of(path: &str) -> &str {
    match path.rsplit_once("::") {
        Some((parent, _)) if !IMPORTS.contains_key(path) => file_of(parent),
        _ => path,
    }
}

/// A public name, such as `crate::Kb`, belongs to the module that lib.rs takes it from.
fn top_level_of(path: &str) -> Option<&str> {
    let name = path.split("::").nth(1)?;
    if file_of(path) != "crate" {
        return Some(name);
    }
    IMPORTS["crate"].iter().find(|export| export.rsplit("::").next() == Some(name))?.split("::").nth(1)
}

/// In the order of the architecture's table.
fn listed_modules() -> Vec<String> {
    let page = std::fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| Module |"));
    let names = rows.take_while(|row| row.starts_with('|')).filter_map(|row| row.strip_prefix("| `"));
    names.map(|name| name.split('`').next().unwrap().to_owned()).collect()
}

#[test]
fn the_table_names_every_module_and_each_imports_only_those_before_it() {
    let listed = listed_modules();
    let modules: BTreeSet<_> = IMPORTS.keys().filter_map(|module| top_level_of(module)).collect();
    assert_eq!(BTreeSet::from_iter(listed.iter().map(String::as_str)), modules);

    let layer = |path: &str| listed.iter().position(|name| Some(name.as_str()) == top_level_of(path));
    let mut upward = Vec::new();
    for (module, paths) in IMPORTS.iter().filter(|(module, _)| *module != "crate") {
        let later = paths.iter().filter(|path| layer(path) > layer(module));
        upward.extend(later.map(|path| format!("{module} imports {path}")));
    }
    assert!(upward.is_empty(), "docs/architecture.md lists these later:\n{}", upward.join("\n"));
}

#[test]
fn only_platform_knows_which_system_it_is_on() {
    let system =
        r"cfg(!|_attr)?\(.*\b(unix|windows|target_(os|family|env))\b|cfg_select!|\bos::(unix|windows|fd)\b";
    // On Windows, the standard library's canonical paths are in a form that no other path starts with.
    let own_to_one =
        Regex::new(&format!(r"{system}|\b(libc|windows_sys)::|signal::unix|canonicalize\(")).unwrap();
    let source = Path::new(ROOT).join("src");
    let (inside, outside): (Vec<_>, Vec<_>) = (crate::harness::files_under(&source).into_iter())
        .filter(|file| file.extension().is_some_and(|extension| extension == "rs"))
        .filter(|file| own_to_one.is_match(&std::fs::read_to_string(file).unwrap()))
        .partition(|file| file.starts_with(source.join("platform")));
    assert!(!inside.is_empty() && outside.is_empty(), "these must leave that to `platform`: {outside:#?}");
}

#[test]
fn the_files_of_extensions_import_in_no_circle() {
    let files = IMPORTS.keys().map(String::as_str);
    let mut left: BTreeSet<_> = files.filter(|file| top_level_of(file) == Some("extensions")).collect();
    assert!(left.contains("crate::extensions::servers::config"));
    let imports =
        |file: &str, other: &str| file != other && IMPORTS[file].iter().any(|path| file_of(path) == other);
    // A file is in no circle if it imports none of the others, or none of them imports it.
    while let Some(&free) = left.iter().find(|file| {
        left.iter().all(|other| !imports(file, other)) || left.iter().all(|other| !imports(other, file))
    }) {
        left.remove(free);
    }
    assert!(left.is_empty(), "these import each other: {left:#?}");
}

#[test]
fn an_import_is_seen_however_it_is_written() {
    let code = "use crate::{\n    Kb,\n    cli::{self, run as go},\n};\npub(super) use self::a::A;\n\
                use super::super::web;\nfn f() { a::g(std::env::args(), crate::mcp::serve); }";
    let paths = paths_in(code);
    let paths = paths.iter().filter_map(|path| in_full(path, "crate::text::size", &["a".to_owned()]));
    assert_eq!(
        paths.map(|path| top_level_of(&path).unwrap().to_owned()).collect::<Vec<_>>(),
        ["handle", "cli", "cli", "text", "web", "text", "mcp"]
    );
}
