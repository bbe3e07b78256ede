//! How sources move in time.

mod delays;
mod pulse;

use std::f64::consts::TAU;
use std::sync::Arc;

use fem_core::time::Forcing;
use fem_core::{Backend, Coefficient, Expr, Pass};
use num_complex::Complex64;

pub use self::delays::{Delayed, expand};
pub use self::pulse::{MAX_SAMPLES, Pulse};
use crate::case::Source;

/// A tone under a smooth envelope, or a pulse.
#[derive(Clone, Debug, PartialEq)]
pub struct Signal {
    pub frequency: f64,
    /// The length of a burst, in periods.
    pub cycles: Option<f64>,
    /// The length of a ramp, in periods.
    pub ramp: f64,
    /// It replaces the tone.
    pulse: Option<Arc<Pulse>>,
}

/// A rise from 0 to 1 as `x` does, and its slope. It has four continuous derivatives, so it keeps the order of the time
/// scheme.
fn rise(x: f64) -> [f64; 2] {
    let x = x.clamp(0.0, 1.0);
    [x.powi(5) * (126.0 + x * (-420.0 + x * (540.0 + x * (-315.0 + x * 70.0)))), 630.0 * (x * (1.0 - x)).powi(4)]
}

impl Signal {
    fn tone(frequency: f64, cycles: Option<f64>) -> Self {
        Self { frequency, cycles, ramp: cycles.map_or(5.0, |cycles| (cycles / 2.0).min(3.0)), pulse: None }
    }

    pub fn of(source: &Source) -> Self {
        let pulse = source.signal.as_ref().map(|waveform| waveform.pulse.clone());
        Self { pulse, ..Self::tone(source.frequency, source.cycles) }
    }

    pub fn is_continuous(&self) -> bool {
        self.cycles.is_none() && self.pulse.is_none()
    }

    /// The time from which the envelope stays as it is.
    pub fn steady_from(&self) -> f64 {
        self.pulse.as_ref().map_or(self.cycles.unwrap_or(self.ramp) / self.frequency, |pulse| pulse.duration)
    }

    /// The frequency of a continuous wave that needs as fine a mesh and step.
    pub fn resolved(&self) -> f64 {
        let tone = self.frequency * self.cycles.map_or(1.0, |_| 1.0 + 0.6 / self.ramp.powi(2));
        self.pulse.as_ref().map_or(tone, |pulse| pulse.resolved.max(tone))
    }

    /// The frequencies between which the medium has to follow its law, harmonics aside.
    pub fn band(&self) -> [f64; 2] {
        let [low, high] = [self.frequency / 2.0, self.frequency];
        self.pulse.as_ref().map_or([low, high], |pulse| [pulse.lowest.min(low), pulse.cutoff])
    }

    /// The envelope times `exp(i omega t)`, or `i` times the pulse, and its derivative.
    pub fn at(&self, time: f64) -> [Complex64; 2] {
        if let Some(pulse) = &self.pulse {
            return pulse.at(time).map(|value| Complex64::I * value);
        }
        let periods = time * self.frequency;
        let left = self.cycles.map_or(f64::INFINITY, |cycles| cycles - periods);
        let [envelope, slope] = rise(periods.min(left) / self.ramp);
        let (slope, tone) =
            ((slope * self.frequency / self.ramp).copysign(left - periods), Complex64::cis(TAU * periods));
        [envelope * tone, Complex64::new(slope, TAU * self.frequency * envelope) * tone]
    }
}

/// A pattern in space that follows a copy of a signal, or of its derivative.
#[derive(Clone)]
pub struct Load {
    pub pattern: Coefficient,
    pub signal: Signal,
    pub derivative: bool,
    pub copy: Delayed,
}

/// The force of all sources, per unit mass.
#[derive(Clone)]
pub struct Loads(pub Vec<Load>);

impl Loads {
    /// How many values their patterns store, and how many entries their tables of pages have.
    pub fn stored(&self) -> [f64; 2] {
        self.0.iter().fold([0.0; 2], |[values, tables], load| match &load.pattern {
            Coefficient::Nodal(pages) => [values + pages.values.len() as f64, tables + pages.table.len() as f64],
            _ => [values, tables],
        })
    }

    /// The time from which they are all steady or silent.
    pub fn steady_from(&self) -> f64 {
        self.0.iter().map(|load| load.copy.delay + load.signal.steady_from()).fold(0.0, f64::max)
    }
}

impl Forcing for Loads {
    fn force<'a>(&self, pass: &'a Pass, instant: usize) -> Expr<'a> {
        let term = |(index, load): (usize, &Load)| {
            pass.parameter(instant * self.0.len() + index) * pass.coefficient(&load.pattern)
        };
        self.0.iter().enumerate().map(term).fold(pass.constant(0.0), |sum, term| sum + term)
    }

    fn set(&mut self, _: &mut dyn Backend, _: usize, time: f64, parameters: &mut Vec<f64>) -> fem_core::Result<()> {
        parameters.extend(self.0.iter().map(|load| load.copy.at(&load.signal, time)[usize::from(load.derivative)]));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_derivative_is_that_of_the_signal_and_a_burst_ends() {
        for cycles in [None, Some(1.0), Some(4.5), Some(20.0)] {
            let signal = Signal::tone(2.0, cycles);
            for time in (0..300).map(|i| f64::from(i) * 0.037) {
                let slope = (signal.at(time + 1e-6)[0] - signal.at(time - 1e-6)[0]) / 2e-6;
                assert!((slope - signal.at(time)[1]).norm() < 1e-6);
            }
            assert_eq!(signal.at(signal.steady_from() + 0.01)[0].norm().round(), f64::from(cycles.is_none()));
        }
    }
}
