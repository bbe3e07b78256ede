//! How thick an absorbing layer is, and how it damps: the same around a box and around a mesh.

use fem_core::Point;
use fem_core::vector::{add_scaled, chord, dot, norm, sub};

use super::needs::gain;
use super::{Site, material_of};
use crate::case::{Case, Material, Source};
use crate::exact::Fluid;
use crate::transducer::{Beam, Transducer};

/// The integral of the sponge's rate over the speed, across its thickness.
const ABSORPTION: f64 = 1.8;
/// The least thickness of a sponge, in wavelengths.
pub const THINNEST: f64 = 2.3;
/// How many wavelengths of the flattest echo, measured across a sponge, fit in it.
const SKIMMING: f64 = 1.5;
/// The share of its wavelength that counts for a wave that runs along the layers.
const GUIDED: f64 = 0.85;
/// The most that counts for it, in wavelengths at the source. At its cut-off it has no end.
const LONGEST: f64 = 6.0;
/// The longest mode that a repeated run is made for, in free wavelengths. Its frequency is 0.125% from its cut-off.
pub const LONGEST_MODE: f64 = 20.0;

/// A sponge's rate over the speed, at a share of its thickness.
pub fn rate(share: f64, thickness: f64) -> f64 {
    // It grows as the fourth power of the depth: a gentle start reflects little of a wave that skims it.
    5.0 * ABSORPTION / thickness * share.max(0.0).powi(4)
}

/// The thickness, in free wavelengths, for a mode between walls that is `stretch` of them long.
pub fn for_mode(stretch: f64) -> f64 {
    // A sponge damps the mode `stretch` times more than a free wave, so only its start counts.
    THINNEST * stretch.powf(1.2)
}

/// How many times more a source's echoes matter in a box that its wave reaches only faintly, since they weaken no faster
/// than the wave itself. It is 1 if the box has a third of the source's peak or more.
pub fn faintness(case: &Case, source: &Source, site: &Site, corners @ [low, high]: [Point; 2]) -> f64 {
    const SAMPLES: usize = 64;
    let is_outside = (0..3).any(|d| !(low[d]..=high[d]).contains(&site.centre[d]));
    let Some(transducer) = Transducer::of(source).filter(|_| is_outside) else { return 1.0 };
    let &Material { sound_speed, density, .. } = material_of(case, site.material);
    let (beam, middle) =
        (Beam::new(transducer, Fluid::lossless(sound_speed, density)), add_scaled(low, 0.5, sub(high, low)));
    let on_axis = chord(site.centre, site.axis, corners).into_iter().flat_map(|[from, to]| {
        (0..SAMPLES).map(move |i| add_scaled(site.centre, from + (to - from) * i as f64 / SAMPLES as f64, site.axis))
    });
    let target = beam.transducer.target().filter(|target| (0..3).all(|d| (low[d]..=high[d]).contains(&target[d])));
    let bright = gain(source, &Material::new(sound_speed, density), norm(sub(middle, site.centre))) / 3.0;
    let mut faintest = 4.0f64;
    for point in target.into_iter().chain([middle]).chain(on_axis) {
        faintest = faintest.min((bright / beam.field(point).norm()).sqrt());
        if faintest <= 1.0 {
            return 1.0;
        }
    }
    faintest
}

/// What one source asks of the sponges.
pub struct Echoes {
    /// The wavelength at the source.
    wavelength: f64,
    /// How much its echoes matter: less than 1 beside a strong focus.
    weight: f64,
    axis: Point,
    /// About the radius of its beam, at whose edge guided waves set out.
    pub radius: f64,
}

impl Echoes {
    /// For a source in a region between two corners.
    pub fn new(case: &Case, source: &Source, site: &Site, [low, high]: [Point; 2]) -> Self {
        let material = material_of(case, site.material);
        let depth = (0..3).map(|d| site.axis[d].abs() * (high[d] - low[d])).sum();
        let weight = (2.0 / gain(source, material, depth)).min(1.0).sqrt();
        let radius = weight * weight * (site.area / std::f64::consts::PI).sqrt();
        Self { wavelength: material.sound_speed / source.frequency, weight, axis: site.axis, radius }
    }

    /// The same for echoes that matter a [`faintness`] times more.
    pub fn fainter(self, faintness: f64) -> Self {
        Self { weight: self.weight * faintness, ..self }
    }

    /// The thickness of a sponge that begins at the distance `rise` from the source, and goes on beside it for `run`.
    /// `guided` is the longest wavelength that the medium carries to it, and `normal` points into it.
    pub fn thickness(&self, guided: f64, normal: Point, run: f64, rise: f64) -> f64 {
        let wavelength = (GUIDED * guided).clamp(self.wavelength, LONGEST * self.wavelength);
        // What counts is the wavelength across the sponge, which is long for a wave that skims it.
        // This is the thickness t for which t (rise + t) is such an area.
        let thickness = |area: f64| ((rise * rise + 4.0 * area).sqrt() - rise) / 2.0;
        let echoes = thickness(SKIMMING * self.weight * wavelength * run).max(THINNEST * wavelength);
        // A beam that is tilted towards it arrives with all its strength.
        let cosine = dot(self.axis, normal);
        let is_met = cosine * run > 0.7 * rise * (1.0 - cosine * cosine).sqrt() && cosine > 0.0;
        let beam = (SKIMMING * self.wavelength / cosine).min(thickness(1.5 * SKIMMING * self.wavelength * run));
        if is_met { echoes.max(beam) } else { echoes }
    }
}
