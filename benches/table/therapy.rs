//! The H131 bowl in water, beside a finer run and the published curves.

use std::path::{Path, PathBuf};

use sonofem::Case;
use sonofem::case::{Boundary, Domain, Precision};

use crate::command::Workshop;
use crate::{head, plot};

/// Millimetres along the axis, and MPa.
pub type Curve = Vec<(f64, f64)>;

/// The amplitudes of five harmonics that another program gave, if `SONOFEM_SHARED` has them.
fn published(watts: u32, program: &str) -> Option<Vec<Curve>> {
    let folder = PathBuf::from(std::env::var_os("SONOFEM_SHARED")?).join("data/reference");
    let mut table = csv::Reader::from_path(folder.join(format!("h131-water-{watts}W-{program}.csv"))).ok()?;
    let rows: Vec<Vec<Option<f64>>> = table.deserialize().collect::<Result<_, _>>().unwrap();
    Some((1..=5).map(|n| rows.iter().filter_map(|row| row[0].zip(row[n])).collect()).collect())
}

pub fn h131() {
    let whole = Case::parse(include_str!("../../demos/h131.toml"), Path::new(".")).unwrap();
    let mut quarter = whole.clone().boundary("x_min", Boundary::Rigid).boundary("y_min", Boundary::Rigid);
    quarter.domain = Domain::cuboid([0.0; 3], [0.017, 0.017, 0.045]);
    head("run | M nodes | steps | process, s | peaks of harmonics 1 to 5, MPa");
    let run = |name: &str, case: &Case| {
        let workshop = Workshop::new();
        let report = workshop.run(case, &["--device", "gpu"]);
        // An amplitude and a phase for each harmonic.
        let arrays = workshop.arrays("axis", Precision::F32).into_iter().step_by(2).take(5);
        let curves: Vec<Curve> =
            arrays.map(|p| (0..).zip(p).map(|(i, p)| (0.05 * f64::from(i), p / 1e6)).collect()).collect();
        let (nodes, steps) = (report.number("/nodes") / 1e6, report.number("/steps"));
        println!(
            "| {name} | {nodes:.0} | {steps} | {:.1} | {:.3?} |",
            report.process,
            Vec::from_iter(curves.iter().map(peak))
        );
        (curves, report)
    };
    let (strong, report) = run("100 W", &whole);
    let solver = whole.solver.clone().degree(report.number("/degree") as usize);
    let solver = solver.nodes_per_wavelength(1.5 * report.number("/case/solver/nodes_per_wavelength"));
    let finer = run("100 W, a quarter, 1.5 times finer", &quarter.clone().solver(solver)).0;
    let fitted = Case::parse(include_str!("../../demos/h131_fitted.toml"), Path::new(".")).unwrap();
    let fitted = run("100 W, a quarter of a fitted mesh", &fitted).0;
    quarter.sources[0] = quarter.sources[0].clone().velocity(0.27264);
    let weak = run("50 W, a quarter", &quarter).0;

    let gap = |(found, wanted): (&Curve, &Curve)| {
        100.0 * found.iter().zip(wanted).map(|(a, b)| (a.1 - b.1).abs()).fold(0.0, f64::max) / peak(wanted)
    };
    let gaps: Vec<f64> = strong.iter().zip(&finer).map(gap).collect();
    println!("\nThe harmonics are within {gaps:.2?}% of the finer run's peaks.");
    assert!(gaps.iter().zip([2.0, 2.0, 2.0, 5.0, 5.0]).all(|(gap, limit)| *gap < limit));
    // A baffle reflects what a free bowl lets pass, so the two differ before the focal region, which starts at 25 mm.
    let focal = |curves: &[Curve]| Vec::from_iter(curves.iter().map(|curve| curve[500..].to_vec()));
    let gaps: Vec<f64> = focal(&fitted).iter().zip(&focal(&finer)).map(gap).collect();
    println!("From 25 mm on, those of the fitted mesh are within {gaps:.2?}%.");
    let rows = [(50, weak), (100, strong)].map(|(watts, ours)| {
        (watts, [Some(ours), published(watts, "hitu"), published(watts, "vines")].map(Option::unwrap_or_default))
    });
    plot::harmonics(&rows, Path::new("out/h131.png")).unwrap();
    assert!(gaps.iter().all(|gap| *gap < 5.0));
}

pub fn peak(curve: &Curve) -> f64 {
    curve.iter().map(|point| point.1).fold(0.0, f64::max)
}
