//! Flat layers of fluid.

use std::array::from_fn;
use std::f64::consts::TAU;

use fem_core::basis::Rule;
use fem_core::vector::Point;
use num_complex::Complex64;
use rayon::prelude::*;

use super::special::bessel_j0;
use super::{Fluid, Radiator, Shape, travel};

/// The number of Gauss points in a panel of a composite rule.
const PANEL: usize = 12;

/// Fluids that meet in parallel planes. The first and the last are half-spaces.
#[derive(Clone, Debug, PartialEq)]
pub struct Stack {
    fluids: Vec<Fluid>,
    /// The depth at which each fluid but the first begins.
    interfaces: Vec<f64>,
}

/// What a [`Stack`] does to the pressure of a plane wave, over the incident pressure at the first interface.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coefficients {
    /// The wave that returns, at the first interface.
    pub reflection: Complex64,
    /// The wave that goes on, at the last interface.
    pub transmission: Complex64,
}

/// The two plane waves in one fluid. Each amplitude is taken where its wave enters, so no exponential grows.
#[derive(Clone, Copy)]
struct Waves {
    /// The wavenumber's component along the depth.
    normal: Complex64,
    forward: Complex64,
    backward: Complex64,
}

impl Stack {
    /// One fluid everywhere: that of the source.
    pub fn new(front: Fluid) -> Self {
        Self { fluids: vec![front], interfaces: Vec::new() }
    }

    /// Fills everything beyond `depth` with `fluid`. Depths are measured from the source, along its beam.
    ///
    /// # Panics
    ///
    /// If `depth` is less than the one before, or than zero.
    pub fn then(mut self, depth: f64, fluid: Fluid) -> Self {
        let last = self.end(self.interfaces.len());
        assert!(depth >= last, "an interface at {depth} m cannot follow the depth {last} m");
        self.interfaces.push(depth);
        self.fluids.push(fluid);
        self
    }

    /// The coefficients for a plane wave that arrives at `angle` radians from the normal.
    pub fn coefficients(&self, frequency: f64, angle: f64) -> Coefficients {
        let waves = self.waves(frequency, (self.fluids[0].wavenumber(frequency).re * angle.sin()).into());
        Coefficients { reflection: waves[0].backward, transmission: waves[waves.len() - 1].forward }
    }

    /// The pressure at `depth`, echoes included, of a plane wave of 1 Pa that sets out from depth zero along the
    /// normal.
    pub fn plane_wave(&self, frequency: f64, depth: f64) -> Complex64 {
        let waves = self.waves(frequency, Complex64::ZERO);
        let direct = if self.fluid_at(depth) == 0 { travel(waves[0].normal, depth) } else { Complex64::ZERO };
        direct + travel(waves[0].normal, self.end(0)) * self.scattered(&waves, depth)
    }

    /// The pressure at `points` in front of, inside and behind the layers, which lie across the radiator's axis.
    ///
    /// Ask for all points at once: they share the set-up, and points at one depth or at one distance from the axis
    /// share most of the rest. The error is under `1e-6` of the peak if a tenth of a wavelength separates the
    /// radiator from the first interface. If it is closer, that holds a wavelength away from the radiator.
    ///
    /// # Panics
    ///
    /// If the radiator reaches beyond the first interface.
    pub fn field(&self, radiator: &Radiator, points: &[Point]) -> Vec<Complex64> {
        let direct = |&point: &Point| match self.fluid_at(radiator.cylindrical(point)[1]) {
            0 => radiator.rayleigh(self.fluids[0], point),
            _ => Complex64::ZERO,
        };
        let mut field: Vec<_> = points.par_iter().map(direct).collect();
        if !self.interfaces.is_empty() {
            self.add_scattered(radiator, points, &mut field);
        }
        field
    }

    /// Adds all but the direct wave: the integral over the radial wavenumber `q` of the radiator's spectrum, the
    /// stack's response and `J0(q r)`.
    fn add_scattered(&self, radiator: &Radiator, points: &[Point], field: &mut [Complex64]) {
        let (k, front) = (self.fluids[0].wavenumber(radiator.frequency), self.end(0));
        let (wavelength, gap) = (TAU / k.re, front - radiator.height(radiator.diameter / 2.0));
        assert!(gap >= 0.0, "the radiator reaches {} m beyond the first interface", -gap);
        let [(radii, radius_of), (depths, depth_of)] =
            from_fn(|d| distinct(points.iter().map(|&point| radiator.cylindrical(point)[d]).collect()));

        // Branch points and guided modes lie on or below the real axis, so the path runs above it: as high as the
        // growth of J0 allows, and low enough for its first panel to resolve the farthest Fresnel zone.
        let largest = |values: &[f64]| values.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        let fresnel = (wavelength * (largest(&depths) + 2.0 * largest(&self.interfaces))).sqrt();
        let lift = 2.0 / (largest(&radii) + radiator.diameter / 2.0 + fresnel + wavelength);
        let corner = |i: usize| if i == 0 { Complex64::ZERO } else { lift * Complex64::new((2 * i - 1) as f64, 1.0) };
        // Beyond this, waves have died out on their way to the stack.
        let cutoff = k.norm().hypot(16.0 / gap.max(wavelength / 10.0));
        let rule = Rule::gauss(PANEL);
        let rings = rings(radiator, &rule, cutoff);

        for panel in (0..).take_while(|&i| corner(i).re < cutoff) {
            let step = corner(panel + 1) - corner(panel);
            let nodes: [_; PANEL] = from_fn(|i| corner(panel) + step * rule.points[i]);
            let incident = |(&q, weight): (&Complex64, &f64)| {
                let waves = self.waves(radiator.frequency, q);
                let normal = waves[0].normal;
                let ring = |&[r, z, area]: &[f64; 3]| area * bessel_j0(q * r) * travel(normal, front - z);
                let spectrum = radiator.pressure * k.re / TAU * q / normal * rings.iter().map(ring).sum::<Complex64>();
                (step * weight * spectrum, waves)
            };
            let incident: Vec<_> = nodes.par_iter().zip(&rule.weights).map(incident).collect();
            let across = tabulate(&radii, |r, i| bessel_j0(nodes[i] * r));
            let along = tabulate(&depths, |z, i| incident[i].0 * self.scattered(&incident[i].1, z));
            (&mut *field, &radius_of, &depth_of).into_par_iter().for_each(|(pressure, &r, &z)| {
                *pressure += across[r].iter().zip(&along[z]).map(|(a, b)| a * b).sum::<Complex64>();
            });
        }
    }

