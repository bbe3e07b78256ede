//! What it takes to keep the amplitude within 1%: the frequencies to resolve, and how finely in space and time.

use std::f64::consts::{PI, TAU};

use fem_core::Point;
use fem_core::vector::{norm, sub};

use super::steepening::{Course, Medium};
use super::{Site, Size, material_of};
use crate::case::{Case, Equation, Material, Source};
use crate::exact::{Fluid, NonlinearWave};
use crate::signal::Signal;
use crate::transducer::{Beam, Transducer};
use crate::wave::Shocks;

/// For each degree, the nodes per wavelength at which the shape of a discrete plane wave is 0.3% off. That error
/// falls with the power `degree + 1`.
const NODES: [f64; 8] = [33.0, 17.6, 12.3, 9.7, 8.2, 7.4, 6.75, 6.35];
/// For each degree, the wave's error in phase per radian at that resolution, or the rate at which the cells reflect it
/// if they may be one wavelength long. It falls with the power `2 degree`.
const DISPERSION: [f64; 8] = [1.5e-3, 9e-5, 2.2e-5, 1e-5, 7e-6, 3.5e-6, 2.5e-5, 1.8e-6];
/// For each degree, the largest eigenvalue of the one-dimensional operator on cells of unit length.
pub const EIGENVALUE: [f64; 8] = [4.0, 24.0, 74.3, 183.3, 392.0, 749.6, 1314.6, 2155.0];
/// How much finer the nodes must be where materials meet inside cells.
const PAINTED: f64 = 1.45;
/// The error in phase, in radians, that the mesh and the time scheme may each build up across the domain.
const PHASE_ERROR: f64 = 0.003;

/// The shock distances from which shocks are captured.
const SHOCKS: f64 = 0.95;
/// For each degree, the nodes across a shock's front that keep it from ringing.
const FRONT: [f64; 8] = [7.5, 7.0, 5.5, 5.0, 5.0, 5.0, 5.8, 6.6];
/// The rise times of a shock in the period of a harmonic, for that harmonic to lose about 1.5%.
const RISES: f64 = 8.5;

/// What a discretisation has to suit, beyond what its case shows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Brief {
    /// If the sources take turns, how many sound together in each.
    pub turn: Option<usize>,
    /// If a run has met shocks that no beam foretold: its largest pressure, and its largest `beta p / (rho c^2)`.
    pub shocks: Option<[f64; 2]>,
    /// If a run has rung for long: the [`Needs::travel`] of its echoes.
    pub ringing: Option<f64>,
    /// If a run between walls was slow to settle: the longest mode to be suited, in free wavelengths.
    pub trapped: Option<f64>,
    /// If any other was: the periods over which its sources should rise.
    pub ramp: Option<f64>,
    /// If the job goes on from a checkpoint that has no thicker layers for a distant source, nor `f64` for a shock.
    pub is_of_old_checkpoint: bool,
}

/// What a case's waves ask of the discretisation.
#[derive(Clone, Debug)]
pub struct Needs {
    /// The highest frequency of a source.
    pub frequency: f64,
    /// The highest frequency that matters, over that one.
    pub spread: f64,
    /// The longest way across the domain, in radians at `frequency` in the slowest material.
    pub path: f64,
    /// The way over which an error in phase builds up: that one, unless the waves go to and fro.
    pub travel: f64,
    /// Between walls, the length of their longest mode in free wavelengths. It is infinite if not known.
    pub longest_mode: Option<f64>,
    /// A guess at the largest pressure.
    pub pressure: f64,
    /// A guess at how far the waves steepen, in shock distances.
    pub steepening: f64,
    /// The largest `beta p / (rho c^2)`.
    strain: f64,
    /// The rise times of a shock that must fit in a period, or zero if none forms.
    rises: f64,
    /// Whether materials meet inside cells.
    pub painted: bool,
    /// The part of `spread` whose phase has to be right. The rest only makes shocks steep.
    coherent: f64,
    /// The error in phase that it may build up. Harmonics are weak, and are made along the way, so theirs counts less.
    phase_error: f64,
    /// How many harmonics are resolved, and the waves that make them, if that is known.
    harmonics: f64,
    courses: Vec<Course>,
}

