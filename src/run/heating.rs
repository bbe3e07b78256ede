//! From the sound to the heat that it leaves.

use std::f64::consts::PI;

use fem_core::space::Property;
use fem_core::{Backend, Coefficient, Point};
use fem_mpi::Team;
use rayon::prelude::*;

use super::outputs::Outputs;
use super::plan::Plan;
use super::{Context, Progress, Simulation, Sound, Stage};
use crate::case::{self, Case, Heating, Material, SourceKind};
use crate::device::free_on_host;
use crate::heat::{HeatOutcome, Heater, Power, own_cells};
use crate::outcome::Outcome;
use crate::setup::{self, Cells, Emission};
use crate::{Error, Result};

/// The heat that a settled run leaves at its nodes while the sound is on, in W/m^3.
fn deposition(
    backend: &mut dyn Backend,
    Simulation { case, stage, plan, .. }: &Simulation,
    outputs: &Outputs,
) -> Result<Vec<f64>> {
    let cells = &stage.cells;
    let absorbed = nodal_mean(case, cells, |material| absorption(material, plan.frequency))?;
    let Some(losses) = &outputs.losses else {
        let ([real, imaginary], mut power) = (outputs.nodal.harmonics[0], Vec::new());
        let squares = backend.read(real)?.into_par_iter().zip(backend.read(imaginary)?).map(|(x, y)| x * x + y * y);
        squares.enumerate().map(|(node, square)| absorbed.at(node) * square).collect_into_vec(&mut power);
        return Ok(power);
    };
    let whole =
        |material: &Material| absorption(&Material { absorbed_fraction: None, ..material.clone() }, plan.frequency);
    let (lost, mut power) = (nodal_mean(case, cells, whole)?, backend.read(losses.mean)?);
    let compressibility = cells.materials.map(|material| plan.fluids[usize::from(material)].compressibility());
    let compressibility = cells.average(&compressibility);
    power.par_iter_mut().enumerate().for_each(|(node, power)| {
        let fraction = if lost.at(node) > 0.0 { absorbed.at(node) / lost.at(node) } else { 1.0 };
        *power = fraction * compressibility.at(node) * power.max(0.0);
    });
    Ok(power)
}

/// The heat that a material takes from a sine wave, over the square of its amplitude.
fn absorption(material: &Material, frequency: f64) -> f64 {
    let impedance = material.density * material.sound_speed;
    material.absorbed_fraction.unwrap_or(1.0) * material.attenuation_at(frequency) / impedance
}

/// The mean of a property over each node's share of the volume.
fn nodal_mean(case: &Case, cells: &Cells, property: impl Fn(&Material) -> f64) -> Result<Coefficient> {
    let values: Vec<f64> = cells.kinds(case).into_iter().map(property).collect();
    Ok(match &cells.paint {
        Some(paint) => {
            Coefficient::nodal(cells.share.space().project(&**paint, &[Property { values, averaged: true }])?.remove(0))
        }
        None => cells.average(&cells.materials.map(|kind| values[usize::from(kind)])),
    })
}

/// Refuses, before the first step, a case whose heat could not be worked out or kept.
pub fn check(case: &Case, team: Team, plan: &Plan) -> Result<()> {
    let Some(heating) = &case.heating else { return Ok(()) };
    let (needed, free) = (
        team.sum_on_machine(8.0 * plan.size.share(team) * plan.size.nodes * (heating.aims() + 3) as f64),
        free_on_host()?,
    );
    let message = format!("needs {:.1} GB of memory for its sources, and {:.1} GB are free", needed / 1e9, free / 1e9);
    if needed > free { Err(case.fault("heating", message)) } else { Ok(()) }
}

/// How many acoustic runs the targets or offsets take, besides that of the case's own sources.
pub fn other_runs(case: &Case) -> usize {
    aims(case).flatten().count()
}

/// For each target or offset, the sources that need a run of their own, or `None` for those of the case.
fn aims(case: &Case) -> impl Iterator<Item = Option<Vec<case::Source>>> {
    let aims = case.heating.iter().flat_map(|heating| (0..heating.aims()).map(|aim| heating.sources(case, aim)));
    aims.map(|sources| (sources != case.sources).then_some(sources))
}

impl Simulation {
    /// The runs that report their progress: the acoustic ones, and then that of the heat.
    pub(crate) fn all_runs(&self) -> usize {
        self.runs() + usize::from(self.case.heating.is_some())
    }

    /// Runs the case's `heating` with a power of your own in W/m^3, in place of the sound. It is taken at the nodes of
    /// the acoustic run, which takes no step. The case may have no `targets` or `offsets`.
    pub fn heat_with(self, power: impl Fn(Point) -> f64 + Sync + Send) -> Result<HeatOutcome> {
        let Some(heating) = self.case.heating.as_ref().filter(|heating| !heating.is_aimed()) else {
            return Err(self.case.fault("heating", "is needed, without `targets` or `offsets`"));
        };
        let nodal: Vec<f64> = self.stage.cells.share.space().positions().into_par_iter().map(power).collect();
        if let Some(value) = nodal.iter().find(|value| !(0.0..1e20).contains(*value)) {
            return Err(Error::Input(format!("a power must be from 0 to 1e20 W/m^3, not {value}")));
        }
        self.heater(heating).run(&[&Power::new(&self.stage.cells, nodal, |_, _| 1.0)?], &mut drop)
    }

