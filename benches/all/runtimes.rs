//! Each contender in its fastest form. The workloads are written once, in `workloads.rs`.

use std::future::poll_fn;
use std::task::Poll;

/// Quicker than either peer's own `yield_now`.
fn wake_self() -> impl Future<Output = ()> {
    let mut woken = false;
    poll_fn(move |context| {
        if std::mem::replace(&mut woken, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
}

pub mod ours {
    use loopdbg::sleep;

    workloads! {
        spawn!(work) = loopdbg::spawn(work).await;
        join!(handle) = loopdbg::join(handle).await.unwrap();
    }

    fn give_way() -> loopdbg::Sleep {
        sleep(0)
    }

    fn run(main: impl Future<Output = u64> + 'static) -> u64 {
        loopdbg::run_all([main]).unwrap().0.remove(0).unwrap()
    }
}

pub mod paused_tokio {
    use std::sync::Arc;

    use loopdbg::unstable::{End, Op, Swarm};
    use tokio::sync::SetOnce;

    use super::wake_self as give_way;

    workloads! {
        spawn!(work) = tokio::spawn(work);
        join!(handle) = handle.await.unwrap();
        + Send
    }

    fn sleep(ticks: u64) -> tokio::time::Sleep {
        tokio::time::sleep(std::time::Duration::from_millis(ticks))
    }

    fn run(main: impl Future<Output = u64>) -> u64 {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder
            .enable_time()
            .start_paused(true)
            .event_interval(u32::MAX)
            .build()
            .unwrap()
            .block_on(main)
    }

    /// Whether each script raised, once it has ended.
    type Outcomes = Arc<(Swarm, Vec<SetOnce<bool>>)>;

    /// Whether a swarm finishes. A paused clock jumps to the timeout if it does not.
    pub fn finishes(swarm: Swarm) -> bool {
        let outcomes = (0..swarm.tasks()).map(|_| SetOnce::new()).collect();
        let shared: Outcomes = Arc::new((swarm, outcomes));
        let all = async {
            (0..shared.0.given()).for_each(|script| start(shared.clone(), script));
            for outcome in &shared.1 {
                outcome.wait().await;
            }
        };
        run(async {
            tokio::time::timeout(std::time::Duration::from_secs(60), all).await.is_ok().into()
        }) == 1
    }

    fn start(shared: Outcomes, script: u32) {
        tokio::spawn(async move {
            let mut raised = shared.0.end(script) == End::Raise;
            for op in shared.0.ops(script) {
                match *op {
                    Op::Sleep(0) => give_way().await,
                    Op::Sleep(ticks) => sleep(ticks.into()).await,
                    Op::JoinNumber(_) => unreachable!("only drills join by number"),
                    Op::Spawn(child) => start(shared.clone(), child),
                    Op::Join { script, catches } => {
                        if *shared.1[script as usize].wait().await && !catches {
                            raised = true;
                            break;
                        }
                    }
                }
            }
            shared.1[script as usize].set(raised).unwrap();
        });
    }
}

/// async-executor with the least that a virtual timer needs.
pub mod smol {
    use std::cell::RefCell;
    use std::cmp::Reverse;
    use std::collections::BinaryHeap;
    use std::task::{Poll, Waker};

    use async_executor::{LocalExecutor, StaticLocalExecutor};

    use super::wake_self as give_way;

    #[derive(Default)]
    struct Timer {
        now: u64,
        heap: BinaryHeap<Reverse<(u64, usize)>>,
        wakers: Vec<Option<Waker>>,
        free: Vec<usize>,
    }

    thread_local! {
        static EXECUTOR: &'static StaticLocalExecutor = LocalExecutor::new().leak();
        static TIMER: RefCell<Timer> = RefCell::default();
    }

    workloads! {
        spawn!(work) = EXECUTOR.with(|executor| executor.spawn(work));
        join!(handle) = handle.await;
    }

    fn sleep(ticks: u64) -> impl Future<Output = ()> {
        let mut asked = false;
        std::future::poll_fn(move |context| {
            if std::mem::replace(&mut asked, true) {
                return Poll::Ready(());
            }
            TIMER.with_borrow_mut(|timer| {
                let slot = timer.free.pop().unwrap_or(timer.wakers.len());
                timer.wakers.resize(timer.wakers.len().max(slot + 1), None);
                timer.wakers[slot] = Some(context.waker().clone());
                timer.heap.push(Reverse((timer.now + ticks, slot)));
            });
            Poll::Pending
        })
    }

    fn run(main: impl Future<Output = u64> + 'static) -> u64 {
        let executor = EXECUTOR.with(|executor| *executor);
        let main = executor.spawn(main);
        loop {
            while executor.try_tick() {}
            if main.is_finished() {
                return futures::executor::block_on(main);
            }
            TIMER.with_borrow_mut(|timer| {
                timer.now = timer.heap.peek().unwrap().0.0;
                while let Some(Reverse((_, slot))) =
                    timer.heap.peek().copied().filter(|due| due.0.0 == timer.now)
                {
                    timer.heap.pop();
                    timer.wakers[slot].take().unwrap().wake();
                    timer.free.push(slot);
                }
            });
        }
    }
}
