//! Watches a run from outside its steps: whether it has blown up, settled or died away.

use std::f64::consts::TAU;

use fem_core::time::Stepper;
use fem_core::{Backend, Coefficient, Expr, Field, Kernel, Pass, Program, Reduction};
use serde::{Deserialize, Serialize};

use super::plan::{Plan, Regime};
use crate::wave::Wave;
use crate::{Error, Result};

/// The steps from one look at the field's size to the next.
pub const INTERVAL: usize = 32;
/// The share of the peak that may be still to come when a run stops.
const TOLERANCE: f64 = 0.0025;

/// The share of the equation's inertia that the pressure may take. The time step is stable up to there.
const BREAKDOWN: f64 = 0.5;

/// The largest magnitude outside the sponge, and that in the target. The target is judged on its own because the
/// field there may be far weaker than in front of the bone.
type Sizes = [f64; 2];

fn measure<'a>(pass: &'a Pass, wave: &Wave, target: &Coefficient, value: Expr<'a>) {
    let inside = wave.sponge(pass).select(pass.constant(0.0), value);
    pass.reduce(Reduction::Largest, inside);
    pass.reduce(Reduction::Largest, inside * pass.coefficient(target));
}

/// Compares the field with what it was some periods ago.
#[derive(Clone, Serialize, Deserialize)]
struct Comparison {
    /// The step at which the old field was taken.
    start: usize,
    /// The periods that earlier comparisons have covered.
    covered: usize,
    /// The steps after the start that make up the later field, with their weights.
    shares: Vec<(usize, f64)>,
    /// The last change, and the field's size then.
    last: Option<[Sizes; 2]>,
}

/// The periods of the next comparison. They grow in a long run, whose echoes change the field to and fro: the changes
/// from each period to the next would add up to far more than is still to come.
fn lag(covered: usize) -> usize {
    1 + covered / 24
}

/// The whole steps, and their weights, that stand for a number of `steps`.
fn shares(steps: f64) -> Vec<(usize, f64)> {
    if (steps - steps.round()).abs() < 1e-6 {
        return vec![(steps.round() as usize, 1.0)];
    }
    let weights = fem_core::basis::Lagrange::new((0..6).map(f64::from).collect()).values(&[2.0 + steps.fract()]);
    (steps as usize - 2..).zip(weights).collect()
}

/// What a watch has seen so far. Checkpoints hold it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Seen {
    /// The largest pressure, its largest rate if no viscosity bounds that, and the largest strain.
    largest: [f64; 3],
    /// Two, a quarter of a period apart, since a standing wave vanishes at some moments.
    comparisons: Vec<Comparison>,
    /// For a steady wave, the changes over the field's size. For a burst, its sizes. Each has its step.
    history: Vec<(usize, Sizes)>,
    /// Whether the field has settled, or left.
    pub done: bool,
}

pub struct Watch {
    guard: Kernel,
    /// For each comparison. Its field holds minus the old field, plus shares of the steps around the later time.
    kernels: Vec<Kernel>,
    limit: f64,
    nonlinear: bool,
    /// The steps in a period.
    period: f64,
    /// The periods of a lengthened ramp, which count towards the lag: what it leaves changes as slowly as it did, and
    /// would pass unseen from one period to the next.
    ramp: usize,
    /// The step from which the sources are steady or silent, and that by which their sound has been everywhere.
    earliest: [usize; 2],
    pub seen: Seen,
}

impl Watch {
    /// `spare` are two nodal fields that it may use until the recording starts.
    pub fn new(
        backend: &mut dyn Backend,
        plan: &Plan,
        wave: &Wave,
        target: &Coefficient,
        stepper: &Stepper,
        spare: [Field; 2],
    ) -> Result<Self> {
        let pressure = stepper.value();
        let rate = stepper.rate().filter(|_| plan.needs.steepening > 0.0 && plan.shocks.is_none());
        let guard = backend.compile(Program::trace(|pass| {
            measure(pass, wave, target, pass.load(pressure));
            pass.reduce(Reduction::Largest, pass.load(pressure));
            pass.reduce(Reduction::Largest, wave.strain(pass, pass.load(pressure)));
            rate.into_iter().for_each(|rate| measure(pass, wave, target, pass.load(rate)));
        }))?;
        let period = plan.period() / plan.step;
        let ramp = (plan.ramp.unwrap_or(0.0) / plan.frequency / plan.period()) as usize;
        let mut comparison = |(old, start): (Field, f64)| {
            let program = Program::trace(|pass| {
                let (now, change) = (pass.load(pressure), pass.load(old) + pass.parameter(0) * pass.load(pressure));
                pass.store(old, pass.parameter(1).select(-now, change));
                measure(pass, wave, target, change);
                measure(pass, wave, target, now);
            });
            let start = ((plan.started + start) / plan.step).ceil() as usize;
            Ok((
                backend.compile(program)?,
                Comparison { start, covered: 0, shares: shares(lag(ramp) as f64 * period), last: None },
            ))
        };
        let starts = spare.into_iter().zip([0.0, 0.25 / plan.frequency]).filter(|_| plan.regime != Regime::Burst);
        let (kernels, comparisons) = starts.map(&mut comparison).collect::<Result<_>>()?;
        Ok(Self {
            guard,
            limit: 1e6 * plan.needs.pressure,
            nonlinear: plan.needs.steepening > 0.0,
            kernels,
            period,
            ramp,
            earliest: [plan.started, plan.started + plan.crossing].map(|time| (time / plan.step).ceil() as usize),
            seen: Seen { comparisons, ..Seen::default() },
        })
    }

