//! Keeps a component of little energy from being lost beside the others.
//!
//! One norm judges all components, and it hardly sees a small one. So before a solve ends, each small component is
//! boosted in that norm, until its equation's terms are of about the size of the largest component's.

use super::precondition::Inverse;
use super::{System, Vector};
use crate::Result;

/// How much smaller than the largest a component may stay. Most problems then need no boost, and no further step.
const SLACK: f64 = 10.0;
/// By what factor a boost may be out of date.
const DRIFT: f64 = 2.0;

pub struct Balance {
    /// For each component, the factor that is in force.
    pub boosts: Vec<f64>,
    /// Those that the last state asks for.
    wanted: Vec<f64>,
    /// The least size that each component is taken to have, in its own units, so that one which tends to zero is not
    /// chased for ever: that at the first state, or the share `memory` of that at any later one.
    floors: Vec<f64>,
    memory: f64,
}

impl Balance {
    pub fn new(components: usize, memory: f64) -> Self {
        Self { boosts: vec![1.0; components], wanted: vec![1.0; components], floors: Vec::new(), memory }
    }

    /// Measures the components, from the Jacobian's `diagonal`, its product with the state, and the residual.
    pub fn observe(&mut self, system: &mut dyn System, inverse: &Inverse, vectors: [&Vector; 3]) -> Result<()> {
        let ([diagonal, terms, residual], components) = (vectors, 0..self.boosts.len());
        if components.len() == 1 {
            return Ok(());
        }
        let [terms, residuals] = [inverse.sizes(system, terms)?, inverse.sizes(system, residual)?];
        let share = if self.floors.is_empty() { 1.0 } else { self.memory };
        self.floors.resize(components.len(), 0.0);
        self.floors.iter_mut().zip(&terms).for_each(|(floor, term)| *floor = floor.max(share * term));
        let size = |c: usize| inverse.roots[c] * self.floors[c].max(terms[c]).max(residuals[c]);
        let mut sizes: Vec<f64> = components.clone().map(size).collect();
        let least = sizes.iter().copied().fold(0.0, f64::max) / SLACK;
        // A component inherits the errors of larger ones that drive it, so it is no smaller than their terms.
        let mut rest: Vec<usize> = components.filter(|&c| sizes[c] > 0.0).collect();
        while rest.iter().any(|&c| sizes[c] < least) {
            rest.sort_by(|&a, &b| sizes[a].total_cmp(&sizes[b]));
            let Some(driver) = rest.pop().filter(|_| !rest.is_empty()) else { break };
            let (size, gains) = (sizes[driver], gains(system, inverse, diagonal, driver)?);
            rest.iter().for_each(|&c| sizes[c] = sizes[c].max(gains[c] * size));
        }
        self.wanted = sizes.iter().map(|&size| if size > 0.0 { (least / size).max(1.0) } else { 1.0 }).collect();
        Ok(())
    }

    /// Brings the boosts up to date if any has drifted, and then returns the most by which a norm can have grown.
    pub fn update(&mut self) -> Option<f64> {
        let ratios = || self.wanted.iter().zip(&self.boosts).map(|(new, old)| new / old);
        let growth = ratios().any(|ratio| ratio.max(1.0 / ratio) > DRIFT).then(|| ratios().fold(0.0, f64::max))?;
        self.boosts.clone_from(&self.wanted);
        Some(growth)
    }
}

/// The size of the terms that noise of size 1 in the component `driver` makes in each equation.
fn gains(system: &mut dyn System, inverse: &Inverse, diagonal: &Vector, driver: usize) -> Result<Vec<f64>> {
    // `Inverse::sizes` takes the first.
    let ([_, alone, product], noise) = (system.work().vectors("krylov")?, system.work().noise(0)?);
    let factors: Vec<f64> = (0..alone.0.len()).map(|c| f64::from(c == driver)).collect();
    system.work().apart("pick", [&noise, &alone], &factors, &|c, node, [noise, to]| {
        node.pass.store(to, node.pass.parameter(c) * node.masked(noise));
    })?;
    system.work().multiply(diagonal, &alone, &product)?;
    let own = inverse.roots[driver] * inverse.sizes(system, &product)?[driver];
    system.apply(&alone, &product)?;
    Ok(inverse.sizes(system, &product)?.iter().zip(&inverse.roots).map(|(size, root)| root * size / own).collect())
}
