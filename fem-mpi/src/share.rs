//! One rank's share of a space, and its halo.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use fem_core::space::Run;
use fem_core::{Backend, Coefficient, Device, Operator, Precision, Result, Space};
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::backend::Shared;
use crate::partition::Partition;
use crate::{Team, Traffic};

/// The nodes whose values go to each rank, or come from it.
pub(crate) type Lists = Vec<Vec<Range<usize>>>;

/// The nodes of a rank that others have as ghosts, and its own ghosts.
pub(crate) struct Halo {
    pub owned: Lists,
    pub ghosts: Lists,
}

impl Halo {
    /// For some of a part's ghosts. All ranks must call it.
    fn new(team: Team, space: &Space, partition: &Partition, runs: &[Run]) -> Self {
        let (mut wanted, mut ghosts) = (vec![Vec::new(); team.size()], vec![Vec::new(); team.size()]);
        // A run of ghosts may cross from one owner to the next.
        for run in runs {
            let nodes: Vec<(usize, usize)> =
                (0..run.length).map(|i| (partition.owner(space.whole(), run.key + i), i)).collect();
            for nodes in nodes.chunk_by(|a, b| a.0 == b.0) {
                let (owner, first) = nodes[0];
                wanted[owner].push(run.key + first..run.key + first + nodes.len());
                ghosts[owner].push(run.index + first..run.index + first + nodes.len());
            }
        }
        let runs = |keys: Range<usize>| Run::of(keys.map(|key| space.own_node(key).expect("it is asked for its own")));
        let find = |keys: Vec<Range<usize>>| {
            keys.into_iter().flat_map(runs).map(|run| run.key..run.key + run.length).collect()
        };
        Self { owned: team.trade(wanted).into_iter().map(find).collect(), ghosts }
    }
}

/// One rank's share of a space.
pub struct Share {
    team: Team,
    space: Arc<Space>,
    partition: Partition,
    halo: Halo,
    /// What passes need of it.
    pub(crate) swept: Halo,
    pub(crate) traffic: Mutex<Traffic>,
}

impl std::fmt::Debug for Share {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} nodes on {:?}", self.space.nodes(), self.team)
    }
}

impl Share {
    /// Splits a space that every rank has made alike.
    pub fn new(team: Team, whole: Arc<Space>) -> Result<Arc<Self>> {
        let partition = Partition::new(&whole, team.size());
        let space = if team.size() == 1 { whole.clone() } else { Arc::new(whole.part(partition.claim(team.rank()))?) };
        let [halo, swept] =
            [space.ghosts(), &space.swept_ghosts()].map(|runs| Halo::new(team, &space, &partition, runs));
        Ok(Arc::new(Self { team, space, partition, halo, swept, traffic: Mutex::default() }))
    }

    /// The ranks.
    pub fn team(&self) -> Team {
        self.team
    }

    /// This rank's [part](Space::part), or the whole if there is one rank.
    pub fn space(&self) -> &Arc<Space> {
        &self.space
    }

    /// The rank that claims one of the whole's cells.
    pub fn holder(&self, cell: usize) -> usize {
        self.partition.holder(self.space.whole(), cell)
    }

    /// Sets an operator on this rank's part up on a device.
    pub fn load(
        self: &Arc<Self>,
        device: &dyn Device,
        operator: Arc<Operator>,
        precision: Precision,
    ) -> Result<Box<dyn Backend>> {
        let backend = device.load(operator, precision)?;
        Ok(if self.team.size() == 1 { backend } else { Box::new(Shared::new(self.clone(), backend, precision)?) })
    }

    /// What the halo exchanges of its back ends have taken.
    pub fn traffic(&self) -> Traffic {
        *self.traffic.lock().expect("no holder panics")
    }

    /// Gives the ghosts in a list of nodal values those of their owners.
    pub fn refresh<T: Copy + Serialize + DeserializeOwned>(&self, values: &mut [T]) {
        let pack = |nodes: &Vec<Range<usize>>| nodes.iter().flat_map(|nodes| &values[nodes.clone()]).copied().collect();
        let parcels: Vec<Vec<T>> = self.team.trade(self.halo.owned.iter().map(pack).collect());
        for (nodes, parcel) in self.halo.ghosts.iter().zip(parcels) {
            nodes.iter().cloned().flatten().zip(parcel).for_each(|(node, value)| values[node] = value);
        }
    }

    /// The same for a coefficient.
    pub fn refreshed(&self, coefficient: Coefficient) -> Coefficient {
        if !self.space.is_part() {
            return coefficient;
        }
        let mut values: Vec<f64> = (0..self.space.nodes()).into_par_iter().map(|node| coefficient.at(node)).collect();
        self.refresh(&mut values);
        Coefficient::nodal(values)
    }

    /// Corrects a list of nodes, in order, so that it has a ghost if the ghost's owner has that node.
    pub fn agreed(&self, nodes: Vec<u32>) -> Vec<u32> {
        if !self.space.is_part() {
            return nodes;
        }
        let mut marks = vec![0.0; self.space.nodes()];
        nodes.into_iter().for_each(|node| marks[node as usize] = 1.0);
        self.refresh(&mut marks);
        (0..).zip(marks).filter(|mark| mark.1 > 0.0).map(|mark| mark.0).collect()
    }

    /// A coefficient's largest value at any rank's own nodes, or zero if that is more.
    pub fn largest(&self, coefficient: &Coefficient) -> f64 {
        let in_run = |run: Run| run.indices().map(|node| coefficient.at(node)).fold(0.0, f64::max);
        self.team.max(match coefficient {
            Coefficient::Nodal(_) | Coefficient::Line(_) if self.space.is_part() => {
                self.space.owned().into_par_iter().map(in_run).reduce(|| 0.0, f64::max)
            }
            _ => coefficient.values().par_iter().copied().reduce(|| 0.0, f64::max),
        })
    }

    /// Sums of zero at the nodes, to which any rank can add.
    pub fn sums(&self) -> Sums<'_> {
        Sums { share: self, own: vec![0.0; self.space.nodes()], others: vec![Vec::new(); self.team.size()] }
    }
}

/// See [`Share::sums`].
pub struct Sums<'a> {
    share: &'a Share,
    own: Vec<f64>,
    /// For each rank, keys and values.
    others: Vec<Vec<(usize, f64)>>,
}

impl Sums<'_> {
    /// Adds a value to the sum of the node with a key.
    #[inline]
    pub fn add(&mut self, key: usize, value: f64) {
        let Share { space, partition, .. } = self.share;
        match space.own_node(key) {
            Some(node) => self.own[node] += value,
            None => self.others[partition.owner(space.whole(), key)].push((key, value)),
        }
    }

    /// The sums at this rank's own nodes. Those of its ghosts are zero.
    pub fn finish(mut self) -> Vec<f64> {
        for (key, value) in self.share.team.trade(std::mem::take(&mut self.others)).into_iter().flatten() {
            self.add(key, value);
        }
        self.own
    }
}
