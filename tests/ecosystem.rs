//! Our futures among other people's: combinators, channels, locks, threads and other loops.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use futures::channel::{mpsc, oneshot};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, SinkExt, StreamExt};
use loopdbg::{
    Awaited, Loop, LoopGone, Result, RunError, TaskId, TaskState, gather, join, now, run_all,
    sleep, spawn, task, wait_on,
};

/// A run that waited this out would end as `Stopped`.
const LONG: Duration = Duration::from_secs(30);

#[test]
fn join_overlaps_sleeps_spawns_and_joins() {
    let run = run_all([async {
        let (a, b, child, zero) = futures::join!(sleep(3), sleep(5), spawn(sleep(9)), sleep(0));
        Ok((vec![a, b, zero], join(child).await?))
    }]);
    assert_eq!(run.unwrap(), (vec![Ok((vec![3, 5, 0], 9))], 9));
}

#[test]
fn a_dropped_sleep_or_join_is_cancelled() {
    let mut event_loop = Loop::new();
    event_loop.add(async {
        for far in [50, 1_000_000] {
            tokio::select! { biased; _ = sleep(far) => unreachable!(), _ = join(77) => unreachable!(), _ = sleep(1) => {} }
        }
        std::future::pending::<()>().await;
    });
    while event_loop.step().is_some() {}
    assert_eq!(
        (event_loop.now(), event_loop.sleepers().count(), event_loop.waiters().count()),
        (2, 0, 0)
    );
}

#[test]
fn a_sleep_dropped_between_steps_or_on_another_thread_is_cancelled() {
    let (sender, receiver) = std::sync::mpsc::channel();
    let mut event_loop = Loop::new();
    event_loop.add(async move {
        let mut nap = sleep(5);
        assert!(futures::poll!(&mut nap).is_pending());
        sender.send(nap).unwrap();
        sleep(9).await
    });
    event_loop.step();
    std::thread::spawn(move || drop(receiver.recv())).join().unwrap();
    assert_eq!(event_loop.step().unwrap().tick, 9);
}

#[test]
fn futures_unordered_gives_sleeps_and_joins_as_they_end() {
    let run = run_all([async {
        let naps = [300, 0, 2, 7].map(|ticks| sleep(ticks).boxed_local());
        let child = async { join(spawn(sleep(4)).await).await.unwrap() }.boxed_local();
        naps.into_iter().chain([child]).collect::<FuturesUnordered<_>>().collect::<Vec<_>>().await
    }]);
    assert_eq!(run.unwrap(), (vec![Ok(vec![0, 2, 4, 7, 300])], 300));
}

#[test]
fn join_all_of_many_takes_a_step_for_each_tick() {
    let mut event_loop = Loop::new();
    let all = event_loop.add(futures::future::join_all((1..=100).map(sleep)));
    assert_eq!(event_loop.run().unwrap(), 100);
    assert_eq!(event_loop.result(all), Some(Ok((1..=100).collect())));
    assert!(event_loop.steps() <= 103, "{}", event_loop.steps());
}

#[test]
fn a_shared_sleep_outlives_the_task_that_began_it() {
    let shared = sleep(5).shared();
    let first = shared.clone();
    let run = run_all([
        task("keeps", shared),
        task("leaves", async move {
            tokio::select! { biased; tick = first => tick, tick = sleep(1) => tick }
        }),
    ]);
    assert_eq!(run.unwrap(), (vec![Ok(5), Ok(1)], 5));
}

#[test]
fn a_sleep_handed_to_another_task_wakes_that_task() {
    let run = run_all([async {
        let mut nap = sleep(5);
        assert!(futures::poll!(&mut nap).is_pending());
        join(spawn(nap).await).await
    }]);
    assert_eq!(run.unwrap(), (vec![Ok(5)], 5));
}

#[test]
fn channels_and_locks_work() {
    let (mut sender, receiver) = mpsc::channel(1);
    let lock = Rc::new(tokio::sync::Mutex::new(()));
    let hold = |lock: Rc<tokio::sync::Mutex<()>>| async move {
        let _guard = lock.lock().await;
        sleep(10).await
    };
    let run = run_all([
        task("sends", async move {
            for _ in 0..5 {
                sender.send(sleep(1).await).await?;
            }
            Ok(vec![])
        }),
        task("receives", receiver.collect::<Vec<_>>()),
        task("locks", gather([hold(lock.clone()), hold(lock)])),
    ]);
    assert_eq!(run.unwrap(), (vec![Ok(vec![]), Ok(vec![1, 2, 3, 4, 5]), Ok(vec![10, 20])], 20));
}

#[test]
fn another_thread_can_wake_a_task() {
    let (sender, receiver) = oneshot::channel();
    let mut event_loop = Loop::new();
    let waits = event_loop.add(async { Ok(receiver.await?) });
    event_loop.step();
    let view = event_loop.task(waits.id()).unwrap();
    assert_eq!((view.state, view.foreign), (TaskState::Waiting, true));
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(30));
        sender.send(7)
    });
    event_loop.set_grace(LONG);
    assert_eq!((event_loop.run().unwrap(), event_loop.result(waits)), (0, Some(Ok(7))));
}

