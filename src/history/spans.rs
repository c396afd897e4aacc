//! Things that stood from one step to another, listed in the order of their keys for any step.
//!
//! Rows are only ever added and closed. A B-tree over them notes in each node when its first row
//! began and its last one ended, so a listing skips every node with nothing standing.

use std::collections::VecDeque;
use std::ops::Range;

use super::packed::Packed;
use super::rows::{Key, NEVER, Span};
use super::table::{Row, Table};
use crate::event::On;

const FANOUT: usize = 128;
const NO_NODE: u32 = u32::MAX;

/// How many keys have the leaf of their latest row remembered.
const HINTS: usize = 32;

/// How many leaves with nothing open are left unpacked, in case they get another row.
const IDLE: usize = 64;

pub(super) struct Spans {
    /// In the order they began.
    rows: Table<Span, 10>,
    nodes: Vec<Node>,
    root: u32,
    /// The leaves that rows last went into, and the one where a row was last closed.
    opening: [u32; HINTS],
    closing: u32,
    idle: VecDeque<u32>,
}

/// A key and a row. Rows of one key are in the order they began.
type Entry = (Key, u32);

struct Node {
    /// Nothing below it is lower.
    first: Entry,
    parent: u32,
    /// The next leaf, in a leaf.
    next: u32,
    begin: u32,
    /// How many of the rows or nodes right below it are open.
    open: u32,
    /// Known only while none is open.
    last_end: u32,
    below: Below,
}

enum Below {
    Nodes(Vec<u32>),
    Rows(Vec<u32>),
    Packed(u8, Packed<1>),
}

impl Default for Spans {
    fn default() -> Self {
        let root = Node::new(Entry::default(), NO_NODE, Below::Rows(Vec::new()));
        let (rows, idle) = Default::default();
        Self { rows, nodes: vec![root], root: 0, opening: [0; HINTS], closing: 0, idle }
    }
}

impl Spans {
    #[inline]
    pub fn len(&self) -> u32 {
        self.rows.len()
    }

    #[inline(always)]
    pub fn get(&self, row: u32) -> Span {
        self.rows.get(row)
    }

    /// Changes what does not place an open row in the tree.
    pub fn edit(&mut self, row: u32, edit: impl FnOnce(&mut Span)) {
        self.rows.edit(row, edit);
    }

    /// Steps must not go down from one call of this or [`Self::close`] to the next.
    #[inline(always)]
    pub fn open(&mut self, span: Span) -> u32 {
        let entry = (Key::of(span.on), self.rows.push(span));
        self.insert(entry, span.begin);
        entry.1
    }

    /// Gives what the row was on.
    #[inline]
    pub fn close(&mut self, row: u32, step: u32) -> Option<On> {
        let mut on = None;
        self.rows.edit(row, |span| (span.end, on) = (step, span.on));
        self.closing = self.leaf((Key::of(on), row), self.closing);
        let mut at = self.closing;
        while let Some(node) = self.nodes.get_mut(at as usize) {
            (node.open, node.last_end) = (node.open - 1, step);
            if node.open > 0 {
                break;
            }
            at = node.parent;
        }
        if at != self.closing {
            self.rest(self.closing);
        }
        on
    }

    pub fn begun_in(&self, step: u32) -> Range<u32> {
        self.rows.partition_point(|span| span.begin < step)
            ..self.rows.partition_point(|span| span.begin <= step)
    }

