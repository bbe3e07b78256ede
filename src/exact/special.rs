//! Special functions of a complex argument.

use std::f64::consts::{FRAC_PI_4, TAU};

use num_complex::Complex64;

/// `(exp(a) - exp(b)) / (a - b)`, also where `a` and `b` meet.
pub fn exp_slope(a: Complex64, b: Complex64) -> Complex64 {
    let gap = a - b;
    if gap.norm() < 1e-3 { ((a + b) / 2.0).exp() * (1.0 + gap * gap / 24.0) } else { (a.exp() - b.exp()) / gap }
}

/// The Bessel function `J0` in the right half-plane, to about `1e-11 exp(|Im z|)`.
pub fn bessel_j0(z: Complex64) -> Complex64 {
    const NEGLIGIBLE: f64 = 1e-26;
    let mut term = Complex64::ONE;
    if z.norm_sqr() < 144.0 {
        let (ratio, mut sum, mut m) = (-z * z / 4.0, term, 1.0);
        while term.norm_sqr() > NEGLIGIBLE {
            term *= ratio / (m * m);
            sum += term;
            m += 1.0;
        }
        return sum;
    }
    // The asymptotic series of the two Hankel functions differ in the sign of their odd terms. The terms shrink
    // until m = 2 |z|.
    let (ratio, mut sums) = (Complex64::I / (8.0 * z), [term, Complex64::ZERO]);
    for m in 1..24 {
        term *= ratio * ((2 * m - 1) * (2 * m - 1)) as f64 / m as f64;
        sums[m % 2] += term;
        if term.norm_sqr() < NEGLIGIBLE {
            break;
        }
    }
    let ([even, odd], turn) = (sums, (Complex64::I * (z - FRAC_PI_4)).exp());
    ((even - odd) * turn + (even + odd) / turn) / (TAU * z).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn j0_is_the_mean_of_plane_waves_from_all_directions() {
        for z in (0..400).flat_map(|i| [0.0, 0.3, 2.0].map(|im| Complex64::new(0.25 * i as f64, im))) {
            let mean = (0..256).map(|j| (z * (TAU * j as f64 / 256.0).cos()).cos()).sum::<Complex64>() / 256.0;
            assert!((bessel_j0(z) - mean).norm() < 1e-11 * z.im.exp(), "at {z}");
        }
    }
}
