//! The ranks that work together, and the values that they pass to each other.

use fem_core::backend::Poll;
use fem_core::sample::Sampler;
use fem_core::space::Run;
use fem_core::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Bytes at an address, which may be on a device, for or from a rank.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "mpi"), allow(dead_code))]
pub(crate) struct Parcel {
    pub rank: usize,
    pub address: usize,
    pub bytes: usize,
}

/// How bytes get from rank to rank.
pub(crate) trait Link: Sync {
    fn seat(&self) -> Seat;

    fn send(&self, rank: usize, bytes: &[u8]);

    fn receive(&self, rank: usize) -> Vec<u8>;

    /// Each rank's bytes.
    fn all(&self, bytes: &[u8]) -> Vec<Vec<u8>>;

    /// Sends and receives at once, and calls `meanwhile` before it waits. A library may move a long message only while
    /// both of its ranks call it, so the messages keep moving only if `meanwhile` polls.
    ///
    /// # Safety
    /// The parcels must be valid, and untouched by anything else, until it returns.
    unsafe fn exchange(&self, sent_and_received: [&[Parcel]; 2], meanwhile: &mut dyn FnMut(Poll));

    /// See [`Team::leave`].
    fn leave(&self, status: u8, report: &dyn Fn());
}

/// Where a rank is.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub rank: usize,
    pub size: usize,
    /// The same among the ranks on its machine.
    pub local: [usize; 2],
    /// The first rank on its machine.
    pub machine: usize,
    /// The number of ranks that may use its cores.
    pub sharers: usize,
    /// Whether messages may lie on a GPU.
    pub reaches_devices: bool,
}

/// What a rank's halo exchanges have taken so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    /// Their number. In each, neighbours send one message each way for each field.
    pub exchanges: usize,
    /// The bytes that it sent.
    pub bytes: usize,
    /// The time spent on packing, waiting and unpacking, without the work that they overlap.
    pub seconds: f64,
}

/// The ranks of a job. The default is this process alone.
#[derive(Clone, Copy, Default)]
pub struct Team(pub(crate) Option<&'static dyn Link>);

impl std::fmt::Debug for Team {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "rank {} of {}", self.rank(), self.size())
    }
}

fn encode<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    postcard::to_vec(value).expect("plain data can be encoded")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> T {
    postcard::from_bytes(bytes).expect("all ranks run the same program")
}

