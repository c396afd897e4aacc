//! Rows of numbers in as few bits as they need, any of which can be read without the others.
//!
//! Each column holds only its distance from a straight line, so a constant or a counter takes none.

/// A slope counts in parts of this size.
const SLOPE_BITS: u32 = 8;

pub(super) struct Packed<const N: usize> {
    columns: [Column; N],
    words: Box<[u64]>,
}

#[derive(Clone, Copy, Default)]
struct Column {
    base: u64,
    slope: u32,
    first_word: u16,
    width: u8,
}

impl<const N: usize> Packed<N> {
    /// There must be rows, and fewer than 65,536 numbers in all.
    pub fn new(rows: &[[u64; N]]) -> Self {
        let (mut columns, mut length) = ([Column::default(); N], 0);
        let first = rows[0];
        let varies = rows.iter().fold([0; N], |varies, row| {
            std::array::from_fn(|field| varies[field] | (row[field] ^ first[field]))
        });
        for (field, column) in columns.iter_mut().enumerate() {
            let level = Column { base: first[field], ..Column::default() };
            let fitted = if varies[field] == 0 { level } else { Column::fit(rows, field) };
            *column = Column { first_word: length as u16, ..fitted };
            length += (rows.len() * usize::from(column.width)).div_ceil(64);
        }
        let mut words = Vec::with_capacity(length);
        for (field, column) in columns.iter().enumerate().filter(|(_, it)| it.width > 0) {
            let (mut pending, mut bits) = (0_u128, 0);
            for (index, row) in rows.iter().enumerate() {
                pending |= u128::from(row[field].wrapping_sub(column.line(index))) << bits;
                bits += column.width;
                if bits >= 64 {
                    words.push(pending as u64);
                    (pending, bits) = (pending >> 64, bits - 64);
                }
            }
            words.extend((bits > 0).then_some(pending as u64));
        }
        Self { columns, words: words.into() }
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> [u64; N] {
        std::array::from_fn(
            #[inline(always)]
            |field| {
                let column = self.columns[field];
                if column.width == 0 {
                    return column.line(index);
                }
                let bit = usize::from(column.first_word) * 64 + index * usize::from(column.width);
                let word = |at: usize| u128::from(self.words.get(at).copied().unwrap_or(0));
                let bits = ((word(bit / 64) | word(bit / 64 + 1) << 64) >> (bit % 64)) as u64;
                column.line(index).wrapping_add(bits & u64::MAX >> (64 - column.width))
            },
        )
    }
}

impl Column {
    /// The narrower of a level line and the line from the first row to the last.
    fn fit<const N: usize>(rows: &[[u64; N]], field: usize) -> Self {
        let (first, last) = (rows[0][field], rows[rows.len() - 1][field]);
        let along = |slope: u32| {
            let line = Self { base: first, slope, ..Self::default() };
            let (mut low, mut high) = (0, 0);
            for (index, row) in rows.iter().enumerate() {
                let distance = row[field].wrapping_sub(line.line(index)) as i64;
                (low, high) = (distance.min(low), distance.max(high));
            }
            let width = (u64::BITS - high.abs_diff(low).leading_zeros()) as u8;
            Self { base: first.wrapping_add_signed(low), width, ..line }
        };
        let rise = u128::from(last.saturating_sub(first)) << SLOPE_BITS;
        let sloped = along(u32::try_from(rise / (rows.len() as u128 - 1)).unwrap_or(0));
        if sloped.slope == 0 || sloped.width == 0 {
            return sloped;
        }
        std::cmp::min_by_key(sloped, along(0), |column| column.width)
    }

    #[inline(always)]
    fn line(self, index: usize) -> u64 {
        self.base.wrapping_add((u64::from(self.slope) * index as u64) >> SLOPE_BITS)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::programs::seeded(300))]

        #[test]
        fn every_number_comes_back(
            noise in prop::collection::vec(any::<u64>(), 1..300),
            start: u64,
            shifts in [0..64_u32, 0..64_u32],
        ) {
            let row = |(index, noise): (u64, &u64)| {
                let rising = start.wrapping_add(index.wrapping_mul(start >> shifts[0]));
                [*noise, start, noise >> shifts[0], rising, rising.wrapping_add(noise >> shifts[1])]
            };
            let rows: Vec<_> = (0..).zip(&noise).map(row).collect();
            let packed = Packed::new(&rows);
            prop_assert_eq!((0..rows.len()).map(|index| packed.row(index)).collect::<Vec<_>>(), rows);
        }
    }

    #[test]
    fn a_constant_and_a_counter_take_no_bits() {
        let rows: Vec<_> = (0..512).map(|index| [7, 1000 + 3 * index, index % 2]).collect();
        assert_eq!(Packed::new(&rows).words.len(), 512 / 64);
    }
}
