//! Aligned buffers, and fetching ahead.

use std::ops::{Deref, DerefMut, Range};

use super::simd::{MAX_LANES, Scalar};

/// Values that start on a cache line, or that a caller has lent.
pub struct Aligned<T> {
    /// What `start` points into, unless the values are lent.
    _owned: Vec<T>,
    start: *mut T,
    length: usize,
}

// SAFETY: it gives out its values by the rules of a vector.
unsafe impl<T: Send> Send for Aligned<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Aligned<T> {}

impl<T> Default for Aligned<T> {
    fn default() -> Self {
        Self { _owned: Vec::new(), start: std::ptr::dangling_mut(), length: 0 }
    }
}

impl<T: Scalar> Aligned<T> {
    /// Zeros, followed by room for a vector that starts at the last of them.
    pub fn zeros(length: usize) -> Self {
        let mut values = crate::bulk::huge(vec![T::default(); length + 2 * MAX_LANES]);
        let start = values.as_mut_ptr().wrapping_add(values.as_ptr().align_offset(64).min(MAX_LANES));
        Self { _owned: values, start, length }
    }

    /// A caller's values, which have no room after them.
    ///
    /// # Safety
    /// They must be valid whenever they are used.
    pub unsafe fn lent(start: *mut T, length: usize) -> Self {
        Self { _owned: Vec::new(), start, length }
    }

    pub fn collect(values: &[f64]) -> Self {
        let mut aligned = Self::zeros(values.len());
        aligned.iter_mut().zip(values).for_each(|(to, &from)| *to = T::of(from));
        aligned
    }

    /// As [`Self::pointer`], for reading.
    pub fn start(&self) -> *const T {
        self.start
    }

    /// Unlike a slice's pointer, this one may reach the room after the values.
    pub fn pointer(&mut self) -> *mut T {
        self.start
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the values are its own, or their lender has promised.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }
}

impl<T> DerefMut for Aligned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for reading.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.length) }
    }
}

/// Memory that will be needed next. A loop that is bound by arithmetic fetches it into the cache, a little at a time.
#[derive(Default)]
pub struct Ahead {
    ranges: Vec<Range<usize>>,
    current: Range<usize>,
}

impl Ahead {
    const LINE: usize = 64;

    /// Adds `count` values from `start`, which need not be valid. The last to be added are fetched first.
    pub fn add<T>(&mut self, start: *const T, count: usize) {
        self.ranges.push(start as usize / Self::LINE..start.wrapping_add(count) as usize / Self::LINE + 1);
    }

    /// The number of cache lines that are left.
    pub fn lines(&self) -> usize {
        self.ranges.iter().chain([&self.current]).map(Range::len).sum()
    }

    /// Starts to fetch some cache lines.
    #[inline(always)]
    pub fn fetch(&mut self, mut lines: usize) {
        loop {
            let count = lines.min(self.current.len());
            #[cfg(target_arch = "x86_64")]
            for line in self.current.start..self.current.start + count {
                use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
                // SAFETY: a prefetch never faults.
                unsafe { _mm_prefetch::<_MM_HINT_T1>((line * Self::LINE) as *const i8) };
            }
            (self.current.start, lines) = (self.current.start + count, lines - count);
            match self.ranges.pop_if(|_| lines > 0) {
                Some(next) => self.current = next,
                None => return,
            }
        }
    }

    pub fn clear(&mut self) {
        self.ranges.clear();
        self.current = 0..0;
    }
}

/// How much more the process may map, under `ulimit -v` or a batch system's equivalent.
pub fn address_room() -> u64 {
    #[cfg(target_os = "linux")]
    {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: both calls only report, the first into a local.
        let page = unsafe {
            libc::getrlimit(libc::RLIMIT_AS, &mut limit);
            libc::sysconf(libc::_SC_PAGESIZE)
        };
        let pages = std::fs::read_to_string("/proc/self/statm")
            .ok()
            .and_then(|text| text.split(' ').next()?.parse::<u64>().ok());
        limit.rlim_cur.saturating_sub(pages.unwrap_or(0) * page as u64)
    }
    #[cfg(not(target_os = "linux"))]
    u64::MAX
}
