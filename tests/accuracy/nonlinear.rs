//! Plane waves that steepen.

use sonofem::case::Solver;
use sonofem::exact::NonlinearWave;

use crate::*;

/// Holds the harmonics, in amplitude and phase, to the promise as a share of the source's pressure.
#[track_caller]
pub fn expect_harmonics(run: &Run, pressure: f64, exact: impl Fn(f64) -> Vec<Complex64>) {
    let exact = run.along(exact);
    for index in 0..exact[0].len() {
        let gaps = run.field(index + 1).into_iter().zip(&exact).map(|(found, exact)| COMPLEX(found, exact[index]));
        run.expect(&format!("harmonic {}", index + 1), largest(gaps) / pressure, PROMISE);
    }
}

/// Holds the peak pressures and the intensity everywhere, and the last period of the probe at `depth`, to the promise.
#[track_caller]
pub fn expect_waveform(run: &Run, wave: &NonlinearWave, depth: f64, exact: impl Fn(f64, f64) -> f64) {
    let periods = run.along(|z| (0..200).map(|i| exact(z, f64::from(i) / 200.0 / wave.frequency)).collect::<Vec<_>>());
    let peaks: Vec<f64> = periods.iter().map(|period| largest(period.iter().copied())).collect();
    let fields = &run.grids[0].fields;
    run.expect("peak positive", common::distance(&fields.peak_positive, &peaks), PROMISE);
    run.expect("peak negative", common::distance(&fields.peak_negative, &peaks), PROMISE);
    let impedance = wave.fluid.density * wave.fluid.sound_speed;
    let intensity = |period: &Vec<f64>| period.iter().map(|p| p * p).sum::<f64>() / 200.0 / impedance;
    let intensities: Vec<f64> = periods.iter().map(intensity).collect();
    run.expect("intensity", common::distance(&fields.intensity, &intensities), 2.0 * PROMISE);

    let (step, trace) = (run.summary.time_step, &run.probes[0].pressure);
    let last = trace.len() - (1.0 / (wave.frequency * step)) as usize..trace.len();
    let gaps = last.map(|index| trace[index] - exact(depth, index as f64 * step));
    run.expect("waveform", largest(gaps) / wave.pressure, PROMISE);
}

fn steepening(wave: &NonlinearWave, length: f64, harmonics: usize) -> Case {
    let mut case = tube(length).material("water", material(wave.fluid, 2.0).beta(wave.beta)).harmonics(harmonics);
    case.outputs.grids[0].spacing = [0.37 * MM; 3];
    case.source(inlet().pressure(wave.pressure)).probe("end", [0.0, 0.0, 0.9 * length])
}

#[test]
fn without_loss_the_harmonics_and_peaks_are_fubinis() {
    let wave = NonlinearWave { fluid: WATER, beta: 3.5, frequency: FREQUENCY, pressure: 4e6 };
    let length = 0.5 * wave.shock_distance();
    for run in runs(&steepening(&wave, length, 3)) {
        expect_harmonics(&run, wave.pressure, |z| wave.fubini_harmonics(z, 3));
        expect_waveform(&run, &wave, 0.9 * length, |z, t| wave.fubini(z, t));
    }
}

#[test]
fn with_loss_they_are_mendousses_even_beyond_the_shock_distance() {
    let wave = NonlinearWave { fluid: WATER.with_db_per_cm(0.25), beta: 3.5, frequency: FREQUENCY, pressure: 6e6 };
    let length = 1.3 * wave.shock_distance();
    for run in runs(&steepening(&wave, length, 4)) {
        expect_harmonics(&run, wave.pressure, |z| wave.mendousse_harmonics(z, 4));
        expect_waveform(&run, &wave, 0.9 * length, |z, t| wave.mendousse(z, t));
    }
}

