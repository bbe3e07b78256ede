//! A problem on a device, as its user sees it.

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;

use super::equations::{Boundary, Equations};
use super::problem::{Entries, check};
use super::{Form, Integrand, Problem, Values, analysis};
use crate::borrowed::check_range;
use crate::pass::{Coefficient, Function, Local};
use crate::solve::{Levelled, Report, Settings, System, Vector, Workspace, newton};
use crate::space::Layout;
use crate::{CellValues, Device, Error, Field, Operator, Precision, Result, Space};

/// A [`Problem`] on a device, where its state and all other vectors stay.
pub struct Solver {
    equations: Equations,
    numbering: Numbering,
    precision: Precision,
    /// The index of each coefficient, and the field that holds it unless it is uniform.
    coefficients: Vec<(usize, Held)>,
}

#[derive(Clone, Copy)]
enum Held {
    Parameter,
    Cells(Field),
    Nodes(Field),
}

/// The caller's space, and the one on the device. They differ for a box whose form needs the sweep of a mesh.
struct Numbering {
    outer: Arc<Space>,
    inner: Arc<Space>,
    /// The inner number of each outer node. Empty if they are the same.
    nodes: Vec<u32>,
}

impl Numbering {
    fn new(outer: Arc<Space>, needs_mesh: bool) -> Result<Self> {
        let (Layout::Box { cells, .. }, true) = (outer.layout(), needs_mesh) else {
            return Ok(Self { inner: outer.clone(), outer, nodes: Vec::new() });
        };
        let inner = Arc::new(Space::on_mesh(cells.mesh()?, outer.degree())?);
        let (mut nodes, mut from, mut to) = (vec![0; outer.nodes()], Vec::new(), Vec::new());
        for cell in 0..outer.cells() {
            outer.cell_nodes(cell, &mut from);
            inner.cell_nodes(cell, &mut to);
            from.iter().zip(&to).for_each(|(&from, &to)| nodes[from as usize] = to);
        }
        Ok(Self { outer, inner, nodes })
    }

    fn node(&self, outer: usize) -> usize {
        self.nodes.get(outer).map_or(outer, |&inner| inner as usize)
    }

    fn inward<'a>(&self, values: &'a [f64]) -> Cow<'a, [f64]> {
        if self.nodes.is_empty() {
            return values.into();
        }
        let mut moved = vec![0.0; values.len()];
        values.iter().enumerate().for_each(|(node, &value)| moved[self.node(node)] = value);
        moved.into()
    }

    /// The coefficient that adds up some entries.
    fn sparse(&self, entries: impl IntoIterator<Item = (u32, f64)>) -> Coefficient {
        let entries = entries.into_iter().map(|(node, value)| (self.node(node as usize) as u32, value));
        Coefficient::sparse(self.inner.nodes(), entries)
    }

    /// A coefficient that is 1 at the nodes that are not `fixed` and 0 at the others, and their prescribed values.
    fn constraints(&self, fixed: &Entries) -> [Coefficient; 2] {
        let mut free = vec![1.0; self.inner.nodes()];
        let is_last = |&(node, _): &(u32, f64)| std::mem::replace(&mut free[self.node(node as usize)], 0.0) == 1.0;
        let values = self.sparse(fixed.iter().rev().copied().filter(is_last));
        [Coefficient::nodal(free), values]
    }
}

/// The problem's form, with its coefficients numbered without gaps and read as they are stored.
fn bind(problem: &Problem) -> Result<Function> {
    let Form { function, inputs } = &problem.form;
    let index = |local| analysis::input(local)?.checked_sub(inputs.coefficient(0));
    let mut indices = function.locals().filter_map(|(_, local)| index(local));
    if let Some(index) = indices.find(|index| !problem.coefficients.contains_key(index)) {
        return Err(Error::Invalid(format!("the form uses coefficient {index}, which the problem was not given")));
    }
    Ok(Function::trace(|pass| {
        function.call(pass, &|local| {
            let Some(index) = index(local) else { return pass.local(local) };
            let rank = problem.coefficients.range(..index).count();
            match (&problem.coefficients[&index], local) {
                (Values::Nodes(_), Local::Slope(_, d)) => pass.local(Local::Slope(inputs.coefficient(rank), d)),
                (_, Local::Slope(..)) => pass.constant(0.0),
                (Values::Nodes(_), _) => pass.local(Local::Value(inputs.coefficient(rank))),
                (Values::Cells(_), _) => pass.local(Local::Cell(inputs.coefficient(rank))),
                (Values::Uniform(_), _) => pass.parameter(rank),
            }
        })
    }))
}

