//! Fields that ring: between plates, and between walls.

use std::f64::consts::{PI, TAU};

use sonofem::case::{Axis, Region, Scheme, Solver};
use sonofem::exact::Stack;

use crate::beams::{piston, source};
use crate::*;

#[test]
fn a_cavity_between_mirrors_of_bone_is_right_on_the_flank_of_its_resonance() {
    let (mut case, mut stack) = (tube(19.0 * MM).source(inlet()), Stack::new(WATER));
    case = case.material("bone", material(BONE, 1.0));
    for [from, to] in [3.0, 5.15, 12.57, 14.72].map(|from| [from * MM, (from + 1.4) * MM]) {
        case = case.region(Region::slab("bone", Axis::Z, from, to));
        stack = stack.then(from, BONE).then(to, WATER);
    }
    for run in [Scheme::Leapfrog, Scheme::Rk4]
        .iter()
        .flat_map(|&scheme| Vec::from_iter(runs(&case.clone().solver(Solver::default().scheme(scheme)))))
    {
        let exact = run.along(|z| PRESSURE * stack.plane_wave(FREQUENCY, z));
        run.expect_within("everywhere", &exact, |_| true, AMPLITUDE);
        run.expect_within("behind the plates", &exact, |point| point[2] > 16.2 * MM, AMPLITUDE);
        assert!(run.summary.warnings.is_empty(), "{:?}", run.summary.warnings);
    }
}

#[test]
fn a_cavity_of_steel_that_would_ring_for_long_is_started_gently() {
    let steel = Fluid::lossless(5900.0, 7800.0);
    let (mut case, mut stack) = (tube(18.0 * MM).material("steel", material(steel, 1.0)), Stack::new(WATER));
    for [from, to] in [3.0, 12.3].map(|from| [from * MM, (from + 2.95) * MM]) {
        case = case.region(Region::slab("steel", Axis::Z, from, to));
        stack = stack.then(from, steel).then(to, WATER);
    }
    let case = case.source(inlet());
    for run in runs(&case).chain(runs(&case.clone().probe("cavity", mm([0.5, 0.5, 9.0])))) {
        let exact = run.along(|z| PRESSURE * stack.plane_wave(FREQUENCY, z));
        assert_eq!(run.summary.warnings.concat().contains("rose more slowly"), !run.probes.is_empty());
        run.expect_within("behind the plates", &exact, |point| point[2] > 15.3 * MM, AMPLITUDE);
        assert!(run.summary.time_step * run.summary.steps as f64 * FREQUENCY < 1500.0);
    }
}

/// A rigid duct with sides of so many millimetres, and a quarter of a piston of radius 1 mm in its corner.
fn cornered(sides: [f64; 2]) -> Case {
    duct(Domain::cuboid([0.0; 3], mm([sides[0], sides[1], 9.0])), 9.0 * MM).source(source(&piston(2.0)))
}

/// A case's box as a mesh with so many cells along each axis.
fn meshed(mut case: Case, cells: [usize; 3]) -> Case {
    let Domain::Box { min, max } = case.domain else { unreachable!() };
    case.domain = Domain::mesh(meshes::generate::brick(min, max, cells).unwrap());
    case
}

/// The mean over the piston of a plane wave with a wavenumber along it, `2 J1(x) / x`.
fn mean_over_piston(along: Complex64) -> Complex64 {
    let chord = |angle: f64| (along * MM * angle.cos()).cos() * angle.sin().powi(2);
    (0..64).map(|i| chord(PI * f64::from(i) / 64.0)).sum::<Complex64>() / 32.0
}

/// What is left of a wavenumber along the walls, for a wave that leaves or dies away.
fn rest(k: Complex64, across: f64) -> Complex64 {
    let root = (k * k - across * across).sqrt();
    Complex64::new(root.re, -root.im.abs())
}

