//! What several test files use.
#![allow(dead_code, reason = "each test file uses only some of these")]

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use fem_core::basis::Rule;
use fem_core::vector::{norm, unravel};
use fem_core::{Group, Mesh};
use meshes::gmsh::{Import, read};

/// Passes on what a test needs from outside, and says so past the capture of output if it is missing.
fn need<T>(found: Option<T>, what: &str) -> Option<T> {
    if found.is_none() {
        std::io::stderr().write_all(format!("skipped: needs {what}\n").as_bytes()).unwrap();
    }
    found
}

/// A path in the folder of shared data.
pub fn shared(path: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("SONOFEM_SHARED");
    need(folder.map(|folder| Path::new(&folder).join(path)), "SONOFEM_SHARED, the folder of shared data")
}

pub fn python() -> Option<Command> {
    need(std::env::var_os("SONOFEM_PYTHON").map(Command::new), "SONOFEM_PYTHON, a Python with vtk")
}

pub fn has_gmsh() -> bool {
    need(Command::new("gmsh").arg("-version").output().ok(), "the gmsh program").is_some()
}

/// Reads bytes as a file of the given name.
pub fn read_as(name: &str, bytes: impl AsRef<[u8]>) -> meshes::Result<Import> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    read(folder.path().join(name))
}

pub fn read_bytes(bytes: impl AsRef<[u8]>) -> meshes::Result<Import> {
    read_as("sample.msh", bytes)
}

/// Checks that the input was blamed, in a message with all the given words.
#[track_caller]
pub fn assert_refused(result: meshes::Result<Import>, words: &[&str]) {
    let error = result.map(|import| import.mesh.cells()).unwrap_err();
    assert!(error.is_input() && words.iter().all(|word| error.to_string().contains(word)), "{words:?}: {error}");
}

#[track_caller]
pub fn assert_close(value: f64, exact: f64, tolerance: f64) {
    assert!((value - exact).abs() <= tolerance * exact.abs(), "{value} is not {exact}");
}

/// The area or volume of a group.
pub fn measure(mesh: &Mesh, group: &Group) -> f64 {
    let Rule { points, weights } = Rule::gauss(12);
    let volume = |&cell: &u32| -> f64 {
        let weight = |q| unravel(q, [12; 3]).map(|i| weights[i]).iter().product::<f64>();
        mesh.jacobians(cell as usize, &points).iter().enumerate().map(|(q, j)| weight(q) * j.determinant()).sum()
    };
    let mut sum: f64 = group.cells.iter().map(volume).sum();
    for face in &group.faces {
        for [i, j] in (0..144).map(|q| [q % 12, q / 12]) {
            let mut xi = [f64::from(face.side % 2), points[i], points[j]];
            xi.rotate_right(face.axis());
            sum += weights[i] * weights[j] * norm(mesh.map(face.cell as usize, xi).1.cofactors()[face.axis()]);
        }
    }
    sum
}

/// The area or volume of the group with this name.
pub fn measure_of(mesh: &Mesh, name: &str) -> f64 {
    measure(mesh, mesh.groups().iter().find(|group| group.name == name).expect(name))
}

/// Checks that vertices are numbered without gaps, and that a number stands for one position and the reverse.
pub fn assert_connected(mesh: &Mesh) {
    let mut positions = vec![None; *mesh.corners().iter().flatten().max().unwrap() as usize + 1];
    let same = |a, b| norm(fem_core::vector::sub(a, b)) < 1e-12;
    for (cell, corners) in mesh.corners().iter().enumerate() {
        for (&vertex, point) in corners.iter().zip(mesh.corner_points(cell)) {
            assert!(same(*positions[vertex as usize].get_or_insert(point), point));
        }
    }
    let positions: Vec<_> = positions.into_iter().map(Option::unwrap).collect();
    assert!(positions.iter().enumerate().all(|(i, &a)| positions[..i].iter().all(|&b| !same(a, b))));
}
