//! Tables of numbers, as spreadsheets and scripts save them.

mod layout;
mod numbers;
mod rows;

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Serialize, Serializer};

pub use self::layout::Layout;
use self::numbers::number;
use self::rows::{Fault, Row};
use crate::{Error, Result};

/// The columns of a CSV file. It serialises as the file's path.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    path: PathBuf,
    /// In SI, except for lengths, which are in the file's own unit.
    columns: Arc<BTreeMap<&'static str, Vec<f64>>>,
    /// The line of each row.
    lines: Arc<[usize]>,
    /// The number of each row, if the first column numbers them.
    numbering: Option<Arc<[f64]>>,
    unused: Vec<String>,
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, output: S) -> std::result::Result<S::Ok, S::Error> {
        self.path.serialize(output)
    }
}

/// Why a cell is no number in a table with a decimal `mark`.
fn misfit(cell: &str, mark: char) -> String {
    match number(cell) {
        Some(_) => format!("but other cells have `{mark}` as their decimal mark"),
        None => "which is not a number".into(),
    }
}

/// Whether a column names or numbers the rows, as the first often does, and does not measure something.
fn are_labels(rows: &[Row], column: usize) -> bool {
    let mut seen = HashSet::new();
    let values: Option<Vec<f64>> = rows.iter().map(|row| number(row.1.get(column)?)).collect();
    values.is_none_or(|values| values.iter().all(|value| value.fract() == 0.0 && seen.insert(value.to_bits())))
}

/// A table's header, its rows of numbers, and its delimiter.
fn header_and_rows(text: &str, layout: &Layout) -> std::result::Result<(Row, Vec<Row>, u8), Fault> {
    let (text, delimiter) = rows::survey(text)?;
    let with = |delimiter: u8| {
        let mut rows = rows::split(&text, delimiter)?;
        let header = layout.take_header(&mut rows, delimiter == b' ')?;
        while rows.pop_if(|row| rows::is_summary(row)).is_some() {}
        Ok((header, rows, delimiter))
    };
    match with(delimiter)? {
        // One column has no delimiter, so its commas are decimal.
        ((_, header), rows, b',') if header.len() == 1 && rows.iter().any(|row| row.1.len() > 1) => with(b';'),
        found => Ok(found),
    }
}

