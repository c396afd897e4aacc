//! Three philosophers share three forks. On some seeds each picks up one, and none can eat.
//!
//! `cargo run --example philosophers -- hunt`

use std::rc::Rc;

use loopdbg::{Result, gather, hold, random, sleep, task};
use tokio::sync::Mutex;

const SEATS: usize = 3;

async fn philosopher(seat: usize, forks: Rc<[Mutex<()>; SEATS]>) {
    let (left, right) = (seat, (seat + 1) % SEATS);
    sleep(random(0..12)).await;
    // `hold` names the lock, so that a report can say who has it.
    let _left = hold(format!("fork {left}"), forks[left].lock()).await;
    sleep(2).await;
    let _right = hold(format!("fork {right}"), forks[right].lock()).await;
    println!("seat {seat} eats");
}

async fn dinner() -> Result {
    let forks = Rc::<[Mutex<()>; SEATS]>::default();
    let seat = |seat| task(format!("seat-{seat}"), philosopher(seat, forks.clone()));
    gather((0..SEATS).map(seat)).await?;
    Ok(())
}

fn main() {
    loopdbg::main(dinner)
}
