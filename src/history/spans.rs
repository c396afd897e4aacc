//! Things that stood from one step to another, listed in key order for any step.
//!
//! Rows are only ever added and closed. A B-tree over them notes in each node when its first row
//! began and its last one ended, so a listing skips every node with nothing standing.

const OPEN: u32 = u32::MAX;
const FANOUT: usize = 64;

pub(super) struct Spans<K, V> {
    /// In the order they began.
    rows: Vec<Span<K, V>>,
    /// The step of each closing, in order.
    ends: Vec<u32>,
    root: Node<K>,
}

pub(super) struct Span<K, V> {
    pub key: K,
    pub value: V,
    pub begin: u32,
    end: u32,
}

impl<K, V> Span<K, V> {
    pub fn stands_at(&self, step: u32) -> bool {
        self.begin <= step && step < self.end
    }

    pub fn is_open(&self) -> bool {
        self.end == OPEN
    }
}

struct Node<K> {
    /// The lowest key below, with its row. Rows of one key are in the order they began.
    first: Option<(K, u32)>,
    begin: u32,
    open: u32,
    last_end: u32,
    below: Below<K>,
}

enum Below<K> {
    Rows(Vec<u32>),
    Nodes(Vec<Node<K>>),
}

impl<K: Ord + Copy, V> Default for Spans<K, V> {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            ends: Vec::new(),
            root: Node::over::<V>(Below::Rows(Vec::new()), &[]),
        }
    }
}

impl<K: Ord + Copy, V> Spans<K, V> {
    pub fn row(&self, row: u32) -> &Span<K, V> {
        &self.rows[row as usize]
    }

    pub fn value_mut(&mut self, row: u32) -> &mut V {
        &mut self.rows[row as usize].value
    }

    /// Steps must not go down from one call of this or [`Self::close`] to the next.
    pub fn open(&mut self, key: K, value: V, step: u32) -> u32 {
        let row = self.rows.len() as u32;
        self.rows.push(Span { key, value, begin: step, end: OPEN });
        if let Some(right) = self.root.insert(key, row, &self.rows) {
            let left =
                std::mem::replace(&mut self.root, Node::over(Below::Rows(Vec::new()), &self.rows));
            self.root = Node::over(Below::Nodes(vec![left, right]), &self.rows);
        }
        row
    }

    pub fn close(&mut self, row: u32, step: u32) {
        let span = &mut self.rows[row as usize];
        span.end = step;
        self.ends.push(step);
        let (at, mut node) = (Some((span.key, row)), &mut self.root);
        loop {
            node.open -= 1;
            node.last_end = step;
            let Below::Nodes(nodes) = &mut node.below else { return };
            let child = child_for(nodes, at);
            node = &mut nodes[child];
        }
    }

    pub fn count_at(&self, step: u32) -> usize {
        let begun = self.rows.partition_point(|span| span.begin <= step);
        begun.saturating_sub(self.ends.partition_point(|end| *end <= step))
    }

    pub fn begun_in(&self, step: u32) -> &[Span<K, V>] {
        let rows = &self.rows[self.rows.partition_point(|span| span.begin < step)..];
        &rows[..rows.partition_point(|span| span.begin == step)]
    }

    /// The rows that stand at `step`, by key, with keys in `from..=to` if that is given.
    pub fn at(&self, step: u32, keys: Option<(K, K)>) -> impl Iterator<Item = &Span<K, V>> {
        let mut nodes = vec![std::slice::from_ref(&self.root).iter()];
        let mut leaf: std::slice::Iter<'_, u32> = [].iter();
        std::iter::from_fn(move || {
            loop {
                let wanted = |span: &&Span<K, V>| {
                    span.stands_at(step)
                        && keys.is_none_or(|(from, to)| (from..=to).contains(&span.key))
                };
                if let Some(span) = leaf.by_ref().map(|row| self.row(*row)).find(wanted) {
                    return Some(span);
                }
                let Some(node) = nodes.last_mut()?.next() else {
                    nodes.pop();
                    continue;
                };
                if keys.zip(node.first).is_some_and(|((_, to), (first, _))| first > to) {
                    return None;
                }
                if node.begin <= step && (node.open > 0 || node.last_end > step) {
                    match &node.below {
                        Below::Rows(rows) => leaf = rows.iter(),
                        Below::Nodes(below) => {
                            let start = child_for(below, keys.map(|(from, _)| (from, 0)));
                            nodes.push(below[start..].iter());
                        }
                    }
                }
            }
        })
    }
}

