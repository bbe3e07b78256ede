//! Pennes' equation at a node, for the rise `u` above the initial temperature.
//!
//! ```text
//! rho C u_t = div(k grad u) - w rho_b C_b (u - u_blood) + Q
//! ```

use std::sync::Arc;

use fem_core::legendre::Diffusion;
use fem_core::space::{Layout, Property};
use fem_core::{CellValues, Coefficient, Expr, Field, Operator, Pass};
use fem_mpi::Share;
use rayon::prelude::*;

use super::body::{Body, Thermal};
use super::dose::LESION;
use crate::Result;

/// The equation's operator and nodal coefficients.
pub struct Pennes {
    pub operator: Arc<Operator>,
    /// `1 / (rho C)`.
    pub warming: Coefficient,
    /// `w rho_b C_b / (rho C)`, in 1/s.
    perfusion: Coefficient,
    /// Its largest value.
    pub fastest_perfusion: f64,
}

impl Pennes {
    pub fn new(body: &Body, share: &Share) -> Result<Self> {
        let (space, acoustic) = (share.space(), &body.materials);
        // Slabs across one axis stay sharp. Whatever else a box holds comes in as factors at the nodes.
        let (materials, painted) = match (space.layout(), acoustic) {
            (Layout::General { .. }, _) => (space.local_values(acoustic), false),
            (Layout::Box { cells, .. }, &CellValues::Layers(axis, _)) => {
                let middle = |ends: &[f64]| [ends[0].midpoint(ends[1]); 3];
                let layer = |ends| acoustic.at(&body.cells.space, body.cell_at(middle(ends)));
                (
                    CellValues::Layers(axis, cells.planes(axis).windows(2).map(layer).collect()),
                    body.cells.paint.is_some(),
                )
            }
            (_, CellValues::Uniform(_)) => (acoustic.clone(), body.cells.paint.is_some()),
            _ => (CellValues::Uniform(acoustic.values()[0]), true),
        };
        let of =
            |property: fn(&Thermal) -> f64| materials.map(|material| property(&body.thermals[usize::from(material)]));
        let properties: [fn(&Thermal) -> f64; 3] = [|t| t.conductivity, |t| t.capacity, |t| t.cooling];
        let [conductivity, capacity, _] = properties.map(of);
        let operator = Operator::with_mass(space.clone(), conductivity.clone(), capacity.clone())?;
        if !painted {
            let [warming, perfusion] = [of(|t| 1.0 / t.capacity), of(|t| t.cooling / t.capacity)]
                .map(|values| space.average(&capacity, &values));
            return Ok(Self {
                operator: Arc::new(operator),
                warming,
                fastest_perfusion: share.largest(&perfusion),
                perfusion,
            });
        }
        let table = |property| Property { values: body.thermals.iter().map(property).collect(), averaged: true };
        let nodal = space.project(body, &properties.map(table))?;
        let [conductivity, capacity] =
            [conductivity, capacity].map(|own| space.average(&CellValues::Uniform(1.0), &own));
        let mut factors: Vec<f64> =
            (0..space.nodes()).into_par_iter().map(|node| nodal[0][node] / conductivity.at(node)).collect();
        // A flux is taken at the ghosts too.
        share.refresh(&mut factors);
        let per_capacity = |value: &(dyn Fn(usize) -> f64 + Sync)| {
            Coefficient::from_fn(space.nodes(), |node| value(node) / nodal[1][node])
        };
        let perfusion = per_capacity(&|node| nodal[2][node].max(0.0));
        Ok(Self {
            operator: Arc::new(operator.modulated(factors, per_capacity(&|node| capacity.at(node)))?),
            warming: per_capacity(&|_| 1.0),
            fastest_perfusion: share.largest(&perfusion),
            perfusion,
        })
    }
}

/// The equation with its fields on a device.
pub struct Heated<'p> {
    pub pennes: &'p Pennes,
    /// `Q`, while the sound is on.
    pub power: Field,
    /// In minutes.
    pub dose: Field,
    /// `u_blood`.
    pub blood: f64,
}

impl Diffusion for Heated<'_> {
    fn source<'a>(&self, pass: &'a Pass, drive: Expr<'a>) -> Expr<'a> {
        drive * pass.load(self.power) * pass.coefficient(&self.pennes.warming) + self.sink(pass) * self.blood
    }

    /// No blood flows through a lesion.
    fn sink<'a>(&self, pass: &'a Pass) -> Expr<'a> {
        let (perfusion, none) = (&self.pennes.perfusion, pass.constant(0.0));
        if perfusion.is_zero() {
            none
        } else {
            (LESION - pass.load(self.dose)).select(pass.coefficient(perfusion), none)
        }
    }
}
