//! Nobody sleeps, so the clock never moves and the run ends at tick 0.

use loopdbg::{Loop, Result, join, spawn, task};

/// With no `await`, a task starts and ends in one step.
async fn square(number: u32) -> u32 {
    number * number
}

/// A join may have to wait, but waiting for a task takes no ticks.
async fn sum() -> Result<u32> {
    let three = spawn(task("three", square(3))).await;
    let four = spawn(task("four", square(4))).await;
    Ok(join(three).await? + join(four).await?)
}

pub fn start(event_loop: &mut Loop) {
    event_loop.add(task("two", square(2)));
    event_loop.add(sum());
}
