//! Runs a case: set-up, steps, and the fields that come of them.

mod camera;
mod fluids;
mod heating;
mod march;
mod outputs;
mod plan;
mod probes;
mod record;
mod reverse;
mod sound;
mod sweep;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use fem_core::space::Location;
use fem_core::time::Scheme;
use fem_core::{Backend, CellValues};
use fem_mpi::Team;

use self::plan::Plan;
use self::sound::Sound;
pub use self::sweep::Sweep;
use crate::Result;
use crate::case::{Case, Solver, Source};
use crate::checkpoint::{self, Checkpoints, Discretisation, Slot};
use crate::device::{Device, Machine};
use crate::outcome::{self, Outcome};
use crate::setup::{self, Brief, Cells, Draft, Emission, Paint, Site};
use crate::signal::Loads;
use crate::stop::Stop;
use crate::wave::{Walls, Wave};

/// What a run will take. Its steps and its time are guesses, unless the case fixes the steps.
#[derive(Clone, Debug)]
pub struct Estimate {
    /// The device that will run it.
    pub device: String,
    /// The numerical choices, with the defaults filled in.
    pub solver: Solver,
    /// The number of cells.
    pub cells: usize,
    /// The number of nodes, with those of the absorbing layers.
    pub nodes: usize,
    /// The memory needed, on the device and the host together. Of several ranks, each needs about this much.
    pub bytes: f64,
    /// The number of steps.
    pub steps: usize,
    /// The time that they take, to within a factor of two or so.
    pub seconds: f64,
    /// What the user should know about the result.
    pub warnings: Vec<String>,
}

/// How far a run has come. A job may have several, which each count from the start. That of its heat is the last.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The steps taken.
    pub step: usize,
    /// The steps expected in all. It grows if the field is slow to settle. For heat, `step / steps` is the share of the time.
    pub steps: usize,
}

/// What a run shares with the further runs that it needs.
#[derive(Clone, Default)]
struct Context {
    team: Team,
    checkpoints: Option<Arc<Checkpoints>>,
    /// Where snapshots wait, if not in the system's temporary folder.
    staging: Option<PathBuf>,
    stop: Stop,
}

/// The part of a set-up that belongs to the sources.
struct Drive {
    emissions: Vec<Emission>,
    loads: Loads,
    target: CellValues<bool>,
    /// The cells whose field must settle against its own peak.
    shielded: CellValues<bool>,
}

impl Drive {
    fn new(case: &Case, sites: &[Site], cells: &Cells, wave: &Wave, warnings: &mut Vec<String>) -> Result<Self> {
        let emissions = setup::emissions(case, sites, warnings)?;
        let (loads, [target, shielded]) =
            (setup::loads(case, cells, wave, &emissions)?, setup::target(case, cells, &sites[0]));
        Ok(Self { emissions, loads, target, shielded })
    }
}

/// A mesh with the medium on it, and a device to run it.
struct Stage {
    machine: Machine,
    cells: Cells,
    wave: Wave,
    probes: Vec<Location>,
    /// These are as the mesh leaves them, before any sources are laid on it.
    plan: Plan,
    sites: Vec<Site>,
    warnings: Vec<String>,
}

impl Stage {
    fn new(case: &Case, brief: &Brief, device: Device, team: Team) -> Result<Self> {
        let opening = device.open(team);
        let paint = Paint::load(case)?.map(Arc::new);
        let draft = Draft::new(case, brief, paint.as_ref())?;
        let (plan, sites) = (Plan::new(case, brief, &draft, paint.as_deref())?, draft.sites.clone());
        let warnings = case.doubts().chain(draft.warnings.clone()).collect();
        plan.check_size(case, team, None)?;
        heating::check(case, team, &plan)?;
        let cells = draft.build(team)?;
        let probes = outputs::locate(case, &cells)?;
        let lossless =
            cells.materials.values().iter().map(|&m| plan.fluids[usize::from(m)]).all(|fluid| fluid.is_lossless());
        let lossless = lossless && plan.painted.iter().flatten().all(|fluid| fluid.is_lossless());
        if lossless && cells.walls.absorbing.is_empty() && plan.fixed_steps().is_none() {
            return Err(
                case.fault("boundaries", "nothing absorbs, so the field would never settle: give `solver.end_time`")
            );
        }
        let walls = Walls { capped: plan.scheme == Scheme::Rk4, ..cells.walls.clone() };
        let mut wave = Wave::new(cells.share.clone(), &cells.materials, &plan.fluids, &walls, cells.sponge.clone())?;
        if let Some(paint) = &paint {
            wave = wave.painted(&cells.materials, &plan.fluids, &**paint, &plan.painted, plan.frequency)?;
        }
        wave.shocks = plan.shocks;
        let machine = opening.finish()?;
        plan.check_size(case, team, Some(&machine))?;
        Ok(Self { machine, cells, wave, probes, plan, sites, warnings })
    }
}

