//! Lets leapfrog take long steps on a box.
//!
//! A steady wave of angular frequency `w` cannot tell `M u_tt + K u` from `(M + A) u_tt + (K + w^2 A) u`, whatever the
//! added mass `A`. The step is limited by the few light nodes near the cells' corners, and by fast materials, so a
//! little mass there buys a much longer one.

use super::Equation;
use crate::pass::Program;
use crate::spectrum::{Diagonal, Lanczos};
use crate::{Backend, Field, Result};

/// Lanczos' estimate comes from below.
const MARGIN: f64 = 1.03;

/// Sets `mobility` to `M / (M + A)` at each node of a box, for which a `step` is stable. The other two fields hold zeros
/// before and afterwards.
pub fn set_mobility(
    backend: &mut dyn Backend,
    equation: &dyn Equation,
    [frequency, step]: [f64; 2],
    [mobility, first, second]: [Field; 3],
) -> Result<()> {
    let (operator, board) = (backend.operator().clone(), backend.nodal()?);
    // The added springs take up to the square of the frequency, and rounding a little more.
    let allowed = 0.999 * (frequency / (frequency * step / 2.0).tan()).powi(2);
    let spring: Diagonal = &|pass| {
        let [zero, one] = [0.0, 1.0].map(|value| pass.constant(value));
        -equation.acceleration(pass, one, zero, zero, zero)
    };
    // The stiffness alternates in sign along each line. Applied to a chequerboard, it therefore gives the sums of its
    // rows' magnitudes, which bound the eigenvalues.
    let signs = |d: usize| operator.space().numbered_line(d, |i| [1.0, -1.0][i % 2]);
    let lay = backend.compile(Program::trace(|pass| {
        pass.store(board, (0..3).fold(pass.constant(1.0), |sign, d| sign * pass.coefficient(&signs(d))));
    }))?;
    let bound = backend.compile(Program::trace(|pass| {
        let bound = pass.load(board) * operator.apply(pass, board) + spring(pass);
        pass.store(mobility, allowed / bound.max(pass.constant(allowed)));
    }))?;
    // A factor that jumps from node to node can upset that pattern of signs. All passes are made before any is run,
    // since a GPU then compiles them side by side.
    let mut check = None;
    if operator.modulation().is_some() {
        let lanczos = Lanczos::new(backend, &|pass| pass.load(mobility), spring, [first, second, board])?;
        let lower = Program::trace(|pass| {
            pass.store(mobility, pass.load(mobility) * pass.parameter(0));
            [first, second].into_iter().for_each(|field| pass.store(field, pass.constant(0.0)));
        });
        check = Some((lanczos, backend.compile(lower)?));
    }
    backend.run(lay, &[])?;
    backend.run(bound, &[])?;
    if let Some((lanczos, lower)) = check {
        let reached = MARGIN * lanczos.largest(backend)?;
        backend.run(lower, &[(allowed / reached).min(1.0)])?;
    }
    backend.free(board);
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::basis::Basis;

    #[test]
    fn the_stiffness_alternates_in_sign() {
        for degree in 1..=8 {
            let (stiffness, n) = (Basis::new(degree).unwrap().stiffness, degree + 1);
            assert!((0..n * n).all(|e| (stiffness[e] > 0.0) == ((e / n + e % n) % 2 == 0)), "{degree}: {stiffness:?}");
        }
    }
}
