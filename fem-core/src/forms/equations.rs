//! A form's residual, Jacobian and diagonal on a back end.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Inputs, Integral, Integrand, analysis};
use crate::pass::{Coefficient, Expr, Function, Local, Pass};
use crate::solve::{System, Vector, Workspace};
use crate::space::Layout;
use crate::{Field, Operator, Result, Space};

/// The terms that are added node by node.
pub struct Boundary {
    /// For each equation, what is taken off its residual.
    pub loads: Vec<Coefficient>,
    /// An equation, a component, and the factor of that component's values in the equation.
    pub robin: Vec<([usize; 2], Coefficient)>,
}

impl Boundary {
    /// The Robin terms of an equation, for the given `value` of each component.
    fn robin<'a>(&self, pass: &'a Pass, equation: usize, value: &dyn Fn(usize) -> Expr<'a>) -> Expr<'a> {
        let terms = self.robin.iter().filter(|([own, _], _)| *own == equation);
        terms.fold(pass.constant(0.0), |sum, ([_, component], factor)| {
            sum + pass.coefficient(factor) * value(*component)
        })
    }
}

/// How the integrals are taken.
enum Sweep {
    /// By the back end's sweep for forms: those of the residual, the Jacobian and its diagonal.
    General(Vec<Integral>),
    /// By the back end's operator, whose stiffness is `diffusion` times the plain one or stands for it.
    Laplacian { operator: Arc<Operator>, diffusion: f64, mass: Vec<Coefficient>, diagonal: Option<Coefficient> },
}

/// The residual's function or the Jacobian's.
struct Part {
    /// What is worked out beforehand, and the fields that keep it.
    hoisted: (Function, Vec<Field>),
    fresh: bool,
    rest: Function,
}

const RESIDUAL: usize = 0;
const JACOBIAN: usize = 1;
const DIAGONAL: usize = 2;

pub struct Equations {
    work: Workspace,
    pub state: Vector,
    /// An entry for each coefficient, which holds its value if it is uniform.
    pub parameters: Vec<f64>,
    pub integrands: Vec<Integrand>,
    /// For each component, whether any constant may be added to it.
    pub floats: Vec<bool>,
    inputs: Inputs,
    /// The field of each input. Those that have none hold the state's, and are not read.
    fields: Vec<Field>,
    /// Empty if the form has no use for them.
    position: Vec<Coefficient>,
    parts: [Part; 2],
    boundary: Boundary,
    sweep: Sweep,
    linear: bool,
}

/// Factors whose product is the lumped mass.
fn mass(space: &Space) -> Vec<Coefficient> {
    match space.layout() {
        Layout::Box { cells, .. } => {
            (0..3).map(|d| space.line(d, cells.line_mass(space.basis(), d, |_| 1.0))).collect()
        }
        Layout::General { .. } => vec![Coefficient::nodal(space.mass(|_| 1.0))],
    }
}

fn position(space: &Space) -> Vec<Coefficient> {
    let Layout::General { .. } = space.layout() else { return (0..3).map(|d| space.along(d, |x| x)).collect() };
    let positions = space.positions();
    (0..3).map(|d| Coefficient::nodal(positions.par_iter().map(|x| x[d]).collect())).collect()
}

impl Equations {
    /// `coefficients` has the field of each that is not uniform. A Laplacian comes with its operator's `diffusion`.
    pub fn new(
        mut work: Workspace,
        form: &Function,
        coefficients: Vec<Option<Field>>,
        boundary: Boundary,
        diffusion: Option<f64>,
    ) -> Result<Self> {
        let (state, operator) = (work.zeros()?, work.backend.operator().clone());
        let (inputs, jacobian) = (Inputs(state.0.len()), analysis::jacobian(form, Inputs(state.0.len())));
        let mut fields = [&[state.0[0]; 3], &state.0[..], &state.0[..]].concat();
        fields.extend(coefficients.iter().map(|field| field.unwrap_or(state.0[0])));
        // The Jacobian acts many times at one state.
        let mut part = |function, moving: std::ops::Range<usize>| -> Result<Part> {
            let [hoisted, rest] = analysis::hoist(function, |input| !moving.contains(&input), fields.len());
            let kept: Vec<Field> = hoisted.results().iter().map(|_| work.backend.nodal()).collect::<Result<_>>()?;
            fields.extend(&kept);
            Ok(Part { hoisted: (hoisted, kept), fresh: false, rest })
        };
        let parts = [part(form, inputs.state())?, part(&jacobian, inputs.direction())?];
        let position = if analysis::reads(form, Inputs::POSITION) { position(operator.space()) } else { Vec::new() };
        let mut integrands = Vec::new();
        let sweep = match diffusion {
            Some(diffusion) => {
                let massless = form.results().into_iter().step_by(4).all(|f0| form.is_zero(f0));
                let mass = if massless { Vec::new() } else { mass(operator.space()) };
                Sweep::Laplacian { operator, diffusion, mass, diagonal: None }
            }
            None => {
                let [residual, jacobian] = parts.each_ref().map(|part| part.rest.clone());
                let diagonal = analysis::diagonal(&jacobian, inputs);
                integrands = [(residual, false), (jacobian, false), (diagonal, true)]
                    .map(|(function, diagonal)| Integrand { function, diagonal })
                    .into();
                let integrals = integrands.iter().map(|integrand| work.backend.prepare_integral(integrand.clone()));
                Sweep::General(integrals.collect::<Result<_>>()?)
            }
        };
        let (parameters, linear) = (vec![0.0; coefficients.len()], !analysis::reads(&jacobian, inputs.state()));
        let is_tied = |c: usize| work.held[c] || boundary.robin.iter().any(|(pair, _)| pair.contains(&c));
        let floats = (0..inputs.0).map(|c| !is_tied(c) && analysis::ignores_level(&jacobian, inputs, c)).collect();
        Ok(Self {
            work,
            state,
            parameters,
            integrands,
            floats,
            inputs,
            fields,
            position,
            parts,
            boundary,
            sweep,
            linear,
        })
    }

