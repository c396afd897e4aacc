//! A list of rows that only grows, and is packed a block at a time once its rows no longer change.

use super::packed::Packed;

const BLOCK: usize = 512;

/// A row, which is `N` numbers when packed.
pub(super) trait Row<const N: usize>: Copy {
    fn pack(&self) -> [u64; N];

    fn unpack(fields: [u64; N]) -> Self;

    /// Whether it will never be edited again.
    fn is_settled(&self) -> bool {
        true
    }
}

impl<const N: usize> Row<N> for [u64; N] {
    fn pack(&self) -> Self {
        *self
    }

    fn unpack(fields: Self) -> Self {
        fields
    }
}

impl Row<1> for u32 {
    fn pack(&self) -> [u64; 1] {
        [(*self).into()]
    }

    fn unpack([field]: [u64; 1]) -> Self {
        field as u32
    }
}

pub(super) struct Table<R, const N: usize> {
    full: Vec<Block<R, N>>,
    /// Never empty after a push, so that the last row is at hand.
    latest: Vec<R>,
}

enum Block<R, const N: usize> {
    Loose { rows: Box<[R]>, unsettled: usize },
    Packed(Box<Packed<N>>),
}

impl<R, const N: usize> Default for Table<R, N> {
    fn default() -> Self {
        Self { full: Vec::new(), latest: Vec::new() }
    }
}

impl<R: Row<N>, const N: usize> Table<R, N> {
    #[inline]
    pub fn len(&self) -> u32 {
        (self.full.len() * BLOCK + self.latest.len()) as u32
    }

    /// Gives the row's number.
    #[inline(always)]
    pub fn push(&mut self, row: R) -> u32 {
        if self.latest.len() == BLOCK {
            self.end_block();
        }
        self.latest.extend(std::iter::once_with(|| row));
        self.len() - 1
    }

    #[inline(always)]
    pub fn get(&self, row: u32) -> R {
        let index = row as usize % BLOCK;
        match self.full.get(row as usize / BLOCK) {
            None => self.latest[index],
            Some(Block::Loose { rows, .. }) => rows[index],
            Some(Block::Packed(packed)) => R::unpack(packed.row(index)),
        }
    }

    #[inline]
    pub fn last(&self) -> Option<&R> {
        self.latest.last()
    }

    /// Changes a row, unless it is settled.
    #[inline(always)]
    pub fn edit(&mut self, row: u32, edit: impl FnOnce(&mut R)) {
        let (block, index) = (row as usize / BLOCK, row as usize % BLOCK);
        let (row, unsettled) = match self.full.get_mut(block) {
            None => (&mut self.latest[index], None),
            Some(Block::Loose { rows, unsettled }) => (&mut rows[index], Some(unsettled)),
            Some(Block::Packed(_)) => return,
        };
        if row.is_settled() {
            return;
        }
        edit(row);
        if let Some(unsettled) = unsettled.filter(|_| row.is_settled()) {
            *unsettled -= 1;
            if *unsettled == 0 {
                self.full[block].pack();
            }
        }
    }

    /// How many rows come before the first for which `is_before` fails.
    pub fn partition_point(&self, is_before: impl Fn(R) -> bool) -> u32 {
        super::partition_point(0..self.len(), |row| is_before(self.get(row)))
    }

    #[inline(never)]
    fn end_block(&mut self) {
        let rows = std::mem::replace(&mut self.latest, Vec::with_capacity(BLOCK));
        let unsettled = rows.iter().filter(|row| !row.is_settled()).count();
        let mut block = Block::Loose { rows: rows.into(), unsettled };
        if unsettled == 0 {
            block.pack();
        }
        self.full.push(block);
    }
}

impl<R: Row<N>, const N: usize> Block<R, N> {
    #[inline(never)]
    fn pack(&mut self) {
        if let Self::Loose { rows, .. } = self {
            let fields: Vec<_> = rows.iter().map(R::pack).collect();
            *self = Self::Packed(Box::new(Packed::new(&fields)));
        }
    }
}