    /// The rows that stand at `step` with keys from `from` through `to`, by key.
    pub fn at(&self, step: u32, [from, to]: [Key; 2]) -> impl Iterator<Item = Span> {
        let mut levels = vec![std::slice::from_ref(&self.root).iter()];
        let leaves = std::iter::from_fn(move || {
            loop {
                let Some(node) = levels.last_mut()?.next() else {
                    levels.pop();
                    continue;
                };
                let node = &self.nodes[*node as usize];
                if node.first.0 > to {
                    return None;
                }
                match &node.below {
                    _ if node.begin > step || (node.open == 0 && node.last_end <= step) => {}
                    Below::Nodes(nodes) => {
                        levels.push(nodes[self.child(nodes, (from, 0))..].iter())
                    }
                    leaf => return Some(leaf),
                }
            }
        });
        // A row's number tells that it began later, with no look at the row.
        let begun = self.rows.partition_point(|span| span.begin <= step);
        let spans = leaves.flat_map(Below::items).filter(move |row| *row < begun);
        spans
            .map(|row| self.get(row))
            .filter(move |span| step < span.end && (from..=to).contains(&Key::of(span.on)))
    }

    fn insert(&mut self, entry @ (key, row): Entry, step: u32) {
        let hint = key.1 as usize % HINTS;
        let leaf = self.leaf(entry, self.opening[hint]);
        self.opening[hint] = leaf;
        let mut at = leaf;
        while let Some(node) = self.nodes.get_mut(at as usize) {
            (node.open, node.begin) = (node.open + 1, node.begin.min(step));
            at = if node.open == 1 { node.parent } else { NO_NODE };
        }
        let rows = self.nodes[leaf as usize].below.unpacked();
        let is_before = |row: &u32| Key::of(self.rows.get(*row).on) <= key;
        // Most rows go at the end.
        let place = match rows.last() {
            Some(last) if !is_before(last) => rows.partition_point(is_before),
            _ => rows.len(),
        };
        rows.insert(place, row);
        if rows.len() == FANOUT {
            self.split(leaf, place);
        }
    }

    /// The leaf for an entry, which is often `hint`.
    #[inline]
    fn leaf(&self, entry: Entry, hint: u32) -> u32 {
        let node = &self.nodes[hint as usize];
        let next = self.nodes.get(node.next as usize);
        if node.first <= entry && next.is_none_or(|next| entry < next.first) {
            return hint;
        }
        let mut at = self.root;
        while let Below::Nodes(nodes) = &self.nodes[at as usize].below {
            at = nodes[self.child(nodes, entry)];
        }
        at
    }

    fn child(&self, nodes: &[u32], entry: Entry) -> usize {
        nodes.partition_point(|node| self.nodes[*node as usize].first <= entry).saturating_sub(1)
    }

    /// Splits a full node after its newest item, so that a run of one key leaves full nodes behind.
    #[inline(never)]
    fn split(&mut self, left: u32, newest: usize) {
        if left == self.root {
            self.root = self.nodes.len() as u32;
            self.nodes.push(Node::new(Entry::default(), NO_NODE, Below::Nodes(vec![left])));
            self.nodes[left as usize].parent = self.root;
        }
        let (right, node) = (self.nodes.len() as u32, &mut self.nodes[left as usize]);
        let (parent, next) = (node.parent, std::mem::replace(&mut node.next, right));
        let mut items = Vec::with_capacity(FANOUT);
        items.extend(node.below.unpacked().drain((newest + 1).clamp(FANOUT / 2, FANOUT - 1)..));
        let node = if let Below::Nodes(_) = node.below {
            items.iter().for_each(|child| self.nodes[*child as usize].parent = right);
            Node::new(self.nodes[items[0] as usize].first, parent, Below::Nodes(items))
        } else {
            Node::new((Key::of(self.get(items[0]).on), items[0]), parent, Below::Rows(items))
        };
        self.nodes.push(Node { next, ..node });
        let siblings = self.nodes[parent as usize].below.unpacked();
        let place = siblings.iter().rposition(|node| *node == left).map_or(0, |place| place + 1);
        siblings.insert(place, right);
        let is_full = siblings.len() == FANOUT;
        [left, right, parent].into_iter().for_each(|node| self.sum_up(node));
        [left, right].into_iter().for_each(|node| self.rest(node));
        if is_full {
            self.split(parent, place);
        }
    }

