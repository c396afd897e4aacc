//! Alice and Bob each wait for the other. Carol is only stuck behind them.

use loopdbg::{Loop, Result, join, log, sleep, task};

const ALICE: u32 = 0;
const BOB: u32 = 1;

async fn after_you(other: u32) -> Result {
    sleep(1).await;
    join(other).await?;
    Ok(())
}

/// Carol is not in the cycle: freeing her would free nobody else.
async fn carol() -> Result {
    sleep(2).await;
    join(BOB).await?;
    Ok(())
}

/// Dave runs on after the cycle has closed. The run fails only when he is done.
async fn dave() {
    let now = sleep(5).await;
    log(format!("dave still runs at tick {now}"));
}

pub fn start(event_loop: &mut Loop) {
    event_loop.add(task("alice", after_you(BOB)));
    event_loop.add(task("bob", after_you(ALICE)));
    event_loop.add(carol());
    event_loop.add(dave());
}