impl Solver {
    pub(super) fn new(problem: &Problem, device: &dyn Device, precision: Precision) -> Result<Self> {
        problem.check_range(precision)?;
        let (form, inputs) = (bind(problem)?, problem.form.inputs);
        let uniform = |values: &Values| if let Values::Uniform(value) = values { *value } else { 0.0 };
        let parameters: Vec<f64> = problem.coefficients.values().map(uniform).collect();
        // With the first component's factor in the operator, its sweep has nothing left to do after the stiffness.
        let first = Some(analysis::diffusion(&form, &parameters, 0)?).filter(|b| b.is_normal() && *b > 0.0);
        let diffusion = analysis::is_laplacian(&form, inputs).then_some(first.unwrap_or(1.0));
        let numbering = Numbering::new(problem.space.clone(), diffusion.is_none())?;
        let operator = match &problem.operator {
            Some(operator) => check_range(operator, 1, precision).map(|()| operator.clone())?,
            None => {
                Arc::new(Operator::stiffness(numbering.inner.clone(), CellValues::Uniform(diffusion.unwrap_or(1.0)))?)
            }
        };
        let mut backend = device.load(operator, precision)?;
        let hold = |(&index, values): (&usize, &Values)| match values {
            Values::Uniform(_) => Ok((index, Held::Parameter)),
            Values::Cells(values) => Ok((index, Held::Cells(backend.zeros(values.len())?))),
            Values::Nodes(values) => Ok((index, Held::Nodes(backend.zeros(values.len())?))),
        };
        let coefficients: Vec<_> = problem.coefficients.iter().map(hold).collect::<Result<_>>()?;
        let fields = coefficients.iter().map(|&(_, held)| match held {
            Held::Parameter => None,
            Held::Cells(field) | Held::Nodes(field) => Some(field),
        });
        let sparse = |entries: &Entries| numbering.sparse(entries.iter().copied());
        let boundary = Boundary {
            loads: problem.loads.iter().map(sparse).collect(),
            robin: problem.robin.iter().map(|(&pair, entries)| (pair, sparse(entries))).collect(),
        };
        let constraints = problem.fixed.iter().map(|fixed| numbering.constraints(fixed)).collect();
        let work = Workspace::new(backend, precision, constraints);
        let equations = Equations::new(work, &form, fields.collect(), boundary, diffusion)?;
        let mut solver = Self { equations, numbering, precision, coefficients };
        problem.coefficients.iter().try_for_each(|(&index, values)| solver.set_coefficient(index, values))?;
        Ok(solver)
    }

    /// Moves the state to a solution, from where it is: by one Krylov solve if the form is linear, and otherwise by
    /// Newton's method. If that fails, the state is the last one that was reached.
    pub fn solve(&mut self, settings: &Settings) -> Result<Report> {
        let (state, floats) = (self.state(), self.equations.floats.clone());
        match floats.contains(&true) {
            true => newton(&mut Levelled::new(&mut self.equations, &state, &floats)?, &state, settings),
            false => newton(&mut self.equations, &state, settings),
        }
    }

    /// The state's value at each node, for each component.
    pub fn solution(&mut self) -> Result<Vec<Vec<f64>>> {
        self.read(&self.state())
    }

