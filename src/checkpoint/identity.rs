//! What tells a checkpoint's case and cells from others.

use std::path::Path;

use fem_core::Point;
use fem_core::vector::{add_scaled, norm, sub};
use fem_mpi::Team;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::manifest::checksum;
use crate::case::{Case, Precision, Scheme, Solver};
use crate::setup::Cells;
use crate::{Error, Result};

/// The case as JSON, with the checksum of each file in place of its path, so that the files may move but not change.
pub fn of_case(case: &Case) -> Value {
    fn seal(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(seal),
            Value::Object(table) => table.values_mut().for_each(seal),
            Value::String(text) if Path::new(text).is_absolute() && Path::new(text).is_file() => {
                *value = checksum(Path::new(text)).ok().into();
            }
            _ => (),
        }
    }
    let solver = Solver { checkpoint_every: None, ..case.solver.clone() };
    let mut value = serde_json::to_value(case.clone().solver(solver)).unwrap_or_default();
    seal(&mut value);
    value
}

/// Refuses ranks whose cases differ, as when one machine has an old copy of a file.
pub fn check_same(case: &Case, team: Team) -> Result<()> {
    if team.size() == 1 {
        return Ok(());
    }
    let own = of_case(case);
    let first = serde_json::from_str(&team.first(own.to_string())).unwrap_or_default();
    match (0..).zip(team.all(difference(&first, &own))).find_map(|(rank, key)| Some((rank, key?))) {
        Some((rank, key)) => {
            Err(Error::Input(format!("the case of rank {rank} differs from the first one's in `{key}`")))
        }
        None => Ok(()),
    }
}

/// The first dotted key at which two cases differ.
pub fn difference(a: &Value, b: &Value) -> Option<String> {
    let within = |key: String, a, b| difference(a, b).map(|rest| format!("{key}.{rest}").trim_end_matches('.').into());
    match (a, b) {
        (Value::Object(x), Value::Object(y)) => {
            x.keys().chain(y.keys()).find_map(|key| within(key.clone(), &a[key], &b[key]))
        }
        (Value::Array(x), Value::Array(y)) => {
            (0..x.len().max(y.len())).find_map(|i| within(i.to_string(), &a[i], &b[i]))
        }
        _ => (a != b).then(String::new),
    }
}

/// The choices that give a run's fields their meaning.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Discretisation {
    pub scheme: Scheme,
    pub precision: Precision,
    pub time_step: f64,
    degree: usize,
    pub nodes: usize,
    /// The CRC-32 of the cells' materials and of the faces that are walls or sources, which a script may have made.
    layout: u32,
    /// The numbers and positions of some nodes from all over the space, and then the mean of the cells' centres.
    landmarks: Vec<(u32, Point)>,
}

impl Discretisation {
    pub fn new(cells: &Cells, scheme: Scheme, precision: Precision, time_step: f64) -> Self {
        const LANDMARKS: usize = 32;
        let (whole, mut layout) = (&cells.space, crc32fast::Hasher::new());
        cells.materials.values().iter().for_each(|material| layout.update(&material.to_le_bytes()));
        for faces in [&cells.walls.absorbing, &cells.walls.held, &cells.rigid].into_iter().chain(&cells.driven) {
            let numbers = faces.iter().map(|face| 6 * u64::from(face.cell) + u64::from(face.side));
            numbers.chain([u64::MAX]).for_each(|number| layout.update(&number.to_le_bytes()));
        }
        let centres = (0..whole.cells()).map(|cell| whole.map(cell, [0.5; 3]).0);
        let mean = centres.fold([0.0; 3], |mean, centre| add_scaled(mean, 1.0 / whole.cells() as f64, centre));
        let landmark = |index: usize| {
            let (cell, mut nodes) = (index * whole.cells() / LANDMARKS, Vec::new());
            whole.cell_nodes(cell, &mut nodes);
            let local = 37 * index % nodes.len();
            (nodes[local], whole.map(cell, whole.reference_point(local)).0)
        };
        let (layout, landmarks) = (layout.finalize(), (0..LANDMARKS).map(landmark).chain([(0, mean)]).collect());
        Self { scheme, precision, time_step, degree: whole.degree(), nodes: whole.nodes(), layout, landmarks }
    }

    /// Whether they are the same, but for the rounding of another machine.
    pub fn matches(&self, other: &Self) -> bool {
        let size = other.landmarks.iter().map(|landmark| norm(landmark.1)).fold(0.0, f64::max);
        let near = |(a, b): (&(u32, Point), &(u32, Point))| a.0 == b.0 && norm(sub(a.1, b.1)) <= 1e-10 * size;
        let choices = |d: &Self| (d.scheme, d.precision, d.time_step, d.degree, d.nodes, d.layout);
        choices(self) == choices(other) && self.landmarks.iter().zip(&other.landmarks).all(near)
    }
}
