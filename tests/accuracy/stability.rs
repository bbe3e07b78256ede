//! The automatic step is stable, and a given one that is not is refused.

use std::f64::consts::PI;

use fem_core::Space;
use meshes::generate;
use sonofem::case::{Axis, Precision, Region, Scheme, Solver};
use sonofem::{Error, Simulation};

use crate::*;

#[test]
fn one_cell_of_air_or_bone_in_a_closed_box_gains_no_energy() {
    let (side, degree, steps) = (1.5 * MM, 3, 10_000);
    let is_odd = |centre: Point| centre.iter().all(|x| (x / side - 0.5).abs() < 0.1);
    let mesh = common::with_volume(&generate::brick([0.0; 3], [side; 3], [3; 3]).unwrap(), "odd", is_odd);
    let space = Space::on_mesh(mesh.clone(), degree).unwrap();
    let burst = Source::piston(mm([0.5, 0.6, 0.2]), [0.1, 0.2, 1.0], 0.5 * MM).cycles(4.0);
    let mut case = in_water(Domain::mesh(mesh)).source(burst.frequency(FREQUENCY).pressure(PRESSURE));
    case = BOX_FACES.iter().fold(case, |case, &side| case.boundary(side, Boundary::Rigid));
    case = space.positions().into_iter().zip(0..).fold(case, |case, (node, index)| case.probe(index.to_string(), node));

    for (name, odd) in [("air", Fluid::lossless(343.0, 1.2)), ("bone", BONE)] {
        let fluid = |cell| if is_odd(space.map(cell, [0.5; 3]).0) { odd } else { WATER };
        let mass = space.mass(|cell| 1.0 / (fluid(cell).density * fluid(cell).sound_speed.powi(2)));
        let case = case.clone().material(name, material(odd, 1.0)).region(Region::group(name, "odd"));
        for precision in [Precision::F32, Precision::F64] {
            for run in runs(&case.clone().solver(Solver::default().degree(degree).steps(steps).precision(precision))) {
                // Over many periods, half of each mode's energy is in compression.
                let energy = |start: usize| -> f64 {
                    let weights: Vec<f64> = (0..3000).map(|i| (PI * f64::from(i) / 3000.0).sin().powi(4)).collect();
                    let mean = |trace: &[f64]| trace.iter().zip(&weights).map(|(p, w)| w * p * p).sum::<f64>();
                    run.probes.iter().zip(&mass).map(|(probe, mass)| mass * mean(&probe.pressure[start..])).sum()
                };
                assert!(1000.0 * run.summary.time_step > 4.0 / FREQUENCY, "the burst must be over");
                let growth = energy(steps - 3000) / energy(1000) - 1.0;
                run.expect(&format!("{name}, {precision:?}: change in energy"), growth, 0.1);
                assert!(growth < 1e-4);
            }
        }
    }
}

#[test]
fn in_lossy_bone_a_step_that_is_too_long_is_refused_and_the_longest_allowed_is_stable() {
    let rk4 = Solver::default().scheme(Scheme::Rk4);
    for (loss, beta, solver) in [
        (13.0, None, Solver::default()),
        (130.0, None, Solver::default()),
        (13.0, None, rk4.clone()),
        (130.0, None, rk4.clone()),
        (13.0, Some(3.5), rk4),
    ] {
        let [water, bone] = [WATER, BONE.with_db_per_cm(loss)].map(|fluid| Material { beta, ..material(fluid, 2.0) });
        let case = tube(9.0 * MM).material("water", water).material("bone", bone).source(inlet());
        let case = case.region(Region::slab("bone", Axis::Z, 3.0 * MM, 6.0 * MM)).solver(solver.clone());
        let with_step = |step| case.clone().solver(solver.clone().time_step(step));
        for &device in DEVICES.iter() {
            let Err(Error::Input(message)) = Simulation::new(&with_step(4e-7), device) else { panic!("not refused") };
            assert!(message.contains("solver.time_step") && message.contains("too long"), "{message}");
            let limit: f64 =
                message.split_whitespace().rev().nth(1).and_then(|word| word.parse().ok()).expect(&message);
            assert!(Simulation::new(&with_step(1.01 * limit), device).is_err());
            let (longest, automatic) = (Run::new(&with_step(0.999 * limit), device), Run::new(&case, device));
            longest.expect_field(&format!("{loss} dB/cm, {:?}", longest.summary.scheme), &automatic.field(1));
        }
    }
}
