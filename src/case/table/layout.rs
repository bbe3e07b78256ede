//! What one kind of table holds, and which of a file's columns is which.

use super::numbers::number;
use super::rows::{Fault, Row, is_comment, numbers};
use crate::case::units::Quantity;

/// Words of a heading that add nothing: `X position (mm)`, `centre_x`, `element width`.
const FILLERS: [&str; 7] = ["position", "pos", "coordinate", "coord", "centre", "center", "element"];
/// Headings that no table takes, but that tell a header from a title.
const POLAR: [&str; 7] = ["r", "rho", "radius", "theta", "phi", "azimuth", "elevation"];

/// What one kind of table holds.
pub struct Layout {
    /// The spellings of each column, with its own name first, and what it measures.
    pub columns: &'static [(&'static [&'static str], &'static Quantity)],
    /// The columns that it must have.
    pub required: &'static [&'static str],
    /// Whether it may do without a header, and begin with the required columns.
    pub bare: bool,
    /// The name of the second of two columns, whatever it is headed.
    pub any_heading: Option<&'static str>,
    pub max_rows: usize,
    /// What a message says is needed.
    pub needs: &'static str,
}

impl Layout {
    /// The column that a heading such as `X (mm)`, `x in mm` or `phase_deg` names, and its unit.
    pub(super) fn heading(&self, cell: &str) -> Option<(&'static str, &'static Quantity, String)> {
        let words = cell.trim_start_matches('%').split(|c| " \u{a0}\n_-/,#()[]（）".contains(c));
        let is_filler = |word: &str| word.is_empty() || FILLERS.iter().any(|filler| word.eq_ignore_ascii_case(filler));
        let words: Vec<&str> = words.filter(|word| !is_filler(word)).collect();
        (1..=words.len().min(2)).rev().find_map(|count| {
            let name = words[..count].concat().to_lowercase();
            let (names, quantity) = self.columns.iter().find(|column| column.0.contains(&&*name))?;
            let unit = if let ["in", unit] = words[count..] { unit.into() } else { words[count..].join(" ") };
            Some((names[0], *quantity, unit))
        })
    }

    fn is_header(&self, row: &Row) -> bool {
        let names: Vec<&str> = row.1.iter().filter_map(|cell| Some(self.heading(cell)?.0)).collect();
        self.required.iter().all(|name| names.contains(name))
    }

    /// Puts [`Self::any_heading`] in the place of an unknown one, such as an oscilloscope's `CH1`.
    fn name_second(&self, rows: &mut [Row]) {
        let Some(name) = self.any_heading.filter(|_| !rows.iter().any(|row| self.is_header(row))) else { return };
        let is_first = |cell: &str| self.heading(cell).is_some_and(|heading| heading.0 == self.required[0]);
        let fits = |row: &&mut Row| matches!(&row.1[..], [first, _] if is_first(first));
        // A title may look the same, but it comes earlier.
        if let Some(row) = rows.iter_mut().take_while(|row| numbers(row) < 2).filter(fits).last() {
            row.1[1] = name.into();
        }
    }

    /// Takes titles, comments and the header out of the rows, and returns the header.
    pub(super) fn take_header(&self, rows: &mut Vec<Row>, is_spaced: bool) -> Result<Row, Fault> {
        if is_spaced {
            rows.iter_mut().for_each(|row| join_units(&mut row.1));
        }
        self.name_second(rows);
        let Some(at) = rows.iter().position(|row| self.is_header(row)) else { return self.imply_header(rows) };
        // A title may name the columns too.
        let at = at + rows[at + 1..].iter().take_while(|row| self.is_header(row) && !is_comment(row)).count();
        let mut header = rows[at].clone();
        rows.drain(..at);
        rows.retain(|row| row.1 != header.1 && !is_comment(row));
        let widest = rows.iter().map(|row| row.1.len()).max().unwrap_or(usize::MAX);
        // A script may have written the header as a comment.
        if matches!(&*header.1[0], "#" | "%") && widest < header.1.len() {
            header.1.remove(0);
        }
        // Words after the required columns, as in `x y z in mm`, cannot shift those.
        let needed = self.required.len();
        let leads = || widest == needed && self.is_header(&(header.0, header.1[..needed].to_vec()));
        if is_spaced && widest < header.1.len() && !leads() {
            let counts = format!("the header has {} words, and the rows have {widest} cells", header.1.len());
            return Err((Some(header.0), format!("{counts}: write each heading as one word, or separate with commas")));
        }
        if rows.len() > 1 && numbers(&rows[0]) == 0 {
            let units = rows.remove(0).1;
            header.1.iter_mut().zip(units).for_each(|(heading, unit)| *heading += &format!(" {unit}"));
        }
        Ok(header)
    }

