//! What SQL calls a table or a column.

use std::collections::{HashMap, HashSet};

use super::{Column, POSITION, Table, checklist};
use crate::text::{digest, normalize, single_spaced};

/// The one spelling of a name in SQL, so that `"Unit price"`, `unit_price` and `UNIT_PRICE` are the same column.
pub fn key(name: &str) -> String {
    let spelled = normalize(name).to_lowercase().replace('%', " percent ").replace('#', " number ");
    let words = spelled.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

/// Names the columns that have no name, and numbers those that share one.
pub fn distinct(mut columns: Vec<Column>) -> Vec<Column> {
    let mut taken = HashSet::from([POSITION.to_owned()]);
    for (column, number) in columns.iter_mut().zip(1..) {
        let is_unnamed = key(&column.name).is_empty();
        let given = if is_unnamed { format!("Column {number}") } else { single_spaced(&column.name) };
        column.name = (1..)
            .map(|copy| if copy == 1 { given.clone() } else { format!("{given} {copy}") })
            .find(|name| taken.insert(key(name)))
            .unwrap_or_default();
    }
    columns
}

/// For each file, the shortest name that no other file has: its stem, its whole name, or that with its folders.
pub fn of_files(paths: &[&str]) -> Vec<String> {
    let spellings = |path: &&str| {
        let stem = path.rsplit_once('.').map_or(*path, |(stem, _)| stem);
        let starts = path.rmatch_indices('/').map(|(at, _)| at + 1).chain([0]);
        let mut names: Vec<_> =
            starts.flat_map(|at| [stem.get(at..), path.get(at..)]).flatten().map(key).collect();
        names.retain(|name| !name.is_empty());
        names.dedup();
        names
    };
    let (all, mut holders) =
        (Vec::from_iter(paths.iter().map(spellings)), HashMap::from([(checklist::NAME, 1)]));
    for names in &all {
        HashSet::<&String>::from_iter(names)
            .into_iter()
            .for_each(|name| *holders.entry(name).or_default() += 1);
    }
    let name = |(path, names): (&&str, &Vec<String>)| {
        let own = names.iter().find(|name| holders[name.as_str()] == 1).cloned();
        own.unwrap_or_else(|| key(&format!("{path} {:04x}", digest(&[path.as_bytes()]) as u16)))
    };
    paths.iter().zip(&all).map(name).collect()
}

/// A file's only table has the file's name. Several add their sheet, and a number where that does not part them.
pub fn name_tables(file: &str, tables: &mut [Table]) {
    let is_on_sheets = tables.windows(2).any(|pair| pair[0].sheet != pair[1].sheet);
    let stem = |table: &Table| {
        key(&format!("{file} {}", table.sheet.as_deref().filter(|_| is_on_sheets).unwrap_or("")))
    };
    let stems: Vec<_> = tables.iter().map(stem).collect();
    let mut counts = HashMap::<&str, (usize, usize)>::new();
    stems.iter().for_each(|stem| counts.entry(stem).or_default().0 += 1);
    for (table, stem) in tables.iter_mut().zip(&stems) {
        let (all, seen) = counts.entry(stem).or_default();
        *seen += 1;
        table.name = if *all == 1 { stem.clone() } else { format!("{stem}_{seen}") };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_have_the_shortest_names_that_part_them() {
        let paths = [
            "Q1 costs.csv",
            "a/plan.csv",
            "b/plan.csv",
            "stock.csv",
            "stock.md",
            "checklists.csv",
            "销售.md",
        ];
        let names = ["q1_costs", "a_plan", "b_plan", "stock_csv", "stock_md", "checklists_csv", "销售"];
        assert_eq!(of_files(&paths), names);
        let alike = of_files(&["a-b.csv", "a_b.csv"]);
        assert_ne!(alike[0], alike[1]);
    }
}
