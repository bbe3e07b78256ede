//! The host's side of `box.cu`.

use fem_core::operator::BoxAxis;
use fem_core::{Precision, Result};

use crate::driver::{Argument, Buffer, Module, Queue, Shape};
use crate::source::defines;
use crate::tune;

/// How many cells a block takes along x and y.
#[derive(Clone, Copy)]
pub struct Tile {
    degree: usize,
    cells: [usize; 2],
    shared: usize,
    residents: usize,
}

impl Tile {
    pub fn new(degree: usize, precision: Precision, inputs: usize, shared_limit: usize) -> Self {
        let _ = inputs;
        let mut cells = [tune("CX", (32 / degree).max(1)), tune("CY", (14 / degree).max(1))];
        let shared = |[tx, ty]: [usize; 2]| {
            degree * ((ty + degree + 1) * ((tx + degree + 1) | 1) + ty * ((tx | 1) + tx)) * precision.bytes()
        };
        while shared(cells.map(|n| n * degree)) > shared_limit && cells != [1, 1] {
            cells = if cells[1] > 1 { [cells[0], cells[1] - 1] } else { [cells[0] - 1, 1] };
        }
        Self { degree, cells, shared: shared(cells.map(|n| n * degree)), residents: tune("BLOCKS", 2) }
    }

    pub fn source(self) -> String {
        let constants = [
            ("CX", self.cells[0]),
            ("CY", self.cells[1]),
            ("BLOCKS", self.residents),
            ("LOADS", tune("LOADS", 0)), ("PREFETCH", tune("PREFETCH", 1)),
        ];
        defines(&constants) + include_str!("../kernels/box.cu")
    }
}

/// The box operator on the device.
pub struct BoxSweep {
    pub shape: [usize; 3],
    /// `scale`, `along` and `across` for each axis.
    lines: Vec<Buffer>,
}

impl BoxSweep {
    pub fn new(queue: &Queue, axes: &[BoxAxis; 3]) -> Result<Self> {
        // A tile may overhang the box.
        let padded =
            |front: usize, values: &[f64]| queue.upload_reals(&[&vec![0.0; front], values, &[0.0; 128]].concat());
        let lines =
            axes.iter().flat_map(|axis| [padded(1, &axis.scale), padded(0, &axis.along), padded(0, &axis.across)]);
        Ok(Self { shape: axes.each_ref().map(|axis| axis.along.len()), lines: lines.collect::<Result<_>>()? })
    }

    /// The launch for a compiled tile, and its argument.
    pub fn plan(&self, queue: &Queue, tile: Tile, module: &mut Module) -> Result<(Shape, Argument)> {
        let [tx, ty] = tile.cells.map(|n| n * tile.degree);
        let (tiles, layers) =
            (self.shape[0].div_ceil(tx) * self.shape[1].div_ceil(ty), self.shape[2].div_ceil(tile.degree));
        let mut shape = Shape { blocks: [tiles, 1], threads: tx * ty, shared: tile.shared };
        // Long marches waste less on starting, and short ones less on the last wave of blocks.
        let wave = queue.processors * module.residents("run", shape)?;
        let cost = |march: &usize| (tiles * layers.div_ceil(*march)).div_ceil(wave) * (2 * march + 1);
        let least = layers.div_ceil(65535);
        let march = tune("MARCH", (least..=least.max(128 / tile.degree)).min_by_key(cost).unwrap_or(least));
        shape.blocks[1] = layers.div_ceil(march);
        let argument = Argument::default()
            .pointers(self.lines.iter().map(|line| queue.address(line)))
            .counts(self.shape)
            .counts([march]);
        Ok((shape, argument))
    }
}
