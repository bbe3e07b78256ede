//! Shows how far a job has come.

use std::time::{Duration, Instant};

use fem_mpi::Team;
use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::Progress;

/// Draws a bar for each of a job's `runs`. A log file gets a line now and then instead.
pub fn shown(team: Team, runs: usize) -> impl FnMut(Progress) {
    let style = ProgressStyle::with_template("{wide_bar} {prefix}step {pos} of about {len}, {eta} left");
    let bar =
        ProgressBar::new(1).with_style(style.expect("the template is valid")).with_finish(ProgressFinish::AndClear);
    if !team.is_first() {
        bar.set_draw_target(ProgressDrawTarget::hidden());
    }
    let (mut run, mut has_ended, mut logged) = (0, true, Instant::now());
    move |Progress { step, steps }| {
        bar.set_length(steps as u64);
        bar.set_position(step as u64);
        if std::mem::replace(&mut has_ended, step == steps) {
            (run, logged) = (run + 1, Instant::now());
            bar.reset_eta();
            // A run that meets shocks unforeseen is repeated, and so adds to their number.
            if runs.max(run) > 1 {
                bar.set_prefix(format!("run {run} of {}, ", runs.max(run)));
            }
        }
        if bar.is_hidden() && logged.elapsed() > Duration::from_secs(10) {
            logged = Instant::now();
            super::tell(
                team,
                format!("{}step {step} of about {steps}, {} left", bar.prefix(), HumanDuration(bar.eta())),
            );
        }
    }
}
