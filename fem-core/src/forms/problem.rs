//! A form on a space, with its coefficients and boundary conditions. Nothing here is on a device yet.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Form, Solver};
use crate::space::FaceNode;
use crate::{Device, Error, Face, Operator, Point, Precision, Result, Space};

/// The values of a coefficient.
#[derive(Clone, Debug)]
pub enum Values {
    /// The same everywhere.
    Uniform(f64),
    /// One for each cell. Cells that meet keep their own values at the nodes that they share.
    Cells(Vec<f64>),
    /// One for each node.
    Nodes(Vec<f64>),
}

impl Values {
    /// Checks that they fit the space and the precision.
    pub(super) fn check(&self, index: usize, space: &Space, precision: Precision) -> Result<()> {
        let name = format!("coefficient {index}");
        match self {
            Self::Uniform(value) => check(&name, &[*value], 1, precision),
            Self::Cells(values) => check(&name, values, space.cells(), precision),
            Self::Nodes(values) => check(&name, values, space.nodes(), precision),
        }
    }
}

/// Checks that there are `length` values, all finite in a precision.
pub(super) fn check(name: &str, values: &[f64], length: usize, precision: Precision) -> Result<()> {
    match values.iter().position(|value| value.is_nan() || value.abs() > precision.largest()) {
        _ if values.len() != length => {
            Err(Error::Invalid(format!("{name} needs {length} values, not {}", values.len())))
        }
        Some(index) => Err(Error::Invalid(format!(
            "{name} must be finite in {precision:?}, but value {index} is {:e}",
            values[index]
        ))),
        None => Ok(()),
    }
}

/// Values at some nodes.
pub(super) type Entries = Vec<(u32, f64)>;

/// A boundary value problem.
#[derive(Clone, Debug)]
pub struct Problem {
    pub(super) space: Arc<Space>,
    pub(super) form: Form,
    /// The operator that stands for the form's stiffness, if the caller gave one.
    pub(super) operator: Option<Arc<Operator>>,
    pub(super) coefficients: BTreeMap<usize, Values>,
    /// For each component. The last entry for a node holds.
    pub(super) fixed: Vec<Entries>,
    /// For each component, what is taken off its residual.
    pub(super) loads: Vec<Entries>,
    /// For an equation and a component, the factors of that component's values in the equation's residual.
    pub(super) robin: BTreeMap<[usize; 2], Entries>,
}

impl Problem {
    /// The problem in which no flux crosses the boundary, until it is given conditions.
    pub fn new(space: impl Into<Arc<Space>>, form: Form) -> Self {
        let none = vec![Vec::new(); form.components()];
        let (coefficients, robin) = (BTreeMap::new(), BTreeMap::new());
        Self { space: space.into(), form, operator: None, coefficients, fixed: none.clone(), loads: none, robin }
    }

    /// The problem `K u = loads`, for the stiffness `K` of a built-in operator.
    pub fn from_operator(operator: impl Into<Arc<Operator>>) -> Self {
        let (operator, form) = (operator.into(), Form::new(|at| [at.constant(0.0)], |at| at.grad));
        Self { operator: Some(operator.clone()), ..Self::new(operator.space().clone(), form) }
    }

    /// The space of each component.
    pub fn space(&self) -> &Arc<Space> {
        &self.space
    }

    /// Sets what [`super::At::coefficient`] gives for this `index`.
    pub fn coefficient(&mut self, index: usize, values: Values) -> Result<&mut Self> {
        values.check(index, &self.space, Precision::F64)?;
        self.coefficients.insert(index, values);
        Ok(self)
    }

    /// Prescribes a component's `value` on some faces. Where conditions meet, the last one holds, and any of them
    /// overrides a flux.
    pub fn dirichlet(&mut self, component: usize, faces: &[Face], value: impl Fn(Point) -> f64) -> Result<&mut Self> {
        let entries = self.on_faces("value", &[component], faces, &|node| value(node.position))?;
        self.fixed[component].extend(entries);
        Ok(self)
    }

