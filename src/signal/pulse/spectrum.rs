//! A signal's spectrum: its band, and the filter that limits it.

use std::f64::consts::PI;

use num_complex::Complex64;
use rustfft::algorithm::Radix4;
use rustfft::{Fft, FftDirection};

use super::{WIDEST, largest};

/// The share of the peak by which the cutoff may change a signal without noise.
const TOLERANCE: f64 = 0.003;
/// The filter's gain falls from 1 at the cutoff to 0 at this many times it.
const ROLL_OFF: f64 = 1.25;

/// The share of a frequency that passes the filter.
pub fn gain(frequency: f64, cutoff: f64) -> f64 {
    (PI / 2.0 * ((ROLL_OFF - frequency / cutoff) / (ROLL_OFF - 1.0)).clamp(0.0, 1.0)).sin().powi(2)
}

/// The Fourier series of samples and a silence after them, from the frequency zero up.
pub struct Spectrum {
    terms: Vec<Complex64>,
    pub spacing: f64,
}

impl Spectrum {
    pub fn new(samples: &[f64], interval: f64) -> Self {
        let count = (2 * samples.len()).next_power_of_two().max(4096);
        let mut terms: Vec<Complex64> = samples.iter().map(|sample| (sample / count as f64).into()).collect();
        terms.resize(count, Complex64::ZERO);
        Radix4::new(count, FftDirection::Forward).process(&mut terms);
        terms.truncate(count / 2);
        Self { terms, spacing: 1.0 / (count as f64 * interval) }
    }

    fn lines(&self) -> impl Iterator<Item = (f64, Complex64)> {
        self.terms.iter().enumerate().map(|(index, &term)| (index as f64 * self.spacing, term))
    }

    /// So many samples of the series, a power of two, after a filter.
    pub fn filtered(&self, count: usize, gain: impl Fn(f64) -> f64) -> Vec<f64> {
        let term = |(frequency, term)| term * gain(frequency) * if frequency > 0.0 { 2.0 } else { 1.0 };
        let mut series: Vec<Complex64> = self.lines().take(count / 2).map(term).collect();
        series.resize(count, Complex64::ZERO);
        Radix4::new(count, FftDirection::Inverse).process(&mut series);
        series.into_iter().map(|value| value.re).collect()
    }

    /// The frequency under which a share of the energy lies.
    pub fn quantile(&self, share: f64) -> f64 {
        let energies = || self.terms.windows(2).map(|pair| pair[0].norm_sqr() + pair[1].norm_sqr());
        let mut left = share * energies().sum::<f64>();
        let passed = energies().map(|energy| {
            let part = if left > 0.0 { (left / energy).min(1.0) } else { 0.0 };
            left -= energy;
            part
        });
        self.spacing * passed.sum::<f64>()
    }

    /// A little above the lowest cutoff that takes no more from the signal than the tolerance and the noise. The noise
    /// is what lies in the octave above the highest cutoff allowed.
    pub fn cutoff(&self, centre: f64, nyquist: f64) -> f64 {
        let top = (WIDEST * centre).min(0.7 * nyquist);
        let count = ((16.0 * top / self.spacing) as usize).next_power_of_two();
        let between =
            |low, high| largest(self.filtered(count, |frequency| gain(frequency, high) - gain(frequency, low)));
        let noise = between(top, 2.0 * top) * (top / (nyquist - top).min(top)).sqrt();
        let mut ends = [centre, top];
        for _ in 0..7 {
            let middle = (ends[0] * ends[1]).sqrt();
            ends[usize::from(between(middle, top) <= TOLERANCE + 1.5 * noise)] = middle;
        }
        (1.15 * ends[1]).min(top)
    }

    /// The mesh's error grows with about the eighth power of the frequency, so this is that power's mean over the
    /// spectrum of the derivative, which is what arrives at a focus.
    pub fn resolved(&self, cutoff: f64) -> f64 {
        let moment = |power: i32| {
            let part = |(frequency, term): (f64, Complex64)| {
                term.norm() * gain(frequency, cutoff) * (frequency / cutoff).powi(power)
            };
            self.lines().map(part).sum::<f64>()
        };
        cutoff * (moment(9) / moment(1)).powf(0.125).max(0.5)
    }
}
