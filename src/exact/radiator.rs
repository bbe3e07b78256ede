//! Pistons and bowls in a uniform fluid.

use std::f64::consts::PI;

use fem_core::vector::{Point, cross, dot, norm, sub, unit};
use num_complex::Complex64;

use super::special::exp_slope;
use super::{Fluid, travel};

/// The surface of a [`Radiator`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// A flat disc.
    Piston,
    /// A spherical cap, at most a hemisphere.
    Bowl {
        /// The distance from the surface to the geometric focus.
        curvature_radius: f64,
    },
}

/// A transparent, round sheet of monopoles that all move in phase.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Radiator {
    /// Flat or curved.
    pub shape: Shape,
    /// Of the aperture.
    pub diameter: f64,
    /// Of a hole on the axis; zero if there is none.
    pub hole_diameter: f64,
    /// The centre of a piston, or the apex of a bowl.
    pub position: Point,
    /// Where the beam goes. Its length does not matter.
    pub direction: Point,
    /// In Hz.
    pub frequency: f64,
    /// Density x sound speed x the amplitude of the surface's velocity, in Pa.
    pub pressure: f64,
}

impl Radiator {
    /// A piston at the origin that faces along `z`.
    pub const fn piston(diameter: f64, frequency: f64, pressure: f64) -> Self {
        let (position, direction) = ([0.0; 3], [0.0, 0.0, 1.0]);
        Self { shape: Shape::Piston, diameter, hole_diameter: 0.0, position, direction, frequency, pressure }
    }

    /// A bowl with its apex at the origin that faces along `z`.
    pub const fn bowl(diameter: f64, curvature_radius: f64, frequency: f64, pressure: f64) -> Self {
        Self { shape: Shape::Bowl { curvature_radius }, ..Self::piston(diameter, frequency, pressure) }
    }

    /// The same radiator with a hole.
    pub const fn with_hole(self, hole_diameter: f64) -> Self {
        Self { hole_diameter, ..self }
    }

    /// The same radiator, moved and turned.
    pub const fn placed(self, position: Point, direction: Point) -> Self {
        Self { position, direction, ..self }
    }

    /// O'Neil's closed form of the Rayleigh integral on the axis, at `depth` in front of the radiator's position.
    pub fn on_axis(&self, fluid: Fluid, depth: f64) -> Complex64 {
        let k = fluid.wavenumber(self.frequency);
        let exponent = |distance: f64| -Complex64::I * k * distance;
        self.superpose(|radius| {
            let height = self.height(radius);
            let (to_apex, to_rim) = (depth.abs(), radius.hypot(depth - height));
            let area_over_pi = radius * radius + height * height;
            Complex64::I * k.re * area_over_pi / (to_apex + to_rim) * exp_slope(exponent(to_apex), exponent(to_rim))
        })
    }

    /// The Rayleigh integral, `i w rho v / (2 pi)` times that of `exp(-ikR) / R` over the surface, at any point.
    ///
    /// It is reduced to an integral around the rim, which takes a few microseconds. A wavelength or more from the
    /// surface, the error is under `1e-7` of the peak.
    pub fn rayleigh(&self, fluid: Fluid, point: Point) -> Complex64 {
        let (k, [r, z]) = (fluid.wavenumber(self.frequency), self.cylindrical(point));
        // The integral around a bowl's rim is 0 / 0 at the geometric focus.
        if k.re * r < 1e-4 {
            return self.on_axis(fluid, z);
        }
        self.superpose(|radius| {
            let rim = Rim { k, radius, r, ahead: z - self.height(radius) };
            k.re / k
                * match self.shape {
                    Shape::Piston => rim.disc(),
                    Shape::Bowl { curvature_radius } => rim.cap(curvature_radius, z),
                }
        })
    }

    /// The pressure, from the `field` that a whole surface of a given radius has for a source of 1 Pa.
    fn superpose(&self, field: impl Fn(f64) -> Complex64) -> Complex64 {
        let hole = if self.hole_diameter > 0.0 { field(self.hole_diameter / 2.0) } else { Complex64::ZERO };
        self.pressure * (field(self.diameter / 2.0) - hole)
    }