#[test]
fn at_three_shock_distances_the_harmonics_and_peaks_of_a_sawtooth_are_right() {
    // Its own loss is far too weak to give the shock a width that a mesh could resolve.
    let wave = NonlinearWave { fluid: WATER.with_db_per_cm(0.003), beta: 3.5, frequency: FREQUENCY, pressure: 24e6 };
    let length = 3.1 * wave.shock_distance();
    for run in runs(&steepening(&wave, length, 5)) {
        assert_eq!(run.summary.precision, sonofem::case::Precision::F64);
        let fields = &run.grids[0].fields;
        for distances in [2.0, 3.0] {
            let at = run.points.partition_point(|point| point[2] < distances * wave.shock_distance());
            let (z, exact) = (run.points[at][2], wave.mendousse_harmonics(run.points[at][2], 5));
            for (index, exact) in exact.iter().enumerate() {
                let what = format!("harmonic {} at {distances} shock distances", index + 1);
                run.expect(&what, fields.amplitudes[index][at] / exact.norm() - 1.0, 2.0 * PROMISE);
            }
            let peak = largest((0..2000).map(|i| wave.mendousse(z, f64::from(i) / 2000.0 / FREQUENCY)));
            run.expect("peak positive", fields.peak_positive[at] / peak - 1.0, 5.0 * PROMISE);
            run.expect("peak negative", fields.peak_negative[at] / peak - 1.0, 5.0 * PROMISE);
        }
    }
}

#[test]
fn a_box_that_is_graded_towards_the_focus_gives_the_harmonics_of_a_finer_one() {
    let source = beams::source(&beams::bowl(14.0, 12.0)).pressure(3e6);
    let mut case = beams::quarter(7.0, 16.0).material("water", material(WATER, 2.0).beta(3.5)).source(source);
    case.outputs.grids = vec![Grid::new("axis", mm([0.0, 0.0, 6.0]), mm([0.0, 0.0, 16.0]), 0.1 * MM)];
    let (case, device) = (case.harmonics(3), DEVICES[DEVICES.len() - 1]);
    let run = Run::new(&case, device);
    let finer = 1.3 * run.summary.case.solver.nodes_per_wavelength.unwrap();
    let finer =
        Run::new(&case.solver(Solver::default().degree(run.summary.degree).nodes_per_wavelength(finer)), device);
    for (index, (found, wanted)) in
        run.grids[0].fields.amplitudes.iter().zip(&finer.grids[0].fields.amplitudes).enumerate()
    {
        run.expect(&format!("harmonic {}", index + 1), common::distance(found, wanted), 2.0 * PROMISE);
    }
}

#[test]
fn a_shock_that_forms_in_an_echo_is_captured() {
    let wave = NonlinearWave { fluid: WATER, beta: 3.5, frequency: FREQUENCY, pressure: 24e6 };
    let case = tube(0.85 * wave.shock_distance()).material("water", material(WATER, 2.0).beta(wave.beta));
    let case = case.source(inlet().pressure(wave.pressure).cycles(7.0)).boundary("z_max", Boundary::Rigid);
    // No part of a simple wave ever rises above the source's pressure.
    for run in runs(&case) {
        run.expect("overshoot", (run.grids[0].fields.peak_positive[0] / wave.pressure - 1.0).max(0.0), 5.0 * PROMISE);
    }
}

#[test]
fn on_a_mesh_no_beam_foretells_that_shock_and_the_run_is_repeated_for_it() {
    let wave = NonlinearWave { fluid: WATER, beta: 3.5, frequency: FREQUENCY, pressure: 24e6 };
    let length = 0.85 * wave.shock_distance();
    let mut case = tube(length).material("water", material(WATER, 2.0).beta(wave.beta));
    case.domain = Domain::mesh(meshes::generate::brick([0.0; 3], [0.13 * MM, 0.13 * MM, length], [1, 1, 80]).unwrap());
    case.outputs.grids = vec![Grid::new("line", [0.0; 3], [0.0, 0.0, length], MM)];
    let case = case.source(inlet().pressure(wave.pressure).cycles(7.0)).boundary("z_max", Boundary::Rigid);
    for run in runs(&case) {
        assert!(run.summary.warnings.is_empty(), "{:?}", run.summary.warnings);
        run.expect("overshoot", (run.grids[0].fields.peak_positive[0] / wave.pressure - 1.0).max(0.0), 5.0 * PROMISE);
    }
}
