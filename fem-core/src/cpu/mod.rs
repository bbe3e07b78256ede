//! The CPU back end: vector instructions chosen at run time, and the threads of the current rayon pool.

mod batch;
mod frames;
mod gather;
mod integrand;
mod lines;
mod lower;
mod mailbox;
mod memory;
mod metric;
mod patches;
mod pencil;
mod pointwise;
mod simd;
mod update;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use self::lines::BoxSweep;
use self::mailbox::Letters;
use self::memory::Aligned;
use self::patches::{FormSweep, PatchSweep};
use self::simd::{Loops, Scalar};
use self::update::{Job, RUN, Scratch, Values};
use crate::backend::{Cargo, Fields, Mailbox, Poll, Reach, Way};
use crate::forms::{Integral, Integrand};
use crate::pass::{Coefficient, Program};
use crate::sample::{Gather, check_fit};
use crate::space::Layout;
use crate::{Address, Backend, Device, Error, Field, Interpolation, Kernel, Operator, Precision, Result};

/// This machine's processor.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cpu;

impl Cpu {
    /// A pass over up to this many values stays on the calling thread, since waking others would take longer.
    pub const SERIAL: usize = 8192;
}

impl Device for Cpu {
    fn name(&self) -> String {
        let threads = rayon::current_num_threads();
        format!("cpu ({}, {threads} thread{})", simd::select::<f32>(1).0, if threads == 1 { "" } else { "s" })
    }

    fn free_memory(&self) -> Result<u64> {
        let mut system = sysinfo::System::new()
            .map_err(|error| Error::Device(format!("cannot tell how much memory is free: {error}")))?;
        system.refresh_memory();
        let allowed = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
        Ok(system.available_memory().min(allowed).min(memory::address_room()))
    }

    fn load(&self, operator: Arc<Operator>, precision: Precision) -> Result<Box<dyn Backend>> {
        Ok(match precision {
            Precision::F32 => Box::new(Engine::<f32>::new(operator)),
            Precision::F64 => Box::new(Engine::<f64>::new(operator)),
        })
    }
}

enum Sweep<T> {
    Box(Box<BoxSweep<T>>),
    Patches(Box<PatchSweep<T>>),
}

struct Engine<T> {
    operator: Arc<Operator>,
    loops: Box<dyn Loops<T>>,
    sweep: Sweep<T>,
    fields: Fields<Aligned<T>>,
    /// Each program, with the values of its coefficients.
    kernels: Vec<(Program, Vec<Values<T>>)>,
    gathers: Vec<(Gather, [usize; 2])>,
    mailboxes: Vec<Letters<T>>,
    forms: FormSweep<T>,
    spare: Mutex<Vec<Scratch<T>>>,
}

impl<T: Scalar> Engine<T> {
    fn new(operator: Arc<Operator>) -> Self {
        let loops = simd::select(operator.space().degree()).1;
        let sweep = match (operator.space().layout(), operator.box_axes()) {
            (Layout::General { mesh, dofmap }, _) => {
                Sweep::Patches(Box::new(PatchSweep::new(&operator, mesh, dofmap, loops.lanes())))
            }
            (_, axes) => Sweep::Box(Box::new(BoxSweep::new(&operator, axes.expect("a box has axes"), loops.lanes()))),
        };
        Self {
            operator,
            loops,
            sweep,
            fields: Fields::default(),
            kernels: Vec::new(),
            gathers: Vec::new(),
            mailboxes: Vec::new(),
            forms: FormSweep::default(),
            spare: Mutex::default(),
        }
    }

    fn pass(&mut self, kernel: Kernel, parameters: &[f64], reach: Reach, poll: Poll) -> Result<Vec<f64>> {
        let ((program, coefficients), mut numbers) = (&self.kernels[kernel.0], Vec::new());
        program.evaluate(parameters, |_| 0.0, &mut numbers)?;
        let fields = program.fields().into_iter().map(|field| Ok((field, self.fields.get_mut(field)?.pointer())));
        let fields: Vec<_> = fields.collect::<Result<_>>()?;
        let length = fields.first().map_or(self.operator.space().nodes(), |entry| entry.0.len());
        let instructions = lower::lower(program, &numbers);
        let job = Job { loops: &*self.loops, program, instructions, coefficients, fields, spare: &self.spare };
        match (&mut self.sweep, self.operator.space().layout()) {
            _ if program.inputs.is_empty() => {
                const TASK: usize = 64 * RUN;
                return Ok(job.tasks(length.div_ceil(TASK), 0, &|task, updater, _, _| {
                    // SAFETY: tasks have ranges of their own, and the program has no operator's results to read.
                    unsafe { updater.update(task * TASK..length.min((task + 1) * TASK), std::ptr::null(), 0) }
                }));
            }
            (Sweep::Box(sweep), _) => sweep.run(&job, reach, poll),
            (Sweep::Patches(sweep), Layout::General { dofmap, .. }) => sweep.run(&job, dofmap, reach, poll),
            _ => unreachable!("the sweep was made for this space"),
        }
        Ok(Vec::new())
    }

