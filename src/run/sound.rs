//! The acoustic run, from its first step to its outcome.

use fem_core::time::Scheme;
use fem_core::{CellValues, Coefficient};

use super::march::March;
use super::plan::Regime;
use super::watch::Watch;
use super::{Drive, Estimate, Progress, Simulation, Stage};
use crate::heat::Power;
use crate::measure::{Measured, Run};
use crate::outcome::{FORMAT_VERSION, Halo, Outcome, Seconds, Summary, Trace};
use crate::setup::{self, Brief};
use crate::{Result, case};

/// What an acoustic run gives.
pub struct Sound {
    pub outcome: Outcome,
    /// The heat that it leaves, if the case has heating.
    pub power: Option<Power>,
}

impl Simulation {
    /// Runs the sound, and again on another mesh whenever a run shows that it needs one. Also gives the last set-up.
    pub(super) fn sound(mut self, progress: &mut dyn FnMut(Progress)) -> Result<(Self, Sound)> {
        let brief = match self.attempt(progress)? {
            Ok(sound) => return Ok((self, sound)),
            Err(brief) => brief,
        };
        let (case, device, context, start) =
            (self.case.clone(), self.stage.machine.kind(), self.context.clone(), self.start);
        drop(self);
        Self { start, ..Self::briefed(&case, &Brief { turn: None, ..brief }, device, context)? }.sound(progress)
    }

    /// The sound on this mesh, or else what a better one has to suit.
    fn attempt(&mut self, progress: &mut dyn FnMut(Progress)) -> Result<std::result::Result<Sound, Brief>> {
        let reversing = self.correct(progress)?;
        let (mut backend, slot) = self.begin()?;
        let backend = &mut *backend;
        let Self { case, plan, stage, context, drive: Drive { emissions, loads, target, .. }, .. } = &*self;
        let Stage { cells, machine, .. } = &**stage;
        let mut march = March::new(self, (backend, slot), loads.clone(), &self.shielded_nodes()?)?;
        let (setup, first, before) =
            (self.start.elapsed().as_secs_f64() - reversing, march.step, cells.share.traffic());
        march.run(backend, case.heating.is_some(), progress)?;
        let stepping = self.start.elapsed().as_secs_f64() - setup;
        let halo = Halo::between(context.team, [before, cells.share.traffic()], march.step - first);
        let March { stepper, outputs, watch, mut camera, step: steps, .. } = march;
        if let Some(brief) = self.lesson(&watch, steps) {
            return Ok(Err(brief));
        }
        stepper.free(backend);
        let Estimate { device, mut solver, cells: cell_count, nodes, mut warnings, .. } = self.estimate();
        let snapshots = camera.finish(backend, &mut warnings)?;
        warnings.extend(self.doubts(&watch, steps, outputs.recorded).map(String::from));

        let power = self.power(backend, &outputs)?;
        let (grids, mesh, pressures, parts) = outputs.finish(backend, case, plan, cells)?;
        let Measured { focus, peak, metrics, figures, scan } =
            Run { case, cells, emissions, target, frequency: plan.frequency, parts: &parts }.measure(backend)?;
        let trace = |(probe, pressure): (&case::Probe, _)| Trace { name: probe.name.clone(), pressure };
        let probes = case.outputs.probes.iter().zip(pressures).map(trace).collect();

        solver.end_time = solver.end_time.or(solver.steps.is_none().then_some(steps as f64 * plan.step));
        // No key holds what an earlier run has taught, and fixing the solver would keep it from being learnt again.
        let solver =
            if plan.is_repeat() { case::Solver { equation: solver.equation, ..case.solver.clone() } } else { solver };
        let (phases, mut case) = (setup::phases(case, emissions), case.clone().solver(solver));
        case.outputs.grids.clone_from(&plan.grids);
        let total = self.start.elapsed().as_secs_f64();
        let summary = Summary {
            format_version: FORMAT_VERSION,
            device: if machine.is_gpu { "gpu" } else { "cpu" }.into(),
            hardware: device,
            precision: plan.precision_word(),
            scheme: plan.scheme_word(),
            degree: plan.size.degree,
            cells: cell_count,
            nodes,
            steps,
            time_step: plan.step,
            ranks: context.team.size(),
            halo,
            resumed_at: context.checkpoints.as_ref().map_or(0, |checkpoints| checkpoints.resumed_at()),
            seconds: Seconds { setup, stepping, output: total - setup - stepping, total },
            warnings,
            focus,
            peak,
            metrics,
            heating: None,
            case,
        };
        let (team, checkpoints, temperatures) = (context.team, context.checkpoints.clone(), None);
        let outcome =
            Outcome { summary, grids, mesh, scan, probes, snapshots, phases, temperatures, figures, team, checkpoints };
        Ok(Ok(Sound { outcome, power }))
    }

