//! The text of a case file or a table.

use std::fs::File;
use std::io::Read;
use std::path::Path;

const MAX_BYTES: u64 = 64 << 20;

/// Reads UTF-8, or UTF-16 with its mark. Other bytes become U+FFFD, since a title or a comment may well hold them.
pub fn read(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let count = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if count.map_err(|error| error.to_string())? as u64 > MAX_BYTES {
        return Err(format!("it is over the limit of {} MiB", MAX_BYTES >> 20));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
