//! The body-fitted mesh of a bowl, as a domain.

use std::borrow::Cow;
use std::f64::consts::TAU;

use fem_core::{Cpu, Device, Group, Mesh};
use meshes::generate::{self, BOWL_SURFACES, Bowl, Limits};

use super::draft::cheapest;
use super::needs::{EIGENVALUE, wavenumber};
use super::{Needs, Size};
use crate::Result;
use crate::case::{Boundary, Case, Domain, Source, SourceKind};

/// Cells of this order follow the cap closely, and a GPU need not store their metric.
const ORDER: usize = 2;
/// What the set-up holds for each cell before it knows the size of the run, in bytes.
const BYTES: f64 = 2500.0;
/// How much longer the cells of the far end's layer are than those before it. The wall behind them would otherwise
/// limit the step.
const STRETCH: f64 = 1.4;

/// How a mesh that follows the harmonics resolves them.
#[derive(Clone, Copy)]
pub struct Graded {
    /// The cells in a wavelength where the harmonics are strongest.
    pub cells_per_wavelength: f64,
    /// The share of them that a layer needs, for each of a cell's axes that it may lie across.
    pub shares: [f64; 3],
}

/// The mesh, unless it is too large to hold.
pub fn mesh(case: &Case, bowl: Bowl, limits: Limits) -> Result<Mesh> {
    let (cells, free) = (bowl.cells_within(limits), Cpu.free_memory()? as f64);
    if cells.is_nan() || cells * BYTES > free {
        let message = format!("the mesh is too large: {cells:.2e} cells, and {:.1} GB of memory are free", free / 1e9);
        return Err(case.fault("domain.bowl.cell_size", message));
    }
    generate::bowl_within(bowl, limits, ORDER).map_err(|error| case.fault("domain.bowl", error))
}

/// The mesh graded as a box would be, to follow the harmonics. That takes a beam that comes from the cap alone, and
/// that nothing turns aside. Whoever gives only a degree has chosen the mesh too.
pub fn graded(case: &Case, bowl: Bowl, needs: &Needs) -> Result<Option<(Mesh, Graded)>> {
    let is_free = case.sources.iter().all(is_on_cap)
        && case.medium.regions.is_empty()
        && case.boundaries.values().all(|&condition| condition == Boundary::Absorbing);
    let given = case.solver.nodes_per_wavelength;
    if needs.steepening == 0.0 || !is_free || case.solver.degree.is_some() && given.is_none() {
        return Ok(None);
    }
    // Only the ratios of the degrees' costs count, so this is the size of a cube of one wavelength.
    let size = |degree: usize| {
        let nodes_per_wavelength = given.unwrap_or_else(|| needs.nodes_per_wavelength(degree));
        let along = nodes_per_wavelength / degree as f64;
        let (cells, nodes, eigenvalue) =
            (along.powi(3), nodes_per_wavelength.powi(3), EIGENVALUE[degree - 1] * along * along);
        Size { degree, nodes_per_wavelength, cells, nodes, eigenvalue, slowed: None, geometry_order: Some(ORDER) }
    };
    let Size { degree, nodes_per_wavelength, .. } = cheapest(case, needs, size, |&size| size);
    let (cells_per_wavelength, least) =
        (nodes_per_wavelength / degree as f64, needs.least_share(degree, nodes_per_wavelength));
    let share = |axis, x| needs.share_at(axis, x).max(least);
    let finest = TAU / wavenumber(&case.materials[&case.medium.background], needs.frequency) / cells_per_wavelength;
    let limits = Limits { along: &|z| finest / share(2, z), across: &|x| finest / share(0, x) };
    let (side, end) = (share(0, bowl.radius), (share(2, bowl.depth) / STRETCH).max(least));
    // The field does not change around the axis, so there the cells need only follow the cap: 15 degrees each do.
    let cell_size = bowl.cell_size.min(bowl.radius / 3.0);
    let bowl = Bowl { cell_size, focal_cell_size: bowl.focal_cell_size.map(|size| size.min(cell_size)), ..bowl };
    Ok(Some((mesh(case, bowl, limits)?, Graded { cells_per_wavelength, shares: [side, side, end] })))
}

fn is_on_cap(source: &Source) -> bool {
    matches!(&source.kind, SourceKind::Boundary { boundary } if [BOWL_SURFACES[0], "1"].contains(&&**boundary))
}

/// Whether a surface is rigid unless the case says otherwise: a bowl's baffle and its planes of symmetry are.
pub fn is_rigid(case: &Case, surface: &Group) -> bool {
    matches!(case.domain, Domain::Bowl(_)) && ["baffle", "symmetry"].contains(&surface.name.as_str())
}

/// The case with a whole bowl of monopoles for each source on the cap. That has nearly the same beam, which is known
/// beforehand, so it stands in where the resolution and the layers are chosen.
pub fn stand_in(case: &Case) -> Cow<'_, Case> {
    let Domain::Bowl(bowl) = case.domain else { return Cow::Borrowed(case) };
    let mut case = case.clone();
    for source in case.sources.iter_mut().filter(|source| is_on_cap(source)) {
        source.kind = Source::bowl([0.0; 3], [0.0, 0.0, 1.0], bowl.diameter, bowl.curvature_radius).kind;
    }
    Cow::Owned(case)
}
