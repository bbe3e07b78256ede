//! The heat run on a mesh: the acoustic cells, with more around them if heat has the time to get there, and a lower
//! degree if it has the time to smooth its source.

use std::collections::BTreeSet;
use std::sync::Arc;

use fem_core::basis::contract;
use fem_core::space::Layout;
use fem_core::{CellValues, Face, Space};
use fem_mpi::Share;
use rayon::prelude::*;

use super::body::{Body, Thermal};
use crate::Result;
use crate::case::Heating;
use crate::setup::THINNEST;

/// The share of the acoustic degree that is enough once heat has spread for [`SPREAD`] wavelengths in a burst.
const SHARE: f64 = 0.7;
const SPREAD: f64 = 1.0 / 6.0;

/// How far the layers reach, in roots of the diffusivity times the time. About `exp(-REACH^2)` comes back from there.
const REACH: f64 = 2.5;

/// The number of a mesh's cells without its layers.
pub fn own_cells(space: &Space) -> usize {
    (0..space.cells()).take_while(|&cell| !space.is_margin(cell)).count()
}

/// The heat run's space, and its open faces that have no layer. The `body` gets the materials of its cells.
pub fn space(body: &mut Body, heating: &Heating) -> Result<(Arc<Space>, Vec<Face>)> {
    let Body { case, cells, .. } = *body;
    let acoustic = &cells.space;
    let Layout::General { mesh: inner, .. } = acoustic.layout() else { return Ok((acoustic.clone(), Vec::new())) };
    let slowest = case.materials.values().map(|material| material.sound_speed).fold(f64::INFINITY, f64::min);
    let wavelength = slowest / case.sources.iter().map(|source| source.frequency).fold(f64::INFINITY, f64::min);
    // The highest temperature has a crease between two targets.
    let [slow, fast] = body.range(Thermal::diffusivity);
    let is_smooth = slow * heating.on >= (SPREAD * wavelength).powi(2) && heating.aims() == 1;
    let degree = if is_smooth { (SHARE * acoustic.degree() as f64).ceil() as usize } else { acoustic.degree() };

    let driven = BTreeSet::from_iter(cells.driven.concat());
    let is_bare = |face: &Face| !acoustic.is_margin(face.cell as usize) && !driven.contains(face);
    let mut open: Vec<Face> = cells.walls.absorbing.iter().copied().filter(is_bare).collect();
    let (mut mesh, mut outsides) = (inner.clone(), BTreeSet::from_iter(cells.outsides.iter().copied()));
    let mut materials = Vec::from_iter((0..acoustic.cells()).map(|cell| cells.materials.at(acoustic, cell)));
    // Each layer is one cell as thick as all before it, since the temperature grows smoother with the distance.
    let mut depth = THINNEST * wavelength;
    while depth < REACH * (fast * heating.duration()).sqrt() && !outsides.is_empty() {
        let wanted = |face| (face, if outsides.contains(&face) { depth } else { 0.0 });
        let layers = meshes::layers::extrude(&mesh, &Vec::from_iter(mesh.boundary_faces().into_iter().map(wanted)))?;
        layers.blocks.iter().for_each(|block| materials.push(materials[block.cell]));
        outsides = layers.boundary.iter().filter(|(_, origin)| origin.is_none()).map(|&(face, _)| face).collect();
        open.extend(layers.bare);
        (mesh, depth) = (layers.mesh, 2.0 * depth);
    }
    if degree == acoustic.degree() && Arc::ptr_eq(&mesh, inner) {
        return Ok((acoustic.clone(), open));
    }
    body.materials = CellValues::Each(materials).map(|material| material);
    Ok((Arc::new(Space::on_mesh(mesh, degree)?.with_margin(own_cells(acoustic))), open))
}

/// Projects nodal values onto another space, in the first cells, which the two have `shared`. It keeps their integral.
pub fn project(values: &[f64], from: &Space, onto: &Share, shared: usize) -> Vec<f64> {
    let (mut sums, onto) = (onto.sums(), onto.space());
    let (rule, tests) = (&from.basis().rule, &onto.basis().lagrange);
    let weighted = |i| rule.points.iter().zip(&rule.weights).map(move |(&x, weight)| weight * tests.evaluate(i, x).0);
    let matrix: Vec<f64> = (0..onto.basis().size()).flat_map(weighted).collect();
    let moments = |cell: usize| {
        let terms = from.cell_values(cell, values).into_iter().zip(from.jacobians(cell, &rule.points));
        let scaled: Vec<f64> = terms.map(|(value, jacobian)| value * jacobian.determinant()).collect();
        contract([&matrix[..]; 3], [rule.points.len(); 3], &scaled)
    };
    let (cells, mut keys) = (from.claimed(), Vec::new());
    for cells in cells[..cells.partition_point(|cell| cell[1] < shared)].chunks(4096) {
        let batch: Vec<Vec<f64>> = cells.par_iter().map(|cell| moments(cell[0])).collect();
        for (cell, moments) in cells.iter().zip(batch) {
            onto.whole().cell_nodes(cell[1], &mut keys);
            keys.iter().zip(moments).for_each(|(&key, moment)| sums.add(key as usize, moment));
        }
    }
    let mut sums = sums.finish();
    sums.par_iter_mut().zip(onto.mass(|_| 1.0)).for_each(|(sum, mass)| *sum /= mass);
    sums
}
