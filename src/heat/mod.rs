//! Pennes' bioheat equation: from the power that sound leaves in tissue to its temperature and dose.
//!
//! The power is projected onto the heat run's own space: on a box it has other cells, and on a mesh a lower degree.

mod body;
mod cut;
mod deposit;
mod dose;
mod lower;
mod march;
mod pennes;
mod result;
mod survey;

use std::sync::Arc;
use std::time::Instant;

use fem_core::space::FaceNode;
use fem_core::vector::dot;
use fem_core::{Cartesian, Face, Point, Precision, Space};
use fem_mpi::Share;
use rayon::prelude::*;

use self::body::{Body, Thermal};
use self::cut::{DEGREE, Prediction, TOLERANCE};
use self::deposit::Deposit;
pub use self::lower::own_cells;
use self::march::March;
use self::pennes::Pennes;
pub use self::result::{Exposure, HeatFields, HeatOutcome, HeatSummary, HeatedFocus, Temperatures};
use crate::case::{Case, Heating};
use crate::device::{Machine, free_on_host};
use crate::outcome::Millimetres;
use crate::setup::Cells;
use crate::stop::Stop;
use crate::{Progress, Result};

/// Where the model ends, in K.
const BOILING: f64 = Heating::ZERO_CELSIUS + 100.0;
/// A box may always have this many nodes, and otherwise a third of those of the acoustic run.
const FEW_NODES: f64 = 4e6;
/// To stay within that, the cells may miss the temperature by up to this share of its peak. Beyond it they have more.
const LOOSEST: f64 = 0.01;
/// From this many bursts on, what one adds is too small a share of the sums for single precision.
const MANY_BURSTS: usize = 1000;

/// The heat that the sound leaves while it is on, in W/m^3.
pub enum Power {
    Box(Box<Deposit>),
    /// At the nodes of a rank's share of a mesh.
    Mesh(Arc<Space>, Vec<f64>),
}

impl Power {
    /// From its values at the nodes of an acoustic run. Where cells of different materials share a node, `share` gives
    /// the power in one of those cells over that at the node.
    pub fn new(cells: &Cells, nodal: Vec<f64>, share: impl Fn(usize, usize) -> f64 + Sync) -> Result<Self> {
        match cells.is_box {
            true => Deposit::new(cells, |cell, node| share(cell, node) * nodal[node]).map(Box::new).map(Self::Box),
            false => Ok(Self::Mesh(cells.share.space().clone(), nodal)),
        }
    }

    /// At this rank's nodes of the heat run's space, which on a mesh has the cells of the `acoustic` one.
    fn on(&self, acoustic: &Share, share: &Share) -> Vec<f64> {
        match self {
            Self::Box(deposit) => deposit.project(share),
            Self::Mesh(from, nodal) => {
                // Sources in other places get other layers around the mesh.
                let whole = from.whole();
                let shared = if Arc::ptr_eq(from, acoustic.space()) { whole.cells() } else { own_cells(whole) };
                lower::project(nodal, from, share, shared)
            }
        }
    }
}

/// What a heat run needs of the acoustic one.
pub struct Heater<'a> {
    pub case: &'a Case,
    pub heating: &'a Heating,
    pub cells: &'a Cells,
    pub machine: &'a Machine,
    pub precision: Precision,
    pub cranial_thermal_index: f64,
    pub stop: &'a Stop,
}

