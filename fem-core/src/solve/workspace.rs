//! The solvers' vectors and passes. Each is made when it is first needed, and kept for the next solve.

use std::array::from_fn;
use std::collections::HashMap;
use std::sync::Arc;

use crate::pass::{Coefficient, Expr, Pass, Program, Reduction};
use crate::{Backend, Field, Kernel, Precision, Result};

/// Names a nodal field for each component, on a solver's device. A clone names the same fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Vector(pub(crate) Arc<[Field]>);

/// One component at a node.
pub(crate) struct Node<'a> {
    pub pass: &'a Pass,
    /// 1 for an unknown, and 0 where the value is prescribed.
    pub free: Expr<'a>,
    /// The prescribed value, and 0 for an unknown.
    pub fixed: Expr<'a>,
}

impl<'a> Node<'a> {
    /// A field's value at an unknown, and 0 elsewhere.
    pub fn masked(&self, field: Field) -> Expr<'a> {
        self.free.select(self.pass.load(field), self.pass.constant(0.0))
    }
}

pub(crate) struct Workspace {
    pub backend: Box<dyn Backend>,
    pub epsilon: f64,
    /// For each component, whether it has prescribed values.
    pub held: Vec<bool>,
    /// For each component, [`Node::free`] and [`Node::fixed`].
    constraints: Vec<[Coefficient; 2]>,
    vectors: Vec<Vector>,
    named: HashMap<(&'static str, usize), Vector>,
    kernels: HashMap<(&'static str, Vec<Field>), Kernel>,
}

impl Workspace {
    pub fn new(backend: Box<dyn Backend>, precision: Precision, constraints: Vec<[Coefficient; 2]>) -> Self {
        let (vectors, named, kernels) = Default::default();
        let held = constraints.iter().map(|[free, _]| free.values().contains(&0.0)).collect();
        Self { backend, epsilon: precision.epsilon(), held, constraints, vectors, named, kernels }
    }

    /// A new vector.
    pub fn zeros(&mut self) -> Result<Vector> {
        let vector = Vector(self.constraints.iter().map(|_| self.backend.nodal()).collect::<Result<_>>()?);
        self.vectors.push(vector.clone());
        Ok(vector)
    }

    pub fn owns(&self, vector: &Vector) -> bool {
        self.vectors.iter().any(|own| Arc::ptr_eq(&own.0, &vector.0))
    }

    /// The vector with a name and an index, as it was last left.
    pub fn indexed(&mut self, name: &'static str, index: usize) -> Result<Vector> {
        if !self.named.contains_key(&(name, index)) {
            let vector = self.zeros()?;
            self.named.insert((name, index), vector);
        }
        Ok(self.named[&(name, index)].clone())
    }

    /// The first `K` vectors with a name.
    pub fn vectors<const K: usize>(&mut self, name: &'static str) -> Result<[Vector; K]> {
        (0..K).try_for_each(|index| self.indexed(name, index).map(drop))?;
        Ok(from_fn(|index| self.named[&(name, index)].clone()))
    }

    /// The vector of noise with an index, which is the same on every device.
    pub fn noise(&mut self, index: usize) -> Result<Vector> {
        let (known, noise) = (self.named.contains_key(&("noise", index)), self.indexed("noise", index)?);
        let mut random = fastrand::Rng::with_seed(index as u64);
        for &field in noise.0.iter().filter(|_| !known) {
            self.backend.write(field, &(0..field.len()).map(|_| random.f64() - 0.5).collect::<Vec<_>>())?;
        }
        Ok(noise)
    }

    /// Runs the pass that `write` records. Its `name` and `fields` must tell it from all others.
    pub fn run(
        &mut self,
        name: &'static str,
        fields: &[Field],
        numbers: &[f64],
        write: &dyn Fn(&Pass),
    ) -> Result<Vec<f64>> {
        let key = (name, fields.to_vec());
        let kernel = match self.kernels.get(&key) {
            Some(&kernel) => kernel,
            None => *self.kernels.entry(key).or_insert(self.backend.compile(Program::trace(write))?),
        };
        self.backend.run(kernel, numbers)
    }

    /// Runs a pass that does the same for each component of some vectors, and returns the reductions of each in turn.
    pub fn apart<const K: usize>(
        &mut self,
        name: &'static str,
        vectors: [&Vector; K],
        numbers: &[f64],
        write: &dyn Fn(usize, Node, [Field; K]),
    ) -> Result<Vec<f64>> {
        let constraints = self.constraints.clone();
        self.run(name, &vectors.map(|vector| vector.0[0]), numbers, &|pass| {
            for (c, [free, fixed]) in constraints.iter().enumerate() {
                let node = Node { pass, free: pass.coefficient(free), fixed: pass.coefficient(fixed) };
                write(c, node, vectors.map(|vector| vector.0[c]));
            }
        })
    }

    /// The same for a pass with one reduction at most, whose results for the components are added.
    pub fn each<const K: usize>(
        &mut self,
        name: &'static str,
        vectors: [&Vector; K],
        numbers: &[f64],
        write: &dyn Fn(Node, [Field; K]),
    ) -> Result<f64> {
        Ok(self.apart(name, vectors, numbers, &|_, node, fields| write(node, fields))?.iter().sum())
    }

    /// `a . b` for each component.
    pub fn dots(&mut self, a: &Vector, b: &Vector) -> Result<Vec<f64>> {
        self.apart("dot", [a, b], &[], &|_, Node { pass, .. }, [a, b]| {
            pass.reduce(Reduction::Sum, pass.load(a) * pass.load(b))
        })
    }

    /// `a . b`.
    pub fn dot(&mut self, a: &Vector, b: &Vector) -> Result<f64> {
        Ok(self.dots(a, b)?.iter().sum())
    }

    /// Sets `to` to a sum of multiples of vectors, at all nodes. It may be one of them.
    pub fn combine<'v>(&mut self, terms: impl IntoIterator<Item = (f64, &'v Vector)>, to: &Vector) -> Result<()> {
        let (factors, vectors): (Vec<f64>, Vec<&Vector>) = terms.into_iter().unzip();
        let key: Vec<Field> = vectors.iter().chain([&to]).map(|vector| vector.0[0]).collect();
        let write = |pass: &Pass| {
            for (c, &field) in to.0.iter().enumerate() {
                let terms = vectors.iter().enumerate().map(|(i, vector)| pass.parameter(i) * pass.load(vector.0[c]));
                pass.store(field, terms.fold(pass.constant(0.0), |sum, term| sum + term));
            }
        };
        self.run("combination", &key, &factors, &write).map(drop)
    }