    /// The heat that the settled run leaves, if the case has heating.
    pub(super) fn power(&self, backend: &mut dyn Backend, outputs: &Outputs) -> Result<Option<Power>> {
        let Self { case: case @ Case { heating: Some(_), .. }, stage, plan, .. } = self else { return Ok(None) };
        let (cells, mut nodal) = (&stage.cells, deposition(backend, self, outputs)?);
        cells.share.refresh(&mut nodal);
        if cells.paint.is_some() {
            return Power::new(cells, nodal, |_, _| 1.0).map(Some);
        }
        // On a slab's face each side gets its own power back.
        let own: Vec<f64> = case.materials.values().map(|material| absorption(material, plan.frequency)).collect();
        let mean = cells.share.refreshed(nodal_mean(case, cells, |material| absorption(material, plan.frequency))?);
        let share = |cell: usize, node: usize| match mean.at(node) {
            0.0 => 1.0,
            mean => own[usize::from(cells.materials.at(&cells.space, cell))] / mean,
        };
        Power::new(cells, nodal, share).map(Some)
    }

    /// Runs the sound for the other targets and then the heat, and adds it to the `outcome` of the case's own sources.
    pub(super) fn heat(&self, own: &Power, outcome: &mut Outcome, progress: &mut dyn FnMut(Progress)) -> Result<()> {
        let Some(heating) = &self.case.heating else { return Ok(()) };
        let (summary, mut others, mut foci) = (&mut outcome.summary, Vec::new(), Vec::new());
        for (aim, sources) in aims(&self.case).enumerate() {
            let key = format!("heating.{}.{aim}", heating.key());
            let run =
                sources.map(|sources| self.aimed(sources, progress).map_err(|error| error.about(&key))).transpose()?;
            let (other, power) = run.map(|(other, power)| (other.summary, power)).unzip();
            foci.push(other.as_ref().map_or(summary.focus, |other| other.focus));
            let doubts =
                other.into_iter().flat_map(|other| other.warnings).filter(|text| !self.warnings.contains(text));
            summary.warnings.extend(doubts.map(|text| format!("{key}: {text}")));
            others.push(power);
        }
        let powers: Vec<&Power> = others.iter().map(|power| power.as_ref().unwrap_or(own)).collect();
        let mut heat = self.heater(heating).run(&powers, progress)?;
        progress(Progress { step: heat.summary.steps, steps: heat.summary.steps });
        heat.summary.foci = foci.into_iter().map(|focus| heat.temperatures.at_focus(focus)).collect();
        let cells = &self.stage.cells;
        outcome.add_heat(heat, |point| cells.contains(point));
        let seconds = &mut outcome.summary.seconds;
        seconds.total = self.start.elapsed().as_secs_f64();
        seconds.output = seconds.total - seconds.setup - seconds.stepping;
        Ok(())
    }

    /// A run with other sources, and its power.
    fn aimed(&self, sources: Vec<case::Source>, progress: &mut dyn FnMut(Progress)) -> Result<(Outcome, Power)> {
        let mut case = self.case.clone().heating(Heating::new(1.0, 0.0));
        case.sources = sources;
        case.outputs = case::Outputs { harmonics: case.outputs.harmonics, ..Default::default() };
        if !self.stage.cells.is_box {
            // All runs on a mesh must divide its cells alike.
            case.solver = case
                .solver
                .degree(self.plan.size.degree)
                .nodes_per_wavelength(self.plan.size.nodes_per_wavelength.min(1000.0));
        }
        let mut run = self.further(&case)?;
        if !self.stage.cells.is_box && own_cells(&run.stage.cells.space) != own_cells(&self.stage.cells.space) {
            return Err(Error::Input("the sources there need another mesh: use a box as the domain".into()));
        }
        run.plan.grids.clear();
        let (_, Sound { outcome, power }) = run.sound(progress)?;
        Ok((outcome, power.expect("the case has heating")))
    }

    fn heater<'a>(&'a self, heating: &'a Heating) -> Heater<'a> {
        let (Self { case, plan, context: Context { stop, .. }, .. }, Stage { cells, machine, .. }) =
            (self, &*self.stage);
        let cranial_thermal_index = heating.duty_cycle * self.cranial_thermal_index();
        Heater { case, heating, cells, machine, precision: plan.precision, cranial_thermal_index, stop }
    }

    /// The sources' power over 40 mW for each cm of the diameter of a disc with the area of their apertures.
    fn cranial_thermal_index(&self) -> f64 {
        let (materials, mut power, mut aperture) = (self.stage.cells.kinds(&self.case), 0.0, 0.0);
        let case = setup::stand_in(&self.case);
        for (source, Emission { site, pressure, .. }) in case.sources.iter().zip(&self.drive.emissions) {
            let Material { density, sound_speed, .. } = *materials[usize::from(site.material)];
            let area = setup::free_beam(&case, source, site).map_or(site.area, |beam| beam.effective_area());
            power += area * pressure * pressure / (2.0 * density * sound_speed);
            let ring = |[inner, outer]: [f64; 2]| PI / 4.0 * (outer * outer - inner * inner);
            aperture += match &source.kind {
                &SourceKind::Bowl { diameter, hole_diameter, .. } => ring([hole_diameter, diameter]),
                SourceKind::Annular(annular) => annular.rings.iter().copied().map(ring).sum(),
                _ => site.area,
            };
        }
        power / (4.0 * (4.0 * aperture / PI).sqrt())
    }
}
