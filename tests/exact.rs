//! The exact solutions, against independently computed values and against one another.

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

/// Pairs of a coordinate in mm and the amplitude in kPa there, every 0.01 mm along a line.
struct Profile(Vec<(f64, f64)>);

impl Profile {
    fn new(stack: &Stack, radiator: &Radiator, [from, to]: [f64; 2], point: impl Fn(f64) -> Point) -> Self {
        let line: Vec<_> = (0..=((to - from) * 100.0) as usize).map(|i| from + i as f64 / 100.0).collect();
        let field = stack.field(radiator, &line.iter().map(|&s| point(s * MM)).collect::<Vec<_>>());
        Self(line.into_iter().zip(field.iter().map(|p| p.norm() / 1e3)).collect())
    }

    fn axial(stack: &Stack, radiator: &Radiator, range: [f64; 2]) -> Self {
        Self::new(stack, radiator, range, |z| [0.0, 0.0, z])
    }

    fn peak(&self) -> (f64, f64) {
        *self.0.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
    }

    /// The full width of the main lobe at half its amplitude.
    fn width(&self) -> f64 {
        let (centre, peak) = self.peak();
        let crossing = |pair: &[(f64, f64)]| {
            let fraction = (peak / 2.0 - pair[0].1) / (pair[1].1 - pair[0].1);
            (0.0..1.0).contains(&fraction).then(|| pair[0].0 + fraction * (pair[1].0 - pair[0].0))
        };
        let crossings: Vec<_> = self.0.windows(2).filter_map(crossing).collect();
        let after = crossings.partition_point(|&s| s < centre);
        crossings[after] - crossings[after - 1]
    }
}

/// Aubry et al. 2022. Each tolerance is half a unit of the last digit given, and half a sample for a position.
#[test]
fn itrusst_benchmarks_1_3_and_4() {
    let benchmarks = [
        (Stack::new(WATER), (61.9, 1094.4), (26.25, 4.07), 91.5),
        (stack(&[(30.0, CORTICAL), (36.5, WATER)]), (55.5, 420.5), (31.45, 4.65), 42.2),
        (skull(), (57.1, 313.8), (27.36, 4.36), 31.4),
    ];
    for (stack, peak, (length, width), piston) in benchmarks {
        let axis = Profile::axial(&stack, &BOWL, [37.0, 90.0]);
        let (depth, pressure) = axis.peak();
        assert_close(depth, peak.0, 0.055);
        assert_close(pressure, peak.1, 0.05);
        assert_close(axis.width(), length, 0.005);
        assert_close(Profile::new(&stack, &BOWL, [-4.0, 4.0], |x| [x, 0.0, depth * MM]).width(), width, 0.005);
        assert_close(stack.field(&PISTON, &[[0.0, 0.0, 60.0 * MM]])[0].norm() / 1e3, piston, 0.05);
    }
}

#[test]
fn itrusst_benchmark_2() {
    // This reference is the peak on the benchmark's own 0.5 mm grid; the true one lies between two of its points.
    let lossy = WATER.with_db_per_cm(1.0);
    let grid = (0..=240).map(|i| i as f64 / 2.0);
    let (depth, pressure) = Profile(grid.map(|z| (z, BOWL.on_axis(lossy, z * MM).norm() / 1e3)).collect()).peak();
    assert_eq!(depth, 60.5);
    assert_close(pressure, 539.2, 0.05);
    assert_close(PISTON.on_axis(lossy, 60.0 * MM).norm() / 1e3, 45.6, 0.05);
}

#[test]
fn quickstart_has_its_focus_behind_the_bone_and_its_peak_inside() {
    let (plate, bowl) = (stack(&[(12.0, CORTICAL), (15.0, WATER)]), Radiator::bowl(30.0 * MM, 30.0 * MM, 500e3, 60e3));
    let (focus, peak) = (Profile::axial(&plate, &bowl, [18.0, 45.0]), Profile::axial(&plate, &bowl, [0.0, 45.0]));
    assert_close(focus.peak().0, 26.2, 0.055);
    assert_close(focus.peak().1, 274.0, 0.05);
    assert_close(peak.peak().0, 13.4, 0.055);
    assert_close(peak.peak().1, 607.0, 0.5);
}

