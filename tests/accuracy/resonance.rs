//! Fields that ring: between plates, and between the walls of a duct.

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
    for run in runs(&case.source(inlet())) {
        let exact = run.along(|z| PRESSURE * stack.plane_wave(FREQUENCY, z));
        run.expect_within("behind the plates", &exact, |point| point[2] > 15.3 * MM, AMPLITUDE);
        assert!(run.summary.time_step * run.summary.steps as f64 * FREQUENCY < 1500.0);
    }
}

/// A rigid duct with sides of so many millimetres, and a quarter of a piston of radius 1 mm in its corner.
fn cornered(sides: [f64; 2]) -> Case {
    duct(Domain::cuboid([0.0; 3], mm([sides[0], sides[1], 9.0])), 9.0 * MM).source(source(&piston(2.0)))
}

/// Its field, as a sum of modes.
fn modal_sum(sides: [f64; 2], point: Point) -> Complex64 {
    let k = TAU / WAVELENGTH;
    let mode = |halves: [u32; 2]| {
        let [kx, ky] = [0, 1].map(|d| PI * f64::from(halves[d]) / (sides[d] * MM));
        // The mean of the mode over the piston, 2 J1(x) / x.
        let chord = |angle: f64| (kx.hypot(ky) * MM * angle.cos()).cos() * angle.sin().powi(2);
        let mean = (0..64).map(|i| chord(PI * f64::from(i) / 64.0)).sum::<f64>() / 32.0;
        let share: f64 = (0..2).map(|d| f64::from(1 + halves[d].min(1)) / sides[d]).product();
        let kz = Complex64::from(k * k - kx * kx - ky * ky).sqrt().conj();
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
    let (sides, mut case) = ([2.2, 2.15], cornered([2.2, 2.15]));
    case.domain = Domain::mesh(meshes::generate::brick([0.0; 3], mm([2.2, 2.15, 9.0]), [1, 1, 4]).unwrap());
    for run in runs(&case) {
        let exact = Vec::from_iter(run.points.iter().map(|&point| modal_sum(sides, point)));
        run.expect_within("a mesh", &exact, |point| point[2] > 2.0 * WAVELENGTH, AMPLITUDE);
        assert!(run.summary.warnings.concat().contains("the mesh is a duct"), "{:?}", run.summary.warnings);
    }
}

#[test]
fn at_a_cut_off_there_is_no_steady_field_and_the_run_stops() {
    let error = cornered([1.5, 1.0]).run(Device::Cpu).err().unwrap();
    assert!(error.exit_status() == 2 && error.to_string().contains("cut-off"), "{error}");
}
