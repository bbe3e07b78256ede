//! The exact solutions, against independently computed values and against one another.

mod layers;
mod nonlinear;
mod published;

use std::f64::consts::{PI, TAU};

use fem_core::basis::Rule;
use fem_core::vector::{Point, add_scaled, frame, norm, sub, unit};
use sonofem::exact::{Complex64, Fluid, Mode, NonlinearWave, Radiator, Shape, Stack, Wall};

const MM: f64 = 1e-3;
const WATER: Fluid = Fluid::lossless(1500.0, 1000.0);
const SKIN: Fluid = Fluid::lossless(1610.0, 1090.0).with_db_per_cm(0.2);
const BRAIN: Fluid = Fluid::lossless(1560.0, 1040.0).with_db_per_cm(0.3);
const LOSSLESS_BONE: Fluid = Fluid::lossless(2800.0, 1850.0);
const CORTICAL: Fluid = LOSSLESS_BONE.with_db_per_cm(4.0);
const TRABECULAR: Fluid = Fluid::lossless(2300.0, 1700.0).with_db_per_cm(8.0);
const BOWL: Radiator = Radiator::bowl(64.0 * MM, 64.0 * MM, 500e3, 60e3);
const PISTON: Radiator = Radiator::piston(20.0 * MM, 500e3, 60e3);

#[track_caller]
fn assert_close(value: impl Into<Complex64>, expected: impl Into<Complex64>, tolerance: f64) {
    let (value, expected) = (value.into(), expected.into());
    assert!((value - expected).norm() <= tolerance, "{value} is not within {tolerance:e} of {expected}");
}

/// Compares two fields to a fraction of the second one's peak.
#[track_caller]
fn assert_same_field(field: &[Complex64], expected: &[Complex64], fraction: f64) {
    let peak = expected.iter().map(|p| p.norm()).fold(0.0, f64::max);
    assert!(peak > 0.0 && field.len() == expected.len());
    for (&value, &expected) in field.iter().zip(expected) {
        assert_close(value, expected, fraction * peak);
    }
}

/// Layers behind water, each given by the depth in mm at which it begins.
fn stack(layers: &[(f64, Fluid)]) -> Stack {
    layers.iter().fold(Stack::new(WATER), |stack, &(depth, fluid)| stack.then(depth * MM, fluid))
}

fn skull() -> Stack {
    stack(&[(26.0, SKIN), (30.0, CORTICAL), (31.5, TRABECULAR), (35.5, CORTICAL), (36.5, BRAIN)])
}

/// The point `r` mm from a radiator's axis and `z` mm along it.
fn beside(radiator: &Radiator, r: f64, z: f64) -> Point {
    let axis = unit(radiator.direction);
    add_scaled(add_scaled(radiator.position, z * MM, axis), r * MM, frame(axis)[1])
}

#[test]
fn phases_follow_the_surface() {
    // At its centre of curvature, a bowl gives i k h exp(-ika) times its pressure.
    let (k, height) = (WATER.wavenumber(500e3).re, 64.0 * MM * (1.0 - 0.75_f64.sqrt()));
    let focus = Complex64::from_polar(60e3 * k * height, PI / 2.0 - k * 64.0 * MM);
    for offset in [0.0, 1e-12, 1e-7] {
        assert_close(BOWL.rayleigh(WATER, [offset, 0.0, 64.0 * MM]), focus, 1e-7 * focus.norm());
    }
    // Loss hides the rim of a wide piston, which leaves a plane wave with the surface's velocity.
    let (wide, k) = (Radiator { diameter: 1.0, ..PISTON }, CORTICAL.wavenumber(500e3));
    let plane = 60e3 * k.re / k * (-Complex64::I * k * MM).exp();
    assert_close(wide.rayleigh(CORTICAL, [3.0 * MM, 0.0, MM]), plane, 1e-3);
}

/// Radiators of each kind, in a general position.
fn tilted_radiators() -> [Radiator; 5] {
    let bowl = |curvature_radius: f64| Radiator::bowl(24.0 * MM, curvature_radius * MM, 500e3, 60e3);
    [PISTON, PISTON.with_hole(8.0 * MM), bowl(20.0).with_hole(6.0 * MM), bowl(12.0), bowl(5000.0)]
        .map(|radiator| radiator.placed([3.0 * MM, -5.0 * MM, 7.0 * MM], [1.0, -2.0, 2.5]))
}

