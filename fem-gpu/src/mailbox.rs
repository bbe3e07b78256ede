//! Buffers that messages use, which kernels fill and empty.

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::{CudaContext, result};
use fem_core::Result;

use crate::driver::{Argument, Buffer, Queue, Shape, fault};
use crate::gather::THREADS;

/// The values of some nodes. Kernels reach a buffer on the host directly, since its pages are locked.
pub struct Letters {
    context: Arc<CudaContext>,
    pub address: u64,
    on_host: bool,
    nodes: Buffer,
    count: usize,
    /// The least length of a field that has the nodes.
    pub reach: usize,
}

impl Letters {
    pub fn new(queue: &Queue, nodes: &[Range<usize>], on_host: bool) -> Result<Self> {
        let reach = nodes.iter().map(|nodes| nodes.end).max().unwrap_or(0);
        let list: Vec<u32> = nodes.iter().cloned().flatten().map(|node| node as u32).collect();
        let (context, nodes) = (queue.context().clone(), queue.upload(&list)?);
        let bytes = list.len().max(1) * queue.precision.bytes();
        context.bind_to_thread().map_err(fault)?;
        // SAFETY: the context is current. Memory from the stream's pool could not be opened by another process.
        let address = unsafe {
            if on_host { result::malloc_host(bytes, 0).map(|at| at as u64) } else { result::malloc_sync(bytes) }
        };
        Ok(Self { context, address: address.map_err(fault)?, on_host, nodes, count: list.len(), reach })
    }

    /// The size of a launch with a thread for each value, and its `Mail`.
    pub fn launch(&self, queue: &Queue) -> (Shape, Argument) {
        let argument = Argument::default().pointers([self.address, queue.address(&self.nodes)]).counts([self.count]);
        (Shape { blocks: [self.count.div_ceil(THREADS), 1], threads: THREADS, shared: 0 }, argument)
    }
}

impl Drop for Letters {
    fn drop(&mut self) {
        if self.context.synchronize().is_ok() {
            // SAFETY: no kernel still uses the memory, and it is freed as it was made.
            _ = unsafe {
                if self.on_host { result::free_host(self.address as *mut _) } else { result::free_sync(self.address) }
            };
        }
    }
}
