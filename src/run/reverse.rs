//! Corrects an array's phases by a run from its target.
//!
//! By reciprocity, a point source at the target gives each element the pressure that the element would give there.

use std::time::Instant;

use fem_core::time::Scheme;
use fem_core::{Coefficient, Point};
use num_complex::Complex64;

use super::march::March;
use super::{Progress, Simulation, Stage};
use crate::Result;
use crate::case::{self, Equation, Solver, Source};
use crate::setup::{self, Shares};

impl Simulation {
    /// Corrects each array that asks for it, and returns the seconds spent stepping.
    pub(super) fn correct(&mut self, progress: &mut dyn FnMut(Progress)) -> Result<f64> {
        let mut stepping = None;
        for (index, source) in self.case.sources.iter().enumerate() {
            let Some((array, target)) = source.correction() else { continue };
            let (responses, seconds) = self.reversed(index)?.responses(target, progress)?;
            let emission = &mut self.drive.emissions[index];
            let beam = setup::free_beam(&self.case, source, &emission.site).expect("an array has a beam");
            emission.weights = beam.corrected(array, target, &responses);
            *stepping.get_or_insert(0.0) += seconds;
        }
        if stepping.is_some() {
            self.drive.loads = setup::loads(&self.case, &self.stage.cells, &self.stage.wave, &self.drive.emissions)?;
            self.plan.started = self.plan.started.max(self.drive.loads.steady_from());
        }
        Ok(stepping.unwrap_or(0.0))
    }

    /// The linear, continuous run of one source alone, which goes on until it has settled.
    fn reversed(&self, index: usize) -> Result<Self> {
        let Solver { degree, nodes_per_wavelength, precision, .. } = self.case.solver;
        let equation = Some(Equation::Linear);
        let mut case =
            self.case.clone().solver(Solver { equation, degree, nodes_per_wavelength, precision, ..Solver::default() });
        case.sources = vec![Source { cycles: None, signal: None, ..self.case.sources[index].clone() }.pressure(1.0)];
        (case.outputs, case.heating) = (case::Outputs::default(), None);
        // If this run is of that kind too, its stage will do.
        match self.plan.scheme != Scheme::Rk4 && self.plan.fixed_steps().is_none() {
            true => Self::on(
                self.start,
                self.stage.clone(),
                &[self.drive.emissions[index].site],
                &case,
                self.context.clone(),
            ),
            false => self.further(&case),
        }
    }

    /// Drives a point instead of the source. Returns the pressure's integral over each element, and the seconds
    /// spent stepping.
    fn responses(mut self, target: Point, progress: &mut dyn FnMut(Progress)) -> Result<(Vec<Complex64>, f64)> {
        self.plan.grids.clear();
        // This run is never repeated, so it must not be cut short.
        self.plan.trial = None;
        let (mut backend, slot) = self.begin()?;
        let Stage { cells, wave, .. } = &*self.stage;
        let (loads, shares) = setup::reverse(&self.case, cells, wave, &self.drive.emissions[0].site, target)?;
        // The field at the elements is far weaker than beside the point, and it is there that it has to settle.
        let space = cells.share.space();
        let own = |shares: &Shares| {
            Vec::from_iter(shares.iter().filter_map(|&(key, area)| Some((space.own_node(key as usize)?, area))))
        };
        let shares: Vec<Vec<(usize, f64)>> = shares.iter().map(own).collect();
        let mut nodes: Vec<u32> = shares.iter().flatten().map(|share| share.0 as u32).collect();
        nodes.sort_unstable();
        nodes.dedup();
        let elements = Coefficient::sparse(space.nodes(), nodes.into_iter().map(|node| (node, 1.0)));
        let mut march = March::new(&self, (&mut *backend, slot), loads, &elements)?;
        let start = Instant::now();
        march.run(&mut *backend, true, progress)?;
        let seconds = start.elapsed().as_secs_f64();
        let [real, imaginary] = march.outputs.nodal.harmonics[0].map(|part| {
            let values = backend.read(part)?;
            let integral = |shares: &Vec<(usize, f64)>| shares.iter().map(|&(node, area)| area * values[node]).sum();
            fem_core::Result::Ok(self.context.team.sum(shares.iter().map(integral).collect()))
        });
        Ok((real?.into_iter().zip(imaginary?).map(|(re, im)| Complex64::new(re, im)).collect(), seconds))
    }
}