    /// It is positive at the nodes of the shielded cells. A faint field counts only in the region of interest.
    fn shielded_nodes(&self) -> Result<Coefficient> {
        let (cells, space) = (&self.stage.cells, self.stage.cells.share.space());
        let mut shielded = self.drive.shielded.clone();
        if cells.is_faint {
            let counts = |cell| shielded.at(&cells.space, cell) && cells.part(cell).is_some();
            shielded = CellValues::Each((0..cells.space.cells()).map(counts).collect());
        }
        Ok(match space.local_values(&shielded) {
            CellValues::Each(shielded) if cells.paint.is_some() => {
                let nodes = space.by_cell(|cell| shielded[cell])?;
                Coefficient::from_fn(nodes.len(), |node| nodes[node].into())
            }
            _ => cells.average(&shielded.map(f64::from)),
        })
    }

    /// Whether it has both bursts and continuous sources.
    pub(super) fn is_mixed(&self) -> bool {
        self.plan.regime != Regime::Burst && !self.case.sources.iter().all(case::Source::is_continuous)
    }

    /// What a run has shown that its set-up did not foresee, unless the case leaves no choice.
    pub(super) fn lesson(&self, watch: &Watch, steps: usize) -> Option<Brief> {
        let (plan, case::Solver { degree, nodes_per_wavelength, time_step, .. }) = (&self.plan, &self.case.solver);
        if let Some(brief) = plan.trial_end().filter(|_| !watch.seen.done).and_then(|_| plan.after_trial(steps)) {
            return Some(brief);
        }
        let (shocks, ringing) = (watch.shocks(plan), plan.ringing(steps));
        let brief =
            Brief { shocks: shocks.or(plan.brief.shocks), ringing: ringing.or(plan.brief.ringing), ..plan.brief };
        let is_free = degree.is_none() && nodes_per_wavelength.is_none() && time_step.is_none();
        (is_free && (shocks.is_some() || ringing.is_some())).then_some(brief)
    }

    /// What the course of a run gives cause to warn of.
    fn doubts(&self, watch: &Watch, steps: usize, recorded: usize) -> impl Iterator<Item = &'static str> {
        let (plan, is_burst) = (&self.plan, self.plan.regime == Regime::Burst);
        let has_sponge = self.context.team.any(!self.stage.cells.sponge.iter().all(Coefficient::is_zero));
        let was_slow =
            plan.brief.trapped.is_none() && (plan.brief.ramp.is_some() || steps as f64 > 15.0 * plan.steps());
        let doubts = [
            (
                self.case.solver.checkpoint_every.is_some() && self.context.checkpoints.is_none(),
                "no checkpoint was written, since the run was given no folder for them",
            ),
            (
                self.is_mixed() && recorded <= steps,
                "the checkpoint did not hold the bursts' peaks, so the peak pressures and the mechanical index may leave them out: run the case from rest",
            ),
            (!watch.seen.done && is_burst, "the burst had not left when the run ended"),
            (!watch.seen.done && !is_burst, "the field was not seen to have settled when the run ended"),
            (
                watch.shocks(plan).is_some(),
                "the wave grew steeper than its beam foretold, so its peaks and its heat may be far off. Compare with a higher `outputs.harmonics`",
            ),
            (
                plan.ringing(steps).is_some(),
                "the field rang for so long that its echoes may need more `solver.nodes_per_wavelength`, or a shorter step",
            ),
            (
                plan.ramp.is_some() && plan.scheme == Scheme::Rk4 && self.case.outputs.follow_time(),
                "the field rang, so the sources rose more slowly than usual, which the probes and snapshots show. Give `solver.end_time` to follow the usual start",
            ),
            // Bodies can trap a wave as walls do, and near its cut-off it is too long for the sponge.
            (
                has_sponge && !is_burst && was_slow,
                "the field was slow to settle, as when plates or air trap a beam: the absorbing layers may then reflect more. Compare with a wider domain",
            ),
        ];
        doubts.into_iter().filter_map(|(holds, doubt)| holds.then_some(doubt))
    }
}
