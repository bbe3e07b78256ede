//! Standing waves in a box.

use std::array::from_fn;
use std::f64::consts::PI;

use fem_core::vector::{Point, dot};
use num_complex::Complex64;

use super::special::exp_slope;

/// A side of a box that reflects everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wall {
    /// The pressure has no normal gradient.
    Rigid,
    /// The pressure is zero.
    Soft,
}

/// A solution of `p_tt = c^2 lap p + delta lap p_t` in a box that keeps its shape. It starts from rest, with an
/// amplitude of 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode {
    /// The lowest corner of the box.
    pub min: Point,
    /// The highest corner.
    pub max: Point,
    /// For each axis, the wall at `min` and the wall at `max`.
    pub walls: [[Wall; 2]; 3],
    /// The number of half wavelengths along each axis. Between unlike walls there is a quarter wavelength more.
    /// Between two soft walls, zero gives no field.
    pub orders: [usize; 3],
    /// `c`, in m/s.
    pub sound_speed: f64,
    /// `delta`, in m^2/s. It may be large enough to stop the oscillation.
    pub diffusivity: f64,
}

impl Mode {
    /// An undamped mode of a box with six like walls.
    pub const fn new(min: Point, max: Point, wall: Wall, orders: [usize; 3], sound_speed: f64) -> Self {
        Self { min, max, walls: [[wall; 2]; 3], orders, sound_speed, diffusivity: 0.0 }
    }

    /// The frequency without damping, in Hz.
    pub fn frequency(&self) -> f64 {
        let k = self.wavenumbers();
        self.sound_speed * dot(k, k).sqrt() / (2.0 * PI)
    }

    /// The pressure at `point` and time `t`.
    pub fn value(&self, point: Point, t: f64) -> f64 {
        self.shape(point, None) * self.history(t).0
    }

    /// The pressure's derivative in time.
    pub fn rate(&self, point: Point, t: f64) -> f64 {
        self.shape(point, None) * self.history(t).1
    }

    /// The pressure's gradient.
    pub fn gradient(&self, point: Point, t: f64) -> Point {
        let (amplitude, _) = self.history(t);
        from_fn(|d| self.shape(point, Some(d)) * amplitude)
    }

    fn wavenumbers(&self) -> Point {
        from_fn(|d| {
            let extra = if self.walls[d][0] == self.walls[d][1] { 0.0 } else { 0.5 };
            PI * (self.orders[d] as f64 + extra) / (self.max[d] - self.min[d])
        })
    }

    /// The factor that depends on position, or its derivative along an axis.
    fn shape(&self, point: Point, derivative: Option<usize>) -> f64 {
        let k = self.wavenumbers();
        let factor = |d: usize| {
            let (sin, cos) = (k[d] * (point[d] - self.min[d])).sin_cos();
            let (value, slope) = if self.walls[d][0] == Wall::Rigid { (cos, -sin) } else { (sin, cos) };
            if derivative == Some(d) { k[d] * slope } else { value }
        };
        (0..3).map(factor).product()
    }

    /// The factor that depends on time, and its derivative: a damped oscillator, released from 1.
    fn history(&self, t: f64) -> (f64, f64) {
        let k = self.wavenumbers();
        let (stiffness, damping) = (self.sound_speed.powi(2) * dot(k, k), self.diffusivity * dot(k, k) / 2.0);
        let spread = Complex64::from(damping * damping - stiffness).sqrt();
        let (slow, fast) = ((spread - damping) * t, (-spread - damping) * t);
        let impulse_response = t * exp_slope(slow, fast).re;
        ((slow.exp() + fast.exp()).re / 2.0 + damping * impulse_response, -stiffness * impulse_response)
    }
}
