//! Connected parts of a lattice.

use fem_core::vector::{ravel, unravel};

/// For each site of a lattice, whether it can be reached from `seed` by steps along the axes over `open` sites.
pub fn flood(shape: [usize; 3], seed: usize, open: impl Fn(usize) -> bool) -> Vec<bool> {
    let (mut reached, mut front) = (vec![false; shape.iter().product()], vec![seed]);
    reached[seed] = true;
    while let Some(site) = front.pop() {
        for (d, step) in (0..3).flat_map(|d| [(d, -1), (d, 1)]) {
            let mut at = unravel(site, shape);
            at[d] = at[d].wrapping_add_signed(step);
            if at[d] < shape[d] && !reached[ravel(at, shape)] && open(ravel(at, shape)) {
                reached[ravel(at, shape)] = true;
                front.push(ravel(at, shape));
            }
        }
    }
    reached
}
