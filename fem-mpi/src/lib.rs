//! Shares a space of `fem-core` among the ranks of an MPI job.
//!
//! Each rank of a [`Team`] takes a [`Share`] of one space, makes its operator on that part alone, and loads it through
//! the share. The back end that results runs passes as if it held the whole: it fetches ghosts when they are needed,
//! and its reductions cover all ranks. A team of one costs nothing, and needs no MPI.
//!
//! Whatever involves other ranks must be called by all of them, in the same order, and by one thread at a time.

mod backend;
#[cfg(feature = "mpi")]
mod job;
mod partition;
mod post;
mod share;
mod team;

pub use share::{Share, Sums};
pub use team::{Team, Traffic};
