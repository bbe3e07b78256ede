//! Turns samples into a smooth function of time with a known band.

mod samples;
mod spectrum;

use std::f64::consts::PI;

pub use self::samples::MAX_SAMPLES;
use self::samples::{check, evenly};
use self::spectrum::{Spectrum, gain};
use super::rise;

/// The longest signal, in periods of its centre frequency.
const MAX_PERIODS: f64 = 1e4;
/// The share of the peak that the filter may put before the first sample, and that is cut off.
const MAX_EARLY: f64 = 0.01;
/// How many times the centre frequency the cutoff may be, unless it is given.
const WIDEST: f64 = 8.0;

/// What is wrong, and with which sample.
type Fault = (Option<usize>, String);

/// A signal that starts at time zero, and whose largest magnitude is 1.
#[derive(Debug, PartialEq)]
pub struct Pulse {
    pub duration: f64,
    /// The time of the first sample. It is zero unless the start is abrupt.
    pub wait: f64,
    /// The frequency that halves its energy.
    pub centre: f64,
    /// The frequency under which it has next to no energy.
    pub lowest: f64,
    /// The highest frequency that is kept whole.
    pub cutoff: f64,
    /// The frequency of a tone that needs as fine a mesh.
    pub resolved: f64,
    /// How far it is from the samples.
    pub removed: f64,
    /// The factors of cubic B-splines, `step` apart. They repeat, after a silence.
    splines: Vec<f64>,
    step: f64,
    /// What the splines give at the start and at the end, which is faded out so that nothing jumps.
    ends: [f64; 2],
}

impl Pulse {
    pub fn new(times: &[f64], values: &[f64], cutoff: Option<f64>) -> Result<Self, Fault> {
        let peak = check(times, values)?;
        let duration = times[times.len() - 1] - times[0];
        let samples: Vec<f64> = evenly(times, values).into_iter().map(|value| value / peak).collect();
        if !(samples.iter().all(|x| x.abs() < 2.0) && samples.iter().any(|x| x.abs() > 0.5)) {
            return Err((None, "its times are too uneven for a curve through its samples: resample it".into()));
        }
        let interval = duration / (samples.len() - 1) as f64;
        let spectrum = Spectrum::new(&samples, interval);
        let (centre, nyquist) = (spectrum.quantile(0.5), 0.5 / interval);
        let refuse = |cause: String| Err((None, cause));
        if 2.0 * centre > nyquist {
            let count = 2.0 * nyquist / centre;
            return refuse(format!(
                "has {count:.1} samples a period of {centre:.3e} Hz, and needs 4: is it all noise?"
            ));
        } else if centre * duration > MAX_PERIODS {
            let periods = centre * duration;
            return refuse(format!("lasts {periods:.0} periods of {centre:.3e} Hz, and the limit is {MAX_PERIODS}"));
        }
        let cutoff = cutoff.unwrap_or_else(|| spectrum.cutoff(centre, nyquist));
        if !(centre..=nyquist).contains(&cutoff) {
            let range = format!("the signal's centre, {centre:.3e} Hz, to half its sampling rate, {nyquist:.3e} Hz");
            return refuse(format!("the cutoff must be from {range}, not {cutoff:?}"));
        }

        let count = ((8.0 * cutoff / spectrum.spacing) as usize).next_power_of_two();
        let step = 1.0 / (count as f64 * spectrum.spacing);
        // A B-spline's own spectrum is the fourth power of a sinc.
        let sharpen = |angle: f64| if angle > 0.0 { (angle / angle.sin()).powi(4) } else { 1.0 };
        let splines = spectrum.filtered(count, |frequency| gain(frequency, cutoff) * sharpen(PI * frequency * step));
        let (lowest, resolved) = (spectrum.quantile(0.005).max(centre / WIDEST), spectrum.resolved(cutoff));
        let (wait, removed, ends) = (0.0, 0.0, [0.0; 2]);
        let mut pulse = Self { duration, wait, centre, lowest, cutoff, resolved, removed, splines, step, ends };
        // The filter spreads a corner both ways. To cut it off would leave a kink, and the steps a lasting offset.
        let ringing = (4.0 / cutoff).min(duration / 2.0);
        let early = largest((0..64).map(|i| pulse.spline(-ringing * f64::from(i) / 64.0)[0]));
        pulse.wait = if early > MAX_EARLY { ringing } else { 0.0 };
        pulse.duration += pulse.wait + ringing;
        pulse.ends = [-pulse.wait, duration + ringing].map(|time| pulse.spline(time)[0]);
        let sent = |index: usize| pulse.at(pulse.wait + index as f64 * interval)[0];
        pulse.removed = largest(samples.iter().enumerate().map(|(index, sample)| sample - sent(index)));
        let height = largest((0..(8.0 * pulse.duration / step) as usize).map(|i| pulse.at(i as f64 * step / 8.0)[0]));
        pulse.splines.iter_mut().chain(&mut pulse.ends).for_each(|value| *value /= height);
        Ok(pulse)
    }

