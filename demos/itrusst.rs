//! Runs benchmarks 1 to 6 of the ITRUSST intercomparison (Aubry et al. 2022, J. Acoust. Soc. Am. 152, 1003) with both
//! of its sources and the default settings, and prints how far each is from its reference.
//!
//!     cargo run --release --example itrusst [-- --check] [NUMBER...]
//!
//! The flat benchmarks are compared with their exact fields, and the curved ones with a finer run. A GPU takes about a
//! minute, and a few cores take hours. `--check` only sets the cases up.

use sonofem::case::{Axis, Domain, Grid, Material, Region, Solver, Source};
use sonofem::exact::{Fluid, Radiator, Stack};
use sonofem::{Case, Device, Result, Simulation};

const MM: f64 = 1e-3;
const FREQUENCY: f64 = 500e3;
const PRESSURE: f64 = 60e3;
/// Where the curved benchmarks' shells have their centre, along the axis.
const CENTRE: f64 = 105.0 * MM;

type Tissue = (&'static str, Fluid);
const WATER: Tissue = ("water", Fluid::lossless(1500.0, 1000.0));
const SKIN: Tissue = ("skin", Fluid::lossless(1610.0, 1090.0).with_db_per_cm(0.2));
const BRAIN: Tissue = ("brain", Fluid::lossless(1560.0, 1040.0).with_db_per_cm(0.3));
const CORTICAL: Tissue = ("cortical", Fluid::lossless(2800.0, 1850.0).with_db_per_cm(4.0));
const TRABECULAR: Tissue = ("trabecular", Fluid::lossless(2300.0, 1700.0).with_db_per_cm(8.0));

/// The fluid around the source, and the depth in mm at which each layer begins on the axis.
fn layers(benchmark: usize) -> (Tissue, &'static [(f64, Tissue)]) {
    match benchmark {
        1 => (WATER, &[]),
        2 => (("lossy water", WATER.1.with_db_per_cm(1.0)), &[]),
        3 | 5 => (WATER, &[(30.0, CORTICAL), (36.5, WATER)]),
        _ => (WATER, &[(26.0, SKIN), (30.0, CORTICAL), (31.5, TRABECULAR), (35.5, CORTICAL), (36.5, BRAIN)]),
    }
}

fn case(benchmark: usize, source: Source) -> Case {
    let add = |case: Case, (name, fluid): Tissue| {
        case.material(
            name,
            Material::new(fluid.sound_speed, fluid.density).attenuation(fluid.attenuation, FREQUENCY, 1.0),
        )
    };
    let (front, layers) = layers(benchmark);
    let plane = Grid::new("plane", [-35.0 * MM, 0.0, 0.0], [35.0 * MM, 0.0, 120.0 * MM], 0.5 * MM);
    let case = Case::new(Domain::cuboid([-35.0 * MM, -35.0 * MM, 0.0], [35.0 * MM, 35.0 * MM, 120.0 * MM]), front.0);
    let case = add(case, front).source(source.frequency(FREQUENCY).pressure(PRESSURE)).grid(plane);
    layers.iter().fold(case, |case, &(depth, tissue)| {
        add(case, tissue).region(match benchmark {
            5.. => Region::sphere(tissue.0, [0.0, 0.0, CENTRE], CENTRE - depth * MM),
            _ => Region::slab(tissue.0, Axis::Z, depth * MM, 1.0),
        })
    })
}

/// One row of the table.
fn compare(benchmark: usize, case: &Case, radiator: &Radiator) -> Result<String> {
    let (outcome, (front, layers)) = (case.run(Device::Auto)?, layers(benchmark));
    let (summary, grid) = (&outcome.summary, &outcome.grids[0]);
    let points: Vec<_> = (0..grid.lattice.count()).map(|index| grid.lattice.point(index)).collect();
    // The paper compares from the bowl's rim on or, with a skull, behind it.
    let inner = layers.last().map_or(9.5, |layer| layer.0) * MM;
    let counts = |[x, _, z]: [f64; 3]| if benchmark >= 5 { x.hypot(z - CENTRE) < CENTRE - inner } else { z >= inner };
    let counted: Vec<usize> = (0..points.len()).filter(|&i| counts(points[i])).collect();
    let reference: Vec<f64> = if benchmark >= 5 {
        let finer = 1.3 * summary.case.solver.nodes_per_wavelength.unwrap_or(0.0);
        let finer = case
            .clone()
            .solver(Solver::default().degree(summary.degree).nodes_per_wavelength(finer))
            .run(Device::Auto)?;
        counted.iter().map(|&i| finer.grids[0].fields.amplitudes[0][i]).collect()
    } else {
        let stack = layers.iter().fold(Stack::new(front.1), |stack, (depth, tissue)| stack.then(depth * MM, tissue.1));
        stack
            .field(radiator, &counted.iter().map(|&i| points[i]).collect::<Vec<_>>())
            .iter()
            .map(|p| p.norm())
            .collect()
    };
    let worst = counted
        .iter()
        .zip(&reference)
        .map(|(&i, wanted)| (grid.fields.amplitudes[0][i] - wanted).abs())
        .fold(0.0, f64::max);
    let error = 100.0 * worst / reference.iter().copied().fold(0.0, f64::max);
    Ok(format!(
        "{error:5.2}%  {:6.1} M  {:6.1} s  {}",
        summary.nodes as f64 / 1e6,
        summary.seconds.total,
        summary.focus
    ))
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let chosen: Vec<usize> = arguments.iter().filter_map(|argument| argument.parse().ok()).collect();
    let (apex, axis) = ([0.0; 3], [0.0, 0.0, 1.0]);
    println!("benchmark   error     nodes      time  focus");
    for benchmark in (1..=6).filter(|number| chosen.is_empty() || chosen.contains(number)) {
        for (name, source, radiator) in [
            (
                "bowl",
                Source::bowl(apex, axis, 64.0 * MM, 64.0 * MM),
                Radiator::bowl(64.0 * MM, 64.0 * MM, FREQUENCY, PRESSURE),
            ),
            ("piston", Source::piston(apex, axis, 20.0 * MM), Radiator::piston(20.0 * MM, FREQUENCY, PRESSURE)),
        ] {
            let case = case(benchmark, source);
            let row = match arguments.iter().any(|argument| argument == "--check") {
                true => format!("{:14.1} M", Simulation::new(&case, Device::Auto)?.estimate().nodes as f64 / 1e6),
                false => compare(benchmark, &case, &radiator)?,
            };
            println!("{benchmark} {name:7}  {row}");
        }
    }
    Ok(())
}
