//! What is done about a field that rings for long.
//!
//! The start excites modes at other frequencies, which a longer ramp leaves out. A mode at the drive's own frequency
//! magnifies the errors in phase.
//!
//! Between walls, a mode near its cut-off needs a thick sponge. A mesh's modes are not known, but a run tells of them:
//! its ramp excites the cut-offs of just those modes that are too long for its sponge, and they ring far longer than the
//! ramp. So a run that settles soon has none, and any other is repeated for modes twice as long.

use std::f64::consts::TAU;

use fem_core::time::Scheme;

use super::{Plan, Regime};
use crate::run::record::Window;
use crate::setup::{Brief, LONGEST_MODE};

/// The expected times in the trial of a run between walls, whose sponges may be too thin, and of any other.
const TRIALS: [f64; 2] = [6.0, 30.0];
/// The shortest mode that a repeated run is made for if the modes are not known, in free wavelengths.
const FIRST_MODE: f64 = LONGEST_MODE / 8.0;
/// A sponge for modes of some length sends no echo of any mode for so many periods, times that length squared.
const ECHO: f64 = 6.0;

impl Plan {
    /// Sets the ramp that earlier runs call for, and the trial. A case that `follows_time` keeps its ramp if it can.
    pub(super) fn quieten(&mut self, follows_time: bool) {
        let (brief, must_settle) = (self.brief, self.must_settle());
        // Modes ring at their cut-offs. Four beats with the nearest leave out 99.8% of that.
        let beats = brief.trapped.map(|stretch| 4.0 / (1.0 - (1.0 - stretch.powi(-2)).sqrt()));
        if let Some(periods) = brief.ramp.or(beats).filter(|_| must_settle) {
            let periods = periods.max(self.started * self.frequency);
            (self.ramp, self.started) = (Some(periods), periods / self.frequency);
        }
        // The length of a burst says nothing of how long it may take to leave.
        let is_burst = self.regime == Regime::Burst;
        let rise = if is_burst { 0.0 } else { self.started };
        let [short, long] = TRIALS.map(|times| times * (self.expected() - self.started + rise) - rise);
        self.trial = match (self.needs.longest_mode, brief.trapped) {
            (Some(_), None) => Some(short),
            (_, Some(_)) if is_burst && self.fixed_steps().is_none() => Some(self.started + 2.0 * short),
            _ if !must_settle || brief.ramp.is_some() => None,
            // A mode is as much slower than a free wave as it is longer.
            (Some(longest), Some(stretch)) if stretch < longest => {
                (stretch < LONGEST_MODE).then_some(self.started / 2.0 + 3.0 * stretch * self.crossing)
            }
            (_, None) if follows_time => Some(f64::INFINITY),
            _ => Some(long),
        };
    }

    /// Whether it is made for what an earlier run has shown.
    pub fn is_repeat(&self) -> bool {
        Brief { turn: None, ..self.brief } != Brief::default()
    }

    /// Whether the run goes on until a steady field has settled.
    fn must_settle(&self) -> bool {
        self.regime != Regime::Burst && self.fixed_steps().is_none()
    }

    /// The step at which its trial is over, unless the case ends it before it could be expected to have settled.
    pub fn trial_end(&self) -> Option<usize> {
        let end = (((self.started + self.trial?) / self.step) as usize).min(self.patience());
        self.fixed_steps().is_none_or(|steps| steps as f64 * self.step > self.expected()).then_some(end)
    }

    /// Whether a run that has not settled by a step has failed its trial.
    pub fn fails_at(&self, step: usize) -> bool {
        self.trial_end().is_some_and(|end| step >= end)
    }

    /// The brief of the next run, if this one has not settled in the `steps` of its trial. A burst between walls is
    /// repeated only once, for twice as long, since in truth it may never leave.
    pub fn after_trial(&self, steps: usize) -> Option<Brief> {
        let (trapped, periods) = (self.brief.trapped, |steps: usize| steps as f64 * self.step * self.frequency);
        let Some(longest) = self.needs.longest_mode.filter(|&longest| trapped.is_none_or(|suited| suited < longest))
        else {
            // The ramp would hide a decay that is no longer than itself.
            let steps = steps.min((TRIALS[1] * self.steps()) as usize + Window::length(self));
            let ringing = Some(self.travel(steps).max(self.needs.travel));
            return Some(Brief { ramp: Some(periods(steps)), ringing, ..self.brief });
        };
        let stretch = match (self.must_settle(), trapped) {
            (true, _) if longest.is_finite() => return Some(Brief { trapped: Some(longest), ..self.brief }),
            (true, _) => 2.0 * trapped.unwrap_or(0.0),
            (false, None) => (periods(self.fixed_steps().unwrap_or(2 * steps)) / ECHO).sqrt(),
            (false, Some(_)) => return None,
        };
        Some(Brief { trapped: Some(stretch.clamp(FIRST_MODE, LONGEST_MODE)), ..self.brief })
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
        (self.must_settle() && needs.travel > self.needs.travel && is_coarse).then_some(travel)
    }
}
