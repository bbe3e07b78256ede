//! Numbers for points that neighbouring elements share.

use std::array::from_fn;

use rayon::prelude::*;

/// A point of an element, as positive whole weights on some of its corners. Elements that share the point give the
/// same weights to the same vertices, however they are turned.
pub(super) type Site = Vec<(usize, u32)>;

/// Up to `N` values in increasing order, filled up with `filler`: a key that does not depend on their order.
pub(super) fn sorted<T: Ord + Copy, const N: usize>(mut values: impl Iterator<Item = T>, filler: T) -> [T; N] {
    let mut key = from_fn(|_| values.next().unwrap_or(filler));
    key.sort_unstable();
    key
}

/// Numbers the sites of each element from 0 without gaps, and lists the numbers element after element.
///
/// `vertices` has `corners` entries for each element. The vertices come first in the new numbering, and keep their
/// order. Elements times sites must be under 2^32.
pub(super) fn number(vertices: &[u32], corners: usize, sites: &[Site]) -> Vec<u32> {
    let mut count = 0;
    let mut fresh = || {
        count += 1;
        count - 1
    };
    let mut renumbered = vec![0; vertices.par_iter().max().map_or(0, |&last| last as usize + 1)];
    vertices.iter().for_each(|&vertex| renumbered[vertex as usize] = 1);
    renumbered.iter_mut().filter(|used| **used == 1).for_each(|number| *number = fresh());

    let mut numbers = Vec::with_capacity(vertices.len() / corners * sites.len());
    let mut shared: Vec<([(u32, u32); 4], u32)> = Vec::new();
    for element in vertices.chunks_exact(corners) {
        for site in sites {
            numbers.push(match site[..] {
                [(corner, _)] => renumbered[element[corner] as usize],
                _ if site.len() == corners => fresh(),
                _ => {
                    let weights = site.iter().map(|&(corner, weight)| (element[corner], weight));
                    shared.push((sorted(weights, (u32::MAX, 0)), numbers.len() as u32));
                    0
                }
            });
        }
    }
    shared.par_sort_unstable();
    for copies in shared.chunk_by(|a, b| a.0 == b.0) {
        let number = fresh();
        copies.iter().for_each(|&(_, slot)| numbers[slot as usize] = number);
    }
    numbers
}
