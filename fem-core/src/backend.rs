//! What a device must do: hold fields, run passes and interpolate.

use std::ops::Range;
use std::sync::Arc;

use crate::forms::{Integral, Integrand};
use crate::pass::Program;
use crate::sample::Gather;
use crate::{Error, Operator, Result};

/// The floating-point type in which fields are stored and passes run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// 32 bits.
    F32,
    /// 64 bits.
    F64,
}

impl Precision {
    /// The size of a value.
    pub fn bytes(self) -> usize {
        if self == Self::F32 { 4 } else { 8 }
    }

    /// The largest finite value.
    pub fn largest(self) -> f64 {
        if self == Self::F32 { f32::MAX.into() } else { f64::MAX }
    }

    /// The gap between 1 and the next value.
    pub fn epsilon(self) -> f64 {
        if self == Self::F32 { f32::EPSILON.into() } else { f64::EPSILON }
    }
}

/// Names an array of values that a back end holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    index: usize,
    length: usize,
}

impl Field {
    /// The number of values.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(self) -> usize {
        self.length
    }
}

/// Where a caller's own buffer starts.
#[derive(Clone, Copy, Debug)]
pub enum Address {
    /// In the host's memory.
    Host(*mut u8),
    /// In a device's memory.
    Device(u64),
}

impl Address {
    pub(crate) fn number(self) -> u64 {
        match self {
            Self::Host(pointer) => pointer as u64,
            Self::Device(number) => number,
        }
    }
}

/// Names a pass that a back end has prepared.
#[derive(Clone, Copy, Debug)]
pub struct Kernel(pub usize);

/// Names an interpolation that a back end has prepared.
#[derive(Clone, Copy, Debug)]
pub struct Interpolation(pub usize);

/// What a sweep that keeps the host busy calls now and then, from any of its threads. It keeps messages moving.
pub type Poll<'a> = &'a (dyn Fn() + Sync);

/// A pass that applies the operator, or one of its stages on a [part](crate::Space::part) of a space. They follow each
/// other in this order, with the same parameters and no other pass between. On a box a pass ends with `Outer`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The whole pass.
    All,
    /// Cells that read no ghost, to sweep while the ghosts' values travel.
    Inner,
    /// Those that read one.
    Outer,
    /// The remaining cells, to sweep while the ghosts' sums travel to their owners.
    Rest,
    /// No cells: the nodes whose sums had to wait are updated.
    Finish,
}

/// Names a buffer in which the values of some nodes are sent or received.
#[derive(Clone, Copy, Debug)]
pub struct Mailbox {
    /// Its number on its back end.
    pub index: usize,
    /// Where its values lie, for as long as the back end lives. They may be used while no work on them is queued.
    pub address: usize,
}

/// What a mailbox carries.
#[derive(Clone, Copy, Debug)]
pub enum Cargo {
    /// A field's values. Unpacking replaces them.
    Values(Field),
    /// On a mesh, the sums so far of a pass that is under way, for one of its inputs. Unpacking adds to them.
    Sums(Kernel, usize),
}

/// Which way a cargo goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// Into the mailbox.
    Pack,
    /// Out of it.
    Unpack,
}

/// Somewhere to compute.
pub trait Device: Send + Sync {
    /// What to call it in a report.
    fn name(&self) -> String;

    /// How many bytes it can still allocate.
    fn free_memory(&self) -> Result<u64>;

    /// Sets an operator up on it.
    fn load(&self, operator: Arc<Operator>, precision: Precision) -> Result<Box<dyn Backend>>;
}

/// An operator on a device, with the fields and passes that use it. Work may be queued: only calls that return
/// values wait for it.
pub trait Backend: Send {
    /// The operator.
    fn operator(&self) -> &Arc<Operator>;

    /// A new field of zeros.
    fn zeros(&mut self, length: usize) -> Result<Field>;

    /// Gives a field's memory back. Using it afterwards is an error.
    fn free(&mut self, field: Field);

    /// Makes a field use the caller's memory from now on, in place of what it had.
    ///
    /// # Safety
    /// Whenever work on the field runs, the memory must be aligned and valid for its values, and as free of other uses
    /// as a slice would be. On a box, the operator must not be applied to the field: its sweep reads beyond the end.
    unsafe fn lend(&mut self, _field: Field, _address: Address) -> Result<()> {
        Err(Error::Invalid("this back end cannot work in the caller's buffers".into()))
    }

    /// Exchanges the contents of two fields of one length, without copying.
    fn swap(&mut self, a: Field, b: Field) -> Result<()>;

    /// Sets all of a field's values.
    fn write(&mut self, field: Field, values: &[f64]) -> Result<()>;

    /// All of a field's values.
    fn read(&mut self, field: Field) -> Result<Vec<f64>>;

    /// All of a field's values, rounded to single precision, which halves the host's memory.
    fn read_single(&mut self, field: Field) -> Result<Vec<f32>> {
        Ok(self.read(field)?.into_iter().map(|value| value as f32).collect())
    }

    /// Prepares a pass.
    fn compile(&mut self, program: Program) -> Result<Kernel>;

