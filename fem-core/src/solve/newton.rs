//! Newton's method with inexact steps and a line search. For a linear system it checks the solve, and refines it.

use super::balance::Balance;
use super::krylov::Krylov;
use super::precondition::Inverse;
use super::workspace::Node;
use super::{Report, Settings, System, Vector, islands};
use crate::{Error, Reduction, Result};

/// How often a step may be halved.
const HALVINGS: i32 = 30;
/// How far the residual may exceed the first one on the way to the prescribed values. It is a prediction until they are
/// reached, and need not fall.
const GROWTH: f64 = 10.0;
/// The share of the residual that a step towards those values may leave. A rougher one would not carry them inwards.
const LIFTING: f64 = 1e-6;

struct Newton<'s> {
    system: &'s mut dyn System,
    settings: &'s Settings,
    state: &'s Vector,
    residual: Vector,
    diagonal: Vector,
    step: Vector,
    spare: Vector,
    /// The norm of the residual, as [`Settings`] defines it.
    norm: f64,
    /// Whether the state misses any prescribed values.
    lifts: bool,
    balance: Balance,
    report: Report,
}

/// The sizes of the residual at which a solve ends.
#[derive(Clone, Copy, Default)]
struct Goal {
    wanted: f64,
    /// The most that may be put down to the rounding of the state. The state of a singular system can grow until its
    /// rounding hides any residual.
    excused: f64,
    /// Under this, a residual that no longer falls is put down to rounding inside the form.
    stalled: f64,
}

impl Goal {
    /// For the first `norm`, and the `rounding` of the first state.
    fn new(settings: &Settings, epsilon: f64, norm: f64, rounding: f64) -> Self {
        Self {
            wanted: (settings.tolerance.max(epsilon) * norm).max(settings.absolute_tolerance).max(0.01 * rounding),
            excused: (epsilon.powf(0.25) * norm).max(2.0 * rounding),
            stalled: (epsilon.sqrt() * norm).max(epsilon.powf(-0.25) * rounding),
        }
    }

    /// For a residual's `norm`, the state's `rounding`, what the last linear solve `left`, and the norm `before` that.
    fn is_met(&self, norm: f64, rounding: f64, left: f64, before: Option<f64>) -> bool {
        let rounded = norm <= rounding.min(self.excused) && left <= self.wanted.max(0.1 * norm);
        let stalled = norm <= self.stalled && before.is_some_and(|before| norm > 0.9 * before);
        norm <= self.wanted || rounded || stalled
    }
}

/// Moves a system's `state` to a solution.
pub fn newton(system: &mut dyn System, state: &Vector, settings: &Settings) -> Result<Report> {
    settings.check()?;
    let [residual, diagonal, step, spare] = system.work().vectors("newton")?;
    let report = Report { residuals: Vec::new(), iterations: 0 };
    let (balance, norm, lifts) = (Balance::new(state.0.len(), looseness(settings, system.work().epsilon)), 0.0, false);
    Newton { system, settings, state, residual, diagonal, step, spare, norm, lifts, balance, report }.run()
}

/// The share of an earlier size under which a state counts as zero.
fn looseness(settings: &Settings, epsilon: f64) -> f64 {
    settings.tolerance.max(epsilon).sqrt()
}

/// `|S residual|`, in the units of the stiffest component.
pub fn measure(system: &mut dyn System, inverse: &Inverse, residual: &Vector) -> Result<f64> {
    let [scaled] = system.work().vectors("krylov")?;
    system.work().multiply(&inverse.scales, residual, &scaled)?;
    Ok(system.work().norm(&scaled)? / inverse.unit)
}

