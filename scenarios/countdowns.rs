//! Three countdowns share one clock. Each `sleep` lets the others have a turn.

use std::cell::RefCell;
use std::rc::Rc;

use loopdbg::{Loop, Tick, sleep, task};

type Log = Rc<RefCell<Vec<(Tick, char, u32)>>>;

async fn countdown(name: char, start: u32, delay: Tick, log: Log) -> char {
    let mut now = sleep(delay).await;
    for left in (1..=start).rev() {
        log.borrow_mut().push((now, name, left));
        now = sleep(1).await;
    }
    name
}

/// Gives the line to print after the results.
pub fn start(event_loop: &mut Loop) -> impl FnOnce() -> String + use<> {
    let log = Log::default();
    event_loop.add(task("a", countdown('a', 3, 0, log.clone())));
    event_loop.add(task("b", countdown('b', 2, 0, log.clone())));
    event_loop.add(task("c", countdown('c', 2, 1, log.clone())));
    move || format!("{:?}", log.borrow())
}
