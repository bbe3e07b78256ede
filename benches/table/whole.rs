//! A whole head, from its CT to the report.

#[path = "../../demos/head_ct/phantom.rs"]
mod phantom;

use std::fs::File;

use fem_core::Device;
use sonofem::Case;
use sonofem::case::{Domain, Mapping, Material, Region, Source};
use sonofem::scan::Volume;

use crate::command::Workshop;
use crate::{head, memory};

pub fn whole_head(device: &dyn Device) {
    let workshop = Workshop::new();
    let (grid, values) = phantom::head([0.18, 0.22, 0.18], 0.5e-3).unwrap();
    Volume::write_gzip(&grid, &values, File::create(workshop.path("ct.nii.gz")).unwrap()).unwrap();
    let bowl = Source::bowl([0.01, 0.0, 0.092], [-0.1, 0.0, -1.0], 0.064, 0.064).frequency(500e3).pressure(60e3);
    head(
        "box | M nodes | steps | stepping, s | the rest of the process, s | GB on the GPU | GB on the host | focus, kPa",
    );
    let mut beam = None;
    // The first run also fills the cache of kernels.
    for (name, [min, max]) in [("the beam", [[-0.035, -0.04, 0.0], [0.045, 0.04, 0.09]]), ("the head", grid.bounds())] {
        let case = Case::new(Domain::cuboid(min, max), "water").material("water", Material::new(1500.0, 1000.0));
        let case = case.region(Region::ct("ct.nii.gz", Mapping::KPlan)).source(bowl.clone());
        let run = || memory::largest_process(&workshop, || workshop.run(&case, &["--device", "gpu"]));
        let ((report, host), gpu) = memory::during(device, run);
        let [nodes, steps, stepping, focus] =
            ["/nodes", "/steps", "/seconds/stepping", "/focus/pressure"].map(|key| report.number(key));
        // The far side of the skull sends back a few percent.
        assert!((focus / *beam.get_or_insert(focus) - 1.0).abs() < 0.05, "the focus has {focus} Pa, not {beam:?}");
        let (nodes, rest, [gpu, host]) = (nodes / 1e6, report.process - stepping, [gpu, host].map(|bytes| bytes / 1e9));
        println!(
            "| {name} | {nodes:.0} | {steps} | {stepping:.1} | {rest:.1} | {gpu:.1} | {host:.1} | {:.1} |",
            focus / 1e3
        );
    }
}
