//! Plane waves of finite amplitude.

use std::f64::consts::{PI, TAU};

use num_complex::Complex64;

use super::Fluid;

/// A plane wave that is `pressure x sin(wt)` at `x = 0` and steepens as it travels along `x`.
///
/// Both solutions are exact for Burgers' equation. Westervelt's equation differs from it by terms of the order of
/// `beta pressure / (rho c^2)` and of `alpha c / w`. The amplitude `P` of harmonic `n` stands for
/// `|P| sin(n w t + arg P)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NonlinearWave {
    /// Its attenuation is that of the fundamental, and grows with the square of the frequency.
    pub fluid: Fluid,
    /// The coefficient of nonlinearity, `1 + B / (2 A)`.
    pub beta: f64,
    /// In Hz.
    pub frequency: f64,
    /// The amplitude at the source, in Pa.
    pub pressure: f64,
}

impl NonlinearWave {
    /// Where the wave would first form a shock without loss: `rho c^3 / (beta w pressure)`.
    pub fn shock_distance(&self) -> f64 {
        self.fluid.density * self.fluid.sound_speed.powi(3) / (self.beta * TAU * self.frequency * self.pressure)
    }

    /// The Gol'dberg number: the length over which the wave decays, over the shock distance.
    pub fn goldberg(&self) -> f64 {
        1.0 / (self.fluid.attenuation * self.shock_distance())
    }

    /// The first `count` harmonics at `x` after Fubini, who leaves out attenuation.
    ///
    /// # Panics
    ///
    /// If `x` is not between zero and the shock distance.
    pub fn fubini_harmonics(&self, x: f64, count: usize) -> Vec<Complex64> {
        let sigma = self.before_shock(x).max(f64::MIN_POSITIVE);
        self.harmonics(x, count, |n| 2.0 * libm::jn(n as i32, n * sigma) / (n * sigma))
    }

    /// The pressure at `x` and time `t` after Fubini: the sum of all his harmonics.
    ///
    /// # Panics
    ///
    /// If `x` is not between zero and the shock distance.
    pub fn fubini(&self, x: f64, t: f64) -> f64 {
        // Bisect p = sin(phase + sigma p), whose root is single up to the shock.
        let (sigma, phase) = (self.before_shock(x), self.phase(x, t));
        let halve = |p: f64, i| p + 0.5_f64.powi(i).copysign((phase + sigma * p).sin() - p);
        self.pressure * (1..54).fold(0.0, halve)
    }

    /// The first `count` harmonics at `x` after Mendousse, before or beyond the shock distance.
    ///
    /// The time taken grows as the Gol'dberg number to the power 1.5, to about a second at 10,000.
    ///
    /// # Panics
    ///
    /// If the fluid has no attenuation, or `x` is negative.
    pub fn mendousse_harmonics(&self, x: f64, count: usize) -> Vec<Complex64> {
        // The waveform is odd, and its harmonics fall at least as fast as exp(-n pi / goldberg).
        let samples = count + 16 + (5.0 * self.finite_goldberg()) as usize;
        let phases = (0..samples).map(|i| PI * (i as f64 + 0.5) / samples as f64);
        let waveform: Vec<_> = phases.map(|phase| (phase, self.cole_hopf(x, phase))).collect();
        let sine = |n: f64| waveform.iter().map(|(phase, p)| p * (n * phase).sin()).sum::<f64>() * 2.0 / samples as f64;
        self.harmonics(x, count, sine)
    }

    /// The pressure at `x` and time `t` after Mendousse, before or beyond the shock distance.
    ///
    /// His ratio of two Bessel series cancels to nothing in double precision at a Gol'dberg number near 35. This
    /// evaluates the Cole-Hopf integral behind it, whose weights are all positive. The error is about `1e-16` of the
    /// source's pressure times the Gol'dberg number, so no physical value of that number is too large.
    ///
    /// # Panics
    ///
    /// If the fluid has no attenuation, or `x` is negative.
    pub fn mendousse(&self, x: f64, t: f64) -> f64 {
        self.pressure * self.cole_hopf(x, self.phase(x, t))
    }

    /// The mean of `sin(y)` under the weight `exp(-goldberg cos(y) / 2 - (y - phase)^2 / (4 alpha x))`.
    fn cole_hopf(&self, x: f64, phase: f64) -> f64 {
        assert!(x >= 0.0, "the wave starts at 0 m, so it has no value at {x} m");
        let (goldberg, decay) = (self.finite_goldberg(), self.fluid.attenuation * x);
        // In units of the Gaussian's width: a step that resolves the weight, and a reach that leaves out exp(-40).
        let step = 0.5 / (1.0 + (goldberg + 8.0) * decay).sqrt();
        let reach = ((2.0 * goldberg + 80.0).sqrt() / step) as i64;
        let sample = |i: i64| {
            let s = i as f64 * step;
            let (sin, cos) = (phase + s * (2.0 * decay).sqrt()).sin_cos();
            (sin, -(goldberg * cos + s * s) / 2.0)
        };
        let samples: Vec<_> = (-reach..=reach).map(sample).collect();
        let highest = samples.iter().map(|sample| sample.1).fold(f64::NEG_INFINITY, f64::max);
        let (moment, total) = samples.iter().fold((0.0, 0.0), |(moment, total), (sin, exponent)| {
            let weight = (exponent - highest).exp();
            (moment + weight * sin, total + weight)
        });
        moment / total
    }

    /// Complex amplitudes, from the coefficient of `sin(n phase)` in a wave of 1 Pa.
    fn harmonics(&self, x: f64, count: usize, coefficient: impl Fn(f64) -> f64) -> Vec<Complex64> {
        let harmonic = |n: f64| Complex64::from_polar(self.pressure * coefficient(n), n * self.phase(x, 0.0));
        (1..=count).map(|n| harmonic(n as f64)).collect()
    }

    /// `w (t - x / c)`.
    fn phase(&self, x: f64, t: f64) -> f64 {
        TAU * self.frequency * (t - x / self.fluid.sound_speed)
    }

    /// `x` over the shock distance.
    fn before_shock(&self, x: f64) -> f64 {
        let shock = self.shock_distance();
        assert!((0.0..=shock).contains(&x), "Fubini's solution holds from 0 to {shock} m, not at {x} m");
        x / shock
    }

    fn finite_goldberg(&self) -> f64 {
        assert!(self.fluid.attenuation > 0.0, "Mendousse's solution needs attenuation; without it, take Fubini's");
        self.goldberg()
    }
}
