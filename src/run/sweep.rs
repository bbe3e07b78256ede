//! Runs one case with one set of sources after another.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use super::{Context, Simulation, Stage};
use crate::case::{Case, Equation, Source, SourceKind};
use crate::device::Device;
use crate::setup::Brief;
use crate::signal::Signal;
use crate::{Error, Result};

/// The most sources that one mesh is made for.
const MOST_SOURCES: usize = 256;

/// Gives a [`Simulation`] for each set of sources. See [`Case::sweep`].
pub struct Sweep {
    device: Device,
    waiting: VecDeque<Case>,
    /// The stage of the next cases, and the number of its sources that have had their turn.
    stage: Option<(Arc<Stage>, usize)>,
}

impl Case {
    /// Sets the case up with each set of `sources` in place of its own, one at a time.
    ///
    /// Sets in a row share one mesh, its medium and the device, if their sources have the same signals and, in a
    /// Westervelt run, the same drives. That mesh has room for all of them, so a result is as accurate as that of a run
    /// of its own, but not the same to the last digit.
    pub fn sweep(&self, sources: impl IntoIterator<Item = Vec<Source>>, device: Device) -> Result<Sweep> {
        let with = |(index, sources)| {
            let case = self.with_sources(sources);
            case.validate().map(|()| case).map_err(|error: Error| error.about(&format!("set {index} of the sweep")))
        };
        Ok(Sweep { device, waiting: sources.into_iter().enumerate().map(with).collect::<Result<_>>()?, stage: None })
    }
}

/// Whether one mesh suits two cases that differ in their sources alone, and costs neither much more than its own.
fn can_share(a: &Case, b: &Case) -> bool {
    let is_boundary = |source: &Source| matches!(source.kind, SourceKind::Boundary { .. });
    let alike = |(x, y): (&Source, &Source)| {
        Signal::of(x) == Signal::of(y)
            && (a.equation() == Equation::Linear || x.drive == y.drive)
            && (x.kind == y.kind || !is_boundary(x) && !is_boundary(y))
    };
    a.sources.len() == b.sources.len() && a.sources.iter().zip(&b.sources).all(alike)
}

impl Sweep {
    /// A stage for a case and for those that follow and can share it.
    fn stage_for(&self, case: &Case) -> Result<Stage> {
        let sharing = self.waiting.iter().take_while(|other| can_share(case, other));
        let all = [case].into_iter().chain(sharing.take(MOST_SOURCES / case.sources.len()));
        let all = case.with_sources(all.flat_map(|case| case.sources.clone()).collect());
        let brief = Brief { turn: Some(case.sources.len()), ..Brief::default() };
        match Stage::new(&all, &brief, self.device, Default::default()) {
            // The fault may be a later case's, or lie in their size together.
            Err(_) if all != *case => Stage::new(case, &brief, self.device, Default::default()),
            stage => stage,
        }
    }
}

impl Iterator for Sweep {
    type Item = Result<Simulation>;

    fn next(&mut self) -> Option<Self::Item> {
        let (start, case) = (Instant::now(), self.waiting.pop_front()?);
        let known = self.stage.take().map_or_else(|| Ok((Arc::new(self.stage_for(&case)?), 0)), Ok);
        Some(known.and_then(|(stage, first)| {
            let end = first + case.sources.len();
            self.stage = (end < stage.sites.len()).then(|| (stage.clone(), end));
            Simulation::on(start, stage.clone(), &stage.sites[first..end], &case, Context::default())
        }))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.waiting.len(), Some(self.waiting.len()))
    }
}

impl ExactSizeIterator for Sweep {}
