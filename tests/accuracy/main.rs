//! Whole runs against exact solutions, on the CPU and on a GPU if there is one. Unless a test is about a setting,
//! the solver makes every choice. `--nocapture` shows each measured error.

mod beams;
mod cases;
#[path = "../common/mod.rs"]
mod common;
mod heating;
mod layers;
mod meshed;
mod nonlinear;
mod painted;
mod pulses;
mod random;
mod relaxation;
mod resonance;
mod stability;
mod timing;
mod transducers;

use std::sync::LazyLock;

use fem_core::Point;
use fem_core::vector::{cross, dot, norm, sub, unit};
use sonofem::case::{BOX_FACES, Boundary, Domain, Grid, Material, Source};
use sonofem::exact::{Complex64, Fluid, Radiator, Shape};
use sonofem::outcome::{Spot, Summary};
use sonofem::{Case, Device, Outcome};

/// The share of the exact field's peak by which the defaults may be off.
const PROMISE: f64 = 0.01;
const MM: f64 = 1e-3;
const FREQUENCY: f64 = 500e3;
const PRESSURE: f64 = 60e3;
const WAVELENGTH: f64 = WATER.sound_speed / FREQUENCY;
const WATER: Fluid = Fluid::lossless(1500.0, 1000.0);
const BONE: Fluid = Fluid::lossless(2800.0, 1850.0);

static DEVICES: LazyLock<Vec<Device>> =
    LazyLock::new(|| [Device::Cpu, Device::Gpu][..common::devices().len()].to_vec());

fn mm(point: Point) -> Point {
    point.map(|x| x * MM)
}

/// The material that is `fluid` at [`FREQUENCY`], with a loss that grows as a power of the frequency.
fn material(fluid: Fluid, power: f64) -> Material {
    Material::new(fluid.sound_speed, fluid.density).attenuation(fluid.attenuation, FREQUENCY, power)
}

fn in_water(domain: Domain) -> Case {
    Case::new(domain, "water").material("water", material(WATER, 1.0))
}

/// Water between rigid walls 1 mm apart, with a grid along it and no source.
fn duct(domain: Domain, length: f64) -> Case {
    let line = Grid::new("line", mm([0.3, 0.6, 0.0]), [0.3 * MM, 0.6 * MM, length], 0.05 * MM);
    BOX_FACES[..4].iter().fold(in_water(domain).grid(line), |case, &side| case.boundary(side, Boundary::Rigid))
}

/// A [`duct`] that is a box.
fn tube(length: f64) -> Case {
    duct(Domain::cuboid([0.0; 3], [MM, MM, length]), length)
}

fn inlet() -> Source {
    Source::boundary("z_min").frequency(FREQUENCY).pressure(PRESSURE)
}

/// A case's outcome on each device.
fn runs(case: &Case) -> impl Iterator<Item = Run> {
    DEVICES.iter().map(|&device| Run::new(case, device))
}

/// An outcome, and the points of its first grid.
struct Run {
    outcome: Outcome,
    points: Vec<Point>,
}

impl std::ops::Deref for Run {
    type Target = Outcome;

    fn deref(&self) -> &Outcome {
        &self.outcome
    }
}

impl Run {
    fn new(case: &Case, device: Device) -> Self {
        let outcome = case.run(device).unwrap_or_else(|error| panic!("{device:?}: {error}"));
        if device != Device::Auto {
            assert_eq!(outcome.summary.device, if device == Device::Gpu { "gpu" } else { "cpu" });
        }
        Self::of(outcome)
    }

    fn of(outcome: Outcome) -> Self {
        let lattice = outcome.grids[0].lattice;
        Self { points: (0..lattice.count()).map(|index| lattice.point(index)).collect(), outcome }
    }

    /// The complex amplitude of a harmonic, counted from 1.
    fn field(&self, harmonic: usize) -> Vec<Complex64> {
        let fields = &self.grids[0].fields;
        let parts = fields.amplitudes[harmonic - 1].iter().zip(&fields.phases[harmonic - 1]);
        parts.map(|(&amplitude, &phase)| Complex64::from_polar(amplitude, phase)).collect()
    }

    /// A function of each point's depth.
    fn along<T>(&self, function: impl Fn(f64) -> T) -> Vec<T> {
        self.points.iter().map(|point| function(point[2])).collect()
    }

    /// Prints an error, and fails unless it is under the limit.
    #[track_caller]
    fn expect(&self, what: &str, error: f64, limit: f64) {
        let Summary { device, nodes, degree, steps, .. } = &self.summary;
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let line =
            format!("{:7.3}%  {test}: {what} ({device}, {nodes} nodes, degree {degree}, {steps} steps)", 100.0 * error);
        println!("{line}");
        assert!(error.abs() < limit, "over {}%: {line}", 100.0 * limit);
    }

    /// Holds `gap`, between the fundamental and the exact field, to the promise at the points that count.
    #[track_caller]
    fn expect_within(&self, what: &str, exact: &[Complex64], counts: impl Fn(Point) -> bool, gap: Gap) {
        let pairs = self.field(1).into_iter().zip(exact).zip(&self.points).filter(|(_, point)| counts(**point));
        let (gaps, sizes): (Vec<f64>, Vec<f64>) = pairs.map(|((p, &exact), _)| (gap(p, exact), exact.norm())).unzip();
        self.expect(what, largest(gaps) / largest(sizes), PROMISE);
    }

    /// Holds amplitude and phase together to the promise, at every point.
    #[track_caller]
    fn expect_field(&self, what: &str, exact: &[Complex64]) {
        self.expect_within(what, exact, |_| true, COMPLEX);
    }

    /// Holds a spot to the promise, and its position to a tenth of a wavelength.
    #[track_caller]
    fn expect_spot(&self, what: &str, spot: Spot, pressure: f64, position: Point) {
        self.expect(&format!("{what} {spot}"), spot.pressure / pressure - 1.0, PROMISE);
        assert!(norm(sub(spot.position, position)) < WAVELENGTH / 10.0, "{what} {spot}, not at {position:?}");
    }
}

/// How far a complex amplitude is from another.
type Gap = fn(Complex64, Complex64) -> f64;
const AMPLITUDE: Gap = |a, b| a.norm() - b.norm();
const COMPLEX: Gap = |a, b| (a - b).norm();

/// The largest magnitude. It is infinite if there is a NaN, or nothing.
fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    let size = |x: f64| if x.is_nan() { f64::INFINITY } else { x.abs() };
    values.into_iter().map(size).reduce(f64::max).unwrap_or(f64::INFINITY)
}

/// Whether a point is more than two wavelengths from a radiator, as the promise asks.
fn is_clear(radiator: &Radiator, point: Point) -> bool {
    is_clear_in(WATER, radiator, point)
}

fn is_clear_in(fluid: Fluid, radiator: &Radiator, point: Point) -> bool {
    let (offset, axis, rim) = (sub(point, radiator.position), unit(radiator.direction), radiator.diameter / 2.0);
    let (r, z) = (norm(cross(offset, axis)), dot(offset, axis));
    let distance = match radiator.shape {
        Shape::Piston => (r - rim).max(0.0).hypot(z),
        Shape::Bowl { curvature_radius: radius } => {
            let nearest = r.atan2(radius - z).min((rim / radius).asin());
            (r - radius * nearest.sin()).hypot(radius - z - radius * nearest.cos())
        }
    };
    distance > 2.0 * fluid.sound_speed / radiator.frequency
}
