//! Checks a signal's samples, and spaces them evenly.

use fem_core::basis::Lagrange;

use super::{Fault, largest};

pub const MAX_SAMPLES: usize = 1_000_000;
const MIN_SAMPLES: usize = 8;
/// The largest first or last value, over the peak.
const MAX_JUMP: f64 = 0.05;

/// The largest magnitude of samples that can be used.
pub fn check(times: &[f64], values: &[f64]) -> Result<f64, Fault> {
    let (count, peak) = (times.len(), largest(values.iter().copied()));
    if count != values.len() {
        Err((None, format!("has {count} times and {} values", values.len())))
    } else if !(MIN_SAMPLES..=MAX_SAMPLES).contains(&count) {
        Err((None, format!("has {count} samples, and may have {MIN_SAMPLES} to {MAX_SAMPLES}")))
    } else if let Some(row) = (0..count).find(|&row| !(times[row].abs() < 1e100 && values[row].abs() < 1e100)) {
        Err((Some(row), format!("the time {:?} s or the value {:?} is out of range", times[row], values[row])))
    } else if let Some(row) = (1..count).find(|&row| times[row] - times[row - 1] < 1e-100) {
        let (time, before) = (times[row], times[row - 1]);
        Err((
            Some(row),
            format!("the time {time:?} s is not after {before:?} s: times must increase, with enough digits"),
        ))
    } else if !peak.is_normal() {
        Err((None, "every value is zero".into()))
    } else if let Some((row, verb)) =
        [(0, "starts"), (count - 1, "ends")].into_iter().find(|end| values[end.0].abs() > MAX_JUMP * peak)
    {
        let [found, most] = [values[row].abs() / peak, MAX_JUMP].map(|share| 100.0 * share);
        let jump = format!("the signal {verb} with a jump of {found:.1}% of its peak, and {most:.0}% are allowed");
        Err((Some(row), format!("{jump}: subtract its offset, or taper it to zero")))
    } else {
        Ok(peak)
    }
}

/// The values at even intervals, of about the usual length. A polynomial through the nearest six samples gives them,
/// except across a gap, where it would swing far: that is bridged by a line.
pub fn evenly(times: &[f64], values: &[f64]) -> Vec<f64> {
    let mut intervals: Vec<f64> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let (last, duration) = (intervals.len(), times[intervals.len()] - times[0]);
    let usual = *intervals.select_nth_unstable_by(last / 2, f64::total_cmp).1;
    let count = ((duration / usual).round() as usize).clamp(last, MAX_SAMPLES);
    let value = |index: usize| {
        let time = times[0] + duration * index as f64 / count as f64;
        let after = times.partition_point(|&other| other <= time).min(last);
        let width = times[after] - times[after - 1];
        let reach = if width > 8.0 * usual { 1 } else { 3 };
        let near = after.saturating_sub(reach)..(after + reach).min(last + 1);
        let weights = Lagrange::new(times[near.clone()].iter().map(|other| (other - time) / width).collect());
        weights.values(&[0.0]).iter().zip(&values[near]).map(|(weight, value)| weight * value).sum()
    };
    (0..=count).map(value).collect()
}
