//! Arithmetic that records itself.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Binary, Coefficient, Op, Program, Reduction, Unary};
use crate::Field;

/// A pass that is being recorded. See [`Program::trace`].
#[derive(Default)]
pub struct Pass {
    pub(super) program: RefCell<Program>,
}

/// A value at each node.
#[derive(Clone, Copy)]
pub struct Expr<'a> {
    pub(super) pass: &'a Pass,
    pub(super) step: usize,
}

/// The index of the entry that `matches`, which is added if there is none.
fn intern<T>(list: &mut Vec<T>, entry: T, matches: impl Fn(&T, &T) -> bool) -> usize {
    list.iter().position(|known| matches(known, &entry)).unwrap_or_else(|| {
        list.push(entry);
        list.len() - 1
    })
}

impl Pass {
    /// A number.
    pub fn constant(&self, value: f64) -> Expr<'_> {
        self.record(Op::Constant(value.to_bits()))
    }

    /// One of the numbers that are given anew for each run.
    pub fn parameter(&self, index: usize) -> Expr<'_> {
        self.record(Op::Parameter(index))
    }

    /// A coefficient's value.
    pub fn coefficient(&self, coefficient: &Coefficient) -> Expr<'_> {
        if let Coefficient::Constant(value) = coefficient {
            return self.constant(*value);
        }
        let same = |a: &Coefficient, b: &Coefficient| match (a, b) {
            (Coefficient::Line(a), Coefficient::Line(b)) => a.stride == b.stride && a.values == b.values,
            _ => a.identity() == b.identity(),
        };
        let index = intern(&mut self.program.borrow_mut().coefficients, coefficient.clone(), same);
        self.record(Op::Coefficient(index))
    }

    /// A field's value before the pass.
    pub fn load(&self, field: Field) -> Expr<'_> {
        self.record(Op::Load(field))
    }

    /// What the back end's sweep makes of a field. [`crate::Operator::apply`] completes it.
    pub(crate) fn sweep(&self, field: Field) -> Expr<'_> {
        let index = intern(&mut self.program.borrow_mut().inputs, field, Field::eq);
        self.record(Op::Applied(index))
    }

    /// Sets a field's value after the pass.
    pub fn store(&self, field: Field, value: Expr) {
        let stores = &mut self.program.borrow_mut().stores;
        stores.retain(|store| store.0 != field);
        stores.push((field, value.step));
    }

    /// Adds a number to those that a run of the pass returns.
    pub fn reduce(&self, reduction: Reduction, value: Expr) {
        self.program.borrow_mut().reductions.push((reduction, value.step));
    }

    pub(super) fn record(&self, op: Op) -> Expr<'_> {
        Expr { pass: self, step: intern(&mut self.program.borrow_mut().ops, op, Op::eq) }
    }

    /// The coefficient that a step stands for, if it is a constant or a line.
    fn known(&self, step: usize) -> Option<Coefficient> {
        let program = self.program.borrow();
        match program.ops[step] {
            Op::Constant(bits) => Some(Coefficient::Constant(f64::from_bits(bits))),
            Op::Coefficient(index) => {
                Some(program.coefficients[index].clone()).filter(|c| matches!(c, Coefficient::Line(_)))
            }
            _ => None,
        }
    }

    /// Works out now a step whose operands are constants, or lines along one axis.
    fn fold(&self, op: Op) -> Option<Coefficient> {
        let operands: Vec<_> = op.operands().map(|step| Some((step, self.known(step)?))).collect::<Option<_>>()?;
        let mut lines = operands.iter().filter_map(|(_, known)| match known {
            Coefficient::Line(line) => Some((line.stride, line.values.len())),
            _ => None,
        });
        let (stride, length) = lines.next().unwrap_or((1, 1));
        let at = |node| op.evaluate(|step| operands.iter().find(|o| o.0 == step).map_or(0.0, |o| o.1.at(node)));
        let values = (0..length).map(|index| at(index * stride)).collect::<Option<_>>()?;
        lines.all(|line| line == (stride, length)).then(|| Coefficient::line(stride, values))
    }

    pub(super) fn simplify(&self, op: Op) -> Expr<'_> {
        if let Some(coefficient) = self.fold(op) {
            return self.coefficient(&coefficient);
        }
        let is = |step, number: f64| matches!(self.known(step), Some(Coefficient::Constant(value)) if value == number);
        let step = match op {
            Op::Binary(Binary::Add | Binary::Sub, a, b) if is(b, 0.0) => a,
            Op::Binary(Binary::Add, a, b) if is(a, 0.0) => b,
            Op::Binary(Binary::Sub, a, b) if is(a, 0.0) => return self.simplify(Op::Unary(Unary::Neg, b)),
            Op::Binary(Binary::Mul | Binary::Div, a, b) if is(a, 0.0) || is(b, 1.0) => a,
            Op::Binary(Binary::Mul, a, b) if is(b, 0.0) || is(a, 1.0) => b,
            Op::Select(test, positive, otherwise) if is(test, 0.0) || positive == otherwise => otherwise,
            _ => return self.record(op),
        };
        Expr { pass: self, step }
    }

    /// The program without the steps and coefficients that nothing needs.
    pub(super) fn finish(self) -> Program {
        let mut old = self.program.into_inner();
        let mut needed = vec![false; old.ops.len()];
        old.stores.iter().map(|s| s.1).chain(old.reductions.iter().map(|r| r.1)).for_each(|step| needed[step] = true);
        for step in (0..old.ops.len()).rev() {
            if needed[step] {
                old.ops[step].operands().for_each(|operand| needed[operand] = true);
            }
        }
        let (mut ops, mut coefficients, mut moved) = (Vec::new(), Vec::new(), vec![0; old.ops.len()]);
        for (step, &op) in old.ops.iter().enumerate().filter(|(step, _)| needed[*step]) {
            moved[step] = ops.len();
            ops.push(match op {
                Op::Coefficient(index) => {
                    coefficients.push(old.coefficients[index].clone());
                    Op::Coefficient(coefficients.len() - 1)
                }
                other => other.on(|operand| moved[operand]),
            });
        }
        old.stores.iter_mut().for_each(|store| store.1 = moved[store.1]);
        old.reductions.iter_mut().for_each(|reduction| reduction.1 = moved[reduction.1]);
        Program { ops, coefficients, ..old }
    }
}