/// The field in a [`cornered`] duct, as a sum of modes.
fn modal_sum(sides: [f64; 2], point: Point) -> Complex64 {
    modal_sum_at(TAU / WAVELENGTH * Complex64::ONE, sides, point)
}

/// The same for any wavenumber. A complex one is that of a drive which grows in time.
fn modal_sum_at(k: Complex64, sides: [f64; 2], point: Point) -> Complex64 {
    let mode = |halves: [u32; 2]| {
        let [kx, ky] = [0, 1].map(|d| PI * f64::from(halves[d]) / (sides[d] * MM));
        let mean = mean_over_piston(kx.hypot(ky).into());
        let share: f64 = (0..2).map(|d| f64::from(1 + halves[d].min(1)) / sides[d]).product();
        let kz = rest(k, kx.hypot(ky));
        let shape = (kx * point[0]).cos() * (ky * point[1]).cos() * (-Complex64::I * kz * point[2]).exp();
        PRESSURE * PI / 4.0 * share * mean * k / kz * shape
    };
    (0..36).map(|index| mode([index % 6, index / 6])).sum()
}

#[test]
fn a_piston_in_a_duct_gives_the_sum_of_its_modes_even_near_a_cut_off() {
    for sides in [[2.0, 1.0], [1.45, 1.0], [2.2, 2.15]] {
        for run in runs(&cornered(sides)) {
            let exact = Vec::from_iter(run.points.iter().map(|&point| modal_sum(sides, point)));
            run.expect_within(&format!("{sides:?} mm"), &exact, |point| point[2] > 2.0 * WAVELENGTH, AMPLITUDE);
            assert!(run.summary.warnings.is_empty(), "{:?}", run.summary.warnings);
        }
    }
}

#[test]
fn the_case_in_the_summary_of_a_repeated_run_gives_the_same_field() {
    let first = Run::new(&cornered([1.45, 1.0]), Device::Cpu);
    assert_eq!(Run::new(&first.summary.case, Device::Cpu).field(1), first.field(1));
    first.save(tempfile::tempdir().unwrap().path()).unwrap();
}

#[test]
fn a_mesh_of_a_duct_gives_the_sum_of_its_modes_too() {
    for sides in [[2.2, 2.15], [1.515, 1.0]] {
        for run in runs(&meshed(cornered(sides), [1, 1, 4])) {
            let exact = Vec::from_iter(run.points.iter().map(|&point| modal_sum(sides, point)));
            run.expect_within(&format!("{sides:?} mm"), &exact, |point| point[2] > 2.0 * WAVELENGTH, AMPLITUDE);
            assert_eq!(run.summary.warnings, [""; 0]);
        }
    }
}

/// Hankel's function `H0` of the second kind, from its integral along the path of steepest descent.
fn hankel(z: Complex64) -> Complex64 {
    let integrand = |u: f64| (-u * u).exp() / (2.0 * Complex64::I * z + u * u).sqrt();
    let integral = 0.01 * (0..600).map(|i| integrand(0.01 * (f64::from(i) + 0.5))).sum::<Complex64>();
    4.0 * Complex64::I / PI * (-Complex64::I * z).exp() * integral
}

/// A piston in a rigid wall, with water up to a `gap` and a box up to a `depth`, both in millimetres.
fn gap_of(gap: f64, depth: f64) -> Case {
    let case = in_water(Domain::cuboid([0.0; 3], mm([10.0, 3.0, depth]))).source(source(&piston(2.0)));
    let case = ["x_min", "y_min", "z_min"].iter().fold(case, |case, &side| case.boundary(side, Boundary::Rigid));
    case.grid(Grid::new("clear", mm([7.1, 0.0, 0.0]), mm([10.0, 0.0, gap]), 0.2 * MM))
}

