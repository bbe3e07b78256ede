//! Focused ultrasound with high-order, matrix-free finite elements.

pub mod case;
mod error;
pub mod exact;
#[allow(dead_code)]
mod picture;

pub use case::Case;
pub use error::{Error, Result};
