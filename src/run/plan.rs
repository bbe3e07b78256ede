//! The choices that follow from a case and its size: the scheme, the precision and the steps.

mod cost;
mod ringing;

use std::f64::consts::TAU;

use fem_core::Precision;
use fem_core::space::Lattice;
use fem_core::time::{Rates, Scheme};
use fem_core::vector::{norm, sub};

use super::fluids::fluids;
use crate::Result;
use crate::case::{self, Case, Equation, Grid, Solver};
use crate::measure::ScanSize;
use crate::setup::{Brief, Draft, Needs, Paint, Size};
use crate::signal::Signal;
use crate::wave::{Fluid, Shocks};

/// The most points in the grid of a case that names none.
const DEFAULT_GRID_POINTS: f64 = (1 << 23) as f64;

/// What the sources leave to record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Regime {
    /// One steady sine wave.
    Tone,
    /// A steady wave with several frequencies, which repeats after this many periods of the lowest.
    Periodic(usize),
    /// Waves that pass.
    Burst,
}

/// How a case will be run.
#[derive(Clone, Debug)]
pub struct Plan {
    pub size: Size,
    pub needs: Needs,
    pub brief: Brief,
    pub regime: Regime,
    /// The frequency whose multiples are recorded: the lowest of the continuous sources, or of the bursts.
    pub frequency: f64,
    /// In the order of the materials' names.
    pub fluids: Vec<Fluid>,
    /// For each of the paint's kinds, or `None` for a void.
    pub painted: Vec<Option<Fluid>>,
    pub shocks: Option<Shocks>,
    pub scheme: Scheme,
    pub precision: Precision,
    pub grids: Vec<Grid>,
    /// The voxels on which results are wanted too.
    scan: Option<ScanSize>,
    /// The time from which the sources are steady or silent.
    pub started: f64,
    /// The periods over which the sources rise, if not their own.
    pub ramp: Option<f64>,
    /// The time that sound may take from a source to the far end of the domain.
    pub crossing: f64,
    /// What the sources' patterns store, once they are made: see [`crate::signal::Loads::stored`].
    pub patterns: [f64; 2],
    /// So long after the sources have started, a run that has not settled is ended, to be repeated.
    pub trial: Option<f64>,
    /// A guess at the step.
    pub step: f64,
    /// The case's own choices.
    solver: Solver,
}

pub fn lattice(grid: &Grid) -> Lattice {
    Lattice { origin: grid.min, spacing: grid.spacing, shape: grid.shape() }
}