#[test]
fn linear_h131() {
    let water = Fluid::lossless(1480.0, 1000.0).with_db_per_cm(0.002 * 1.1 * 1.1);
    let bowl = Radiator::bowl(33.0 * MM, 35.0 * MM, 1.1e6, 1000.0 * 1480.0 * 0.385575);
    let (depth, pressure) = Profile::axial(&Stack::new(water), &bowl, [0.0, 45.0]).peak();
    assert_close(depth, 34.0, 0.055);
    assert_close(pressure / 1e3, 11.16, 0.005);
}

#[test]
fn a_weakly_focused_bowl_peaks_far_short_of_its_centre() {
    let bowl = Radiator { diameter: 20.0 * MM, ..BOWL };
    assert_close(Profile::axial(&Stack::new(WATER), &bowl, [0.0, 90.0]).peak().0, 25.0, 0.5);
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

/// Points on a plane through a radiator's axis, at these depths in mm.
fn plane(radiator: &Radiator, depths: &[f64]) -> Vec<Point> {
    depths.iter().flat_map(|&z| (-4..12).map(move |i| beside(radiator, 2.5 * i as f64, z))).collect()
}

#[test]
fn layers_of_one_fluid_leave_the_rayleigh_integral() {
    let check = |radiator: Radiator, fluid: Fluid, front: f64, depths: &[f64]| {
        let points = plane(&radiator, depths);
        let expected: Vec<_> = points.iter().map(|&point| radiator.rayleigh(fluid, point)).collect();
        let stack = Stack::new(fluid).then(front * MM, fluid).then(20.0 * MM, fluid);
        assert_same_field(&stack.field(&radiator, &points), &expected, 1e-6);
    };
    for (radiator, fluid) in tilted_radiators().into_iter().zip([WATER, TRABECULAR, BRAIN, WATER, WATER]) {
        check(radiator, fluid, 14.0, &[-5.0, 13.0, 14.001, 17.0, 20.0, 35.0, 120.0, 2000.0]);
    }
    let small = Radiator { diameter: 4.0 * MM, ..PISTON };
    check(small, WATER, 0.3, &[0.301, 1.0, 30.0]);
    check(small, WATER, 0.0, &[3.0, 30.0]);
}

#[test]
fn a_change_of_density_alone_makes_an_image() {
    let (dense, reflection) = (Fluid { density: 3000.0, ..WATER }, 0.5);
    let (points, image) =
        (plane(&BOWL, &[-10.0, 5.0, 19.0, 21.0, 64.0]), BOWL.placed([0.0, 0.0, 0.04], [0.0, 0.0, -1.0]));
    let expected = |&point: &Point| {
        let second = if point[2] < 0.02 { &image } else { &BOWL };
        BOWL.rayleigh(WATER, point) + reflection * second.rayleigh(WATER, point)
    };
    let expected: Vec<_> = points.iter().map(expected).collect();
    assert_same_field(&stack(&[(20.0, dense)]).field(&BOWL, &points), &expected, 1e-6);
}

#[test]
fn pressure_and_velocity_are_continuous_in_a_lossless_waveguide() {
    // The slow layer traps modes, whose poles lie on the real axis.
    let layers = [(10.0, LOSSLESS_BONE), (11.0, Fluid::lossless(1000.0, 900.0)), (15.0, LOSSLESS_BONE)];
    let (guide, step) = (stack(&layers), 1e-4);
    for (i, (depth, behind)) in layers.into_iter().enumerate() {
        let front = if i == 0 { WATER } else { layers[i - 1].1 };
        let side = |sign: f64, fluid: Fluid| {
            let field = guide.field(&BOWL, &plane(&BOWL, &[1.0, 2.0, 3.0].map(|n| depth + sign * n * step)));
            let [a, b, c] = [0, 1, 2].map(|n| &field[n * field.len() / 3..][..field.len() / 3]);
            let pressure = |j: usize| 3.0 * a[j] - 3.0 * b[j] + c[j];
            let velocity = |j: usize| sign * (2.5 * a[j] - 4.0 * b[j] + 1.5 * c[j]) / fluid.density;
            (0..a.len()).map(|j| (pressure(j), velocity(j))).collect::<(Vec<_>, Vec<_>)>()
        };
        let (before, after) = (side(-1.0, front), side(1.0, behind));
        assert_same_field(&before.0, &after.0, 1e-6);
        assert_same_field(&before.1, &after.1, 1e-5);
    }
}

#[test]
fn a_point_has_the_same_pressure_alone_as_in_a_whole_plane() {
    let points: Vec<_> =
        (0..241 * 141).map(|i| beside(&BOWL, (i % 141) as f64 / 2.0 - 35.0, (i / 141) as f64 / 2.0)).collect();
    let field = skull().field(&BOWL, &points);
    for i in [40 * 141 + 3, 66 * 141 + 80, 114 * 141 + 70, 241 * 141 - 1] {
        assert_close(skull().field(&BOWL, &points[i..=i])[0], field[i], 1e-6 * 313.8e3);
    }
}

#[test]
#[should_panic(expected = "beyond the first interface")]
fn a_bowl_may_not_reach_into_the_layers() {
    stack(&[(5.0, CORTICAL)]).field(&BOWL, &[[0.0; 3]]);
}

#[test]
fn a_plane_wave_passes_from_water_into_bone() {
    let pipe = stack(&[(12.0, LOSSLESS_BONE)]);
    let coefficients = pipe.coefficients(500e3, 0.0);
    assert_close(60.0 * coefficients.transmission, 93.05, 0.005);
    assert_close(coefficients.reflection, (5.18 - 1.5) / (5.18 + 1.5), 1e-12);
    // The bone begins four wavelengths from the source, and its own wavelength is 5.6 mm.
    assert_close(pipe.plane_wave(500e3, 13.4 * MM), -Complex64::I * coefficients.transmission, 1e-12);
    assert_close(pipe.plane_wave(500e3, 11.25 * MM), Complex64::I * (1.0 - coefficients.reflection), 1e-12);
}

#[test]
fn a_plate_transmits_as_its_closed_form_says() {
    for (bone, angle) in [LOSSLESS_BONE, CORTICAL].into_iter().flat_map(|bone| [0.0, 0.3, 0.9].map(|a: f64| (bone, a)))
    {
        let k = WATER.wavenumber(500e3).re;
        let normal = (bone.wavenumber(500e3).powi(2) - (k * angle.sin()).powi(2)).sqrt();
        let (ratio, phase) = (normal / bone.density / (k * angle.cos() / WATER.density), normal * 6.5 * MM);
        let transmission = 1.0 / (phase.cos() + Complex64::I / 2.0 * (ratio + 1.0 / ratio) * phase.sin());
        let reflection = Complex64::I / 2.0 * (1.0 / ratio - ratio) * phase.sin() * transmission;
        let plate = stack(&[(30.0, bone), (36.5, WATER)]).coefficients(500e3, angle);
        assert_close(plate.transmission, transmission, 1e-12);
        assert_close(plate.reflection, reflection, 1e-12);
    }
    let critical = stack(&[(30.0, LOSSLESS_BONE), (36.5, WATER)]).coefficients(500e3, (1500.0_f64 / 2800.0).asin());
    assert_close(critical.reflection.norm_sqr() + critical.transmission.norm_sqr(), 1.0, 1e-7);
}

const STRONG: NonlinearWave = NonlinearWave { fluid: WATER, beta: 3.5, frequency: 1e6, pressure: 5e6 };

fn with_goldberg(number: f64) -> NonlinearWave {
    NonlinearWave { fluid: Fluid { attenuation: 1.0 / (number * STRONG.shock_distance()), ..WATER }, ..STRONG }
}

#[test]
fn fubini_gives_the_harmonics_of_the_plane_wave_case() {
    assert_close(STRONG.shock_distance(), 30.7 * MM, 0.05 * MM);
    for (harmonic, expected) in STRONG.fubini_harmonics(20.0 * MM, 4).iter().zip([0.9479, 0.2821, 0.1246, 0.0650]) {
        assert_close(harmonic.norm() / 5e6, expected, 5e-5);
    }
    assert_same_field(&STRONG.fubini_harmonics(0.0, 2), &[5e6.into(), 0.0.into()], 1e-12);
}

#[test]
fn harmonics_add_up_to_the_waveforms() {
    let signal = |harmonics: &[Complex64], t: f64| -> f64 {
        harmonics.iter().zip(1..).map(|(p, n)| p.norm() * (n as f64 * TAU * 1e6 * t + p.arg()).sin()).sum()
    };
    let (lossy, near, far) = (with_goldberg(50.0), 20.0 * MM, 50.0 * MM);
    let (fubini, mendousse) = (STRONG.fubini_harmonics(near, 200), lossy.mendousse_harmonics(far, 500));
    for t in (0..37).map(|i| i as f64 * 1e-6 / 37.0) {
        assert_close(signal(&fubini, t), STRONG.fubini(near, t), 1e-9 * 5e6);
        assert_close(signal(&mendousse, t), lossy.mendousse(far, t), 1e-9 * 5e6);
    }
}

#[test]
fn mendousse_solves_burgers_equation() {
    for goldberg in [0.5, 10.0, 50.0, 500.0] {
        let wave = with_goldberg(goldberg);
        let p = |sigma: f64, phase: f64| {
            let x = sigma * wave.shock_distance();
            wave.mendousse(x, x / 1500.0 + phase / (TAU * 1e6)) / 5e6
        };
        for phase in [0.5 / goldberg, 0.3, 2.0, 4.0] {
            assert_close(p(0.0, phase), phase.sin(), 1e-12);
            for sigma in [0.3, 1.0, 3.0] {
                let h = 4e-3 / goldberg.max(1.0);
                let [before, here, after] = [-h, 0.0, h].map(|shift| p(sigma, phase + shift));
                let steepening = here * (after - before) / (2.0 * h);
                let diffusion = (after - 2.0 * here + before) / (h * h * goldberg);
                let change = (p(sigma + h, phase) - p(sigma - h, phase)) / (2.0 * h);
                assert_close(change, steepening + diffusion, 1e-4 * (1.0 + steepening.abs()));
            }
        }
    }
}

#[test]
fn mendousse_meets_the_lossless_the_linear_and_the_sawtooth_limits() {
    let x = 20.0 * MM;
    for t in [0.1e-6, 0.35e-6, 0.8e-6] {
        assert_close(with_goldberg(1e8).mendousse(x, t), STRONG.fubini(x, t), 1e-6 * 5e6);
    }
    let linear = NonlinearWave { fluid: CORTICAL, beta: 0.0, ..STRONG };
    assert_same_field(
        &linear.mendousse_harmonics(x, 2),
        &[5e6 * Stack::new(CORTICAL).plane_wave(1e6, x), 0.0.into()],
        1e-12,
    );
    // Fay's series, which holds well beyond the shock distance.
    for (harmonic, n) in with_goldberg(200.0).mendousse_harmonics(30.0 * STRONG.shock_distance(), 5).iter().zip(1..) {
        let fay = 5e6 * 2.0 / (200.0 * (n as f64 * 31.0 / 200.0).sinh());
        assert_close(harmonic.norm(), fay, 1e-3 * fay);
    }
}

#[test]
#[should_panic(expected = "Fubini's solution holds from 0")]
fn fubini_ends_at_the_shock() {
    STRONG.fubini_harmonics(31.0 * MM, 1);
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