    pub fn coefficients_changed(&mut self) {
        self.parts.iter_mut().for_each(|part| part.fresh = false);
    }

    /// Brings up to date what was hoisted out of a part.
    fn refresh(&mut self, part: usize) -> Result<()> {
        let Part { hoisted: (function, kept), fresh, .. } = &mut self.parts[part];
        if !*fresh && !kept.is_empty() {
            self.work.run("hoist", kept, &self.parameters, &|pass| {
                let values = function.call(pass, &|local| match analysis::input(local) {
                    Some(d) if Inputs::POSITION.contains(&d) => pass.coefficient(&self.position[d]),
                    input => pass.load(self.fields[input.unwrap_or(0)]),
                });
                kept.iter().zip(values).for_each(|(&field, value)| pass.store(field, value));
            })?;
        }
        *fresh = true;
        Ok(())
    }

    /// Sets `to` to the residual of the state `from`, to the Jacobian's product with `from`, or to its diagonal.
    fn evaluate(&mut self, what: usize, from: &Vector, to: &Vector) -> Result<()> {
        let (part, direction) = (what.min(JACOBIAN), self.inputs.direction());
        self.refresh(part)?;
        let Self { work, parameters, fields, parts, boundary, sweep, .. } = self;
        fields[direction.clone()].copy_from_slice(&from.0);
        if let Sweep::General(integrals) = sweep {
            work.backend.integrate(integrals[what], fields, &to.0, parameters)?;
        } else if let (DIAGONAL, Sweep::Laplacian { operator, diagonal: diagonal @ None, .. }) = (what, &mut *sweep) {
            *diagonal = Some(Coefficient::nodal(operator.diagonal()));
        }
        for c in 0..to.0.len() {
            let loaded = what == RESIDUAL && !boundary.loads[c].is_zero();
            if matches!(sweep, Sweep::General(_)) && !loaded && boundary.robin.iter().all(|term| term.0[0] != c) {
                continue;
            }
            // While a component's factor is the operator's own, its pass does without it.
            let unscaled = match *sweep {
                Sweep::Laplacian { diffusion, .. } => {
                    analysis::diffusion(&parts[part].rest, parameters, c)? == diffusion
                }
                Sweep::General(_) => false,
            };
            let names = [["residual", "jacobian", "diagonal"], ["plain residual", "plain jacobian", "plain diagonal"]];
            let key = [&from.0[..], &[to.0[c]]].concat();
            work.run(names[usize::from(unscaled)][what], &key, parameters, &|pass| {
                let value = |component: usize| match what {
                    DIAGONAL => pass.constant(f64::from(component == c)),
                    _ => pass.load(from.0[component]),
                };
                let integral = match &*sweep {
                    Sweep::General(_) => pass.load(to.0[c]),
                    Sweep::Laplacian { operator, diffusion, mass, diagonal } => {
                        // Slopes of 1 leave the gradient's factor in `f1`.
                        let results = parts[part].rest.call(pass, &|local| match local {
                            Local::Value(input) if direction.contains(&input) => value(input - direction.start),
                            Local::Value(input) => pass.load(fields[input]),
                            _ => pass.constant(1.0),
                        });
                        let stiffness = match diagonal {
                            Some(diagonal) if what == DIAGONAL => pass.coefficient(diagonal),
                            _ => operator.apply(pass, from.0[c]),
                        };
                        let mass = mass.iter().fold(pass.constant(1.0), |all, factor| all * pass.coefficient(factor));
                        let factor = if unscaled { pass.constant(1.0) } else { results[4 * c + 1] / *diffusion };
                        factor * stiffness / operator.inverse_mass(pass) + mass * results[4 * c]
                    }
                };
                let loads = if loaded { pass.coefficient(&boundary.loads[c]) } else { pass.constant(0.0) };
                pass.store(to.0[c], integral + boundary.robin(pass, c, &value) - loads);
            })?;
        }
        Ok(())
    }
}

impl System for Equations {
    fn work(&mut self) -> &mut Workspace {
        &mut self.work
    }

    fn is_linear(&self) -> bool {
        self.linear
    }

    fn state_changed(&mut self) {
        self.parts[JACOBIAN].fresh &= self.linear;
    }

    fn residual(&mut self, to: &Vector) -> Result<()> {
        self.evaluate(RESIDUAL, &self.state.clone(), to)
    }

    fn apply(&mut self, from: &Vector, to: &Vector) -> Result<()> {
        self.evaluate(JACOBIAN, from, to)
    }

    fn diagonal(&mut self, to: &Vector) -> Result<()> {
        self.evaluate(DIAGONAL, &self.state.clone(), to)
    }
}
