//! The host's side of `general.cu`.

use std::ops::Range;

use fem_core::backend::{Reach, Way};
use fem_core::space::{Block, DofMap};
use fem_core::{Mesh, Operator, Precision, Program, Result};
use rayon::prelude::*;

use crate::driver::{Argument, Buffer, Module, Queue, Shape};
use crate::mailbox::Letters;
use crate::source::defines;

/// Up to this order, working a cell's metric out from its shape is faster than reading it.
pub const RECOMPUTED: usize = 2;
/// The threads in a block that updates the nodes between cells.
const FINISH: usize = 256;

/// For each degree, what was fastest on an H100: the cells in a block, and the blocks on a multiprocessor in single and
/// double precision, with one input and with two.
pub const FASTEST: [(usize, [[usize; 2]; 2]); 8] = [
    (32, [[8, 8], [6, 4]]),
    (14, [[9, 8], [6, 4]]),
    (8, [[9, 8], [6, 4]]),
    (5, [[9, 8], [6, 4]]),
    (4, [[6, 5], [4, 3]]),
    (3, [[6, 5], [4, 3]]),
    (2, [[7, 6], [4, 3]]),
    (3, [[3, 2], [2, 1]]),
];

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
        let shared = |cells: usize| {
            let (along_x, along_y) = (n * cells * n * (n | 1), n * ((cells * n * n - n).next_multiple_of(32) + n));
            (along_x + along_y + cells * n * n * (n - 2) + 1) * inputs * precision.bytes()
                + 16 * (cells * degree * (n - 2) + 1)
        };
        let (most, residents) = FASTEST[degree - 1];
        let cells = (1..=most).rfind(|&cells| shared(cells) <= shared_limit).unwrap_or(1);
        // Each further input, and a quadratic shape, takes about as many registers again.
        let load = inputs - 1 + usize::from(order == RECOMPUTED);
        let residents =
            (residents[usize::from(precision == Precision::F64)][load.min(1)] * 3 / (2 + load.max(1))).max(1);
        Self { cells, threads: (cells * n * n).next_multiple_of(32), shared: shared(cells), residents, inputs, order }
    }

    pub fn source(self) -> String {
        let order = if self.order <= RECOMPUTED { self.order } else { 0 };
        let constants = [("CELLS", self.cells), ("BLOCKS", self.residents), ("ORDER", order)];
        defines(&constants) + include_str!("../kernels/metric.cuh") + include_str!("../kernels/general.cu")
    }
}

/// The values of each cell, in the dofmap's order.
pub fn upload_cells(queue: &Queue, dofmap: &DofMap, of_cell: &(dyn Fn(usize) -> Vec<f64> + Sync)) -> Result<Buffer> {
    // Padded for wide loads.
    let each = of_cell(0).len().next_multiple_of(4);
    let mut geometry = queue.zeros(dofmap.order().len() * each * queue.precision.bytes())?;
    let batch = (1 << 21) / each;
    let mut values = vec![0.0; batch.min(dofmap.order().len()) * each];
    for (index, cells) in dofmap.order().chunks(batch).enumerate() {
        values.par_chunks_mut(each).zip(cells).for_each(|(values, &cell)| {
            values.iter_mut().zip(of_cell(cell as usize)).for_each(|(to, value)| *to = value);
        });
        queue.write_reals(&mut geometry, index * batch * each, &values[..cells.len() * each])?;
    }
    Ok(geometry)
}

/// The general operator on the device.
pub struct CellSweep {
    pub blocks: Buffer,
    geometry: Buffer,
    /// For the nodes between cells.
    sums: Buffer,
    between: Range<usize>,
}

