//! A bowl behind a plate of bone, built in Rust: `cargo run --release --example builder`.

use sonofem::case::{Axis, Domain, Grid, Material, Region, Source};
use sonofem::{Case, Device};

fn main() -> sonofem::Result<()> {
    let case = Case::new(Domain::cuboid([-0.01, -0.01, 0.0], [0.01, 0.01, 0.03]), "water")
        .material("water", Material::new(1500.0, 1000.0))
        .material("bone", Material::new(2800.0, 1850.0).attenuation(46.0, 500e3, 1.0))
        .region(Region::slab("bone", Axis::Z, 0.007, 0.009))
        .source(Source::bowl([0.0; 3], [0.0, 0.0, 1.0], 0.02, 0.02).frequency(500e3).pressure(60e3))
        .grid(Grid::new("axis", [0.0; 3], [0.0, 0.0, 0.03], 0.002));
    let outcome = case.run(Device::Auto)?;

    let axis = &outcome.grids[0];
    for (index, amplitude) in axis.fields.amplitudes[0].iter().enumerate() {
        println!("{:4.0} mm {:6.1} kPa", 1e3 * axis.lattice.point(index)[2], 1e-3 * amplitude);
    }
    println!("focus: {}", outcome.summary.focus);
    println!("wrote {} in out/builder", outcome.save("out/builder")?.join(", "));
    Ok(())
}