impl Newton<'_> {
    fn run(mut self) -> Result<Report> {
        let (settings, epsilon, linear) = (self.settings, self.system.work().epsilon, self.system.is_linear());
        // `left` is what the last linear solve left of the residual, and `first` the first `scale`.
        let (mut goal, mut left, mut first) = (Goal::default(), f64::INFINITY, None);
        // `before` is the norm a step ago, if it had the same boosts. Those are kept up to date once the goal `was_met`.
        let (mut inverse, mut before, mut was_met) = (self.linearise()?, None, false);
        loop {
            let steps = self.report.residuals.len();
            self.system.work().multiply(&self.diagonal, self.state, &self.spare)?;
            // The size of the terms that cancel in the residual.
            let (norm, lifts, scale) = (self.norm, self.lifts, measure(self.system, &inverse, &self.spare)?);
            let rounding = 4.0 * epsilon * scale;
            let first = *first.get_or_insert(scale);
            if goal.wanted == 0.0 {
                goal = Goal::new(settings, epsilon, norm, rounding);
            }
            let (mut is_met, loose) =
                (!lifts && goal.is_met(norm, rounding, left, before), looseness(settings, epsilon));
            // A first state that is wild or nearly singular has a residual so large that a tiny part of it says
            // nothing. Unless the solution is zero, the residual is then still comparable to its terms.
            if is_met && !linear && scale > loose * first && norm > (loose * scale).max(settings.absolute_tolerance) {
                (goal, is_met) = (Goal::new(settings, epsilon, norm, rounding), false);
            }
            // With islands, only a step shows whether the first state is a solution.
            let islands = islands::tolerance(&inverse, loose, epsilon).filter(|_| norm > settings.absolute_tolerance);
            is_met &= steps > 0 || islands.is_none();
            was_met |= is_met;
            self.balance.observe(self.system, &inverse, [&self.diagonal, &self.spare, &self.residual])?;
            if was_met
                && norm > settings.absolute_tolerance
                && let Some(growth) = self.balance.update()
            {
                inverse.boost(self.system, &self.balance.boosts)?;
                (self.norm, left, before) = (measure(self.system, &inverse, &self.residual)?, growth * left, None);
                continue;
            }
            self.report.residuals.push(norm);
            if is_met {
                return self.finish(&inverse);
            }
            let progress = format!("the residual went from {:.1e} to {norm:.1e}", self.report.residuals[0]);
            if steps >= settings.max_steps {
                return Err(Error::Unconverged(format!("in {steps} steps of Newton's method {progress}")));
            }
            // Eisenstat and Walker's second choice: as exact as the linearisation has lately been.
            let forcing = before.map_or(0.01, |before| 0.9 * (norm / before).powi(2));
            let forcing = if linear {
                0.0
            } else if lifts {
                LIFTING
            } else {
                forcing
            };
            (left, before) = (self.find_step(&inverse, goal.wanted, forcing, islands)?, Some(norm));
            let harmless = match lifts {
                true if norm <= goal.wanted => f64::MAX,
                true => GROWTH * self.report.residuals[0],
                false => rounding.min(goal.excused).max(goal.stalled),
            };
            if !self.search(&inverse, harmless)? {
                let cause =
                    "the problem may be singular, have no solution, or need a better first state or more precision";
                return Err(Error::Unconverged(format!("{progress}, and no step lowers it further: {cause}")));
            }
            if !linear {
                inverse = self.linearise()?;
            }
        }
    }

    /// Ends a solve whose residual is small enough, unless rounding has lost the level of an island.
    fn finish(self, inverse: &Inverse) -> Result<Report> {
        let Self { system, settings, residual, step, mut report, .. } = self;
        let (epsilon, max_iterations) = (system.work().epsilon, settings.max_iterations);
        let loose = looseness(settings, epsilon);
        if let Some(tolerance) = islands::tolerance(inverse, loose, epsilon) {
            let mut krylov = Krylov { system, inverse, tolerance, max_iterations, iterations: &mut report.iterations };
            islands::check(&mut krylov, settings.method, loose, [&residual, &step])?;
        }
        Ok(report)
    }

    /// The preconditioner at the state. The residual is measured anew by its scales.
    fn linearise(&mut self) -> Result<Inverse> {
        let steps = self.report.residuals.len();
        if steps == 0 {
            self.evaluate()?;
        }
        self.system.diagonal(&self.diagonal)?;
        if !(self.system.work().norm(&self.residual)? + self.system.work().norm(&self.diagonal)?).is_finite() {
            let place = if steps == 0 { "the first state".into() } else { format!("the state after step {steps}") };
            return Err(Error::Unconverged(format!("the residual or the Jacobian is not finite at {place}")));
        }
        let inverse = Inverse::new(self.system, self.settings.preconditioner, &self.diagonal, &self.balance.boosts)?;
        self.norm = measure(self.system, &inverse, &self.residual)?;
        Ok(inverse)
    }

    /// Works out the residual. If the state misses prescribed values, it gets the linear effect of moving to them, so
    /// that they enter with the rest of a step and not as a jump next to the boundary.
    fn evaluate(&mut self) -> Result<()> {
        self.system.residual(&self.residual)?;
        let [gap, effect] = self.system.work().vectors("krylov")?;
        let gaps =
            self.system.work().each("gap", [self.state, &gap], &[], &|Node { pass, free, fixed }, [u, to]| {
                let gap = free.select(pass.constant(0.0), fixed - pass.load(u));
                pass.store(to, gap);
                pass.reduce(Reduction::Largest, gap);
            })?;
        self.lifts = gaps > 0.0;
        if self.lifts {
            self.system.apply(&gap, &effect)?;
            self.system.work().combine([(1.0, &self.residual), (1.0, &effect)], &self.residual)?;
        }
        Ok(())
    }

    /// Sets the step, divided by `|S residual|`. The linear solve may leave the share `forcing` of the residual, or half
    /// of what is `wanted`, but no more than `islands` need. Returns what it left.
    fn find_step(&mut self, inverse: &Inverse, wanted: f64, forcing: f64, islands: Option<f64>) -> Result<f64> {
        let Self { system, settings, residual, step, norm, report, .. } = self;
        if *norm <= wanted && islands.is_none() {
            return system.work().clear(step).map(|()| *norm);
        }
        let tolerance = forcing.max(0.5 * wanted / *norm).min(islands.unwrap_or(0.1));
        let (max_iterations, iterations) = (settings.max_iterations, &mut report.iterations);
        system.work().scale(-1.0 / (*norm * inverse.unit), residual, residual)?;
        let mut krylov = Krylov { system: *system, inverse, tolerance, max_iterations, iterations };
        Ok(*norm * krylov.solve(settings.method, residual, step)?)
    }

    /// Moves the state by the step, or by the largest share of it that lowers the residual or keeps it `harmless`. If
    /// there is none, the state stays where it was.
    fn search(&mut self, inverse: &Inverse, harmless: f64) -> Result<bool> {
        let (norm, vectors) = (self.norm, [self.spare.clone(), self.step.clone(), self.state.clone()]);
        self.system.work().combine([(1.0, self.state)], &self.spare)?;
        for share in (0..=HALVINGS).map(|halvings| 0.5f64.powi(halvings)).chain([0.0]) {
            let factors = [share * norm * inverse.unit, 1.0 - share];
            self.system.work().each(
                "step",
                vectors.each_ref(),
                &factors,
                &|Node { pass, free, fixed }, [start, step, u]| {
                    let (start, step) = (pass.load(start), pass.parameter(0) * pass.load(step));
                    pass.store(u, free.select(start + step, fixed + pass.parameter(1) * (start - fixed)));
                },
            )?;
            self.system.state_changed();
            self.evaluate()?;
            self.norm = measure(self.system, inverse, &self.residual)?;
            if share > 0.0 && self.norm <= ((1.0 - 1e-4 * share) * norm).max(harmless) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
