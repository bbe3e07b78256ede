//! Takes the grids' snapshots. A thread of its own writes them while the steps go on.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use fem_core::sample::Sampler;
use fem_core::space::Lattice;
use fem_core::{Backend, Field};
use fem_mpi::Team;
use meshes::vtk::{self, Array};
use serde::{Deserialize, Serialize};

use super::plan::{Plan, lattice};
use crate::case::{Case, Grid, Snapshots};
use crate::outcome::{Series, staging_for};
use crate::{Error, Result};

/// The most frames in a series, whose numbers have four digits.
const MAX_FRAMES: usize = 10_000;
/// The most bytes of pressure in a series.
const MAX_BYTES: f64 = 1e11;
/// The bytes that may wait for the disk, unless one frame has more.
const QUEUE_BYTES: f64 = 256e6;

fn frame_bytes(grid: &Grid) -> f64 {
    grid.shape().iter().map(|&count| count as f64).product::<f64>() * size_of::<f32>() as f64
}

fn most_frames(grid: &Grid) -> usize {
    MAX_FRAMES.min((MAX_BYTES / frame_bytes(grid)) as usize)
}

/// The grids that have snapshots, and their places among all.
fn filmed(case: &Case) -> impl Iterator<Item = (usize, &Grid, Snapshots)> {
    case.outputs.grids.iter().enumerate().filter_map(|(index, grid)| Some((index, grid, grid.snapshots?)))
}

/// How many frames may wait for the disk.
fn queue_length(case: &Case) -> usize {
    let largest = filmed(case).map(|(_, grid, _)| frame_bytes(grid)).fold(0.0, f64::max);
    ((QUEUE_BYTES / largest) as usize).clamp(1, 64)
}

/// A bound on the bytes that snapshots take in memory: the queue, and the frames that are being taken and written.
pub fn memory(case: &Case) -> f64 {
    filmed(case).map(|(_, grid, _)| frame_bytes(grid)).fold(0.0, f64::max) * (queue_length(case) + 3) as f64
}

/// Refuses a series that would be too long, or that a run of fixed length never reaches.
pub fn check(case: &Case, plan: &Plan) -> Result<()> {
    let end = plan.steps() * plan.step;
    for (index, grid, Snapshots { every, from, to }) in filmed(case) {
        let fault = |key, cause| Err(case.fault(&format!("outputs.grids.{index}.snapshots.{key}"), cause));
        let last = to.map_or(end, |to| to.min(end));
        let frames = ((last - from) / every.max(plan.step) + 1.0 + 1e-6).floor();
        if case.solver.end_time.is_some_and(|end| from > end) {
            return fault("from", format!("{from:.3e} s is after the run's end, {end:.3e} s"));
        } else if frames > most_frames(grid) as f64 {
            let size = format!("{frames:.0} frames and {:.1} GB by {last:.3e} s", frames * frame_bytes(grid) / 1e9);
            return fault("every", format!("gives {size}, and the limits are {MAX_FRAMES} and {} GB", MAX_BYTES / 1e9));
        }
    }
    Ok(())
}

/// A frame on its way to the disk.
struct Frame {
    path: PathBuf,
    lattice: Lattice,
    pressure: Vec<f32>,
    /// For a grid that is partly outside the domain.
    inside: Option<Arc<[u8]>>,
}

impl Frame {
    fn write(self) -> Result<()> {
        let Lattice { origin, spacing, shape } = self.lattice;
        let inside = self.inside.iter().map(|inside| Array::new("inside", inside));
        let arrays: Vec<Array> = [Array::new("pressure", &self.pressure)].into_iter().chain(inside).collect();
        let written = File::create(&self.path).and_then(|file| vtk::write_image(file, origin, spacing, shape, &arrays));
        written.map_err(|error| Error::Failure(format!("{}: cannot be written: {error}", self.path.display())))
    }
}

/// A thread, and the queue that it empties until a frame fails.
#[derive(Default)]
struct Writer(Option<(SyncSender<Frame>, JoinHandle<Result<()>>)>);

impl Writer {
    fn start(length: usize) -> Result<Self> {
        let (queue, frames) = sync_channel(length);
        let thread = std::thread::Builder::new().spawn(move || frames.into_iter().try_for_each(Frame::write));
        Ok(Self(Some((queue, thread.map_err(|error| Error::Failure(format!("cannot start a thread: {error}")))?))))
    }

    /// Waits only while the queue is full.
    fn send(&mut self, frame: Frame) -> Result<()> {
        if self.0.as_ref().is_some_and(|(queue, _)| queue.send(frame).is_ok()) { Ok(()) } else { self.finish() }
    }

