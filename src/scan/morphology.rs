//! Connected pieces and dilation of sets of voxels, in time proportional to the number of voxels.

use std::ops::Range;

use fem_core::Point;
use rayon::prelude::*;

/// The runs of a set along the first axis, in order, each with the number of the piece that it is part of. Voxels
/// that share a face are connected, and a piece has the number of its first run.
pub fn pieces(shape: [usize; 3], holds: impl Fn(usize) -> bool + Sync) -> Vec<(Range<usize>, usize)> {
    let runs_of = |row: usize| {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for voxel in (row * shape[0]..(row + 1) * shape[0]).filter(|&voxel| holds(voxel)) {
            match runs.last_mut() {
                Some(run) if run.end == voxel => run.end += 1,
                _ => runs.push(voxel..voxel + 1),
            }
        }
        runs
    };
    let runs: Vec<Range<usize>> = (0..shape[1] * shape[2]).into_par_iter().flat_map_iter(runs_of).collect();
    let mut parents: Vec<usize> = (0..runs.len()).collect();
    let root = |parents: &mut [usize], mut run: usize| {
        while parents[run] != run {
            parents[run] = parents[parents[run]];
            run = parents[run];
        }
        run
    };
    for (stride, size) in [(shape[0], shape[1]), (shape[0] * shape[1], shape[2])] {
        let mut first = 0;
        for (index, run) in runs.iter().enumerate().filter(|(_, run)| run.start / stride % size > 0) {
            while runs[first].end + stride <= run.start {
                first += 1;
            }
            for other in (first..).take_while(|&other| runs[other].start + stride < run.end) {
                let (a, b) = (root(&mut parents, index), root(&mut parents, other));
                parents[a.max(b)] = a.min(b);
            }
        }
    }
    runs.into_iter().enumerate().map(|(index, run)| (run, root(&mut parents, index))).collect()
}

/// The voxels that can be reached from the first without entering `walls`. The first is not a wall.
pub fn reachable(shape: [usize; 3], walls: &[bool]) -> Vec<bool> {
    let mut reached = vec![false; walls.len()];
    for (run, piece) in pieces(shape, |voxel| !walls[voxel]) {
        reached[run].fill(piece == 0);
    }
    reached
}

/// The voxels within `radius` of a set, where a voxel has the given `sides`.
pub fn dilate(shape: [usize; 3], sides: Point, set: &[bool], radius: f64) -> Vec<bool> {
    let mut squares: Vec<f32> = set.par_iter().map(|&inside| if inside { 0.0 } else { f32::INFINITY }).collect();
    let mut next = vec![0.0; set.len()];
    // Each round works along the slowest axis and makes it the fastest, so three restore the layout.
    for axis in [2, 1, 0] {
        let lines = set.len() / shape[axis];
        next.par_chunks_mut(shape[axis]).enumerate().for_each_init(Vec::new, |parabolas, (line, output)| {
            lower_envelope(squares[line..].iter().step_by(lines), sides[axis] / radius, parabolas, output);
        });
        std::mem::swap(&mut squares, &mut next);
    }
    squares.par_iter().map(|&square| square <= 1.0).collect()
}

/// `height + (x - centre)^2`, which is the lowest of its kind from `start` on.
struct Parabola {
    centre: f64,
    height: f64,
    start: f64,
}

/// Sets `output[i]` to the least `heights[j] + ((i - j) step)^2`, wherever that is at most 1.
fn lower_envelope<'a>(
    heights: impl Iterator<Item = &'a f32>,
    step: f64,
    lowest: &mut Vec<Parabola>,
    output: &mut [f32],
) {
    lowest.clear();
    for (index, &height) in heights.enumerate().filter(|&(_, &height)| height <= 1.0) {
        let (centre, height, mut start) = (index as f64 * step, f64::from(height), f64::NEG_INFINITY);
        while let Some(last) = lowest.last() {
            start = 0.5 * ((height - last.height) / (centre - last.centre) + centre + last.centre);
            if start > last.start {
                break;
            }
            lowest.pop();
        }
        lowest.push(Parabola { centre, height, start });
    }
    let mut current = 0;
    for (index, square) in output.iter_mut().enumerate() {
        let x = index as f64 * step;
        while lowest.get(current + 1).is_some_and(|next| next.start <= x) {
            current += 1;
        }
        *square = lowest.get(current).map_or(f32::INFINITY, |p| (p.height + (x - p.centre) * (x - p.centre)) as f32);
    }
}

#[cfg(test)]
mod tests {
    use fem_core::vector::{norm, unravel};

    use super::*;

    const SHAPE: [usize; 3] = [11, 7, 9];

    fn random_set(seed: u64, share: f64) -> Vec<bool> {
        fastrand::seed(seed);
        (0..SHAPE.iter().product()).map(|voxel: usize| voxel > 0 && fastrand::f64() < share).collect()
    }

    /// Whether a voxel is within `radius` of a set, by trying every voxel.
    fn near(voxel: usize, set: &[bool], sides: Point, radius: f64) -> bool {
        (0..set.len()).filter(|&other| set[other]).any(|other| {
            let (a, b) = (unravel(voxel, SHAPE), unravel(other, SHAPE));
            norm([0, 1, 2].map(|d| a[d].abs_diff(b[d]) as f64 * sides[d])) <= radius
        })
    }

    #[test]
    fn dilation_is_by_an_exact_ball() {
        for seed in 0..10 {
            let (set, sides) = (random_set(seed, 0.003 * seed as f64), [0.7, 1.3, 1.0]);
            let wanted: Vec<bool> = (0..set.len()).map(|voxel| near(voxel, &set, sides, 2.91)).collect();
            assert_eq!(dilate(SHAPE, sides, &set, 2.91), wanted);
        }
    }

    #[test]
    fn pieces_are_those_of_a_flood_fill() {
        for seed in 0..10 {
            let (walls, mut wanted) = (random_set(seed, 0.6), random_set(0, 0.0));
            wanted[0] = true;
            while let Some(voxel) =
                (0..walls.len()).find(|&v| !walls[v] && !wanted[v] && near(v, &wanted, [1.0; 3], 1.1))
            {
                wanted[voxel] = true;
            }
            assert_eq!(reachable(SHAPE, &walls), wanted);
        }
    }
}
