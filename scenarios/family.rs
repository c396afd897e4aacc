//! A family makes dinner. Every `await` hands the loop one request.

use loopdbg::{Exception, Loop, Result, Task, join, log, sleep, spawn};

async fn parent() -> Result<&'static str> {
    // A spawn only queues the child. The parent goes on at once.
    let cook = spawn(cook()).await;
    let baker = spawn(baker()).await;
    spawn(guest(cook)).await;

    // The cook is unfinished, so this join waits.
    let soup = join(cook).await?;
    log(format!("parent serves the {soup}"));

    // What the baker raises is thrown in here.
    if let Err(mishap) = join(baker).await {
        log(format!("parent catches {mishap}"));
    }
    Ok("dinner")
}

async fn cook() -> Result<&'static str> {
    let helper = spawn(helper()).await;
    sleep(2).await;
    // The helper has finished by now, so this join goes on at once.
    let chopped = join(helper).await?;
    log(format!("cook adds {chopped} carrots"));
    Ok("soup")
}

/// The parent's grandchild.
async fn helper() -> u32 {
    sleep(1).await;
    3
}

async fn baker() -> Result {
    sleep(3).await;
    Err(Exception::new("Burnt", "the bread"))
}

/// A second waiter on the cook.
async fn guest(cook: Task<&'static str>) -> Result {
    let soup = join(cook).await?;
    // Sleeping for no time lets whoever is ready go first.
    sleep(0).await;
    log(format!("guest eats the {soup}"));
    Ok(())
}

pub fn start(event_loop: &mut Loop) {
    event_loop.add(parent());
}
