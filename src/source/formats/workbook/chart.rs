//! A chart of Excel, Word or PowerPoint as the table that it draws: a row for each category, a column for each series.

use std::collections::{BTreeMap, HashMap};

use quick_xml::escape::escape;

use super::{Cell, Format};
use crate::source::formats::xml::Element;
use crate::source::formats::{marks, table};
use crate::text::single_spaced;

/// In a chart with more, which nobody reads point by point, only the names are kept.
pub const MOST_CELLS: usize = 50_000;

pub struct Chart {
    pub(super) title: String,
    /// The first is the header.
    pub(super) rows: Vec<Vec<Cell>>,
}

/// A series' name, categories or values, by their positions.
type Points = BTreeMap<u32, Cell>;

impl Chart {
    /// The name of the first column, unless its axis has one.
    pub(super) const CATEGORY: &str = "Category";

    /// Takes the root of a chart's part.
    pub fn read(space: &Element) -> Self {
        Self::read_with(space, |_| Vec::new())
    }

    /// A program that does not draw its charts saves no values with them. `cells` gives those of a reference.
    pub(super) fn read_with(space: &Element, cells: impl Fn(&str) -> Vec<Cell>) -> Self {
        let parser = ChartParser { counts_from_1904: space.toggle("date1904") == Some(true), cells: &cells };
        let chart = space.child("chart");
        let plots =
            || chart.and_then(|chart| chart.child("plotArea")).into_iter().flat_map(|area| &area.children);
        // A scatter chart has values on both axes, and names the horizontal one first.
        let mut axes = ["catAx", "dateAx", "valAx"]
            .into_iter()
            .flat_map(|kind| plots().filter(move |axis| axis.name == kind));
        let category = axes.next().map(|axis| parser.title(axis)).filter(|name| !name.is_empty());
        let names =
            chart.into_iter().chain(axes).map(|titled| parser.title(titled)).filter(|name| !name.is_empty());
        let title = Vec::from_iter(names).join(", ");

        let mut rows = vec![vec![Cell::of_text(category.as_deref().unwrap_or(Self::CATEGORY))]];
        let mut row_of = HashMap::new();
        for (series, number) in plots().flat_map(|plot| plot.all("ser")).zip(1..) {
            let points = |names: &[&str]| {
                names.iter().find_map(|name| series.child(name)).map(|data| parser.points(data))
            };
            let name = points(&["tx"])
                .map(joined)
                .filter(|name| !name.is_empty())
                .unwrap_or(format!("Series {number}"));
            let categories = points(&["cat", "xVal"]).unwrap_or_default();
            let sizes = points(&["bubbleSize"]).map(|sizes| (format!("{name} size"), sizes));
            for (name, values) in
                [(name, points(&["val", "yVal"]).unwrap_or_default())].into_iter().chain(sizes)
            {
                let (column, mut repeats) = (rows[0].len(), HashMap::<String, usize>::new());
                rows[0].push(Cell::of_text(&name));
                for (index, value) in values.into_iter().take(MOST_CELLS) {
                    let unnamed = || Cell::of_text(&(u64::from(index) + 1).to_string());
                    // A later series may leave its categories to the first.
                    let category = categories.get(&index).or(rows
                        .get(index as usize + 1)
                        .map(|row| &row[0])
                        .filter(|_| categories.is_empty() && column > 1));
                    let category = category.cloned().unwrap_or_else(unnamed);
                    let repeat =
                        *repeats.entry(category.text.clone()).and_modify(|count| *count += 1).or_default();
                    let row = *row_of.entry((category.text.clone(), repeat)).or_insert(rows.len());
                    if row == rows.len() {
                        rows.push(vec![category]);
                    }
                    if rows.len() * column <= MOST_CELLS {
                        rows[row].resize(column, Cell::default());
                        rows[row].push(value);
                    }
                }
            }
        }
        if rows.len() * (rows[0].len() - 1) > MOST_CELLS {
            rows.truncate(1);
        }
        // A chart of some other kind has no series that kb knows.
        rows.retain(|row| row.len() > 1);
        Self { title, rows }
    }

