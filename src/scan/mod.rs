//! Media from scans: NIfTI volumes, and the material of each of their voxels.
//!
//! A [`Volume`] is a file's numbers on a [`Grid`]. [`Voxels`] are what a region of a case makes of them.

mod ct;
mod grid;
mod head;
mod morphology;
mod volume;
mod voxels;
mod write;

pub use grid::Grid;
pub use volume::Volume;
pub use voxels::{CLEAR, Entry, Voxels};
pub use write::Stored;
