//! Steps a wave until it has settled or left, records it, and saves it on the way.

use std::rc::Rc;

use fem_core::space::Run;
use fem_core::time::Stepper;
use fem_core::{Backend, Coefficient, Field};
use serde::{Deserialize, Serialize};

use super::camera::{Camera, Taken};
use super::outputs::Outputs;
use super::plan::Regime;
use super::record::{Losses, Sample, Window};
use super::watch::{INTERVAL, Seen, Watch};
use super::{Progress, Simulation};
use crate::checkpoint::{Moment, Slot};
use crate::signal::Loads;
use crate::{Error, Result};

/// Ranks agree on whether to stop or to save after this many steps. Each time, all wait for the slowest.
const VOTE: usize = 8;

/// A run's fields on a device, and what watches them.
pub struct March<'a> {
    simulation: &'a Simulation,
    loads: Loads,
    slot: Option<Slot>,
    pub stepper: Stepper,
    pub outputs: Outputs,
    pub watch: Watch,
    pub camera: Camera,
    /// The steps taken.
    pub step: usize,
    /// The number of steps, once it is known, and the window that ends there.
    last: Option<usize>,
    window: Option<Window>,
}

/// What a checkpoint keeps of the host's side. Its layout is a part of their format.
#[derive(Serialize, Deserialize)]
struct State {
    last: Option<usize>,
    seen: Seen,
    /// The number of steps in the sums.
    recorded: usize,
    snapshots: Vec<Taken>,
}

impl<'a> March<'a> {
    /// Starts from rest, or from where the `slot` has it. The field must settle against its own peak where `target` is 1.
    pub fn new(
        simulation: &'a Simulation,
        (backend, slot): (&mut dyn Backend, Option<Slot>),
        mut loads: Loads,
        target: &Coefficient,
    ) -> Result<Self> {
        let Simulation { case, plan, stage, context, .. } = simulation;
        let continuous = loads.0.iter_mut().map(|load| &mut load.signal).filter(|signal| signal.is_continuous());
        continuous.for_each(|signal| signal.ramp = plan.ramp.unwrap_or(signal.ramp));
        let stepper = Stepper::new(backend, plan.scheme, plan.step, &stage.wave, &loads)?;
        let probes = &stage.probes[..case.outputs.probes.len()];
        let mut outputs = Outputs::new(backend, case, plan, &stage.cells, probes, stepper.value())?;
        if case.heating.is_some() {
            outputs.losses = Losses::new(backend, &stage.wave, &stepper)?;
        }
        let watch = Watch::new(backend, plan, &stage.wave, target, &stepper, outputs.nodal.harmonics[0])?;
        let camera =
            Camera::new(backend, case, context.team, &context.staging.clone().unwrap_or_else(std::env::temp_dir))?;
        let mut march =
            Self { simulation, loads, slot, stepper, outputs, watch, camera, step: 0, last: None, window: None };
        march.end_at(plan.fixed_steps());
        if !march.restore(backend)? {
            march.observe(backend)?;
        }
        backend.ready()?;
        Ok(march)
    }

    fn end_at(&mut self, last: Option<usize>) {
        let plan = &self.simulation.plan;
        let end = last.or((plan.regime == Regime::Burst).then(|| plan.patience()));
        (self.last, self.window) = (last, end.map(|end| Window::ending(plan, end)));
    }

    /// Steps until the run is over. If its job has `more` to do, or needs a better mesh, it may then be saved, so that a
    /// resumed job need not take its steps again.
    pub fn run(&mut self, backend: &mut dyn Backend, more: bool, progress: &mut dyn FnMut(Progress)) -> Result<()> {
        let Simulation { plan, context, .. } = self.simulation;
        let (first, mut expected) = (self.step, plan.steps().ceil() as usize);
        loop {
            let (step, has_ended) = (self.step, Some(self.step) == self.last);
            if step % INTERVAL == 0 || has_ended {
                expected = if step >= expected { step + step / 8 } else { expected };
                progress(Progress { step, steps: self.last.unwrap_or(expected.max(step + 1)) });
            }
            let may_stop = context.team.size() == 1 || step % VOTE == 0 || has_ended;
            let stopped = if may_stop { context.stop.check() } else { Ok(()) };
            let goes_on = !has_ended || more || self.simulation.lesson(&self.watch, step).is_some();
            let is_due = |slot: &Slot| stopped.is_err() || may_stop && goes_on && slot.is_due(has_ended);
            if step > first && self.slot.as_ref().is_some_and(is_due) {
                self.save(backend)?;
            }
            match (stopped, &self.slot) {
                (Err(error), Some(slot)) if step > 0 => {
                    let folder = slot.folder().display();
                    return Err(Error::Failure(format!("{error} at step {step}: `--resume` goes on from {folder}")));
                }
                (stopped, _) => stopped?,
            }
            if has_ended {
                return Ok(());
            } else if self.last.is_none() && step >= plan.patience() {
                return Err(Error::Failure(format!(
                    "the field had not settled after {step} steps, as at a resonance that almost nothing damps, or at the cut-off of a wave between walls: change the frequency, add loss, or give `solver.end_time` to record it as it is"
                )));
            }
            self.stepper.advance(backend, &mut self.loads, step as f64 * plan.step)?;
            self.step += 1;
            self.observe(backend)?;
        }
    }

