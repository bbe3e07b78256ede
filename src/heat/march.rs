//! Steps the temperature through the bursts, and sums the dose.

mod train;

use fem_core::basis::Rule;
use fem_core::legendre::{Legendre, Trial};
use fem_core::spectrum::largest_eigenvalue;
use fem_core::{Backend, Coefficient, Field, Kernel, Program, Reduction};
use rayon::prelude::*;

use self::train::{Cycle, Train};
use super::BOILING;
use super::body::Body;
use super::dose::{self, LESION};
use super::pennes::{Heated, Pennes};
use super::survey;
use crate::case::Heating;
use crate::stop::Stop;
use crate::{Error, Progress, Result};

/// The share of the largest rise so far by which one step may be off.
const TOLERANCE: f64 = 1.5e-3;
/// The share of the way to boiling by which a run may stop early or late.
const NEAR: f64 = 1e-3;
/// The most that the run's length may be, in units of the fastest mode's time. It then takes 2e7 stages.
const STIFFEST: f64 = 1e9;

/// A heat run under way.
pub struct March<'a> {
    backend: &'a mut dyn Backend,
    body: &'a Body<'a>,
    heating: &'a Heating,
    stop: &'a Stop,
    progress: &'a mut dyn FnMut(Progress),
    scheme: Legendre,
    power: Field,
    dose: Field,
    highest: Field,
    /// Takes one instant of a step into the dose and the highest rise, and gives the largest dose.
    observe: Kernel,
    train: Option<Train>,
    perfusion: f64,
    /// The step to begin with when the sound goes off, and when it comes on.
    opening: [f64; 2],
    /// The largest magnitude of the rise so far.
    size: f64,
    /// The highest rise now, and the largest dose.
    hottest: f64,
    largest_dose: f64,
    /// The highest rise in tissue over that at any node, when it was last looked for between the nodes.
    excess: f64,
    pub time: f64,
    pub steps: usize,
    pub boiled: bool,
}

impl<'a> March<'a> {
    /// The most nodal fields that it has on the device.
    pub const FIELDS: usize = Legendre::FIELDS + 3 + Cycle::FIELDS;

    pub fn new(
        backend: &'a mut dyn Backend,
        body: &'a Body,
        heating: &'a Heating,
        pennes: &Pennes,
        stop: &'a Stop,
        progress: &'a mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let perfusion = pennes.fastest_perfusion;
        // Lanczos' estimate comes from below.
        let fastest = 1.05 * largest_eigenvalue(backend, &Coefficient::Constant(1.0))? + perfusion;
        if fastest * heating.duration() > STIFFEST {
            let message = format!(
                "heat crosses the smallest cell in {:.1e} s, and the limit for the whole run is {STIFFEST:.0e} times that: check the materials' thermal values",
                1.0 / fastest
            );
            return Err(body.case.fault("heating", message));
        }
        let [power, dose, highest] = [backend.nodal()?, backend.nodal()?, backend.nodal()?];
        let blood = heating.blood_temperature - heating.initial_temperature;
        let (heated, cycle) = (Heated { pennes, power, dose, blood }, Cycle::new(backend, heating)?);
        let scheme = Legendre::new(backend, &heated, fastest)?;
        let train = cycle.map(|cycle| Train::new(backend, cycle, &heated, &scheme, highest, heating)).transpose()?;
        let observe = backend.compile(Program::trace(|pass| {
            let rise = scheme.between(pass);
            let gain = pass.parameter(3) * dose::nodal_rate(pass, rise + heating.initial_celsius());
            let sum = pass.load(dose) + gain;
            cycle.into_iter().for_each(|cycle| cycle.observe(pass, rise, gain));
            pass.store(dose, sum);
            pass.store(highest, pass.load(highest).max(rise).max(pass.load(scheme.value())));
            pass.reduce(Reduction::Largest, sum);
        }))?;
        Ok(Self {
            backend,
            body,
            heating,
            stop,
            progress,
            scheme,
            power,
            dose,
            highest,
            observe,
            train,
            perfusion,
            opening: [4.0 / fastest; 2],
            size: 0.0,
            hottest: 0.0,
            largest_dose: 0.0,
            excess: f64::NAN,
            time: 0.0,
            steps: 0,
            boiled: false,
        })
    }

    /// Goes through the bursts of one target, whose `power` is given at the nodes. It stops early if tissue boils.
    pub fn expose(&mut self, power: &[f64]) -> Result<()> {
        self.backend.write(self.power, power)?;
        self.excess = 1.25;
        let Heating { on, off, repeats, .. } = *self.heating;
        // Without pauses there is nothing to resolve.
        let (on, repeats) = if off == 0.0 { (on * repeats as f64, 1) } else { (on, repeats) };
        self.phase(true, on)?;
        let mut done = 1;
        while done < repeats && !self.boiled {
            done += self.cycles(train::leap(done + 1, repeats))?;
        }
        self.phase(false, off)
    }