impl Heater<'_> {
    /// Heats with each power in turn.
    pub fn run(&self, powers: &[&Power], progress: &mut dyn FnMut(Progress)) -> Result<HeatOutcome> {
        let mut warnings = Vec::new();
        let (start, mut body, heating) = (Instant::now(), Body::new(self.case, self.cells), self.heating);
        let precision = if heating.repeats * powers.len() < MANY_BURSTS { self.precision } else { Precision::F64 };
        let deposits =
            powers.iter().filter_map(|power| if let Power::Box(deposit) = power { Some(&**deposit) } else { None });
        let (space, bare) = match Vec::from_iter(deposits) {
            deposits if deposits.is_empty() => lower::space(&mut body, heating)?,
            deposits => {
                (Arc::new(Space::on_box(self.cut(&Prediction::new(&body, heating, &deposits))?, DEGREE)?), Vec::new())
            }
        };
        let (nodes, acoustic) = (space.nodes(), &self.cells.share);
        let share =
            if Arc::ptr_eq(&space, &self.cells.space) { acoustic.clone() } else { Share::new(acoustic.team(), space)? };
        self.check_memory(share.space().nodes(), precision)?;
        let pennes = Pennes::new(&body, &share)?;
        let mut backend = share.load(&*self.machine.device, pennes.operator.clone(), precision)?;
        let mut march = March::new(&mut *backend, &body, heating, &pennes, self.stop, progress)?;
        for power in powers {
            if !march.boiled {
                march.expose(&power.on(acoustic, &share))?;
            }
        }
        let nodal = march.read()?;
        warnings.extend(self.warm_face(share.space(), &bare, &nodal[0], body.range(Thermal::diffusivity)[1] * march.time).map(Millimetres).map(|place| {
            format!("heat reaches an open face that has no layer at {place}, which holds it back like an insulated wall")
        }));
        let temperatures = Temperatures::new(share, heating.initial_celsius(), nodal);
        let tissues = temperatures.exposures(&body);
        let boiled_at = march.boiled.then_some(march.time);
        warnings.extend(boiled_at.map(|time| {
            format!(
                "tissue reached 100 degC after {time:.3e} s, where the model ends: the heat results are for that time"
            )
        }));
        let summary = HeatSummary {
            overall: Exposure::of_all(&tissues),
            tissues,
            foci: Vec::new(),
            cranial_thermal_index: self.cranial_thermal_index,
            boiled_at,
            duration: boiled_at.unwrap_or(heating.duration()),
            nodes,
            steps: march.steps,
            seconds: start.elapsed().as_secs_f64(),
        };
        Ok(HeatOutcome { summary, temperatures, warnings })
    }

    /// The cells that follow a prediction as closely as their number allows, and at least to [`LOOSEST`].
    fn cut(&self, prediction: &Prediction) -> Result<Cartesian> {
        let most = FEW_NODES.max(self.cells.space.nodes() as f64 / 3.0);
        let nodes = |cells: &Cartesian| cells.shape().iter().map(|&n| (n * DEGREE + 1) as f64).product::<f64>();
        // The highest temperature has a crease between two targets, which the prediction does not show.
        let mut tolerance = if self.heating.aims() == 1 { TOLERANCE } else { TOLERANCE / 8.0 };
        let mut cells = prediction.cut(tolerance)?;
        while nodes(&cells) > most && 2.0 * tolerance <= LOOSEST {
            tolerance *= 2.0;
            cells = prediction.cut(tolerance)?;
        }
        Ok(cells)
    }

    fn check_memory(&self, nodes: usize, precision: Precision) -> Result<()> {
        // With four coefficients, which the host holds too, beside the results.
        let [device, host] = [(March::FIELDS + 4) * precision.bytes(), 8 * 8].map(|bytes| (bytes * nodes) as f64);
        let host = self.cells.share.team().sum_on_machine(if self.machine.is_gpu { host } else { host + device });
        let device = device * self.machine.sharers as f64;
        for (needed, free) in [(host, free_on_host()?), (device, self.machine.free_memory()?)] {
            if needed > free {
                let [needed, free] = [needed, free].map(|bytes| bytes / 1e9);
                let message = format!("its {nodes} nodes need {needed:.1} GB of memory, and {free:.1} GB are free");
                return Err(self.case.fault("heating", message));
            }
        }
        Ok(())
    }

    /// A point of the `bare` faces, beyond which the medium goes on, if a twentieth of the highest rise could come back
    /// from it. `spread` is the diffusivity times the time.
    fn warm_face(&self, space: &Space, bare: &[Face], rise: &[f64], spread: f64) -> Option<Point> {
        let [low, high] = self.cells.region;
        let returning = |FaceNode { node, position, .. }| {
            let beyond = [0, 1, 2].map(|d| position[d] - position[d].clamp(low[d], high[d]));
            (rise[node as usize] * (-dot(beyond, beyond) / (4.0 * spread)).exp(), position)
        };
        let (open, team) = (space.local_faces(bare), self.cells.share.team());
        let warmer = |a: &(f64, Point), b: &(f64, Point)| a.0.total_cmp(&b.0);
        let warmest = open.par_iter().flat_map_iter(|&face| space.face_nodes(face)).map(returning).max_by(warmer);
        let warmest = team.all(warmest).into_iter().flatten().max_by(warmer)?;
        (warmest.0 > 0.05 * team.max(rise.iter().fold(0.0, |a, b| b.max(a)))).then_some(warmest.1)
    }
}
