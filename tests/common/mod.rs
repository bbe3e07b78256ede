//! What the tests share.
#![allow(dead_code)]

use std::io::Write;
use std::path::PathBuf;

use fem_core::{Cpu, Device, Group, Mesh, Point};

/// Says, past the test runner's capture, that a check could not run.
#[allow(clippy::explicit_write, reason = "`eprintln!` is captured")]
pub fn skip(need: impl std::fmt::Display) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    writeln!(std::io::stderr(), "skipped: {test} needs {need}").unwrap();
}

/// The path in an environment variable, or a note that the test is skipped.
pub fn path_from(variable: &str, need: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).or_else(|| {
        skip(format!("{need} in {variable}"));
        None
    })
}

/// The CPU, and a GPU if one works.
pub fn devices() -> Vec<Box<dyn Device>> {
    match fem_gpu::Gpu::open(0) {
        Ok(gpu) => vec![Box::new(Cpu), Box::new(gpu)],
        Err(error) => {
            skip(format!("a GPU for its second half: {error}"));
            vec![Box::new(Cpu)]
        }
    }
}

/// The largest difference between two lists, over the largest magnitude in the second. Infinite if either has a NaN.
pub fn distance(values: &[f64], wanted: &[f64]) -> f64 {
    assert_eq!(values.len(), wanted.len());
    let largest = |all: f64, x: f64| if x.is_nan() { f64::INFINITY } else { all.max(x.abs()) };
    values.iter().zip(wanted).map(|(a, b)| a - b).fold(0.0, largest) / wanted.iter().copied().fold(0.0, largest)
}

/// A path in the folder of shared data, or a note that the test is skipped.
pub fn shared(path: &str) -> Option<PathBuf> {
    path_from("SONOFEM_SHARED", "the folder of shared data").map(|folder| folder.join(path))
}

/// The mesh with a volume group of the cells whose centres pass a test.
pub fn with_volume(mesh: &Mesh, name: &str, holds: impl Fn(Point) -> bool) -> Mesh {
    let cells = (0..mesh.cells() as u32).filter(|&cell| holds(mesh.position(cell as usize, [0.5; 3]))).collect();
    let group = Group { name: name.into(), tag: 1, dimension: 3, cells, faces: Vec::new() };
    let points = (0..mesh.cells()).flat_map(|cell| mesh.cell_points(cell).to_vec()).collect();
    Mesh::new(mesh.order(), mesh.corners().to_vec(), points, [mesh.groups(), &[group]].concat()).unwrap()
}

/// An element of a Gmsh file: its type, its physical tag and its nodes.
pub type Element = (usize, usize, Vec<Point>);

/// The text of an MSH 2.2 file. Elements share the nodes whose positions are exactly equal.
pub fn msh(elements: &[Element]) -> String {
    let (mut nodes, mut rows) = (Vec::<Point>::new(), String::new());
    for (number, (kind, group, points)) in (1..).zip(elements) {
        rows += &format!("{number} {kind} 2 {group} {group}");
        for point in points {
            nodes.extend((!nodes.contains(point)).then_some(point));
            rows += &format!(" {}", 1 + nodes.iter().position(|known| known == point).unwrap());
        }
        rows += "\n";
    }
    let listed: String = (1..).zip(&nodes).map(|(tag, [x, y, z])| format!("{tag} {x} {y} {z}\n")).collect();
    let header = "$MeshFormat\n2.2 0 8\n$EndMeshFormat";
    let (nodes, elements) = (nodes.len(), elements.len());
    format!("{header}\n$Nodes\n{nodes}\n{listed}$EndNodes\n$Elements\n{elements}\n{rows}$EndElements\n")
}

/// A square tube 1 mm wide along z, of cells that are curved inside it, reordered and turned.
pub fn curved_tube(length: f64, cells: usize) -> Mesh {
    let bend = |[x, y, z]: Point| {
        let (swell, wave) = (|s: f64| 4.0 * s * (1.0 - s), (9.0 * z).sin());
        [
            1e-3 * (x + 0.08 * swell(x) * wave),
            1e-3 * (y - 0.08 * swell(y) * x),
            length * z + 3e-4 * swell(z) * (x - y * y),
        ]
    };
    meshes::generate::shuffled(&meshes::generate::mapped([2, 2, cells], 2, bend).unwrap(), 1)
}
