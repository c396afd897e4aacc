//! Makes a failing run smaller while it still fails the same way. It is deterministic.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use compact_str::CompactString;

use super::examine::{Failure, Recorded, Watch};
use crate::at::At;
use crate::engine::{Departure, Order};
use crate::event::{Ending, On, StepNumber, TaskId, Verdict};
use crate::reduce::minimize;
use crate::report::Explanation;
use crate::run::{Code, Delay, Lateness, Plan, Run, spawn_worker};
use crate::text::count;

/// Shrinking stops after this many steps in all, plus a multiple of the first run's.
const BUDGET: StepNumber = 10_000_000;
const BUDGET_IN_RUNS: StepNumber = 50;

/// A try costs about as much as this many steps before it takes one.
const COST_OF_A_TRY: StepNumber = 100;
const COST_OF_A_PROCESS: StepNumber = 100_000;

/// The most runs spent on looking for any single departure that is enough.
const SINGLE_TRIES: usize = 5_000;

pub(crate) struct Shrunk {
    pub run: Run,
    pub explanation: Explanation,
}

/// What must stay the same.
#[derive(PartialEq)]
struct Signature {
    verdict: Verdict,
    ending: std::mem::Discriminant<Ending>,
    exception: Option<CompactString>,
    cycle_lengths: Vec<usize>,
    never_came: bool,
}

struct Shrinker<'a> {
    best: Run,
    signature: Signature,
    watch: &'a Watch,
    budget: StepNumber,
}

/// One try outlasted the timeout, or the caller lost interest.
pub(crate) struct GaveUp;

/// Gives nothing for a run that does not fail. The tries run on a worker, because one may hang.
pub(crate) fn shrink(
    run: Run,
    plan: &Plan,
    cancelled: &AtomicBool,
) -> Result<Option<Shrunk>, GaveUp> {
    let watch = Arc::new(Watch { masker: plan.masker(), ..Watch::default() });
    let (sender, receiver) = mpsc::channel();
    let watched = watch.clone();
    spawn_worker(move || drop(sender.send(smallest(&run, &watched))));
    let (mut runs, mut since) = (0, Instant::now());
    while !cancelled.load(Relaxed)
        && since.elapsed() < plan.timeout.unwrap_or(super::DEFAULT_TIMEOUT)
    {
        match receiver.recv_timeout(Duration::from_millis(20)) {
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            done => return done.or(Err(GaveUp)),
        }
        if std::mem::replace(&mut runs, watch.runs.load(Relaxed)) != runs {
            since = Instant::now();
        }
    }
    watch.stop.store(true, Relaxed);
    Err(GaveUp)
}

fn smallest(run: &Run, watch: &Watch) -> Option<Shrunk> {
    let played = watch.play(run);
    if !played.ending.is_fault() {
        return None;
    }
    let best = run.repeating(&played);
    let first = watch.record(&best);
    let budget = BUDGET + BUDGET_IN_RUNS * played.steps;
    let mut shrinker = Shrinker { best, signature: Signature::of(&first)?, watch, budget };
    if let Order::Shuffled(_) = run.order {
        shrinker.shrink_order(first);
    } else if !first.delays.is_empty() {
        shrinker.shrink_lateness(first.delays);
    }
    shrinker.shrink_swarm();
    let explanation = Explanation::of(&watch.record(&shrinker.best).summary);
    Some(Shrunk { run: Run { grace: run.grace, ..shrinker.best }, explanation })
}

impl Failure {
    /// The failing run made small, if it can be, and the plan and the place that open that.
    pub fn shrunk(&self, plan: &Plan, cancelled: &AtomicBool) -> Option<(Shrunk, Plan, At)> {
        (plan.can_shrink() && self.is_repeatable).then_some(())?;
        let plan = self.plan(plan);
        let shrunk = shrink(plan.run_of(self.seed), &plan, cancelled).ok()??;
        let fault = shrunk.explanation.fault.unwrap_or(self.fault);
        Some((shrunk, Plan { shrink: true, ..plan }, fault))
    }
}

impl Shrunk {
    /// What is left.
    pub fn size(&self) -> String {
        let tasks = match &self.run.code {
            Code::Swarm(swarm) => Some(count(swarm.tasks(), "task")),
            _ => None,
        };
        let order = match &self.run.order {
            Order::Departing(list) => {
                Some(count(list.len(), "departure") + " from first in, first out")
            }
            _ => None,
        };
        let late = match &self.run.lateness {
            Lateness::Listed(delays) => Some(count(delays.len(), "late step")),
            _ => None,
        };
        tasks.into_iter().chain(order).chain(late).collect::<Vec<_>>().join(" and ")
    }
}

