//! The same work on one rank and on several.

use std::hint::black_box;
use std::time::Instant;

use sonofem::case::Grid;
use sonofem::case::Precision::{F32, F64};

use crate::command::Workshop;
use crate::work::{Cells, Work};
use crate::{head, memory};

/// One rank has all cores as threads. The others share them, and must find the same peak.
pub fn on_cores() {
    let cores = rayon::current_num_threads();
    let counts = std::iter::successors(Some(1), |ranks| Some(4 * ranks)).take_while(|&ranks| ranks < cores);
    println!(
        "Equal shares of arithmetic that wait for each other keep {:.0}% of the cores' rate.\n",
        100.0 * lockstep()
    );
    table("cpu", &Vec::from_iter(counts.chain([cores])), 6e6 * cores as f64, 30, 3);
}

/// The cores' mean time for the same work, over the time of the slowest, round by round. No ranks can do better than that
/// share of what threads do.
fn lockstep() -> f64 {
    let time = |_: rayon::BroadcastContext| {
        let (start, mut sums) = (Instant::now(), [1.0f64; 64]);
        for _ in 0..2_000_000 {
            sums = black_box(sums).map(|sum| 0.5 * sum + 1.0);
        }
        start.elapsed().as_secs_f64()
    };
    let rounds = Vec::from_iter((0..40).map(|_| rayon::broadcast(time)));
    let slowest: f64 = rounds.iter().map(|times| times.iter().copied().fold(0.0, f64::max)).sum();
    rounds.concat().iter().sum::<f64>() / rounds[0].len() as f64 / slowest
}

/// Two ranks take turns on one card, so only the halo's figures say how two cards would do.
pub fn on_gpu() {
    table("gpu", &[1, 2], 120e6, 300, 1);
}

/// The fewest ranks and the most take turns for some `rounds`, and the best of each counts: other work on the machine
/// can slow a run by a third.
fn table(name: &str, counts: &[usize], nodes: f64, steps: usize, rounds: usize) {
    if !cfg!(feature = "mpi") {
        return println!("skipped: it needs `--features mpi`");
    }
    head(
        "work, degree 6 | M nodes | ranks | M/s | over one rank | MB a rank | halo, MB a step | halo, ms a step | ms a step",
    );
    for (cells, precision, nodes) in [(Cells::Trilinear, F64, nodes / 2.0), (Cells::Box, F32, nodes)] {
        let (work, workshop) =
            (Work { degree: 6, ..Work::new(cells, precision, false, nodes, steps) }, Workshop::new());
        let (case, mut alone) = (work.case(&workshop).0.grid(Grid::new("point", [0.0; 3], [0.0; 3], 1.0)), None);
        let run = |ranks| memory::largest_process(&workshop, || workshop.run_on(ranks, &case, &["--device", name]));
        let mut best = Vec::from_iter(counts.iter().map(|&ranks| run(ranks)));
        for index in [0, counts.len() - 1].repeat(rounds - 1) {
            let again = run(counts[index]);
            if again.0.rate() > best[index].0.rate() {
                best[index] = again;
            }
        }
        for (&ranks, (report, bytes)) in counts.iter().zip(best) {
            let (rate, peak) = (report.rate(), report.number("/peak/pressure"));
            let (first_rate, first_peak) = *alone.get_or_insert((rate, peak));
            assert!((peak / first_peak - 1.0).abs() < 1e-4, "{peak} Pa on {ranks} ranks, and {first_peak} Pa on one");
            let halo = |key: &str| if ranks > 1 { report.number(&format!("/halo/{key}")) } else { 0.0 };
            let size = report.number("/nodes");
            println!(
                "| {work} | {:.1} | {ranks} | {:.0} | {:.2} | {:.0} | {:.2} | {:.2} | {:.2} |",
                size / 1e6,
                rate / 1e6,
                rate / first_rate,
                bytes / 1e6,
                halo("bytes") / 1e6,
                1e3 * halo("seconds"),
                1e3 * size / rate
            );
        }
    }
}
