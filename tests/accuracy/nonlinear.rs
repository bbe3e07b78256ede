//! Plane waves that steepen.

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
