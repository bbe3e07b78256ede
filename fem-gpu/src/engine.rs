//! The back end: fields, passes and interpolations on one stream.

use std::ops::Range;
use std::sync::Arc;

use fem_core::backend::{Cargo, Fields, Mailbox, Poll, Reach, Way};
use fem_core::forms::{Integral, Integrand};
use fem_core::sample::{Gather, check_fit};
use fem_core::space::Layout;
use fem_core::{Address, Backend, Error, Field, Interpolation, Kernel, Operator, Precision, Program, Result, Space};

use crate::cells::{CellSweep, Split};
use crate::coefficients::Coefficients;
use crate::driver::{Argument, Buffer, Module, Queue, Shape};
use crate::forms::FormSweep;
use crate::gather::{self, Prepared};
use crate::mailbox::Letters;
use crate::source;
use crate::tiles::{BoxSweep, Tile};

/// The threads in a block of a pass without the operator.
const THREADS: usize = 256;

/// Which kernel runs a program, and with which sizes.
#[derive(Clone, Copy)]
pub enum Design {
    Pointwise,
    Box(Tile),
    General(Split),
}

impl Design {
    pub fn new(operator: &Operator, precision: Precision, program: &Program, shared_limit: usize) -> Self {
        let (space, modulated) = (operator.space(), operator.modulation().is_some());
        match (program.inputs.len(), space.layout()) {
            (0, _) => Self::Pointwise,
            (_, Layout::Box { .. }) => {
                Self::Box(Tile::new(space.degree(), precision, shape(space)[0], modulated, shared_limit))
            }
            (_, Layout::General { mesh, .. }) => {
                Self::General(Split::new(space.degree(), precision, program, mesh.order(), shared_limit))
            }
        }
    }

    pub fn source(self, space: &Space, precision: Precision, program: &Program) -> String {
        let kernel = match self {
            Self::Pointwise => source::defines(&[("THREADS", THREADS)]) + include_str!("../kernels/pointwise.cu"),
            Self::Box(tile) => tile.source(),
            Self::General(split) => split.source(),
        };
        source::preamble(space, precision) + &source::pass(program, shape(space)) + &kernel
    }
}

/// For a box, the numbers of nodes along its axes in their order in memory.
fn shape(space: &Space) -> [usize; 3] {
    match space.layout() {
        Layout::Box { cells, axes } => axes.map(|d| cells.shape()[d] * space.degree() + 1),
        Layout::General { .. } => [1; 3],
    }
}

enum Sweep {
    Box(BoxSweep),
    Cells(CellSweep),
}

struct Compiled {
    program: Program,
    fields: Vec<Field>,
    /// The addresses of the coefficients' values and tables.
    coefficients: Vec<u64>,
    numbers: Vec<usize>,
    module: Module,
    design: Design,
}

pub struct Engine {
    queue: Queue,
    operator: Arc<Operator>,
    sweep: Sweep,
    fields: Fields<Buffer>,
    coefficients: Coefficients,
    kernels: Vec<Compiled>,
    gather: Module,
    gathers: Vec<Prepared>,
    mailboxes: Vec<Letters>,
    forms: FormSweep,
    /// For the blocks' shares of reductions.
    partial: Buffer,
    values: Vec<f64>,
}

impl Engine {
    pub fn new(queue: Queue, operator: Arc<Operator>) -> Result<Self> {
        let gather = queue.module(source::preamble(operator.space(), queue.precision) + gather::SOURCE);
        let sweep = match (operator.space().layout(), operator.box_axes()) {
            (Layout::General { mesh, dofmap }, _) => Sweep::Cells(CellSweep::new(&queue, &operator, mesh, dofmap)?),
            (_, axes) => Sweep::Box(BoxSweep::new(
                &queue,
                &axes.expect("a box has axes"),
                operator.modulation().unwrap_or_default(),
            )?),
        };
        let (fields, coefficients, partial) = (Fields::default(), Coefficients::default(), queue.zeros(0)?);
        Ok(Self {
            queue,
            operator,
            sweep,
            fields,
            coefficients,
            kernels: Vec::new(),
            gather,
            gathers: Vec::new(),
            mailboxes: Vec::new(),
            forms: FormSweep::default(),
            partial,
            values: Vec::new(),
        })
    }