    /// Does all that is due at the present step.
    fn observe(&mut self, backend: &mut dyn Backend) -> Result<()> {
        let (plan, step) = (&self.simulation.plan, self.step);
        if step % INTERVAL == 0 || Some(step) == self.last {
            self.watch.guard(backend, step, step as f64 * plan.step)?;
        }
        if self.window.as_ref().is_none_or(|window| step < window.steps.start) {
            self.watch.compare(backend, step)?;
        }
        let is_over = if self.watch.seen.done { self.last.is_none() } else { plan.fails_at(step) };
        let end = if plan.regime == Regime::Burst { step } else { step + Window::length(plan) };
        if is_over && self.last.is_none_or(|last| end < last) {
            self.end_at(Some(end));
        }
        self.outputs.probes.take(backend, self.stepper.value())?;
        self.camera.take(backend, self.stepper.value(), step, plan.step)?;
        let weight = self.window.as_ref().and_then(|window| window.weight(step));
        // Bursts have left before a steady field is recorded, but their peaks count.
        let Some(weight) = weight.or(self.simulation.is_mixed().then_some(0.0)) else { return Ok(()) };
        let is_first = self.window.as_ref().is_some_and(|window| step == window.first());
        self.outputs.record(backend, Sample { periods: step as f64 * plan.step * plan.frequency, weight, is_first })
    }

    /// The fields that a checkpoint holds, in order, with their keys. A run that has ended needs only its sums.
    fn fields(&self) -> Vec<(Field, Rc<[Run]>)> {
        let nodes: Rc<[Run]> = self.simulation.stage.cells.share.space().owned().into();
        let losses = self.outputs.losses.iter().map(|losses| losses.mean);
        let state = self.stepper.state().filter(|_| Some(self.step) != self.last);
        let nodal = state.chain(self.outputs.nodal.fields()).chain(losses);
        nodal.map(|field| (field, nodes.clone())).chain(self.outputs.sampled()).collect()
    }

    fn save(&mut self, backend: &mut dyn Backend) -> Result<()> {
        let ((snapshots, frames), fields) = (self.camera.taken()?, self.fields());
        let state =
            State { last: self.last, seen: self.watch.seen.clone(), recorded: self.outputs.recorded, snapshots };
        let moment = Moment { discretisation: self.simulation.discretisation(), step: self.step, state, frames };
        self.slot.as_mut().map_or(Ok(()), |slot| {
            slot.save(moment, |writer| {
                for (field, runs) in fields {
                    writer.list(&runs, &backend.read(field)?);
                }
                self.outputs.probes.save(backend, writer)
            })
        })
    }

    /// Whether there was a checkpoint to go on from.
    fn restore(&mut self, backend: &mut dyn Backend) -> Result<bool> {
        let (Some(slot), plan) = (&self.slot, &self.simulation.plan) else { return Ok(false) };
        let saved = slot.restore(&self.simulation.discretisation(), self.camera.folder())?;
        let Some((step, State { last, seen, recorded, snapshots }, mut reader)) = saved else { return Ok(false) };
        let is_soon = |last: usize| (step..=step + Window::length(plan)).contains(&last);
        let could_end = match plan.fixed_steps() {
            Some(end) => last.is_some_and(|last| last == end && step <= end || is_soon(last) && plan.fails_at(step)),
            None => last.is_none_or(is_soon),
        };
        if !(could_end
            && recorded <= step + 1
            && self.watch.could_have(&seen, step)
            && self.camera.could_have(&snapshots))
        {
            return Err(slot.damaged(format!("no run of this case has its state at step {step}")));
        }
        (self.step, self.watch.seen, self.outputs.recorded) = (step, seen, recorded);
        self.end_at(last);
        for (field, runs) in self.fields() {
            backend.write(field, &reader.list(&runs, field.len())?)?;
        }
        self.outputs.probes.restore(&mut reader, step + 1)?;
        self.camera.go_on(snapshots);
        Ok(true)
    }
}
