//! From a plan to its run: shrunk, and compared with another loop, if it asks for that.

use crate::check::{Subject, against};
use crate::hunt::{DEFAULT_TIMEOUT, shrink};
use crate::python::{Mode, Script};
use crate::run::{Lateness, Plan, Run};

/// The error is a message for the user.
pub(crate) fn prepare(plan: &Plan) -> Result<Run, String> {
    let seed = plan.seed.unwrap_or(0);
    let mut run = plan.run_of(seed);
    if plan.seed.is_none() {
        run.lateness = Lateness::None;
        // These run the program more than once, and need it to do the same each time.
        run.is_seeded = plan.shrink || plan.against.is_some();
    }
    match &plan.against {
        Some(file) => against(run, &mut subject(plan, file), plan.shrink),
        None if plan.shrink => {
            let shrunk = shrink(run, plan, &Default::default()).or(Err("shrinking gave up: one run outlasted --timeout, which is 10 seconds for it by default"))?;
            let shrunk = shrunk.map(|shrunk| shrunk.run);
            shrunk
                .ok_or_else(|| format!("seed {seed} does not fail, so there is nothing to shrink"))
        }
        None => Ok(run),
    }
}

pub(crate) fn subject(plan: &Plan, file: &str) -> Subject {
    let script = Script::new(plan.python.as_deref(), Mode::Check, file);
    Subject::new(script, plan.timeout.unwrap_or(DEFAULT_TIMEOUT))
}
