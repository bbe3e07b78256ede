//! Large vectors, made and freed without holding up one thread. Both cost more in pages than in arithmetic.

use rayon::prelude::*;

/// Asks for huge pages behind a large vector's room. They are far quicker to touch first and to free, and a sweep walks
/// through more places at once than small pages can keep mapped.
pub fn huge<T>(values: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    if let (start, bytes @ 0x40_0000..) = (values.as_ptr() as usize, values.capacity() * size_of::<T>()) {
        let pages = start.next_multiple_of(1 << 16)..start + bytes;
        // SAFETY: the advice changes no contents, and the pages are this vector's.
        unsafe { libc::madvise(pages.start as *mut libc::c_void, pages.len() >> 16 << 16, libc::MADV_HUGEPAGE) };
    }
    values
}

/// Frees a value on a thread of its own. A task of the pool might wait until the pool has nothing else to do.
pub fn discard<T: Send + 'static>(value: T) {
    // If no thread starts, the value is freed here.
    _ = std::thread::Builder::new().spawn(move || drop(value));
}

/// Makes room for `count` more values, whose pages all threads touch, for one thread to fill.
pub fn reserve<T: Copy + Default + Send>(values: &mut Vec<T>, count: usize) {
    let length = values.len();
    values.par_extend(rayon::iter::repeat_n(T::default(), count).with_min_len(1 << 16));
    values.truncate(length);
}

/// Appends, in order, all that `items` gives for each index below `count`. Rayon would join its threads' lists on one
/// thread, which would touch every new page; here that happens to small batches, whose memory is used again.
pub fn extend<T: Send, I: IntoIterator<Item = T>>(
    all: &mut impl ParallelExtend<T>,
    count: usize,
    items: impl Fn(usize) -> I + Sync,
) {
    const BATCH: usize = 1 << 12;
    for first in (0..count).step_by(BATCH) {
        let batch: Vec<T> = (first..count.min(first + BATCH)).into_par_iter().flat_map_iter(&items).collect();
        all.par_extend(batch);
    }
}
