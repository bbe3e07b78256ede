//! The link between ranks that MPI gives.

use std::ffi::c_int;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use fem_core::backend::Poll;
use fem_core::{Error, Result};
use mpi::datatype::PartitionMut;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi::{Threading, ffi};

use crate::team::{Link, Parcel, Seat};

/// MPI counts in 32 bits, so longer messages go in pieces of this many bytes.
const PIECE: usize = 1 << 30;
/// How long a rank that has failed waits for the others to end, or to fail too.
const PATIENCE: Duration = Duration::from_secs(2);
/// The tags of plain messages, of exchanges, and of a rank's word that it has ended.
const TAGS: [i32; 3] = [0, 1, 2];

pub struct Job {
    seat: Seat,
    /// The lock keeps calls of MPI apart. It is emptied to finalise.
    universe: Mutex<Option<Universe>>,
}

// SAFETY: MPI was started for calls from any one thread at a time, and each call holds the lock.
unsafe impl Sync for Job {}

/// The messages of an exchange that are under way.
struct Requests(Vec<ffi::MPI_Request>);

// SAFETY: any thread may call MPI with them.
unsafe impl Send for Requests {}

/// The cores that this process may use.
fn cores() -> Vec<u8> {
    #[cfg(target_os = "linux")]
    {
        let mut mask = vec![0u8; 1024];
        // SAFETY: the mask has that many bytes.
        if unsafe { libc::sched_getaffinity(0, mask.len(), mask.as_mut_ptr().cast()) } == 0 {
            return mask;
        }
    }
    vec![u8::MAX; 1024]
}

/// Whether the library takes addresses on a GPU. Open MPI and MPICH tell by a function that others lack. Open MPI 4
/// answers for how it was built, even if the support is switched off, as it is in conda-forge's build.
fn is_cuda_aware() -> bool {
    // SAFETY: where these symbols exist they are such a function and a `bool`, and `dlsym` gives null elsewhere.
    unsafe {
        let [query, switch] = [c"MPIX_Query_cuda_support", c"opal_cuda_support"]
            .map(|name| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()));
        let query: Option<extern "C" fn() -> c_int> = std::mem::transmute(query);
        query.is_some_and(|query| query() == 1) && switch.cast::<bool>().as_ref() != Some(&false)
    }
}

impl Job {
    /// `expected` is the number of ranks that the launcher has started.
    pub fn join(expected: usize) -> Result<Self> {
        let fault = |cause: String| Err(Error::Device(format!("MPI {cause}")));
        let Some((universe, threading)) = mpi::initialize_with_threading(Threading::Serialized) else {
            return fault("was started twice".into());
        };
        let world = universe.world();
        if threading < Threading::Serialized {
            return fault("cannot be called from threads: use a library with MPI_THREAD_SERIALIZED".into());
        } else if (world.size() as usize) < expected {
            return fault(format!(
                "sees {} of the {expected} ranks: start them with this MPI's own launcher",
                world.size()
            ));
        }
        let (machine, own) = (world.split_shared(0), cores());
        let mut masks = vec![0u8; own.len() * machine.size() as usize];
        machine.all_gather_into(&own[..], &mut masks[..]);
        let mut first = world.rank();
        machine.process_at_rank(0).broadcast_into(&mut first);
        let seat = Seat {
            rank: world.rank() as usize,
            size: world.size() as usize,
            local: [machine.rank() as usize, machine.size() as usize],
            machine: first as usize,
            sharers: masks.chunks(own.len()).filter(|mask| mask.iter().zip(&own).any(|(a, b)| a & b != 0)).count(),
            reaches_devices: is_cuda_aware(),
        };
        drop(machine);
        Ok(Self { seat, universe: Mutex::new(Some(universe)) })
    }

    fn world(&self) -> (MutexGuard<'_, Option<Universe>>, SimpleCommunicator) {
        (self.universe.lock().unwrap_or_else(PoisonError::into_inner), SimpleCommunicator::world())
    }
}

impl Link for Job {
    fn seat(&self) -> Seat {
        self.seat
    }

    fn send(&self, rank: usize, bytes: &[u8]) {
        let (_lock, world) = self.world();
        // A short piece is the last, even if it is empty.
        for start in (0..=bytes.len()).step_by(PIECE) {
            world.process_at_rank(rank as i32).send_with_tag(&bytes[start..bytes.len().min(start + PIECE)], TAGS[0]);
        }
    }

