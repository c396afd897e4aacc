//! A swarm is a program as data: a list of operations for each task.
//!
//! `scenarios/swarm.rs` generates one. Here it is run, cut down and written out as Python.

mod listing;
mod names;
mod shrink;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

pub(crate) use self::listing::Listing;
pub(crate) use self::shrink::shrink;

/// The most tasks that a swarm may have.
pub(crate) const MAX_TASKS: u32 = 5_000_000;

/// A program. Its first `given` scripts are the given tasks, and each other is spawned once, by an
/// earlier script.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Swarm {
    given: u32,
    scripts: Vec<Script>,
    ops: Vec<Op>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Script {
    /// Survives shrinking, so that a task keeps its name.
    name: u32,
    /// Its operations end here, and begin where the last script's end.
    ops_end: u32,
    end: End,
}

/// One `await` of a script.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Op {
    /// Sleeps for this many ticks.
    Sleep(u32),
    /// Spawns this script.
    Spawn(u32),
    /// Joins a given task, or a child spawned before.
    Join {
        /// The script joined.
        script: u32,
        /// Whether its exception is caught.
        catches: bool,
    },
    /// Joins the task with this number, and catches its exception.
    JoinNumber(u32),
}

/// How a script ends, unless it is thrown an exception that it does not catch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    /// Returns `None`.
    Nothing,
    /// Returns its name.
    Name,
    /// Returns an exception as a value.
    ErrorValue,
    /// Raises an exception.
    Raise,
}

impl Op {
    /// The script that it spawns or joins.
    pub(crate) fn script(self) -> Option<u32> {
        match self {
            Self::Spawn(script) | Self::Join { script, .. } => Some(script),
            Self::Sleep(_) | Self::JoinNumber(_) => None,
        }
    }

    pub(crate) fn catches(self) -> bool {
        matches!(self, Self::Join { catches: true, .. } | Self::JoinNumber(_))
    }
}

impl Swarm {
    pub(crate) fn new(given: u32, tasks: usize) -> Self {
        Self { given, scripts: Vec::with_capacity(tasks), ops: Vec::with_capacity(tasks * 5) }
    }

    /// Adds an operation to the script being written.
    pub(crate) fn push(&mut self, op: Op) {
        self.ops.push(op);
    }

    pub(crate) fn end_script(&mut self, name: u32, end: End) {
        self.scripts.push(Script { name, ops_end: self.ops.len() as u32, end });
    }

    /// How many tasks are given.
    pub fn given(&self) -> u32 {
        self.given
    }

    /// How many tasks there are in all.
    pub fn tasks(&self) -> u32 {
        self.scripts.len() as u32
    }

    /// What a script awaits, in order.
    pub fn ops(&self, script: u32) -> &[Op] {
        &self.ops[self.op_range(script)]
    }

    /// How a script ends.
    pub fn end(&self, script: u32) -> End {
        self.scripts[script as usize].end
    }

    pub(crate) fn name(&self, script: u32) -> CompactString {
        names::name(self.scripts[script as usize].name)
    }

    pub(crate) fn op_count(&self) -> u32 {
        self.ops.len() as u32
    }

    /// Whether every number in it is in range, as one from a file need not be.
    pub(crate) fn is_sound(&self) -> bool {
        let ends = self.scripts.iter().map(|script| script.ops_end).chain([self.op_count()]);
        let names_a_script = |op: &Op| op.script().is_none_or(|script| script < self.tasks());
        self.given <= self.tasks() && ends.is_sorted() && self.ops.iter().all(names_a_script)
    }

    fn op_range(&self, script: u32) -> std::ops::Range<usize> {
        let start = script.checked_sub(1).map_or(0, |last| self.scripts[last as usize].ops_end);
        start as usize..self.scripts[script as usize].ops_end as usize
    }

    /// A copy with the scripts that `keeps` and whose spawn survives. `edit` may change or drop each
    /// operation, by its position in the whole swarm. No join is left without its task.
    pub(crate) fn cut(
        &self,
        keeps: impl Fn(u32) -> bool,
        edit: impl Fn(u32, Op) -> Option<Op>,
    ) -> Self {
        let edited = |script| self.op_range(script).filter_map(|at| edit(at as u32, self.ops[at]));
        let mut started: Vec<bool> = (0..self.tasks()).map(|script| script < self.given).collect();
        let mut kept = Vec::new();
        let mut numbers = vec![None; self.scripts.len()];
        for script in 0..self.tasks() {
            if started[script as usize] && keeps(script) {
                numbers[script as usize] = Some(kept.len() as u32);
                kept.push(script);
                for op in edited(script) {
                    if let Op::Spawn(child) = op {
                        started[child as usize] = true;
                    }
                }
            }
        }
        let given = kept.partition_point(|script| *script < self.given);
        let mut cut = Self::new(given as u32, kept.len());
        for script in kept {
            cut.ops.extend(edited(script).filter_map(|op| match op {
                Op::Sleep(_) => Some(op),
                // Tasks mostly start in the order of their scripts, so this is a good guess.
                Op::JoinNumber(number) => numbers.get(number as usize)?.map(Op::JoinNumber),
                Op::Spawn(child) => numbers[child as usize].map(Op::Spawn),
                Op::Join { script, catches } => {
                    numbers[script as usize].map(|script| Op::Join { script, catches })
                }
            }));
            let Script { name, end, .. } = self.scripts[script as usize];
            cut.end_script(name, end);
        }
        cut
    }

    pub(crate) fn with_end(&self, script: u32, end: End) -> Self {
        let mut swarm = self.clone();
        swarm.scripts[script as usize].end = end;
        swarm
    }
}
