//! The grids and the mesh's own nodes: their points, and what is recorded there.

use std::array::from_fn;
use std::rc::Rc;

use fem_core::sample::Sampler;
use fem_core::space::{Location, Run};
use fem_core::vector::unravel;
use fem_core::{Backend, Field, Point};
use fem_mpi::Team;
use rayon::prelude::*;

use super::plan::{Plan, Regime, lattice};
use super::probes::Probes;
use super::record::{Extras, Losses, Recorder, Sample};
use crate::Result;
use crate::case::Case;
use crate::measure::Medium;
use crate::outcome::{Fields, GridField, MeshField};
use crate::setup::Cells;

/// Where a case's probes are, once they and its grids are found to lie in the domain.
pub fn locate(case: &Case, cells: &Cells) -> Result<Vec<Location>> {
    let outside = |key: String, point| {
        let [low, high] = cells.region;
        case.fault(&key, format!("{point:?} m is outside the mesh, which lies between {low:.6?} and {high:.6?} m"))
    };
    for (index, grid) in case.outputs.grids.iter().enumerate() {
        if let Some((key, corner)) =
            [("min", grid.min), ("max", grid.max)].into_iter().find(|corner| !cells.contains(corner.1))
        {
            return Err(outside(format!("outputs.grids.{index}.{key}"), corner));
        }
        let lattice = lattice(grid);
        if !cells.is_box
            && !(0..lattice.count()).into_par_iter().any(|i| cells.space.locate(lattice.point(i)).is_some())
        {
            return Err(case.fault(&format!("outputs.grids.{index}"), "none of its points is in the mesh"));
        }
    }
    let probes = case.outputs.probes.iter().enumerate();
    probes
        .map(|(index, probe)| {
            cells
                .space
                .locate_near(probe.position)
                .ok_or_else(|| outside(format!("outputs.probes.{index}.position"), probe.position))
        })
        .collect()
}

/// A set of output points. A sine wave is recorded at the nodes and interpolated afterwards. Any other wave is
/// interpolated at each step, because its peaks cannot be.
struct Points {
    sampler: Sampler,
    recorder: Option<Recorder>,
    /// For the mesh's points, the keys of the nodes that they stand for. Each rank keeps its own of these points, while
    /// a grid's are gathered on the first.
    keys: Option<Vec<u32>>,
}

impl Points {
    fn new(
        backend: &mut dyn Backend,
        case: &Case,
        plan: &Plan,
        sampler: Sampler,
        keys: Option<Vec<u32>>,
    ) -> Result<Self> {
        let recorder = (plan.regime != Regime::Tone)
            .then(|| Recorder::new(backend, sampler.samples(), case.outputs.harmonics, Extras::All));
        Ok(Self { recorder: recorder.transpose()?, sampler, keys })
    }

    fn finish(
        self,
        backend: &mut dyn Backend,
        case: &Case,
        plan: &Plan,
        cells: &Cells,
        nodal: [Field; 2],
        position: impl Fn(usize) -> Point + Sync,
    ) -> Result<Fields> {
        let sampler = &self.sampler;
        if let Some(recorder) = self.recorder.as_ref().filter(|_| plan.regime == Regime::Burst) {
            recorder.scale_to_peaks(backend)?;
        }
        let mut read = |field: Field| {
            if self.recorder.is_none() {
                sampler.sample(backend, field)?;
            }
            backend.read(if self.recorder.is_none() { sampler.samples() } else { field })
        };
        let mut harmonics = Vec::new();
        for &[real, imaginary] in self.recorder.as_ref().map_or(&[nodal][..], |recorder| &recorder.harmonics) {
            let (mut real, mut imaginary) = (read(real)?, read(imaginary)?);
            real.par_iter_mut().zip(&mut imaginary).for_each(|(x, y)| (*x, *y) = (x.hypot(*y), y.atan2(*x)));
            harmonics.push([real, imaginary]);
        }
        let amplitude = &harmonics[0][0];
        let copy = || amplitude.par_iter().copied().collect::<Vec<f64>>();
        let peaks = match self.recorder.as_ref().and_then(|recorder| recorder.peaks) {
            Some([positive, negative]) => [read(positive)?, read(negative)?],
            None => [copy(), copy()],
        };
        let mut intensity = match self.recorder.as_ref().and_then(|recorder| recorder.mean_square) {
            Some(square) if plan.regime != Regime::Burst => read(square)?,
            _ => amplitude.par_iter().map(|amplitude| amplitude * amplitude / 2.0).collect(),
        };
        let (space, kinds) = (cells.share.space(), Medium::new(case, cells).kinds);
        intensity.par_iter_mut().enumerate().for_each(|(sample, square)| {
            let kind = match (cells.materials.values(), &cells.paint) {
                (&[everywhere], None) => everywhere.into(),
                (_, None) => cells.materials.at(&cells.space, sampler.cell(space, sample)).into(),
                _ => cells.kind(0, position(sampler.point(sample))),
            };
            *square *= kinds[kind].admittance;
        });
        let team = if self.keys.is_some() { Team::default() } else { cells.share.team() };
        let inside = team.arrange(sampler, vec![true; intensity.len()], false);
        let arrange = |values| team.arrange(sampler, values, 0.0);
        let (amplitudes, phases) =
            harmonics.into_iter().map(|[amplitude, phase]| (arrange(amplitude), arrange(phase))).unzip();
        let [peak_positive, peak_negative] = peaks.map(arrange);
        Ok(Fields {
            amplitudes,
            phases,
            peak_positive,
            peak_negative,
            intensity: arrange(intensity),
            heat: None,
            inside,
        })
    }
}

