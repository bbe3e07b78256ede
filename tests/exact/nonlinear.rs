//! Plane waves that steepen.

use crate::*;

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
