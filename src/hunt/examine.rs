//! Judges one seed.

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHasher;

use crate::at::At;
use crate::diagnosis::Summary;
use crate::engine::Departure;
use crate::event::{Ending, Event, StepNumber, Stop, Turn, Verdict};
use crate::report::Explanation;
use crate::run::{Clock, Code, Delay, Observer, Plan, Played, Run};
use crate::secrets::Masker;

/// One passing seed in this many is run again, to see whether the program repeats itself.
const REPEAT_EVERY: u64 = 64;

/// A run that timed out is repeated for this many steps, to see what it was doing.
const EXPLAINED_STEPS: StepNumber = 100_000;

/// A run on the real clock keeps its events for a recording, if they are no more than this many.
const KEPT_EVENTS: usize = 1 << 20;

pub(crate) struct Failure {
    pub seed: u64,
    pub verdict: Verdict,
    pub explanation: String,
    pub fault: At,
    /// loopdbg could not run the program at all, and the explanation says why.
    pub is_unable: bool,
    /// Whether the run ended by itself, so that smaller versions of it can be tried.
    pub is_repeatable: bool,
    /// The clock that it ran on, if it is a Python program.
    pub clock: Option<Clock>,
    /// The events of a run on the real clock, which its seed may not repeat.
    pub events: Vec<Event>,
}

impl Failure {
    pub(super) fn of(run: &Run, ending: &Ending, recorded: Recorded) -> Self {
        let explanation = Explanation::of(&recorded.summary);
        Self {
            fault: explanation.fault.unwrap_or(At::End),
            is_repeatable: *ending != Ending::Stopped(Stop::Timeout),
            is_unable: matches!(ending, Ending::Unable(_)),
            clock: matches!(run.code, Code::Python(_)).then_some(run.clock),
            events: recorded.events.unwrap_or_default(),
            ..Self::unexplained(run.seed, ending.verdict(), explanation.to_string())
        }
    }

    /// A failure that has no place to open at, and nothing to shrink.
    pub(super) fn unexplained(seed: u64, verdict: Verdict, explanation: String) -> Self {
        Self {
            seed,
            verdict,
            explanation,
            fault: At::End,
            is_unable: false,
            is_repeatable: false,
            clock: None,
            events: Vec::new(),
        }
    }

    /// The hunt's plan, for this one run.
    pub fn plan(&self, plan: &Plan) -> Plan {
        Plan { clock: self.clock.or(plan.clock), ..plan.with_seed(self.seed) }
    }

    pub fn reproduce(&self, plan: &Plan) -> String {
        if self.verdict == Verdict::Diverged {
            let seeds = format!("{}..{}", self.seed, self.seed + 1);
            return plan.command_for(Some("hunt"), ["--seeds".into(), seeds]);
        }
        self.plan(plan).command(self.fault)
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
    /// Each recorded run has its secrets masked by a copy of this.
    pub masker: Option<Masker>,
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

    pub(super) fn wait_for<T>(&self, turn: impl FnOnce() -> T) -> T {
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
            masker: self.masker.clone(),
            events: (matches!(run.code, Code::Python(_)) && run.clock == Clock::Real)
                .then(Vec::new),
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
    masker: Option<Masker>,
    events: Option<Vec<Event>>,
}

impl Observer for Recorded<'_> {
    fn records(&self) -> bool {
        true
    }

    fn observe(&mut self, events: &mut Vec<Event>, _: StepNumber) {
        for mut event in events.drain(..) {
            self.masker.iter_mut().for_each(|masker| masker.mask(&mut event));
            let was_closed = self.summary.is_closed();
            self.summary.apply_or_lose_track(&mut event);
            self.events.take_if(|events| events.len() == KEPT_EVENTS);
            self.events.iter_mut().for_each(|events| events.push(event.clone()));
            if was_closed {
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
    let played = watch.play(&run);
    let may_differ = plan.is_users_rust();
    let passed = !played.ending.is_fault();
    if passed && !(may_differ && (first || seed.is_multiple_of(REPEAT_EVERY))) {
        return None;
    }
    let mut run = run.repeating(&played);
    let timed_out = played.ending == Ending::Stopped(Stop::Timeout);
    if timed_out {
        run = shortened(&run);
    }
    let second = watch.record(&run);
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
        return Some(Failure::unexplained(seed, Verdict::Diverged, explanation));
    }
    (!passed).then(|| Failure::of(&run, &played.ending, second))
}

/// For a repeat of a run that timed out.
pub(super) fn shortened(run: &Run) -> Run {
    if run.limit.0 <= EXPLAINED_STEPS {
        return run.clone();
    }
    run.limited_to(EXPLAINED_STEPS, Stop::Timeout)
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
