//! A random program, fixed by its size and a seed. `loopdbg source swarm` prints it as Python.
//!
//! A quarter of the tasks are given, and each heads a family of spawned ones. A task joins its own
//! children, or the head of a family that ranks below its own, so ordinary joins never form a
//! cycle. About one seed in eleven has a cycle planted in it.
//!
//! Every draw here is part of what a seed means, so none may be added, removed or reordered.

use crate::random::{Purpose, Random};
use crate::swarm::{End, Op, Swarm};

/// The program of `tasks` tasks for `seed`.
pub fn generate(tasks: u32, seed: u64) -> Swarm {
    let mut random = Random::new(seed, Purpose::Swarm);
    let has_cycle = !random.percent(91);
    let families = Families::new(tasks, &mut random);
    let cycle = if has_cycle && tasks > 0 { families.cycle(&mut random) } else { Vec::new() };

    let mut swarm = Swarm::new(families.given(), tasks as usize);
    for task in 0..tasks {
        // Spawns come before joins, so that an uncaught exception never leaves a child unborn.
        for child in families.children(task) {
            if random.percent(30) {
                swarm.push(nap(&mut random));
            }
            swarm.push(Op::Spawn(child));
        }
        for _ in 0..random.below(3) {
            swarm.push(nap(&mut random));
        }
        if let Some(link) = cycle.iter().position(|member| *member == task) {
            swarm.push(join(cycle[(link + 1) % cycle.len()], &mut random));
        }
        for child in families.children(task) {
            // Most children are joined once, some twice and some never.
            for _ in 0..[0, 0, 1, 1, 1, 1, 1, 2][random.below(8) as usize] {
                swarm.push(join(child, &mut random));
            }
        }
        let rank = families.rank[task as usize];
        if rank > 0 && random.percent(20) {
            let head = families.by_rank[random.below(rank) as usize];
            swarm.push(join(head, &mut random));
        }
        if random.percent(50) {
            swarm.push(nap(&mut random));
        }
        let end = match random.below(100) {
            0..10 => End::Raise,
            10..16 => End::ErrorValue,
            16..40 => End::Nothing,
            _ => End::Name,
        };
        swarm.end_script(task, end);
    }
    swarm
}

/// Mostly short, so that many sleepers share a tick.
fn nap(random: &mut Random) -> Op {
    Op::Sleep([0, 0, 1, 1, 1, 2, 2, 3, 5, 8][random.below(10) as usize])
}

fn join(script: u32, random: &mut Random) -> Op {
    Op::Join { script, catches: random.percent(65) }
}

/// Who spawns whom.
struct Families {
    /// The given tasks, lowest rank first.
    by_rank: Vec<u32>,
    /// The rank of each task's family.
    rank: Vec<u32>,
    /// Each task's first child and next sibling. 0 stands for none, since task 0 is nobody's child.
    links: Vec<(u32, u32)>,
}

impl Families {
    fn new(tasks: u32, random: &mut Random) -> Self {
        let given = tasks.div_ceil(4).max(tasks.min(2));
        let mut by_rank: Vec<u32> = (0..given).collect();
        for last in 1..given {
            by_rank.swap(last as usize, random.below(last + 1) as usize);
        }
        let mut rank = vec![0; tasks as usize];
        for (place, head) in (0..).zip(&by_rank) {
            rank[*head as usize] = place;
        }
        let mut links = vec![(0, 0); tasks as usize];
        for child in given..tasks {
            let parent = random.below(child) as usize;
            rank[child as usize] = rank[parent];
            links[child as usize].1 = std::mem::replace(&mut links[parent].0, child);
        }
        Self { by_rank, rank, links }
    }

    fn given(&self) -> u32 {
        self.by_rank.len() as u32
    }

    fn children(&self, task: u32) -> impl Iterator<Item = u32> {
        let first = self.links[task as usize].0;
        std::iter::successors(Some(first), |child| Some(self.links[*child as usize].1))
            .take_while(|child| *child != 0)
    }

    /// One to four tasks, each able to join the next. The last joins the first, which is given.
    fn cycle(&self, random: &mut Random) -> Vec<u32> {
        let mut cycle = vec![random.below(self.given())];
        for _ in 0..[0, 1, 1, 1, 1, 2, 2, 2, 3, 3][random.below(10) as usize] {
            let child = self.children(cycle[cycle.len() - 1]).next();
            let next = child.filter(|_| random.percent(40));
            let next = next.unwrap_or_else(|| random.below(self.given()));
            if !cycle.contains(&next) {
                cycle.push(next);
            }
        }
        cycle
    }
}
