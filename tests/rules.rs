//! The programs of `tests/cases/rules`, put into Rust.

use std::cell::RefCell;

use loopdbg::{
    Awaited, Exception, Loop, Request, Result, RunError, TaskId, Tick, join, run_all, sleep, spawn,
    task,
};

thread_local!(static LINES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

macro_rules! say {
    ($($text:tt)*) => {{
        let line = format!($($text)*);
        LINES.with_borrow_mut(|lines| lines.push(line))
    }};
}

/// The lines that the Python program prints before its results.
fn assert_said(case: &str) {
    let expected = std::fs::read_to_string(format!("tests/cases/rules/{case}.out")).unwrap();
    let expected: Vec<_> = expected.lines().collect();
    assert_eq!(LINES.take(), expected[..expected.len() - 1]);
}

#[test]
fn countdowns() {
    async fn countdown(name: char, start: u32, delay: Tick) -> char {
        let mut now = sleep(delay).await;
        for left in (1..=start).rev() {
            say!("{now}{name}{left}");
            now = sleep(1).await;
        }
        name
    }
    let run = run_all([countdown('a', 3, 0), countdown('b', 2, 0), countdown('c', 2, 1)]);
    assert_eq!(run.unwrap(), (vec![Ok('a'), Ok('b'), Ok('c')], 3));
    assert_eq!(LINES.take(), ["0a3", "0b2", "1c2", "1a2", "1b1", "2c1", "2a1"]);
}

#[test]
fn deadlocks() {
    async fn joins(task: u64) -> Result {
        sleep(1).await;
        join(task).await.map(drop)
    }
    let stuck = |tasks: Vec<_>| match run_all(tasks) {
        Err(RunError::Deadlock(stuck)) => stuck,
        other => panic!("{other:?}"),
    };
    let outlives = task("outlives", async { say!("still ran at {}", sleep(9).await) });
    let cycle =
        stuck(vec![task("a", joins(1)), task("b", joins(0)), task("c", joins(1)), outlives]);
    assert_eq!(LINES.take(), ["still ran at 9"]);
    assert_eq!(
        cycle.to_string(),
        "at tick 9: task 0 (a) waits for task 1 (b); task 1 (b) waits for task 0 (a); task 2 (c) waits for task 1 (b)"
    );
    assert_eq!(stuck(vec![task("a", joins(0))]).waits[0].on, Awaited::Task(TaskId(0), "a".into()));
    assert_eq!(
        stuck(vec![task("a", joins(10_u64.pow(12)))]).waits[0].on,
        Awaited::NeverCame(10_u64.pow(12))
    );
}

#[test]
fn errors_travel() {
    let fails = async {
        sleep(2).await;
        Err(Exception::new("KeyError", "lost"))
    };
    let catches = async {
        for _ in 0..2 {
            let error = join(0).await.unwrap_err();
            say!("caught {}('{}')", error.kind(), error.message());
        }
        let value =
            join(spawn(async { Exception::new("ValueError", "only a value") }).await).await?;
        say!("sent {}('{}')", value.kind(), value.message());
        Ok(())
    };
    let passes_it_on = async {
        join(0).await?;
        say!("never printed");
        Ok(())
    };
    let run =
        run_all([task("fails", fails), task("catches", catches), task("passes", passes_it_on)]);
    let lost = || Err(Exception::new("KeyError", "lost"));
    assert_eq!(run.unwrap(), (vec![lost(), Ok(()), lost()], 2));
    assert_said("errors_travel");
}

#[test]
fn join_before_spawn() {
    let early = async { Ok(join(2).await?.get::<&str>().copied()) };
    let late_parent = async {
        sleep(4).await;
        spawn(async { "born at tick 4" }).await;
        None
    };
    let run = run_all([task("early", early), task("late", late_parent)]);
    assert_eq!(run.unwrap(), (vec![Ok(Some("born at tick 4")), Ok(None)], 4));
}

#[test]
fn nothing_waits() {
    async fn value(value: Option<Vec<u8>>) -> Option<Vec<u8>> {
        value
    }
    assert_eq!(run_all([].map(value)).unwrap(), (vec![], 0));
    let values = [None, Some(vec![0]), Some(vec![1, 2])];
    assert_eq!(run_all(values.clone().map(value)).unwrap(), (values.map(Ok).to_vec(), 0));
}

#[test]
fn orphan_sets_the_end() {
    async fn orphan() -> Result {
        sleep(10_u64.pow(12)).await;
        Err(std::io::Error::other("nobody joins this task").into())
    }
    let run = run_all([async { spawn(orphan()).await.id().0 }]);
    assert_eq!(run.unwrap(), (vec![Ok(1)], 10_u64.pow(12)));
}

#[test]
fn own_awaitables() {
    async fn nested(depth: u32) -> u64 {
        if depth > 0 {
            return Box::pin(nested(depth - 1)).await + 1;
        }
        let mut request = sleep(2);
        std::future::poll_fn(|context| std::pin::Pin::new(&mut request).poll(context)).await
    }
    let run = run_all([async {
        say!("inline {}", nested(3).await);
        join(spawn(nested(1)).await).await
    }]);
    assert_eq!(run.unwrap(), (vec![Ok(5)], 4));
    assert_said("own_awaitables");
}

#[test]
fn spawn_keeps_running() {
    async fn child(name: &'static str) -> &'static str {
        say!("{name} starts");
        name
    }
    let parent = async {
        let (first, second) = (spawn(child("first")).await, spawn(child("second")).await);
        say!("parent spawned {} {}", first.id(), second.id());
        sleep(0).await;
        let (second, first) = (join(second).await?, join(first).await?);
        say!("parent joined {second} {first}");
        Ok(())
    };
    let bystander = async {
        for turn in 0..3 {
            say!("bystander {turn}");
            sleep(0).await;
        }
    };
    let run = run_all([task("parent", parent), task("bystander", bystander)]);
    assert_eq!(run.unwrap(), (vec![Ok(()), Ok(())], 0));
    assert_said("spawn_keeps_running");
}

#[test]
fn tie_order() {
    async fn nap(name: char, lengths: &'static [Tick]) {
        for ticks in lengths {
            let now = sleep(*ticks).await;
            say!("{name} woke at {now}");
        }
    }
    let run = run_all([nap('x', &[2, 3]), nap('y', &[1, 4]), nap('z', &[5]), nap('w', &[0, 0, 5])]);
    assert_eq!(run.unwrap(), (vec![Ok(()); 4], 5));
    assert_said("tie_order");
}

#[test]
fn waiter_order() {
    let mut event_loop = Loop::new();
    let slow = event_loop.add(async {
        sleep(5).await;
        "done"
    });
    for (name, delay) in [("late", 3), ("early", 1), ("same tick", 5)] {
        event_loop.add(async move {
            sleep(delay).await;
            let value = join(slow).await?;
            say!("{name} got {value}");
            Ok(())
        });
    }
    assert_eq!((event_loop.run().unwrap(), event_loop.result(slow)), (5, Some(Ok("done"))));
    assert_said("waiter_order");
}

#[test]
fn a_bad_request_is_thrown_back_and_the_others_go_on() {
    let stranger = Loop::new().add(async {});
    let run = run_all([
        task("catches", async move {
            sleep(1).await;
            let mistakes = [
                sleep(Tick::MAX).checked().await.err(),
                join(-1).await.err(),
                join(stranger).await.err(),
            ];
            mistakes.into_iter().flatten().for_each(|mistake| say!("{}", mistake.message()));
            sleep(1).await
        }),
        task("raises", async { sleep(Tick::MAX - 1 + sleep(1).await).await }),
        task("bystander", sleep(7)),
    ]);
    let (results, end) = run.unwrap();
    assert_eq!((&results[0], &results[2], end), (&Ok(2), &Ok(7), 7));
    assert_eq!(results[1].as_ref().unwrap_err().kind(), "BadRequest");
    let lines = LINES.take();
    assert!(lines[0].contains("past the last tick"), "{lines:?}");
    assert_eq!(
        lines[1..],
        ["joined a number that no task can have", "joined a task of another loop"]
    );
}

#[test]
fn the_last_tick_can_be_reached() {
    assert_eq!(run_all([sleep(Tick::MAX), sleep(Tick::MAX - 1)]).unwrap().1, Tick::MAX);
}

#[test]
fn a_step_says_what_happened_and_where() {
    async fn parent<T>(_: T) -> Result<u8> {
        join(spawn(task("child", async { Err(Exception::new("Oops", "no")) })).await).await
    }
    let line = line!() - 2;
    let mut event_loop = Loop::new();
    event_loop.add(parent(vec![0_u8]));
    let steps: Vec<_> = std::iter::from_fn(|| event_loop.step()).collect();
    assert_eq!(steps[1].yielded[0].0, Request::Join(1));
    assert_eq!(
        steps.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            format!("step 1, tick 0: task 0 yields Spawn(1) at tests/rules.rs:{line}"),
            format!("step 2, tick 0: task 0 is sent 1, yields Join(1) at tests/rules.rs:{line}"),
            r#"step 3, tick 0: task 1 raises Oops("no")"#.into(),
            r#"step 4, tick 0: task 0 is thrown Oops("no"), raises Oops("no")"#.into(),
        ]
    );
    assert_eq!(
        steps.iter().map(|step| step.is_throw()).collect::<Vec<_>>(),
        [false, false, false, true]
    );
    assert_eq!(event_loop.tasks().map(|task| task.name).collect::<Vec<_>>(), ["parent", "child"]);
}

#[test]
fn running_to_a_tick_or_a_predicate_stops_there_and_tasks_can_be_added() {
    let mut event_loop = Loop::new();
    event_loop.add(sleep(2));
    event_loop.add(sleep(9));
    assert_eq!(event_loop.run_to_next_tick().map(|step| (step.number, step.tick)), Some((3, 2)));
    let late = event_loop.add(sleep(3));
    let step = event_loop.run_until(|event_loop, _| event_loop.result(late).is_some());
    assert_eq!(step.map(|step| (step.task, step.tick)), Some((TaskId(2), 5)));
    assert_eq!(event_loop.run().unwrap(), 9);
    assert!(event_loop.step().is_none() && event_loop.run_to_next_tick().is_none());
}

#[test]
fn a_value_keeps_its_type_whether_or_not_it_fits_in_a_word() {
    let mut event_loop = loopdbg::Loop::new();
    let small = event_loop.add(async { -3_i8 });
    let large = event_loop.add(async { u128::MAX });
    let joiner = event_loop.add(async move {
        let (by_number, shared) = (join(0).await?, join(1).await?);
        assert_eq!((by_number.get::<u8>(), shared.get::<u64>()), (None, None));
        assert_eq!((by_number.get(), shared.get()), (Some(&-3_i8), Some(&u128::MAX)));
        Ok((format!("{by_number:?}"), join(small).await?, join(large).await?))
    });
    event_loop.run().unwrap();
    assert_eq!(event_loop.result(joiner), Some(Ok(("-3".into(), -3, u128::MAX))));
}

#[test]
fn a_panic_while_a_finished_future_is_dropped_is_its_outcome() {
    struct Bomb;
    impl Future for Bomb {
        type Output = u8;

        fn poll(self: std::pin::Pin<&mut Self>, _: &mut std::task::Context) -> std::task::Poll<u8> {
            1.into()
        }
    }
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("late");
        }
    }
    assert_eq!(run_all([Bomb]).unwrap_err().to_string(), "task 0 (Bomb) panicked: late");
}
