//! The random programs of `check`. Unlike swarms they are dense in what loops get wrong: many
//! waiters on one task, long sleeps, and deadlocks among spawned tasks alone.

use crate::random::{Purpose, Random};
use crate::swarm::{End, Op, Swarm};

/// Above this many tasks, joins go only to children and earlier given tasks, so that the run is long.
const WILD: u32 = 20;

pub(crate) fn drill(tasks: u32, seed: u64) -> Swarm {
    let mut random = Random::new(seed, Purpose::Drill);
    // One seed in fifteen gives the loop nothing at all.
    if tasks == 1 && seed % 15 == 14 {
        return Swarm::default();
    }
    let given = if random.percent(40) && tasks <= WILD { tasks } else { 1 + random.below(tasks) };
    let mut children = vec![Vec::new(); tasks as usize];
    for child in given..tasks {
        children[random.below(child) as usize].push(child);
    }
    let mut swarm = Swarm::new(given, tasks as usize);
    for (task, children) in (0..).zip(children) {
        let mut spawned = 0;
        let mut left = random.below(if tasks > WILD { 16 } else { 5 });
        while left > 0 || spawned < children.len() {
            let join = |script| Op::Join { script, catches: true };
            let op = match random.below(12) {
                _ if spawned < children.len() && (left == 0 || random.percent(40)) => {
                    swarm.push(Op::Spawn(children[spawned]));
                    spawned += 1;
                    continue;
                }
                0..3 if spawned > 0 => join(children[random.below(spawned as u32) as usize]),
                0..4 if task > 0 && task < given => join(random.below(task.min(2))),
                4 if tasks <= WILD && random.percent(50) => {
                    Op::JoinNumber(random.below(tasks).max(task * random.below(2)))
                }
                _ => Op::Sleep([0, 0, 0, 1, 1, 1, 2, 2, 3, 4, 70, 300][random.below(12) as usize]),
            };
            swarm.push(op);
            left -= 1;
        }
        swarm.end_script(
            task,
            [End::Nothing, End::Name, End::ErrorValue, End::Raise][random.below(4) as usize],
        );
    }
    swarm
}
