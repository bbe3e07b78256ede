//! What a run gives, and the files that hold it.

mod folder;
mod heat;
mod inputs;
mod metrics;
mod phases;
mod save;
mod series;
mod voxels;

use std::sync::Arc;

use fem_core::Point;
use fem_core::space::Lattice;
use fem_mpi::{Team, Traffic};
use serde::{Deserialize, Serialize};

pub use self::folder::check_folder;
pub(crate) use self::folder::{link, staging_for};
pub(crate) use self::inputs::check_inputs;
pub use self::metrics::{
    BoneBeyond, FocalRegion, FocalSize, FreeWater, Incidence, MechanicalIndex, Metrics, Target, Tissue,
};
pub use self::phases::{ElementDrive, Phases};
pub use self::series::Series;
pub use self::voxels::ScanField;
use crate::case::{Case, Precision, Scheme};
use crate::checkpoint::Checkpoints;
pub use crate::heat::{Exposure, HeatFields, HeatOutcome, HeatSummary, HeatedFocus, Temperatures};
use crate::measure::Figures;
use crate::picture::in_unit;

/// The version of the result files' layout.
pub const FORMAT_VERSION: u32 = 1;

/// The results of a run, in SI units.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The headline numbers.
    pub summary: Summary,
    /// The case's grids, or one named `field` over the whole domain if it has none.
    pub grids: Vec<GridField>,
    /// The field on the mesh's own nodes, if the case asks for it.
    pub mesh: Option<MeshField>,
    /// The field on the voxels of the case's first scan, if it has one.
    pub scan: Option<ScanField>,
    /// The case's probes.
    pub probes: Vec<Trace>,
    /// The snapshots of the grids that ask for them.
    pub snapshots: Vec<Series>,
    /// How each array and annular array was driven.
    pub phases: Vec<Phases>,
    /// After heating, the temperature and the dose anywhere.
    pub temperatures: Option<Temperatures>,
    pub(crate) figures: Figures,
    pub(crate) team: Team,
    pub(crate) checkpoints: Option<Arc<Checkpoints>>,
}

/// What `summary.json` holds.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// See [`FORMAT_VERSION`].
    pub format_version: u32,
    /// `cpu` or `gpu`.
    pub device: String,
    /// The GPU's model, or the CPU's instruction set and threads.
    pub hardware: String,
    /// The precision of the steps.
    pub precision: Precision,
    /// The time scheme.
    pub scheme: Scheme,
    /// The polynomial degree.
    pub degree: usize,
    /// The number of cells.
    pub cells: usize,
    /// The number of nodes, each once, with those of the absorbing layers.
    pub nodes: usize,
    /// The number of steps.
    pub steps: usize,
    /// Their length.
    pub time_step: f64,
    /// The number of processes.
    pub ranks: usize,
    /// What passed between them, if they were several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halo: Option<Halo>,
    /// The step at which the run was taken up again; 0 if it is fresh.
    pub resumed_at: usize,
    /// Where the time went.
    pub seconds: Seconds,
    /// What the user should know about the result.
    pub warnings: Vec<String>,
    /// The largest amplitude in the tissue that the first source aims at, behind any bone.
    pub focus: Spot,
    /// The largest amplitude anywhere in the domain.
    pub peak: Spot,
    /// The numbers by which an exposure is reported. In the file they are keys of the summary itself.
    #[serde(flatten)]
    pub metrics: Metrics,
    /// What heating did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heating: Option<HeatSummary>,
    /// The case, with every default filled in.
    pub case: Case,
}

/// Wall-clock times.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Seconds {
    /// Before the first step.
    pub setup: f64,
    /// The steps, and what is recorded during them.
    pub stepping: f64,
    /// After the last step, with any heating.
    pub output: f64,
    /// Their sum.
    pub total: f64,
}

/// The most that one step's halo exchanges took on any rank.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Halo {
    /// Their number.
    pub exchanges: f64,
    /// The bytes sent.
    pub bytes: f64,
    /// The time spent on packing, waiting and unpacking.
    pub seconds: f64,
}

