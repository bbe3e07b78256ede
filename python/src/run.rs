//! Runs a case on threads of its own, while the calling one shows the progress and listens for Ctrl-C.

use std::mem::take;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clap::ValueEnum;
use pyo3::prelude::*;
use serde_json::json;
use sonofem::{Case, Device, Error, Estimate, Progress, Simulation};

use crate::error::{InputError, RunError, caught, raise};
use crate::outcome::Outcome;
use crate::threads::pooled;

/// How often the calling thread wakes.
const TICK: Duration = Duration::from_millis(100);
/// How long an interrupted call waits for its run. One that is still being set up ends later, unwatched.
const GRACE: Duration = Duration::from_millis(500);

/// What the two sides tell each other.
#[derive(Default)]
struct Shared {
    stop: AtomicBool,
    /// What has not been shown: the ends of runs and the last progress, and the warnings of the set-up.
    news: Mutex<(Vec<Progress>, Vec<String>)>,
}

pub fn device(name: &str) -> PyResult<Device> {
    let fault = |_| InputError::new_err(format!("device: expected \"auto\", \"cpu\" or \"gpu\", not {name:?}"));
    Device::from_str(name, true).map_err(fault)
}

/// A pool for one call. Unlike the global one, it still works in a process that was forked.
pub fn pool(threads: usize) -> PyResult<rayon::ThreadPool> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map_err(|error| raise(Error::Failure(format!("cannot start threads: {error}"))))
}

/// Starts `work`, and calls `tick` now and then until it is done. If that fails or a signal comes, `stop` is set.
fn supervise<T: Send + 'static>(
    py: Python,
    threads: usize,
    stop: &AtomicBool,
    work: impl FnOnce() -> sonofem::Result<T> + Send + 'static,
    tick: impl Fn() -> PyResult<()>,
) -> PyResult<T> {
    let ((sender, receiver), pool) = (channel(), pool(threads)?);
    pool.spawn(move || _ = sender.send(caught(work)));
    let receiver = Mutex::new(receiver);
    let wait = |time| py.detach(|| receiver.lock().expect("waiting cannot panic").recv_timeout(time));
    loop {
        let result = wait(TICK);
        let watched = py.check_signals().and_then(|()| tick());
        match (result, watched) {
            (Err(RecvTimeoutError::Timeout), Ok(())) => (),
            (result, Ok(())) => return result.expect("a result is sent").map_err(RunError::new_err)?.map_err(raise),
            (_, Err(error)) => {
                stop.store(true, Ordering::Relaxed);
                _ = wait(GRACE);
                return Err(error);
            }
        }
    }
}

#[pyfunction]
pub fn check(py: Python, text: String, device: &str, threads: usize) -> PyResult<String> {
    let device = self::device(device)?;
    let work = move || Ok(Simulation::new(&Case::parse(&text, "")?, device)?.estimate());
    let Estimate { device, solver, cells, nodes, bytes, steps, seconds, warnings } =
        supervise(py, threads, &AtomicBool::default(), work, || Ok(()))?;
    let estimate = json!({
        "device": device, "solver": solver, "cells": cells, "nodes": nodes, "bytes": bytes, "steps": steps,
        "seconds": seconds, "warnings": warnings,
    });
    Ok(estimate.to_string())
}

/// `out` is a folder, and whether to resume from it. `watch` gets the step, the steps expected, and any new warnings.
#[pyfunction]
pub fn run(
    text: String,
    device: &str,
    threads: usize,
    out: Option<(PathBuf, bool)>,
    watch: Bound<PyAny>,
) -> PyResult<Outcome> {
    let device = self::device(device)?;
    simulate(move || Simulation::new(&Case::parse(&text, "")?, device), threads, out, watch)
}

#[pyclass(frozen)]
pub struct Sweep(Arc<Mutex<sonofem::Sweep>>);

#[pymethods]
impl Sweep {
    /// The cases differ in their sources alone.
    #[new]
    fn new(py: Python, texts: Vec<String>, device: &str) -> PyResult<Self> {
        let device = self::device(device)?;
        let parse = |(index, text): (usize, &String)| {
            Case::parse(text, "").map_err(|error| Error::Input(format!("set {index} of the sweep: {error}")))
        };
        pooled(py, || {
            let cases = texts.iter().enumerate().map(parse).collect::<sonofem::Result<Vec<_>>>()?;
            let first = cases.first().ok_or_else(|| Error::Input("sources: expected at least one set".into()))?;
            Ok(Self(Arc::new(Mutex::new(first.sweep(cases.iter().map(|case| case.sources.clone()), device)?))))
        })
    }

    /// Runs the next set.
    fn run(&self, threads: usize, watch: Bound<PyAny>) -> PyResult<Outcome> {
        let sweep = self.0.clone();
        let next = move || sweep.lock().ok().and_then(|mut sweep| sweep.next());
        simulate(move || next().unwrap_or(Err(Error::Failure("the sweep has ended".into()))), threads, None, watch)
    }
}

fn simulate(
    set_up: impl FnOnce() -> sonofem::Result<Simulation> + Send + 'static,
    threads: usize,
    out: Option<(PathBuf, bool)>,
    watch: Bound<PyAny>,
) -> PyResult<Outcome> {
    let shared = Arc::new(Shared::default());
    let (reporter, listener) = (shared.clone(), shared.clone());
    let work = move || {
        let mut simulation = set_up()?;
        if let Some((out, resume)) = out {
            simulation.check_folder(&out)?;
            // Otherwise Ctrl-C should not have to wait for one.
            let is_kept = resume || simulation.estimate().solver.checkpoint_every.is_some();
            simulation = if is_kept { simulation.checkpoints(out, resume)? } else { simulation.snapshots_near(out) };
        }
        let news = || reporter.news.lock().expect("no holder panics");
        news().1 = simulation.estimate().warnings;
        simulation.stop_when(move || listener.stop.load(Ordering::Relaxed)).run(|progress| {
            let waiting = &mut news().0;
            waiting.pop_if(|last| last.step < last.steps);
            waiting.push(progress);
        })
    };
    let tick = || {
        let mut news = shared.news.lock().expect("no holder panics");
        let (waiting, mut warnings) = if news.0.is_empty() { return Ok(()) } else { take(&mut *news) };
        drop(news);
        waiting
            .into_iter()
            .try_for_each(|Progress { step, steps }| watch.call1((step, steps, take(&mut warnings))).map(drop))
    };
    supervise(watch.py(), threads, &shared.stop, work, tick).map(Outcome::new)
}
