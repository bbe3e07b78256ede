//! Keeps results from replacing the files that their case reads.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde_json::Value;

use super::{phases, voxels};
use crate::{Case, Result};

/// Refuses a folder for results if the case reads a file there that has the name of one.
pub fn check_inputs(case: &Case, folder: &Path) -> Result<()> {
    let Ok(folder) = fs::canonicalize(folder) else { return Ok(()) };
    let is_at_risk =
        |text: &str| fs::canonicalize(text).is_ok_and(|file| file.parent() == Some(&folder) && would_be_lost(&file));
    let Some((key, file)) = find(&serde_json::to_value(case).unwrap_or_default(), &is_at_risk) else { return Ok(()) };
    let cause = format!("a result may replace {file}: rename that file, or save the results in another folder");
    Err(case.fault(key.trim_end_matches('.'), cause))
}

/// The first text that is `wanted`, after its dotted key.
fn find(value: &Value, wanted: &impl Fn(&str) -> bool) -> Option<(String, String)> {
    let within = |key: String, value| find(value, wanted).map(|(rest, text)| (format!("{key}.{rest}"), text));
    match value {
        Value::Object(table) => table.iter().find_map(|(key, value)| within(key.clone(), value)),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, value)| within(index.to_string(), value)),
        Value::String(text) => wanted(text).then(|| (String::new(), text.clone())),
        _ => None,
    }
}

/// Of the results, only volumes and tables can be read by a case. The phases that a run wrote are meant to be read back
/// and written again.
fn would_be_lost(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let source = name.trim_start_matches("phases_").trim_end_matches(".csv").parse().unwrap_or(0);
    let header = || BufReader::new(File::open(file).ok()?).lines().next()?.ok();
    name == "probes.csv"
        || name.strip_suffix(".nii.gz").is_some_and(|stem| stem == "tissues" || voxels::STEMS.contains(&stem))
        || name == phases::file_name(source) && header() != Some(phases::COLUMNS.join(","))
}
