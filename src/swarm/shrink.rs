//! Cuts a swarm down for as long as something still holds of it. It is deterministic.

use std::sync::Arc;

use super::{End, Op, Swarm};
use crate::reduce::drop_runs;

/// Says whether a candidate will do, or nothing to end the search.
type Holds<'a> = &'a mut dyn FnMut(&Arc<Swarm>) -> Option<bool>;

struct Shrinker<'a> {
    best: Arc<Swarm>,
    holds: Holds<'a>,
}

pub(crate) fn shrink(swarm: Arc<Swarm>, holds: Holds<'_>) -> Arc<Swarm> {
    let mut shrinker = Shrinker { best: swarm, holds };
    // With operations gone, more tasks may be able to go.
    loop {
        let before = shrinker.best.clone();
        if shrinker.pass().is_none() || Arc::ptr_eq(&before, &shrinker.best) {
            return shrinker.best;
        }
    }
}

impl Shrinker<'_> {
    fn accept(&mut self, candidate: Swarm) -> Option<bool> {
        let candidate = Arc::new(candidate);
        let holds = candidate != self.best && (self.holds)(&candidate)?;
        if holds {
            self.best = candidate;
        }
        Some(holds)
    }

    fn pass(&mut self) -> Option<()> {
        self.drop_runs(Swarm::tasks, |swarm, gone| {
            swarm.cut(|script| !gone.contains(&script), |_, op| Some(op))
        })?;
        self.drop_runs(Swarm::op_count, |swarm, gone| {
            swarm.cut(|_| true, |at, op| (!gone.contains(&at)).then_some(op))
        })?;
        for target in 0..self.best.op_count() {
            for simplify in
                [|op| shorter(op, 0), |op| shorter(op, 1), |op| shorter(op, 2), uncaught]
            {
                self.accept(
                    self.best
                        .cut(|_| true, |at, op| Some(if at == target { simplify(op) } else { op })),
                )?;
            }
        }
        for script in 0..self.best.tasks() {
            self.accept(self.best.with_end(script, End::Nothing))?;
        }
        Some(())
    }

    /// The swarm is cut as it goes, so that each try costs only as much as what is left.
    fn drop_runs(
        &mut self,
        count: fn(&Swarm) -> u32,
        without: fn(&Swarm, std::ops::Range<u32>) -> Swarm,
    ) -> Option<()> {
        drop_runs(
            self,
            |this| count(&this.best) as usize,
            |this, gone| this.accept(without(&this.best, gone.start as u32..gone.end as u32)),
        )
    }
}

fn shorter(op: Op, longest: u32) -> Op {
    if let Op::Sleep(ticks) = op { Op::Sleep(ticks.min(longest)) } else { op }
}

fn uncaught(op: Op) -> Op {
    if let Op::Join { script, .. } = op { Op::Join { script, catches: false } } else { op }
}
