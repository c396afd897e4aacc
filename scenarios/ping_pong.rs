//! Ping starts first and ends last. The two sleeps overlap, so the run takes 3 ticks, not 5.

use loopdbg::{Loop, Result, Tick, gather, log, sleep, task};

async fn player(name: &'static str, ticks: Tick) -> &'static str {
    log(format!("{name} starts"));
    let now = sleep(ticks).await;
    log(format!("{name} ends at {now}"));
    name
}

async fn parent() -> Result<Vec<&'static str>> {
    let ping = task("Ping", player("Ping", 3));
    let pong = task("Pong", player("Pong", 2));
    // A gather spawns each, then joins each.
    gather([ping, pong]).await
}

pub fn start(event_loop: &mut Loop) {
    event_loop.add(parent());
}