    fn pass(&mut self, kernel: Kernel, parameters: &[f64], reach: Reach) -> Result<Vec<f64>> {
        let (queue, compiled) = (&self.queue, &mut self.kernels[kernel.0]);
        compiled.program.evaluate(parameters, |_| 0.0, &mut self.values)?;
        let mut pass = Argument::default();
        for &field in &compiled.fields {
            pass = pass.pointers([queue.address(self.fields.get(field)?)]);
        }
        let placeholder = (compiled.fields.is_empty() && compiled.coefficients.is_empty()).then_some(0);
        let pass = pass.pointers(compiled.coefficients.iter().copied().chain(placeholder));
        let pass = pass.reals(queue.precision, compiled.numbers.iter().map(|&step| self.values[step]));
        match (compiled.design, &mut self.sweep, self.operator.space().layout()) {
            (Design::Box(tile), Sweep::Box(sweep), _) => {
                let (shape, argument) = sweep.next_launch(queue, tile, reach);
                // SAFETY: the program was checked against the space from which the sweep was made.
                unsafe { queue.launch(&mut compiled.module, "run", shape, [pass, argument])? };
            }
            (Design::General(split), Sweep::Cells(sweep), Layout::General { dofmap, .. }) => {
                let output = compiled.program.only_applies().map(|field| self.fields.get_mut(field)).transpose()?;
                // SAFETY: as for a box.
                unsafe { sweep.run((queue, dofmap), (split, &mut compiled.module), pass, output, reach)? };
            }
            _ => return self.run_pointwise(kernel, pass),
        }
        Ok(Vec::new())
    }

    /// The address of a mesh's dofmap, or zero on a box.
    fn blocks(&self) -> u64 {
        if let Sweep::Cells(sweep) = &self.sweep { self.queue.address(&sweep.blocks) } else { 0 }
    }

    fn run_pointwise(&mut self, kernel: Kernel, pass: Argument) -> Result<Vec<f64>> {
        let (queue, Compiled { program, fields, module, .. }) = (&self.queue, &mut self.kernels[kernel.0]);
        let (length, count) =
            (fields.first().map_or(self.operator.space().nodes(), |field| field.len()), program.reductions.len());
        let blocks = length.div_ceil(4 * THREADS).min(8 * queue.processors);
        if self.partial.len() < 8 * blocks * count {
            self.partial = queue.zeros(8 * blocks * count)?;
        }
        let [nx, ny, _] = shape(self.operator.space());
        let sweep = Argument::default().pointers([queue.address(&self.partial)]).counts([length, nx, ny]);
        // SAFETY: the program's fields have that length, and `partial` has room for each block.
        unsafe {
            queue.launch(module, "run", Shape { blocks: [blocks, 1], threads: THREADS, shared: 0 }, [pass, sweep])?
        };
        let parts = queue.read_reals(&self.partial, blocks * count, Precision::F64)?;
        let reductions = program.reductions.iter().enumerate();
        Ok(reductions
            .map(|(r, (how, _))| parts.chunks(count).fold(0.0, |all, part| how.combine(all, part[r])))
            .collect())
    }
}

impl Backend for Engine {
    fn operator(&self) -> &Arc<Operator> {
        &self.operator
    }

    fn zeros(&mut self, length: usize) -> Result<Field> {
        Ok(self.fields.insert(length, self.queue.zeros(length * self.queue.precision.bytes())?))
    }

    fn free(&mut self, field: Field) {
        self.fields.remove(field);
    }

    unsafe fn lend(&mut self, field: Field, address: Address) -> Result<()> {
        let Address::Device(start) = address else {
            return Err(Error::Invalid("a GPU cannot work in the host's memory".into()));
        };
        // SAFETY: the caller's promise.
        *self.fields.get_mut(field)? = unsafe { self.queue.lent(start, field.len()) };
        Ok(())
    }

    fn swap(&mut self, a: Field, b: Field) -> Result<()> {
        self.fields.swap(a, b)
    }

    fn write(&mut self, field: Field, values: &[f64]) -> Result<()> {
        self.queue.write_reals(self.fields.sized(field, values.len())?, 0, values)
    }

    fn read(&mut self, field: Field) -> Result<Vec<f64>> {
        self.queue.read_reals(self.fields.get(field)?, field.len(), self.queue.precision)
    }

    fn read_single(&mut self, field: Field) -> Result<Vec<f32>> {
        self.queue.read_as(self.fields.get(field)?, field.len(), self.queue.precision, |x| x as f32)
    }

