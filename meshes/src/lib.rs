//! Mesh generators, Gmsh in and VTK out.

pub mod generate;
