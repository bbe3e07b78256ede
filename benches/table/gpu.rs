//! The GPU's tables.

use std::path::Path;

use fem_core::Device;
use fem_core::space::Lattice;
use meshes::generate::SIDES;
use sonofem::Case;
use sonofem::case::Precision::{F32, F64};
use sonofem::case::{Axis, Boundary, Domain, Grid, Material, Region, Scheme, Solver, Source};
use sonofem::exact::{Fluid, Radiator, Stack};

use crate::command::Workshop;
use crate::work::{Cells, Work};
use crate::{apply, head, plot};

const NODES: f64 = 30.7e6;
const ON_GPU: &[&str] = &["--device", "gpu"];

pub fn operators(device: &dyn Device) {
    let bandwidth = apply::rates(device, Cells::Box, 4, 4.0 * NODES)[1];
    println!("A copy moves {:.0} GB/s. Each pair is for degrees 4 and 6.\n", bandwidth / 1e9);
    head("work | G/s | fewest bytes a node | share of the copy's bandwidth | error");
    let row = |work: String, measure: &dyn Fn(usize) -> [f64; 3]| {
        let [[a, bytes_a, error_a], [b, bytes_b, error_b]] = [4, 6].map(measure);
        let [share_a, share_b] = [a * bytes_a, b * bytes_b].map(|moved| 100.0 * moved / bandwidth);
        let error = if error_a > 0.0 { format!("{:.2}%", 100.0 * error_a.max(error_b)) } else { String::new() };
        println!(
            "| {work} | {:.1} / {:.1} | {bytes_a:.0} / {bytes_b:.0} | {share_a:.0}% / {share_b:.0}% | {error} |",
            a / 1e9,
            b / 1e9
        );
    };
    let mut counted = Vec::new();
    for cells in [Cells::Trilinear, Cells::Curved, Cells::Box] {
        row(format!("{cells}, f64 apply"), &|degree| {
            [apply::rates(device, cells, degree, NODES)[0], apply::bytes(cells, degree), 0.0]
        });
        let [a, b] = [4, 6].map(|degree| apply::flops(cells, degree));
        counted.extend((cells != Cells::Box).then(|| format!("{a:.0} / {b:.0} on {cells} cells")));
    }
    let kinds = [(F64, false), (F64, true), (F32, false), (F32, true)];
    let works = [Cells::Trilinear, Cells::Box].map(|cells| kinds.map(|(p, w)| Work::new(cells, p, w, NODES, 1500)));
    for &work in works.as_flattened().iter().chain(&[Work { relaxing: true, ..works[1][3] }]) {
        row(work.to_string(), &|degree| {
            let (report, error) = Work { degree, ..work }.run(ON_GPU);
            [report.rate(), Work { degree, ..work }.bytes(), error]
        });
    }
    println!("\nAn apply's flops a node are {}.", counted.join(", and "));
}

/// ITRUSST benchmark 3 with the defaults, and coarser and finer.
pub fn skull() {
    let case = Case::parse(include_str!("../../demos/itrusst_bm3.toml"), Path::new(".")).unwrap();
    let (water, grid) = (Fluid::lossless(1500.0, 1000.0), &case.outputs.grids[0]);
    let lattice = Lattice { origin: grid.min, spacing: grid.spacing, shape: grid.shape() };
    let (behind, points): (Vec<usize>, Vec<_>) =
        (0..lattice.count()).map(|i| (i, lattice.point(i))).filter(|point| point.1[2] >= 0.0365).unzip();
    let stack = Stack::new(water).then(0.03, Fluid::lossless(2800.0, 1850.0).with_db_per_cm(4.0)).then(0.0365, water);
    let exact: Vec<f64> =
        stack.field(&Radiator::bowl(0.064, 0.064, 500e3, 60e3), &points).iter().map(|p| p.norm()).collect();
    head("nodes a wavelength | M nodes | steps | stepping, s | process, s | error");
    let (workshop, mut curve) = (Workshop::new(), Vec::new());
    for resolution in [Some(4.0), Some(4.5), Some(5.0), Some(5.5), None, Some(8.0)] {
        let mut case = case.clone();
        case.solver.nodes_per_wavelength = resolution;
        // The first run fills the cache of kernels.
        let report = [(); 2].map(|()| workshop.run(&case, ON_GPU)).into_iter().nth(1).unwrap();
        let amplitudes = workshop.amplitudes("plane", F32);
        let worst = behind.iter().zip(&exact).map(|(&i, exact)| (amplitudes[i] - exact).abs()).fold(0.0, f64::max);
        let (error, stepping) =
            (100.0 * worst / exact.iter().copied().fold(0.0, f64::max), report.number("/seconds/stepping"));
        assert!(resolution.is_some() || error < 1.0, "the defaults are {error}% off");
        let name = format!(
            "{:.2}{}",
            report.number("/case/solver/nodes_per_wavelength"),
            if resolution.is_none() { " (default)" } else { "" }
        );
        let (nodes, steps) = (report.number("/nodes") / 1e6, report.number("/steps"));
        println!("| {name} | {nodes:.1} | {steps} | {stepping:.3} | {:.2} | {error:.2}% |", report.process);
        curve.push((stepping, error));
    }
    plot::error_against_time(&curve, Path::new("out/error-against-time.png")).unwrap();
}

