//! Components to which any constant may be added, because all their walls have fluxes.
//!
//! Their equations add up to the same number at every state: the balance of sources and fluxes. Quadrature and rounding
//! keep that from zero, so that strictly there is no solution. It is taken off the residual, and the Jacobian gets a term
//! of rank one that resists constants. Both are spread over the nodes as the diagonal is.

use super::{System, Vector, Workspace};
use crate::{Error, Reduction, Result};

/// By what share of their sizes the sources and fluxes may miss each other.
const IMBALANCE: f64 = 1e-3;

/// A system that is regular, although some components of the `inner` one float.
pub struct Levelled<'s> {
    inner: &'s mut dyn System,
    /// The magnitudes of the first diagonal.
    spread: Vector,
    /// One over the sum of each component's `spread` if it floats, and otherwise zero.
    shares: Vec<f64>,
}

impl<'s> Levelled<'s> {
    pub fn new(inner: &'s mut dyn System, state: &Vector, floats: &[bool]) -> Result<Self> {
        let ([spread], [kept, sources]) = (inner.work().vectors("spread")?, inner.work().vectors("krylov")?);
        // At zero the residual is the sources and fluxes alone.
        inner.work().combine([(1.0, state)], &kept)?;
        inner.work().clear(state)?;
        inner.state_changed();
        inner.residual(&sources)?;
        inner.work().combine([(1.0, &kept)], state)?;
        inner.state_changed();
        inner.diagonal(&spread)?;
        let sums = inner.work().apart("balance", [&sources, &spread], &[], &|_, node, [sources, spread]| {
            let (source, size) = (node.pass.load(sources), node.pass.load(spread).abs());
            node.pass.store(spread, size);
            [source, source.abs(), size].into_iter().for_each(|value| node.pass.reduce(Reduction::Sum, value));
        })?;
        let share = |(c, (&[net, gross, size], &floats)): (usize, (&[f64; 3], &bool))| match net.abs() / gross {
            miss if floats && miss > IMBALANCE => Err(Error::Unconverged(format!(
                "nothing fixes the level of component {c}, and its sources and fluxes miss each other by {:.2}% of \
                 their size: balance them, or give it a Dirichlet or Robin condition",
                100.0 * miss
            ))),
            _ => Ok(if floats && gross.is_finite() && size.is_normal() { size.recip() } else { 0.0 }),
        };
        let shares = sums.as_chunks().0.iter().zip(floats).enumerate().map(share).collect::<Result<_>>()?;
        Ok(Self { inner, spread, shares })
    }

    /// Adds to each component of `to` its `spread`, scaled to the given sum.
    fn add(&mut self, sums: impl Iterator<Item = f64>, to: &Vector) -> Result<()> {
        let factors: Vec<f64> = sums.zip(&self.shares).map(|(sum, share)| sum * share).collect();
        let added = self.inner.work().apart("spread", [&self.spread, to], &factors, &|c, node, [spread, to]| {
            node.pass.store(to, node.pass.load(to) + node.pass.parameter(c) * node.pass.load(spread));
        });
        added.map(drop)
    }
}

impl System for Levelled<'_> {
    fn work(&mut self) -> &mut Workspace {
        self.inner.work()
    }

    fn is_linear(&self) -> bool {
        self.inner.is_linear()
    }

    fn state_changed(&mut self) {
        self.inner.state_changed();
    }

    fn residual(&mut self, to: &Vector) -> Result<()> {
        self.inner.residual(to)?;
        let sums = self.inner.work().apart("sum", [to], &[], &|_, node, [field]| {
            node.pass.reduce(Reduction::Sum, node.pass.load(field));
        })?;
        self.add(sums.into_iter().map(|sum| -sum), to)
    }

    fn apply(&mut self, from: &Vector, to: &Vector) -> Result<()> {
        self.inner.apply(from, to)?;
        let sums = self.inner.work().dots(&self.spread, from)?;
        self.add(sums.into_iter(), to)
    }

    fn diagonal(&mut self, to: &Vector) -> Result<()> {
        self.inner.diagonal(to)
    }
}
