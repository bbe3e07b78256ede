//! From a case to cells, coefficients and loads. Nothing here needs a device.

mod bowl;
mod boxed;
mod cells;
mod draft;
mod emission;
mod guide;
mod meshed;
mod needs;
mod paint;
mod slabs;
mod sources;
mod sponge;
mod spread;
mod steepening;
mod target;

use fem_core::Point;
use fem_mpi::Team;

pub use bowl::stand_in;
pub use cells::Cells;
pub use draft::Draft;
pub use emission::{Emission, emissions, free_beam, phases};
pub use meshed::find_group;
pub use needs::{Brief, Needs};
pub use paint::Paint;
pub use slabs::layer_faces;
pub use sources::{loads, reverse};
pub use sponge::{LONGEST_MODE, THINNEST};
pub use spread::Shares;
pub use target::target;

use crate::case::{Case, Material};

/// Materials are numbered in the order of their names.
fn material_index(case: &Case, name: &str) -> u16 {
    case.materials.keys().position(|known| known == name).unwrap_or(0) as u16
}

fn material_of(case: &Case, index: u16) -> &Material {
    case.materials.values().nth(index.into()).expect("the index is that of a material")
}

/// How large a discretisation would be. Counts are real numbers, because an absurd case can overflow any integer.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub degree: usize,
    pub nodes_per_wavelength: f64,
    pub cells: f64,
    pub nodes: f64,
    /// About the operator's largest eigenvalue.
    pub eigenvalue: f64,
    /// What is left of it for leapfrog, which slows the fastest nodes of the box operator.
    pub slowed: Option<f64>,
    /// The order of the cells' shapes, unless the box operator is used.
    pub geometry_order: Option<usize>,
}

impl Size {
    /// About the share of it that a rank has, with its ghosts.
    pub fn share(&self, team: Team) -> f64 {
        (((self.cells / team.size() as f64).cbrt() + 1.0).powi(3) / self.cells).min(1.0)
    }

    /// In proportion to the time of a run. Low degrees do fewer sums at a node, but have more nodes on cell faces.
    fn cost(&self) -> f64 {
        self.nodes * self.eigenvalue.sqrt() * [1.5, 1.3, 1.1, 1.0, 1.0, 1.0, 1.03, 1.12][self.degree - 1]
    }
}

/// Where a source is.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub centre: Point,
    /// The unit vector along which it radiates.
    pub axis: Point,
    pub area: f64,
    pub material: u16,
}