impl Expr<'_> {
    fn unary(self, function: Unary) -> Self {
        self.pass.simplify(Op::Unary(function, self.step))
    }

    fn binary(self, function: Binary, other: Self) -> Self {
        self.pass.simplify(Op::Binary(function, self.step, other.step))
    }

    /// The magnitude.
    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    /// The square root.
    pub fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    /// The exponential.
    pub fn exp(self) -> Self {
        self.unary(Unary::Exp)
    }

    /// The natural logarithm.
    pub fn ln(self) -> Self {
        self.unary(Unary::Ln)
    }

    /// The sine.
    pub fn sin(self) -> Self {
        self.unary(Unary::Sin)
    }

    /// The cosine.
    pub fn cos(self) -> Self {
        self.unary(Unary::Cos)
    }

    /// The hyperbolic tangent.
    pub fn tanh(self) -> Self {
        self.unary(Unary::Tanh)
    }

    /// A whole power, by multiplication.
    pub fn powi(self, power: i32) -> Self {
        let (size, one) = (power.unsigned_abs(), self.pass.constant(1.0));
        let bits = (0..size.bit_width()).rev();
        let product = bits.fold(one, |part, bit| part * part * if size >> bit & 1 == 1 { self } else { one });
        if power < 0 { 1.0 / product } else { product }
    }

    /// Any constant power.
    pub fn powf(self, power: f64) -> Self {
        match power {
            0.5 => self.sqrt(),
            _ if power == f64::from(power as i32) => self.powi(power as i32),
            _ => self.binary(Binary::Pow, self.pass.constant(power)),
        }
    }

    /// A power that varies.
    pub fn pow(self, power: Self) -> Self {
        match self.pass.known(power.step) {
            Some(Coefficient::Constant(power)) => self.powf(power),
            _ => self.binary(Binary::Pow, power),
        }
    }

    /// The larger of two values.
    pub fn max(self, other: Self) -> Self {
        self.binary(Binary::Max, other)
    }

    /// The smaller of two values.
    pub fn min(self, other: Self) -> Self {
        self.binary(Binary::Min, other)
    }

    /// `positive` where this value is above zero, and `otherwise` elsewhere.
    pub fn select(self, positive: Self, otherwise: Self) -> Self {
        self.pass.simplify(Op::Select(self.step, positive.step, otherwise.step))
    }
}

impl Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

/// Implements an operator between two expressions, and with a number on either side.
macro_rules! arithmetic {
    ($($name:ident $method:ident),*) => {$(
        impl $name for Expr<'_> {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                self.binary(Binary::$name, other)
            }
        }
        impl $name<f64> for Expr<'_> {
            type Output = Self;
            fn $method(self, other: f64) -> Self {
                self.binary(Binary::$name, self.pass.constant(other))
            }
        }
        impl<'a> $name<Expr<'a>> for f64 {
            type Output = Expr<'a>;
            fn $method(self, other: Expr<'a>) -> Expr<'a> {
                other.pass.constant(self).binary(Binary::$name, other)
            }
        }
    )*};
}

arithmetic!(Add add, Sub sub, Mul mul, Div div);
