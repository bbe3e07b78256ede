//! NIfTI files, the regions that use them, and the tissues of a CT.

#[path = "../common/mod.rs"]
mod common;
mod ct;
mod files;
mod regions;

use std::path::PathBuf;

use fem_core::Point;
use fem_core::vector::{ravel, unravel};
use sonofem::case::{Case, Material};
use sonofem::scan::{Entry, Grid, Stored, Volume, Voxels};

const MM: f64 = 1e-3;

/// A case that ends with the head of a region's table.
const CASE: &str = r#"domain = { min = [-0.1, -0.1, -0.1], max = [0.1, 0.1, 0.1] }
materials.water = { sound_speed = 1500, density = 1000 }
materials.bone = { sound_speed = 2800, density = 1850, diffusivity = 1e-3 }
sources = [{ kind = "boundary", boundary = "z_min", frequency = 5e5, pressure = 1 }]
medium.background = "water"
[[medium.regions]]
"#;

/// A temporary folder of volumes.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        path
    }

    fn volume<T: Stored>(&self, name: &str, grid: &Grid, values: &[T]) -> PathBuf {
        self.write(name, &nifti_bytes(grid, values))
    }

    fn case(&self, region: &str) -> sonofem::Result<Case> {
        Case::parse(&format!("{CASE}{region}"), self.0.path())
    }

    fn load(&self, region: &str) -> sonofem::Result<Voxels> {
        Voxels::load(&self.case(region)?, 0)
    }
}

fn nifti_bytes<T: Stored>(grid: &Grid, values: &[T]) -> Vec<u8> {
    let mut bytes = Vec::new();
    Volume::write(grid, values, &mut bytes).unwrap();
    bytes
}

/// A grid about the origin, with axes in mm.
fn centred(shape: [usize; 3], axes: [Point; 3]) -> Grid {
    let axes = axes.map(|axis| axis.map(|x| x * MM));
    let origin = Grid::new(shape, [0.0; 3], axes).unwrap().to_world(shape.map(|size| 0.5 - 0.5 * size as f64));
    Grid::new(shape, origin, axes).unwrap()
}

const CUBES: [Point; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
/// Left-handed, turned, and of unequal sides.
const OBLIQUE: [Point; 3] = [[0.0, 0.0, -0.5], [0.64, 0.48, 0.0], [-0.9, 1.2, 0.0]];

/// The centre of each voxel, in mm.
fn centres(grid: &Grid) -> impl Iterator<Item = Point> {
    (0..grid.count()).map(|voxel| grid.to_world(unravel(voxel, grid.shape).map(|i| i as f64)).map(|x| x / MM))
}

/// The entry at a point in mm, unless it is clear.
fn entry_at(voxels: &Voxels, point: Point) -> Option<&Entry> {
    let index = voxels.grid.to_index(point.map(|x| x * MM)).map(|i| i.round() as usize);
    voxels.palette.get(voxels.entries[ravel(index, voxels.grid.shape)] as usize)
}

#[track_caller]
fn assert_near(value: f64, wanted: f64, tolerance: f64) {
    assert!((value - wanted).abs() <= tolerance, "{value} is not within {tolerance} of {wanted}");
}

#[track_caller]
fn assert_refused<T>(result: sonofem::Result<T>, parts: &[&str]) {
    let Err(error) = result else { panic!("not refused: {parts:?}") };
    assert_eq!(error.exit_status(), 2);
    for part in parts {
        assert!(error.to_string().contains(part), "{part:?} is not in:\n{error}");
    }
}