impl Team {
    /// The job in which a launcher such as `mpirun` or `srun` has started this process, if it has. It may be called
    /// once, and [`Self::leave`] must follow.
    pub fn join() -> Result<Self> {
        const SIZES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];
        let size = SIZES.iter().find_map(|name| std::env::var(name).ok()?.parse::<usize>().ok()).unwrap_or(1);
        #[cfg(feature = "mpi")]
        if size > 1 {
            return Ok(Self(Some(Box::leak(Box::new(crate::job::Job::join(size)?)))));
        }
        match size {
            0 | 1 => Ok(Self(None)),
            _ => Err(Error::Device(format!(
                "started as one of {size} ranks, but built without MPI: build it with `--features mpi`, or start one copy"
            ))),
        }
    }

    /// Whether the launcher, if there is one, made this process its first. That is known without MPI.
    pub fn is_first_started() -> bool {
        const RANKS: [&str; 3] = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"];
        RANKS.iter().find_map(|name| std::env::var(name).ok()).is_none_or(|rank| rank == "0")
    }

    /// Ends this rank's work, with a status that is zero if it went well. If any rank has failed, one of those calls
    /// `report`, and the processes of the others are ended unless they come here too within a few seconds.
    pub fn leave(self, status: u8, report: &dyn Fn()) {
        match self.0 {
            Some(link) => link.leave(status, report),
            None if status != 0 => report(),
            None => (),
        }
    }

    pub(crate) fn seat(self) -> Seat {
        self.0.map_or(
            Seat { rank: 0, size: 1, local: [0, 1], machine: 0, sharers: 1, reaches_devices: false },
            Link::seat,
        )
    }

    /// This rank's number.
    pub fn rank(self) -> usize {
        self.seat().rank
    }

    /// Whether that is zero. The first rank is the one that results are gathered on.
    pub fn is_first(self) -> bool {
        self.rank() == 0
    }

    /// The number of ranks.
    pub fn size(self) -> usize {
        self.seat().size
    }

    /// This rank's number among those on its machine, and how many they are.
    pub fn local(self) -> [usize; 2] {
        self.seat().local
    }

    /// The threads that this rank can have without taking a core from another.
    pub fn threads(self) -> usize {
        (std::thread::available_parallelism().map_or(1, usize::from) / self.seat().sharers).max(1)
    }

    /// Sends a value to another rank, which must [receive](Self::receive) it.
    pub fn send<T: Serialize + ?Sized>(self, rank: usize, value: &T) {
        self.0.expect("there is another rank").send(rank, &encode(value));
    }

    /// The next value that another rank has sent.
    pub fn receive<T: DeserializeOwned>(self, rank: usize) -> T {
        decode(&self.0.expect("there is another rank").receive(rank))
    }

    /// Every rank's value, on every rank. It is meant for small ones.
    pub fn all<T: Serialize + DeserializeOwned>(self, value: T) -> Vec<T> {
        let Some(link) = self.0 else { return vec![value] };
        link.all(&encode(&value)).iter().map(|bytes| decode(bytes)).collect()
    }

    /// The first rank's value.
    pub fn first<T: Serialize + DeserializeOwned>(self, value: T) -> T {
        self.all(self.is_first().then_some(value)).swap_remove(0).expect("the first rank gave one")
    }

    /// Whether any rank says so.
    pub fn any(self, value: bool) -> bool {
        self.all(value).contains(&true)
    }

    /// The largest of the ranks' values.
    pub fn max(self, value: f64) -> f64 {
        self.all(value).into_iter().fold(f64::NEG_INFINITY, f64::max)
    }

    /// The sum of the values of the ranks on this one's machine.
    pub fn sum_on_machine(self, value: f64) -> f64 {
        let own = self.seat().machine;
        self.all((own, value)).into_iter().filter(|other| other.0 == own).map(|other| other.1).sum()
    }

    /// The sums of the ranks' lists, entry by entry. All ranks get the same bits.
    pub fn sum(self, values: Vec<f64>) -> Vec<f64> {
        let add = |sums: Vec<f64>, more: Vec<f64>| sums.iter().zip(more).map(|(sum, value)| sum + value).collect();
        self.all(values).into_iter().reduce(add).unwrap_or_default()
    }

    /// On the first rank, calls `take` with each rank's value in turn.
    pub fn funnel<T: Serialize + DeserializeOwned>(self, value: T, mut take: impl FnMut(T)) {
        if !self.is_first() {
            return self.send(0, &value);
        }
        take(value);
        (1..self.size()).for_each(|rank| take(self.receive(rank)));
    }

    /// All ranks' lists in a row on the first, and nothing on the others.
    pub fn gather<T: Serialize + DeserializeOwned>(self, values: Vec<T>) -> Vec<T> {
        let mut all = Vec::new();
        self.funnel(values, |values| if all.is_empty() { all = values } else { all.extend(values) });
        all
    }

    /// [`Sampler::arrange`] for the samples of all ranks. Only the first gets the points' values.
    pub fn arrange<T: Copy + Serialize + DeserializeOwned>(
        self,
        sampler: &Sampler,
        values: Vec<T>,
        outside: T,
    ) -> Vec<T> {
        if self.size() == 1 {
            return sampler.arrange(values, outside);
        }
        let runs: Vec<[usize; 3]> = sampler.runs().iter().map(|run| [run.key, run.index, run.length]).collect();
        let mut arranged = vec![outside; if self.is_first() { sampler.points() } else { 0 }];
        self.funnel((runs, values), |(runs, values)| {
            for [key, index, length] in runs {
                arranged[key..][..length].copy_from_slice(&values[Run { key, index, length }.indices()]);
            }
        });
        arranged
    }

    /// Gives each rank its entry of `values`, and returns what each gave to this one.
    pub fn trade<T: Serialize + DeserializeOwned>(self, values: Vec<T>) -> Vec<T> {
        let Some(link) = self.0 else { return values };
        let sent: Vec<Vec<u8>> = values.into_iter().map(|value| encode(&value)).collect();
        let sizes = self.all(Vec::from_iter(sent.iter().map(Vec::len)));
        let mut received: Vec<Vec<u8>> = sizes.iter().map(|sizes| vec![0; sizes[self.rank()]]).collect();
        let outgoing =
            sent.iter().enumerate().map(|(rank, to)| Parcel { rank, address: to.as_ptr() as usize, bytes: to.len() });
        let incoming = (received.iter_mut().enumerate()).map(|(rank, from)| Parcel {
            rank,
            address: from.as_mut_ptr() as usize,
            bytes: from.len(),
        });
        // SAFETY: the parcels are these vectors, which nothing else uses.
        unsafe { link.exchange([&Vec::from_iter(outgoing), &Vec::from_iter(incoming)], &mut |_| ()) };
        received.into_iter().map(|bytes| decode(&bytes)).collect()
    }

    /// Puts each question to the rank that comes with it, and returns the answers in the same order. `answer` gets the
    /// questions that a rank has for this one.
    pub fn ask<Q, A>(self, questions: Vec<(usize, Q)>, answer: impl FnMut(Vec<Q>) -> Vec<A>) -> Vec<A>
    where
        Q: Serialize + DeserializeOwned,
        A: Serialize + DeserializeOwned,
    {
        let (mut sorted, mut ranks) = (Vec::from_iter((0..self.size()).map(|_| Vec::new())), Vec::new());
        for (rank, question) in questions {
            sorted[rank].push(question);
            ranks.push(rank);
        }
        let answers = self.trade(self.trade(sorted).into_iter().map(answer).collect());
        let mut answers: Vec<_> = answers.into_iter().map(Vec::into_iter).collect();
        ranks.into_iter().map(|rank| answers[rank].next().expect("each question has an answer")).collect()
    }
}
