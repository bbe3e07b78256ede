//! The vector loops behind the instructions of a pass's pointwise part.

use fearless_simd::prelude::*;

use super::simd::{Scalar, load, store};
use crate::pass::{Binary, Op, Unary};

/// An instruction, with the addresses of its operands' values.
pub enum Formula<'a, T> {
    /// A number, plus multiples, plus multiples of products.
    Sum(T, &'a [(T, *const T)], &'a [(T, *const T, *const T)]),
    /// Any other operation.
    Other(Op, [*const T; 3]),
}

/// Writes a formula's values for `length` nodes, at least two vectors' worth.
///
/// # Safety
/// `to` and the operands must be valid for `length` values, and `to` must overlap no operand.
#[inline(never)]
pub unsafe fn execute<T: Scalar, S: Simd>(simd: S, formula: &Formula<T>, to: *mut T, length: usize) {
    simd.vectorize(
        #[inline(always)]
        || {
            let lanes = T::Lanes::<S>::LEN;
            // SAFETY: each chunk lies within `length`. The last may repeat some nodes, with the same result.
            unsafe {
                if length >= 8 * lanes {
                    for at in (0..length).step_by(8 * lanes) {
                        chunk::<T, S, 8>(simd, formula, to, at.min(length - 8 * lanes));
                    }
                } else {
                    for at in (0..length).step_by(2 * lanes) {
                        chunk::<T, S, 2>(simd, formula, to, at.min(length - 2 * lanes));
                    }
                }
            }
        },
    );
}

/// [`execute`] for `W` vectors from node `at`.
#[inline(always)]
unsafe fn chunk<T: Scalar, S: Simd, const W: usize>(simd: S, formula: &Formula<T>, to: *mut T, at: usize) {
    let (lanes, zero) = (T::Lanes::<S>::LEN, T::Lanes::<S>::splat(simd, T::default()));
    let mut values = [zero; W];
    /// Sets each of `values`, with the names in brackets standing for the vectors at those addresses.
    macro_rules! each {
        ($value:ident, [$($operand:ident),*] => $formula:expr) => {
            for w in 0..W {
                // SAFETY: the caller's promise.
                $(let $operand: T::Lanes<S> = unsafe { load(simd, $operand.add(at + w * lanes)) };)*
                let $value = values[w];
                values[w] = $formula;
            }
        };
    }
    match *formula {
        Formula::Sum(number, multiples, products) => {
            values = [T::Lanes::<S>::splat(simd, number); W];
            for &(scale, a) in multiples {
                each!(sum, [a] => a.mul_add(scale, sum));
            }
            for &(scale, a, b) in products {
                each!(sum, [a, b] => (a * scale).mul_add(b, sum));
            }
        }
        Formula::Other(op, [a, b, c]) => match op {
            Op::Binary(Binary::Max, ..) => each!(_old, [a, b] => a.max(b)),
            Op::Binary(Binary::Min, ..) => each!(_old, [a, b] => a.min(b)),
            Op::Binary(Binary::Div, ..) => each!(_old, [a, b] => a / b),
            Op::Select(..) => each!(_old, [a, b, c] => a.simd_gt(zero).select(b, c)),
            Op::Unary(Unary::Abs, _) => each!(_old, [a] => a.max(-a)),
            Op::Unary(Unary::Sqrt, _) => each!(_old, [a] => a.sqrt()),
            Op::Unary(Unary::Exp, _) => {
                each!(_old, [a] => T::Lanes::<S>::from_fn(simd, |lane| T::of(a[lane].into().exp())))
            }
            _ => unreachable!("every other step is a sum, or reads a node"),
        },
    }
    for w in 0..W {
        // SAFETY: the caller's promise.
        unsafe { store(to.add(at + w * lanes), values[w]) };
    }
}
