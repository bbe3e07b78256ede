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

    let mut numbers = vec![0; vertices.len() / corners * sites.len()];
    numbers.par_chunks_mut(sites.len()).zip(vertices.par_chunks(corners)).for_each(|(numbers, element)| {
        let on_corners = numbers.iter_mut().zip(sites).filter(|(_, site)| site.len() == 1);
        on_corners.for_each(|(number, site)| *number = renumbered[element[site[0].0] as usize]);
    });

    // A site with weight on every corner is inside its element. The rest lie on edges and faces.
    let (inner, outer): (Vec<usize>, Vec<usize>) =
        (0..sites.len()).filter(|&s| sites[s].len() > 1).partition(|&s| sites[s].len() == corners);
    numbers.chunks_mut(sites.len()).for_each(|numbers| inner.iter().for_each(|&s| numbers[s] = fresh()));
    let key = |i: usize| {
        let (element, s) = (i / outer.len(), outer[i % outer.len()]);
        let weights = sites[s].iter().map(|&(corner, weight)| (vertices[element * corners + corner], weight));
        (sorted::<_, 4>(weights, (u32::MAX, 0)), (element * sites.len() + s) as u32)
    };
    let mut shared: Vec<_> = (0..vertices.len() / corners * outer.len()).into_par_iter().map(key).collect();
    shared.par_sort_unstable();
    for copies in shared.chunk_by(|a, b| a.0 == b.0) {
        let number = fresh();
        copies.iter().for_each(|&(_, slot)| numbers[slot as usize] = number);
    }
    numbers
}
