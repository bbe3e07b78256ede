//! VTK's XML formats, with the numbers appended as raw bytes.
//!
//! Arguments that do not fit together give an error of the kind [`io::ErrorKind::InvalidInput`], before anything is
//! written. Data goes out in a few large writes, so a plain [`std::fs::File`] needs no buffer.

use std::io::{self, Write};

use bytemuck::cast_slice;
use fem_core::basis::{Lagrange, contract};
use fem_core::vector::unravel;
use fem_core::{Point, Space};
use rayon::prelude::*;

use crate::arrays::NodeOrder;

/// What the raw bytes follow.
const APPENDED: &str = "<AppendedData encoding=\"raw\">\n_";

/// A named array with one value for each point.
#[derive(Clone, Copy, Debug)]
pub struct Array<'a> {
    name: &'a str,
    type_name: &'static str,
    components: usize,
    count: usize,
    bytes: &'a [u8],
}

impl<'a> Array<'a> {
    /// The name may be any text without control characters.
    pub fn new<T: Scalar>(name: &'a str, values: &'a [T]) -> Self {
        Self { name, type_name: T::NAME, components: 1, count: values.len(), bytes: cast_slice(values) }
    }
}

/// A type of number that an [`Array`] can hold.
pub trait Scalar: bytemuck::NoUninit {
    /// What VTK calls it.
    const NAME: &'static str;
}

impl Scalar for f32 {
    const NAME: &'static str = "Float32";
}

impl Scalar for f64 {
    const NAME: &'static str = "Float64";
}

impl Scalar for u8 {
    const NAME: &'static str = "UInt8";
}

impl Scalar for u32 {
    const NAME: &'static str = "UInt32";
}

impl Scalar for i64 {
    const NAME: &'static str = "Int64";
}

