//! The sections of an MSH file.
//!
//! No count in a file is trusted with an allocation: lists grow as their entries are read.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use fem_core::Point;

use super::cursor::{Cursor, Encoding};
use super::element::Kind;
use super::{Fault, Parsed};

/// The most physical groups that one entity may be in. Each lists all the entity's elements, so without a limit a
/// small file could fill any memory.
const MAX_GROUPS: u64 = 1000;

const HOW_TO_CONVERT: &str = "convert it with `gmsh OLD.msh -save -format msh41 -o NEW.msh`";

/// What a file holds, in either version.
#[derive(Default)]
pub(super) struct Contents {
    pub node_tags: Vec<u64>,
    pub positions: Vec<Point>,
    /// The elements, by type number.
    pub batches: BTreeMap<i32, Batch>,
    /// The physical tags of each entity, by dimension and entity. In MSH 2.2 each physical group stands as an entity.
    pub physical_tags: BTreeMap<(usize, i32), Vec<i64>>,
    /// The names of physical groups, by dimension and tag.
    pub names: BTreeMap<(usize, i64), String>,
}

/// The elements of one type, in the file's order.
pub(super) struct Batch {
    pub kind: Kind,
    pub elements: Vec<Element>,
    /// Element after element.
    pub node_tags: Vec<u64>,
}

pub(super) struct Element {
    pub tag: u64,
    /// Where it is in the file.
    pub offset: usize,
    pub entity: i32,
}

#[derive(Clone, Copy)]
enum Version {
    Two,
    Four,
}

/// Reads a whole file.
pub(super) fn contents(cursor: &mut Cursor) -> Parsed<Contents> {
    let version = format(cursor)?;
    let (mut contents, mut has_elements) = (Contents::default(), false);
    while let Some(section) = cursor.open_section() {
        match (section, version) {
            (b"PhysicalNames", _) => contents.read_names(cursor)?,
            (b"Nodes", Version::Two) => contents.read_node_list(cursor, false)?,
            (b"ParametricNodes", Version::Two) => contents.read_node_list(cursor, true)?,
            (b"Elements", Version::Two) => contents.read_element_list(cursor)?,
            (b"Entities", Version::Four) => contents.read_entities(cursor)?,
            (b"Nodes", Version::Four) => contents.read_node_blocks(cursor)?,
            (b"Elements", Version::Four) => contents.read_element_blocks(cursor)?,
            (b"PartitionedEntities", _) => {
                return Err(cursor.fault("this is a partitioned mesh, or one part of it: save it without partitions"));
            }
            _ => cursor.skip_section()?,
        }
        cursor.close_section()?;
        has_elements |= section == b"Elements";
    }
    if has_elements {
        Ok(contents)
    } else {
        Err(cursor.fault("the file is cut off or holds no mesh: it has no $Elements section"))
    }
}

/// Reads up to the end of the `$MeshFormat` section, and sets the cursor's encoding.
fn format(cursor: &mut Cursor) -> Parsed<Version> {
    loop {
        match cursor.open_section() {
            Some(b"MeshFormat") => break,
            Some(b"NOD") => return Err(cursor.fault(format!("this is MSH 1.0, not 2.2 or 4.1: {HOW_TO_CONVERT}"))),
            Some(_) => {}
            None => return Err(Fault::overall("this is not a Gmsh MSH file: it has no $MeshFormat section")),
        }
    }
    let version = match cursor.text::<f64>("a version")? {
        2.0..=2.2 => Version::Two,
        4.1 => Version::Four,
        other => return Err(cursor.fault(format!("this is MSH {other:?}, not 2.2 or 4.1: {HOW_TO_CONVERT}"))),
    };
    let encoding = match (cursor.text::<u8>("a file type")?, cursor.text::<u8>("a data size")?, version) {
        (0, _, _) => Encoding::Ascii,
        (1, 8, Version::Two) | (1, 4, Version::Four) => Encoding::Binary32,
        (1, 8, Version::Four) => Encoding::Binary64,
        (kind, size, _) => return Err(cursor.fault(format!("file type {kind} with data size {size} is not known"))),
    };
    cursor.newline()?;
    cursor.encoding = encoding;
    if encoding != Encoding::Ascii && cursor.int("the number 1")? != 1 {
        return Err(cursor.fault("this binary file is big-endian or damaged: save it as ASCII"));
    }
    cursor.close_section()?;
    Ok(version)
}

