//! Carries a halo between the back ends of ranks.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use fem_core::backend::{Cargo, Mailbox, Poll, Way};
use fem_core::space::Layout;
use fem_core::{Backend, Precision, Result};

use crate::Share;
use crate::share::Lists;
use crate::team::Parcel;

/// Runs of nodes with this many bytes on average are each worth a message, which spares packing and unpacking them.
const LONG_RUN: usize = 2048;

/// A mailbox, and where each rank's values lie in it.
type Addressed = (Mailbox, Vec<Parcel>);

pub struct Post {
    share: Arc<Share>,
    precision: Precision,
    /// Whether messages go from field to field.
    is_direct: bool,
    /// For values and for sums: one for own nodes and one for ghosts, for each cargo of an exchange.
    mailboxes: [Vec<[Addressed; 2]>; 2],
}

impl Post {
    /// All ranks must call it.
    pub fn new(share: Arc<Share>, backend: &mut dyn Backend, precision: Precision) -> Result<Self> {
        let field = backend.zeros(0)?;
        let is_on_host = backend.host_address(field).is_some();
        backend.free(field);
        // Only on a box does each run of ghosts lie in a row at its owner too.
        let (is_box, runs) = (matches!(share.space().layout(), Layout::Box { .. }), share.swept.ghosts.concat());
        let bytes = runs.iter().map(Range::len).sum::<usize>() * precision.bytes();
        let are_long = share.team().sum(vec![bytes as f64 - (LONG_RUN * runs.len()) as f64])[0] >= 0.0;
        let is_direct = is_box && are_long && !share.team().any(!is_on_host);
        Ok(Self { share, precision, is_direct, mailboxes: Default::default() })
    }

    fn open(&self, backend: &mut dyn Backend, lists: &Lists) -> Result<Addressed> {
        let mailbox = backend.mailbox(&lists.concat(), !self.share.team().seat().reaches_devices)?;
        let sizes = lists.iter().map(|nodes| nodes.iter().map(Range::len).sum::<usize>() * self.precision.bytes());
        let parcels = sizes.enumerate().scan(mailbox.address, |next, (rank, bytes)| {
            Some(Parcel { rank, address: std::mem::replace(next, *next + bytes), bytes })
        });
        Ok((mailbox, parcels.filter(|parcel| parcel.bytes > 0).collect()))
    }

    /// Where the values of some lists lie in a field that starts at an address.
    fn in_field(&self, start: usize, lists: &Lists) -> Vec<Parcel> {
        let size = self.precision.bytes();
        let runs = lists.iter().enumerate().flat_map(|(rank, runs)| runs.iter().map(move |nodes| (rank, nodes)));
        runs.map(|(rank, nodes)| Parcel { rank, address: start + nodes.start * size, bytes: nodes.len() * size })
            .collect()
    }

    /// Sends values from the owners to the ghosts, or sums from the ghosts to the owners. While they travel it calls
    /// `meanwhile`, which must not use the ghosts, nor store to a field that is being sent.
    pub fn exchange(
        &mut self,
        backend: &mut dyn Backend,
        cargoes: &[Cargo],
        mut meanwhile: impl FnMut(&mut dyn Backend, Poll) -> Result<()>,
    ) -> Result<()> {
        let (share, Some(link), Some(cargo)) = (self.share.clone(), self.share.team().0, cargoes.first()) else {
            return meanwhile(backend, &|| ());
        };
        let (lists, is_values) = ([&share.swept.owned, &share.swept.ghosts], matches!(cargo, Cargo::Values(_)));
        let [from, to] = if is_values { [0, 1] } else { [1, 0] };
        while !self.is_direct && self.mailboxes[from].len() < cargoes.len() {
            let pair = [self.open(backend, lists[0])?, self.open(backend, lists[1])?];
            self.mailboxes[from].push(pair);
        }
        // What is queued already is no part of the exchange's time.
        backend.ready()?;
        let (start, mut overlapped, mut result) = (Instant::now(), 0.0, Ok(()));
        let mut packed = cargoes.iter().zip(&self.mailboxes[from]);
        packed.clone().try_for_each(|(&cargo, pair)| backend.carry(pair[from].0, cargo, Way::Pack))?;
        backend.ready()?;
        let mut parcels = |index: usize, side: usize| match cargoes[index] {
            Cargo::Values(field) if self.is_direct => {
                self.in_field(backend.host_address(field).expect("a stale field is still held"), lists[side])
            }
            _ => self.mailboxes[from][index][side].1.clone(),
        };
        let [sent, received] = [from, to].map(|side| Vec::from_iter((0..cargoes.len()).flat_map(|i| parcels(i, side))));
        let mut work = |poll: Poll| {
            let start = Instant::now();
            result = meanwhile(backend, poll);
            overlapped = start.elapsed().as_secs_f64();
        };
        // SAFETY: the back end's queue has just been emptied, and `meanwhile` leaves the parcels alone.
        unsafe { link.exchange([&sent, &received], &mut work) };
        result?;
        packed.try_for_each(|(&cargo, pair)| backend.carry(pair[to].0, cargo, Way::Unpack))?;
        let mut traffic = share.traffic.lock().expect("no holder panics");
        traffic.exchanges += usize::from(is_values);
        traffic.bytes += sent.iter().map(|parcel| parcel.bytes).sum::<usize>();
        traffic.seconds += start.elapsed().as_secs_f64() - overlapped;
        Ok(())
    }
}
