//! Mesh generators, Gmsh in and VTK out.

mod error;
pub mod generate;
pub mod gmsh;
pub mod vtk;

pub use error::{Error, Result};