    /// Steps through a time for which the sound is on or off.
    fn phase(&mut self, on: bool, duration: f64) -> Result<()> {
        let drive = if on { self.heating.duty_cycle } else { 0.0 };
        self.opening[usize::from(on)] = self.follow(drive, duration, self.opening[usize::from(on)])?;
        Ok(())
    }

    /// Steps through a time with one drive, from a step of about the `opening` length. Returns a better such length.
    fn follow(&mut self, drive: f64, duration: f64, mut opening: f64) -> Result<f64> {
        let (mut left, mut step) = (duration, opening);
        while left > 0.0 && !self.boiled {
            let (taken, next) = self.step(drive, step, left)?;
            if left == duration {
                opening = next;
            }
            (left, step) = (left - taken, next);
        }
        Ok(opening)
    }

    /// Takes a step of about the `wanted` length or a shorter one. Returns its length, and the next one's.
    fn step(&mut self, drive: f64, mut wanted: f64, left: f64) -> Result<(f64, f64)> {
        self.scheme.start(self.backend, drive)?;
        for _ in 0..100 {
            self.stop.check()?;
            let step = left / (left / wanted.min(self.scheme.longest_step())).ceil();
            let trial = self.scheme.attempt(self.backend, step)?;
            let error = trial.error / (TOLERANCE * self.size.max(trial.size)).max(f64::MIN_POSITIVE);
            let (accurate, perfused) = (step * (0.85 / error.cbrt()).clamp(0.2, 4.0), self.perfused_step(&trial));
            wanted = accurate.min(0.9 * perfused);
            if error.is_nan() {
                break;
            } else if error > 1.0 || step > perfused {
                continue;
            }
            let share = self.share_before_boiling(&trial)?;
            if share < 1.0 {
                wanted = share * step;
                continue;
            }
            self.accept(step, &trial)?;
            return Ok((step, wanted));
        }
        Err(Error::Failure(format!("the temperature could not be followed beyond {:.4e} s", self.time)))
    }

    /// The longest step for which it does not matter that blood stops flowing only after it.
    fn perfused_step(&self, trial: &Trial) -> f64 {
        let rate = dose::rate(self.heating.initial_celsius() + self.hottest.max(trial.highest));
        (0.01 / self.perfusion).max((LESION - self.largest_dose).max(0.01 * LESION) / rate)
    }

    /// If tissue boils well before the end of the step that was tried, about what share of it has passed by then.
    /// Otherwise 1.
    fn share_before_boiling(&mut self, trial: &Trial) -> Result<f64> {
        let limit = BOILING - self.heating.initial_temperature;
        if trial.highest * self.excess < 0.97 * limit {
            return Ok(1.0);
        }
        let (mut rise, change) = (self.backend.read(self.scheme.value())?, self.backend.read(self.scheme.change())?);
        rise.par_iter_mut().zip(&change).for_each(|(rise, change)| *rise += change);
        let space = self.backend.operator().space();
        let peaks = survey::peaks(self.body, space, &[&rise]).into_values();
        let Some(peak) = peaks.max_by(|a, b| a.value.total_cmp(&b.value)) else { return Ok(1.0) };
        self.excess = (peak.value / trial.highest).max(1.0);
        let gain = space.claimed_location(peak.location).map_or(0.0, |location| space.evaluate(location, &change));
        let (over, gain) = (peak.value - limit, self.body.cells.share.team().sum(vec![gain])[0]);
        if over > NEAR * limit && over < gain {
            return Ok(1.0 - over / gain);
        }
        self.boiled = over > -NEAR * limit;
        Ok(1.0)
    }

    fn accept(&mut self, step: f64, trial: &Trial) -> Result<()> {
        // The dose grows exponentially with the temperature, so a large change needs more instants.
        let Rule { points, weights } = Rule::gauss(2 + (trial.change / 3.0).min(22.0) as usize);
        for (share, weight) in points.into_iter().zip(weights) {
            let [a, b, c] = Legendre::within(step, share);
            self.largest_dose = self.backend.run(self.observe, &[a, b, c, weight * step])?[0];
        }
        (self.size, self.hottest) = (self.size.max(trial.size), trial.highest);
        (self.time, self.steps) = (self.time + step, self.steps + 1);
        // Steps differ in length, so the share that is done is that of the time.
        let expected = (self.steps as f64 * self.heating.duration() / self.time) as usize;
        (self.progress)(Progress { step: self.steps, steps: expected.max(self.steps + 1) });
        Ok(self.scheme.accept(self.backend)?)
    }

    /// The highest rise, the last one and the dose at the nodes.
    pub fn read(&mut self) -> Result<[Vec<f64>; 3]> {
        let (mut highest, last) = (self.backend.read(self.highest)?, self.backend.read(self.scheme.value())?);
        highest.par_iter_mut().zip(&last).for_each(|(highest, last)| *highest = highest.max(*last));
        Ok([highest, last, self.backend.read(self.dose)?])
    }
}
