//! Stiff islands in a soft material.
//!
//! One that floats at the wrong level leaves a residual of only that error over the diagonal's contrast. So linear solves
//! must go further than the tolerance asks, and rounding may still lose the level. Only a known solution shows that.

use super::krylov::Krylov;
use super::newton::measure;
use super::precondition::Inverse;
use super::{Method, Vector};
use crate::{Error, Reduction, Result};

/// The known solution. Its products round as those of any other number do, unlike those of 1.
const LEVEL: f64 = 0.7;

/// Whether a relative `error` in the equations could move an island by over the share `loose`. The diagonal's contrast
/// overstates that of the materials at least tenfold, since it also has that of the nodes in a cell.
fn matters(error: f64, inverse: &Inverse, loose: f64) -> bool {
    error * inverse.contrast > 10.0 * loose
}

/// The share of the residual that a linear solve may leave, if the usual `loose^2` could hide an error of `loose`.
pub fn tolerance(inverse: &Inverse, loose: f64, epsilon: f64) -> Option<f64> {
    // Single precision cannot hold the squares of a much smaller residual.
    matters(loose * loose, inverse, loose).then(|| (0.1 * loose / inverse.contrast).max(epsilon * epsilon))
}

/// Where rounding matters, fails unless a solve finds a constant again to about the share `loose`. `b` and `x` are room.
pub fn check(krylov: &mut Krylov, method: Method, loose: f64, [b, x]: [&Vector; 2]) -> Result<()> {
    let (work, inverse) = (krylov.system.work(), krylov.inverse);
    if !matters(work.epsilon, inverse, loose) {
        return Ok(());
    }
    // Among several components, one without prescribed values may be a pressure, whose level no solve need find.
    let levels: Vec<f64> = work.held.iter().map(|&held| LEVEL * f64::from(held || work.held.len() == 1)).collect();
    work.apart("level", [x], &levels, &|c, node, [x]| node.pass.store(x, node.pass.parameter(c) * node.free))?;
    krylov.system.apply(x, b)?;
    let size = measure(krylov.system, inverse, b)? * inverse.unit;
    if size == 0.0 {
        return Ok(());
    }
    krylov.system.work().scale(1.0 / size, b, b)?;
    krylov.solve(method, b, x)?;
    let misses = krylov.system.work().apart("miss", [x], &[size / LEVEL], &|c, node, [x]| {
        let miss = node.pass.parameter(0) * node.pass.load(x) - 1.0;
        node.pass.reduce(Reduction::Largest, f64::from(levels[c] > 0.0) * node.free * miss);
    })?;
    // This is one sample of the rounding, so it gets a margin where the precision has room for one.
    let limit = (0.1 * loose).max(1e4 * krylov.system.work().epsilon);
    match misses.into_iter().fold(0.0, f64::max) {
        miss if miss <= limit => Ok(()),
        miss => Err(Error::Unconverged(format!(
            "rounding moves the level of a stiff island by {miss:.0e} of itself, at a contrast of {:.0e}: use more \
             precision or less contrast",
            inverse.contrast
        ))),
    }
}
