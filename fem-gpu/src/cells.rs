//! The host's side of `general.cu`.

use fem_core::space::{Block, DofMap};
use fem_core::{Mesh, Operator, Precision, Program, Result};
use rayon::prelude::*;

use crate::driver::{Argument, Buffer, Module, Queue, Shape};
use crate::source::defines;
use crate::tune;

/// Up to this order, working a cell's metric out from its shape is faster than reading it.
const RECOMPUTED: usize = 2;
/// The threads in a block that updates the nodes between cells, and the nodes that each takes.
const FINISH: [usize; 2] = [256, 2];

/// How a kernel shares out the cells.
#[derive(Clone, Copy)]
pub struct Split {
    /// In a block.
    cells: usize,
    threads: usize,
    shared: usize,
    /// The blocks that should fit on a multiprocessor.
    residents: usize,
    inputs: usize,
    order: usize,
}

impl Split {
    pub fn new(degree: usize, precision: Precision, program: &Program, order: usize, shared_limit: usize) -> Self {
        let (n, inputs) = (degree + 1, program.inputs.len());
        // The size of `Shared`.
        let values = |cells: usize| n * cells * n * (n | 1) + n * ((cells * n * n - n).next_multiple_of(32) + n) + (cells * (n - 2).pow(3)).max(1);
        let shared = |cells| values(cells) * inputs * precision.bytes();
        let most = tune("CELLS", [32, 14, 8, 5, 7, 3, 2, 3][degree - 1]);
        let cells = (1..=most).rfind(|&cells| shared(cells) <= shared_limit).unwrap_or(1);
        let threads = (cells * n * n).next_multiple_of(32);
        Self { cells, threads, shared: shared(cells), residents: tune("BLOCKS", (512 / threads).max(1)), inputs, order }
    }

    pub fn source(self) -> String {
        let order = if self.order <= RECOMPUTED { self.order } else { 0 };
        let constants = [("CELLS", self.cells), ("BLOCKS", self.residents), ("ORDER", order), ("FINISH", FINISH[1]), ("EARLY", tune("EARLY", 0))];
        defines(&constants) + include_str!("../kernels/metric.cuh") + include_str!("../kernels/general.cu")
    }
}

/// The general operator on the device.
pub struct CellSweep {
    pub blocks: Buffer,
    geometry: Buffer,
    /// For the nodes between cells.
    sums: Buffer,
    cells: usize,
    between: std::ops::Range<usize>,
}

impl CellSweep {
    pub fn new(queue: &Queue, operator: &Operator, mesh: &Mesh, dofmap: &DofMap) -> Result<Self> {
        let words = |block: &Block| {
            let [x, y, z] = block.strides.map(i8::cast_unsigned);
            [block.base, u32::from_le_bytes([x, y, z, 0])]
        };
        let blocks: Vec<[u32; 2]> = dofmap.blocks().as_flattened().par_iter().map(words).collect();
        let of_cell = |cell| if mesh.order() <= RECOMPUTED { operator.monomials(mesh, cell).into_flattened() } else { operator.metric(mesh, cell) };
        // Padded for wide loads.
        let each = of_cell(0).len().next_multiple_of(4);
        let mut geometry = queue.zeros(mesh.cells() * each * queue.precision.bytes())?;
        let batch = (1 << 21) / each;
        let mut values = vec![0.0; batch.min(mesh.cells()) * each];
        for (index, cells) in dofmap.order().chunks(batch).enumerate() {
            values.par_chunks_mut(each).zip(cells).for_each(|(values, &cell)| {
                values.iter_mut().zip(of_cell(cell as usize)).for_each(|(to, value)| *to = value);
            });
            queue.write_reals(&mut geometry, index * batch * each, &values[..cells.len() * each])?;
        }
        let between = dofmap.patches()[0].interior[1].start..dofmap.nodes();
        Ok(Self { blocks: queue.upload(blocks.as_flattened())?, geometry, sums: queue.zeros(0)?, cells: mesh.cells(), between })
    }

    /// Queues a pass. One that only stores the operator's result gathers its sums in that `output`.
    ///
    /// # Safety
    /// The module must be compiled for `split`, and `pass` must be its argument for fields on this sweep's space.
    pub unsafe fn run(&mut self, queue: &Queue, split: Split, module: &mut Module, pass: Argument, output: Option<&mut Buffer>) -> Result<()> {
        let (bytes, pitch, finishes) = (queue.precision.bytes(), self.between.len().next_multiple_of(32), output.is_none());
        let sums = match output {
            Some(output) => queue.clear(output, self.between.start).map(|()| queue.address(output) + (self.between.start * bytes) as u64)?,
            None => {
                if self.sums.len() < pitch * split.inputs * bytes {
                    self.sums = queue.zeros(0)?;
                    self.sums = queue.zeros(pitch * split.inputs * bytes)?;
                }
                queue.address(&self.sums)
            }
        };
        let sweep = Argument::default().pointers([queue.address(&self.blocks), queue.address(&self.geometry), sums]);
        let sweep = sweep.counts([self.cells, self.between.start, self.between.len(), pitch]);
        let cells = Shape { blocks: [self.cells.div_ceil(split.cells), 1], threads: split.threads, shared: split.shared };
        let nodes = Shape { blocks: [self.between.len().div_ceil(FINISH[0] * FINISH[1]), 1], threads: FINISH[0], shared: 0 };
        // SAFETY: the caller's promise, and the sums have room for each input.
        unsafe {
            queue.launch(module, "run", cells, [pass.clone(), sweep.clone()])?;
            if finishes && tune("MODE", 0) == 0 { queue.launch(module, "finish", nodes, [pass, sweep]) } else { Ok(()) }
        }
    }
}