/// A case that has been checked and meshed, ready to run.
pub struct Simulation {
    case: Case,
    stage: Arc<Stage>,
    plan: Plan,
    drive: Drive,
    warnings: Vec<String>,
    /// Made once it is needed, since a check may do without.
    backend: Option<Box<dyn Backend>>,
    start: Instant,
    context: Context,
}

impl Case {
    /// Runs the case, without reporting progress.
    pub fn run(&self, device: Device) -> Result<Outcome> {
        Simulation::new(self, device)?.run(|_| ())
    }
}

impl Simulation {
    /// Checks a case and sets it up. It takes no step.
    pub fn new(case: &Case, device: Device) -> Result<Self> {
        Self::shared(case, device, Team::default())
    }

    /// The same for a run that the ranks of a team share. Each must call it, and then the same methods. Only the first
    /// gets the results, but for the field on the mesh: of that each has its own cells, and all must save it.
    pub fn shared(case: &Case, device: Device, team: Team) -> Result<Self> {
        checkpoint::check_same(case, team)?;
        Self::briefed(case, &Brief::default(), device, Context { team, ..Context::default() })
    }

    fn briefed(case: &Case, brief: &Brief, device: Device, context: Context) -> Result<Self> {
        case.validate()?;
        let (start, stage) = (Instant::now(), Arc::new(Stage::new(case, brief, device, context.team)?));
        Self::on(start, stage.clone(), &stage.sites, case, context)
    }

    /// Lays a case's sources on a stage that was made for them, among others.
    fn on(start: Instant, stage: Arc<Stage>, sites: &[Site], case: &Case, context: Context) -> Result<Self> {
        let (mut plan, mut warnings) = (stage.plan.clone(), stage.warnings.clone());
        let drive = Drive::new(case, sites, &stage.cells, &stage.wave, &mut warnings)?;
        plan.started = plan.started.max(drive.loads.steady_from());
        plan.patterns = drive.loads.stored();
        // Only delays make the patterns many.
        if !case.sources.iter().all(Source::is_continuous) {
            plan.check_size(case, context.team, Some(&stage.machine))?;
        }
        camera::check(case, &plan)?;
        let mut simulation = Self { case: case.clone(), stage, plan, drive, warnings, backend: None, start, context };
        if case.solver.time_step.is_some() {
            simulation.backend = Some(simulation.load()?);
        }
        Ok(simulation)
    }

    /// Checks that the results could be saved in a folder, and would replace none of the case's own files there.
    pub fn check_folder(&self, folder: &Path) -> Result<()> {
        outcome::check_folder(folder).and_then(|()| outcome::check_inputs(&self.case, folder))
    }

    /// Has snapshots wait on the disk of the folder that the results will be saved in, which need not exist yet.
    /// Otherwise they wait in the system's temporary folder, and saving may have to copy them.
    pub fn snapshots_near(mut self, folder: impl Into<PathBuf>) -> Self {
        self.context.staging = Some(folder.into());
        self
    }

    /// Keeps checkpoints with the results that will be saved in a folder: every `solver.checkpoint_every`, and when the
    /// run is [stopped](Self::stop_when). To `resume` is to go on from the one that is there, if there is one. Saving
    /// the results removes them.
    pub fn checkpoints(mut self, folder: impl AsRef<Path>, resume: bool) -> Result<Self> {
        let checkpoints = Checkpoints::new(folder.as_ref(), &self.case, self.context.team, resume)?;
        let is_unlike = |own: &Self| checkpoints.are_unlike(own.stage.cells.space.nodes(), own.plan.precision_word());
        if (self.stage.cells.is_faint || self.plan.shocks.is_some()) && is_unlike(&self) {
            let brief = Brief { is_of_old_checkpoint: true, ..self.plan.brief };
            let old = Self::briefed(&self.case, &brief, self.stage.machine.kind(), self.context.clone())?;
            if !is_unlike(&old) {
                self = old;
            }
        }
        self.context.checkpoints = Some(Arc::new(checkpoints));
        Ok(self.snapshots_near(folder.as_ref()))
    }