/// This rank's cells in the region of interest with evenly spaced nodes, as VTK wants them, and those nodes' locations
/// and keys.
fn lagrange_cells(cells: &Cells) -> (MeshField, (Vec<Location>, Vec<u32>)) {
    let (space, degree) = (cells.share.space(), cells.space.degree());
    let (mut numbers, mut nodes, mut of_whole) = (vec![u32::MAX; space.nodes()], Vec::new(), Vec::new());
    let (mut connectivity, mut locations, mut keys) = (Vec::new(), Vec::new(), Vec::new());
    for [cell, number] in space.claimed() {
        let Some([low, high]) = cells.part(number) else { continue };
        space.cell_nodes(cell, &mut nodes);
        cells.space.cell_nodes(number, &mut of_whole);
        for (local, &node) in nodes.iter().enumerate() {
            if numbers[node as usize] == u32::MAX {
                numbers[node as usize] = locations.len() as u32;
                keys.push(of_whole[local]);
                let at = unravel(local, [degree + 1; 3]);
                locations.push(Location {
                    cell,
                    xi: from_fn(|d| low[d] + (high[d] - low[d]) * at[d] as f64 / degree as f64),
                });
            }
            connectivity.push(numbers[node as usize]);
        }
    }
    let points = locations.par_iter().map(|location| space.map(location.cell, location.xi).0).collect();
    (MeshField { degree, points, connectivity, fields: Fields::default() }, (locations, keys))
}

/// The grids, the mesh, each probe's pressures, and [`Recorder::into_parts`] of the nodes.
type Recorded = (Vec<GridField>, Option<MeshField>, Vec<Vec<f64>>, Vec<Field>);

/// Everything that a run records.
pub struct Outputs {
    pressure: Field,
    /// The fundamental at the nodes, in which the focus is sought.
    pub nodal: Recorder,
    /// For heating by anything but a sine wave.
    pub losses: Option<Losses>,
    /// The grids' points, then the mesh's.
    points: Vec<Points>,
    mesh: Option<MeshField>,
    pub probes: Probes,
    /// The number of steps in the sums.
    pub recorded: usize,
}

impl Outputs {
    pub fn new(
        backend: &mut dyn Backend,
        case: &Case,
        plan: &Plan,
        cells: &Cells,
        probes: &[Location],
        pressure: Field,
    ) -> Result<Self> {
        let mut points = Vec::new();
        for grid in &plan.grids {
            let sampler = Sampler::new(backend, lattice(grid))?;
            points.push(Points::new(backend, case, plan, sampler, None)?);
        }
        let (mesh, locations) = case.outputs.vtu.then(|| lagrange_cells(cells)).unzip();
        if let Some((locations, keys)) = locations {
            let sampler = Sampler::at(backend, locations)?;
            points.push(Points::new(backend, case, plan, sampler, Some(keys))?);
        }
        let probes = Probes::new(backend, probes)?;
        let nodal = Recorder::new(
            backend,
            pressure,
            1,
            match plan.regime {
                Regime::Tone => Extras::None,
                Regime::Periodic(_) => Extras::Exposure,
                Regime::Burst => Extras::Peaks,
            },
        )?;
        Ok(Self { pressure, nodal, losses: None, points, mesh, probes, recorded: 0 })
    }

    /// The fields of the points' sums, with their keys.
    pub fn sampled(&self) -> impl Iterator<Item = (Field, Rc<[Run]>)> {
        self.points.iter().flat_map(|Points { sampler, recorder, keys }| {
            let runs =
                || keys.as_ref().map_or_else(|| sampler.runs(), |keys| Run::of(keys.iter().map(|&key| key as usize)));
            recorder.iter().flat_map(move |recorder| recorder.fields().zip(std::iter::repeat(runs().into())))
        })
    }

    /// Takes the present field into the sums.
    pub fn record(&mut self, backend: &mut dyn Backend, sample: Sample) -> Result<()> {
        for Points { sampler, recorder, .. } in &self.points {
            if let Some(recorder) = recorder {
                sampler.sample(backend, self.pressure)?;
                recorder.take(backend, self.recorded, sample)?;
            }
        }
        self.losses.iter().try_for_each(|losses| losses.take(backend, sample.weight))?;
        self.nodal.take(backend, self.recorded, sample)?;
        self.recorded += 1;
        Ok(())
    }

    /// Reads it all back from the device.
    pub fn finish(self, backend: &mut dyn Backend, case: &Case, plan: &Plan, cells: &Cells) -> Result<Recorded> {
        let parts = self.nodal.into_parts(backend)?;
        let fields = self.points.into_iter().enumerate().map(|(index, points)| {
            let grid = plan.grids.get(index).map(lattice);
            let position = |point| {
                grid.map_or_else(
                    || self.mesh.as_ref().map_or([0.0; 3], |mesh| mesh.points[point]),
                    |grid| grid.point(point),
                )
            };
            points.finish(backend, case, plan, cells, [parts[0], parts[1]], position)
        });
        let mut fields = fields.collect::<Result<Vec<Fields>>>()?.into_iter();
        let grids = plan
            .grids
            .iter()
            .zip(&mut fields)
            .map(|(grid, fields)| GridField { name: grid.name.clone(), lattice: lattice(grid), fields })
            .collect();
        let mesh = self.mesh.zip(fields.next()).map(|(mesh, fields)| MeshField { fields, ..mesh });
        Ok((grids, mesh, self.probes.finish(backend, cells.share.team())?, parts))
    }
}