impl Plan {
    pub fn new(case: &Case, brief: &Brief, draft: &Draft, paint: Option<&Paint>) -> Result<Self> {
        let (regime, frequency) = regime(case)?;
        // A material that lies nowhere must cost nothing.
        let own = case.materials.iter().map(|(name, material)| {
            (
                format!("materials.{name}"),
                if draft.materials.contains(&material) { material } else { draft.materials[0] },
            )
        });
        let kinds = paint.map_or(&[][..], |paint| &paint.kinds);
        let carrying = kinds.iter().filter(|kind| !kind.is_void()).map(|kind| (kind.key.clone(), &kind.material));
        let mut fluids = fluids(case, regime, frequency, &own.chain(carrying).collect::<Vec<_>>())?;
        let mut carrying = fluids.split_off(case.materials.len()).into_iter();
        let painted = kinds.iter().map(|kind| if kind.is_void() { None } else { carrying.next() }).collect();
        let solver = &case.solver;
        // Leapfrog gets the steady field right, but not the way there.
        let transient = solver.end_time.is_some() || solver.steps.is_some() || case.outputs.follow_time();
        let scheme = match (solver.scheme, regime) {
            (Some(case::Scheme::Leapfrog), Regime::Tone) => Scheme::Leapfrog { frequency: TAU * frequency },
            (None, Regime::Tone) if !transient => Scheme::Leapfrog { frequency: TAU * frequency },
            (Some(case::Scheme::Leapfrog), _) => {
                return Err(case.fault(
                    "solver.scheme",
                    "\"leapfrog\" needs a linear run with continuous sources of one frequency",
                ));
            }
            _ => Scheme::Rk4,
        };
        let slowest = draft.materials.iter().map(|material| material.sound_speed).fold(f64::INFINITY, f64::min);
        let [low, high] = draft.region;
        let reach = |site: &crate::setup::Site| {
            norm(std::array::from_fn(|d| (site.centre[d] - low[d]).max(high[d] - site.centre[d])))
        };
        let mut plan = Self {
            size: draft.size,
            needs: draft.needs.clone(),
            brief: *brief,
            regime,
            frequency,
            scheme,
            precision: Precision::F32,
            grids: if case.outputs.grids.is_empty() {
                vec![default_grid(draft, slowest)]
            } else {
                case.outputs.grids.clone()
            },
            scan: paint.and_then(|paint| paint.scans().next()).map(|grid| ScanSize::new(grid, draft.region)),
            started: case.sources.iter().map(|source| Signal::of(source).steady_from()).fold(0.0, f64::max),
            crossing: draft.sites.iter().map(reach).fold(0.0, f64::max) / slowest,
            ramp: None,
            patterns: [0.0; 2],
            trial: None,
            step: 0.0,
            solver: solver.clone(),
            fluids,
            painted,
            shocks: draft.needs.shocks(draft.size),
        };
        let delay = plan.delay();
        let guess = Rates {
            stiffness: draft.size.eigenvalue,
            damping: draft.size.eigenvalue.sqrt(),
            viscosity: delay * draft.size.eigenvalue,
        };
        plan.step = solver.time_step.unwrap_or_else(|| plan.automatic_step(plan.imposed_rates().unwrap_or(guess)));
        // Slowed nodes pass the drive frequency, but ring at those beside it, which a gentler start leaves out.
        if plan.imposed_rates().is_some() && plan.step > 1.25 * plan.stable_step(guess) {
            let periods = (2.0 * (plan.crossing * frequency).sqrt()).max(plan.started * frequency);
            (plan.ramp, plan.started, plan.crossing) = (Some(periods), periods / frequency, 1.2 * plan.crossing);
        }
        plan.quieten(case.outputs.follow_time());
        // Each step rounds the field's change, which is a small share of the field if steps are short.
        let rounding = Precision::F32.epsilon() * plan.steps().sqrt() / (TAU * frequency * plan.step);
        // A shock's front magnifies that. It then settles only by chance, and meanwhile the mean pressure drifts.
        let rounding = rounding * if plan.shocks.is_some() && !brief.is_of_old_checkpoint { 4.0 } else { 1.0 };
        // Modes that ring for hundreds of periods gather that rounding, and a faint field beside them never settles.
        let is_noisy = rounding > 2e-3 || plan.ramp.is_some_and(|periods| periods > 300.0);
        if solver.precision.map_or(is_noisy, |precision| precision == case::Precision::F64) {
            plan.precision = Precision::F64;
        }
        Ok(plan)
    }

    fn all_fluids(&self) -> impl Iterator<Item = &Fluid> {
        self.fluids.iter().chain(self.painted.iter().flatten())
    }

    /// The largest of the equation's delays.
    fn delay(&self) -> f64 {
        self.all_fluids().map(|fluid| fluid.delay).fold(0.0, f64::max) + self.shocks.map_or(0.0, Shocks::delay)
    }

    /// The rates of the relaxation terms.
    fn relaxations(&self) -> impl Iterator<Item = f64> {
        let relaxing = self.all_fluids().find(|fluid| fluid.relaxations[0][0] > 0.0);
        relaxing.into_iter().flat_map(|fluid| fluid.relaxations).map(|term| term[0]).filter(|&rate| rate > 0.0)
    }

    /// The time after which the steady field repeats.
    pub fn period(&self) -> f64 {
        (if let Regime::Periodic(periods) = self.regime { periods as f64 } else { 1.0 }) / self.frequency
    }

    /// For leapfrog on a box, the rates to which the stepper slows the nodes, so that none need be measured.
    pub fn imposed_rates(&self) -> Option<Rates> {
        let Scheme::Leapfrog { frequency } = self.scheme else { return None };
        Some(Rates { stiffness: self.size.slowed? + frequency * frequency, ..Rates::default() })
    }

    /// The longest stable step. A wave's crest is faster than the small waves that the rates describe.
    fn stable_step(&self, rates: Rates) -> f64 {
        let strain = self.all_fluids().map(|fluid| fluid.nonlinearity).fold(0.0, f64::max) * 2.0 * self.needs.pressure;
        let faster = 1.0 / (1.0 - strain.min(0.5));
        // A memory at the very limit of stability would not follow the wave.
        self.scheme.longest_step(Rates {
            stiffness: faster * rates.stiffness,
            damping: faster * rates.damping.max(1.5 * self.relaxations().fold(0.0, f64::max)),
            viscosity: faster * rates.viscosity,
        })
    }