    pub fn markdown(&self) -> String {
        let escaped =
            |row: &Vec<Cell>| Vec::from_iter(row.iter().map(|cell| marks::escaped(&cell.text).into_owned()));
        let rows: Vec<_> = self.rows.iter().map(escaped).collect();
        let table =
            rows.split_first().map(|(header, rows)| table::markdown(header, rows)).unwrap_or_default();
        format!("{}\n\n{table}\n", marks::paragraph(&marks::escaped(&self.caption())))
    }

    pub fn html(&self) -> String {
        let mut html = format!("<p>{}</p><table>", escape(self.caption()));
        for (index, row) in self.rows.iter().enumerate() {
            let tag = if index == 0 { "th" } else { "td" };
            html += "<tr>";
            html.extend(row.iter().map(|cell| format!("<{tag}>{}", escape(&cell.text))));
        }
        html + "</table>"
    }

    pub(super) fn caption(&self) -> String {
        if self.title.is_empty() { "Chart".to_owned() } else { format!("Chart: {}", self.title) }
    }
}

struct ChartParser<'a> {
    counts_from_1904: bool,
    cells: &'a dyn Fn(&str) -> Vec<Cell>,
}

impl ChartParser<'_> {
    fn title(&self, titled: &Element) -> String {
        let Some(text) = titled.child("title").and_then(|title| title.child("tx")) else {
            return String::new();
        };
        let Some(rich) = text.child("rich") else { return joined(self.points(text)) };
        let line = |paragraph: &Element| -> String {
            let runs = paragraph.children.iter().filter(|run| matches!(&*run.name, "r" | "fld" | "br"));
            runs.map(|run| run.child("t").map_or(" ", |text| &text.text)).chain([" "]).collect()
        };
        single_spaced(&String::from_iter(rich.all("p").map(line)))
    }

    fn points(&self, data: &Element) -> Points {
        let Some(source) = data.children.first() else { return Points::new() };
        if source.name == "v" {
            return Points::from([(0, Cell::of_text(&source.text))]);
        }
        let saved = source.children.iter().find(|child| child.name.ends_with("Cache")).unwrap_or(source);
        let mut levels = saved.all("lvl").map(|level| self.saved_points(level));
        let mut points = levels.next().unwrap_or_else(|| self.saved_points(saved));
        // A year is named once, at the first of its quarters.
        for groups in levels {
            for (index, point) in &mut points {
                let group = groups.range(..=index).next_back().map_or("", |(_, group)| &group.text);
                *point = Cell::of_text(&format!("{group} {}", point.text));
            }
        }
        match source.child("f").filter(|_| points.is_empty()) {
            Some(reference) => {
                (0..).zip((self.cells)(&reference.text)).filter(|(_, cell)| !cell.text.is_empty()).collect()
            }
            None => points,
        }
    }

    fn saved_points(&self, list: &Element) -> Points {
        let format = |code| Format::of_code(code, self.counts_from_1904);
        let usual = list.child("formatCode").map(|code| format(&code.text)).unwrap_or_default();
        let point = |point: &Element| {
            let (index, text) = (point.attribute("idx")?.parse().ok()?, &point.child("v")?.text);
            let own = point.attribute("formatCode").map(|code| Format::of_code(code, self.counts_from_1904));
            let number = text.trim().parse().ok().filter(|_| list.name.starts_with("num"));
            Some((
                index,
                number.map_or_else(
                    || Cell::of_text(text),
                    |number| own.as_ref().unwrap_or(&usual).show(number),
                ),
            ))
        };
        list.all("pt").filter_map(point).collect()
    }
}

fn joined(points: Points) -> String {
    Vec::from_iter(points.into_values().map(|cell| cell.text)).join(" ")
}
