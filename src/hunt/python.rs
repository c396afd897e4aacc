//! Judges one seed of a Python program, whose runs are processes that can act on the world.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{OnceLock, RwLock};

use super::examine::{Failure, Watch, shortened};
use crate::at::At;
use crate::event::{Ending, Stop};
use crate::run::{Clock, Lateness, Plan, Run};

/// Programs side by side can collide on a port or a file, so a failure is confirmed alone.
static ALONE: RwLock<()> = RwLock::new(());

/// What one hunt has learnt of whether it may skip time.
#[derive(Default)]
pub(super) struct Skipping {
    /// Why it has gone over to the real clock, once it has.
    pub ended_because: OnceLock<String>,
    /// Whether the real clock has borne out that the program fails with nothing late.
    is_borne_out: AtomicBool,
}

/// What a sealed run was about to do.
struct Unsealed(String);

pub(super) fn examine(
    plan: &Plan,
    seed: u64,
    watch: &Watch,
    skipping: &Skipping,
) -> Option<Failure> {
    let mut failure = judge(plan.run_of(seed), watch, skipping)?;
    let has_timed_out = !failure.is_repeatable && failure.fault != At::Deadlock;
    if has_timed_out && plan.timeout.is_none() {
        failure.explanation += &format!(
            "\nThe run may be healthy, and only longer than a hunt's default of {} s. If so, raise --timeout.",
            super::DEFAULT_TIMEOUT.as_secs()
        );
    }
    Some(failure)
}

fn judge(run: Run, watch: &Watch, skipping: &Skipping) -> Option<Failure> {
    if run.clock != Clock::Sealed {
        return try_run(&run, watch).ok()?;
    }
    if skipping.ended_because.get().is_none() {
        let why = match try_run(&run, watch) {
            Err(Unsealed(effect)) => format!("the program was about to {effect}"),
            Ok(Some(failure))
                if !failure.is_unable && is_made_by_skipping(&run, watch, skipping) =>
            {
                "the program fails when time is skipped, and passes when it is not".into()
            }
            Ok(verdict) => return verdict,
        };
        skipping.ended_because.get_or_init(|| why);
    }
    try_run(&Run { clock: Clock::Real, ..run }, watch).ok()?
}

fn try_run(run: &Run, watch: &Watch) -> Result<Option<Failure>, Unsealed> {
    let is_fault = |ending: &Ending| match ending {
        Ending::Unsealed(effect) => Err(Unsealed(effect.clone())),
        ending => Ok(ending.is_fault()),
    };
    let first = {
        let _with_others = watch.wait_for(|| ALONE.read());
        watch.play(run).ending
    };
    if !is_fault(&first)? || watch.stop.load(Relaxed) {
        return Ok(None);
    }
    // On the real clock, the steps of a shortened run could be those of a moment.
    let shortens = first == Ending::Stopped(Stop::Timeout) && run.clock != Clock::Real;
    let run = if shortens { shortened(run) } else { run.clone() };
    let _alone = watch.wait_for(|| ALONE.write());
    let second = watch.record(&run);
    let ending = second.summary.ending.clone().unwrap_or(first);
    Ok(is_fault(&ending)?.then(|| Failure::of(&run, &ending, second)))
}

/// A sealed run can still see the true time, as when it polls for a file that another process
/// writes. Such a failure needs no lateness, and goes away on the real clock.
fn is_made_by_skipping(run: &Run, watch: &Watch, skipping: &Skipping) -> bool {
    let calm = Run { lateness: Lateness::None, ..run.clone() };
    let _alone = watch.wait_for(|| ALONE.write());
    if skipping.is_borne_out.load(Relaxed) || !watch.play(&shortened(&calm)).ending.is_fault() {
        return false;
    }
    let fails = watch.play(&Run { clock: Clock::Real, ..calm }).ending.is_fault();
    skipping.is_borne_out.store(fails, Relaxed);
    !fails
}