impl Table {
    /// Reads a file. If a heading names a unit of length, it has to be `unit`.
    pub(super) fn read(path: &Path, layout: &Layout, unit: Option<f64>) -> Result<Self> {
        let fault = |cause: String| Error::Input(format!("{}: {cause}", path.display()));
        let at = |line: usize, cause: String| Error::Input(format!("{}:{line}: {cause}", path.display()));
        let unreadable = |cause: String| fault(format!("cannot be read: {cause}"));
        let text = super::text::read(path).map_err(unreadable)?;
        let ((header_line, header), rows, delimiter) =
            header_and_rows(&text, layout).map_err(|(line, cause)| match line {
                Some(line) => at(line, cause),
                None => fault(cause),
            })?;
        if !(1..=layout.max_rows).contains(&rows.len()) {
            return Err(fault(format!("has {} rows of numbers, and may have 1 to {}", rows.len(), layout.max_rows)));
        }
        if let Some((line, cells)) = rows.iter().find(|row| row.1.len() > header.len()) {
            return Err(at(*line, format!("has {} cells, but the table has {} columns", cells.len(), header.len())));
        }
        let (first, mut known, mut unused) =
            (header.iter().position(|heading| !heading.is_empty()), Vec::new(), Vec::new());
        for (index, heading) in header.iter().enumerate().filter(|(_, heading)| !heading.is_empty()) {
            match layout.heading(heading) {
                Some(meaning) => known.push((index, meaning)),
                None if Some(index) == first && are_labels(&rows, index) => (),
                None => unused.push(heading.clone()),
            }
        }
        // A column ends at the first row that lacks it, so these take no more memory than the rows.
        let cells_at = |index: usize| Vec::from_iter(rows.iter().map_while(|row| Some(row.1.get(index)?.as_str())));
        let cells = Vec::from_iter(known.iter().map(|column| cells_at(column.0)));
        let mark = numbers::decimal_mark(&cells, delimiter).map_err(|[column, row]| {
            let ((_, (name, ..)), cell) = (&known[column], cells[column][row]);
            let fix = "save the table without thousands separators, or with four decimals";
            at(rows[row].0, format!("`{name}` is {cell:?}, whose mark may be decimal or may group thousands: {fix}"))
        })?;

        let mut columns = BTreeMap::new();
        for ((index, (name, quantity, symbol)), cells) in known.into_iter().zip(cells) {
            let heading = &header[index];
            let in_header = |cause: String| at(header_line, format!("the column `{heading}`: {cause}"));
            if symbol.contains(char::REPLACEMENT_CHARACTER) {
                return Err(in_header(
                    "its unit is not in UTF-8: save the file as \"CSV UTF-8\", or write `deg` or `um`".into(),
                ));
            }
            let mut scale = if symbol.is_empty() { 1.0 } else { quantity.size(&symbol).map_err(in_header)? };
            if quantity.size("mm").is_ok() {
                if let Some(unit) = unit.filter(|&unit| !symbol.is_empty() && (unit / scale - 1.0).abs() > 1e-9) {
                    return Err(in_header(format!("its unit is not the source's `unit`, {unit} m")));
                }
                scale = 1.0;
            }
            let is_bare_angle = symbol.is_empty() && quantity.size("deg").is_ok();
            let value = |(&(line, _), cell): (&Row, &str)| match numbers::read(cell, mark) {
                None => Err(at(line, format!("`{name}` is {cell:?}, {}", misfit(cell, mark)))),
                Some(angle) if is_bare_angle && angle.abs() > 6.3 => Err(at(
                    line,
                    format!("`{name}` is {cell}, which may be degrees: head it `{name} (deg)` or `{name} (rad)`"),
                )),
                Some(value) => Ok(scale * value),
            };
            let cells = cells.into_iter().chain(std::iter::repeat(""));
            let values = rows.iter().zip(cells).map(value).collect::<Result<Vec<f64>>>()?;
            if columns.insert(name, values).is_some_and(|earlier| earlier != columns[name]) {
                return Err(in_header(format!("is the second that gives `{name}`, with other values: rename one")));
            }
        }
        let labelled = if layout.heading(&header[0]).is_none() { &rows[..] } else { &[] };
        let label = |row: &Row| numbers::read(&row.1[0], mark).or_else(|| number(&row.1[0]));
        let labels: Vec<f64> = labelled.iter().map_while(label).collect();
        if labels.len() > 1 && labels.len() + 1 == rows.len() {
            let cause = "the row has no number, unlike all above it: remove it if it holds sums or means";
            return Err(at(rows[labels.len()].0, cause.into()));
        }
        let numbering = (labels.len() == rows.len()).then(|| labels.into());
        let path = std::path::absolute(path).map_err(|error| unreadable(error.to_string()))?;
        Ok(Self { path, columns: Arc::new(columns), lines: rows.iter().map(|row| row.0).collect(), numbering, unused })
    }

    /// The first row whose number is below the one before it, unless the rows are numbered like those of `other`.
    pub(super) fn out_of_order(&self, other: &Self) -> Option<usize> {
        let numbering = self.numbering.as_ref().filter(|_| self.numbering != other.numbering)?;
        (1..numbering.len()).find(|&row| numbering[row] < numbering[row - 1])
    }

    /// The number of rows of numbers.
    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    /// A column's values, if the file has it. Lengths are in the file's own unit, and all else is SI.
    pub fn column(&self, name: &str) -> Option<&[f64]> {
        self.columns.get(name).map(Vec::as_slice)
    }

    /// The names of the columns that were read.
    pub fn names(&self) -> Vec<&str> {
        self.columns.keys().copied().collect()
    }

    /// The headings of the columns that mean nothing here.
    pub fn unused(&self) -> &[String] {
        &self.unused
    }

    /// A warning of those columns.
    pub(crate) fn doubt(&self) -> Option<String> {
        (!self.unused.is_empty()).then(|| self.about(None, format!("not used: `{}`", self.unused.join("`, `"))))
    }

    /// A message that names the file, and the line of a row if one is given.
    pub(crate) fn about(&self, row: Option<usize>, message: impl Display) -> String {
        let line = row.map_or(String::new(), |row| format!(":{}", self.lines[row]));
        format!("{}{line}: {message}", self.path.display())
    }
}
