//! Judges one seed.

use std::hash::{Hash, Hasher};
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHasher;

use crate::at::At;
use crate::diagnosis::Summary;
use crate::engine::Departure;
use crate::event::{Ending, Event, StepNumber, Stop, Turn, Verdict};
use crate::report::Explanation;
use crate::run::{Delay, Observer, Plan, Played, Run};

/// One passing seed in this many is run again, to see whether the program repeats itself.
const REPEAT_EVERY: u64 = 64;

/// A run that timed out is repeated for this many steps, to see what it was doing.
const EXPLAINED_STEPS: StepNumber = 100_000;

/// Python programs side by side can collide on a port or a file, so a failure is confirmed alone.
static ALONE: RwLock<()> = RwLock::new(());

pub(crate) struct Failure {
    pub seed: u64,
    pub verdict: Verdict,
    pub explanation: String,
    pub fault: At,
    /// loopdbg could not run the program at all, and the explanation says why.
    pub is_unable: bool,
    /// Whether the run ended by itself, so that smaller versions of it can be tried.
    pub is_repeatable: bool,
}

impl Failure {
    pub fn reproduce(&self, plan: &Plan) -> String {
        if self.verdict == Verdict::Diverged {
            let seeds = format!("{}..{}", self.seed, self.seed + 1);
            return plan.command_for(Some("hunt"), ["--seeds".into(), seeds]);
        }
        plan.with_seed(self.seed).command(self.fault)
    }
}

/// Lets one thread see that another is starting runs, and stop them.
#[derive(Default)]
pub(super) struct Watch {
    pub runs: AtomicU64,
    pub stop: AtomicBool,
    /// Stops only the run in progress.
    pub expired: AtomicBool,
    /// Whether it is between runs, waiting for its turn.
    pub waits: AtomicBool,
}

impl Observer for &Watch {
    fn records(&self) -> bool {
        false
    }

    #[inline]
    fn observe(&mut self, _: &mut Vec<Event>, _: StepNumber) {}

    #[inline]
    fn stop(&self) -> Option<Stop> {
        let expired = self.expired.load(Relaxed).then_some(Stop::Timeout);
        expired.or(self.stop.load(Relaxed).then_some(Stop::Interrupted))
    }
}

impl Watch {
    fn begin_run(&self) {
        self.runs.fetch_add(1, Relaxed);
        self.expired.store(false, Relaxed);
    }

    fn wait_for<T>(&self, turn: impl FnOnce() -> T) -> T {
        self.waits.store(true, Relaxed);
        let turn = turn();
        self.runs.fetch_add(1, Relaxed);
        self.waits.store(false, Relaxed);
        turn
    }

    pub fn play(&self, run: &Run) -> Played {
        self.begin_run();
        run.play(&mut &*self)
    }

    pub(super) fn record<'a>(&'a self, run: &Run) -> Recorded<'a> {
        self.begin_run();
        let mut recorded = Recorded {
            watch: self,
            summary: Summary::default(),
            fingerprint: FxHasher::default(),
            turns: 0,
            departures: Vec::new(),
            delays: Vec::new(),
        };
        run.play(&mut recorded);
        recorded
    }
}

/// What a hunt keeps of a run's events.
pub(super) struct Recorded<'a> {
    watch: &'a Watch,
    pub summary: Summary,
    fingerprint: FxHasher,
    pub turns: u64,
    pub departures: Vec<Departure>,
    pub delays: Vec<Delay>,
}

impl Observer for Recorded<'_> {
    fn records(&self) -> bool {
        true
    }

    fn observe(&mut self, events: &mut Vec<Event>, _: StepNumber) {
        for event in events.drain(..) {
            if self.summary.ending.is_some() || self.summary.apply(&event).is_none() {
                self.summary.ending.get_or_insert_with(Ending::disorder);
                continue;
            }
            // Values are left out: a hash map or an address prints differently every time.
            match event {
                Event::Step { task, turn } => {
                    task.hash(&mut self.fingerprint);
                    if turn == Turn::Shuffled {
                        self.departures.push(Departure { turn: self.turns, task });
                    }
                    self.turns += u64::from(turn != Turn::AtOnce);
                }
                Event::Late { key, micros } => self.delays.push(Delay { key, micros }),
                Event::Wait { on, place, .. } => (on, place).hash(&mut self.fingerprint),
                Event::Finished(outcome) => {
                    outcome.raised().map(|raised| &raised.kind).hash(&mut self.fingerprint);
                }
                _ => {}
            }
        }
    }

    fn stop(&self) -> Option<Stop> {
        self.watch.stop()
    }
}

/// `first`: the seed begins its range, so that every hunt repeats at least one run.
pub(super) fn examine(plan: &Plan, seed: u64, first: bool, watch: &Watch) -> Option<Failure> {
    let run = plan.run_of(seed);
    let played = {
        let _with_others = plan.is_python().then(|| watch.wait_for(|| ALONE.read()));
        watch.play(&run)
    };
    let may_differ = plan.is_users_rust();
    let passed = !played.ending.is_fault();
    if passed && !(may_differ && (first || seed.is_multiple_of(REPEAT_EVERY))) {
        return None;
    }
    let mut run = run.repeating(&played);
    let timed_out = played.ending == Ending::Stopped(Stop::Timeout);
    if timed_out && run.limit.0 > EXPLAINED_STEPS {
        run.limit = (EXPLAINED_STEPS, Stop::Timeout);
    }
    let _alone = plan.is_python().then(|| watch.wait_for(|| ALONE.write()));
    let second = watch.record(&run);
    let played = match &second.summary.ending {
        Some(ending) if plan.is_python() && !ending.is_fault() => return None,
        Some(ending) if plan.is_python() => Played { ending: ending.clone(), ..played },
        _ => played,
    };
    if may_differ
        && !timed_out
        && let Some(difference) = difference(&played, &second, &watch.record(&run))
    {
        let explanation = format!(
            "The program behaved differently on a second run of the same seed: {difference}.\n\
             A seed can only repeat a program that takes its time from loopdbg::sleep and its \
             random numbers from loopdbg::random. Look for the real clock, threads, the order of a \
             HashMap, select! without `biased`, or state kept between runs."
        );
        return Some(Failure {
            seed,
            verdict: Verdict::Diverged,
            explanation,
            fault: At::End,
            is_unable: false,
            is_repeatable: false,
        });
    }
    (!passed).then(|| {
        let explanation = Explanation::of(&second.summary);
        let fault = explanation.fault.unwrap_or(At::End);
        Failure {
            seed,
            verdict: played.ending.verdict(),
            explanation: explanation.to_string(),
            fault,
            is_repeatable: played.ending != Ending::Stopped(Stop::Timeout),
            is_unable: matches!(played.ending, Ending::Unable(_)),
        }
    })
}

fn difference(first: &Played, second: &Recorded, third: &Recorded) -> Option<String> {
    let outline = |ending: &Ending, steps| format!("{} after {steps} steps", ending.verdict());
    let first = outline(&first.ending, first.steps);
    let mut later = [second, third]
        .into_iter()
        .filter_map(|run| Some(outline(run.summary.ending.as_ref()?, run.summary.steps)));
    match later.find(|later| *later != first) {
        Some(later) => Some(format!("first it was {first}, then {later}")),
        None => (second.fingerprint.finish() != third.fingerprint.finish())
            .then(|| format!("both were {first}, but they took different steps")),
    }
}
