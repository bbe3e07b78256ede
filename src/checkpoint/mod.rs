//! Keeps the state of a job's acoustic runs on disk, so that it can go on after it was ended.
//!
//! A job may have several runs: reverse ones, its own, and those for further targets. They are numbered in order. Run
//! `N` has the manifest `run-N.txt`, which names a piece for each rank. New pieces get new names, and then the manifest
//! is replaced in one move, so there is a whole checkpoint at every moment.

mod identity;
mod manifest;
mod piece;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Instant, SystemTime};
use std::{fs, io};

use fem_mpi::Team;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::identity::{Discretisation, check_same};
use self::manifest::{Manifest, Sealed};
pub use self::piece::{Reader, Writer};
use crate::case::Precision;
use crate::{Case, Error, Result};

/// The folder among the results that holds them.
const FOLDER: &str = "checkpoint";
/// Once a job has taken this many seconds, each of its runs that ends is kept, so that no more has to be repeated.
const WORTHWHILE: f64 = 60.0;

/// The checkpoints of one job.
#[derive(Debug)]
pub struct Checkpoints {
    folder: PathBuf,
    team: Team,
    case: Value,
    /// In seconds.
    every: f64,
    /// What the job goes on from, by the run's number.
    found: BTreeMap<usize, Manifest>,
    /// The first run from which on that is of no use.
    outdated: AtomicUsize,
    /// When the job began, and when it was last saved.
    start: Instant,
    saved: Mutex<Instant>,
    /// The number of runs that have begun.
    begun: AtomicUsize,
    /// Whether what the folder holds is this job's.
    is_own: AtomicBool,
}

/// The number of the run to which a file belongs, and the rest of its name.
fn run_of(path: &Path) -> Option<(usize, &str)> {
    let (run, rest) = path.file_name()?.to_str()?.strip_prefix("run-")?.split_once('.')?;
    Some((run.parse().ok()?, rest))
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).filter(|path| run_of(path).is_some())
}

fn manifests(folder: &Path) -> impl Iterator<Item = (usize, PathBuf)> {
    files(folder).filter_map(|path| Some((run_of(&path).filter(|name| name.1 == "txt")?.0, path)))
}

/// Removes the files that `is_stale` picks by their run and their name. Manifests go first, so none outlives its pieces.
fn remove(folder: &Path, is_stale: impl Fn(usize, &str) -> bool) {
    for path in manifests(folder).map(|manifest| manifest.1).chain(files(folder)) {
        if run_of(&path).is_some_and(|(run, _)| is_stale(run, &path.file_name().unwrap_or_default().to_string_lossy()))
        {
            _ = fs::remove_file(path);
        }
    }
}

/// Whether a folder of results has a checkpoint.
pub fn exists(results: &Path) -> bool {
    manifests(&results.join(FOLDER)).next().is_some()
}

impl Checkpoints {
    /// For a job whose results will go to a folder. To `resume`, it checks all that it finds there.
    pub fn new(results: &Path, case: &Case, team: Team, resume: bool) -> Result<Self> {
        let (folder, own, mut found) = (results.join(FOLDER), identity::of_case(case), BTreeMap::new());
        for (run, path) in manifests(&folder).filter(|_| resume) {
            let manifest = Manifest::read(&path)?;
            if let Some(key) = identity::difference(&manifest.case, &own) {
                let cause = format!(
                    "is from another case, which differs in `{key}`: restore that case, or leave `--resume` out"
                );
                return Err(Error::Input(format!("{}: {cause}", path.display())));
            }
            let all = manifest.pieces.iter().chain(manifest.frames.values());
            all.skip(team.rank()).step_by(team.size()).try_for_each(|file| file.check(&folder))?;
            found.insert(run, manifest);
        }
        if team.all(Vec::from_iter(found.keys().copied())).windows(2).any(|pair| pair[0] != pair[1]) {
            return Err(Error::Input(format!("{}: is not the same folder for all ranks", folder.display())));
        }
        let (every, is_own) = (case.solver.checkpoint_every.unwrap_or(f64::INFINITY), (!found.is_empty()).into());
        Ok(Self {
            folder,
            team,
            case: own,
            every,
            found,
            outdated: usize::MAX.into(),
            start: Instant::now(),
            saved: Instant::now().into(),
            begun: 0.into(),
            is_own,
        })
    }

    /// The step from which the job goes on, in the last run that it had reached.
    pub fn resumed_at(&self) -> usize {
        self.found.range(..self.outdated.load(Relaxed)).next_back().map_or(0, |found| found.1.step)
    }

    /// Whether runs were saved, but none with this number of nodes and this precision.
    pub fn are_unlike(&self, nodes: usize, precision: Precision) -> bool {
        let mut saved = self.found.values().map(|manifest| &manifest.discretisation);
        !self.found.is_empty() && saved.all(|saved| (saved.nodes, saved.precision) != (nodes, precision))
    }

    fn found(&self, run: usize) -> Option<&Manifest> {
        self.found.get(&run).filter(|_| run < self.outdated.load(Relaxed))
    }

    /// The place of the next run.
    pub fn begin(self: &Arc<Self>) -> Slot {
        let run = self.begun.fetch_add(1, Relaxed);
        let frames = self.found(run).map(|manifest| manifest.frames.clone()).unwrap_or_default();
        Slot { job: self.clone(), run, frames }
    }

    /// Removes the job's own, once its results are safe.
    pub fn discard(&self) {
        if self.is_own.load(Relaxed) {
            remove(&self.folder, |_, _| true);
            _ = fs::remove_dir(&self.folder);
        }
    }
}