    fn finish(&mut self) -> Result<()> {
        let Some((queue, thread)) = self.0.take() else { return Ok(()) };
        drop(queue);
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// After a failed run, the thread has to stop before its folder can be removed.
impl Drop for Writer {
    fn drop(&mut self) {
        _ = self.finish();
    }
}

/// One grid's series, as it is being taken.
struct Reel {
    series: Series,
    wanted: Snapshots,
    sampler: Sampler,
    inside: Option<Arc<[u8]>>,
    most: usize,
    /// Whether a frame was left out for that limit.
    is_cut: bool,
}

/// How far a series has come, for a checkpoint.
#[derive(Serialize, Deserialize)]
pub struct Taken {
    times: Vec<f64>,
    is_cut: bool,
}

/// Takes each snapshot at the step nearest to its time. The first rank writes them.
#[derive(Default)]
pub struct Camera {
    // This is dropped first.
    writer: Writer,
    queue_length: usize,
    reels: Vec<Reel>,
    team: Team,
}

impl Camera {
    /// The frames wait in a hidden folder, in or above `near`.
    pub fn new(backend: &mut dyn Backend, case: &Case, team: Team, near: &Path) -> Result<Self> {
        if filmed(case).next().is_none() {
            return Ok(Self::default());
        }
        let folder = team.is_first().then(|| staging_for(near)).transpose()?.map(Arc::new);
        let reel = |(_, grid, wanted): (usize, &Grid, Snapshots)| {
            let (name, lattice) = (grid.name.clone(), lattice(grid));
            let sampler = Sampler::new(backend, lattice)?;
            let inside = team.arrange(&sampler, vec![1; sampler.samples().len()], 0);
            let inside = inside.contains(&0).then(|| inside.into());
            let series = Series { name, lattice, times: Vec::new(), folder: folder.clone() };
            Ok(Reel { series, wanted, sampler, inside, most: most_frames(grid), is_cut: false })
        };
        let (reels, queue_length) = (filmed(case).map(reel).collect::<Result<_>>()?, queue_length(case));
        Ok(Self { reels, writer: Writer::start(queue_length)?, queue_length, team })
    }

    /// Where the frames wait, if this rank has any.
    pub fn folder(&self) -> Option<&Path> {
        Some(self.reels.first()?.series.folder.as_ref()?.path())
    }

    /// What it has taken so far and the files of that, once they are written.
    pub fn taken(&mut self) -> Result<(Vec<Taken>, Vec<PathBuf>)> {
        self.writer.finish()?;
        self.writer = Writer::start(self.queue_length)?;
        let taken = self.reels.iter().map(|reel| Taken { times: reel.series.times.clone(), is_cut: reel.is_cut });
        let files =
            self.reels.iter().flat_map(|Reel { series, .. }| (0..series.times.len()).map(|frame| series.path(frame)));
        Ok((taken.collect(), files.collect()))
    }

    /// Whether it could have taken that.
    pub fn could_have(&self, taken: &[Taken]) -> bool {
        taken.len() == self.reels.len()
            && self.reels.iter().zip(taken).all(|(reel, taken)| taken.times.len() <= reel.most)
    }

    /// Goes on from frames that are in its folder already.
    pub fn go_on(&mut self, taken: Vec<Taken>) {
        for (reel, Taken { times, is_cut }) in self.reels.iter_mut().zip(taken) {
            (reel.series.times, reel.is_cut) = (times, is_cut);
        }
    }

    /// Takes the frames that are due at a step of the given length.
    pub fn take(&mut self, backend: &mut dyn Backend, pressure: Field, step: usize, length: f64) -> Result<()> {
        let [before, now, after] = [-0.5, 0.0, 0.5].map(|offset| (step as f64 + offset) * length);
        for reel in
            self.reels.iter_mut().filter(|reel| reel.wanted.count_before(after) > reel.wanted.count_before(before))
        {
            let Reel { series, sampler, .. } = reel;
            reel.is_cut = series.times.len() == reel.most;
            if !reel.is_cut {
                let (path, pressure) = (series.path(series.times.len()), sampler.read(backend, pressure)?);
                let (pressure, inside) = (self.team.arrange(sampler, pressure, 0.0), reel.inside.clone());
                if self.team.is_first() {
                    self.writer.send(Frame { path, lattice: series.lattice, pressure, inside })?;
                }
                series.times.push(now);
            }
        }
        Ok(())
    }

    /// Waits for the last frames to be written. A series that is not all that was asked for joins the warnings.
    pub fn finish(&mut self, backend: &mut dyn Backend, warnings: &mut Vec<String>) -> Result<Vec<Series>> {
        self.writer.finish()?;
        let finish = |Reel { series, sampler, is_cut, .. }| {
            sampler.free(backend);
            let (name, count) = (&series.name, series.times.len());
            warnings.extend(is_cut.then(|| format!("the snapshots of `{name}` stop at their limit, {count} frames")));
            warnings.extend((count == 0).then(|| format!("the run ended before the first snapshot of `{name}`")));
            series
        };
        Ok(self.reels.drain(..).map(finish).collect())
    }
}
