//! The reference cases, unchanged.

use sonofem::exact::{NonlinearWave, Stack};

use crate::*;

const QUICKSTART: &str = include_str!("../../demos/quickstart.toml");
const WESTERVELT: &str = include_str!("../../demos/plane_wave_westervelt.toml");
const ITRUSST: &str = include_str!("../../demos/itrusst_bm3.toml");

#[test]
fn the_demos_are_the_shared_cases() {
    let Some(folder) = common::shared("cases") else { return };
    for (name, text) in [("quickstart", QUICKSTART), ("plane_wave_westervelt", WESTERVELT), ("itrusst_bm3", ITRUSST)] {
        assert_eq!(Case::load(folder.join(format!("{name}.toml")), &[]).unwrap(), Case::parse(text, ".").unwrap());
    }
}

/// Holds a bowl behind a plate of cortical bone to the promise, and returns the exact field.
fn expect_plate(run: &Run, bowl: Radiator, [from, to]: [f64; 2]) -> Vec<Complex64> {
    let exact = Stack::new(WATER).then(from, BONE.with_db_per_cm(4.0)).then(to, WATER).field(&bowl, &run.points);
    run.expect_within("everywhere", &exact, |point| is_clear(&bowl, point), AMPLITUDE);
    run.expect_within("behind the bone", &exact, |point| point[2] >= to, AMPLITUDE);
    assert_eq!(run.summary.warnings, [""; 0]);
    exact
}

#[test]
fn quickstart() {
    for run in runs(&Case::parse(QUICKSTART, ".").unwrap()) {
        run.expect_spot("focus", run.summary.focus, 274.0e3, mm([0.0, 0.0, 26.2]));
        run.expect_spot("peak", run.summary.peak, 607e3, mm([0.0, 0.0, 13.4]));
        expect_plate(&run, Radiator::bowl(30.0 * MM, 30.0 * MM, FREQUENCY, PRESSURE), [12.0 * MM, 15.0 * MM]);
    }
}

#[test]
fn itrusst_bm3() {
    let slow = std::env::var_os("SONOFEM_SLOW").is_some();
    if !slow {
        common::skip("SONOFEM_SLOW to be set, to run on the CPU");
    }
    for &device in DEVICES.iter().filter(|&&device| slow || device == Device::Gpu) {
        let run = Run::new(&Case::parse(ITRUSST, ".").unwrap(), device);
        run.expect_spot("focus", run.summary.focus, 420.5e3, mm([0.0, 0.0, 55.5]));
        let bowl = Radiator::bowl(64.0 * MM, 64.0 * MM, FREQUENCY, PRESSURE);
        let exact = expect_plate(&run, bowl, [30.0 * MM, 36.5 * MM]);
        assert!(run.summary.peak.pressure > (1.0 - PROMISE) * largest(exact.iter().map(|p| p.norm())));
    }
}

#[test]
fn pipe() {
    let Some(path) = common::shared("cases/pipe.toml") else { return };
    let stack = Stack::new(WATER).then(12.0 * MM, BONE);
    for run in runs(&Case::load(path, &[]).unwrap()) {
        run.expect_field("along the axis", &run.along(|z| PRESSURE * stack.plane_wave(FREQUENCY, z)));
        let mesh = run.mesh.as_ref().unwrap();
        let exact: Vec<f64> = mesh.points.iter().map(|x| PRESSURE * stack.plane_wave(FREQUENCY, x[2]).norm()).collect();
        run.expect("on the mesh", common::distance(&mesh.fields.amplitudes[0], &exact), PROMISE);
        run.expect("focus", run.summary.focus.pressure / 93.05e3 - 1.0, PROMISE);
        run.expect("peak", run.summary.peak.pressure / 93.05e3 - 1.0, PROMISE);
        assert!(run.summary.focus.position[2] > 11.99 * MM, "the focus is in the bone");
    }
}

#[test]
fn plane_wave_westervelt() {
    let wave = NonlinearWave { fluid: WATER, beta: 3.5, frequency: 1e6, pressure: 5e6 };
    for run in runs(&Case::parse(WESTERVELT, ".").unwrap()) {
        nonlinear::expect_harmonics(&run, wave.pressure, |z| wave.fubini_harmonics(z, 4));
        for (harmonic, share) in (1..).zip([0.9479, 0.2821, 0.1246, 0.0650]) {
            let found = run.field(harmonic)[200].norm() / wave.pressure;
            run.expect(&format!("harmonic {harmonic} at 20 mm, over itself"), found / share - 1.0, PROMISE);
        }
        nonlinear::expect_waveform(&run, &wave, 20.0 * MM, |z, t| wave.fubini(z, t));
        run.expect("peak", run.summary.peak.pressure / wave.pressure - 1.0, PROMISE);
        assert_eq!(run.summary.warnings, [""; 0]);
    }
}