/// The size of a material's complex wavenumber.
pub fn wavenumber(material: &Material, frequency: f64) -> f64 {
    (TAU * frequency / material.sound_speed).hypot(material.attenuation_at(frequency))
}

impl Needs {
    /// For a domain between two corners, the materials in it, and each source's site, pressure and passes through it.
    /// The waves steepen as in the worst of the `media`.
    pub fn new(
        (case, brief): (&Case, &Brief),
        corners @ [low, high]: [Point; 2],
        materials: &[&Material],
        media: &[Medium],
        drives: &[(&Site, f64, f64)],
    ) -> Self {
        let frequency = case.sources.iter().map(|source| source.frequency).fold(0.0, f64::max);
        let slowest = materials.iter().map(|material| material.sound_speed).fold(f64::INFINITY, f64::min);
        let (length, sources) = (norm(sub(high, low)), case.sources.iter().zip(drives));
        let (mut linear, mut courses) = (Vec::new(), Vec::new());
        for (source, &(site, drive, passes)) in sources {
            if case.equation() == Equation::Linear {
                linear.push(drive * gain(source, material_of(case, site.material), length));
                continue;
            }
            let each = media.iter().map(|&medium| Course::new(case, (source, site, drive), corners, medium));
            courses.extend(each.max_by(|a, b| a.steepening().total_cmp(&b.steepening())));
            courses.last_mut().into_iter().for_each(|course| course.echo(passes));
        }
        let turn = brief.turn.unwrap_or(usize::MAX);
        let worst = |each: Vec<f64>| each.chunks(turn).map(|together| together.iter().sum()).fold(0.0, f64::max);
        let total = |part: fn(&Course) -> f64| worst(courses.iter().map(part).collect());
        let (mut steepening, mut strain) = (total(Course::steepening), total(|course| course.strain));
        let mut pressure = worst(linear) + total(|course| course.pressure);
        if let Some(seen) = brief.shocks {
            (steepening, pressure, strain) = (steepening.max(1.0), pressure.max(seen[0]), strain.max(seen[1]));
            courses.clear();
        }
        let spread = case.sources.iter().map(|source| Signal::of(source).resolved()).fold(0.0, f64::max) / frequency;
        let lowest = case.sources.iter().map(|source| source.frequency).fold(frequency, f64::min);
        let asked = (case.outputs.harmonics as f64 * lowest / frequency).ceil() as usize;
        // Harmonics that nothing makes need only enough samples in time, lest the fundamental pass for one of them.
        let coherent = if steepening > 0.0 { harmonics(steepening, asked) } else { asked.div_ceil(8) } as f64;
        let rises = if steepening > SHOCKS { RISES * asked.clamp(2, 5) as f64 } else { 0.0 };
        let harmonics = coherent.max(rises / 2.0);
        let path = TAU * frequency * length / slowest;
        // An error in the free wavenumber counts `stretch^2` times in a mode's, and so in its strength.
        let trapped = brief.trapped.map_or(0.0, |stretch| stretch * (path + stretch));
        Self {
            painted: false,
            frequency,
            spread: spread * harmonics,
            coherent: spread * coherent,
            phase_error: PHASE_ERROR * if steepening > 0.0 { coherent.powf(2.5) } else { 1.0 },
            path,
            travel: path.max(brief.ringing.unwrap_or(0.0)).max(trapped),
            longest_mode: None,
            pressure,
            steepening,
            strain,
            rises,
            harmonics,
            courses,
        }
    }

    /// The nodes per wavelength, at [`Self::frequency`], that a degree needs where the harmonics are strongest.
    pub fn nodes_per_wavelength(&self, degree: usize) -> f64 {
        let excess = DISPERSION[degree - 1] * self.travel * self.coherent / self.phase_error;
        let finer = excess.powf(0.5 / degree as f64).max(if self.painted { PAINTED } else { 1.0 });
        (self.coherent * NODES[degree - 1] * finer).max(self.rises * FRONT[degree - 1])
    }

