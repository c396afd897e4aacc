//! A user's tests, built without the default features.

use loopdbg::{Result, gather, random, sleep};

async fn healthy() -> Result {
    gather([sleep(random(0..5)), sleep(0)]).await.map(drop)
}

async fn unlucky() {
    assert_ne!(sleep(random(0..50)).await, 13, "an unlucky tick");
}

#[test]
fn passes() {
    loopdbg::hunt_shuffled(0..500, healthy);
}

#[test]
fn fails() {
    loopdbg::hunt(0..1000, unlucky);
}