impl Signature {
    fn of(recorded: &Recorded) -> Option<Self> {
        let (ending, state) = (recorded.summary.ending.as_ref()?, recorded.summary.reported()?);
        let exception = match ending {
            Ending::Failed(task) => Some(state.tasks[task.index()].raised()?.kind.clone()),
            Ending::Raised(raised) => Some(raised.kind.clone()),
            _ => None,
        };
        let cycles = Explanation::of(&recorded.summary).knots.cycles;
        let mut cycle_lengths: Vec<_> = cycles.iter().map(|cycle| cycle.links.len()).collect();
        cycle_lengths.sort_unstable();
        let unborn = |on| matches!(on, On::Task(number) if state.task(number).is_none());
        let never_came = state.waits().any(|wait| unborn(wait.on));
        let (verdict, ending) = (ending.verdict(), std::mem::discriminant(ending));
        Some(Self { verdict, ending, exception, cycle_lengths, never_came })
    }
}

impl Shrinker<'_> {
    /// Keeps the candidate if it fails the same way.
    fn accept(&mut self, candidate: impl FnOnce(&Run) -> Run) -> bool {
        if self.is_spent() {
            return false;
        }
        let run = candidate(&self.best);
        // Most candidates pass, and finding that out needs no events.
        let played = self.watch.play(&run);
        let cost = if let Code::Python(_) = run.code { COST_OF_A_PROCESS } else { COST_OF_A_TRY };
        self.budget = self.budget.saturating_sub(played.steps + cost);
        let same = played.ending.verdict() == self.signature.verdict
            && Signature::of(&self.watch.record(&run)).as_ref() == Some(&self.signature);
        if same {
            self.best = run;
        }
        same
    }

    fn accept_order(&mut self, departures: &[Departure]) -> bool {
        self.accept(|best| Run { order: Order::Departing(departures.into()), ..best.clone() })
    }

    fn shrink_lateness(&mut self, delays: Vec<Delay>) {
        let mut fails = |delays: &[Delay]| {
            self.accept(|best| Run { lateness: Lateness::Listed(delays.into()), ..best.clone() })
        };
        if !fails(&[]) && fails(&delays) {
            super::lateness::least(delays, fails);
        }
    }

    fn shrink_order(&mut self, first: Recorded) {
        if self.accept_order(&[]) || !self.accept_order(&first.departures) {
            return;
        }
        let mut left = minimize(first.departures, |departures| self.accept_order(departures));
        // Dropping departures cannot find one that the seed never made.
        let tasks = first.summary.reported().map_or(0, |state| state.tasks.len() as u32);
        let singles = || {
            let at = move |turn| (0..tasks).map(move |task| Departure { turn, task: TaskId(task) });
            (0..first.turns).flat_map(at).take(SINGLE_TRIES)
        };
        if left.len() > 1 && singles().any(|single| self.accept_order(&[single])) {
            return;
        }
        // Nor can it trade two neighbours for one.
        let mut at = 0;
        while left.len() > 2 && at + 1 < left.len() {
            let traded = singles().find_map(|single| {
                let mut traded = [&left[..at], &left[at + 2..]].concat();
                let place = traded.binary_search_by_key(&single.turn, |other| other.turn).err()?;
                traded.insert(place, single);
                self.accept_order(&traded).then_some(traded)
            });
            match traded {
                Some(traded) => (left, at) = (traded, 0),
                None => at += 1,
            }
        }
    }

    fn shrink_swarm(&mut self) {
        let Code::Swarm(swarm) = self.best.code.clone() else { return };
        crate::swarm::shrink(swarm, &mut |swarm| {
            let code = Code::Swarm(swarm.clone());
            (!self.is_spent()).then(|| self.accept(|best| Run { code, ..best.clone() }))
        });
    }

    fn is_spent(&self) -> bool {
        self.budget == 0 || self.watch.stop.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::Kind;

    #[test]
    fn shrinking_keeps_the_kind_of_failure_and_leaves_only_its_cycle() {
        let (watch, mut failures) = (Watch::default(), 0);
        for (tasks, shuffle, seeds) in
            [(7, false, 300), (50, false, 300), (50, true, 300), (6000, false, 60)]
        {
            let swarm =
                Plan::new(String::new(), Vec::new(), Kind::Swarm(crate::unstable::generate));
            for seed in 0..seeds {
                let run = Plan { tasks: Some(tasks), shuffle, ..swarm.clone() }.run_of(seed);
                let Some(shrunk) = smallest(&run, &watch) else { continue };
                let signature = Signature::of(&watch.record(&run)).unwrap();
                assert!(
                    Signature::of(&watch.record(&shrunk.run)).unwrap() == signature,
                    "seed {seed}"
                );
                let Code::Swarm(left) = &shrunk.run.code else { unreachable!() };
                assert_eq!([left.tasks() as usize], signature.cycle_lengths[..], "seed {seed}");
                assert!(
                    matches!(&smallest(&run, &watch).unwrap().run.code, Code::Swarm(again) if again == left)
                );
                failures += 1;
            }
        }
        assert!(failures > 40);
    }
}
