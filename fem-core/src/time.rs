//! Explicit time stepping for equations of second order in time. A scheme is a short list of passes.

mod inertia;
mod memory;
mod stages;

use self::memory::Memories;
pub use self::memory::Memory;
use self::stages::Stages;
use crate::pass::{Coefficient, Expr, Pass};
use crate::{Backend, Field, Kernel, Result};

/// `(inertia(u) u_t)_t = acceleration(u, u_t, L (u + delay u_t), f)`, node by node, where `L` is the back end's operator
/// and `f` is a [`Forcing`].
pub trait Equation {
    /// How far the operator's input runs ahead of the unknown.
    fn delay(&self) -> &Coefficient;

    /// Whether the input runs ahead at all.
    fn is_delayed(&self) -> bool {
        !self.delay().is_zero()
    }

    /// By how much it does. An equation may add a part that is not linear.
    fn lead<'a>(&self, pass: &'a Pass, rate: Expr<'a>) -> Expr<'a> {
        pass.coefficient(self.delay()) * rate
    }

    /// Its memory variables.
    fn memories(&self) -> &[Memory] {
        &[]
    }

    /// The momentum over `u_t`. It is the momentum that is stepped, which keeps its sum exactly: otherwise the errors
    /// in a shock would make the mean of `u` drift.
    fn inertia<'a>(&self, pass: &'a Pass, _value: Expr<'a>) -> Expr<'a> {
        pass.constant(1.0)
    }

    /// The momentum's derivative, from the unknown, its derivative, the operator's result and the forcing.
    fn acceleration<'a>(
        &self,
        pass: &'a Pass,
        value: Expr<'a>,
        rate: Expr<'a>,
        applied: Expr<'a>,
        forcing: Expr<'a>,
    ) -> Expr<'a>;
}

/// A force per unit mass that changes in time. A step needs it at up to [`INSTANTS`] times at once.
pub trait Forcing {
    /// The force at one instant, in a pass.
    fn force<'a>(&self, pass: &'a Pass, instant: usize) -> Expr<'a>;

    /// Makes an instant stand for `time`, by appending its parameters or by writing fields. A step calls it for
    /// its instants in order.
    fn set(&mut self, backend: &mut dyn Backend, instant: usize, time: f64, parameters: &mut Vec<f64>) -> Result<()>;
}

/// The start, the middle and the end of a step.
pub const INSTANTS: usize = 3;

/// A way to take a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scheme {
    /// The classical Runge-Kutta scheme of order 4.
    Rk4,
    /// Central differences, scaled so that a steady wave of one angular frequency has no error in time. It needs
    /// a linear equation without delay, memory or inertia, and costs a quarter of a Runge-Kutta step.
    ///
    /// On a box it is stable with longer steps than [`Self::longest_step`], because the nodes that need it get more
    /// mass, and a spring that cancels that mass at this frequency. The steady wave is the same, but its front is slower.
    Leapfrog {
        /// That angular frequency.
        frequency: f64,
    },
}

/// Upper bounds on an equation's rates, which limit the step.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rates {
    /// On the square of the angular frequency of its modes.
    pub stiffness: f64,
    /// On the factor of `u_t` that no operator acts on.
    pub damping: f64,
    /// On the factor of `u_t` that comes from the delay.
    pub viscosity: f64,
}

impl Scheme {
    /// The number of nodal fields that it keeps.
    pub fn fields(self, delayed: bool) -> usize {
        if self == Self::Rk4 { 4 + usize::from(delayed) } else { 2 }
    }

    /// The longest step with which no mode grows.
    pub fn longest_step(self, rates: Rates) -> f64 {
        let fastest = rates.stiffness.sqrt();
        if let Self::Leapfrog { frequency } = self {
            // Damping is centred, and sets no limit.
            return 2.0 * (frequency / fastest).min(1.0).asin() / frequency;
        }
        // A mode's exponents solve s^2 + g s + w^2 = 0 for some g and w within the bounds. Those that lie farthest out
        // have the highest frequency, or are real and at most g.
        let most = rates.damping + rates.viscosity;
        let reach = |cosine: f64| {
            let direction = nalgebra::Complex::new(-cosine, (1.0 - cosine * cosine).sqrt());
            let growth = |radius: f64| {
                (1..=4)
                    .rev()
                    .fold(1.0.into(), |sum: nalgebra::Complex<f64>, n| sum * direction * radius / f64::from(n) + 1.0)
            };
            (2500..3000)
                .map(|r| f64::from(r) / 1000.0)
                .take_while(|&r| growth(r).norm_sqr() <= 1.0)
                .last()
                .unwrap_or(2.5)
        };
        let widest = (most / (2.0 * fastest)).min(1.0);
        (0..=16).map(|i| reach(widest * f64::from(i) / 16.0) / fastest).fold(reach(1.0) / most, f64::min)
    }
}

