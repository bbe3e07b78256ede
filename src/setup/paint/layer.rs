//! The shape of one region: which points it has, and how it lies over a cell.

use std::array::from_fn;

use fem_core::Point;
use fem_core::vector::{bounds, norm, ravel, unravel};

use super::spheres::Spheres;
use crate::case::Slab;
use crate::scan::{CLEAR, Grid, Voxels};

/// A region, with its kind of material.
pub enum Layer {
    Slab(Slab, u32),
    /// All that follow each other among the regions.
    Spheres(Spheres),
    /// With the kind of each entry of its palette.
    Scan(Box<Voxels>, Vec<u32>),
}

/// How a layer lies over a cell.
pub enum Cover {
    Not,
    Wholly(u32),
    /// In bricks between these planes.
    Bricks([Vec<f64>; 3]),
    Anyhow,
}

impl Layer {
    #[inline]
    pub fn at(&self, point: Point, hull: Option<&[Point; 2]>) -> Option<u32> {
        match self {
            Self::Slab(slab, kind) => {
                let d = slab.axis as usize;
                (slab.from..slab.to)
                    .contains(&hull.map_or(point[d], |[low, high]| point[d].clamp(low[d], high[d])))
                    .then_some(*kind)
            }
            Self::Spheres(spheres) => spheres.at(point).map(|ball| ball.kind),
            Self::Scan(voxels, palette) => {
                let Voxels { grid, entries, .. } = &**voxels;
                let index = grid.to_index(point).map(|i| i + 0.5);
                let inside = (0..3).all(|d| index[d] >= 0.0 && index[d] < grid.shape[d] as f64);
                inside
                    .then(|| entries[ravel(index.map(|i| i as u32 as usize), grid.shape)])
                    .and_then(|entry| palette.get(entry as usize).copied())
            }
        }
    }

    pub fn cover(&self, corners @ [low, high]: [Point; 2], hull: Option<&[Point; 2]>) -> Cover {
        let even = || self.at(from_fn(|d| (low[d] + high[d]) / 2.0), hull).map_or(Cover::Not, Cover::Wholly);
        match self {
            // A slab's faces are cell faces.
            Self::Slab(..) => even(),
            Self::Spheres(spheres) => match spheres.between(corners, &|_| true) {
                Some(ball) if ball.cuts(corners) => Cover::Anyhow,
                ball => ball.map_or(Cover::Not, |ball| Cover::Wholly(ball.kind)),
            },
            Self::Scan(voxels, _) => voxel_cover(voxels, corners).unwrap_or_else(even),
        }
    }

    pub fn may_hold(&self, corners: [Point; 2], wanted: impl Fn(&u32) -> bool) -> bool {
        match self {
            Self::Slab(_, kind) => wanted(kind),
            Self::Spheres(spheres) => spheres.between(corners, &wanted).is_some(),
            Self::Scan(voxels, palette) => entries_of(voxels, voxels_between(&voxels.grid, corners, -1e-6))
                .any(|&entry| palette.get(entry as usize).is_some_and(&wanted)),
        }
    }
}

/// The voxels between two corners that are drawn in by a share of a voxel: from the first up to the end. One beyond
/// each side of the scan stands for all that is outside.
fn voxels_between(grid: &Grid, corners: [Point; 2], inset: f64) -> [[i64; 3]; 2] {
    let indices = bounds((0..8).map(|c| grid.to_index(from_fn(|d| corners[unravel(c, [2; 3])[d]][d]))));
    let [first, end]: [[i64; 3]; 2] = [(0, 0.5 + inset), (1, 1.5 - inset)].map(|(side, shift)| {
        from_fn(|d| ((indices[side][d] + shift).floor() as i64).clamp(side as i64 - 1, (grid.shape[d] + side) as i64))
    });
    [first, from_fn(|d| end[d].max(first[d] + 1))]
}

/// Their entries, row by row, after one that is clear if they reach outside the scan.
fn entries_of(Voxels { grid, entries, .. }: &Voxels, range: [[i64; 3]; 2]) -> impl Iterator<Item = &u32> {
    let [first, end]: [[usize; 3]; 2] = range.map(|at| from_fn(|d| at[d].clamp(0, grid.shape[d] as i64) as usize));
    let outside = ([first, end].map(|at| at.map(|i| i as i64)) != range).then_some(&CLEAR);
    let rows = (first[2]..end[2]).flat_map(move |k| (first[1]..end[1]).map(move |j| ravel([0, j, k], grid.shape)));
    outside.into_iter().chain(rows.flat_map(move |row| &entries[row + first[0]..row + end[0]]))
}

/// How voxels lie over a cell, unless all that touch it are alike.
fn voxel_cover(voxels: &Voxels, corners: [Point; 2]) -> Option<Cover> {
    let (grid, [first, end]) = (&voxels.grid, voxels_between(&voxels.grid, corners, 1e-6));
    let mut entries = entries_of(voxels, [first, end]);
    let wanted = entries.next()?;
    entries.find(|&entry| entry != wanted)?;
    let mut planes: [Vec<f64>; 3] = Default::default();
    for (index, step) in grid.axes().into_iter().enumerate() {
        let Some(d) = (0..3).find(|&d| step[d].abs() > (1.0 - 1e-12) * norm(step)) else { return Some(Cover::Anyhow) };
        let origin = grid.to_world([0.0; 3])[d];
        planes[d].extend((first[index] + 1..end[index]).map(|i| origin + (i as f64 - 0.5) * step[d]));
    }
    Some(Cover::Bricks(planes))
}
