//! A table's column: its cells as they are written, and as values of one type.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, StringArray};
use chrono::NaiveDate;
use datafusion::arrow::compute::filter;
use serde::{Deserialize, Serialize};

use super::key;
use crate::text::single_spaced;

/// What people write for "nothing here". It is no value, and no fault either. `NA` may be North America.
const BLANKS: [&str; 8] = ["", "-", "–", "—", "--", "n/a", "N/A", "/"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Text,
    /// With its unit, if it has one.
    Number(String),
    /// With its currency, unless each row has its own.
    Money(Option<String>),
    Date,
    /// Yes or no.
    Flag,
    /// The currency of each row's money, where they differ.
    Currency,
    /// Numbers or dates that can be read in two ways, which is said here. They stay text.
    Ambiguous(String),
}

#[derive(Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
    /// Null where a cell is blank, or cannot be read as the column's type.
    #[serde(skip, default = "no_values")]
    pub values: ArrayRef,
    /// Each cell as the document has it. Null where it is blank.
    #[serde(skip, default = "no_values")]
    pub written: ArrayRef,
}

/// Nobody types the space that does not break, which Excel and the web put in names.
fn with_plain_spaces(cell: &str) -> Cow<'_, str> {
    if cell.is_ascii() { cell.into() } else { single_spaced(cell).into() }
}

fn no_values() -> ArrayRef {
    Arc::new(StringArray::new_null(0))
}

impl Kind {
    pub fn is_numeric(&self) -> bool {
        matches!(self, Self::Number(_) | Self::Money(_))
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text | Self::Currency | Self::Ambiguous(_))
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Text | Self::Currency | Self::Ambiguous(_) => write!(formatter, "text"),
            Self::Number(unit) if unit.is_empty() => write!(formatter, "number"),
            Self::Number(unit) => write!(formatter, "number ({unit})"),
            Self::Money(Some(currency)) => write!(formatter, "money ({currency})"),
            Self::Money(None) => write!(formatter, "money (several currencies)"),
            Self::Date => write!(formatter, "date"),
            Self::Flag => write!(formatter, "boolean"),
        }
    }
}

impl Column {
    pub(super) fn of_text<'a>(name: &str, cells: impl Iterator<Item = &'a str>) -> Self {
        let written: StringArray =
            cells.map(|cell| (!BLANKS.contains(&cell)).then(|| with_plain_spaces(cell))).collect();
        let written: ArrayRef = Arc::new(written);
        Self { name: name.to_owned(), kind: Kind::Text, values: written.clone(), written }
    }

    pub fn key(&self) -> String {
        key(&self.name)
    }

    pub fn texts(&self) -> &StringArray {
        self.written.as_string()
    }

    pub fn numbers(&self) -> Option<&Float64Array> {
        self.values.as_primitive_opt::<Float64Type>()
    }

    pub fn days(&self) -> impl Iterator<Item = NaiveDate> {
        let days = self.values.as_primitive_opt::<Date32Type>().into_iter().flatten();
        days.flatten().filter_map(NaiveDate::from_epoch_days)
    }

    /// Whether a cell holds something that is not of the column's type.
    pub fn is_unread(&self, row: usize) -> bool {
        self.values.is_null(row) && self.written.is_valid(row)
    }

    pub fn unread_count(&self) -> usize {
        (0..self.values.len()).filter(|&row| self.is_unread(row)).count()
    }

    pub(super) fn filtered(self, kept: &BooleanArray) -> Self {
        let keep = |cells: &ArrayRef| filter(cells, kept).expect("there is a verdict for each row");
        Self { values: keep(&self.values), written: keep(&self.written), ..self }
    }
}
