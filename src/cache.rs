//! A run of many tasks waits mostly for memory. Loads that are asked for together overlap.

/// With fewer tasks than this, all that a run touches stays in the cache.
pub(crate) const CACHED_TASKS: usize = 1 << 14;

/// How many events are worth a preload, and still in the cache when their turn comes.
pub(crate) const PRELOADED: usize = 256;

/// Loads each value, so that it is in the cache when its turn comes.
#[inline]
pub(crate) fn preload(values: impl Iterator<Item = u32>) {
    std::hint::black_box(values.fold(0, |all, value| all ^ value));
}

/// Asks for both ends of a value that cannot be read, such as a future.
#[inline]
pub(crate) fn prefetch<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    branches::prefetch_read_data::<_, 0>(start);
    branches::prefetch_read_data::<_, 0>(start.wrapping_add(size_of_val(value)).wrapping_sub(1));
}

/// Asks for the room that a few more items will take, some way past the end of `items`.
#[inline]
pub(crate) fn prefetch_for_writing<T>(items: &[T], count: usize) {
    let ahead = items.as_ptr().wrapping_add(items.len() + 64).cast::<u8>();
    for offset in (0..count.min(16) * size_of::<T>()).step_by(64) {
        branches::prefetch_write_data::<_, 0>(ahead.wrapping_add(offset));
    }
}