/// Advances an equation on a back end, from rest or from given values.
pub struct Stepper {
    scheme: Scheme,
    step: f64,
    /// The first holds `u + delay u_t`. The second holds `u_t`, or for leapfrog the values of a step ago.
    fields: Vec<Field>,
    memories: Vec<Field>,
    passes: Vec<Kernel>,
    parameters: Vec<f64>,
}

impl Stepper {
    /// Prepares steps of length `step`, with everything at rest.
    pub fn new(
        backend: &mut dyn Backend,
        scheme: Scheme,
        step: f64,
        equation: &dyn Equation,
        forcing: &dyn Forcing,
    ) -> Result<Self> {
        let (delayed, terms) = (equation.is_delayed(), equation.memories());
        let adds_mass = scheme != Scheme::Rk4 && backend.operator().space().strides().is_some();
        let mobility = adds_mass.then(|| backend.nodal()).transpose()?;
        let mut fields = (0..scheme.fields(delayed)).map(|_| backend.nodal()).collect::<Result<Vec<_>>>()?;
        let memories = terms.iter().map(|_| backend.nodal()).collect::<Result<Vec<_>>>()?;
        let memory = Memories { terms, fields: &memories, dt: step };
        let stages = Stages { operator: backend.operator(), equation, forcing, memory, dt: step };
        let programs = match (scheme, &fields[..]) {
            (Scheme::Rk4, &[u, v, third, fourth]) => stages.paired(u, v, third, fourth),
            (Scheme::Rk4, &[q, v, w, a, b]) => stages.one_by_one(q, v, w, a, b),
            (Scheme::Leapfrog { frequency }, &[u, before]) if !delayed && terms.is_empty() => {
                stages.leapfrog(frequency, u, before, mobility)
            }
            _ => return Err(crate::Error::Invalid("leapfrog cannot step a delay or a memory".into())),
        };
        let passes = programs.into_iter().map(|program| backend.compile(program)).collect::<Result<_>>()?;
        if let (Scheme::Leapfrog { frequency }, Some(mobility)) = (scheme, mobility) {
            inertia::set_mobility(backend, equation, [frequency, step], [mobility, fields[0], fields[1]])?;
            fields.push(mobility);
        }
        Ok(Self { scheme, step, fields, memories, passes, parameters: Vec::new() })
    }

    /// The field that holds `u + delay u_t` between steps.
    pub fn value(&self) -> Field {
        self.fields[0]
    }

    /// The field that holds `u_t` between steps, if the scheme has one.
    pub fn rate(&self) -> Option<Field> {
        (self.scheme == Scheme::Rk4).then_some(self.fields[1])
    }

    /// The fields of the equation's memories.
    pub fn memories(&self) -> &[Field] {
        &self.memories
    }

    /// The fields from which the next step follows.
    pub fn state(&self) -> impl Iterator<Item = Field> {
        self.fields[..2].iter().chain(&self.memories).copied()
    }

    /// Takes the step that starts at `time`.
    pub fn advance(&mut self, backend: &mut dyn Backend, forcing: &mut dyn Forcing, time: f64) -> Result<()> {
        self.parameters.clear();
        for instant in 0..if self.scheme == Scheme::Rk4 { INSTANTS } else { 1 } {
            forcing.set(backend, instant, time + instant as f64 * self.step / 2.0, &mut self.parameters)?;
        }
        self.passes.iter().try_for_each(|&pass| backend.run(pass, &self.parameters).map(drop))?;
        if self.scheme == Scheme::Rk4 { Ok(()) } else { backend.swap(self.fields[0], self.fields[1]) }
    }

    /// Gives back the memory of its fields.
    pub fn free(self, backend: &mut dyn Backend) {
        self.fields.into_iter().chain(self.memories).for_each(|field| backend.free(field));
    }
}
