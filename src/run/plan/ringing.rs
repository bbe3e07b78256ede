//! What is done about a steady field that rings for long.
//!
//! The start excites modes at other frequencies, which a longer ramp leaves out. A mode at the drive's own frequency
//! magnifies the errors in phase.

use std::f64::consts::TAU;

use fem_core::time::Scheme;

use super::{Plan, Regime};
use crate::setup::Brief;

/// The [`Plan::trial`] of a duct, whose sponges may be too thin, and of any other run, which is only slow.
const TRIALS: [f64; 2] = [6.0, 30.0];

impl Plan {
    /// Sets the trial, and the ramp that earlier runs call for if the sources `may_ramp` as they like.
    pub(super) fn quieten(&mut self, may_ramp: bool) {
        let (brief, duct) = (self.brief, self.needs.duct);
        self.trial = match self.fixed_steps() {
            None if duct.is_some() && !brief.trapped => Some(TRIALS[0]),
            None if may_ramp && brief.ramp.is_none() => Some(TRIALS[1]),
            _ => None,
        };
        // A duct rings at its modes' cut-offs. Four beats with the nearest leave out 99.8% of that.
        let beats = duct.filter(|_| brief.trapped).map(|stretch| 4.0 / (1.0 - (1.0 - stretch.powi(-2)).sqrt()));
        if let Some(periods) = brief.ramp.or(beats).filter(|_| may_ramp) {
            let periods = periods.max(self.started * self.frequency);
            (self.ramp, self.started) = (Some(periods), periods / self.frequency);
        }
    }

    /// The step at which its trial is over.
    pub fn trial_end(&self) -> Option<usize> {
        self.trial.map(|times| (times * self.steps()) as usize)
    }

    /// The brief of the next run, if this one has not settled in the `steps` of its trial.
    pub fn after_trial(&self, steps: usize) -> Brief {
        match self.needs.duct {
            Some(_) if !self.brief.trapped => Brief { trapped: true, ..self.brief },
            // The ramp would hide a decay that is no longer than itself.
            _ => Brief {
                ramp: Some(steps as f64 * self.step * self.frequency),
                ringing: Some(self.travel(steps).max(self.needs.travel)),
                ..self.brief
            },
        }
    }

    /// The radians over which errors in phase build up, in a field that settles in so many steps. That takes six decay
    /// times, and a relative error in the wavenumber changes a resonance by at most itself times half the radians in one.
    fn travel(&self, steps: usize) -> f64 {
        TAU * self.needs.frequency * (steps as f64 * self.step - self.started - self.crossing) / 12.0
    }

    /// If the field took so many steps to settle that the phase of its echoes may be wrong: how far they travel.
    pub fn ringing(&self, steps: usize) -> Option<f64> {
        let travel = self.travel(steps);
        // Few resonances are driven where they are most sensitive, so twice the usual error is let pass.
        let mut needs = self.needs.clone();
        needs.travel = travel / 2.0;
        let is_coarse = self.size.nodes_per_wavelength < 0.999 * needs.nodes_per_wavelength(self.size.degree)
            || self.scheme == Scheme::Rk4 && self.step > needs.longest_step();
        let has_settled = self.regime != Regime::Burst && self.fixed_steps().is_none();
        (has_settled && needs.travel > self.needs.travel && is_coarse).then_some(travel)
    }
}