pub fn degrees() {
    head("G/s at degree | 2 | 3 | 4 | 5 | 6 | 7 | 8");
    for (cells, precision) in [(Cells::Trilinear, F64), (Cells::Box, F32)] {
        let work = Work::new(cells, precision, false, NODES / 2.0, 600);
        let rates = (2..=8).map(|degree| format!("{:.1}", Work { degree, ..work }.run(ON_GPU).0.rate() / 1e9));
        println!("| {work} | {} |", rates.collect::<Vec<_>>().join(" | "));
    }
}

pub fn shapes(device: &dyn Device) {
    let launch = 125.0 / apply::rates(device, Cells::Box, 2, 125.0)[0];
    println!("A pass over a few nodes takes {:.1} microseconds, and a step has two.\n", 1e6 * launch);
    head("box, f32 linear RK4, degree 6 | M nodes | G/s | microseconds a step");
    let cube = Work { degree: 6, ..Work::new(Cells::Box, F32, false, NODES, 600) };
    let row = |name: &str, report: crate::command::Report| {
        let (nodes, rate) = (report.number("/nodes"), report.rate());
        println!("| {name} | {:.1} | {:.1} | {:.0} |", nodes / 1e6, rate / 1e9, 1e6 * nodes / rate);
    };
    for (name, sides) in [
        ("cube", [1.0; 3]),
        ("thin along x", [0.01, 1.0, 1.0]),
        ("thin along z", [1.0, 1.0, 0.1]),
        ("long", [0.1, 0.1, 4.0]),
        ("odd", [0.37, 1.13, 0.71]),
    ] {
        row(name, Work { sides, ..cube }.run(ON_GPU).0);
    }
    row("small", Work { nodes: 1.1e6, ..cube }.run(ON_GPU).0);
    // Layers of a material that is water in all but name grade the cells, and leave the field as it is.
    let workshop = Workshop::new();
    let plain = cube.case(&workshop).0.grid(Grid::new("axis", [0.0; 3], [0.0, 0.0, 0.03], 1e-3));
    let layer = |case: Case, i: u32| {
        case.region(Region::slab("layer", Axis::Z, 0.007 * f64::from(i), 0.007 * f64::from(i) + 0.002))
    };
    let graded = (1..12).fold(plain.clone().material("layer", Material::new(1500.0, 1000.0)), layer);
    let [wanted, (report, found)] = [plain, graded].map(|mut case| {
        case.solver.steps = Some(1500);
        (workshop.run(&case, ON_GPU), workshop.amplitudes("axis", F32))
    });
    assert!(found.iter().zip(&wanted.1).skip(6).all(|(a, b)| (a - b).abs() < 0.01 * wanted.0.number("/peak/pressure")));
    row("graded", report);
    row("a sheet of one cell", between_walls(|side| [0.001, side / 2.0, side], 0.69));
    row("a rod of 2 x 2 cells", between_walls(|length| [0.002, 0.002, length], 59.0));
}