    /// The longest step that is stable and accurate, and that divides the run or else a period.
    fn automatic_step(&self, rates: Rates) -> f64 {
        let accurate = if self.scheme == Scheme::Rk4 { self.needs.longest_step() } else { 0.1 / self.frequency };
        let whole = self.solver.end_time.unwrap_or_else(|| self.period());
        whole / (whole / accurate.min(0.99 * self.stable_step(rates))).ceil()
    }

    /// Settles on the step, now that the operator's rates are known.
    pub fn fix_step(&mut self, case: &Case, rates: Rates) -> Result<()> {
        let limit = self.stable_step(rates).min(0.25 / self.needs.frequency);
        self.step = match self.solver.time_step {
            Some(step) if step > limit => {
                return Err(case.fault(
                    "solver.time_step",
                    format!("{step:.4e} s is too long: the longest stable step here is {limit:.4e} s"),
                ));
            }
            Some(step) => step,
            None => self.automatic_step(rates),
        };
        Ok(())
    }

    /// The number of steps, if the case fixes it.
    pub fn fixed_steps(&self) -> Option<usize> {
        self.solver.steps.or(self.solver.end_time.map(|end| (end / self.step - 1e-6).ceil().max(1.0) as usize))
    }

    /// The time that a field takes to settle or leave, if nothing rings.
    fn expected(&self) -> f64 {
        self.started + self.crossing + 6.0 * self.period()
    }

    /// The number of steps, or a guess at it.
    pub fn steps(&self) -> f64 {
        self.solver.steps.map_or_else(|| self.solver.end_time.unwrap_or(self.expected()) / self.step, |n| n as f64)
    }

    /// The steps after which a run is given up.
    pub fn patience(&self) -> usize {
        ((self.started + (200.0 * self.crossing).max(5000.0 / self.frequency)) / self.step) as usize
    }

    /// The scheme, as a case names it.
    pub fn scheme_word(&self) -> case::Scheme {
        if self.scheme == Scheme::Rk4 { case::Scheme::Rk4 } else { case::Scheme::Leapfrog }
    }

    /// The precision, as a case names it.
    pub fn precision_word(&self) -> case::Precision {
        if self.precision == Precision::F32 { case::Precision::F32 } else { case::Precision::F64 }
    }
}

fn regime(case: &Case) -> Result<(Regime, f64)> {
    let lowest = |continuous: bool| {
        case.sources.iter().filter(|s| s.is_continuous() == continuous).map(|s| s.frequency).reduce(f64::min)
    };
    let Some(frequency) = lowest(true) else { return Ok((Regime::Burst, lowest(false).unwrap_or(0.0))) };
    if case.equation() == Equation::Linear
        && case.sources.iter().all(|source| source.frequency == frequency && source.is_continuous())
    {
        return Ok((Regime::Tone, frequency));
    }
    let whole = |x: f64| (x - x.round()).abs() < 1e-6;
    let repeats = |&periods: &usize| {
        case.sources.iter().all(|s| !s.is_continuous() || whole(periods as f64 * s.frequency / frequency))
    };
    let message = "continuous sources of different frequencies must repeat together within 100 periods of the lowest";
    (1..=100)
        .find(repeats)
        .map(|periods| (Regime::Periodic(periods), frequency))
        .ok_or_else(|| case.fault("sources", message))
}

/// A grid over the whole domain with six points a wavelength, or fewer if it would be too large. Its number of points
/// along each axis is odd, so that it holds the middle planes.
fn default_grid(draft: &Draft, slowest: f64) -> Grid {
    let ([min, max], sides) = (draft.region, sub(draft.region[1], draft.region[0]));
    let intervals = |spacing: f64| sides.map(|side| 2.0 * (side / spacing / 2.0 - 1e-6).ceil().max(1.0));
    let spacings = std::iter::successors(Some(slowest / draft.needs.frequency / 6.0), |spacing| Some(1.05 * spacing));
    let fitting = spacings
        .take(100_000)
        .map(intervals)
        .find(|counts| counts.iter().map(|n| n + 1.0).product::<f64>() <= DEFAULT_GRID_POINTS);
    let counts = fitting.unwrap_or([2.0; 3]);
    Grid::new("field", min, max, 0.0).spacing(std::array::from_fn(|d| sides[d] / counts[d]))
}
