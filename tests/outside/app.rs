//! A user's binary, which misbehaves in the way that `HOW` names.

use std::sync::atomic::{AtomicU64, Ordering};

use loopdbg::{Exception, Result, join, random, sleep, spawn};

static RUNS: AtomicU64 = AtomicU64::new(0);

async fn bomb() {
    sleep(1).await;
    panic!("boom \x1b[2J");
}

async fn app() -> Result {
    println!("first \x1b[31mline");
    eprintln!("a warning");
    sleep(1).await;
    match &*std::env::var("HOW").unwrap_or_default() {
        "panics" => drop(join(spawn(bomb()).await).await),
        "errs" if random(0..10) == 3 => return Err(Exception::new("Unlucky", loopdbg::seed())),
        "drifts" => drop(sleep(RUNS.fetch_add(1, Ordering::Relaxed) + 1).await),
        "blocks" if loopdbg::seed() == 2 => std::thread::sleep(std::time::Duration::MAX),
        "floods" => loop {
            println!("{}", sleep(1).await);
        },
        "whispers" => {
            while sleep(1).await < 30_000 {
                if loopdbg::now() % 9973 == 0 {
                    print!("{} ", loopdbg::now());
                }
            }
        }
        "exits" => std::process::exit(7),
        _ => {}
    }
    loopdbg::log("last line");
    Ok(())
}

fn main() {
    loopdbg::main(app)
}