/// Walls need no absorbing layers, so a box between them can be as thin as a cell. It has a piston on its floor, and `corner`
/// gives its top corner for a `size`. The wave meets no end in its time, so a small box must give the same.
fn between_walls(corner: fn(f64) -> [f64; 3], size: f64) -> crate::command::Report {
    let solver = Solver::default().degree(6).nodes_per_wavelength(8.99).precision(F32).scheme(Scheme::Rk4);
    let [(report, found), (_, wanted)] = [size, 0.08].map(|size| {
        let ([x, y, z], workshop) = (corner(size), Workshop::new());
        let case = Case::new(Domain::cuboid([-x, -y, 0.0], [x, y, z]), "water")
            .material("water", Material::new(1500.0, 1000.0))
            .source(Source::piston([0.0; 3], [0.0, 0.0, 1.0], 0.0018).frequency(500e3).pressure(10e3))
            .solver(solver.clone().time_step(4e-8).steps(600))
            .grid(Grid::new("axis", [0.0, 0.0, 0.004], [0.0, 0.0, 0.016], 1e-3));
        let case = SIDES[..4].iter().fold(case, |case, &wall| case.boundary(wall, Boundary::Rigid));
        (workshop.run(&case, ON_GPU), workshop.amplitudes("axis", F32))
    });
    assert!(found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 0.01 * wanted[0]), "{found:?}, not {wanted:?}");
    report
}

/// Set-up and output for a Gmsh file, with the default grid over the whole domain.
pub fn files() {
    head("Gmsh case | degree | M nodes | set-up, s | output, s | process less stepping, s");
    for (degree, westervelt) in [(4, false), (6, false), (4, true)] {
        let (workshop, work) =
            (Workshop::new(), Work { degree, ..Work::new(Cells::Trilinear, F64, westervelt, NODES, 400) });
        let case = work.case(&workshop).0;
        let report = [(); 2].map(|()| workshop.run(&case, ON_GPU)).into_iter().nth(1).unwrap();
        assert!((report.number("/peak/pressure") / 10e3 - 1.0).abs() < 0.01);
        let [setup, stepping, output] =
            ["setup", "stepping", "output"].map(|part| report.number(&format!("/seconds/{part}")));
        println!(
            "| {work} | {degree} | {:.1} | {setup:.2} | {output:.2} | {:.2} |",
            report.number("/nodes") / 1e6,
            report.process - stepping
        );
    }
}

/// A hundred steps are too few to settle, so a probe near the source is compared with that of a small case.
pub fn large() {
    head("100 steps | M nodes | set-up, s | stepping, s | output, s | G/s | error");
    for (cells, precision, westervelt, nodes) in
        [(Cells::Trilinear, F64, true, 432e6), (Cells::Box, F32, false, 1.02e9)]
    {
        let (work, mut step) = (Work { degree: 6, ..Work::new(cells, precision, westervelt, nodes, 100) }, None);
        let [(report, trace), (_, wanted)] = [nodes, 2e6].map(|nodes| {
            let workshop = Workshop::new();
            let (mut case, [x, y, _]) = Work { nodes, ..work }.case(&workshop);
            case.solver.time_step = step;
            let report = workshop
                .run(&case.probe("near", [x, y, 1e-3]).grid(Grid::new("point", [x, y, 0.0], [x, y, 0.0], 1.0)), ON_GPU);
            step = Some(report.number("/time_step"));
            (report, workshop.trace())
        });
        let error = trace.iter().zip(&wanted).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
            / wanted.iter().fold(0.0, |all, x| x.abs().max(all));
        assert!(error < 0.01, "{work}: the probe is {error} off");
        let [setup, stepping, output] =
            ["setup", "stepping", "output"].map(|part| report.number(&format!("/seconds/{part}")));
        let (nodes, rate) = (report.number("/nodes") / 1e6, report.rate() / 1e9);
        println!(
            "| {work} | {nodes:.0} | {setup:.1} | {stepping:.1} | {output:.1} | {rate:.1} | {:.2}% |",
            100.0 * error
        );
    }
}