    fn sum_up(&mut self, at: u32) {
        let (mut begin, mut open, mut last_end) = (NEVER, 0, 0);
        let below = &self.nodes[at as usize].below;
        for item in below.items() {
            let (its_begin, end) = if let Below::Nodes(_) = below {
                let node = &self.nodes[item as usize];
                (node.begin, if node.open > 0 { NEVER } else { node.last_end })
            } else {
                let span = self.get(item);
                (span.begin, span.end)
            };
            (begin, open, last_end) =
                (begin.min(its_begin), open + u32::from(end == NEVER), last_end.max(end));
        }
        let node = &mut self.nodes[at as usize];
        (node.begin, node.open, node.last_end) = (begin, open, last_end);
    }

    /// Lines a leaf up to be packed if it has nothing open, and packs the one whose turn it is.
    fn rest(&mut self, leaf: u32) {
        if self.nodes[leaf as usize].open > 0 || self.idle.contains(&leaf) {
            return;
        }
        self.idle.push_front(leaf);
        if self.idle.len() > IDLE
            && let Some(node) = self.idle.pop_back().map(|leaf| &mut self.nodes[leaf as usize])
            && let (0, Below::Rows(rows)) = (node.open, &node.below)
        {
            let fields: Vec<_> = rows.iter().map(Row::pack).collect();
            node.below = Below::Packed(rows.len() as u8, Packed::new(&fields));
        }
    }
}

impl Node {
    fn new(first: Entry, parent: u32, below: Below) -> Self {
        Self { first, parent, next: NO_NODE, begin: NEVER, open: 0, last_end: 0, below }
    }
}

impl Below {
    fn items(&self) -> impl Iterator<Item = u32> {
        (0..).map_while(move |index| match self {
            Self::Nodes(items) | Self::Rows(items) => items.get(index).copied(),
            Self::Packed(len, rows) => {
                (index < (*len).into()).then(|| Row::unpack(rows.row(index)))
            }
        })
    }

    #[inline]
    fn unpacked(&mut self) -> &mut Vec<u32> {
        if let Self::Packed(..) = self {
            *self = Self::Rows(self.items().collect());
        }
        let (Self::Nodes(items) | Self::Rows(items)) = self else {
            unreachable!("it was unpacked")
        };
        items
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::TaskId;
    use crate::random::{Purpose, Random};

    #[test]
    fn a_listing_equals_a_search_of_every_row() {
        const STEPS: u32 = 60_000;
        for keys in [1, 7, 5000] {
            let mut random = Random::new(keys.into(), Purpose::Program);
            let (mut spans, mut open, mut all) = (Spans::default(), Vec::new(), Vec::new());
            for step in 0..STEPS {
                let number = random.below(keys).into();
                open.push(spans.open(Span::new(TaskId(step), Some(On::Task(number)), None, step)));
                all.push((number, step, NEVER));
                // It fills up and runs empty again and again, so that leaves are packed and reopened.
                while !open.is_empty() && random.percent(if step / 5000 % 2 == 0 { 40 } else { 65 })
                {
                    let row = open.swap_remove(random.below(open.len() as u32) as usize);
                    spans.close(row, step);
                    all[row as usize].2 = step;
                }
            }
            assert!(spans.nodes.iter().any(|node| matches!(node.below, Below::Packed(..))));
            all.sort_unstable();
            for step in (0..STEPS).step_by(1499) {
                for (from, to) in [(0, u64::MAX), (3, 5)] {
                    let expected = all.iter().filter(|(number, begin, end)| {
                        (from..=to).contains(number) && (*begin..*end).contains(&step)
                    });
                    let listed = spans.at(step, [from, to].map(|it| Key::of(Some(On::Task(it)))));
                    assert!(listed.map(|span| span.task.0).eq(expected.map(|row| row.1)));
                }
            }
        }
    }
}
