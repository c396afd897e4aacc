//! Tests somebody else's `run_all` against the rules.
//!
//! A program is run on our engine, and its requests are recorded. Python coroutines then play those
//! requests back on the other loop, and note what it sends them.

mod difference;
mod drill;
mod reference;
mod subject;

use std::sync::Arc;

pub(crate) use self::drill::drill;
use self::reference::Reference;
pub(crate) use self::subject::Subject;
use crate::event::Difference;
use crate::run::{Code, Kind, Plan, Run};
use crate::scenarios::{scenarios, swarm::generate};
use crate::swarm::{self, Swarm};

/// Up to this many failing programs are shrunk, in search of one with no more than `SMALL` tasks.
const SHRINKS: usize = 6;
const SMALL: u32 = 3;

/// The most programs tried in shrinking one.
const SHRINK_TRIES: usize = 600;

pub(crate) struct Checked {
    pub programs: usize,
    pub finding: Option<Finding>,
}

pub(crate) struct Finding {
    /// What opens `program` in the debugger.
    pub plan: Plan,
    pub program: Arc<Swarm>,
    pub difference: Difference,
}

/// `base` has the flags that every printed command needs. The error is a message for the user.
pub(crate) fn check(base: &Plan, subject: &mut Subject) -> Result<Checked, String> {
    let (mut programs, mut shrinks, mut best) = (0, 0, None::<Finding>);
    for plan in plans(base) {
        if best.is_some() && plan.tasks > Some(50) {
            break;
        }
        let run = plan.run_of(plan.seed.unwrap_or(0));
        // A drill may join a task that has yet to come, which the rules leave open.
        let Ok(reference) = Reference::record(&run) else { continue };
        programs += 1;
        let Some(difference) = subject.compare(&reference)? else { continue };
        if difference.is_ambiguous && best.is_some() {
            continue;
        }
        let finding = match &run.code {
            Code::Swarm(_) => {
                let (program, difference) = shrink(&run, subject, difference);
                shrinks += 1;
                Finding { plan: Plan { shrink: true, ..plan }, program, difference }
            }
            _ => Finding { plan, program: Arc::new(reference.program), difference },
        };
        let size = |it: &Finding| (it.difference.is_ambiguous, !it.plan.shrink, it.program.tasks());
        best = [best, Some(finding)].into_iter().flatten().min_by_key(size);
        if shrinks >= SHRINKS || best.as_ref().is_some_and(|it| size(it) <= (false, false, SMALL)) {
            break;
        }
        subject.hurry();
    }
    Ok(Checked { programs, finding: best })
}

/// The scenarios, and then random programs from the smallest to the largest.
fn plans(base: &Plan) -> impl Iterator<Item = Plan> {
    let plan = |name: &str, kind| Plan {
        name: name.into(),
        target: vec![name.into()],
        kind,
        ..base.clone()
    };
    let fixed = scenarios().into_iter().filter(|it| matches!(it.kind, Kind::Fixed(_)));
    let (drills, swarms) =
        (plan("drill", Kind::Swarm(drill)), plan("swarm", Kind::Swarm(generate)));
    let sizes = [(1, 15), (2, 80), (3, 160), (4, 160), (7, 100), (20, 40)]
        .map(|size| (drills.clone(), size));
    let sizes =
        sizes.into_iter().chain([(50, 40), (600, 4), (6000, 1)].map(|size| (swarms.clone(), size)));
    let random = sizes.chain([(drills, (6000, 1))]).flat_map(|(plan, (tasks, seeds))| {
        (0..seeds).map(move |seed| Plan { tasks: Some(tasks), ..plan.with_seed(seed) })
    });
    fixed.map(|it| plan(&it.name, it.kind)).collect::<Vec<_>>().into_iter().chain(random)
}

/// The run with its first difference from the subject, shrunk if asked.
pub(crate) fn against(mut run: Run, subject: &mut Subject, shrinks: bool) -> Result<Run, String> {
    let mut difference = subject.compare(&Reference::record(&run)?)?;
    if shrinks {
        let found = difference
            .ok_or("that loop agrees with the rules here, so there is nothing to shrink")?;
        let (program, found) = shrink(&run, subject, found);
        (run.code, difference) = (Code::Swarm(program), Some(found));
    }
    Ok(Run { difference: difference.map(Arc::new), ..run })
}

/// The smallest swarm found that breaks the same rule.
fn shrink(
    run: &Run,
    subject: &mut Subject,
    mut difference: Difference,
) -> (Arc<Swarm>, Difference) {
    let Code::Swarm(swarm) = &run.code else { unreachable!("only a swarm is shrunk") };
    subject.hurry();
    let mut tries = 0..SHRINK_TRIES;
    let smallest = swarm::shrink(swarm.clone(), &mut |candidate| {
        tries.next()?;
        let reference =
            Reference::record(&Run { code: Code::Swarm(candidate.clone()), ..run.clone() });
        let found = reference.and_then(|reference| subject.compare(&reference)).ok().flatten();
        Some(
            found
                .filter(|found| {
                    (found.rule, found.is_ambiguous) == (difference.rule, difference.is_ambiguous)
                })
                .map(|found| difference = found)
                .is_some(),
        )
    });
    (smallest, difference)
}