    /// Whether it could have seen that by a step.
    pub fn could_have(&self, Seen { largest, comparisons, history, .. }: &Seen, step: usize) -> bool {
        largest.iter().zip([self.limit, f64::INFINITY, BREAKDOWN]).all(|(size, limit)| (0.0..=limit).contains(size))
            && comparisons.len() == self.kernels.len()
            && comparisons.iter().all(|comparison| !comparison.shares.is_empty() && comparison.covered <= step)
            && history.iter().all(|entry| entry.0 <= step)
    }

    /// Stops a run whose field has blown up, and tells whether a burst has left.
    pub fn guard(&mut self, backend: &mut dyn Backend, step: usize, time: f64) -> Result<()> {
        let sizes = backend.run(self.guard, &[])?;
        if sizes[2] >= self.limit || sizes[3] >= BREAKDOWN {
            let when = format!("the field blew up by step {step}, at {time:.4e} s");
            return Err(match self.nonlinear {
                true => Error::Input(format!(
                    "{when}: the drive is too strong for Westervelt's equation, which breaks down as the pressure nears density x sound_speed^2 / (2 beta)"
                )),
                false => Error::Failure(format!("{when}: the pressure passed {:.2e} Pa", self.limit)),
            });
        }
        for (largest, index) in self.seen.largest.iter_mut().zip([0, 4, 3]) {
            *largest = largest.max(sizes.get(index).copied().unwrap_or(0.0));
        }
        if self.seen.comparisons.is_empty() {
            self.seen.history.push((step, [sizes[0], sizes[1]]));
            // Several looks in a row, since one may catch a standing wave as it passes through zero.
            let left = |part: usize| {
                let peak = self.seen.history.iter().map(|(_, sizes)| sizes[part]).fold(0.0, f64::max);
                self.seen.history.iter().rev().take(3).all(|(_, sizes)| sizes[part] <= TOLERANCE * peak)
                    && (peak > 0.0 || step >= self.earliest[1])
            };
            self.seen.done = step >= self.earliest[0] && left(0) && left(1);
        }
        Ok(())
    }

    /// If the wave grew steeper than the resolved harmonics can make it without ringing: [`crate::setup::Brief::shocks`].
    pub fn shocks(&self, plan: &Plan) -> Option<[f64; 2]> {
        let [pressure, rate, strain] = self.seen.largest;
        let steepest = (1.0 + 0.5 * plan.needs.spread) * TAU * plan.needs.frequency * pressure;
        (rate > steepest).then_some([pressure, strain / 2.0])
    }

    /// Follows a steady wave's change from period to period.
    pub fn compare(&mut self, backend: &mut dyn Backend, step: usize) -> Result<()> {
        let mut fresh = false;
        for (comparison, &kernel) in self.seen.comparisons.iter_mut().zip(&self.kernels) {
            let Some(age) = step.checked_sub(comparison.start) else { continue };
            let share = comparison.shares.iter().find(|share| share.0 == age);
            let ends = age == comparison.shares[comparison.shares.len() - 1].0;
            if age == 0 || share.is_some() {
                let sizes = backend.run(kernel, &[share.map_or(0.0, |share| share.1), f64::from(age == 0 || ends)])?;
                if ends {
                    (comparison.start, comparison.last, fresh) =
                        (step, Some([[sizes[0], sizes[1]], [sizes[2], sizes[3]]]), true);
                    comparison.covered += lag(self.ramp + comparison.covered);
                    comparison.shares = shares(lag(self.ramp + comparison.covered) as f64 * self.period);
                }
            }
        }
        if let (true, [Comparison { last: Some(a), .. }, Comparison { last: Some(b), .. }]) =
            (fresh, &self.seen.comparisons[..])
        {
            let unreached = if step >= self.earliest[1] { 0.0 } else { 1.0 };
            let change = |part: usize| {
                Some(a[0][part].hypot(b[0][part]) / a[1][part].hypot(b[1][part]))
                    .filter(|x| x.is_finite())
                    .unwrap_or(unreached)
            };
            self.seen.history.push((step, [change(0), change(1)]));
            self.seen.done = self.has_settled(0) && self.has_settled(1);
        }
        Ok(())
    }

    /// Whether the changes that are still to come, if they go on shrinking as they have, add up to little.
    fn has_settled(&self, part: usize) -> bool {
        let (lag, now) =
            (lag(self.ramp + self.seen.comparisons[1].covered), self.seen.history[self.seen.history.len() - 1].0);
        // A ringing whose beat fits the lag would pass unseen, so the comparison before counts too.
        let changes = || self.seen.history.iter().rev().map(|&(step, changes)| (step, changes[part]));
        let change = changes().take(if lag > 1 { 3 } else { 1 }).map(|entry| entry.1).fold(0.0, f64::max);
        let fourfold =
            changes().find(|earlier| earlier.1 >= 4.0 * change).map_or(self.seen.history[0].0, |earlier| earlier.0);
        let since_fourfold = (now - fourfold) as f64 / (lag as f64 * self.period);
        // Single precision leaves a noise of about this size.
        change < 2e-5 || change * (since_fourfold / 4f64.ln()).max(2.0) < TOLERANCE
    }
}
