//! Measures the memory that the command takes: on the host as its peak, and on a GPU as the fall in what is free.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use fem_core::Device;
use sonofem::case::Precision::{F32, F64};
use sonofem::case::{Axis, Grid, Material, Region};

use crate::command::{Report, Workshop};
use crate::head;
use crate::work::{Cells, Work};

pub fn table(gpu: Option<&dyn Device>, nodes: f64) {
    head("work, two materials | degree | M nodes | bytes a node");
    for (cells, precision, westervelt, degree) in [(Cells::Box, F32, false, 6), (Cells::Trilinear, F64, true, 4)] {
        let (workshop, work) = (Workshop::new(), Work { degree, ..Work::new(cells, precision, westervelt, nodes, 3) });
        let (case, [x, y, _]) = work.case(&workshop);
        // The distorted cube has flat cell faces across its middle.
        let second = Material { sound_speed: 1600.0, density: 1100.0, ..case.materials["water"].clone() };
        let case = case.material("second", second).region(Region::slab(
            "second",
            Axis::Z,
            if cells == Cells::Box { 0.03 } else { x },
            10.0,
        ));
        let case = case.grid(Grid::new("axis", [x, y, 0.0], [x, y, 0.03], 1e-3));
        let (report, bytes) = match gpu {
            Some(gpu) => during(gpu, || workshop.run(&case, &["--device", "gpu"])),
            None => largest_process(&workshop, || workshop.run(&case, &["--device", "cpu"])),
        };
        let nodes = report.number("/nodes");
        println!("| {work} | {degree} | {:.1} | {:.0} |", nodes / 1e6, bytes / nodes);
    }
}

/// What a run gives, and the most bytes that it took on a GPU.
pub fn during<R: Send>(gpu: &dyn Device, run: impl FnOnce() -> R + Send) -> (R, f64) {
    let free = || gpu.free_memory().unwrap() as f64;
    let (before, mut most) = (free(), 0.0f64);
    std::thread::scope(|scope| {
        let run = scope.spawn(run);
        while !run.is_finished() {
            most = most.max(before - free());
            std::thread::sleep(Duration::from_millis(2));
        }
        (run.join().unwrap(), most)
    })
}

/// A run's report, and the most bytes that any of its processes held. Only Linux tells that, and it is zero elsewhere.
pub fn largest_process(workshop: &Workshop, run: impl FnOnce() -> Report + Send) -> (Report, f64) {
    let peak = |process: PathBuf| {
        fs::read_link(process.join("cwd")).ok().filter(|folder| folder.join("") == workshop.path(""))?;
        let status = fs::read_to_string(process.join("status")).ok()?;
        status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<f64>().ok()
    };
    std::thread::scope(|scope| {
        let (run, mut most) = (scope.spawn(run), 0.0);
        while !run.is_finished() {
            let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
            most = processes.filter_map(|entry| peak(entry.path())).fold(most, f64::max);
            std::thread::sleep(Duration::from_millis(200));
        }
        (run.join().unwrap(), 1024.0 * most)
    })
}