    /// Its value and its derivative.
    pub fn at(&self, time: f64) -> [f64; 2] {
        if !(0.0..self.duration).contains(&time) {
            return [0.0; 2];
        }
        let ([value, slope], fade) = (self.spline(time - self.wait), (2.0 / self.cutoff).min(self.duration / 2.0));
        let (end, distance, sign) =
            if 2.0 * time < self.duration { (0, time, 1.0) } else { (1, self.duration - time, -1.0) };
        let [risen, rate] = rise(distance / fade);
        [value - self.ends[end] * (1.0 - risen), slope + sign * self.ends[end] * rate / fade]
    }

    fn spline(&self, time: f64) -> [f64; 2] {
        let (count, steps) = (self.splines.len(), time / self.step);
        let (index, x) = ((steps.floor() + count as f64) as usize, steps - steps.floor());
        let [a, b, c, d] = std::array::from_fn(|i| self.splines[(index + count + i - 1) % count]);
        let (linear, square, cube) = ((c - a) / 2.0, (a + c) / 2.0 - b, (d - a) / 6.0 + (b - c) / 2.0);
        let value = (a + 4.0 * b + c) / 6.0 + x * (linear + x * (square + x * cube));
        [value, (linear + x * (2.0 * square + 3.0 * x * cube)) / self.step]
    }
}

fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, |most, value| value.abs().max(most))
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    fn bell(time: f64) -> f64 {
        (-(time - 3.0).powi(2)).exp() * (TAU * (time - 3.0)).cos()
    }

    fn pulse(times: impl Iterator<Item = f64>, mut signal: impl FnMut(f64) -> f64) -> Pulse {
        let times: Vec<f64> = times.collect();
        Pulse::new(&times, &times.iter().map(|&time| signal(time)).collect::<Vec<_>>(), None).unwrap()
    }

    fn even(count: u32) -> impl Iterator<Item = f64> {
        (0..=count).map(move |i| 6.0 * f64::from(i) / f64::from(count))
    }

    fn error(pulse: &Pulse, signal: impl Fn(f64) -> f64) -> f64 {
        let error = largest(even(997).map(|time| pulse.at(pulse.wait + time)[0] - signal(time)));
        println!(
            "{error:.5} off, {:.5} removed, {:.3?} Hz",
            pulse.removed,
            [pulse.centre, pulse.resolved, pulse.cutoff]
        );
        error
    }

    #[test]
    fn coarse_fine_and_uneven_samples_give_the_same_pulse() {
        let uneven = even(90).map(|time| time + 0.02 * (37.0 * time).sin());
        let gap = even(120).chain([40.0]);
        for pulse in [pulse(even(36), bell), pulse(even(50_000), bell), pulse(uneven, bell), pulse(gap, bell)] {
            assert!(error(&pulse, bell) < 0.002 && pulse.at(20.0)[0].abs() < 1e-3);
            assert!(pulse.wait == 0.0 && (pulse.centre - 1.0).abs() < 0.002 && (1.6..1.8).contains(&pulse.cutoff));
        }
    }

    #[test]
    fn noise_does_not_widen_the_band() {
        let mut random = fastrand::Rng::with_seed(1);
        for (count, size) in [(100, 0.01), (300, 0.03), (3000, 0.01), (3000, 0.04), (50_000, 0.04)] {
            let pulse = pulse(even(count), |time| bell(time) + size * (2.0 * random.f64() - 1.0));
            assert!(error(&pulse, bell) < size && pulse.resolved < 1.25, "{count} {size}");
        }
    }

    #[test]
    fn a_weak_overtone_and_a_pulse_of_one_sign_are_kept() {
        let overtone = |time: f64| 0.95 * bell(time) + 0.05 * bell(5.0 * time - 12.0);
        let push = |time: f64| (-(time - 3.0).powi(2)).exp();
        assert!(error(&pulse(even(600), push), push) < 0.005);
        assert!(error(&pulse(even(600), overtone), overtone) < 0.01);
    }

    #[test]
    fn corners_are_rounded_and_the_derivative_is_that_of_the_pulse() {
        let abrupt = |time: f64| (TAU * time / 2.0).sin() + 0.03;
        let pulse = pulse(even(600), abrupt);
        assert!(error(&pulse, abrupt) < 0.15 && pulse.removed > 0.01 && pulse.cutoff < WIDEST / 2.0);
        for [value, slope] in [1e-9, pulse.duration - 1e-9].map(|time| pulse.at(time)) {
            assert!(value.abs() < 1e-8 && slope.abs() < 0.02, "{value} and {slope}");
        }
        for time in (1..900).map(|i| f64::from(i) / 100.0) {
            let slope = (pulse.at(time + 1e-6)[0] - pulse.at(time - 1e-6)[0]) / 2e-6;
            assert!((slope - pulse.at(time)[1]).abs() < 1e-6);
        }
    }
}