/// A count on a line of its own, which is text even in a binary file.
fn count_line(cursor: &mut Cursor, what: &str) -> Parsed<u64> {
    let count = cursor.text(what)?;
    cursor.newline()?;
    Ok(count)
}

/// The number of blocks in a section of MSH 4.1. The total and the range of tags that follow it are not needed.
fn count_blocks(cursor: &mut Cursor) -> Parsed<u64> {
    let blocks = cursor.size("a number of blocks")?;
    (0..3).try_for_each(|_| cursor.size("a total or a tag").map(drop))?;
    Ok(blocks)
}

fn dimension(cursor: &Cursor, value: i32) -> Parsed<usize> {
    if (0..=3).contains(&value) { Ok(value as usize) } else { Err(cursor.fault(format!("{value} is not a dimension"))) }
}

fn read_dimension(cursor: &mut Cursor) -> Parsed<usize> {
    cursor.int("a dimension").and_then(|value| dimension(cursor, value))
}

fn read_position(cursor: &mut Cursor) -> Parsed<Point> {
    let mut coordinate = || match cursor.real("a coordinate")? {
        x if x.is_finite() => Ok(x),
        x => Err(cursor.fault(format!("a node has the coordinate {x}"))),
    };
    Ok([coordinate()?, coordinate()?, coordinate()?])
}

fn skip_reals(cursor: &mut Cursor, count: usize) -> Parsed<()> {
    (0..count).try_for_each(|_| cursor.real("a coordinate").map(drop))
}

/// Reads a type number, and finds or starts its batch.
fn read_type<'a>(cursor: &mut Cursor, batches: &'a mut BTreeMap<i32, Batch>) -> Parsed<&'a mut Batch> {
    let code = cursor.int("an element type")?;
    Ok(match batches.entry(code) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => {
            let kind =
                Kind::from_code(code).ok_or_else(|| cursor.fault(format!("element type {code} is not known")))?;
            entry.insert(Batch { kind, elements: Vec::new(), node_tags: Vec::new() })
        }
    })
}

/// An element's tag, and where it is.
fn read_element_tag(cursor: &mut Cursor) -> Parsed<(u64, usize)> {
    Ok((cursor.size("an element's tag")?, cursor.start()))
}

impl Batch {
    fn read_nodes(&mut self, cursor: &mut Cursor, element: Element) -> Parsed<()> {
        for _ in 0..self.kind.nodes() {
            self.node_tags.push(cursor.size("a node's tag")?);
        }
        self.elements.push(element);
        cursor.end_record()
    }
}

impl Contents {
    fn read_names(&mut self, cursor: &mut Cursor) -> Parsed<()> {
        for _ in 0..count_line(cursor, "a number of names")? {
            let dimension = cursor.text("a dimension").and_then(|value| dimension(cursor, value))?;
            let (tag, line) = (cursor.text("a physical tag")?, cursor.line()?);
            let name = line.strip_circumfix(b"\"", b"\"").unwrap_or(line);
            self.names.insert((dimension, tag), String::from_utf8_lossy(name).into_owned());
        }
        Ok(())
    }

    /// The nodes of MSH 2.2.
    fn read_node_list(&mut self, cursor: &mut Cursor, parametric: bool) -> Parsed<()> {
        for _ in 0..count_line(cursor, "a number of nodes")? {
            self.node_tags.push(cursor.size("a node's tag")?);
            self.positions.push(read_position(cursor)?);
            if parametric {
                let dimension = read_dimension(cursor)?;
                cursor.int("an entity's tag")?;
                // Only curves and surfaces give their nodes parameters.
                skip_reals(cursor, dimension % 3)?;
            }
            cursor.end_record()?;
        }
        Ok(())
    }