impl Halo {
    /// For the steps between two readings.
    pub(crate) fn between(team: Team, [before, after]: [Traffic; 2], steps: usize) -> Option<Self> {
        let most = |part: fn(Traffic) -> f64| team.max(part(after) - part(before)) / steps.max(1) as f64;
        let (exchanges, bytes) = (most(|traffic| traffic.exchanges as f64), most(|traffic| traffic.bytes as f64));
        (team.size() > 1).then_some(Self { exchanges, bytes, seconds: most(|traffic| traffic.seconds) })
    }
}

/// An amplitude, and where it occurs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Spot {
    /// In Pa.
    pub pressure: f64,
    /// In m.
    pub position: Point,
}

/// The field at some points. Each list has a value for each point.
#[derive(Clone, Debug, Default)]
pub struct Fields {
    /// For each harmonic, from the fundamental up, its amplitude.
    pub amplitudes: Vec<Vec<f64>>,
    /// For each harmonic, its phase: the pressure is the sum of `amplitude sin(n omega t + phase)`.
    pub phases: Vec<Vec<f64>>,
    /// The highest pressure.
    pub peak_positive: Vec<f64>,
    /// How far the pressure falls below zero, as a positive number.
    pub peak_negative: Vec<f64>,
    /// The mean of `p^2 / (rho c)`, in W/m^2. For a burst, that of a sine wave of its amplitude.
    pub intensity: Vec<f64>,
    /// What heating did.
    pub heat: Option<HeatFields>,
    /// Whether the point is in the domain. Where it is not, the other lists hold zeros.
    pub inside: Vec<bool>,
}

/// The field on a grid.
#[derive(Clone, Debug)]
pub struct GridField {
    /// The grid's name.
    pub name: String,
    /// Its points.
    pub lattice: Lattice,
    /// The field there.
    pub fields: Fields,
}

/// The field on Lagrange hexahedra whose nodes are evenly spaced.
#[derive(Clone, Debug)]
pub struct MeshField {
    /// The cells' degree.
    pub degree: usize,
    /// The nodes.
    pub points: Vec<Point>,
    /// The `(degree + 1)^3` nodes of each cell, first axis fastest.
    pub connectivity: Vec<u32>,
    /// The field at the nodes.
    pub fields: Fields,
}

/// The pressure at a probe.
#[derive(Clone, Debug)]
pub struct Trace {
    /// The probe's name.
    pub name: String,
    /// At time zero, and after each step.
    pub pressure: Vec<f64>,
}

impl Fields {
    /// Each list of numbers, with its name in a file.
    pub fn arrays(&self) -> Vec<(String, &Vec<f64>)> {
        let mut named = Vec::new();
        for (index, (amplitude, phase)) in self.amplitudes.iter().zip(&self.phases).enumerate() {
            let suffix = if index == 0 { String::new() } else { format!("_{}", index + 1) };
            named.extend([(format!("amplitude{suffix}"), amplitude), (format!("phase{suffix}"), phase)]);
        }
        let others = [
            ("peak_positive", &self.peak_positive),
            ("peak_negative", &self.peak_negative),
            ("intensity", &self.intensity),
        ];
        let heat = self.heat.iter().flat_map(HeatFields::arrays);
        named.extend(others.into_iter().chain(heat).map(|(name, values)| (name.to_owned(), values)));
        named
    }
}

impl Outcome {
    /// The grid with the given name.
    pub fn grid(&self, name: &str) -> Option<&GridField> {
        self.grids.iter().find(|grid| grid.name == name)
    }
}

impl std::fmt::Display for Spot {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (unit, value) = in_unit(self.pressure);
        let decimals = (3.0 - value.max(1e-9).log10().floor()).max(0.0) as usize;
        write!(f, "{value:.decimals$} {unit} at {}", Millimetres(self.position))
    }
}

/// Displays a position.
pub(crate) struct Millimetres(pub Point);

impl std::fmt::Display for Millimetres {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        // Adding zero turns a negative zero into a plain one.
        let [x, y, z] = self.0.map(|x| (x * 1e5).round() / 100.0 + 0.0);
        write!(f, "({x:.2}, {y:.2}, {z:.2}) mm")
    }
}
