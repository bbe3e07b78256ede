//! Times the generators and the files at full size: `cargo run --release -p meshes --example timing`.
//!
//! The ASCII file is made by the `gmsh` program.

use std::error::Error;
use std::fs::File;
use std::process::Command;
use std::time::Instant;

use meshes::vtk::{Array, write_image};
use meshes::{generate, gmsh};

fn timed<T>(what: &str, work: impl FnOnce() -> T) -> T {
    let (start, result) = (Instant::now(), work());
    println!("{:6.2} s  {what}", start.elapsed().as_secs_f64());
    result
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let [binary, ascii, image] = ["binary.msh", "ascii.msh", "image.vti"].map(|name| folder.path().join(name));
    for order in [1, 2] {
        println!("512,000 cells of order {order}");
        let bent = |[x, y, z]: [f64; 3]| [x + 0.1 * y * y, y + 0.1 * z * z, z + 0.1 * x * x];
        let mesh = timed("generate", || generate::mapped([80; 3], order, bent))?;
        let mesh = timed("shuffle", || generate::shuffled(&mesh, 0));
        timed("write binary", || gmsh::write(&binary, &mesh))?;
        timed("read binary", || gmsh::read(&binary))?;
        Command::new("gmsh").arg(&binary).args(["-save", "-save_all", "-v", "1", "-o"]).arg(&ascii).status()?;
        timed("read ASCII", || gmsh::read(&ascii))?;
    }
    println!("30 M points, five f32 arrays");
    let values: Vec<f32> = (0..30_000_000).map(|i| i as f32).collect();
    let arrays = ["a", "b", "c", "d", "e"].map(|name| Array::new(name, &values));
    timed("write image", || write_image(File::create(image)?, [0.0; 3], [1.0; 3], [300, 250, 400], &arrays))?;
    Ok(())
}
