//! Mesh generators, Gmsh in and VTK out.
