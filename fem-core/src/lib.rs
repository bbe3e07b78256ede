//! Matrix-free spectral elements on hexahedra.

pub mod basis;
mod error;
pub mod mesh;
pub mod vector;

pub use error::{Error, Result};
pub use mesh::{Face, Group, Mesh};
pub use vector::Point;