    /// Makes the run fail at the first step, of sound or of heat, before which `wanted` returns true.
    pub fn stop_when(mut self, wanted: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.context.stop = Stop::when(wanted, self.context.team);
        self
    }

    /// Sets up a further run that this one needs.
    fn further(&self, case: &Case) -> Result<Self> {
        Self::briefed(case, &Brief::default(), self.stage.machine.kind(), self.context.clone())
    }

    /// Puts the operator on the device, and fixes the step from it.
    fn load(&mut self) -> Result<Box<dyn Backend>> {
        if let Some(backend) = self.backend.take() {
            return Ok(backend);
        }
        let Stage { machine, cells, wave, .. } = &*self.stage;
        let mut backend = cells.share.load(&*machine.device, wave.operator.clone(), self.plan.precision)?;
        let rates = self.plan.imposed_rates().map_or_else(|| wave.measure_rates(&mut *backend), Ok)?;
        self.plan.fix_step(&self.case, rates)?;
        if self.plan.scheme == Scheme::Rk4 && self.plan.step > 1.3 * self.plan.needs.longest_step() {
            self.warnings.push(format!(
                "the time step may not keep the error under 1%: that needs {:.3e} s",
                self.plan.needs.longest_step()
            ));
        }
        Ok(backend)
    }

    /// The device with the operator on it, and the place of this run's checkpoint.
    fn begin(&mut self) -> Result<(Box<dyn Backend>, Option<Slot>)> {
        let (backend, mut slot) = (self.load()?, self.context.checkpoints.as_ref().map(Checkpoints::begin));
        let own = self.plan.step;
        self.plan.step =
            slot.as_ref().and_then(Slot::time_step).filter(|saved| (0.5..2.0).contains(&(saved / own))).unwrap_or(own);
        // The case is the same, but another version may have drawn other lessons from its first run.
        if self.plan.is_repeat() && slot.as_mut().is_some_and(|slot| slot.restart_if_unlike(&self.discretisation())) {
            self.plan.step = own;
            self.warnings
                .push("this version repeats the run otherwise than its checkpoint did, so it began from rest".into());
        }
        Ok((backend, slot))
    }

    fn discretisation(&self) -> Discretisation {
        Discretisation::new(&self.stage.cells, self.plan.scheme_word(), self.plan.precision_word(), self.plan.step)
    }

    /// The acoustic runs: one for the case and for each other target of its heating, each with its reverse runs.
    pub(crate) fn runs(&self) -> usize {
        (1 + self.case.sources.iter().filter_map(Source::correction).count()) * (1 + heating::other_runs(&self.case))
    }

    /// What the run will take.
    pub fn estimate(&self) -> Estimate {
        let (case, plan, Stage { machine, cells, .. }) = (&self.case, &self.plan, &*self.stage);
        let solver = Solver {
            equation: Some(case.equation()),
            degree: Some(plan.size.degree),
            nodes_per_wavelength: case.solver.nodes_per_wavelength.or(Some(plan.size.nodes_per_wavelength)),
            precision: Some(plan.precision_word()),
            scheme: Some(plan.scheme_word()),
            time_step: Some(plan.step),
            ..case.solver.clone()
        };
        Estimate {
            device: machine.device.name(),
            solver,
            cells: cells.space.cells(),
            nodes: cells.space.nodes(),
            bytes: plan.memory(case, self.context.team).iter().sum(),
            steps: plan.fixed_steps().unwrap_or(plan.steps().ceil() as usize),
            seconds: plan.seconds(self.context.team, machine) * self.runs() as f64,
            warnings: self.warnings.clone(),
        }
    }

    /// Takes the steps, calling `progress` every few.
    pub fn run(self, mut progress: impl FnMut(Progress)) -> Result<Outcome> {
        let (simulation, Sound { mut outcome, power }) = self.sound(&mut progress)?;
        power.map_or(Ok(()), |power| simulation.heat(&power, &mut outcome, &mut progress))?;
        Ok(outcome)
    }
}