#[test]
fn a_wake_that_never_comes_is_only_probably_a_deadlock() {
    let (_sender, receiver) = oneshot::channel::<()>();
    let mut event_loop = Loop::new();
    event_loop.add(async { Ok(wait_on("the reply", receiver).await?) });
    event_loop.add(join(0));
    event_loop.set_grace(Duration::from_millis(5));
    let Err(RunError::Stopped(stuck)) = event_loop.run() else { panic!("it was not stopped") };
    assert_eq!(stuck.waits[0].on, Awaited::Foreign(Some("the reply".into())));
}

#[test]
fn a_cycle_of_joins_needs_no_grace_whatever_wakers_are_about() {
    let (_sender, receiver) = oneshot::channel::<()>();
    let (_stale_sender, mut stale) = oneshot::channel::<()>();
    let mut event_loop = Loop::new();
    event_loop.add(async move {
        tokio::select! { biased; _ = &mut stale => {}, _ = sleep(1) => {} }
        sleep(1).await;
        join(1).await
    });
    event_loop.add(join(0));
    event_loop.add(async { Ok(receiver.await?) });
    event_loop.set_grace(LONG);
    assert!(matches!(event_loop.run(), Err(RunError::Deadlock(_))));
}

#[test]
fn a_cycle_that_a_thread_can_break_is_no_deadlock() {
    let (sender, receiver) = oneshot::channel();
    let mut event_loop = Loop::new();
    event_loop.add(async {
        tokio::select! { _ = join(1) => {}, _ = receiver => {} }
    });
    event_loop.add(join(0));
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(30));
        sender.send(())
    });
    event_loop.set_grace(LONG);
    assert_eq!(event_loop.run().unwrap(), 0);
}

#[test]
fn a_panic_is_thrown_to_joiners_and_fails_the_run() {
    let mut event_loop = Loop::new();
    event_loop.add(task("bomb", async { assert!(sleep(1).await == 0, "boom") }));
    let joiner = event_loop.add(async { join(0).await.unwrap_err().is_panic() });
    assert_eq!(event_loop.run().unwrap_err().to_string(), "task 0 (bomb) panicked: boom");
    assert_eq!(event_loop.result(joiner), Some(Ok(true)));
}

#[test]
fn run_forever_takes_tasks_from_another_thread_until_stopped() {
    let mut event_loop = Loop::new();
    let remote = event_loop.remote();
    let (sender, ticks) = std::sync::mpsc::channel();
    let other = std::thread::spawn(move || {
        let woke = [3, 4].map(|length| {
            let sender = sender.clone();
            remote.add(move || async move { sender.send(sleep(length).await).unwrap() }).unwrap();
            ticks.recv().unwrap()
        });
        remote.add(|| async { while sleep(0).await < 8 {} }).unwrap();
        remote.stop();
        (woke, remote)
    });
    event_loop.run_forever();
    let (woke, remote) = other.join().unwrap();
    assert_eq!(woke, [3, 7]);
    drop(event_loop);
    assert_eq!(remote.add(|| async {}), Err(LoopGone));
}

#[test]
fn loops_on_threads_and_inside_tasks_keep_to_themselves() {
    let nested = |ticks| {
        let outer = async move {
            let (sender, receiver) = oneshot::channel();
            let listener = spawn(async { Ok((receiver.await?, now())) }).await;
            sleep(ticks).await;
            let inner = run_all([async { sender.send(sleep(100).await).unwrap() }])?;
            Result::Ok((inner.1, join(listener).await?, listener.id()))
        };
        assert_eq!(run_all([outer]).unwrap(), (vec![Ok((100, (100, ticks), TaskId(1)))], ticks));
    };
    std::thread::scope(|scope| {
        (1..5).for_each(|ticks| drop(scope.spawn(move || (0..200).for_each(|_| nested(ticks)))))
    });
}

#[test]
#[should_panic(expected = "loopdbg::sleep was used outside a loopdbg loop")]
fn awaiting_outside_a_loop_says_so() {
    futures::executor::block_on(sleep(1));
}

#[test]
fn dropping_a_loop_drops_its_tasks() {
    let held = Rc::new(RefCell::new(()));
    let (mut event_loop, kept) = (Loop::new(), held.clone());
    event_loop.add(async move {
        let _kept = kept;
        futures::join!(sleep(5), join(9), wait_on("never", std::future::pending::<()>())).0
    });
    event_loop.step();
    drop(event_loop);
    assert_eq!(Rc::strong_count(&held), 1);
}

#[test]
fn a_sleep_awaited_in_another_loop_fails_that_task_alone() {
    let outer = async {
        let mut nap = Box::pin(sleep(5));
        assert!(futures::poll!(&mut nap).is_pending());
        let mut inner = Loop::new();
        inner.add(nap);
        let other = inner.add(sleep(2));
        let error = inner.run().unwrap_err().to_string();
        assert!(error.contains("was awaited in another"), "{error}");
        assert_eq!(inner.result(other), Some(Ok(2)));
        sleep(1).await
    };
    assert_eq!(run_all([outer]).unwrap(), (vec![Ok(1)], 1));
}
