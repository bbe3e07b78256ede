//! Cuts a table's text into rows of cells.

use super::numbers::number;

/// These bound the memory that a file takes before it is refused.
const MAX_LINE: usize = 1 << 20;
const MAX_CELLS: usize = 10_000_000;
const MAX_ROWS: usize = 1_100_000;

/// What spreadsheets and their users call a row of sums or means.
const SUMMARIES: [&str; 12] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "mean",
    "average",
    "summe",
    "gesamt",
    "ergebnis",
    "somme",
    "totale",
    "suma",
];

/// A line's number, and its cells up to the last that is filled.
pub type Row = (usize, Vec<String>);

/// What is wrong, and on which line if it has one.
pub type Fault = (Option<usize>, String);

/// The text with plain line ends, and the delimiter that finds the most numbers in it.
pub fn survey(text: &str) -> Result<(String, u8), Fault> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if let Some(index) = text.lines().position(|line| line.len() > MAX_LINE) {
        return Err((Some(index + 1), format!("the line is over the limit of {} MiB", MAX_LINE >> 20)));
    }
    let start = &text[..text.floor_char_boundary(MAX_LINE)];
    let found = |&delimiter: &u8| rows(start, delimiter).take(200).map(|row| numbers(&row)).sum::<usize>();
    // Of equally good delimiters the last wins.
    let delimiter = b" ,|\t;".iter().copied().max_by_key(found).unwrap_or(b',');
    let delimiter = if delimiter == b' ' && is_tabbed(start) { b'\t' } else { delimiter };
    Ok((text, delimiter))
}

/// Whether tabs alone part the numbers. Spaces would find those too, and any in a title or in a label such as `Ring 1`.
fn is_tabbed(text: &str) -> bool {
    let rows = Vec::from_iter(rows(text, b'\t').take(200));
    let is_several = |cell: &String| cell.contains(' ') && cell.split_whitespace().all(|c| number(c).is_some());
    rows.iter().any(|row| numbers(row) > 1) && !rows.iter().flat_map(|row| &row.1).any(is_several)
}

/// All rows that have a filled cell.
pub fn split(text: &str, delimiter: u8) -> Result<Vec<Row>, Fault> {
    let (mut all, mut cells) = (Vec::new(), 0);
    for row in rows(text, delimiter) {
        cells += row.1.len();
        // A note may have several lines, but not rows of numbers.
        let is_row = |line: &str| line.split(char::from(delimiter)).filter_map(|c| number(c.trim())).count() > 1;
        if all.len() == MAX_ROWS || cells > MAX_CELLS {
            return Err((None, format!("is over the limit of {MAX_ROWS} lines or {MAX_CELLS} cells")));
        } else if row.1.iter().any(|cell| cell.lines().skip(1).any(is_row)) {
            return Err((Some(row.0), "a quotation mark opens a cell that takes in the rows below it".into()));
        }
        all.push(row);
    }
    Ok(all)
}

fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    let (mut line, mut counted) = (1, 0);
    reader.into_records().flatten().filter_map(move |record| {
        // A record's position is that of any blank lines before it.
        let start = record.position()?.byte() as usize;
        let start = start + text.as_bytes()[start..].iter().take_while(|&&byte| byte == b'\n').count();
        line += text.as_bytes()[counted..start].iter().filter(|&&byte| byte == b'\n').count();
        counted = start;
        // Columns that are lined up with spaces may have tabs among them.
        let cells = record.iter().flat_map(|cell| cell.split(|c| c == '\t' && delimiter == b' '));
        let cells = cells.map(|cell| cell.trim().trim_matches(['"', '\'']).trim().to_owned());
        let mut cells: Vec<String> = cells.filter(|cell| delimiter != b' ' || !cell.is_empty()).collect();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty())? + 1);
        cells.shrink_to_fit();
        Some((line, cells))
    })
}

/// How many of a row's cells are numbers.
pub fn numbers(row: &Row) -> usize {
    row.1.iter().filter(|cell| number(cell).is_some()).count()
}

/// Whether a row starts with `#` or `%`, other than as a spreadsheet's mark of a failed cell: `#N/A`, `#DIV/0!`, `####`.
/// The fence around a table that was copied from Markdown counts too.
pub fn is_comment(row: &Row) -> bool {
    let first = &row.1[0];
    let failed = first == "#N/A" || first.ends_with(['!', '?']) || first.starts_with("###");
    first.starts_with(['#', '%']) && !(failed && numbers(row) > 0) || first.starts_with("```")
}

/// Whether a row's label says that it sums up the others.
pub fn is_summary(row: &Row) -> bool {
    let label = row.1.iter().find(|cell| !cell.is_empty()).map_or("", |cell| cell.trim_end_matches(':'));
    SUMMARIES.iter().any(|word| label.eq_ignore_ascii_case(word))
}