    /// The elements of MSH 2.2. In ASCII each gives its own type and number of tags; in binary a run shares them.
    fn read_element_list(&mut self, cursor: &mut Cursor) -> Parsed<()> {
        let mut left = count_line(cursor, "a number of elements")?;
        while left > 0 {
            let ascii_tag = (cursor.encoding == Encoding::Ascii).then(|| read_element_tag(cursor)).transpose()?;
            let batch = read_type(cursor, &mut self.batches)?;
            let run = if ascii_tag.is_some() { 1 } else { cursor.size("a number of elements")? };
            let overrun = || cursor.fault(format!("a run of {run} elements begins, but only {left} are left"));
            left = left.checked_sub(run).ok_or_else(overrun)?;
            let tags = cursor.size("a number of tags")?;
            for _ in 0..run {
                let (tag, offset) = ascii_tag.map_or_else(|| read_element_tag(cursor), Ok)?;
                let physical = if tags > 0 { cursor.int("a physical tag")? } else { 0 };
                (1..tags).try_for_each(|_| cursor.int("a tag").map(drop))?;
                if physical != 0 {
                    let entity = (batch.kind.shape.dimension(), physical);
                    self.physical_tags.entry(entity).or_insert_with(|| vec![i64::from(physical).abs()]);
                }
                batch.read_nodes(cursor, Element { tag, offset, entity: physical })?;
            }
        }
        Ok(())
    }

    /// The entities of MSH 4.1.
    fn read_entities(&mut self, cursor: &mut Cursor) -> Parsed<()> {
        let counts: Vec<u64> = (0..4).map(|_| cursor.size("a number of entities")).collect::<Parsed<_>>()?;
        for (dimension, count) in counts.into_iter().enumerate() {
            for _ in 0..count {
                let entity = cursor.int("an entity's tag")?;
                skip_reals(cursor, if dimension == 0 { 3 } else { 6 })?;
                let groups = cursor.size("a number of physical tags")?;
                if groups > MAX_GROUPS {
                    return Err(cursor.fault(format!("entity {entity} is in {groups} groups, over {MAX_GROUPS}")));
                }
                // A minus sign says that the group holds the entity reversed.
                let tags = (0..groups).map(|_| cursor.int("a physical tag").map(|tag| i64::from(tag).abs()));
                self.physical_tags.insert((dimension, entity), tags.collect::<Parsed<_>>()?);
                let bounding = if dimension == 0 { 0 } else { cursor.size("a number of bounding entities")? };
                (0..bounding).try_for_each(|_| cursor.int("an entity's tag").map(drop))?;
            }
        }
        Ok(())
    }

    /// The nodes of MSH 4.1.
    fn read_node_blocks(&mut self, cursor: &mut Cursor) -> Parsed<()> {
        for _ in 0..count_blocks(cursor)? {
            let dimension = read_dimension(cursor)?;
            cursor.int("an entity's tag")?;
            let parameters = if cursor.int("0 or 1")? == 0 { 0 } else { dimension };
            let count = cursor.size("a number of nodes")?;
            cursor.reserve(&mut self.node_tags, count);
            cursor.reserve(&mut self.positions, count);
            for _ in 0..count {
                self.node_tags.push(cursor.size("a node's tag")?);
            }
            for _ in 0..count {
                self.positions.push(read_position(cursor)?);
                skip_reals(cursor, parameters)?;
                cursor.end_record()?;
            }
        }
        Ok(())
    }

    /// The elements of MSH 4.1.
    fn read_element_blocks(&mut self, cursor: &mut Cursor) -> Parsed<()> {
        for _ in 0..count_blocks(cursor)? {
            let (dimension, entity) = (read_dimension(cursor)?, cursor.int("an entity's tag")?);
            let batch = read_type(cursor, &mut self.batches)?;
            let count = cursor.size("a number of elements")?;
            if batch.kind.shape.dimension() != dimension {
                let elements = batch.kind.describe(count as usize);
                return Err(cursor.fault(format!("a block of dimension {dimension} holds {elements}")));
            }
            cursor.reserve(&mut batch.node_tags, count.saturating_mul(batch.kind.nodes() as u64));
            for _ in 0..count {
                let (tag, offset) = read_element_tag(cursor)?;
                batch.read_nodes(cursor, Element { tag, offset, entity })?;
            }
        }
        Ok(())
    }
}
