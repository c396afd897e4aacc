//! A swarm as a runnable Python program, with any line at hand without writing the rest.

use std::sync::Arc;

use super::{End, Op, Swarm};

const IMPORT: &str = "from loopdbg import Join, Sleep, Spawn, run_all";
const PLAIN_HEAD: &[&str] = &[IMPORT, "", ""];
const CATCHING_HEAD: &[&str] = &["from contextlib import suppress", "", IMPORT, "", ""];

/// Up to this many given tasks share the last line.
const INLINE_GIVEN: u32 = 5;

pub(crate) struct Listing {
    swarm: Arc<Swarm>,
    head: &'static [&'static str],
    /// The line of each script's `def`, then the first line after them all. Lines count from 1.
    starts: Vec<u32>,
}

impl Op {
    /// How many lines it takes. Its `await` is on the last.
    pub(crate) fn height(self) -> u32 {
        1 + u32::from(self.catches())
    }
}

impl Swarm {
    /// Whether a `return`, a `raise` or a `pass` follows the script's operations.
    pub(crate) fn has_last_line(&self, script: u32) -> bool {
        self.end(script) != End::Nothing || self.ops(script).is_empty()
    }
}

impl Listing {
    pub fn new(swarm: Arc<Swarm>) -> Self {
        let catches = swarm.ops.iter().any(|op| op.catches());
        let head = if catches { CATCHING_HEAD } else { PLAIN_HEAD };
        let mut starts = vec![head.len() as u32 + 1];
        for script in 0..swarm.tasks() {
            let body: u32 = swarm.ops(script).iter().map(|op| op.height()).sum();
            let end = u32::from(swarm.has_last_line(script));
            starts.push(starts[script as usize] + 1 + body + end + 2);
        }
        Self { swarm, head, starts }
    }

    pub fn def_line(&self, script: u32) -> u32 {
        self.starts[script as usize]
    }

    pub fn line_count(&self) -> u32 {
        let given = self.swarm.given;
        self.def_line(self.swarm.tasks()) + if given <= INLINE_GIVEN { 0 } else { given + 2 }
    }

    /// The lines from number `first` on.
    pub fn lines(&self, first: u32) -> impl Iterator<Item = String> {
        let script = self.starts.partition_point(|start| *start <= first).saturating_sub(1) as u32;
        let head = self.head.iter().skip(first as usize - 1).map(|line| line.to_string());
        let scripts = (script..self.swarm.tasks()).flat_map(|script| self.script(script));
        let tail = (first.saturating_sub(self.def_line(self.swarm.tasks()))..)
            .map_while(|line| self.tail_line(line));
        let skipped = first.saturating_sub(self.def_line(script)) as usize;
        head.chain(scripts.skip(skipped)).chain(tail)
    }

    fn script(&self, script: u32) -> Vec<String> {
        let swarm = &self.swarm;
        let (name, ops) = (swarm.name(script), swarm.ops(script));
        let mut lines = vec![format!("async def {name}():")];
        for op in ops {
            match *op {
                Op::Sleep(ticks) => lines.push(format!("    await Sleep({ticks})")),
                Op::JoinNumber(number) => {
                    lines.push("    with suppress(ValueError):".into());
                    lines.push(format!("        await Join({number})"));
                }
                Op::Spawn(child) => {
                    let joins = |op: &Op| matches!(op, Op::Join { script, .. } if *script == child);
                    let child = swarm.name(child);
                    let keeps = if ops.iter().any(joins) {
                        format!("{child}_task = ")
                    } else {
                        String::new()
                    };
                    lines.push(format!("    {keeps}await Spawn({child}())"));
                }
                Op::Join { script: joined, catches } => {
                    if catches {
                        lines.push("    with suppress(ValueError):".into());
                    }
                    let (indent, name) =
                        (if catches { "        " } else { "    " }, swarm.name(joined));
                    lines.push(if joined < swarm.given {
                        format!("{indent}await Join({joined})  # {name}")
                    } else {
                        format!("{indent}await Join({name}_task)")
                    });
                }
            }
        }
        match swarm.end(script) {
            End::Nothing if ops.is_empty() => lines.push("    pass".into()),
            End::Nothing => {}
            End::Name => lines.push(format!("    return \"{name}\"")),
            End::ErrorValue => lines.push(format!("    return ValueError(\"{name}\")")),
            End::Raise => lines.push(format!("    raise ValueError(\"{name}\")")),
        }
        lines.extend([String::new(), String::new()]);
        lines
    }

    fn tail_line(&self, line: u32) -> Option<String> {
        let given = self.swarm.given;
        let call = |script| format!("{}()", self.swarm.name(script));
        if given <= INLINE_GIVEN {
            let calls: Vec<_> = (0..given).map(call).collect();
            return (line == 0).then(|| format!("print(run_all([{}]))", calls.join(", ")));
        }
        match line {
            0 => Some("given = [".into()),
            _ if line <= given => Some(format!("    {},", call(line - 1))),
            _ => ["]", "print(run_all(given))"]
                .get((line - given - 1) as usize)
                .map(|line| line.to_string()),
        }
    }
}
