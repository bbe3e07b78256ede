//! Decides which rank claims which cells.

use std::array::from_fn;

use fem_core::Space;
use fem_core::space::{Claim, Layout};
use fem_core::vector::{ravel, unravel};

/// The cells of each rank. There may be ranks with none.
pub enum Partition {
    /// Blocks of a box, by the first layer of each along each axis, and the end.
    Blocks([Vec<usize>; 3]),
    /// Stretches of a mesh's patches, which follow a space-filling order: the first of each, and the end.
    Stretches(Vec<usize>),
}

/// The ends of `parts` even stretches of `count` things. The last is a short one, since on a box it also has the nodes of
/// the high face.
fn even(count: usize, parts: usize) -> Vec<usize> {
    (0..=parts).map(|part| (part * count).div_ceil(parts)).collect()
}

/// The stretch that holds a thing.
fn stretch_of(ends: &[usize], thing: usize) -> usize {
    ends.partition_point(|&end| end <= thing) - 1
}

/// The numbers of blocks along each axis with which the largest block takes the least time.
fn best_grid(counts: [usize; 3], fastest: usize, ranks: usize) -> [usize; 3] {
    // A layer of ghosts costs about half of what a layer of cells does. Across the rows it is gathered a few values at
    // a time, and no row is swept while it travels.
    let side = |parts: [usize; 3], d: usize| {
        let ghosts = (parts[d] - 1).min(2) as f64 * if d == fastest { 2.0 } else { 0.3 };
        counts[d].div_ceil(parts[d]) as f64 + ghosts
    };
    let cost = |&parts: &[usize; 3]| (0..3).map(|d| side(parts, d)).product::<f64>();
    let across = (1..=ranks.min(counts[0])).flat_map(|x| (1..=(ranks / x).min(counts[1])).map(move |y| (x, y)));
    let grids = across.map(|(x, y)| [x, y, (ranks / (x * y)).min(counts[2])]);
    grids.min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or([1; 3])
}

impl Partition {
    pub fn new(whole: &Space, ranks: usize) -> Self {
        match whole.layout() {
            Layout::Box { cells, axes } => {
                let grid = best_grid(cells.shape(), axes[0], ranks);
                Self::Blocks(from_fn(|d| even(cells.shape()[d], grid[d])))
            }
            Layout::General { dofmap, .. } => Self::Stretches(even(dofmap.patches().len(), ranks)),
        }
    }

    pub fn claim(&self, rank: usize) -> Claim {
        match self {
            Self::Blocks(ends) => {
                let at = unravel(rank, grid(ends));
                Claim::Block(from_fn(|d| ends[d].get(at[d]..at[d] + 2).map_or(0..0, |ends| ends[0]..ends[1])))
            }
            Self::Stretches(ends) => Claim::Patches(ends[rank]..ends[rank + 1]),
        }
    }

    /// The rank that claims a cell.
    pub fn holder(&self, whole: &Space, cell: usize) -> usize {
        match (self, whole.layout()) {
            (Self::Blocks(ends), Layout::Box { cells, .. }) => block_of(ends, unravel(cell, cells.shape())),
            (Self::Stretches(ends), Layout::General { dofmap, .. }) => {
                stretch_of(ends, dofmap.place(cell) / dofmap.patches()[0].cells.len())
            }
            _ => unreachable!("it was made for this space"),
        }
    }

    /// The rank that owns the node with a key.
    pub fn owner(&self, whole: &Space, key: usize) -> usize {
        match (self, whole.layout(), whole.strides()) {
            (Self::Blocks(ends), Layout::Box { cells, .. }, Some(strides)) => {
                let (counts, degree) = (cells.shape(), whole.degree());
                block_of(ends, from_fn(|d| (key / strides[d] % (counts[d] * degree + 1) / degree).min(counts[d] - 1)))
            }
            (Self::Stretches(ends), Layout::General { dofmap, .. }, _) => {
                let patches = dofmap.patches();
                let is_inside = key < patches[0].interior[1].start;
                let end =
                    |patch: &fem_core::space::Patch| if is_inside { patch.interior[0].end } else { patch.border.end };
                stretch_of(ends, patches.partition_point(|patch| end(patch) <= key))
            }
            _ => unreachable!("it was made for this space"),
        }
    }
}

fn grid(ends: &[Vec<usize>; 3]) -> [usize; 3] {
    ends.each_ref().map(|ends| ends.len() - 1)
}

fn block_of(ends: &[Vec<usize>; 3], layers: [usize; 3]) -> usize {
    ravel(from_fn(|d| stretch_of(&ends[d], layers[d])), grid(ends))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use fem_core::Cartesian;

    use super::*;

    #[test]
    fn each_node_and_cell_has_one_rank_whose_sums_over_cells_are_whole_there() {
        for (counts, degree, ranks) in [([5, 4, 7], 3, 4), ([1, 2, 2], 2, 7), ([9, 6, 5], 1, 3), ([17, 3, 4], 4, 12)] {
            let cells = Cartesian::new(counts.map(|n| (0..=n).map(|i| f64::from(i).powf(1.3)).collect())).unwrap();
            for whole in [Space::on_mesh(cells.mesh().unwrap(), degree), Space::on_box(cells, degree)] {
                let whole = Arc::new(whole.unwrap());
                let (partition, mass) = (Partition::new(&whole, ranks), whole.mass(|cell| 1.0 + cell as f64));
                let (mut owners, mut holders) = (vec![Vec::new(); whole.nodes()], vec![Vec::new(); whole.cells()]);
                for rank in 0..ranks {
                    let part = whole.part(partition.claim(rank)).unwrap();
                    let (keys, own) = (part.by_key(|key| key), part.mass(|cell| 1.0 + part.whole_cell(cell) as f64));
                    for node in part.owned().iter().flat_map(|run| run.indices()) {
                        assert!((own[node] / mass[keys[node]] - 1.0).abs() < 1e-12);
                        assert_eq!(part.own_node(keys[node]), Some(node));
                        owners[keys[node]].push(rank);
                    }
                    part.claimed().iter().for_each(|&[_, cell]| holders[cell].push(rank));
                }
                assert!((0..whole.nodes()).all(|key| owners[key] == [partition.owner(&whole, key)]));
                assert!((0..whole.cells()).all(|cell| holders[cell] == [partition.holder(&whole, cell)]));
            }
        }
    }
}
