//! The loop as a library, beside other executors. Times are for each `await`.

use crate::measure::Target::Faster;
use crate::measure::{race, times};
use crate::runtimes::{ours, paused_tokio, smol};

macro_rules! contenders {
    ($workload:ident) => {
        [ours::$workload as fn() -> u64, paused_tokio::$workload, smol::$workload]
    };
}

pub fn bench() {
    for (name, [mut ours, mut tokio, mut smol], over_tokio, over_smol) in [
        ("yield", contenders!(yields), 2.0, Some(2.0)),
        ("timers", contenders!(timers), 5.0, Some(2.0)),
        ("tree", contenders!(tree), 4.0, Some(1.5)),
        ("small", contenders!(small), 4.0, Some(1.5)),
        ("sleeps of 1 to 10⁹ ticks", contenders!(spread), 2.0, None),
        ("ping-pong over channels", contenders!(channels), 1.0, None),
    ] {
        let awaits = ours() as f64;
        let seconds = race(15, &mut [&mut ours, &mut tokio, &mut smol]);
        times(name, seconds[0] / awaits, "tokio, paused", seconds[1] / awaits, Faster(over_tokio));
        if let Some(goal) = over_smol {
            times(name, seconds[0] / awaits, "async-executor", seconds[2] / awaits, Faster(goal));
        }
    }
}
