//! The numbers in a table's cells, with either decimal mark and with or without thousands separators.

const MARKS: [char; 2] = ['.', ','];
/// These only ever group thousands.
const SEPARATORS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// A number with the given decimal mark. The other mark may group its thousands.
pub fn read(cell: &str, mark: char) -> Option<f64> {
    let is_separator = |c: char| c != mark && (MARKS.contains(&c) || SEPARATORS.contains(&c));
    let number = cell.parse().ok().filter(|_| mark == '.').or_else(|| {
        let plain = Some(cell).filter(|cell| !cell.ends_with(','))?.chars().map(ascii).collect::<String>();
        let (whole, fraction) = plain.split_at(plain.find(mark).unwrap_or(plain.len()));
        let is_grouped = |(first, rest): (&str, &str)| {
            first.parse::<i32>().is_ok_and(|first| (1..1000).contains(&first.unsigned_abs()))
                && rest.split(is_separator).all(|group| group.len() == 3 && group.bytes().all(|c| c.is_ascii_digit()))
        };
        let whole = whole.split_once(is_separator).is_none_or(is_grouped).then(|| whole.replace(is_separator, ""))?;
        (whole + &fraction.replacen(mark, ".", 1)).parse().ok()
    });
    number.filter(|number: &f64| number.is_finite())
}

/// What a typographic minus, a full-width character or Fortran's exponent stands for.
fn ascii(c: char) -> char {
    match c {
        '\u{2212}' => '-',
        'D' | 'd' => 'e',
        '！'..='～' => char::from((u32::from(c) - 0xfee0) as u8),
        _ => c,
    }
}

/// A number with either mark.
pub fn number(cell: &str) -> Option<f64> {
    MARKS.into_iter().find_map(|mark| read(cell, mark))
}

/// The decimal mark of some columns, or else the column and the row of a cell such as `1,250` that they leave open.
pub fn decimal_mark(columns: &[Vec<&str>], delimiter: u8) -> Result<char, [usize; 2]> {
    let (cells, readings) = (|| columns.iter().flatten(), |cell: &str| MARKS.map(|mark| read(cell, mark)));
    let shown = cells().find_map(|cell| match readings(cell) {
        [Some(_), None] => Some('.'),
        [None, Some(_)] => Some(','),
        _ => None,
    });
    let mark = shown.or_else(|| cells().find_map(|cell| cell.chars().find(|c| MARKS.contains(c)))).unwrap_or('.');
    // A format with three decimals would give them to whole numbers too.
    let may_group = shown.is_none()
        && !matches!((mark, delimiter), ('.', b',' | b' ') | (',', b';'))
        && cells().any(|cell| cell.parse::<i32>().is_ok_and(|whole| whole.unsigned_abs() >= 10));
    for (index, column) in columns.iter().enumerate() {
        // Among decimals, the other mark with none after it may well be a slip.
        let may_be_slip = shown.is_none() || column.iter().any(|cell| cell.contains(mark));
        let is_open = |cell: &&str| {
            (if cell.contains(mark) { may_group } else { may_be_slip && cell.contains(MARKS) })
                && matches!(readings(cell), [Some(_), Some(_)])
        };
        if let Some(row) = column.iter().position(is_open) {
            return Err([index, row]);
        }
    }
    Ok(mark)
}
