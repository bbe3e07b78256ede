//! Forms on every back end, and the solvers.

#[path = "../common/mod.rs"]
mod common;
mod faults;
mod scales;
mod solving;
mod sweeps;

use std::array::from_fn;
use std::sync::Arc;

use common::{devices, distance, skip};
use fastrand::Rng;
use fem_core::forms::{At, Exact, Form, Problem, Solver, Values};
use fem_core::solve::{Method, Preconditioner, Settings};
use fem_core::{
    Cartesian, CellValues, Cpu, Device, Error, Expr, Face, LinearMap, Operator, Precision, Reference, Space,
};
use meshes::generate;

const METHODS: [Method; 4] = [Method::Auto, Method::Cg, Method::Gmres { restart: 7 }, Method::Idr];
const PRECONDITIONERS: [Preconditioner; 3] =
    [Preconditioner::None, Preconditioner::Jacobi, Preconditioner::Chebyshev { degree: 3 }];

/// A graded box, or shuffled cells of that `order`, and the faces on the boundary.
fn space(order: usize, cells: [usize; 3], degree: usize) -> (Arc<Space>, Vec<Face>) {
    if order == 0 {
        let cube = Cartesian::new(cells.map(|n| (0..=n).map(|i| (i as f64 / n as f64).powf(1.3)).collect())).unwrap();
        let walls = (0..6).flat_map(|side| cube.side(side)).collect();
        return (Arc::new(Space::on_box(cube, degree).unwrap()), walls);
    }
    let bend = |[x, y, z]: [f64; 3]| [x + 0.1 * (3.0 * y).sin() * z, y + 0.2 * x * z, z + 0.1 * (2.0 * x + y).cos()];
    let mesh = generate::shuffled(&generate::mapped(cells, order, bend).unwrap(), 3);
    let walls = mesh.boundary_faces();
    (Arc::new(Space::on_mesh(mesh, degree).unwrap()), walls)
}
