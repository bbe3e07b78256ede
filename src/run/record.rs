//! Sums the pressure over time, on the device: harmonics, peaks, the mean square and the losses.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use fem_core::time::Stepper;
use fem_core::{Backend, Expr, Field, Kernel, Pass, Program};

use super::plan::{Plan, Regime};
use crate::Result;
use crate::wave::Wave;

/// The steps over which a field is recorded.
#[derive(Clone, Debug)]
pub struct Window {
    pub steps: Range<usize>,
    /// Only every so many are used.
    stride: usize,
    /// The length in steps of a raised-cosine taper, two periods long, which keeps the harmonics apart even
    /// if the step does not divide a period.
    taper: Option<f64>,
    /// Makes the weights sum to 1.
    scale: f64,
}

impl Window {
    /// The number of steps that a steady wave is recorded for.
    pub fn length(plan: &Plan) -> usize {
        let steps = plan.period() / plan.step;
        // Without a taper, a peak could fall between the last step and the first.
        let plain = plan.regime == Regime::Tone && (steps - steps.round()).abs() < 1e-6;
        if plain { steps.round() as usize } else { (2.0 * steps).ceil() as usize }
    }

    /// The window that ends with step `last`. A burst's starts with the run.
    pub fn ending(plan: &Plan, last: usize) -> Self {
        // A sine wave needs few samples, and peaks between samples a few more. Without a taper they must divide the period.
        let (period, length) = (plan.period() / plan.step, Self::length(plan));
        let taper = (length as f64 > period + 0.5).then_some(2.0 * period);
        let rate = if plan.regime == Regime::Tone { 8.0 } else { 16.0 * plan.needs.spread } * plan.needs.frequency;
        let fits = |&stride: &usize| taper.is_some() || length.is_multiple_of(stride);
        let stride = (2..=(1.0 / (rate * plan.step)) as usize).rev().find(fits).unwrap_or(1);
        if plan.regime == Regime::Burst {
            return Self { steps: 0..last / stride * stride + 1, stride, taper: None, scale: 1.0 };
        }
        let mut window = Self { steps: (last + 1).saturating_sub(length)..last + 1, stride, taper, scale: 1.0 };
        window.scale = 1.0 / window.steps.clone().filter_map(|step| window.weight(step)).sum::<f64>();
        window
    }

    /// The first step that is used.
    pub fn first(&self) -> usize {
        self.steps.start + (self.steps.len() - 1) % self.stride
    }

    /// The weight of a step, if it is used.
    pub fn weight(&self, step: usize) -> Option<f64> {
        let left = self
            .steps
            .contains(&step)
            .then(|| self.steps.end - 1 - step)
            .filter(|left| left.is_multiple_of(self.stride))?;
        Some(
            self.scale * self.taper.map_or(1.0, |length| (PI * (left as f64 + 0.5).min(length) / length).sin().powi(2)),
        )
    }
}

/// How the pressure at one step goes into the sums.
#[derive(Clone, Copy)]
pub struct Sample {
    /// How far the fundamental has turned.
    pub periods: f64,
    /// With none, it counts for the peaks alone.
    pub weight: f64,
    /// Whether it overwrites what the harmonics' fields held.
    pub is_first: bool,
}

/// The sums for one set of points.
pub struct Recorder {
    /// For each harmonic, the factors of its sine and of its cosine: the real and imaginary part of its amplitude.
    pub harmonics: Vec<[Field; 2]>,
    /// The largest pressure, and the largest of its negative.
    pub peaks: Option<[Field; 2]>,
    /// The second of those, which may be kept alone.
    trough: Option<Field>,
    pub mean_square: Option<Field>,
    /// The last two pressures.
    earlier: Option<[Field; 2]>,
    kernel: Kernel,
}

/// What a recorder keeps besides harmonics.
#[derive(Clone, Copy, PartialEq)]
pub enum Extras {
    None,
    /// The peaks at the steps.
    Peaks,
    /// The negative peak at the steps, and the mean square.
    Exposure,
    /// The peaks between steps too, and the mean square.
    All,
}

/// The largest of three values in a row, or the top of the parabola through them if the middle one is the largest.
fn crest<'a>([first, middle, last]: [Expr<'a>; 3], known: Expr<'a>) -> Expr<'a> {
    let (rise, fall) = (middle - first, middle - last);
    (known * rise.min(fall)).select(middle + (rise - fall) * ((rise - fall) / (8.0 * (rise + fall))), last)
}

