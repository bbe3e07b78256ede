//! The host's side of `box.cu`.

use fem_core::backend::Reach;
use fem_core::operator::BoxAxis;
use fem_core::{Precision, Result};

use crate::driver::{Argument, Buffer, Queue, Shape};
use crate::source::defines;

/// For single and double precision and each degree: the cells of a tile along x and y, and the blocks on a
/// multiprocessor, that were fastest on an H100. More blocks than these leave too few registers.
const FASTEST: [[[usize; 3]; 8]; 2] = [
    [[32, 4, 9], [32, 1, 9], [14, 2, 4], [16, 1, 3], [10, 1, 3], [8, 1, 2], [5, 1, 2], [4, 1, 2]],
    [[32, 4, 8], [32, 1, 6], [14, 2, 2], [16, 1, 2], [7, 1, 2], [5, 1, 2], [5, 1, 1], [2, 1, 2]],
];

/// How many cells a block takes along x and y.
#[derive(Clone, Copy)]
pub struct Tile {
    degree: usize,
    cells: [usize; 2],
    /// The blocks that should fit on a multiprocessor.
    residents: usize,
    bytes: usize,
    modulated: bool,
}

impl Tile {
    /// For a box with `row` nodes along its fastest axis.
    pub fn new(degree: usize, precision: Precision, row: usize, modulated: bool, shared_limit: usize) -> Self {
        let [widest, rows, residents] = FASTEST[usize::from(precision == Precision::F64)][degree - 1];
        // As narrow as it can be without more tiles in a row.
        let cells = row.div_ceil(degree).div_ceil(row.div_ceil(degree * widest));
        let mut tile = Self { degree, cells: [cells, rows], residents, bytes: precision.bytes(), modulated };
        while tile.shared() > shared_limit && tile.cells[0] > 1 {
            tile.cells[0] -= 1;
        }
        tile.residents = residents.min(shared_limit / tile.shared()).max(1);
        tile
    }

    fn nodes(self) -> [usize; 2] {
        self.cells.map(|cells| cells * self.degree)
    }

    /// The size of `Shared`.
    fn shared(self) -> usize {
        let ([tx, ty], n) = (self.nodes(), self.degree + 1);
        let plane = ty * ((tx + n) | 1) + (n * ((tx + n) | 1)).next_multiple_of(32);
        ((if self.modulated { 4 } else { 2 }) * (self.degree * plane + tx * ty) + self.degree * ty * ((tx | 1) + tx))
            * self.bytes
    }

    pub fn source(self) -> String {
        let constants = [
            ("CX", self.cells[0]),
            ("CY", self.cells[1]),
            ("BLOCKS", self.residents),
            ("MODULATED", self.modulated.into()),
        ];
        defines(&constants) + include_str!("../kernels/box.cu")
    }
}

/// The box operator on the device.
pub struct BoxSweep {
    shape: [usize; 3],
    /// The first and the last node along each axis that is no ghost.
    owned: [[usize; 2]; 3],
    /// `scale`, `along` and `across` for each axis, and then the modulation.
    lines: Vec<Buffer>,
    /// Sweeps take turns to go up and down, so that each starts with what the last one left in the cache.
    downwards: bool,
}

impl BoxSweep {
    pub fn new(queue: &Queue, axes: &[BoxAxis; 3], modulation: &[f64]) -> Result<Self> {
        // A tile may overhang the box.
        let padded =
            |front: usize, values: &[f64]| queue.upload_reals(&[&vec![0.0; front], values, &[0.0; 128]].concat());
        let lines =
            axes.iter().flat_map(|axis| [padded(1, &axis.scale), padded(0, &axis.along), padded(0, &axis.across)]);
        Ok(Self {
            shape: axes.each_ref().map(|axis| axis.along.len()),
            owned: axes.each_ref().map(|axis| [axis.owned.start, axis.owned.end.saturating_sub(1)]),
            lines: lines.chain([queue.upload_reals(modulation)]).collect::<Result<_>>()?,
            downwards: false,
        })
    }

    /// The size of the next launch with a tile, and its argument.
    pub fn next_launch(&mut self, queue: &Queue, tile: Tile, reach: Reach) -> (Shape, Argument) {
        let [tx, ty] = tile.nodes();
        let (tiles, layers) =
            (self.shape[0].div_ceil(tx) * self.shape[1].div_ceil(ty), self.shape[2].div_ceil(tile.degree));
        // Long marches waste less on starting. Short ones keep neighbours in step, so that they find each other's nodes in
        // the cache, and leave less of the device idle at the end.
        let waves = tiles * layers / (queue.processors * tile.residents);
        let march = (waves / 8).clamp(2, 48 / tile.degree).max(layers.div_ceil(65535));
        self.downwards ^= reach != Reach::Outer;
        let halves = usize::from(reach != Reach::Outer) | usize::from(reach != Reach::Inner) << 1;
        let argument =
            Argument::default().pointers(self.lines.iter().map(|line| queue.address(line))).counts(self.shape);
        (
            Shape { blocks: [tiles, layers.div_ceil(march)], threads: tx * ty, shared: tile.shared() },
            argument.counts([march, self.downwards.into()]).counts(self.owned.into_iter().flatten()).counts([halves]),
        )
    }
}