    /// Sets `to` to the product of `a` and `b` at the unknowns, and to zero elsewhere.
    pub fn multiply(&mut self, a: &Vector, b: &Vector, to: &Vector) -> Result<()> {
        let write = |node: Node, [a, b, to]: [Field; 3]| node.pass.store(to, node.pass.load(a) * node.masked(b));
        self.each("multiply", [a, b, to], &[], &write).map(drop)
    }

    /// Sets `to` to a multiple of `from` at the unknowns, and to zero elsewhere. They may be the same.
    pub fn scale(&mut self, factor: f64, from: &Vector, to: &Vector) -> Result<()> {
        let write =
            |node: Node, [from, to]: [Field; 2]| node.pass.store(to, node.pass.parameter(0) * node.masked(from));
        self.each("scale", [from, to], &[factor], &write).map(drop)
    }

    pub fn clear(&mut self, vector: &Vector) -> Result<()> {
        self.each("clear", [vector], &[], &|Node { pass, .. }, [field]| pass.store(field, pass.constant(0.0))).map(drop)
    }

    /// Each component's norm over the unknowns, which is not finite if any value is not. The values are scaled first,
    /// because single precision may not hold their squares.
    pub fn norms(&mut self, vector: &Vector) -> Result<Vec<f64>> {
        let largest = |_, node: Node, [field]: [Field; 1]| node.pass.reduce(Reduction::Largest, node.masked(field));
        let sizes = self.apart("size", [vector], &[], &largest)?;
        if !sizes.iter().all(|size| size.is_finite()) {
            return Ok(sizes);
        }
        let factors: Vec<f64> = sizes.iter().map(|size| size.recip().min(f32::MAX.into())).collect();
        let sums = self.apart("norm", [vector], &factors, &|c, node, [field]| {
            // Without the magnitude, a back end might square the factor on its own.
            node.pass.reduce(Reduction::Sum, (node.pass.parameter(c) * node.masked(field)).abs().powi(2));
        })?;
        // Near the largest number the factor is flushed to zero.
        Ok((0..sizes.len()).map(|c| (sums[c].sqrt() / factors[c]).max(sizes[c])).collect())
    }

    /// The norm of all components together.
    pub fn norm(&mut self, vector: &Vector) -> Result<f64> {
        Ok(self.norms(vector)?.into_iter().fold(0.0, f64::hypot))
    }
}