impl Recorder {
    pub fn new(backend: &mut dyn Backend, pressure: Field, harmonics: usize, extras: Extras) -> Result<Self> {
        let mut pair = || Ok::<_, fem_core::Error>([backend.like(pressure)?, backend.like(pressure)?]);
        let harmonics: Vec<[Field; 2]> = (0..harmonics).map(|_| pair()).collect::<fem_core::Result<_>>()?;
        let peaks = matches!(extras, Extras::Peaks | Extras::All).then(&mut pair).transpose()?;
        let earlier = (extras == Extras::All).then(pair).transpose()?;
        let mut single = |wanted: bool| wanted.then(|| backend.like(pressure)).transpose();
        let trough = single(extras == Extras::Exposure)?.or(peaks.map(|peaks| peaks[1]));
        let mean_square = single(matches!(extras, Extras::Exposure | Extras::All))?;
        let program = Program::trace(|pass: &Pass| {
            let (p, [keep, known, weight]) = (pass.load(pressure), [0, 1, 2].map(|index| pass.parameter(index)));
            for (index, &sum) in harmonics.as_flattened().iter().enumerate() {
                pass.store(sum, keep * pass.load(sum) + pass.parameter(3 + index) * p);
            }
            for (peak, sign) in peaks.map(|peaks| (peaks[0], 1.0)).into_iter().chain(trough.zip(Some(-1.0))) {
                let top = earlier.map_or(sign * p, |[older, old]| {
                    crest([pass.load(older), pass.load(old), p].map(|x| sign * x), known)
                });
                pass.store(peak, pass.load(peak).max(top));
            }
            if let Some([older, old]) = earlier {
                pass.store(older, pass.load(old));
                pass.store(old, p);
            }
            if let Some(square) = mean_square {
                pass.store(square, pass.load(square) + weight * p * p);
            }
        });
        Ok(Self { harmonics, peaks, trough, mean_square, earlier, kernel: backend.compile(program)? })
    }

    /// All that it holds.
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        let pairs = self.harmonics.iter().chain(&self.earlier).flatten().copied();
        pairs.chain(self.peaks.map(|peaks| peaks[0])).chain(self.trough).chain(self.mean_square)
    }

    /// Takes in the pressure after `taken` others.
    pub fn take(&self, backend: &mut dyn Backend, taken: usize, sample: Sample) -> Result<()> {
        let Sample { periods, weight, is_first } = sample;
        let phases = (1..=self.harmonics.len()).map(|n| (TAU * n as f64 * periods).sin_cos());
        let flags = [f64::from(!is_first), f64::from(taken > 1), weight];
        let parameters: Vec<f64> =
            flags.into_iter().chain(phases.flat_map(|(sin, cos)| [2.0 * weight * sin, 2.0 * weight * cos])).collect();
        Ok(backend.run(self.kernel, &parameters).map(drop)?)
    }

    /// Ends the recording. Returns the two parts of the fundamental and, if they were kept, by how much the negative
    /// peak and the mean square exceed those of that sine wave.
    pub fn into_parts(self, backend: &mut dyn Backend) -> Result<Vec<Field>> {
        self.scale_to_peaks(backend)?;
        if let Some(trough) = self.trough {
            backend.once(Program::trace(|pass| {
                let [real, imaginary] = self.harmonics[0].map(|part| pass.load(part));
                let square = real * real + imaginary * imaginary;
                pass.store(trough, pass.load(trough) - square.sqrt());
                self.mean_square.iter().for_each(|&mean| pass.store(mean, pass.load(mean) - 0.5 * square));
            }))?;
        }
        Ok(self.harmonics[0].into_iter().chain(self.trough).chain(self.mean_square).collect())
    }

    /// For a burst, scales the spectrum so that the fundamental's amplitude is half the swing from peak to peak.
    pub fn scale_to_peaks(&self, backend: &mut dyn Backend) -> Result<()> {
        let Some([positive, negative]) = self.peaks else { return Ok(()) };
        let program = Program::trace(|pass| {
            let [real, imaginary] = self.harmonics[0].map(|part| pass.load(part));
            let size = (real * real + imaginary * imaginary).sqrt();
            let scale = size.select(0.5 * (pass.load(positive) + pass.load(negative)) / size, pass.constant(0.0));
            self.harmonics.as_flattened().iter().for_each(|&part| pass.store(part, scale * pass.load(part)));
        });
        Ok(backend.once(program).map(drop)?)
    }
}

/// The mean of [`Wave::dissipation`] at the nodes.
pub struct Losses {
    pub mean: Field,
    kernel: Kernel,
}

impl Losses {
    /// Leapfrog has no rate, and needs none: a sine wave's losses follow from its amplitude.
    pub fn new(backend: &mut dyn Backend, wave: &Wave, stepper: &Stepper) -> Result<Option<Self>> {
        let Some(rate) = stepper.rate() else { return Ok(None) };
        let mean = backend.nodal()?;
        let program = Program::trace(|pass| {
            let memories: Vec<Expr> = stepper.memories().iter().map(|&memory| pass.load(memory)).collect();
            let power = wave.dissipation(pass, pass.load(stepper.value()), pass.load(rate), &memories);
            pass.store(mean, pass.load(mean) + pass.parameter(0) * power);
        });
        Ok(Some(Self { mean, kernel: backend.compile(program)? }))
    }

    pub fn take(&self, backend: &mut dyn Backend, weight: f64) -> Result<()> {
        Ok(backend.run(self.kernel, &[weight]).map(drop)?)
    }
}
