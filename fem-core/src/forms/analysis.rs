//! What can be made of a recorded form before it runs: its Jacobian, that one's diagonal, and less work.

use std::array::from_fn;
use std::ops::Range;

use super::Inputs;
use crate::Result;
use crate::pass::{Binary, Expr, Function, Local, Op, Unary};

/// The input from which an argument comes.
pub fn input(local: Local) -> Option<usize> {
    match local {
        Local::Value(input) | Local::Slope(input, _) | Local::Cell(input) => Some(input),
        Local::Frame(..) | Local::Own(_) => None,
    }
}

/// Whether a function reads any of some inputs.
pub fn reads(function: &Function, inputs: Range<usize>) -> bool {
    function.locals().any(|(_, local)| input(local).is_some_and(|input| inputs.contains(&input)))
}

/// The change of a form's results as the state moves in the direction.
pub fn jacobian(form: &Function, inputs: Inputs) -> Function {
    Function::trace(|pass| {
        let locals = |input| [Local::Value(input)].into_iter().chain((0..3).map(move |d| Local::Slope(input, d)));
        let pairs = inputs.state().flat_map(locals).zip(inputs.direction().flat_map(locals));
        let rates: Vec<_> = pairs.map(|(variable, rate)| [pass.local(variable), pass.local(rate)]).collect();
        pass.tangents(&form.call(pass, &|local| pass.local(local)), &rates)
    })
}

/// Whether a Jacobian sees only a component's gradient, and tests only that in the component's own equation.
pub fn ignores_level(jacobian: &Function, inputs: Inputs, component: usize) -> bool {
    let value = Local::Value(inputs.direction().start + component);
    jacobian.is_zero(jacobian.results()[4 * component]) && jacobian.locals().all(|(_, local)| local != value)
}

/// The integrand of a Jacobian's diagonal.
///
/// At its own node a basis function is 1 and has a gradient. At the other nodes of a line through that one it is 0,
/// and its gradient is a multiple of that of the line's reference coordinate. At the rest both vanish.
pub fn diagonal(jacobian: &Function, inputs: Inputs) -> Function {
    Function::trace(|pass| {
        let (zero, one) = (pass.constant(0.0), pass.constant(1.0));
        let frame: [[Expr; 3]; 3] = from_fn(|axis| from_fn(|d| pass.local(Local::Frame(axis, d))));
        let own = from_fn(|d| (0..3).fold(zero, |sum, axis| sum + pass.local(Local::Own(axis)) * frame[axis][d]));
        let component = |(c, input): (usize, usize)| {
            [(one, own), (zero, frame[0]), (zero, frame[1]), (zero, frame[2])].map(|(value, gradient)| {
                let results = jacobian.call(pass, &|local| match local {
                    Local::Value(known) if known == input => value,
                    Local::Slope(known, d) if known == input => gradient[d],
                    Local::Value(other) | Local::Slope(other, _) if inputs.direction().contains(&other) => zero,
                    _ => pass.local(local),
                });
                (0..3).fold(results[4 * c] * value, |sum, d| sum + results[4 * c + 1 + d] * gradient[d])
            })
        };
        inputs.direction().enumerate().flat_map(component).collect()
    })
}

/// If each output's `f1` is the gradient of its entry of `inputs` times a factor made of `plain` steps: the function in
/// which that factor stands for all entries of `f1`.
pub fn factors(function: &Function, inputs: &[usize], plain: &[bool]) -> Option<Function> {
    let is_multiple = |step: usize, slope: Local| {
        let mut multiple = Vec::new();
        for &op in &function.program().ops[..=step] {
            multiple.push(match op {
                Op::Unary(Unary::Neg, a) => multiple[a],
                Op::Binary(Binary::Add | Binary::Sub, a, b) => multiple[a] && multiple[b],
                Op::Binary(Binary::Mul, a, b) if plain[a] => multiple[b],
                Op::Binary(Binary::Mul | Binary::Div, a, b) => multiple[a] && plain[b],
                _ => op == Op::Local(slope),
            });
        }
        multiple[step]
    };
    let factors = Function::trace(|pass| {
        function.call(pass, &|local| if let Local::Slope(..) = local { pass.constant(1.0) } else { pass.local(local) })
    });
    let (results, scales) = (function.results(), factors.results());
    let is_scaled = |(c, &input): (usize, &usize)| {
        (0..3).all(|d| {
            is_multiple(results[4 * c + 1 + d], Local::Slope(input, d)) && scales[4 * c + 1 + d] == scales[4 * c + 1]
        })
    };
    (results.len() == 4 * inputs.len() && inputs.iter().enumerate().all(is_scaled)).then_some(factors)
}

/// The built-in stiffness and the lumped mass do all the work of a form whose `f1` is a uniform multiple of each
/// component's own gradient, and whose `f0` needs nodal values only.
pub fn is_laplacian(form: &Function, inputs: Inputs) -> bool {
    let in_cells = form.reached(|_, op| matches!(op, Op::Local(Local::Slope(..) | Local::Cell(_))));
    factors(form, &inputs.state().collect::<Vec<_>>(), &form.program().uniform()).is_some()
        && form.results().into_iter().step_by(4).all(|f0| !in_cells[f0])
}

/// The multiple of a component's gradient in a [Laplacian](is_laplacian).
pub fn diffusion(laplacian: &Function, parameters: &[f64], component: usize) -> Result<f64> {
    Ok(laplacian.evaluate(parameters, |_| 1.0)?[4 * component + 1])
}

/// Takes out of a function what is better worked out once for each node than at every point of every sweep: whatever
/// needs the position or a slow function, and the values of `steady` inputs alone. Returns those parts, and the function
/// that reads them as the inputs from `first` on.
pub fn hoist(function: &Function, steady: impl Fn(usize) -> bool, first: usize) -> [Function; 2] {
    let (ops, uniform) = (&function.program().ops, function.program().uniform());
    let moves = function.reached(|_, op| match op {
        Op::Local(Local::Value(input)) => !steady(input),
        _ => matches!(op, Op::Local(_)),
    });
    let costly = function.reached(|step, op| match op {
        Op::Local(Local::Value(input)) => Inputs::POSITION.contains(&input),
        _ => op.is_slow() && !uniform[step],
    });
    let used = ops.iter().zip(&moves).filter(|(_, moves)| **moves).flat_map(|(op, _)| op.operands());
    let mut steps: Vec<usize> = used.chain(function.results()).filter(|&step| costly[step] && !moves[step]).collect();
    steps.sort_unstable();
    steps.dedup();
    let parts = Function::trace(|pass| {
        let values = function.replay(pass, &|_, _| None);
        steps.iter().map(|&step| values[step]).collect()
    });
    let rest = Function::trace(|pass| {
        let stored = |step, _| steps.binary_search(&step).ok().map(|index| pass.local(Local::Value(first + index)));
        let values = function.replay(pass, &stored);
        function.results().into_iter().map(|step| values[step]).collect()
    });
    [parts, rest]
}