    fn compile(&mut self, program: Program) -> Result<Kernel> {
        let (space, precision) = (self.operator.space().clone(), self.queue.precision);
        program.checked_length(space.nodes())?;
        let design = Design::new(&self.operator, precision, &program, self.queue.shared_limit);
        let module = self.queue.module(design.source(&space, precision, &program));
        let coefficients = self.coefficients.addresses(&self.queue, &program)?;
        let (fields, numbers) = (program.fields(), source::numbers(&program));
        self.kernels.push(Compiled { program, fields, coefficients, numbers, module, design });
        Ok(Kernel(self.kernels.len() - 1))
    }

    fn run(&mut self, kernel: Kernel, parameters: &[f64]) -> Result<Vec<f64>> {
        self.pass(kernel, parameters, Reach::All)
    }

    fn sweep(&mut self, kernel: Kernel, parameters: &[f64], reach: Reach, _: Poll) -> Result<()> {
        self.pass(kernel, parameters, reach).map(drop)
    }

    fn mailbox(&mut self, nodes: &[Range<usize>], on_host: bool) -> Result<Mailbox> {
        let (index, letters) = (self.mailboxes.len(), Letters::new(&self.queue, nodes, on_host)?);
        let address = letters.address as usize;
        self.mailboxes.push(letters);
        Ok(Mailbox { index, address })
    }

    fn carry(&mut self, mailbox: Mailbox, cargo: Cargo, way: Way) -> Result<()> {
        let (queue, letters) = (&self.queue, &self.mailboxes[mailbox.index]);
        match (cargo, &mut self.sweep) {
            (Cargo::Values(field), _) if field.len() >= letters.reach => {
                let ((shape, mail), name) = (letters.launch(queue), if way == Way::Pack { "pack" } else { "unpack" });
                let field = Argument::default().pointers([queue.address(self.fields.get(field)?)]);
                // SAFETY: the field has the nodes, and the mailbox has room for them.
                unsafe { queue.launch(&mut self.gather, name, shape, [mail, field]) }
            }
            (Cargo::Sums(kernel, input), Sweep::Cells(sweep))
                if let Compiled { program, module, design: Design::General(split), .. } =
                    &mut self.kernels[kernel.0]
                    && input < program.inputs.len() =>
            {
                let output = program.only_applies().map(|field| self.fields.get(field)).transpose()?;
                // SAFETY: the module and the split are this program's.
                unsafe { sweep.carry(queue, (*split, module), output, (letters, input, way)) }
            }
            _ => Err(Error::Invalid("a cargo lacks the nodes of a mailbox".into())),
        }
    }

    fn prepare_integral(&mut self, integrand: Integrand) -> Result<Integral> {
        self.forms.prepare(&self.queue, self.operator.space(), integrand)
    }

    fn integrate(&mut self, integral: Integral, inputs: &[Field], outputs: &[Field], parameters: &[f64]) -> Result<()> {
        let place = (&self.queue, &**self.operator.space(), self.blocks());
        self.forms.run(place, &mut self.fields, integral, [inputs, outputs], parameters)
    }

    fn ready(&mut self) -> Result<()> {
        self.kernels
            .iter_mut()
            .map(|kernel| &mut kernel.module)
            .chain([&mut self.gather])
            .chain(self.forms.modules())
            .try_for_each(|module| module.load().map(drop))?;
        self.queue.wait()
    }

    fn prepare(&mut self, gather: Gather) -> Result<Interpolation> {
        self.gathers.push(Prepared::new(&self.queue, self.operator.space(), self.blocks(), &gather)?);
        Ok(Interpolation(self.gathers.len() - 1))
    }

    fn interpolate(&mut self, interpolation: Interpolation, from: Field, to: Field, offset: usize) -> Result<()> {
        let (queue, prepared) = (&self.queue, &self.gathers[interpolation.0]);
        check_fit(prepared.sizes, from, to, offset)?;
        let [from, to] = self.fields.pair(from, to)?.map(|buffer| queue.address(buffer));
        let [from, to] = [from, to + (offset * queue.precision.bytes()) as u64]
            .map(|address| Argument::default().pointers([address]));
        // SAFETY: both fields were just found to be long enough.
        unsafe {
            queue.launch(&mut self.gather, prepared.kernel, prepared.shape, [from, to, prepared.argument.clone()])
        }
    }
}
