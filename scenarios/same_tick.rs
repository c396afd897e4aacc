//! Everybody wakes at tick 3: in the order they fell asleep, not by number.

use loopdbg::{Loop, Tick, log, sleep};

/// Task 0 falls asleep last, at tick 2.
async fn late() -> Tick {
    sleep(2).await;
    let now = sleep(1).await;
    log("late wakes third");
    now
}

/// Task 1 gives way once. That takes no time, but `prompt` gets to bed first.
async fn polite() -> Tick {
    sleep(0).await;
    let now = sleep(3).await;
    log("polite wakes second");
    now
}

/// Task 2 falls asleep first.
async fn prompt() -> Tick {
    let now = sleep(3).await;
    log("prompt wakes first");
    now
}

pub fn start(event_loop: &mut Loop) {
    event_loop.add(late());
    event_loop.add(polite());
    event_loop.add(prompt());
}