#[inline]
fn child_for<K: Ord + Copy>(nodes: &[Node<K>], at: Option<(K, u32)>) -> usize {
    // Most rows go at the end.
    if nodes[nodes.len() - 1].first <= at {
        return nodes.len() - 1;
    }
    nodes.partition_point(|node| node.first <= at).saturating_sub(1)
}

impl<K: Ord + Copy> Node<K> {
    fn over<V>(below: Below<K>, spans: &[Span<K, V>]) -> Self {
        let (mut begin, mut open, mut last_end) = (OPEN, 0, 0);
        let mut add = |its_begin: u32, its_open: u32, its_end: u32| {
            (begin, open, last_end) =
                (begin.min(its_begin), open + its_open, last_end.max(its_end));
        };
        let first = match &below {
            Below::Rows(rows) => {
                for span in rows.iter().map(|row| &spans[*row as usize]) {
                    add(
                        span.begin,
                        span.is_open().into(),
                        if span.is_open() { 0 } else { span.end },
                    );
                }
                rows.first().map(|row| (spans[*row as usize].key, *row))
            }
            Below::Nodes(nodes) => {
                nodes.iter().for_each(|node| add(node.begin, node.open, node.last_end));
                nodes[0].first
            }
        };
        Self { first, begin, open, last_end, below }
    }

    /// Gives the node's new right neighbour, if it had to split.
    fn insert<V>(&mut self, key: K, row: u32, spans: &[Span<K, V>]) -> Option<Self> {
        let at = Some((key, row));
        self.first = self.first.filter(|first| first.0 <= key).or(at);
        self.begin = self.begin.min(spans[row as usize].begin);
        self.open += 1;
        let (left, right) = match &mut self.below {
            Below::Rows(rows) => {
                let before = |row: &u32| spans[*row as usize].key <= key;
                let place = if rows.last().is_none_or(before) {
                    rows.len()
                } else {
                    rows.partition_point(before)
                };
                let right = Below::Rows(insert_or_split(rows, place, row)?);
                (Below::Rows(std::mem::take(rows)), right)
            }
            Below::Nodes(nodes) => {
                let child = child_for(nodes, at);
                let neighbour = nodes[child].insert(key, row, spans)?;
                let right = Below::Nodes(insert_or_split(nodes, child + 1, neighbour)?);
                (Below::Nodes(std::mem::take(nodes)), right)
            }
        };
        *self = Self::over(left, spans);
        Some(Self::over(right, spans))
    }
}

/// A list that grows at its end is split near that end, which leaves it nearly full.
fn insert_or_split<T>(items: &mut Vec<T>, place: usize, item: T) -> Option<Vec<T>> {
    items.insert(place, item);
    (items.len() == FANOUT).then(|| {
        let kept = if place == FANOUT - 1 { FANOUT * 7 / 8 } else { FANOUT / 2 };
        let mut right = Vec::with_capacity(FANOUT);
        right.extend(items.drain(kept..));
        right
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, Random};

    #[test]
    fn a_listing_equals_a_search_of_every_row() {
        for keys in [1, 7, 5000] {
            let mut random = Random::new(keys.into(), Purpose::Program);
            let (mut spans, mut open) = (Spans::default(), Vec::new());
            for step in 0..12_000 {
                open.push(spans.open(random.below(keys), step, step));
                while !open.is_empty() && random.percent(if step < 6000 { 40 } else { 55 }) {
                    spans.close(open.swap_remove(random.below(open.len() as u32) as usize), step);
                }
            }
            for step in (0..12_000).step_by(499) {
                let standing = spans.rows.iter().filter(|span| span.stands_at(step));
                let mut expected: Vec<_> = standing.map(|span| (span.key, span.value)).collect();
                expected.sort_unstable();
                let list = |keys| {
                    spans.at(step, keys).map(|span| (span.key, span.value)).collect::<Vec<_>>()
                };
                assert_eq!((list(None), spans.count_at(step)), (expected.clone(), expected.len()));
                expected.retain(|(key, _)| (3..=5).contains(key));
                assert_eq!(list(Some((3, 5))), expected);
            }
        }
    }
}
