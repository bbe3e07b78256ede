//! Makes any back end on a part of a space act for the whole.

use std::collections::HashMap;
use std::sync::Arc;

use fem_core::backend::{Cargo, Poll, Reach};
use fem_core::pass::Op;
use fem_core::sample::Gather;
use fem_core::space::Layout;
use fem_core::{Backend, Coefficient, Field, Interpolation, Kernel, Operator, Precision, Program, Reduction, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Share;
use crate::post::Post;

/// What a pass does that other ranks have to know of.
#[derive(Clone)]
struct Effects {
    inputs: Vec<Field>,
    stores: Vec<Field>,
    reductions: Vec<Reduction>,
}

/// A pass leaves no right values at the ghosts. So a field's ghosts are stale from when it is stored to, until the operator
/// or anything else that reads neighbours needs them.
pub struct Shared {
    share: Arc<Share>,
    inner: Box<dyn Backend>,
    post: Post,
    /// For each nodal field, whether its ghosts are stale.
    stale: HashMap<Field, bool>,
    effects: HashMap<usize, Effects>,
    /// It is 1 at the nodes that this rank owns.
    owned: Coefficient,
}

impl Shared {
    pub fn new(share: Arc<Share>, mut inner: Box<dyn Backend>, precision: Precision) -> Result<Self> {
        let mut is_owned = vec![true; share.space().nodes()];
        share.space().ghosts().iter().for_each(|run| is_owned[run.indices()].fill(false));
        let owned = Coefficient::from_fn(is_owned.len(), |node| is_owned[node].into());
        let post = Post::new(share.clone(), &mut *inner, precision)?;
        Ok(Self { share, inner, post, stale: HashMap::new(), effects: HashMap::new(), owned })
    }

    fn mark(&mut self, field: Field, stale: bool) {
        self.stale.entry(field).and_modify(|entry| *entry = stale);
    }

    /// Fetches the stale ghosts of some fields, and calls `meanwhile` while they travel.
    fn refresh(&mut self, fields: &[Field], meanwhile: impl FnMut(&mut dyn Backend, Poll) -> Result<()>) -> Result<()> {
        let is_stale = |field: &&Field| self.stale.get(field) == Some(&true);
        let cargoes = Vec::from_iter(fields.iter().filter(is_stale).copied().map(Cargo::Values));
        fields.iter().for_each(|&field| self.mark(field, false));
        self.post.exchange(&mut *self.inner, &cargoes, meanwhile)
    }

    /// Runs a pass that applies the operator.
    fn apply(&mut self, kernel: Kernel, parameters: &[f64], inputs: &[Field]) -> Result<()> {
        self.refresh(inputs, |inner, poll| inner.sweep(kernel, parameters, Reach::Inner, poll))?;
        self.inner.sweep(kernel, parameters, Reach::Outer, &|| ())?;
        if let Layout::General { .. } = self.share.space().layout() {
            let sums = Vec::from_iter((0..inputs.len()).map(|input| Cargo::Sums(kernel, input)));
            let rest = |inner: &mut dyn Backend, poll: Poll| inner.sweep(kernel, parameters, Reach::Rest, poll);
            self.post.exchange(&mut *self.inner, &sums, rest)?;
            self.inner.sweep(kernel, parameters, Reach::Finish, &|| ())?;
        }
        Ok(())
    }

    /// A field's values as they were read, with those of all of its ghosts.
    fn whole<T: Copy + Serialize + DeserializeOwned>(&self, field: Field, mut values: Vec<T>) -> Vec<T> {
        if self.stale.contains_key(&field) {
            self.share.refresh(&mut values);
        }
        values
    }

    /// Makes a program's reductions leave the ghosts out.
    fn mask(&self, program: &mut Program) {
        let (owned, zero) = (program.ops.len(), program.ops.len() + 1);
        program.ops.push(match &self.owned {
            Coefficient::Constant(value) => Op::Constant(value.to_bits()),
            mask => {
                program.coefficients.push(mask.clone());
                Op::Coefficient(program.coefficients.len() - 1)
            }
        });
        program.ops.push(Op::Constant(0));
        for (_, step) in &mut program.reductions {
            program.ops.push(Op::Select(owned, *step, zero));
            *step = program.ops.len() - 1;
        }
    }
}

impl Backend for Shared {
    fn operator(&self) -> &Arc<Operator> {
        self.inner.operator()
    }

    fn zeros(&mut self, length: usize) -> Result<Field> {
        self.inner.zeros(length)
    }

    fn nodal(&mut self) -> Result<Field> {
        self.inner.nodal().inspect(|&field| _ = self.stale.insert(field, false))
    }

    fn like(&mut self, field: Field) -> Result<Field> {
        if self.stale.contains_key(&field) { self.nodal() } else { self.zeros(field.len()) }
    }

    fn free(&mut self, field: Field) {
        self.stale.remove(&field);
        self.inner.free(field);
    }

    fn swap(&mut self, a: Field, b: Field) -> Result<()> {
        let [first, second] = [a, b].map(|field| self.stale.get(&field) != Some(&false));
        self.mark(a, second);
        self.mark(b, first);
        self.inner.swap(a, b)
    }

    fn write(&mut self, field: Field, values: &[f64]) -> Result<()> {
        self.mark(field, true);
        self.inner.write(field, values)
    }

    fn read(&mut self, field: Field) -> Result<Vec<f64>> {
        self.inner.read(field).map(|values| self.whole(field, values))
    }

    fn read_single(&mut self, field: Field) -> Result<Vec<f32>> {
        self.inner.read_single(field).map(|values| self.whole(field, values))
    }

    fn compile(&mut self, mut program: Program) -> Result<Kernel> {
        let effects = Effects {
            inputs: program.inputs.clone(),
            stores: program.stores.iter().map(|store| store.0).collect(),
            reductions: program.reductions.iter().map(|reduction| reduction.0).collect(),
        };
        if !effects.reductions.is_empty() && program.fields().iter().all(|field| self.stale.contains_key(field)) {
            self.mask(&mut program);
        }
        self.inner.compile(program).inspect(|kernel| _ = self.effects.insert(kernel.0, effects))
    }

    fn run(&mut self, kernel: Kernel, parameters: &[f64]) -> Result<Vec<f64>> {
        let Effects { inputs, stores, reductions } = self.effects[&kernel.0].clone();
        let results = if inputs.is_empty() {
            self.inner.run(kernel, parameters)?
        } else {
            self.apply(kernel, parameters, &inputs).map(|()| Vec::new())?
        };
        stores.into_iter().for_each(|field| self.mark(field, true));
        let shares = if reductions.is_empty() { Vec::new() } else { self.share.team().all(results) };
        let total = |(r, how): (usize, Reduction)| shares.iter().fold(0.0, |all, share| how.combine(all, share[r]));
        Ok(reductions.into_iter().enumerate().map(total).collect())
    }

    fn prepare(&mut self, gather: Gather) -> Result<Interpolation> {
        self.inner.prepare(gather)
    }

    fn interpolate(&mut self, interpolation: Interpolation, from: Field, to: Field, offset: usize) -> Result<()> {
        self.refresh(&[from], |_, _| Ok(()))?;
        self.inner.interpolate(interpolation, from, to, offset)
    }

    fn ready(&mut self) -> Result<()> {
        self.inner.ready()
    }
}