    /// Adds to a component's `f1 . normal` on some faces: a flux, or one component of a traction. `flux` takes the
    /// position and the outward unit normal.
    pub fn neumann(
        &mut self,
        component: usize,
        faces: &[Face],
        flux: impl Fn(Point, Point) -> f64,
    ) -> Result<&mut Self> {
        let entries =
            self.on_faces("flux", &[component], faces, &|node| node.area * flux(node.position, node.normal))?;
        self.loads[component].extend(entries);
        Ok(self)
    }

    /// Makes the condition on some faces `f1[equation] . normal + factor u[component] = flux`, where the flux is that
    /// of [`Self::neumann`]. Several such terms add up.
    pub fn robin(
        &mut self,
        [equation, component]: [usize; 2],
        faces: &[Face],
        factor: impl Fn(Point) -> f64,
    ) -> Result<&mut Self> {
        let entries =
            self.on_faces("factor", &[equation, component], faces, &|node| node.area * factor(node.position))?;
        self.robin.entry([equation, component]).or_default().extend(entries);
        Ok(self)
    }

    /// Adds to a component's right-hand side, at each node, the integral of a source against the node's basis function.
    pub fn loads(&mut self, component: usize, loads: &[f64]) -> Result<&mut Self> {
        self.check_component(component)?;
        check("`loads`", loads, self.space.nodes(), Precision::F64)?;
        self.loads[component].extend((0..).zip(loads.iter().copied()).filter(|entry| entry.1 != 0.0));
        Ok(self)
    }

    /// Sets the problem up on a device. Its state starts at zero.
    pub fn on(&self, device: &dyn Device, precision: Precision) -> Result<Solver> {
        if self.space.is_part() {
            return Err(Error::Invalid("a problem needs a whole space, not one rank's part of it".into()));
        }
        Solver::new(self, device, precision)
    }

    /// Checks that a precision holds the data of the conditions.
    pub(super) fn check_range(&self, precision: Precision) -> Result<()> {
        let fixed = self.fixed.iter().map(|entries| ("a prescribed value", entries));
        let loads = self.loads.iter().map(|entries| ("a node's flux or load", entries));
        for (name, entries) in fixed.chain(loads).chain(self.robin.values().map(|entries| ("a Robin term", entries))) {
            if let Some((_, value)) = entries.iter().find(|entry| entry.1.abs() > precision.largest()) {
                return Err(Error::Invalid(format!("{name} must be finite in {precision:?}, but is {value:e}")));
            }
        }
        Ok(())
    }

    fn check_component(&self, component: usize) -> Result<()> {
        match self.form.components() {
            count if component < count => Ok(()),
            count => Err(Error::Invalid(format!("there is no component {component}: the form has {count}"))),
        }
    }

    /// The values of the argument `name` at the nodes of some faces.
    fn on_faces(
        &self,
        name: &str,
        components: &[usize],
        faces: &[Face],
        value: &dyn Fn(&FaceNode) -> f64,
    ) -> Result<Entries> {
        components.iter().try_for_each(|&component| self.check_component(component))?;
        if faces.is_empty() {
            return Err(Error::Invalid("`faces` is empty, as those of a volume group are".into()));
        }
        if let Some(face) = faces.iter().find(|face| face.cell as usize >= self.space.cells() || face.side > 5) {
            return Err(Error::Invalid(format!(
                "`faces` has side {} of cell {}, which is not in the space",
                face.side, face.cell
            )));
        }
        let entry = |node: FaceNode| match value(&node) {
            value if value.is_finite() => Ok((node.node, value)),
            value => Err(Error::Invalid(format!("`{name}` must be finite, but is {value} at {:.6?}", node.position))),
        };
        faces.iter().flat_map(|&face| self.space.face_nodes(face)).map(entry).collect()
    }
}
