//! The loop's workloads. Each gives the number of times it awaited, for a check that all did the same.

/// The module that uses this supplies `run`, `sleep` and `give_way`.
macro_rules! workloads {
    (spawn!($work:ident) = $spawn:expr; join!($handle:ident) = $join:expr; $(+ $send:ident)?) => {
        async fn all<F: Future<Output = u64> $(+ $send)? + 'static>(count: u64, make: impl Fn(u64) -> F) -> u64 {
            let mut handles = Vec::with_capacity(count as usize);
            for index in 0..count {
                let $work = make(index);
                handles.push($spawn);
            }
            let mut awaits = 0;
            for $handle in handles {
                awaits += $join;
            }
            awaits
        }

        /// 1,000 tasks give way 1,000 times each.
        pub fn yields() -> u64 {
            run(all(1000, |_| async {
                for _ in 0..1000 {
                    give_way().await;
                }
                1000
            }))
        }

        fn sleeps(tasks: u64, longest: u64) -> u64 {
            run(all(tasks, move |mut seed| async move {
                for _ in 0..100 {
                    sleep(1 + $crate::workloads::draw(&mut seed) % longest).await;
                }
                100
            }))
        }

        /// 6,000 tasks sleep 100 times each, for 1 to 100 ticks.
        pub fn timers() -> u64 {
            sleeps(6000, 100)
        }

        /// 1,000 tasks sleep 100 times each, for 1 to 10⁹ ticks.
        pub fn spread() -> u64 {
            sleeps(1000, 1_000_000_000)
        }

        #[allow(clippy::manual_async_fn, reason = "a recursive spawn must be told that it is Send")]
        fn node(size: u64) -> impl Future<Output = u64> $(+ $send)? {
            async move {
                if size == 1 {
                    return 1;
                }
                let $work = node(size / 4 * 2 + 1);
                let left = $spawn;
                let $work = node(size - size / 4 * 2 - 2);
                let right = $spawn;
                let $handle = left;
                let left = $join;
                let $handle = right;
                left + $join + 1
            }
        }

        /// 199,999 tasks, each of which spawns and joins two or none.
        pub fn tree() -> u64 {
            run(node(199_999))
        }

        /// A new loop with 50 tasks of random sleeps, 2,000 times.
        pub fn small() -> u64 {
            let task = |mut seed| async move {
                let count = $crate::workloads::draw(&mut seed) % 12;
                for _ in 0..count {
                    match $crate::workloads::draw(&mut seed) % 8 {
                        0 => drop(give_way().await),
                        ticks => drop(sleep(ticks).await),
                    }
                }
                count + 1
            };
            (0..2000).map(|round| run(all(50, move |index| task(round * 50 + index)))).sum()
        }

        /// Two tasks pass a number back and forth over tokio's channels, 200,000 times.
        pub fn channels() -> u64 {
            run(async {
                let (ping, mut pinged) = tokio::sync::mpsc::unbounded_channel();
                let (pong, mut ponged) = tokio::sync::mpsc::unbounded_channel();
                let $work = async move {
                    while let Some(ball) = pinged.recv().await {
                        pong.send(ball + 1).unwrap();
                    }
                    0_u64
                };
                let echo = $spawn;
                let $work = async move {
                    let mut ball = 0_u64;
                    for _ in 0..200_000 {
                        ping.send(ball + 1).unwrap();
                        ball = ponged.recv().await.unwrap();
                    }
                    ball
                };
                let $handle = $spawn;
                let ball = $join;
                let $handle = echo;
                ball + $join
            })
        }
    };
}

pub fn draw(state: &mut u64) -> u64 {
    *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    *state >> 32
}
