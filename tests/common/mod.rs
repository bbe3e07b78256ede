//! What the tests share.
#![allow(dead_code)]

use std::io::Write;
use std::path::PathBuf;

use fem_core::{Cpu, Device};

/// Says, past the test runner's capture, that a check could not run.
pub fn skip(need: impl std::fmt::Display) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    writeln!(std::io::stderr(), "skipped: {test} needs {need}").unwrap();
}

/// The path in an environment variable, or a note that the test is skipped.
pub fn path_from(variable: &str, need: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).or_else(|| {
        skip(format!("{need} in {variable}"));
        None
    })
}

/// The CPU, and a GPU if one works.
pub fn devices() -> Vec<Box<dyn Device>> {
    match fem_gpu::Gpu::open(0) {
        Ok(gpu) => vec![Box::new(Cpu), Box::new(gpu)],
        Err(error) => {
            skip(format!("a GPU for its second half: {error}"));
            vec![Box::new(Cpu)]
        }
    }
}

/// The largest difference between two lists, over the largest magnitude in the second. Infinite if either has a NaN.
pub fn distance(values: &[f64], wanted: &[f64]) -> f64 {
    assert_eq!(values.len(), wanted.len());
    let largest = |all: f64, x: f64| if x.is_nan() { f64::INFINITY } else { all.max(x.abs()) };
    values.iter().zip(wanted).map(|(a, b)| a - b).fold(0.0, largest) / wanted.iter().copied().fold(0.0, largest)
}