    /// Gives a coefficient other values of the same kind. Nothing is compiled again.
    pub fn set_coefficient(&mut self, index: usize, values: &Values) -> Result<()> {
        let Some(rank) = self.coefficients.iter().position(|known| known.0 == index) else {
            return Err(Error::Invalid(format!("the problem was not given a coefficient {index}")));
        };
        values.check(index, &self.numbering.outer, self.precision)?;
        self.equations.coefficients_changed();
        match (self.coefficients[rank].1, values, Integrand::cells(&self.numbering.inner)) {
            (Held::Parameter, Values::Uniform(value), _) => self.equations.parameters[rank] = *value,
            (Held::Nodes(field), Values::Nodes(values), _) => {
                self.equations.work().backend.write(field, &self.numbering.inward(values))?;
            }
            (Held::Cells(field), Values::Cells(values), Ok((_, dofmap))) => {
                let ordered: Vec<f64> = dofmap.order().iter().map(|&cell| values[cell as usize]).collect();
                self.equations.work().backend.write(field, &ordered)?;
            }
            // The form does not use it, or it would be on a mesh.
            (Held::Cells(_), Values::Cells(_), Err(_)) => {}
            _ => return Err(Error::Invalid(format!("coefficient {index} must keep the kind of values that it had"))),
        }
        Ok(())
    }

    /// The vector at which the residual and the Jacobian are taken. Write a first guess to it.
    pub fn state(&self) -> Vector {
        self.equations.state.clone()
    }

    /// A new vector of zeros, which lasts as long as the solver.
    pub fn vector(&mut self) -> Result<Vector> {
        self.equations.work().zeros()
    }

    /// Sets a vector from the nodal values of each component.
    pub fn write(&mut self, vector: &Vector, values: &[Vec<f64>]) -> Result<()> {
        self.check(&[vector])?;
        if values.len() != vector.0.len() {
            return Err(Error::Invalid(format!("`values` needs {} components, not {}", vector.0.len(), values.len())));
        }
        values.iter().try_for_each(|values| {
            check("each component of `values`", values, self.numbering.outer.nodes(), self.precision)
        })?;
        if *vector == self.equations.state {
            self.equations.state_changed();
        }
        let backend = &mut self.equations.work().backend;
        vector
            .0
            .iter()
            .zip(values)
            .try_for_each(|(&field, values)| backend.write(field, &self.numbering.inward(values)))
    }

    /// The nodal values of each of a vector's components.
    pub fn read(&mut self, vector: &Vector) -> Result<Vec<Vec<f64>>> {
        self.check(&[vector])?;
        let (backend, numbering) = (&mut self.equations.work().backend, &self.numbering);
        let outward = |values: Vec<f64>| match numbering.nodes.is_empty() {
            true => values,
            false => numbering.nodes.par_iter().map(|&node| values[node as usize]).collect(),
        };
        vector.0.iter().map(|&field| backend.read(field).map(outward)).collect()
    }

    /// Sets `to` to the state's residual. It ignores the Dirichlet conditions, so at their nodes a solution's residual
    /// is the reaction.
    pub fn residual(&mut self, to: &Vector) -> Result<()> {
        self.check_output(to, &self.state())?;
        self.equations.residual(to)
    }

    /// Sets `to` to the product of the residual's Jacobian, at the state, with a `direction`.
    pub fn jacobian(&mut self, direction: &Vector, to: &Vector) -> Result<()> {
        self.check_output(to, direction)?;
        self.equations.apply(direction, to)
    }

    /// Sets `to` to that Jacobian's diagonal.
    pub fn diagonal(&mut self, to: &Vector) -> Result<()> {
        self.check_output(to, &self.state())?;
        self.equations.diagonal(to)
    }

    /// The integrands of the residual, the Jacobian and its diagonal. There are none if the built-in operator serves.
    pub fn integrands(&self) -> &[Integrand] {
        &self.equations.integrands
    }

    /// Waits until the device has done the work that is queued.
    pub fn wait(&mut self) -> Result<()> {
        self.equations.work().backend.ready()
    }

    fn check(&mut self, vectors: &[&Vector]) -> Result<()> {
        match vectors.iter().all(|vector| self.equations.work().owns(vector)) {
            true => Ok(()),
            false => Err(Error::Invalid("a vector belongs to another solver".into())),
        }
    }

    fn check_output(&mut self, to: &Vector, from: &Vector) -> Result<()> {
        self.check(&[to, from])?;
        match to == from || *to == self.equations.state {
            true => Err(Error::Invalid("`to` must be neither the state nor the direction".into())),
            false => Ok(()),
        }
    }
}