    /// The viscosity that fits shocks to a mesh, if they may form.
    pub fn shocks(&self, size: Size) -> Option<Shocks> {
        (self.rises > 0.0).then(|| Shocks {
            time: FRONT[size.degree - 1] / (PI * size.nodes_per_wavelength * self.frequency),
            strain: self.strain.min(0.25),
        })
    }

    /// Of those, the share that is needed along an axis at the coordinate `x`, if nothing turns the beams back.
    pub fn share_at(&self, axis: usize, x: f64) -> f64 {
        let needed = self.courses.iter().map(|course| course.harmonics_at(axis, x, self.harmonics));
        if self.steepening > 0.0 && !self.courses.is_empty() {
            needed.fold(1.0, f64::max) / self.harmonics
        } else {
            1.0
        }
    }

    /// The least of those shares: however coarse the finest cells are made, the others keep what the fundamental needs.
    pub fn least_share(&self, degree: usize, nodes_per_wavelength: f64) -> f64 {
        (1.0 / self.harmonics * self.nodes_per_wavelength(degree) / nodes_per_wavelength).min(1.0)
    }

    /// The longest step with which RK4 is accurate enough. It falls behind by `(omega dt)^4 / 120` per radian.
    pub fn longest_step(&self) -> f64 {
        let phase = (120.0 * self.phase_error / (self.travel * self.coherent)).powf(0.25) / self.coherent;
        phase.min(0.3 * self.harmonics.min(5.0).powf(0.25) / self.spread) / (TAU * self.frequency)
    }
}

/// How many times its own pressure a source reaches along its axis in a uniform material.
pub fn gain(source: &Source, material: &Material, length: f64) -> f64 {
    const SAMPLES: usize = 400;
    let Material { sound_speed, density, .. } = *material;
    let fluid = Fluid { sound_speed, density, attenuation: material.attenuation_at(source.frequency) };
    let Some(beam) = Transducer::of(source).map(|transducer| Beam::new(transducer, fluid)) else { return 1.0 };
    // The field of many elements is costly, and that at their aim says enough.
    let depths = match beam.is_coaxial() {
        true => (0..SAMPLES).map(|i| (i as f64 + 0.5) * length / SAMPLES as f64).collect(),
        false => Vec::from_iter(beam.transducer.aim),
    };
    depths.into_iter().map(|depth| beam.on_axis(depth)).fold(1.0, f64::max)
}

/// How many harmonics to resolve: those above 2% of the fundamental, and one beyond those asked for if it is strong
/// enough to feed back on them.
fn harmonics(steepening: f64, asked: usize) -> usize {
    const MOST: usize = 8;
    let wave = NonlinearWave { fluid: Fluid::lossless(1.0, 1.0), beta: 1.0, frequency: 1.0, pressure: 1.0 };
    let amplitudes = wave.fubini_harmonics(steepening.min(0.999) * wave.shock_distance(), MOST.max(asked + 1));
    let strong = amplitudes.iter().take(MOST).filter(|amplitude| amplitude.norm() > 0.02).count();
    strong.max(asked + usize::from(amplitudes[asked].norm() > 0.2 * amplitudes[asked - 1].norm()))
}

#[cfg(test)]
mod tests {
    use fem_core::basis::Basis;

    use super::*;

    #[test]
    fn the_eigenvalues_are_those_of_a_cell() {
        for (degree, listed) in (1..).zip(EIGENVALUE) {
            let Basis { stiffness, rule, .. } = Basis::new(degree).unwrap();
            let entry =
                |i: usize, j: usize| stiffness[i * (degree + 1) + j] / (rule.weights[i] * rule.weights[j]).sqrt();
            let largest = nalgebra::DMatrix::from_fn(degree + 1, degree + 1, entry).symmetric_eigenvalues().max();
            assert!((listed / largest - 1.0).abs() < 2e-3, "{degree}: {largest}");
        }
    }
}
