//! Monopoles that continue a measured plane of pressure forwards, and send nothing back.
//!
//! By Kirchhoff's integral that takes dipoles as strong as the pressure, and monopoles as strong as the normal
//! velocity. The velocity follows from the pressure, since the wave goes one way.

use std::array::from_fn;
use std::f64::consts::{FRAC_PI_4, PI, TAU};

use fem_core::Point;
use fem_core::vector::{add_scaled, dot, norm, sub, unit};
use num_complex::Complex64;
use rayon::prelude::*;
use rustfft::algorithm::Radix4;
use rustfft::{Fft, FftDirection};

use super::Sheet;
use crate::case::{Hologram, Plane, turn};

/// The number of monopoles that stand for each point of a plane.
pub const LAYERS: usize = 7;
/// The central difference of order 6 that makes dipoles of them.
const SLOPE: [f64; LAYERS] = [-1.0 / 60.0, 0.15, -0.75, 0.0, 0.75, -0.15, 1.0 / 60.0];

/// A scan in its place, with a largest amplitude of 1 Pa.
pub struct Scan<'a> {
    plane: &'a Plane,
    position: Point,
    /// Where its x and y axes point.
    sides: [Point; 2],
    pub axis: Point,
}

impl<'a> Scan<'a> {
    pub fn new(hologram: &'a Hologram) -> Self {
        let axis = unit(hologram.direction);
        let sides = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]].map(turn([0.0, 0.0, 1.0], axis));
        Self { plane: &hologram.plane, position: hologram.position, sides, axis }
    }

    fn at(&self, steps: [f64; 2]) -> Point {
        let Plane { origin, spacing, .. } = self.plane;
        (0..2).fold(self.position, |point, d| add_scaled(point, origin[d] + steps[d] * spacing[d], self.sides[d]))
    }

    fn point(&self, index: usize) -> Point {
        self.at([index % self.plane.shape[0], index / self.plane.shape[0]].map(|steps| steps as f64))
    }

    /// The area that each point stands for.
    fn pixel(&self) -> f64 {
        self.plane.spacing[0] * self.plane.spacing[1]
    }

    /// The rectangle through its outermost points.
    pub fn outline(&self) -> Sheet {
        let steps = self.plane.shape.map(|count| count as f64 - 1.0);
        let sides = [0, 1].map(|d| steps[d] * self.plane.spacing[d]);
        Sheet::rectangle(self.at(steps.map(|steps| steps / 2.0)), self.sides, 0.0, sides)
    }

    /// The centre of its intensity.
    pub fn middle(&self) -> Point {
        let squares = || self.plane.values.iter().map(Complex64::norm_sqr);
        let (total, first) = (squares().sum::<f64>(), self.point(0));
        squares().enumerate().fold(first, |sum, (i, square)| add_scaled(sum, square / total, sub(self.point(i), first)))
    }

    /// A warning if the scan stops short of the beam's edge.
    pub fn doubt(&self) -> Option<String> {
        let Plane { shape: [nx, ny], ref values, .. } = *self.plane;
        let on_edge = |index: &usize| [0, nx - 1].contains(&(index % nx)) || [0, ny - 1].contains(&(index / nx));
        let edge = 100.0 * (0..values.len()).filter(on_edge).map(|index| values[index].norm()).fold(0.0, f64::max);
        (edge > 10.0)
            .then(|| format!("the scan's edge has {edge:.0}% of its largest amplitude, so it misses some sound"))
    }

    /// The field in front of the plane: Rayleigh's second integral.
    pub fn field(&self, wavenumber: Complex64, point: Point) -> Complex64 {
        let term = |(index, value): (usize, &Complex64)| {
            let offset = sub(point, self.point(index));
            let (distance, exponent) = (norm(offset), Complex64::I * wavenumber * norm(offset));
            value * (1.0 + exponent) * (-exponent).exp() * dot(offset, self.axis).max(0.0) / distance.powi(3).max(1e-30)
        };
        self.plane.values.iter().enumerate().map(term).sum::<Complex64>() * self.pixel() / TAU
    }

    /// The normal velocity at each point, times the impedance. Each plane wave in the scan counts by the cosine of
    /// its slant, which is a convolution with `k^2 j1(kr) / (2 pi kr)`.
    fn velocities(&self, wavenumber: f64) -> Vec<Complex64> {
        let Plane { shape: [nx, ny], spacing: [dx, dy], ref values, .. } = *self.plane;
        // On a grid of twice the size, a circular convolution does not wrap around.
        let [mx, my] = [nx, ny].map(|count| (2 * count).next_power_of_two());
        let weight = |[i, j]: [usize; 2]| {
            let x = wavenumber * (i.min(mx - i) as f64 * dx).hypot(j.min(my - j) as f64 * dy);
            let shape = if x < 1e-3 { 1.0 / 3.0 } else { (x.sin() - x * x.cos()) / x.powi(3) };
            Complex64::from(shape * wavenumber * wavenumber * self.pixel() / TAU)
        };
        let padded = |[i, j]: [usize; 2]| if i < nx && j < ny { values[j * nx + i] } else { Complex64::ZERO };
        let spectrum = |value: &dyn Fn([usize; 2]) -> Complex64| {
            transform((0..mx * my).map(|q| value([q % mx, q / mx])).collect(), [mx, my], FftDirection::Forward)
        };
        let product = spectrum(&weight).into_iter().zip(spectrum(&padded)).map(|(a, b)| a * b / (mx * my) as f64);
        let all = transform(product.collect(), [mx, my], FftDirection::Inverse);
        all.chunks(mx).take(ny).flat_map(|row| &row[..nx]).copied().collect()
    }

    /// The area of a plane wave of 1 Pa that carries the same power.
    pub fn effective_area(&self, wavenumber: f64) -> f64 {
        let pairs = self.plane.values.iter().zip(self.velocities(wavenumber));
        self.pixel() * pairs.map(|(pressure, velocity)| (pressure * velocity.conj()).re).sum::<f64>()
    }

    /// For points all over it, monopoles an eighth of a wavelength apart along the normal, each with its area times its
    /// weight. It is an error if its own points are too far apart.
    pub fn monopoles(&self, wavelength: f64) -> Result<Vec<[(Point, Complex64); LAYERS]>, String> {
        let spacing = self.plane.spacing[0].max(self.plane.spacing[1]);
        if spacing > 0.505 * wavelength {
            let half = wavelength / 2.0;
            return Err(format!(
                "the scan's points are {spacing:.3e} m apart, more than half a wavelength, {half:.3e} m"
            ));
        }
        // Points farther apart than the nodes would each leave a spike in the field.
        let Plane { shape, spacing, ref values, .. } = *self.plane;
        let parts = spacing.map(|spacing| (16.0 * spacing / wavelength).ceil() as usize);
        let steps: [Vec<f64>; 2] =
            from_fn(|d| (0..shape[d] * parts[d]).map(|i| (i as f64 + 0.5) / parts[d] as f64 - 0.5).collect());
        let refined = |values: &[Complex64]| resample(&resample(values, shape[0], &steps[0]), shape[1], &steps[1]);
        let area = self.pixel() / (parts[0] * parts[1]) as f64;
        let column = |(index, (pressure, velocity)): (usize, (Complex64, Complex64))| {
            let point = self.at([steps[0][index % steps[0].len()], steps[1][index / steps[0].len()]]);
            from_fn(|layer| {
                let dipole = -Complex64::I * pressure * SLOPE[layer] / FRAC_PI_4;
                let weight = if layer == LAYERS / 2 { velocity } else { dipole };
                let height = (layer as f64 - (LAYERS / 2) as f64) * wavelength / 8.0;
                (add_scaled(point, height, self.axis), weight * area / 2.0)
            })
        };
        let pairs = refined(values).into_iter().zip(refined(&self.velocities(TAU / wavelength)));
        Ok(pairs.enumerate().map(column).collect())
    }
}

/// The discrete Fourier transform of a plane, whose sides are powers of two and whose first axis runs fastest.
fn transform(values: Vec<Complex64>, shape: [usize; 2], direction: FftDirection) -> Vec<Complex64> {
    shape.into_iter().fold(values, |mut values, length| {
        Radix4::new(length, direction).process(&mut values);
        (0..length).flat_map(|i| values[i..].iter().step_by(length)).copied().collect()
    })
}

/// Interpolates rows of a given length at some positions along them, by Whittaker's sum, and transposes the result.
fn resample(values: &[Complex64], length: usize, positions: &[f64]) -> Vec<Complex64> {
    let sinc = |x: f64| if x.abs() < 1e-9 { 1.0 } else { (PI * x).sin() / (PI * x) };
    let at = |&position: &f64| {
        let weights: Vec<f64> = (0..length).map(|i| sinc(position - i as f64)).collect();
        values
            .chunks(length)
            .map(move |row| row.iter().zip(&weights).map(|(value, weight)| value * weight).sum::<Complex64>())
    };
    positions.par_iter().flat_map_iter(at).collect()
}