    /// A point's distance from the axis, and its depth along it.
    pub(super) fn cylindrical(&self, point: Point) -> [f64; 2] {
        let (offset, axis) = (sub(point, self.position), unit(self.direction));
        [norm(cross(offset, axis)), dot(offset, axis)]
    }

    /// The depth of the surface at `radius` from the axis.
    pub(super) fn height(&self, radius: f64) -> f64 {
        match self.shape {
            Shape::Piston => 0.0,
            Shape::Bowl { curvature_radius: a } => {
                assert!(radius <= a, "a bowl with a curvature radius of {a} m cannot be {} m across", 2.0 * radius);
                radius * radius / (a + (a * a - radius * radius).sqrt())
            }
        }
    }
}

/// The rim of a whole surface, and a field point `r` from the axis and `ahead` of the rim's plane.
///
/// In polar coordinates about the place nearest to the field point, on the surface's plane or sphere, `dS / R` is a
/// constant times `dR dphi`. The integral over `R` is elementary, and leaves one over the azimuth `phi` of the rim.
struct Rim {
    k: Complex64,
    radius: f64,
    r: f64,
    ahead: f64,
}

impl Rim {
    /// `ik / (2 pi)` times the integral of `exp(-ikR) / R` over a disc.
    fn disc(&self) -> Complex64 {
        let nearest = travel(self.k, self.ahead.abs());
        self.mean(|sin, cos, wave| {
            let (outward, along) = (self.radius - self.r * cos, self.r * sin);
            (nearest - wave) * (self.radius * outward / (outward * outward + along * along))
        })
    }

    /// The same over a cap of a sphere of radius `a`, whose apex lies `z` behind the field point.
    fn cap(&self, a: f64, z: f64) -> Complex64 {
        // Seen from the sphere's centre, the rim is at the angle theta from the apex, and the field point at alpha.
        let (d, sin_theta) = (self.r.hypot(a - z), self.radius / a);
        let (sin_alpha, cos_alpha, cos_theta) = (self.r / d, (a - z) / d, (1.0 - sin_theta * sin_theta).sqrt());
        let nearest = travel(self.k, (a - d).abs());
        // The azimuth has a second pole, at the far side. With the integrand's mean over the whole sphere taken
        // out, the rest vanishes at both poles, and it does not matter whether the rim encloses them.
        let hemisphere = (nearest - travel(self.k, a + d)) / 2.0;
        let rest = self.mean(|sin, cos, wave| {
            let cos_polar = cos_alpha * cos_theta + sin_alpha * sin_theta * cos;
            let (outward, along) = (cos_alpha * sin_theta - sin_alpha * cos_theta * cos, sin_alpha * sin);
            let turning = sin_theta * outward / (outward * outward + along * along);
            (nearest - wave - hemisphere * (1.0 - cos_polar)) * turning
        });
        a / d * (hemisphere * (1.0 - cos_theta) + rest)
    }

    /// The mean around the rim of an even function of the angle's sine and cosine and of `exp(-ikR)`.
    fn mean(&self, integrand: impl Fn(f64, f64, Complex64) -> Complex64) -> Complex64 {
        let distance = |sin: f64, cos: f64| norm([self.radius * cos - self.r, self.radius * sin, self.ahead]);
        // The midpoint rule converges geometrically once it resolves the fastest change of phase, at a rate set
        // by how far from the real axis the complex angle lies where R = 0.
        let (near, far) = (distance(0.0, 1.0), distance(0.0, -1.0));
        let (oscillation, rate) = (self.k.norm() * (far - near) / 2.0, ((far + near) / (far - near)).ln());
        let count = (0.6 * oscillation + (8.0 / rate).min(2000.0)) as usize + 10;
        let angles = (0..count).map(|i| (PI * (i as f64 + 0.5) / count as f64).sin_cos());
        let terms = angles.map(|(sin, cos)| integrand(sin, cos, travel(self.k, distance(sin, cos))));
        terms.sum::<Complex64>() / count as f64
    }
}
