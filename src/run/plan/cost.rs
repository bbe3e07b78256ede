//! The memory and the time that a plan takes, and whether the machine has them.

use std::f64::consts::TAU;

use fem_core::space::MAX_NODES;
use fem_core::time::Scheme;
use fem_mpi::Team;

use super::{Plan, Regime};
use crate::Result;
use crate::case::Case;
use crate::device::{Machine, free_on_host};
use crate::run::camera;
use crate::setup::Size;

impl Plan {
    /// The bytes that a rank needs where the steps are taken, and those that it needs on the host besides.
    pub fn memory(&self, case: &Case, team: Team) -> [f64; 2] {
        let (whole, share, value) = (self.size, self.size.share(team), self.precision.bytes() as f64);
        let (size, gathered) =
            (Size { nodes: share * whole.nodes, cells: share * whole.cells, ..whole }, f64::from(team.is_first()));
        let (n, delayed) = ((size.degree + 1) as f64, self.delay() > 0.0);
        let terms = self.relaxations().count();
        let stepped = (self.scheme.fields(delayed) + terms + usize::from(self.imposed_rates().is_some())) as f64;
        let nodal = stepped + if self.regime == Regime::Tone { 2.0 } else { 4.0 } + f64::from(case.heating.is_some());
        let (mut device, mut host) = (size.nodes * nodal * value, size.nodes * 16.0);
        if let Some(order) = size.geometry_order {
            let geometry = if order == 1 { 24.0 } else { 6.0 * n.powi(3) };
            device += size.nodes * 4.0 * value + size.cells * (geometry * value + (2.0 * n.powi(3)).max(216.0));
            host += size.nodes * 16.0 + whole.cells * (700.0 + 24.0 * (order as f64 + 1.0).powi(3));
        }
        if self.needs.painted {
            // The operator's factor, and at worst half of each coefficient.
            let coefficients = 4.0 + terms as f64;
            device += size.nodes * (1.0 + coefficients / 2.0) * value;
            host += size.nodes * 8.0 * coefficients;
        }
        let [values, tables] = self.patterns;
        (device, host) = (device + values * value + tables * 4.0, host + values * 8.0 + tables * 4.0);
        // A scan's voxels are sampled once the steps' own fields have been freed.
        let [sampling, results] = self.scan.map_or([0.0; 2], |scan| scan.bytes(value));
        (device, host) =
            (device + (share * sampling - size.nodes * stepped * value).max(0.0), host + share.max(gathered) * results);
        let scattered = if size.geometry_order.is_some() { 1.0 } else { 0.0 };
        let grids =
            self.grids.iter().map(|grid| (grid.shape().map(|n| n as f64).iter().product(), gathered, scattered));
        for (all, gathered, scattered) in grids.chain(case.outputs.vtu.then_some((whole.nodes, 0.0, 2.0))) {
            let (points, kept): (f64, f64) = (share * all, share.max(gathered) * all);
            let fields = 2.0 * case.outputs.harmonics as f64 + if self.regime == Regime::Tone { 1.0 } else { 8.0 };
            device += points * (fields * value + scattered * 32.0);
            host += kept * 8.0 * (2.0 * case.outputs.harmonics as f64 + 6.0) + points * scattered * 40.0;
        }
        [device, host + camera::memory(case) + 8.0 * self.steps() * case.outputs.probes.len() as f64]
    }

    /// Refuses a run that this machine cannot hold: on the host and, if one is given, on the device.
    pub fn check_size(&self, case: &Case, team: Team, machine: Option<&Machine>) -> Result<()> {
        let ([device, host], Size { nodes, cells, .. }) = (self.memory(case, team), self.size);
        let key = if self.solver.nodes_per_wavelength.is_some() { "solver.nodes_per_wavelength" } else { "domain" };
        let wavelengths = self.needs.path / TAU;
        let refuse = |cause: String| {
            let extent = format!("a domain {wavelengths:.3e} wavelengths across with its sources");
            Err(case.fault(key, format!("the run is too large: {nodes:.2e} nodes, for {extent}, {cause}")))
        };
        if wavelengths < 1e-6 {
            let cause =
                format!("the domain is only {wavelengths:.1e} wavelengths across: check the units of the frequency");
            return Err(case.fault("sources", cause));
        } else if !(nodes <= MAX_NODES as f64 && cells <= MAX_NODES as f64 / 8.0) {
            return refuse(format!("are beyond the limit of {:.0e}", MAX_NODES as f64));
        }
        // Intensities are squares, and single precision has to hold them.
        if !(1e-12..=1e15).contains(&self.needs.pressure) {
            let cause = format!("they reach about {:.1e} Pa, and the limits are 1e-12 and 1e15", self.needs.pressure);
            return Err(case.fault("sources", cause));
        }
        let on_gpu = machine.is_none_or(|machine| machine.is_gpu);
        let mut budgets =
            vec![("memory", team.sum_on_machine(if on_gpu { host } else { host + device }), free_on_host()?)];
        if let Some(machine) = machine.filter(|machine| machine.is_gpu) {
            budgets.push(("the GPU's memory", device * machine.sharers as f64, machine.free_memory()?));
        }
        if let Some((place, needed, free)) = budgets.into_iter().find(|budget| budget.1 > budget.2) {
            return refuse(format!(
                "need {:.1} GB of {place} with their outputs, and {:.1} GB are free",
                needed / 1e9,
                free / 1e9
            ));
        }
        if self.steps().is_nan() || self.steps() > 1e9 {
            return Err(case.fault(
                "solver",
                format!("the run would take {:.1e} steps of {:.1e} s, and the limit is 1e9", self.steps(), self.step),
            ));
        }
        Ok(())
    }

    /// A rough guess at the time that the steps take, from the rates of an H100 and of a server's core.
    pub fn seconds(&self, team: Team, machine: &Machine) -> f64 {
        let sweeps = match self.scheme {
            Scheme::Rk4 if self.delay() > 0.0 || self.relaxations().count() > 0 => 6.3,
            Scheme::Rk4 => 4.0,
            Scheme::Leapfrog { .. } => 1.3,
        } * if self.needs.painted { 1.4 } else { 1.0 };
        let rates = if machine.is_gpu {
            [150e9, 60e9]
        } else {
            [300e6, 150e6].map(|rate| rate * rayon::current_num_threads() as f64)
        };
        let rate = rates[usize::from(self.size.geometry_order.is_some())] * 4.0 / self.precision.bytes() as f64;
        self.steps() * sweeps * (self.size.share(team) * self.size.nodes / rate).max(5e-6)
    }
}