/// The points and areas of a fine product rule on a radiator.
fn surface(radiator: &Radiator) -> Vec<(Point, f64)> {
    let (rule, axis, mut nodes) = (Rule::gauss(48), unit(radiator.direction), Vec::new());
    let [inner, outer] = [radiator.hole_diameter, radiator.diameter].map(|diameter| match radiator.shape {
        Shape::Piston => diameter / 2.0,
        Shape::Bowl { curvature_radius: a } => a * (diameter / 2.0 / a).asin(),
    });
    for (point, weight) in rule.points.iter().zip(&rule.weights) {
        let arc = inner + point * (outer - inner);
        let (r, z) = match radiator.shape {
            Shape::Piston => (arc, 0.0),
            Shape::Bowl { curvature_radius: a } => (a * (arc / a).sin(), a * (1.0 - (arc / a).cos())),
        };
        let (centre, [u, v]) = (add_scaled(radiator.position, z, axis), frame(axis));
        for (sin, cos) in (0..128).map(|i| (TAU * i as f64 / 128.0).sin_cos()) {
            let area = TAU * r / 128.0 * weight * (outer - inner);
            nodes.push((add_scaled(add_scaled(centre, r * cos, u), r * sin, v), area));
        }
    }
    nodes
}

#[test]
fn the_rim_integral_and_oneil_equal_the_surface_integral() {
    for (radiator, fluid) in tilted_radiators().into_iter().zip([WATER, TRABECULAR, BRAIN, WATER, WATER]) {
        let (nodes, k) = (surface(&radiator), fluid.wavenumber(500e3));
        let (mut field, mut expected) = (Vec::new(), Vec::new());
        // These include the centres of curvature, the cylinders and cones through the rims, and the space behind.
        for r in [0.0, 1e-4, 0.5, 3.0, 6.0, 10.0, 12.0, 16.0, 40.0] {
            for z in [-20.0, -3.5, 0.0, 3.5, 12.0, 16.0, 20.0, 28.0, 36.0, 200.0] {
                let point = beside(&radiator, r, z);
                let distances = || nodes.iter().map(|&(node, area)| (norm(sub(point, node)), area));
                if distances().all(|(distance, _)| distance > 3.0 * MM) {
                    let waves = distances().map(|(d, area)| area * (-Complex64::I * k * d).exp() / d);
                    expected.push(Complex64::I * k.re * 60e3 / TAU * waves.sum::<Complex64>());
                    field.push(if r == 0.0 {
                        radiator.on_axis(fluid, z * MM)
                    } else {
                        radiator.rayleigh(fluid, point)
                    });
                }
            }
        }
        assert_same_field(&field, &expected, 1e-7);
    }
}

#[test]
fn modes_solve_the_damped_wave_equation_and_meet_their_walls() {
    use Wall::{Rigid, Soft};
    let plain = Mode::new([-1.0, 0.5, 0.0], [1.0, 2.0, 3.0], Rigid, [2, 1, 3], 1.5);
    assert_close(plain.frequency(), 0.75 * (2.0_f64 + 1.0 / 2.25).sqrt(), 1e-14);
    assert_close(plain.value(plain.min, 0.5 / plain.frequency()), -1.0, 1e-14);

    for walls in [plain.walls, [[Soft; 2], [Rigid, Soft], [Soft, Rigid]]] {
        let critical = 1.5 * 1.5 / (PI * Mode { walls, ..plain }.frequency());
        for diffusivity in [0.0, 0.1 * critical, critical, 3.0 * critical] {
            let (mode, point, t, h) = (Mode { walls, diffusivity, ..plain }, [0.2, 0.9, 1.3], 0.4, 1e-4);
            let slope = |f: &dyn Fn(f64) -> f64| (f(h) - f(-h)) / (2.0 * h);
            let moved = |d: usize, by: f64| std::array::from_fn(|e| point[e] + if e == d { by } else { 0.0 });
            let laplacian = |t: f64| (0..3).map(|d| slope(&|s| mode.gradient(moved(d, s), t)[d])).sum::<f64>();
            let force = 1.5 * 1.5 * laplacian(t) + diffusivity * slope(&|s| laplacian(t + s));
            assert_close(slope(&|s| mode.rate(point, t + s)), force, 1e-5);
            assert_close(slope(&|s| mode.value(point, t + s)), mode.rate(point, t), 1e-6);
            assert_close(mode.rate(point, 0.0), 0.0, 0.0);
            assert!(mode.value(point, 1e4).abs() <= 1.0);
            for d in 0..3 {
                assert_close(slope(&|s| mode.value(moved(d, s), t)), mode.gradient(point, t)[d], 1e-6);
                for (wall, corner) in walls[d].into_iter().zip([mode.min, mode.max]) {
                    let on_wall = moved(d, corner[d] - point[d]);
                    let held = if wall == Soft { mode.value(on_wall, t) } else { mode.gradient(on_wall, t)[d] };
                    assert_close(held, 0.0, 1e-13);
                }
            }
        }
    }
}
