//! Reading a case from TOML and overrides.

use std::path::Path;

use toml::{Table, Value};

use super::origin::{Origin, suggest};
use super::{Case, Domain, Extent, SourceKind};
use crate::{Error, Result};

impl Case {
    /// Reads and validates a case file. Paths in it are relative to its folder.
    ///
    /// Each override is `key=value`, with a dotted key that counts lists from 0: `sources.0.frequency=1MHz`. A value
    /// that is not valid TOML is a string.
    pub fn load(path: impl AsRef<Path>, overrides: &[String]) -> Result<Self> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let text = super::text::read(path);
        let text = text.map_err(|error| Error::Input(format!("cannot read the case file {name}: {error}")))?;
        read(&name, &text, path.parent().unwrap_or(path), overrides)
    }

    /// Reads and validates the text of a case file. Paths in it are relative to `folder`.
    pub fn parse(text: &str, folder: impl AsRef<Path>) -> Result<Self> {
        read("case", text, folder.as_ref(), &[])
    }
}

fn read(name: &str, text: &str, folder: &Path, overrides: &[String]) -> Result<Case> {
    let text = text.trim_start_matches('\u{feff}');
    let mut origin = Origin::new(name, text);
    let is_garbled =
        |line: &&str| line.split('#').next().is_some_and(|code| code.contains(char::REPLACEMENT_CHARACTER));
    if let Some(start) = text.lines().find(is_garbled).and_then(|line| text.find(line)) {
        return Err(origin.fault_at(start..start, "the line is not in UTF-8: save the file in that encoding"));
    }
    let mut root = Value::Table(text.parse().map_err(|error| syntax_fault(&origin, text, &error))?);
    for setting in overrides {
        let key = apply(&mut root, setting).map_err(|cause| Error::Input(format!("--set {setting}: {cause}")))?;
        origin.add_override(&key, setting);
    }
    super::source_table::resolve_paths(&mut root, folder);
    super::tissue::fill_in(&mut root);
    let mut case: Case = serde_path_to_error::deserialize(root).map_err(|error| layout_fault(&origin, &error))?;
    case.origin = origin;
    for (index, region) in case.medium.regions.iter_mut().enumerate() {
        let Extent::Scan(scan) = &mut region.extent else { continue };
        let key = format!("medium.regions.{index}.{}", scan.key());
        for file in scan.files_mut() {
            *file = std::path::absolute(folder.join(&file)).map_err(|error| case.origin.fault(&key, error))?;
        }
    }
    if let Domain::File { mesh, .. } = &mut case.domain {
        // An absolute path stays right when the case is saved somewhere else.
        *mesh = std::path::absolute(folder.join(&mesh)).map_err(|error| case.origin.fault("domain.mesh", error))?;
    } else {
        for source in &mut case.sources {
            if let SourceKind::Boundary { boundary } = &mut source.kind {
                boundary.make_ascii_lowercase();
            }
        }
    }
    case.validate()?;
    Ok(case)
}

/// Carries out one override, and returns its dotted key.
fn apply(root: &mut Value, setting: &str) -> std::result::Result<String, String> {
    let form = "expected KEY=VALUE, such as solver.degree=6 or sources.0.frequency=1MHz";
    let (key, value) = setting.split_once('=').ok_or(form)?;
    // TOML's own parser splits the key, so that its parts may be quoted as in a file.
    let nested = Value::Table(format!("{key} = 0").parse().map_err(|_| form)?);
    let (mut rest, mut place, mut path) = (&nested, root, Vec::new());
    while let Some((name, inner)) = rest.as_table().and_then(|table| table.iter().next()) {
        let list = inner.get("0").is_some();
        let empty = if list { Value::Array(Vec::new()) } else { Value::Table(Table::new()) };
        place = match place {
            Value::Table(table) => table.entry(name).or_insert(empty),
            Value::Array(items) => {
                let count = items.len();
                let index = name.parse::<usize>().ok().filter(|&index| index <= count);
                let index =
                    index.ok_or_else(|| format!("`{}` is a list of {count}, counted from 0", path.join(".")))?;
                items.resize(count.max(index + 1), empty);
                &mut items[index]
            }
            _ => return Err(format!("`{}` is a single value, with no `{name}` in it", path.join("."))),
        };
        path.push(name.as_str());
        rest = inner;
    }
    *place = value.trim().parse().unwrap_or_else(|_| value.trim().into());
    Ok(path.join("."))
}

/// The error for text that is not TOML.
fn syntax_fault(origin: &Origin, text: &str, error: &toml::de::Error) -> Error {
    let span = error.span().unwrap_or_default();
    let line = text.split('\n').nth(text.bytes().take(span.start).filter(|&byte| byte == b'\n').count()).unwrap_or("");
    let comma = line.as_bytes().windows(3).any(|three| matches!(three, [b'0'..=b'9', b',', b'0'..=b'9']));
    let hint = match line.chars().find(|&c| (c.is_whitespace() && !c.is_ascii()) || "“”‘’−".contains(c)) {
        Some(c) => format!("; the line has a typographic space, quote or minus (U+{:04X})", u32::from(c)),
        None if line.starts_with("```") => "; remove Markdown's fence from around the case".into(),
        None if comma && !line.contains('[') => "; a number takes a decimal point, and no comma".into(),
        None if line.contains('\\') => "; write a path with `/`, or between single quotes".into(),
        None => String::new(),
    };
    origin.fault_at(span, format!("not valid TOML: {}{hint}", error.message()))
}

/// The error for TOML that is not a case. serde reports only text, in which names stand between backticks.
fn layout_fault(origin: &Origin, error: &serde_path_to_error::Error<toml::de::Error>) -> Error {
    let segments = error.path().iter().map(|segment| match segment {
        serde_path_to_error::Segment::Seq { index } => index.to_string(),
        _ => segment.to_string(),
    });
    let path: Vec<String> = segments.collect();
    let (key, message) = (path.join("."), error.inner().message());
    let parts: Vec<&str> = message.split('`').collect();
    let unknown = |what: &str, name: &str| {
        origin.fault(&key, format!("unknown {what} `{name}`; {}", suggest(name, parts.iter().skip(3).step_by(2))))
    };
    match parts[..] {
        ["unknown field ", name, ..] => unknown("key", name),
        ["unknown variant ", name, ..] => unknown("word", name),
        ["missing field ", name, ..] => origin.fault(&key, format!("missing key `{name}`")),
        ["invalid type: map, expected a sequence"] => origin.fault(&key, format!("is a list: write [[{key}]]")),
        // A table that objects to one of its keys begins with that key's name.
        ["", name, ..] => origin.fault(&format!("{key}.{name}"), message),
        _ => origin.fault(&key, message),
    }
}