/// Writes a `.vti` file: arrays on a regular grid of `shape` points, first axis fastest.
pub fn write_image(
    out: impl Write,
    origin: Point,
    spacing: Point,
    shape: [usize; 3],
    arrays: &[Array],
) -> io::Result<()> {
    let finite = origin.iter().chain(&spacing).all(|x| x.is_finite());
    require(finite, || format!("an image cannot have the origin {origin:?} and the spacing {spacing:?}"))?;
    let fits = shape.iter().all(|n| (1..=i32::MAX as usize).contains(n));
    require(fits, || format!("an image cannot have the shape {shape:?}"))?;
    check(arrays, shape.into_iter().fold(1, usize::saturating_mul))?;

    let extent = shape.map(|n| format!("0 {}", n - 1)).join(" ");
    // Rust prints the shortest digits that read back as the same number.
    let [origin, spacing] = [origin, spacing].map(|point| point.map(|x| format!("{x:?}")).join(" "));
    let dataset = format!(r#" WholeExtent="{extent}" Origin="{origin}" Spacing="{spacing}""#);
    write_file(out, "ImageData", &dataset, &format!(r#" Extent="{extent}""#), &[("PointData", arrays)])
}

/// Writes a `.vtu` file of Lagrange hexahedra.
///
/// `connectivity` holds `(degree + 1)^3` indices into `points` for each cell, first axis fastest. VTK takes a cell's
/// nodes to be evenly spaced in the reference cube.
pub fn write_lagrange(
    out: impl Write,
    degree: usize,
    points: &[Point],
    connectivity: &[u32],
    arrays: &[Array],
) -> io::Result<()> {
    const LAGRANGE_HEXAHEDRON: u8 = 72;
    let (each, entries) = (degree.saturating_add(1).saturating_pow(3), connectivity.len());
    let whole = degree > 0 && entries > 0 && entries % each == 0;
    require(whole, || format!("{entries} indices do not make whole cells of degree {degree}"))?;
    let last = connectivity.par_iter().max().map_or(0, |&last| last as usize);
    require(last < points.len(), || format!("a cell has point {last}, but there are {} points", points.len()))?;
    check(arrays, points.len())?;

    let (cells, order) = (entries / each, NodeOrder::Vtk.places(degree));
    let mut reordered = vec![0; entries];
    reordered.par_chunks_mut(each).zip(connectivity.par_chunks(each)).for_each(|(target, source)| {
        target.iter_mut().zip(&order).for_each(|(node, &q)| *node = source[q]);
    });
    let offsets: Vec<i64> = (1..=cells).map(|cell| (cell * each) as i64).collect();
    let types = vec![LAGRANGE_HEXAHEDRON; cells];
    let topology =
        [Array::new("connectivity", &reordered), Array::new("offsets", &offsets), Array::new("types", &types)];
    let geometry = [Array { components: 3, ..Array::new("Points", points.as_flattened()) }];
    let piece = format!(r#" NumberOfPoints="{}" NumberOfCells="{cells}""#, points.len());
    write_file(
        out,
        "UnstructuredGrid",
        "",
        &piece,
        &[("PointData", arrays), ("Points", &geometry), ("Cells", &topology)],
    )
}

/// Writes a `.vtu` file of fields on a space. Each has a name, and the nodal values of one component or more. ParaView
/// takes three as a vector.
pub fn write_space(out: impl Write, space: &Space, fields: &[(&str, &[Vec<f64>])]) -> io::Result<()> {
    for (name, components) in fields {
        let fits = !components.is_empty() && components.iter().all(|values| values.len() == space.nodes());
        require(fits, || format!("the field {name:?} needs components of {} values each", space.nodes()))?;
    }
    // Each node gives its number to the point that takes its place in an evenly spaced lattice.
    let (size, even) = (space.basis().size(), Lagrange::equispaced(space.degree()));
    let (shapes, mut connectivity, mut nodes) = (space.basis().lagrange.values(even.nodes()), Vec::new(), Vec::new());
    let mut points = vec![[0.0; 3]; space.nodes()];
    let mut values: Vec<Vec<f64>> = fields.iter().map(|field| vec![0.0; field.1.len() * space.nodes()]).collect();
    for cell in 0..space.cells() {
        space.cell_nodes(cell, &mut nodes);
        connectivity.extend(&nodes);
        for (q, &node) in nodes.iter().enumerate() {
            points[node as usize] = space.map(cell, unravel(q, [size; 3]).map(|i| even.nodes()[i])).0;
        }
        for ((_, components), values) in fields.iter().zip(&mut values) {
            for (c, component) in components.iter().enumerate() {
                let moved = contract([&shapes; 3], [size; 3], &space.cell_values(cell, component));
                nodes.iter().zip(moved).for_each(|(&node, value)| values[node as usize * components.len() + c] = value);
            }
        }
    }
    let arrays = fields.iter().zip(&values).map(|((name, components), values)| Array {
        components: components.len(),
        count: space.nodes(),
        ..Array::new(name, values)
    });
    write_lagrange(out, space.degree(), &points, &connectivity, &arrays.collect::<Vec<_>>())
}

/// Writes a `.pvtu` file: the `.vtu` files that are its pieces, as seen from its own folder. Of the arrays, which all
/// pieces must have, it takes only the names and types.
pub fn write_pieces(mut out: impl Write, files: &[String], arrays: &[Array]) -> io::Result<()> {
    let array = |array: &Array| format!("<PDataArray type=\"{}\" Name=\"{}\"/>\n", array.type_name, escape(array.name));
    let pieces: String = files.iter().map(|file| format!("<Piece Source=\"{}\"/>\n", escape(file))).collect();
    let (scalars, arrays) =
        (arrays.first().map_or("", |first| first.name), String::from_iter(arrays.iter().map(array)));
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, "<VTKFile type=\"PUnstructuredGrid\" version=\"2.2\">\n<PUnstructuredGrid GhostLevel=\"0\">")?;
    writeln!(out, "<PPointData Scalars=\"{}\">\n{arrays}</PPointData>", escape(scalars))?;
    writeln!(out, r#"<PPoints><PDataArray type="Float64" NumberOfComponents="3"/></PPoints>"#)?;
    writeln!(out, "{pieces}</PUnstructuredGrid>\n</VTKFile>")?;
    out.flush()
}

/// Writes a `.pvd` file: the files of a series, as seen from its own folder, and their times.
pub fn write_collection(mut out: impl Write, times: &[f64], files: &[String]) -> io::Result<()> {
    require(times.len() == files.len(), || format!("{} times do not fit {} files", times.len(), files.len()))?;
    let entry = |(time, file): (&f64, &String)| format!("<DataSet timestep=\"{time:e}\" file=\"{}\"/>\n", escape(file));
    let entries: String = times.iter().zip(files).map(entry).collect();
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, "<VTKFile type=\"Collection\" version=\"1.0\">\n<Collection>\n{entries}</Collection>\n</VTKFile>")?;
    out.flush()
}

/// Reads back the first array of a file that this module wrote, with the type that it was given.
pub fn first_array<T: Scalar + bytemuck::AnyBitPattern>(file: &[u8]) -> io::Result<Vec<T>> {
    let start = file.windows(APPENDED.len()).position(|bytes| bytes == APPENDED.as_bytes());
    let data = start.and_then(|start| file[start + APPENDED.len()..].split_first_chunk());
    let bytes = data.and_then(|(length, rest)| rest.get(..u64::from_ne_bytes(*length) as usize));
    let bytes = bytes.ok_or(io::ErrorKind::InvalidData)?;
    Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
}

/// Writes a data set of one piece. `dataset` and `piece` are those elements' attributes.
fn write_file(
    mut out: impl Write,
    kind: &str,
    dataset: &str,
    piece: &str,
    parts: &[(&str, &[Array])],
) -> io::Result<()> {
    let byte_order = if cfg!(target_endian = "little") { "LittleEndian" } else { "BigEndian" };
    let mut xml = Vec::new();
    writeln!(xml, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(xml, r#"<VTKFile type="{kind}" version="2.2" byte_order="{byte_order}" header_type="UInt64">"#)?;
    writeln!(xml, "<{kind}{dataset}>\n<Piece{piece}>")?;
    let mut offset = 0;
    for &(part, arrays) in parts {
        // Viewers colour by the array named as the scalars.
        match arrays.first().filter(|_| part == "PointData") {
            Some(first) => writeln!(xml, r#"<{part} Scalars="{}">"#, escape(first.name))?,
            None => writeln!(xml, "<{part}>")?,
        }
        for Array { name, type_name, components, bytes, .. } in arrays {
            write!(xml, r#"<DataArray type="{type_name}" Name="{}" "#, escape(name))?;
            writeln!(xml, r#"NumberOfComponents="{components}" format="appended" offset="{offset}"/>"#)?;
            offset += size_of::<u64>() + bytes.len();
        }
        writeln!(xml, "</{part}>")?;
    }
    write!(xml, "</Piece>\n</{kind}>\n{APPENDED}")?;
    out.write_all(&xml)?;
    for array in parts.iter().flat_map(|part| part.1) {
        out.write_all(&(array.bytes.len() as u64).to_ne_bytes())?;
        out.write_all(array.bytes)?;
    }
    out.write_all(b"\n</AppendedData>\n</VTKFile>\n")?;
    out.flush()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn check(arrays: &[Array], points: usize) -> io::Result<()> {
    for (i, &Array { name, count, .. }) in arrays.iter().enumerate() {
        require(count == points, || format!("array {name:?} has {count} values for {points} points"))?;
        require(!name.is_empty() && !name.contains(char::is_control), || format!("{name:?} cannot name an array"))?;
        require(arrays[..i].iter().all(|other| other.name != name), || format!("two arrays are named {name:?}"))?;
    }
    Ok(())
}

fn require(holds: bool, message: impl FnOnce() -> String) -> io::Result<()> {
    if holds { Ok(()) } else { Err(io::Error::new(io::ErrorKind::InvalidInput, message())) }
}