/// The checkpoint of one run.
pub struct Slot {
    job: Arc<Checkpoints>,
    run: usize,
    /// The snapshots that are kept already.
    frames: BTreeMap<String, Sealed>,
}

/// What a run saves, besides its fields.
pub struct Moment<S> {
    pub discretisation: Discretisation,
    pub step: usize,
    pub state: S,
    /// The files of its snapshots.
    pub frames: Vec<PathBuf>,
}

impl Slot {
    fn manifest(&self) -> PathBuf {
        self.job.folder.join(format!("run-{}.txt", self.run))
    }

    /// The folder that it is in.
    pub fn folder(&self) -> &Path {
        &self.job.folder
    }

    /// The time step of the run that is taken up, which another device might measure a little differently.
    pub fn time_step(&self) -> Option<f64> {
        self.job.found(self.run).map(|manifest| manifest.discretisation.time_step)
    }

    /// If the run was saved with other choices than its `own`, has it and the later ones start from rest. Tells whether so.
    pub fn restart_if_unlike(&mut self, own: &Discretisation) -> bool {
        let differs = self.job.found(self.run).is_some_and(|manifest| !manifest.discretisation.matches(own));
        if differs {
            self.job.outdated.store(self.run, Relaxed);
            self.frames.clear();
        }
        differs
    }

    /// Whether it is time to save a run that is under way, or one that has ended.
    pub fn is_due(&self, has_ended: bool) -> bool {
        let Checkpoints { team, every, start, saved, is_own, .. } = &*self.job;
        if has_ended {
            return team.any(is_own.load(Relaxed) || start.elapsed().as_secs_f64() >= every.min(WORTHWHILE));
        }
        every.is_finite() && team.any(saved.lock().expect("no holder panics").elapsed().as_secs_f64() >= *every)
    }

    /// The error for a checkpoint that no run could have written.
    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        manifest::damaged(&self.manifest(), cause)
    }

    /// If the run was saved: its step, its state and its fields. Its snapshots are put in the folder `frames`.
    pub fn restore<S: DeserializeOwned>(
        &self,
        own: &Discretisation,
        frames: Option<&Path>,
    ) -> Result<Option<(usize, S, Reader)>> {
        let Some(manifest) = self.job.found(self.run) else { return Ok(None) };
        let fault = |cause: String| Error::Input(format!("{}: {cause}", self.manifest().display()));
        if !manifest.discretisation.matches(own) {
            return Err(fault("was made on other cells, materials or walls than this case now gets".into()));
        }
        for ((name, kept), frames) in manifest.frames.iter().zip(frames.into_iter().cycle()) {
            crate::outcome::link(&self.job.folder.join(&kept.name), &frames.join(name))
                .map_err(|error| Error::Failure(format!("{}: cannot be taken up: {error}", kept.name)))?;
        }
        let state = S::deserialize(&manifest.state).map_err(|error| self.damaged(error))?;
        let pieces = manifest.pieces.iter().map(|piece| self.job.folder.join(&piece.name));
        Ok(Some((manifest.step, state, Reader::open(pieces.collect(), self.job.team, own.precision)?)))
    }

    /// Saves the run. `write` is to hand over its fields.
    pub fn save<S: Serialize>(
        &mut self,
        moment: Moment<S>,
        write: impl FnOnce(&mut Writer) -> Result<()>,
    ) -> Result<()> {
        let job = self.job.clone();
        let (folder, team) = (&job.folder, job.team);
        let stamp = team.first(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64));
        let prefix = format!("run-{}.{stamp:x}", self.run);
        let mut writer =
            Writer::create(folder, format!("{prefix}.{}.bin", team.rank()), moment.discretisation.precision);
        write(&mut writer)?;
        let pieces = team.all(writer.finish().map_err(|error| error.to_string())).into_iter().collect();
        let committed = match pieces {
            Ok(pieces) if team.is_first() => self.commit(moment, pieces, &prefix).map_err(|error| error.to_string()),
            pieces => pieces.map(drop),
        };
        if let Err(cause) = team.first(committed) {
            remove(folder, |_, name| name.starts_with(&prefix));
            let last = if self.manifest().exists() { ". The last one is still there" } else { "" };
            return Err(Error::Failure(format!("{}: a checkpoint cannot be written: {cause}{last}", folder.display())));
        }
        job.is_own.store(true, Relaxed);
        *job.saved.lock().expect("no holder panics") = Instant::now();
        Ok(())
    }

    /// Makes new pieces the run's checkpoint, and removes what they replace. The first of a job replaces any other job's.
    fn commit<S: Serialize>(&mut self, moment: Moment<S>, pieces: Vec<Sealed>, prefix: &str) -> io::Result<()> {
        let (Moment { discretisation, step, state, frames }, folder) = (moment, &self.job.folder);
        for from in &frames {
            let name = from.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if !self.frames.contains_key(&name) {
                self.frames.insert(name.clone(), Sealed::keep(from, folder, format!("{prefix}.{name}"))?);
            }
        }
        let (case, state, frames) = (self.job.case.clone(), serde_json::to_value(state)?, self.frames.clone());
        let manifest = Manifest { case, discretisation, step, state, pieces, frames };
        let (is_own, is_new) = (self.job.is_own.load(Relaxed), self.run >= self.job.outdated.load(Relaxed));
        remove(folder, |run, _| run != self.run && !is_own || run > self.run && is_new);
        manifest.write(&folder.join(format!("{prefix}.txt.new")), &self.manifest())?;
        remove(folder, |run, name| run == self.run && name != format!("run-{run}.txt") && !manifest.names(name));
        Ok(())
    }
}
