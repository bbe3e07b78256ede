//! Telling a head from what is around it, and the air in it from the air outside.

use std::array::from_fn;

use fem_core::vector::{norm, ravel, unravel};
use rayon::prelude::*;

use super::Grid;
use super::morphology::{dilate, pieces, reachable};

/// Air is outside the head if a ball of this radius can roll there from afar, in m.
const BALL: f64 = 10e-3;
/// Or if the ball comes this near, so that no air is left in the dimples of the skin.
const DIMPLE: f64 = 3e-3;
/// The ball rolls on blocks of voxels of about this side, so that a finer scan costs no more.
const BLOCK: f64 = 1e-3;

/// What a voxel of a CT holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tissue {
    Outside,
    Soft,
    Skull,
    Air,
}

/// Takes tissues as thresholds give them, and marks all that is not in the head as [`Tissue::Outside`].
pub fn isolate(grid: &Grid, tissues: &mut [Tissue]) {
    remove_clutter(grid.shape, tissues);
    let blocks = Blocks::new(grid);
    let mut head = blocks.occupied(tissues);
    blocks.seal_faces(&mut head);
    let centres = reachable(blocks.shape, &dilate(blocks.shape, blocks.sides, &head, BALL));
    let dimple = blocks.sides.iter().fold(DIMPLE, |depth, side| depth.max(1.5 * side));
    let outside = dilate(blocks.shape, blocks.sides, &centres, BALL + dimple);
    tissues.par_chunks_mut(grid.shape[0]).enumerate().for_each(|(row, tissues)| {
        let outside = &outside[blocks.start_of(row)..];
        for (tissues, _) in tissues.chunks_mut(blocks.voxels[0]).zip(outside).filter(|block| *block.1) {
            tissues.iter_mut().filter(|tissue| **tissue == Tissue::Air).for_each(|tissue| *tissue = Tissue::Outside);
        }
    });
}

/// Turns to air each piece with under a quarter of the bone of the boniest: a couch, a pillow, or noise.
fn remove_clutter(shape: [usize; 3], tissues: &mut [Tissue]) {
    let runs = pieces(shape, |voxel| tissues[voxel] != Tissue::Air);
    let mut bone = vec![0; runs.len()];
    for (run, piece) in &runs {
        bone[*piece] += tissues[run.clone()].iter().filter(|&&tissue| tissue == Tissue::Skull).count();
    }
    let most = bone.iter().copied().max().unwrap_or(0);
    runs.into_iter().filter(|&(_, piece)| 4 * bone[piece] < most).for_each(|(run, _)| tissues[run].fill(Tissue::Air));
}

/// A coarse grid over a scan, with room for the ball on every side.
struct Blocks {
    /// The shape of the scan.
    scan: [usize; 3],
    /// The shape of one block.
    voxels: [usize; 3],
    /// The blocks before the scan, and after it.
    margin: [usize; 3],
    shape: [usize; 3],
    sides: [f64; 3],
}

impl Blocks {
    fn new(grid: &Grid) -> Self {
        let (scan, steps) = (grid.shape, grid.axes().map(norm));
        let voxels = steps.map(|step| (BLOCK / step).round().clamp(1.0, 1e9) as usize);
        let sides = from_fn(|d| (voxels[d] as f64 * steps[d]).max(0.5 * BLOCK));
        let margin = sides.map(|side| (BALL / side) as usize + 2);
        Self { scan, voxels, margin, shape: from_fn(|d| scan[d].div_ceil(voxels[d]) + 2 * margin[d]), sides }
    }

    /// The block that holds the first voxel of a row of the scan.
    fn start_of(&self, row: usize) -> usize {
        let voxel = unravel(row * self.scan[0], self.scan);
        ravel(from_fn(|d| self.margin[d] + voxel[d] / self.voxels[d]), self.shape)
    }

    /// Which blocks hold anything but air.
    fn occupied(&self, tissues: &[Tissue]) -> Vec<bool> {
        let (mut occupied, layer) = (vec![false; self.shape.iter().product()], self.shape[0] * self.shape[1]);
        let slabs = tissues.par_chunks(self.scan[0] * self.scan[1] * self.voxels[2]);
        occupied.par_chunks_mut(layer).skip(self.margin[2]).zip(slabs).for_each(|(occupied, slab)| {
            for (row, tissues) in slab.chunks(self.scan[0]).enumerate() {
                let blocks = occupied[self.start_of(row) % layer..].iter_mut();
                for (block, tissues) in blocks.zip(tissues.chunks(self.voxels[0])) {
                    *block |= tissues.iter().any(|&tissue| tissue != Tissue::Air);
                }
            }
        });
        occupied
    }

    /// Plugs the holes in the head's section on each face of the scan, where it cuts through the throat or a sinus.
    /// A plug goes on through the margin, so that the ball does not take the cavity's end for a dimple.
    fn seal_faces(&self, head: &mut [bool]) {
        for axis in 0..3 {
            let shape = from_fn(|d| if d == axis { 1 } else { self.shape[d] });
            let (first, last) = (self.margin[axis], self.shape[axis] - self.margin[axis] - 1);
            let block = |index, level| {
                let mut block = unravel(index, shape);
                block[axis] = level;
                ravel(block, self.shape)
            };
            for (face, plug) in [(first, 0..first + 1), (last, last..self.shape[axis])] {
                let section: Vec<bool> = (0..shape.iter().product()).map(|index| head[block(index, face)]).collect();
                let open = reachable(shape, &section);
                for hole in (0..section.len()).filter(|&index| !section[index] && !open[index]) {
                    plug.clone().for_each(|level| head[block(hole, level)] = true);
                }
            }
        }
    }
}
