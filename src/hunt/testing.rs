//! A hunt in one call, for a `#[test]`.

use std::ops::{ControlFlow, Range};

use super::{Hunt, Progress};
use crate::run::{Plan, Program};
use crate::runtime::IntoCoroutine;
use crate::text::quote;

/// Makes a test's hunt try this one seed.
const SEED_VARIABLE: &str = "LOOPDBG_SEED";

/// Runs `main` once for each seed, on every core, and panics on the lowest seed that fails.
///
/// The seed decides the program's [`random`](crate::random) numbers. A seed fails if `main` raises,
/// a task panics, the run deadlocks or takes over ten seconds, or a second run of it differs. The
/// panic explains the failure and says how to repeat it. With `LOOPDBG_SEED` set in the
/// environment, only that seed is tried.
///
/// ```
/// use loopdbg::{Result, gather, random, sleep};
///
/// async fn app() -> Result {
///     let woke = gather([sleep(random(0..9)), sleep(9)]).await?;
///     assert!(woke[0] < woke[1]);
///     Ok(())
/// }
///
/// loopdbg::hunt(0..1000, app);
/// ```
#[track_caller]
pub fn hunt<C: IntoCoroutine>(seeds: Range<u64>, main: impl Fn() -> C + Send + Sync + 'static) {
    assert_finishes(seeds, Program::new("main", main), false);
}

/// Like [`hunt`], but the seed also chooses which ready task runs next.
///
/// That exposes programs that work only by luck of order.
#[track_caller]
pub fn hunt_shuffled<C: IntoCoroutine>(
    seeds: Range<u64>,
    main: impl Fn() -> C + Send + Sync + 'static,
) {
    assert_finishes(seeds, Program::new("main", main), true);
}

#[track_caller]
fn assert_finishes(mut seeds: Range<u64>, program: Program, shuffle: bool) {
    assert!(!seeds.is_empty(), "the range of seeds {seeds:?} is empty, so nothing would be tested");
    if let Ok(text) = std::env::var(SEED_VARIABLE) {
        let seed = text.parse::<u64>().ok().filter(|seed| *seed < u64::MAX);
        let Some(seed) = seed else { panic!("{SEED_VARIABLE} is {text:?}, which is no seed") };
        seeds = seed..seed + 1;
    }
    let plan = Plan { shuffle, ..Plan::new("PROGRAM".into(), Vec::new(), program.kind) };
    let mut found = None;
    Hunt::new(plan.clone(), seeds).sweep(|progress| {
        if let Progress::Failed(failure) = progress {
            found = Some(failure);
        }
        ControlFlow::Continue(())
    });
    let Some(failure) = found else { return };

    let (seed, mut command) = (failure.seed, failure.reproduce(&plan));
    let mut text = format!("seed {seed}: {}\n{}\n", failure.verdict, failure.explanation);
    if let Some((shrunk, plan, fault)) = failure.shrunk(&plan, &Default::default()) {
        text += &format!("\nShrunk to {}:\n{}\n", shrunk.size(), shrunk.explanation);
        command = plan.command(fault);
    }
    // The test harness names each test's thread after it.
    let test = std::thread::current().name().filter(|name| *name != "main").map(String::from);
    let filter = test.map(|test| format!(" -- --exact {}", quote(&test))).unwrap_or_default();
    panic!(
        "{text}\nRepeat this seed alone:\n  {SEED_VARIABLE}={seed} cargo test{filter}\n\
         To open the debugger there, give the same function to loopdbg::main in a binary, and run:\n  \
         {command}\n"
    );
}
