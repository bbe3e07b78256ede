//! What to simulate: plain data in SI units, read from a case file or built in Rust with the same names.
//!
//! ```
//! use sonofem::case::{Axis, Case, Domain, Material, Region, Source};
//!
//! let case = Case::new(Domain::cuboid([-0.016, -0.016, 0.0], [0.016, 0.016, 0.045]), "water")
//!     .material("water", Material::new(1500.0, 1000.0))
//!     .material("bone", Material::new(2800.0, 1850.0).attenuation(46.0, 500e3, 1.0))
//!     .region(Region::slab("bone", Axis::Z, 0.012, 0.015))
//!     .source(Source::bowl([0.0; 3], [0.0, 0.0, 1.0], 0.03, 0.03).frequency(500e3).pressure(60e3));
//! case.validate()?;
//! # Ok::<(), sonofem::Error>(())
//! ```

// A key of the file is a field of one of these types. Its `deserialize_with` says which units it takes, and
// `validate.rs` holds its limits.
mod annular;
mod array;
mod domain;
mod file;
mod heating;
mod hologram;
mod medium;
mod origin;
mod outputs;
mod perfusion;
mod region;
mod scan;
mod solver;
mod source;
mod source_table;
mod table;
mod text;
mod tissue;
mod units;
mod validate;
mod value;
mod waveform;

use std::collections::BTreeMap;
use std::fmt::Display;

use fem_core::Point;
use serde::{Deserialize, Serialize};

pub use annular::Annular;
pub use array::{Array, Phasing};
pub(crate) use array::{Element, Outline, turn};
pub use domain::{BOX_FACES, Boundary, Domain};
pub use heating::Heating;
pub(crate) use hologram::Plane;
pub use hologram::{Hologram, PhaseConvention};
pub use medium::{Attenuation, Material, Medium};
pub(crate) use origin::suggest;
pub use outputs::{Grid, Outputs, Probe, Snapshots};
pub use perfusion::Perfusion;
pub use region::{Axis, Extent, GroupId, Region, Slab, Sphere};
pub use scan::{AttenuationMap, Ct, Labels, Mapping, MappingTable, Maps, Scan};
pub use solver::{Equation, Precision, Scheme, Solver};
pub use source::{Drive, Source, SourceKind};
pub use table::Table;
pub use tissue::Tissue;
pub use waveform::Waveform;

use crate::Error;

/// One simulation. It serialises in the layout of a case file, with SI numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// The region of interest.
    pub domain: Domain,
    /// The materials, by name.
    pub materials: BTreeMap<String, Material>,
    /// Where each material lies.
    pub medium: Medium,
    /// What radiates.
    #[serde(default)]
    pub sources: Vec<Source>,
    /// Conditions on faces of the box or surface groups of the mesh, by name. All others absorb.
    #[serde(default, deserialize_with = "value::words")]
    pub boundaries: BTreeMap<String, Boundary>,
    /// Numerical choices that are not left to the solver.
    #[serde(default)]
    pub solver: Solver,
    /// When the sound is on, if its heat is wanted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heating: Option<Heating>,
    /// What to record.
    #[serde(default)]
    pub outputs: Outputs,
    #[serde(skip)]
    origin: origin::Origin,
}

impl Case {
    /// A domain filled with the material named `background`. That material and a source are still to be added.
    pub fn new(domain: Domain, background: impl Into<String>) -> Self {
        Self {
            domain,
            materials: BTreeMap::new(),
            medium: Medium { background: background.into(), regions: Vec::new() },
            sources: Vec::new(),
            boundaries: BTreeMap::new(),
            solver: Solver::default(),
            heating: None,
            outputs: Outputs::default(),
            origin: origin::Origin::default(),
        }
    }

    /// Defines a material, or replaces the one of that name.
    pub fn material(mut self, name: impl Into<String>, material: Material) -> Self {
        self.materials.insert(name.into(), material);
        self
    }

    /// Lays a region on top of the earlier ones.
    pub fn region(mut self, region: Region) -> Self {
        self.medium.regions.push(region);
        self
    }

    /// Adds a source.
    pub fn source(mut self, source: Source) -> Self {
        self.sources.push(source);
        self
    }

    /// A copy with other sources, which no line of its text gave.
    pub(crate) fn with_sources(&self, sources: Vec<Source>) -> Self {
        Self { sources, origin: self.origin.without("sources"), ..self.clone() }
    }

    /// Sets the condition on a face of the box or a surface group of the mesh.
    pub fn boundary(mut self, name: impl Into<String>, condition: Boundary) -> Self {
        self.boundaries.insert(name.into(), condition);
        self
    }

    /// Replaces the numerical choices.
    pub fn solver(self, solver: Solver) -> Self {
        Self { solver, ..self }
    }

    /// Follows the sound with the heat that it leaves.
    pub fn heating(self, heating: Heating) -> Self {
        Self { heating: Some(heating), ..self }
    }

    /// Sets how many harmonics are recorded, counting the fundamental.
    pub fn harmonics(mut self, harmonics: usize) -> Self {
        self.outputs.harmonics = harmonics;
        self
    }

    /// Sets whether the field is also written on the mesh's own nodes.
    pub fn vtu(mut self, vtu: bool) -> Self {
        self.outputs.vtu = vtu;
        self
    }

    /// Adds an output grid.
    pub fn grid(mut self, grid: Grid) -> Self {
        self.outputs.grids.push(grid);
        self
    }

    /// Adds a point whose pressure is recorded at every step.
    pub fn probe(mut self, name: impl Into<String>, position: Point) -> Self {
        self.outputs.probes.push(Probe { name: name.into(), position });
        self
    }

    /// The equation asked for. By default it is Westervelt's if a material has `beta` or `b_over_a`.
    pub fn equation(&self) -> Equation {
        let nonlinear = self.materials.values().any(Material::states_nonlinearity);
        self.solver.equation.unwrap_or(if nonlinear { Equation::Westervelt } else { Equation::Linear })
    }

    /// The share of the time for which the sources are on, which turns Isppa into Ispta.
    pub fn duty_cycle(&self) -> f64 {
        self.heating.as_ref().map_or(self.outputs.duty_cycle, |heating| heating.duty_cycle)
    }

    /// An input error about a dotted `key`, such as `sources.0.boundary`.
    ///
    /// If the case was read from text, the error shows the line or override that gave the key or its nearest parent.
    pub fn fault(&self, key: &str, message: impl Display) -> Error {
        self.origin.fault(key, message)
    }
}