    /// A coefficient's values, shared with any program that has it already.
    fn values(&self, coefficient: &Coefficient) -> Values<T> {
        let mut known = self.kernels.iter().flat_map(|(program, values)| program.coefficients.iter().zip(values));
        known
            .find(|known| known.0.identity() == coefficient.identity())
            .map_or_else(|| update::convert(coefficient), |known| known.1.clone())
    }
}

impl<T: Scalar> Backend for Engine<T> {
    fn operator(&self) -> &Arc<Operator> {
        &self.operator
    }

    fn zeros(&mut self, length: usize) -> Result<Field> {
        Ok(self.fields.insert(length, Aligned::zeros(length)))
    }

    fn free(&mut self, field: Field) {
        self.fields.remove(field);
    }

    unsafe fn lend(&mut self, field: Field, address: Address) -> Result<()> {
        let Address::Host(start) = address else {
            return Err(Error::Invalid("the CPU cannot work in a device's memory".into()));
        };
        // SAFETY: the caller's promise.
        *self.fields.get_mut(field)? = unsafe { Aligned::lent(start.cast(), field.len()) };
        Ok(())
    }

    fn swap(&mut self, a: Field, b: Field) -> Result<()> {
        self.fields.swap(a, b)
    }

    fn write(&mut self, field: Field, values: &[f64]) -> Result<()> {
        self.fields.sized(field, values.len())?.par_iter_mut().zip(values).for_each(|(to, &from)| *to = T::of(from));
        Ok(())
    }

    fn read(&mut self, field: Field) -> Result<Vec<f64>> {
        Ok(self.fields.get(field)?.par_iter().map(|&value| value.into()).collect())
    }

    fn read_single(&mut self, field: Field) -> Result<Vec<f32>> {
        Ok(self.fields.get(field)?.par_iter().map(|&value| Into::<f64>::into(value) as f32).collect())
    }

    fn compile(&mut self, program: Program) -> Result<Kernel> {
        program.checked_length(self.operator.space().nodes())?;
        let values = program.coefficients.iter().map(|coefficient| self.values(coefficient)).collect();
        self.kernels.push((program, values));
        Ok(Kernel(self.kernels.len() - 1))
    }

    fn run(&mut self, kernel: Kernel, parameters: &[f64]) -> Result<Vec<f64>> {
        self.pass(kernel, parameters, Reach::All, &|| ())
    }

    fn sweep(&mut self, kernel: Kernel, parameters: &[f64], reach: Reach, poll: Poll) -> Result<()> {
        self.pass(kernel, parameters, reach, poll).map(drop)
    }

    fn host_address(&mut self, field: Field) -> Option<usize> {
        self.fields.get_mut(field).ok().map(|values| values.pointer() as usize)
    }

    fn mailbox(&mut self, nodes: &[Range<usize>], _: bool) -> Result<Mailbox> {
        let (index, mut letters) = (self.mailboxes.len(), Letters::new(nodes));
        let address = letters.values.pointer() as usize;
        self.mailboxes.push(letters);
        Ok(Mailbox { index, address })
    }

    fn carry(&mut self, mailbox: Mailbox, cargo: Cargo, way: Way) -> Result<()> {
        let letters = &mut self.mailboxes[mailbox.index];
        match (cargo, &mut self.sweep) {
            (Cargo::Values(field), _) => letters.carry(self.fields.get_mut(field)?, way),
            (Cargo::Sums(_, input), Sweep::Patches(sweep)) => letters.carry_sums(sweep, input, way),
            (Cargo::Sums(..), Sweep::Box(_)) => Err(Error::Invalid("a box keeps no sums".into())),
        }
    }

    fn prepare_integral(&mut self, integrand: Integrand) -> Result<Integral> {
        self.forms.prepare(&self.operator, self.loops.lanes(), integrand)
    }

    fn integrate(&mut self, integral: Integral, inputs: &[Field], outputs: &[Field], parameters: &[f64]) -> Result<()> {
        FormSweep::run(self, integral, inputs, outputs, parameters)
    }

    fn prepare(&mut self, gather: Gather) -> Result<Interpolation> {
        let sizes = [gather.reach(self.operator.space())?, gather.count()];
        self.gathers.push((gather, sizes));
        Ok(Interpolation(self.gathers.len() - 1))
    }

    fn interpolate(&mut self, interpolation: Interpolation, from: Field, to: Field, offset: usize) -> Result<()> {
        let (gather, sizes) = &self.gathers[interpolation.0];
        check_fit(*sizes, from, to, offset)?;
        let [from, to] = self.fields.pair(from, to)?;
        gather::interpolate(self.operator.space(), gather, from, &mut to[offset..][..sizes[1]]);
        Ok(())
    }
}
