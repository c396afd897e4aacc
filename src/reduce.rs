//! The search that every shrinker shares.

use std::ops::Range;

/// Drops runs of parts, from half of them down to single ones, until none can go.
///
/// `without` keeps the smaller `whole` if it will do, and says so. It gives nothing to end the search.
pub(crate) fn drop_runs<T>(
    whole: &mut T,
    count: impl Fn(&T) -> usize,
    mut without: impl FnMut(&mut T, Range<usize>) -> Option<bool>,
) -> Option<()> {
    let mut size = count(whole);
    loop {
        size = size.min(count(whole)).div_ceil(2).max(1);
        let (before, mut start) = (count(whole), 0);
        while start < count(whole) {
            if !without(whole, start..count(whole).min(start + size))? {
                start += size;
            }
        }
        if size == 1 && count(whole) == before {
            return Some(());
        }
    }
}

/// The same for a list, of which `holds` is true to begin with.
pub(crate) fn minimize<T: Clone>(mut items: Vec<T>, mut holds: impl FnMut(&[T]) -> bool) -> Vec<T> {
    drop_runs(&mut items, Vec::len, |items, gone| {
        let rest = [&items[..gone.start], &items[gone.end..]].concat();
        Some(holds(&rest).then(|| *items = rest).is_some())
    });
    items
}