    /// Runs a pass, and returns its reductions.
    fn run(&mut self, kernel: Kernel, parameters: &[f64]) -> Result<Vec<f64>>;

    /// Prepares an interpolation.
    fn prepare(&mut self, gather: Gather) -> Result<Interpolation>;

    /// Interpolates `from` into `to`, starting at its value `offset`.
    fn interpolate(&mut self, interpolation: Interpolation, from: Field, to: Field, offset: usize) -> Result<()>;

    /// Runs a stage of a pass that applies the operator.
    fn sweep(&mut self, _kernel: Kernel, _parameters: &[f64], _reach: Reach, _poll: Poll) -> Result<()> {
        Err(no_mail())
    }

    /// Where a field's values start, if they lie in the host's memory. They move if the field is swapped or lent memory.
    fn host_address(&mut self, _field: Field) -> Option<usize> {
        None
    }

    /// A mailbox for some nodes, in the back end's precision. It lies in the device's own memory unless `on_host`.
    fn mailbox(&mut self, _nodes: &[Range<usize>], _on_host: bool) -> Result<Mailbox> {
        Err(no_mail())
    }

    /// Fills or empties a mailbox. For sums, its nodes must be shared with another part.
    fn carry(&mut self, _mailbox: Mailbox, _cargo: Cargo, _way: Way) -> Result<()> {
        Err(no_mail())
    }

    /// Prepares the integral of a form over the cells of a mesh.
    fn prepare_integral(&mut self, _integrand: Integrand) -> Result<Integral> {
        Err(no_forms())
    }

    /// Sets each of the `outputs` to an integral against every basis function. The integrand's arguments come from
    /// the `inputs`.
    fn integrate(
        &mut self,
        _integral: Integral,
        _inputs: &[Field],
        _outputs: &[Field],
        _parameters: &[f64],
    ) -> Result<()> {
        Err(no_forms())
    }

    /// Waits until everything that was prepared can run, and all queued work is done.
    fn ready(&mut self) -> Result<()> {
        Ok(())
    }

    /// A new field of zeros with a value for each node.
    fn nodal(&mut self) -> Result<Field> {
        self.zeros(self.operator().space().nodes())
    }

    /// A new field of zeros for the same points as another.
    fn like(&mut self, field: Field) -> Result<Field> {
        self.zeros(field.len())
    }

    /// Prepares a pass without parameters and runs it once.
    fn once(&mut self, program: Program) -> Result<Vec<f64>> {
        let kernel = self.compile(program)?;
        self.run(kernel, &[])
    }
}

/// A back end's storage for its fields, which checks that each is used rightly.
pub struct Fields<B>(Vec<Option<(Field, B)>>);

impl<B> Default for Fields<B> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

fn no_mail() -> Error {
    Error::Invalid("this back end cannot work on a part of a space".into())
}

fn no_forms() -> Error {
    Error::Invalid("this back end cannot integrate forms".into())
}

fn unknown() -> Error {
    Error::Invalid("a field was freed, or belongs to another back end".into())
}

impl<B> Fields<B> {
    /// Keeps a buffer of `length` values.
    pub fn insert(&mut self, length: usize, buffer: B) -> Field {
        let field = Field { index: self.0.len(), length };
        self.0.push(Some((field, buffer)));
        field
    }

    /// Drops a field's buffer.
    pub fn remove(&mut self, field: Field) {
        if self.get(field).is_ok() {
            self.0[field.index] = None;
        }
    }

    /// A field's buffer.
    pub fn get(&self, field: Field) -> Result<&B> {
        self.0.get(field.index).and_then(Option::as_ref).filter(|e| e.0 == field).map(|e| &e.1).ok_or_else(unknown)
    }

    /// A field's buffer, to change.
    pub fn get_mut(&mut self, field: Field) -> Result<&mut B> {
        self.0
            .get_mut(field.index)
            .and_then(Option::as_mut)
            .filter(|e| e.0 == field)
            .map(|e| &mut e.1)
            .ok_or_else(unknown)
    }

    /// A field's buffer, to be overwritten by `length` values.
    pub fn sized(&mut self, field: Field, length: usize) -> Result<&mut B> {
        if field.length != length {
            return Err(Error::Invalid(format!("a field of {} values cannot take {length}", field.length)));
        }
        self.get_mut(field)
    }

    /// The buffers of two different fields.
    pub fn pair(&mut self, a: Field, b: Field) -> Result<[&mut B; 2]> {
        self.get(a).and(self.get(b))?;
        match self.0.get_disjoint_mut([a.index, b.index]) {
            Ok([Some(a), Some(b)]) => Ok([&mut a.1, &mut b.1]),
            _ => Err(Error::Invalid("two different fields are needed".into())),
        }
    }

    /// Exchanges the buffers of two fields of one length.
    pub fn swap(&mut self, a: Field, b: Field) -> Result<()> {
        self.sized(a, b.length)?;
        let [a, b] = self.pair(a, b)?;
        std::mem::swap(a, b);
        Ok(())
    }
}
