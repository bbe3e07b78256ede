//! The one place where the instruction set and the degree become compile-time constants.

use fearless_simd::prelude::*;
use fearless_simd::{Level, SimdFloatElement};

use super::memory::Ahead;
use super::{batch, integrand, pencil, pointwise};
use crate::Precision;

/// `f32` or `f64`.
pub trait Scalar: SimdFloatElement + Into<f64> + Send + Sync + 'static {
    /// The widest vector of this type.
    type Lanes<S: Simd>: SimdFloat<S, Element = Self>;
    const PRECISION: Precision;
    fn of(value: f64) -> Self;
}

impl Scalar for f32 {
    type Lanes<S: Simd> = S::f32s;
    const PRECISION: Precision = Precision::F32;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }
}

impl Scalar for f64 {
    type Lanes<S: Simd> = S::f64s;
    const PRECISION: Precision = Precision::F64;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }
}

/// The most lanes that a vector has.
pub const MAX_LANES: usize = 16;

impl<T: Scalar> dyn Loops<T> + '_ {
    /// Copies values with vectors. The C library's string instructions are several times slower on some processors.
    ///
    /// # Safety
    /// Both places must be valid for `length` values, and must not overlap.
    pub unsafe fn copy(&self, from: *const T, to: *mut T, length: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match length >= 2 * MAX_LANES {
                true => self.execute(&pointwise::Formula::Sum(T::default(), &[(T::of(1.0), from)], &[]), to, length),
                false => std::ptr::copy_nonoverlapping(from, to, length),
            }
        }
    }
}

/// The vector at `at`.
///
/// # Safety
/// A whole vector must be readable there.
#[inline(always)]
pub unsafe fn load<S: Simd, V: SimdBase<S>>(simd: S, at: *const V::Element) -> V {
    // SAFETY: the caller's promise.
    V::from_slice(simd, unsafe { std::slice::from_raw_parts(at, V::LEN) })
}

/// Writes a vector at `at`.
///
/// # Safety
/// A whole vector must be writable there.
#[inline(always)]
pub unsafe fn store<S: Simd, V: SimdBase<S>>(at: *mut V::Element, vector: V) {
    // SAFETY: the caller's promise.
    vector.store_slice(unsafe { std::slice::from_raw_parts_mut(at, V::LEN) });
}

/// The halves of a matrix, from [`crate::operator::even_odd`], with room for the highest degree.
pub type Halves<T> = [[[T; 5]; 5]; 2];

pub fn halves<T: Scalar>(parts: [Vec<f64>; 2]) -> Halves<T> {
    parts.map(|part| {
        let (half, mut rows) = (part.len().isqrt(), [[T::default(); 5]; 5]);
        part.iter().enumerate().for_each(|(entry, &value)| rows[entry / half][entry % half] = T::of(value));
        rows
    })
}

/// Each entry as a whole vector, which a multiplication can read from memory. AVX2 needs an instruction more for a scalar.
#[inline(always)]
pub fn splat<T: Scalar, S: Simd>(simd: S, matrix: &Halves<T>) -> Halves<T::Lanes<S>> {
    let mut vectors = [[[T::Lanes::<S>::splat(simd, T::default()); 5]; 5]; 2];
    for (to, &from) in
        vectors.as_flattened_mut().as_flattened_mut().iter_mut().zip(matrix.as_flattened().as_flattened())
    {
        *to = T::Lanes::<S>::splat(simd, from);
    }
    std::hint::black_box(vectors)
}

/// The product of a line of values with a matrix that is unchanged by reversal or, if `ODD`, negated by it.
#[inline(always)]
pub fn product<S: Simd, V: SimdFloat<S>, const N: usize, const ODD: bool>(matrix: &Halves<V>, u: [V; N]) -> [V; N] {
    let (mut sums, mut differences, mut result) = (u, u, u);
    for j in 0..N / 2 {
        (sums[j], differences[j]) = (u[j] + u[N - 1 - j], u[j] - u[N - 1 - j]);
    }
    for i in 0..N.div_ceil(2) {
        let (mut even, mut odd) = (sums[0] * matrix[0][i][0], differences[0] * matrix[1][i][0]);
        for j in 1..N.div_ceil(2) {
            even = sums[j].mul_add(matrix[0][i][j], even);
        }
        for j in 1..N / 2 {
            odd = differences[j].mul_add(matrix[1][i][j], odd);
        }
        if 2 * i + 1 == N {
            result[i] = if ODD { odd } else { even };
        } else {
            (result[i], result[N - 1 - i]) = (even + odd, if ODD { odd - even } else { even - odd });
        }
    }
    result
}