    fn receive(&self, rank: usize) -> Vec<u8> {
        let (_lock, world) = self.world();
        let piece = || world.process_at_rank(rank as i32).receive_vec_with_tag::<u8>(TAGS[0]).0;
        let mut bytes = piece();
        let mut last = bytes.len();
        while last == PIECE {
            let more = piece();
            last = more.len();
            bytes.extend(more);
        }
        bytes
    }

    fn all(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let ((_lock, world), mut counts) = (self.world(), vec![0i32; self.seat.size]);
        world.all_gather_into(&(bytes.len() as i32), &mut counts[..]);
        let starts: Vec<i32> = counts.iter().scan(0, |sum, count| Some(std::mem::replace(sum, *sum + count))).collect();
        let mut all = vec![0u8; counts.iter().map(|&count| count as usize).sum()];
        world.all_gather_varcount_into(bytes, &mut PartitionMut::new(&mut all[..], &counts[..], &starts[..]));
        starts.iter().zip(counts).map(|(&start, count)| all[start as usize..][..count as usize].to_vec()).collect()
    }

    unsafe fn exchange(&self, [sent, received]: [&[Parcel]; 2], meanwhile: &mut dyn FnMut(Poll)) {
        let ((_lock, world), mut requests) = (self.world(), Vec::new());
        // The crate's own requests take slices, which an address on a device cannot be.
        // SAFETY: the caller's promise. Every request is waited for, and their lock lets one thread poll at a time.
        unsafe {
            for (parcel, is_sent) in received.iter().map(|p| (p, false)).chain(sent.iter().map(|p| (p, true))) {
                for start in (0..parcel.bytes).step_by(PIECE) {
                    let (at, count) = ((parcel.address + start) as *mut _, (parcel.bytes - start).min(PIECE) as c_int);
                    let (byte, rank, mut request) = (ffi::RSMPI_UINT8_T, parcel.rank as c_int, ffi::RSMPI_REQUEST_NULL);
                    match is_sent {
                        true => ffi::MPI_Isend(at, count, byte, rank, TAGS[1], world.as_raw(), &mut request),
                        false => ffi::MPI_Irecv(at, count, byte, rank, TAGS[1], world.as_raw(), &mut request),
                    };
                    requests.push(request);
                }
            }
            let requests = Mutex::new(Requests(requests));
            meanwhile(&|| {
                if let Ok(Requests(list)) = requests.try_lock().as_deref_mut()
                    && !list.is_empty()
                {
                    let mut done = 0;
                    ffi::MPI_Testall(list.len() as c_int, list.as_mut_ptr(), &mut done, ffi::RSMPI_STATUSES_IGNORE);
                    list.retain(|_| done == 0);
                }
            });
            let Requests(mut list) = requests.into_inner().unwrap_or_else(PoisonError::into_inner);
            ffi::MPI_Waitall(list.len() as c_int, list.as_mut_ptr(), ffi::RSMPI_STATUSES_IGNORE);
        }
    }

    fn leave(&self, status: u8, report: &dyn Fn()) {
        let ((mut universe, world), Seat { rank, size, .. }) = (self.world(), self.seat);
        // Messages this short leave without waiting for their receiver.
        (0..size).for_each(|other| world.process_at_rank(other as i32).send_with_tag(&status, TAGS[2]));
        let (mut statuses, start) = (vec![None; size], Instant::now());
        while statuses.contains(&None) {
            match world.any_process().immediate_matched_probe_with_tag(TAGS[2]) {
                Some((message, from)) => {
                    statuses[from.source_rank() as usize] = Some(message.matched_receive::<u8>().0)
                }
                None => std::thread::sleep(Duration::from_millis(1)),
            }
            // The others may be waiting for this rank, and only an abort reaches them.
            let reports = statuses.iter().position(|status| status.is_some_and(|status| status != 0)) == Some(rank);
            if reports && (start.elapsed() > PATIENCE || !statuses.contains(&None)) {
                report();
                if statuses.contains(&None) {
                    world.abort(status.into());
                }
            }
        }
        universe.take();
    }
}