    /// The words of a comment that seems to name a table's columns, as NumPy writes a header, and is no title.
    fn commented_header(&self, row: &Row, width: usize) -> Option<Vec<String>> {
        let words = row.1.iter().map(|cell| cell.trim_matches(['#', '%', ',', ' ']).to_owned());
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
        let is_name = |word: &&String| {
            let is_polar = POLAR.iter().any(|name| word.eq_ignore_ascii_case(name));
            is_polar || self.heading(word).is_some()
        };
        (words.len() == width && words.iter().filter(is_name).count() > 1).then_some(words)
    }

    /// The header of a table that has none, unless its columns could be taken in another way.
    fn imply_header(&self, rows: &mut Vec<Row>) -> Result<Row, Fault> {
        let width = rows.iter().find(|row| !is_comment(row) && numbers(row) >= 2).map_or(0, |row| row.1.len());
        for comment in rows.iter_mut().take_while(|row| is_comment(row)) {
            if let Some(headings) = self.commented_header(comment, width) {
                comment.1 = headings;
            }
        }
        rows.retain(|row| !is_comment(row));
        let (needs, all) = (self.needs, self.required.join(","));
        let start = rows.iter().position(|row| numbers(row) >= 2);
        let start = start.ok_or_else(|| (None, format!("no rows of numbers: {needs}")))?;
        let (above_line, mut above) = rows.drain(..start).next_back().unwrap_or_default();
        above.retain(|cell| !cell.is_empty());
        let (line, first) = &rows[0];
        let blank = rows.iter().filter_map(|row| row.1.iter().position(|cell| !cell.is_empty())).min().unwrap_or(0);
        let (width, needed) = (first.len() - blank, self.required.len());
        let leading = Vec::from_iter(rows.iter().map(|row| number(row.1.get(blank)?)));
        let counts = |pair: &[Option<f64>]| matches!(*pair, [Some(a), Some(b)] if a.fract() == 0.0 && b == a + 1.0);
        let cause = if above.len() >= width {
            format!("the header is `{}`, but {needs}", above.join(", "))
        } else if !self.bare || width < needed {
            format!("{width} columns and no header: {needs}")
        } else if rows.len() > 1 && first[blank..].iter().zip(0..).all(|(cell, n): (_, u32)| *cell == n.to_string()) {
            format!("the first row may be a row of numbers, or may number the columns: add a header such as `{all}`")
        } else if width > needed && rows.len() > 1 && leading.windows(2).all(counts) {
            format!(
                "the first column may be {}, or may number the rows: add a header such as `n,{all}`",
                self.required[0]
            )
        } else if width > needed && rows.len() == needed {
            format!(
                "its {needed} rows of {width} numbers may lie on their side: turn them, or add a header such as `{all}`"
            )
        } else if matches!(&above[..], [cell] if number(cell).is_some_and(|count| count != rows.len() as f64)) {
            return Err((Some(above_line), "has one number, so it is neither a whole row nor the rows' count".into()));
        } else {
            let name = |at: usize| match at.checked_sub(blank) {
                Some(index) => self.required.get(index).map_or(format!("column {}", at + 1), |&name| name.to_owned()),
                None => String::new(),
            };
            return Ok((*line, (0..first.len()).map(name).collect()));
        };
        Err((None, cause))
    }
}

/// Makes one cell of a heading and its unit in brackets, which spaces have parted. A row of units stays as it is.
fn join_units(cells: &mut Vec<String>) {
    cells.dedup_by(|unit, heading| {
        let belongs = unit.starts_with(['(', '[']) && heading.starts_with(char::is_alphabetic);
        if belongs {
            *heading += &format!(" {unit}");
        }
        belongs
    });
}