/// The inner loops, compiled for one instruction set and one degree. Each has the contract of the function it calls.
pub trait Loops<T>: Send + Sync {
    fn lanes(&self) -> usize;
    unsafe fn execute(&self, formula: &pointwise::Formula<T>, to: *mut T, length: usize);
    unsafe fn pencil(&self, pencil: &pencil::Pencil<T>, input: *const T, room: pencil::Room<T>, ahead: &mut Ahead);
    unsafe fn batches(&self, batches: &batch::Batches<T>, input: [&[T]; 2], result: [&mut [T]; 2], ahead: &mut Ahead);
    unsafe fn integrate(&self, task: &integrand::Task<T>, ahead: &mut Ahead);
}

struct Compiled<S, const N: usize>(S);

impl<T: Scalar, S: Simd, const N: usize> Loops<T> for Compiled<S, N> {
    fn lanes(&self) -> usize {
        T::Lanes::<S>::LEN
    }

    unsafe fn execute(&self, formula: &pointwise::Formula<T>, to: *mut T, length: usize) {
        // SAFETY: the caller's promise.
        unsafe { pointwise::execute(self.0, formula, to, length) }
    }

    unsafe fn pencil(&self, pencil: &pencil::Pencil<T>, input: *const T, room: pencil::Room<T>, ahead: &mut Ahead) {
        match pencil.is_modulated() {
            false => self.0.vectorize(
                // SAFETY: the caller's promise.
                #[inline(always)]
                || unsafe { pencil::apply::<T, S, N, false>(self.0, pencil, input, room, ahead) },
            ),
            true => self.0.vectorize(
                // SAFETY: the caller's promise.
                #[inline(always)]
                || unsafe { pencil::apply::<T, S, N, true>(self.0, pencil, input, room, ahead) },
            ),
        }
    }

    unsafe fn batches(&self, batches: &batch::Batches<T>, input: [&[T]; 2], result: [&mut [T]; 2], ahead: &mut Ahead) {
        self.0.vectorize(
            // SAFETY: the caller's promise.
            #[inline(always)]
            || unsafe { batch::apply::<T, S, N>(self.0, batches, input, result, ahead) },
        );
    }

    unsafe fn integrate(&self, task: &integrand::Task<T>, ahead: &mut Ahead) {
        self.0.vectorize(
            // SAFETY: the caller's promise.
            #[inline(always)]
            || unsafe { integrand::integrate::<T, S, N>(self.0, task, ahead) },
        );
    }
}

/// The name of the best instruction set here, and its loops for `degree`.
pub fn select<T: Scalar>(degree: usize) -> (&'static str, Box<dyn Loops<T>>) {
    fn sized<T: Scalar, S: Simd>(simd: S, degree: usize) -> Box<dyn Loops<T>> {
        match degree {
            1 => Box::new(Compiled::<S, 2>(simd)),
            2 => Box::new(Compiled::<S, 3>(simd)),
            3 => Box::new(Compiled::<S, 4>(simd)),
            4 => Box::new(Compiled::<S, 5>(simd)),
            5 => Box::new(Compiled::<S, 6>(simd)),
            6 => Box::new(Compiled::<S, 7>(simd)),
            7 => Box::new(Compiled::<S, 8>(simd)),
            _ => Box::new(Compiled::<S, 9>(simd)),
        }
    }
    let level = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    return match (level.as_avx512(), level.as_avx2(), level.as_sse2()) {
        (Some(simd), ..) => ("AVX-512", sized(simd, degree)),
        (_, Some(simd), _) => ("AVX2", sized(simd, degree)),
        (.., simd) => ("SSE2", sized(simd.expect("Rust's x86 targets have SSE2"), degree)),
    };
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    return (std::env::consts::ARCH, fearless_simd::dispatch!(level, simd => sized(simd, degree)));
}

/// Runs `work` with subnormal numbers flushed to zero. They fill the space ahead of a wave, and some processors take
/// a hundred times longer over them.
pub fn flushing_subnormals<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        struct Restore(u32);
        fn set(control: u32) {
            // SAFETY: only the two flush bits of a valid control word change. They alter no result above 1e-38.
            unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &control, options(nostack)) }
        }
        impl Drop for Restore {
            fn drop(&mut self) {
                set(self.0);
            }
        }
        let mut saved = Restore(0);
        // SAFETY: writes four bytes to a local.
        unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &mut saved.0, options(nostack)) }
        set(saved.0 | 0x8040);
        work()
    }
    #[cfg(not(target_arch = "x86_64"))]
    work()
}
