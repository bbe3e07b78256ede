//! The wave's coefficients where spheres or voxels ignore the cells.

use std::sync::Arc;

use fem_core::space::{Painting, Property};
use fem_core::{CellValues, Coefficient, Space};
use rayon::prelude::*;

use super::voids::Voids;
use super::{Fluid, MOST_TERMS, Wave, memories};
use crate::Result;

/// A projected density or compressibility may fall to this share of the least that a material has. Lower values would
/// be more accurate, but make spots so fast that they shorten the time step.
const FLOOR: f64 = 0.56;

impl Wave {
    /// Lays a painting over the wave of a box, which was made for `materials`. `fluids` has one for each kind, and
    /// `None` for a void, whose face is put right for waves of `frequency`.
    pub fn painted(
        mut self,
        materials: &CellValues<u16>,
        own: &[Fluid],
        painting: &dyn Painting,
        fluids: &[Option<Fluid>],
        frequency: f64,
    ) -> Result<Self> {
        let (space, share) = (self.operator.space().clone(), self.share.clone());
        // A void's nodes are held, so what fills it matters only to the nodes beside it.
        let filler = own[usize::from(materials.values()[0])];
        let table = |property: &dyn Fn(&Fluid) -> f64| {
            fluids.iter().map(|fluid| property(&fluid.unwrap_or(filler))).collect::<Vec<f64>>()
        };
        let properties: [fn(&Fluid) -> f64; 2] = [|fluid| fluid.density, Fluid::compressibility];
        let mut tables = properties.map(|property| table(&property)).to_vec();
        let small: [fn(&Fluid) -> f64; 3] = [|fluid| fluid.loss, |fluid| fluid.delay, |fluid| fluid.nonlinearity];
        tables.extend(small.map(|term| table(&|fluid| fluid.compressibility() * term(fluid))));
        tables.extend((0..MOST_TERMS).map(|term| table(&|fluid| fluid.compressibility() * fluid.relaxations[term][1])));
        let present = |&index: &usize| tables[index].iter().any(|&value| value > 0.0);
        // Loss and nonlinearity are small terms, and must not overshoot: a negative loss would be unstable.
        let wanted =
            (0..tables.len()).filter(present).map(|i| Property { values: tables[i].clone(), averaged: i >= 2 });
        let mut projected = space.project(painting, &wanted.collect::<Vec<_>>())?.into_iter();
        let mut fields = (0..tables.len()).map(|i| present(&i).then(|| projected.next()).flatten().unwrap_or_default());
        let [mut density, mut compressibility] = [(); 2].map(|()| fields.next().unwrap_or_default());
        let mut small: Vec<Vec<f64>> = fields.collect();
        for (values, table) in [&mut density, &mut compressibility].into_iter().zip(&tables) {
            space.limit(values, FLOOR * table.iter().copied().fold(f64::INFINITY, f64::min), |values, is_low| {
                share.refresh(values);
                share.team().any(is_low)
            })?;
        }

        let (nodes, is_void) = (space.nodes(), Vec::from_iter(fluids.iter().map(Option::is_none)));
        if is_void.contains(&true) {
            let voids = Voids { space: &space, painting, is_void };
            let held = share.agreed(voids.held());
            self.spring = voids.springs(&held, frequency, |node| [density[node], compressibility[node]]);
            self.held.push(Coefficient::sparse(nodes, held.into_iter().map(|node| (node, 1.0))));
        }
        let mut per_mass = |term: usize| {
            let mut values = std::mem::take(&mut small[term]);
            values.par_iter_mut().zip(&compressibility).for_each(|(value, mass)| *value = value.max(0.0) / mass);
            if values.is_empty() { Coefficient::Constant(0.0) } else { Coefficient::nodal(values) }
        };
        [self.loss, self.delay, self.nonlinearity] = [0, 1, 2].map(&mut per_mass);
        self.memories = memories(fluids.iter().flatten(), |term| per_mass(3 + term));
        self.loss_squared = None;
        let materials = space.local_values(materials);
        // The cells keep their own values, so that a slab's faces stay sharp, and the nodes get what is left as a factor.
        for (values, property) in [&mut density, &mut compressibility].into_iter().zip(properties) {
            let plain = space
                .average(&CellValues::Uniform(1.0), &materials.map(|material| property(&own[usize::from(material)])));
            match plain {
                Coefficient::Constant(plain) => values.par_iter_mut().for_each(|value| *value = plain / *value),
                _ => values.par_iter_mut().enumerate().for_each(|(node, value)| *value = plain.at(node) / *value),
            }
        }
        let is_open = any_positive(&space, self.sponge.iter().chain(&self.walls[1].sides).collect());
        let pace = |node: usize| match density[node] * compressibility[node] {
            square if square != 1.0 && is_open(node) => square.sqrt(),
            _ => 1.0,
        };
        self.pace = Coefficient::from_fn(nodes, pace);
        self.stiffening = Coefficient::nodal(compressibility);
        // A flux is taken at the ghosts too.
        share.refresh(&mut density);
        let operator = Arc::into_inner(self.operator).expect("a new wave's operator is not shared");
        self.operator = Arc::new(operator.modulated(density, self.stiffening.clone())?);
        Ok(self)
    }
}

/// Whether any of some coefficients, each of which changes along one axis of a box at most, is positive at a node. The
/// answers are kept for each place in a row and for each row, since a look into one coefficient takes two divisions.
fn any_positive(space: &Space, rates: Vec<&Coefficient>) -> impl Fn(usize) -> bool + Sync + use<> {
    let length = space.strides().into_iter().flatten().filter(|&stride| stride > 1).min().unwrap_or(1);
    let (along, across): (Vec<_>, Vec<_>) =
        rates.into_iter().partition(|rate| matches!(rate, Coefficient::Line(line) if line.stride == 1));
    let table = |rates: Vec<&Coefficient>, count: usize, stride: usize| -> Vec<bool> {
        (0..count).into_par_iter().map(|i| rates.iter().any(|rate| rate.at(i * stride) > 0.0)).collect()
    };
    let (along, across) = (table(along, length, 1), table(across, space.nodes() / length, length));
    // Nodes are numbered in 32 bits, whose division is quicker.
    move |node| along[(node as u32 % length as u32) as usize] || across[(node as u32 / length as u32) as usize]
}
