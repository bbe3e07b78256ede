//! The amplitudes and phases that an array was driven with.

use std::io::{self, Write};

use fem_core::Point;

/// How an array or an annular array was driven.
#[derive(Clone, Debug)]
pub struct Phases {
    /// Which source it is, counted from 0.
    pub source: usize,
    /// The source's `pressure` in Pa, however its drive was given.
    pub pressure: f64,
    /// Its elements or rings, in order.
    pub elements: Vec<ElementDrive>,
}

/// An element, which follows `amplitude x pressure x sin(wt + phase)` plus the source's own phase.
#[derive(Clone, Copy, Debug)]
pub struct ElementDrive {
    /// Its centre in m, or the apex of a ring's bowl.
    pub position: Point,
    /// The unit vector that it faces along.
    pub normal: Point,
    /// A factor.
    pub amplitude: f64,
    /// In radians, from `-pi` to `pi`.
    pub phase: f64,
}

pub(super) const COLUMNS: [&str; 9] = ["element", "x", "y", "z", "nx", "ny", "nz", "amplitude", "phase"];

pub(super) fn file_name(source: usize) -> String {
    if source == 0 { "phases.csv".into() } else { format!("phases_{source}.csv") }
}

impl Phases {
    /// Writes the table that `phases.csv` holds.
    pub fn write(&self, file: impl Write) -> io::Result<()> {
        let mut table = csv::Writer::from_writer(file);
        table.write_record(COLUMNS)?;
        for (number, element) in (1..).zip(&self.elements) {
            table.serialize((number, element.position, element.normal, element.amplitude, element.phase))?;
        }
        table.flush()
    }
}
