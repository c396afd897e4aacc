//! Cuts a swarm down for as long as something still holds of it. It is deterministic.

use std::sync::Arc;

use super::{End, Op, Swarm};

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

    /// Drops runs of parts, from half of them down to single ones. The swarm is cut as it goes, so
    /// that each try costs only as much as what is left.
    fn drop_runs(
        &mut self,
        count: fn(&Swarm) -> u32,
        without: fn(&Swarm, std::ops::Range<u32>) -> Swarm,
    ) -> Option<()> {
        let mut size = count(&self.best).saturating_mul(2);
        while size > 1 {
            size = size.min(count(&self.best)).div_ceil(2).max(1);
            let mut start = 0;
            while start < count(&self.best) {
                if !self.accept(without(&self.best, start..start + size))? {
                    start += size;
                }
            }
        }
        Some(())
    }
}

fn shorter(op: Op, longest: u32) -> Op {
    if let Op::Sleep(ticks) = op { Op::Sleep(ticks.min(longest)) } else { op }
}

fn uncaught(op: Op) -> Op {
    if let Op::Join { script, .. } = op { Op::Join { script, catches: false } } else { op }
}