    /// The waves in each fluid when 1 Pa with the wavenumber `q` along the layers meets the first interface.
    ///
    /// This is the product of the transfer matrices, taken as a recursion on the reflection coefficient so that
    /// evanescent waves cannot overflow it.
    fn waves(&self, frequency: f64, q: Complex64) -> Vec<Waves> {
        let unit_wave = |fluid: &Fluid| {
            // A trace of loss selects the root that decays, and keeps it from zero at a critical angle.
            let k = fluid.wavenumber(frequency);
            let square = q * q - k * k;
            let normal = -Complex64::I * Complex64::new(square.re, square.im.max(1e-16 * k.norm_sqr())).sqrt();
            Waves { normal, forward: Complex64::ONE, backward: Complex64::ZERO }
        };
        let mut waves: Vec<_> = self.fluids.iter().map(unit_wave).collect();
        let crossing = |waves: &[Waves], j: usize| travel(waves[j].normal, self.end(j) - self.start(j));

        // From the back, the waves that leave each interface for 1 Pa arriving there; then, from the front, the
        // pressure that does arrive.
        for j in (0..self.interfaces.len()).rev() {
            let [here, next] = [j, j + 1].map(|j| waves[j].normal / self.fluids[j].density);
            let (bare, echo) = ((here - next) / (here + next), waves[j + 1].backward * crossing(&waves, j + 1).powi(2));
            waves[j].backward = (bare + echo) / (1.0 + bare * echo);
            waves[j + 1].forward = (1.0 + bare) / (1.0 + bare * echo);
        }
        for j in 0..self.interfaces.len() {
            let arriving = waves[j].forward * crossing(&waves, j);
            waves[j].backward *= arriving;
            waves[j + 1].forward *= arriving;
        }
        waves
    }

    /// The sum of `waves` at `depth`, without the incident one.
    fn scattered(&self, waves: &[Waves], depth: f64) -> Complex64 {
        let j = self.fluid_at(depth);
        let Waves { normal, forward, backward } = waves[j];
        let forward = (j > 0).then(|| forward * travel(normal, depth - self.start(j)));
        let backward = self.interfaces.get(j).map(|end| backward * travel(normal, end - depth));
        forward.into_iter().chain(backward).sum()
    }

    /// The index of the fluid at `depth`.
    fn fluid_at(&self, depth: f64) -> usize {
        self.interfaces.partition_point(|&interface| interface < depth)
    }

    /// Where fluid `j` begins. The first counts as having no thickness.
    fn start(&self, j: usize) -> f64 {
        self.end(j.saturating_sub(1))
    }

    /// Where fluid `j` ends. The last counts as having no thickness.
    fn end(&self, j: usize) -> f64 {
        self.interfaces.get(j).or(self.interfaces.last()).copied().unwrap_or(0.0)
    }
}

/// The radius, depth and area of rings that integrate waves of up to `wavenumber` over a radiator.
fn rings(radiator: &Radiator, rule: &Rule, wavenumber: f64) -> Vec<[f64; 3]> {
    let [inner, outer] = [radiator.hole_diameter, radiator.diameter].map(|diameter| match radiator.shape {
        Shape::Piston => diameter / 2.0,
        Shape::Bowl { curvature_radius: a } => a * (diameter / 2.0 / a).asin(),
    });
    let panels = ((outer - inner) * wavenumber / PANEL as f64).ceil() as usize;
    let width = (outer - inner) / panels as f64;
    let ring = |n: usize| {
        let arc = inner + width * ((n / PANEL) as f64 + rule.points[n % PANEL]);
        let radius = match radiator.shape {
            Shape::Piston => arc,
            Shape::Bowl { curvature_radius: a } => a * (arc / a).sin(),
        };
        [radius, radiator.height(radius), TAU * radius * width * rule.weights[n % PANEL]]
    };
    (0..panels * PANEL).map(ring).collect()
}

/// The values that differ by more than rounding, and the index among them of each of `values`.
fn distinct(values: Vec<f64>) -> (Vec<f64>, Vec<usize>) {
    let mut sorted = values.clone();
    sorted.par_sort_unstable_by(f64::total_cmp);
    sorted.dedup_by(|next, kept| *next - *kept < 1e-14);
    let indices = values.iter().map(|value| sorted.partition_point(|kept| kept.total_cmp(value).is_le()) - 1).collect();
    (sorted, indices)
}

/// A function of each of `values` and of each node of a panel.
fn tabulate(values: &[f64], function: impl Fn(f64, usize) -> Complex64 + Sync) -> Vec<[Complex64; PANEL]> {
    values.par_iter().map(|&value| from_fn(|i| function(value, i))).collect()
}