/// Holds it to the sum of its modes, the first of which has so many half waves across the gap.
fn expect_modes(case: &Case, gap: f64, fewest: f64) {
    let (k, gap) = (TAU / WAVELENGTH, gap * MM);
    let mode = |halves: f64, [r, _, z]: Point| {
        let across = PI * halves / gap;
        let (along, share) = (rest(k.into(), across), if halves > 0.0 { 2.0 } else { 1.0 } / gap);
        PRESSURE * k * PI * MM * MM / 4.0 * share * mean_over_piston(along) * (across * z).cos() * hankel(along * r)
    };
    for run in runs(case) {
        let sum = |&point: &Point| (0..4).map(|more| mode(fewest + f64::from(more), point)).sum();
        run.expect_within("field", &Vec::from_iter(run.points.iter().map(sum)), |_| true, AMPLITUDE);
        assert_eq!(run.summary.warnings, [""; 0]);
    }
}

#[test]
fn a_piston_between_two_walls_gives_the_sum_of_their_modes() {
    let case = gap_of(1.68, 1.68).boundary("z_max", Boundary::Rigid);
    expect_modes(&case, 1.68, 0.0);
    expect_modes(&meshed(case, [4, 1, 1]), 1.68, 0.0);
}

#[test]
fn a_gas_is_a_wall_too() {
    // A fast one needs few nodes.
    let case = gap_of(0.84, 1.68).material("gas", Material::new(1300.0, 0.1));
    let case = case.region(Region::slab("gas", Axis::Z, 0.84 * MM, 1.0));
    expect_modes(&case, 0.84, 0.5);
    expect_modes(&meshed(case, [4, 1, 2]), 0.84, 0.5);
}

/// The pressure at a point of a [`cornered`] duct at a number of periods up to 256, for a drive with an envelope, as a sum
/// over frequencies. The drive is damped and the result is grown again, which keeps them off the cut-offs.
fn history(sides: [f64; 2], point: Point, envelope: impl Fn(f64) -> f64) -> impl Fn(f64) -> f64 {
    let times = || (0..4096).map(|sample| f64::from(sample) / 16.0);
    let part = |line: u32| {
        let omega = Complex64::new(TAU * (f64::from(line) + 0.5), -8.0) / 256.0;
        let drive = times().map(|t| envelope(t) * (TAU * t).sin() * (-Complex64::I * omega * t).exp());
        (omega, drive.sum::<Complex64>() / 2048.0 * modal_sum_at(omega / WAVELENGTH, sides, point))
    };
    let parts = Vec::from_iter((0..512).map(part));
    move |t| parts.iter().map(|(omega, part)| (part * (Complex64::I * omega * t).exp()).re).sum()
}

#[test]
fn a_burst_or_a_wave_with_a_given_end_has_no_echo_in_a_duct() {
    let (sides, point) = ([1.68, 1.0], mm([0.3, 0.6, 8.0]));
    let rise = |x: f64| x.powi(5) * (126.0 + x * (-420.0 + x * (540.0 + x * (-315.0 + x * 70.0))));
    let steady = cornered(sides).probe("p", point).solver(Solver::default().end_time(120.0 / FREQUENCY));
    let mut burst = cornered(sides).probe("p", point);
    burst.sources[0].cycles = Some(20.0);
    for (case, ramp, cycles) in [(steady, 5.0, f64::INFINITY), (burst, 3.0, 20.0)] {
        let exact = history(sides, point, |t| rise((t.min(cycles - t) / ramp).clamp(0.0, 1.0)));
        for run in runs(&case).chain(runs(&meshed(case.clone(), [1, 1, 4]))) {
            let (found, step) = (&run.probes[0].pressure, run.summary.time_step * FREQUENCY);
            let exact = Vec::from_iter((0..found.len()).map(|sample| exact(sample as f64 * step)));
            run.expect(&format!("{cycles} cycles"), common::distance(found, &exact), PROMISE);
        }
    }
}

#[test]
fn at_a_cut_off_there_is_no_steady_field_and_the_run_stops() {
    let error = cornered([1.5, 1.0]).run(Device::Cpu).err().unwrap();
    assert!(error.exit_status() == 2 && error.to_string().contains("cut-off"), "{error}");
}