impl CellSweep {
    pub fn new(queue: &Queue, operator: &Operator, mesh: &Mesh, dofmap: &DofMap) -> Result<Self> {
        let words = |block: &Block| {
            let [x, y, z] = block.strides.map(i8::cast_unsigned);
            [block.base, u32::from_le_bytes([x, y, z, 0])]
        };
        let blocks: Vec<[u32; 2]> = dofmap.blocks().as_flattened().par_iter().map(words).collect();
        let of_cell = |cell| {
            if mesh.order() <= RECOMPUTED {
                operator.monomials(mesh, cell).into_flattened()
            } else {
                operator.metric(mesh, cell)
            }
        };
        let geometry = upload_cells(queue, dofmap, &of_cell)?;
        let between = dofmap.patches()[0].interior[1].start..dofmap.nodes();
        Ok(Self { blocks: queue.upload(blocks.as_flattened())?, geometry, sums: queue.zeros(0)?, between })
    }

    /// The kernels' `Sweep` for the cells in some places. A pass that only stores the operator's result gathers its sums
    /// in that `output`.
    fn argument(
        &mut self,
        queue: &Queue,
        split: Split,
        output: Option<&Buffer>,
        places: &Range<usize>,
    ) -> Result<Argument> {
        let (bytes, pitch) = (queue.precision.bytes(), self.between.len().next_multiple_of(32));
        if output.is_none() && self.sums.len() < pitch * split.inputs * bytes {
            self.sums = queue.zeros(0)?;
            self.sums = queue.zeros(pitch * split.inputs * bytes)?;
        }
        let in_output = |output| queue.address(output) + (self.between.start * bytes) as u64;
        let sums = output.map_or(queue.address(&self.sums), in_output);
        let sweep = Argument::default().pointers([queue.address(&self.blocks), queue.address(&self.geometry), sums]);
        Ok(sweep.counts([places.end, self.between.start, self.between.len(), pitch, places.start]))
    }

    /// Queues a pass, or a stage of it.
    ///
    /// # Safety
    /// The module must be compiled for `split`, and `pass` must be its argument for fields on this sweep's dofmap.
    pub unsafe fn run(
        &mut self,
        (queue, dofmap): (&Queue, &DofMap),
        (split, module): (Split, &mut Module),
        pass: Argument,
        mut output: Option<&mut Buffer>,
        reach: Reach,
    ) -> Result<()> {
        if let (Some(output), Reach::All | Reach::Inner) = (&mut output, reach) {
            queue.clear(output, self.between.start)?;
        }
        let places = dofmap.span(dofmap.swept(reach)).0;
        let sweep = self.argument(queue, split, output.as_deref(), &places)?;
        let cells =
            Shape { blocks: [places.len().div_ceil(split.cells), 1], threads: split.threads, shared: split.shared };
        let nodes = Shape { blocks: [self.between.len().div_ceil(FINISH), 1], threads: FINISH, shared: 0 };
        let finishes = output.is_none() && matches!(reach, Reach::All | Reach::Finish);
        // SAFETY: the caller's promise, and the sums have room for each input.
        unsafe {
            queue.launch(module, "run", cells, [pass.clone(), sweep.clone()])?;
            if finishes { queue.launch(module, "finish", nodes, [pass, sweep]) } else { Ok(()) }
        }
    }

    /// Queues the copy of one input's sums to a mailbox, or their addition from it.
    ///
    /// # Safety
    /// The module must be compiled for `split`, which must have that input.
    pub unsafe fn carry(
        &mut self,
        queue: &Queue,
        (split, module): (Split, &mut Module),
        output: Option<&Buffer>,
        (letters, input, way): (&Letters, usize, Way),
    ) -> Result<()> {
        let ((shape, mail), sweep) = (letters.launch(queue), self.argument(queue, split, output, &(0..0))?);
        let [input, unpack] = [input, (way == Way::Unpack).into()].map(|number| Argument::default().counts([number]));
        // SAFETY: the caller's promise. The kernel passes over nodes that have no sums.
        unsafe { queue.launch(module, "carry", shape, [mail, sweep, input, unpack]) }
    }
}
