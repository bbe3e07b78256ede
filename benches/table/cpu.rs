//! The CPU's tables.

use std::process::Command;

use fem_core::Cpu;
use sonofem::case::Grid;
use sonofem::case::Precision::{F32, F64};

use crate::command::Workshop;
use crate::work::{Cells, Work};
use crate::{apply, head};

const NODES: f64 = 2.1e6;

/// libCEED's nodes a second on one core, if `SONOFEM_BP5` names a driver for its benchmark problem 5. The driver takes
/// a back end, a degree, the cells along a side and a number of repeats, and prints millions of nodes a second last.
fn peer(degree: usize) -> Option<f64> {
    let (driver, side) = (std::env::var_os("SONOFEM_BP5")?, crate::work::cells_along(degree, NODES));
    let output = Command::new(driver)
        .args(["/cpu/self/xsmm/blocked", &degree.to_string(), &side.to_string(), "10"])
        .output()
        .unwrap();
    Some(1e6 * String::from_utf8_lossy(&output.stdout).lines().last()?.trim().parse::<f64>().ok()?)
}

pub fn one_core() {
    head("work | degree | M/s | libCEED's apply, M/s | ratio | share of a copy's bandwidth | error");
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let copy = pool.install(|| apply::rates(&Cpu, Cells::Box, 6, 8.0 * NODES))[1];
    for degree in [4, 6, 7] {
        let row = |work: String, rate: f64, peer: Option<f64>, [applies, bytes]: [f64; 2], error: String| {
            let beside =
                peer.map_or("- | -".into(), |peer| format!("{:.0} | {:.2}", peer / 1e6, applies * rate / peer));
            println!(
                "| {work} | {degree} | {:.1} | {beside} | {:.0}% | {error} |",
                rate / 1e6,
                100.0 * rate * bytes / copy
            );
        };
        for cells in [Cells::Trilinear, Cells::Box] {
            // An apply is so short that other work on the machine can slow all its repeats. So the two take turns.
            let turns = (0..5).map(|_| (pool.install(|| apply::rates(&Cpu, cells, degree, NODES))[0], peer(degree)));
            let (ours, theirs): (Vec<f64>, Vec<Option<f64>>) = turns.unzip();
            let (rate, peer) = (ours.into_iter().fold(0.0, f64::max), theirs.into_iter().flatten().reduce(f64::max));
            row(format!("{cells}, f64 apply"), rate, peer, [1.0, apply::bytes(cells, degree)], String::new());
        }
        for (cells, precision) in [(Cells::Trilinear, F64), (Cells::Box, F32)] {
            let work = Work { degree, ..Work::new(cells, precision, false, NODES, 400) };
            let (report, error) = work.run(&["--device", "cpu", "--threads", "1"]);
            row(work.to_string(), report.rate(), peer(degree), [4.0, work.bytes()], format!("{:.2}%", 100.0 * error));
        }
    }
}

/// The first run of each work is long enough to check. The timed ones are short, and must agree to the last bit.
pub fn threads() {
    head("work, degree 6 | M nodes | threads | M/s | over one thread | fewest GB/s moved | GB/s of a copy");
    let cores = rayon::current_num_threads();
    // Many cores get a problem that their caches cannot hold.
    let nodes = NODES * (cores as f64 / 4.0).max(1.0);
    for (cells, precision, steps) in [(Cells::Trilinear, F64, 60), (Cells::Box, F32, 120)] {
        let (work, mut alone) = (Work { degree: 6, ..Work::new(cells, precision, false, nodes, steps) }, None);
        Work { nodes: NODES / 2.0, steps: 400, ..work }.run(&["--device", "cpu"]);
        let workshop = Workshop::new();
        let case = work.case(&workshop).0.grid(Grid::new("point", [0.0; 3], [0.0; 3], 1.0));
        for threads in std::collections::BTreeSet::from([1, cores]) {
            let report = workshop.run(&case, &["--device", "cpu", "--threads", &threads.to_string()]);
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let (rate, copy) = (report.rate(), pool.install(|| apply::rates(&Cpu, Cells::Box, 6, 4.0 * nodes))[1]);
            let (first_rate, first_peak) = *alone.get_or_insert((rate, report.number("/peak/pressure")));
            assert_eq!(report.number("/peak/pressure"), first_peak);
            let (size, gain, moved) = (report.number("/nodes") / 1e6, rate / first_rate, rate * work.bytes() / 1e9);
            println!(
                "| {work} | {size:.1} | {threads} | {:.0} | {gain:.2} | {moved:.1} | {:.1} |",
                rate / 1e6,
                copy / 1e9
            );
        }
    }
}
