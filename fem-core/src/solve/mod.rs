//! Matrix-free solvers: CG, IDR and GMRES, inside Newton's method. [`crate::forms::Solver::solve`] runs them.
//!
//! Vectors stay on the device, and only their scalar products come back. Nodes with a prescribed value are no unknowns:
//! every step of a Krylov method is zero there.

mod balance;
mod idr;
mod islands;
mod krylov;
mod level;
mod newton;
mod precondition;
mod workspace;

pub(crate) use level::Levelled;
pub(crate) use newton::newton;
pub use workspace::Vector;
pub(crate) use workspace::Workspace;

use crate::{Error, Result};

/// How a linear system is solved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// CG while the Jacobian proves symmetric and positive definite, and otherwise GMRES with a restart of 50. Where
    /// that is slow it tries IDR.
    Auto,
    /// Conjugate gradients, for a Jacobian that is symmetric and positive definite.
    Cg,
    /// Induced dimension reduction, IDR(4), for any Jacobian. It keeps 15 vectors. Its residual does not fall steadily.
    Idr,
    /// GMRES, for any Jacobian. It keeps a vector for each iteration, and starts again after `restart` of them.
    Gmres {
        /// At least 1.
        restart: usize,
    },
}

/// What stands in for the Jacobian's inverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preconditioner {
    /// The identity.
    None,
    /// The inverse of the diagonal.
    Jacobi,
    /// A polynomial in Jacobi's iteration, for a Jacobian that is positive definite and about symmetric. It takes
    /// the place of most scalar products, each of which makes the host wait for the device.
    Chebyshev {
        /// How many times it applies the Jacobian: at least 1.
        degree: usize,
    },
}

/// How to solve, and when to stop.
///
/// A residual is divided by the Jacobian's diagonal, so that it has the units of the field and a stiff material hides no
/// soft one, and then measured by its Euclidean norm over the unknowns. Components are weighted by the roots of their
/// least diagonal entries, over the largest such root. Without a preconditioner the whole residual is divided by one number.
/// Once that norm is small enough, a component that it hardly sees gets more weight, and the solve goes on.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// [`Method::Auto`] by default.
    pub method: Method,
    /// [`Preconditioner::Jacobi`] by default.
    pub preconditioner: Preconditioner,
    /// The solve ends when the residual has fallen by this factor, 1e-10 by default, or as far as rounding lets it.
    pub tolerance: f64,
    /// It also ends at a residual of this size, 0 by default.
    pub absolute_tolerance: f64,
    /// The most iterations of one linear solve, 10000 by default.
    pub max_iterations: usize,
    /// The most steps of Newton's method, 50 by default.
    pub max_steps: usize,
}

impl Default for Settings {
    fn default() -> Self {
        let (method, preconditioner) = (Method::Auto, Preconditioner::Jacobi);
        Self {
            method,
            preconditioner,
            tolerance: 1e-10,
            absolute_tolerance: 0.0,
            max_iterations: 10_000,
            max_steps: 50,
        }
    }
}

impl Settings {
    fn check(&self) -> Result<()> {
        let fault = match *self {
            Self { tolerance, .. } if !(0.0..1.0).contains(&tolerance) => {
                format!("`tolerance` must be at least 0 and under 1, not {tolerance}")
            }
            Self { absolute_tolerance: given, .. } if !(0.0..f64::INFINITY).contains(&given) => {
                format!("`absolute_tolerance` must be finite and at least 0, not {given}")
            }
            Self { method: Method::Gmres { restart: 0 }, .. } => "`restart` must be at least 1".into(),
            Self { preconditioner: Preconditioner::Chebyshev { degree: 0 }, .. } => {
                "`degree` must be at least 1".into()
            }
            _ => return Ok(()),
        };
        Err(Error::Invalid(fault))
    }
}

/// How a solve went.
#[derive(Clone, Debug)]
pub struct Report {
    /// The norm of the residual at the start, and after each of Newton's steps. It is worked out from the state, not
    /// taken from a recurrence.
    pub residuals: Vec<f64>,
    /// The Krylov iterations of all steps.
    pub iterations: usize,
}

impl Report {
    /// The number of Newton's steps. A linear problem mostly takes one.
    pub fn steps(&self) -> usize {
        self.residuals.len().saturating_sub(1)
    }
}

/// Equations for a state. None of the results takes account of prescribed values.
pub(crate) trait System {
    fn work(&mut self) -> &mut Workspace;
    /// Whether the Jacobian is the same at every state.
    fn is_linear(&self) -> bool;
    /// Must be called after each change of the state.
    fn state_changed(&mut self);
    fn residual(&mut self, to: &Vector) -> Result<()>;
    /// The Jacobian's product.
    fn apply(&mut self, from: &Vector, to: &Vector) -> Result<()>;
    /// The Jacobian's diagonal.
    fn diagonal(&mut self, to: &Vector) -> Result<()>;
}
