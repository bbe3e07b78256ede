//! Focused ultrasound with high-order, matrix-free finite elements.
//!
//! A [`Case`] says what to simulate. It is read from a file or built in Rust, and running it gives an [`Outcome`].
//!
//! ```
//! use sonofem::case::{Domain, Material, Source};
//! use sonofem::{Case, Device};
//!
//! let case = Case::new(Domain::cuboid([-0.006, -0.006, 0.0], [0.006, 0.006, 0.012]), "water")
//!     .material("water", Material::new(1500.0, 1000.0))
//!     .source(Source::bowl([0.0; 3], [0.0, 0.0, 1.0], 0.012, 0.008).frequency(500e3).pressure(60e3));
//! let outcome = case.run(Device::Auto)?;
//! println!("{}", outcome.summary.focus);
//! # assert!(outcome.summary.focus.pressure > 300e3);
//! # Ok::<(), sonofem::Error>(())
//! ```
//!
//! [`study`] measures convergence on your own mesh, against the solutions in [`exact`] or your own.

pub mod case;
mod checkpoint;
pub mod command;
mod device;
mod error;
pub mod exact;
mod heat;
mod measure;
pub mod outcome;
mod picture;
mod report;
mod run;
pub mod scan;
mod setup;
mod signal;
mod stop;
pub mod study;
mod transducer;
mod wave;

pub use case::Case;
pub use device::Device;
pub use error::{Error, Result};
pub use outcome::Outcome;
pub use run::{Estimate, Progress, Simulation, Sweep};
pub use {fem_core, fem_gpu, fem_mpi, meshes};

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/operators.md")]
struct OperatorsPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/forms.md")]
struct FormsPage;
