//! Errors and rates for a standing wave on curved cells: `cargo run --release --example convergence`.
//!
//! For a mesh of your own, take `sonofem::meshes::gmsh::read(path)?.mesh`.

use std::f64::consts::PI;

use sonofem::case::Material;
use sonofem::exact::{Mode, Wall};
use sonofem::meshes::generate;
use sonofem::study::{Level, Study};

fn main() -> sonofem::Result<()> {
    // The cells bend, and the cube's faces stay where they are.
    let bend = |[x, y, z]: [f64; 3]| [x + 0.1 * (PI * x).sin() * y * z, y + 0.1 * (PI * y).sin() * (x - z), z];
    let mesh = generate::mapped([2; 3], 2, bend)?;
    let mode = Mode::new([0.0; 3], [1.0; 3], Wall::Rigid, [1, 1, 1], 1.0);

    println!("degree    nodes  steps   L2 error  rate   H1 error  rate");
    for degree in 2..=5 {
        let study = Study::new(mesh.clone(), degree, Material::new(1.0, 1.0));
        let study = study.initial(|x| (mode.value(x, 0.0), mode.rate(x, 0.0)));
        let levels = study.converge(3, 0.5, |x, t| (mode.value(x, t), mode.gradient(x, t)))?;
        for Level { nodes, steps, errors, rates } in levels {
            let [l2, h1] = rates.map(|rates| [rates.l2, rates.h1].map(|rate| format!("{rate:.2}"))).unwrap_or_default();
            println!("{degree:6} {nodes:8} {steps:6} {:10.2e} {l2:>5} {:10.2e} {h1:>5}", errors.l2, errors.h1);
        }
    }
    println!("The rates tend to degree + 1 in L2, and to the degree in H1.");
    Ok(())
}
