//! From what the user typed to a plan, refusing every flag that cannot apply.

use color_eyre::eyre::{OptionExt, Result, bail, ensure, eyre};

use super::Context;
use super::args::{SeedArgs, TargetArgs};
use crate::hunt::{Watch, shrink};
use crate::run::{Kind, Plan, Program, Run};
use crate::text::harmless;

impl Context {
    pub fn plan(&self, target: &TargetArgs, seed: &SeedArgs) -> Result<Plan> {
        let program = self.program(target.target.as_deref())?;
        let words = if self.programs.len() > 1 { vec![program.name.clone()] } else { Vec::new() };
        let base = Plan::new(self.binary.clone(), words, program.kind.clone());
        let plan = Plan {
            tasks: target.tasks,
            seed: seed.seed,
            shuffle: target.shuffle,
            shrink: seed.shrink,
            max_steps: target.max_steps,
            timeout: target.timeout,
            grace: target.grace.unwrap_or(base.grace),
            name: program.name.clone(),
            ..base
        };
        let name = harmless(&plan.name);
        let is_swarm = matches!(plan.kind, Kind::Swarm(_));
        ensure!(
            plan.tasks.is_none() || is_swarm,
            "-n is a swarm's size, and cannot apply to {name}"
        );
        ensure!(
            plan.seed.is_none() || plan.uses_seed(),
            "--seed cannot apply to {name}, which has nothing random; add --shuffle to vary its order"
        );
        ensure!(
            !plan.shrink || plan.can_shrink(),
            "--shrink cannot apply to {name} without --shuffle: there is nothing to take away"
        );
        ensure!(
            target.grace.is_none() || plan.is_users_rust(),
            "--grace cannot apply to {name}, which no other thread can wake"
        );
        Ok(plan)
    }

    fn program(&self, name: Option<&str>) -> Result<&Program> {
        let list = format!("`{} list` shows the names", harmless(&self.binary));
        let name = match (name, &self.programs[..]) {
            (Some(name), _) => name,
            (None, [only]) => return Ok(only),
            (None, _) => bail!("name a program to run; {list}"),
        };
        if let Some(program) = self.programs.iter().find(|program| program.name == name) {
            return Ok(program);
        }
        let names = self.programs.iter().map(|program| &*program.name);
        let nearness = |other: &&str| strsim::jaro_winkler(&name.to_lowercase(), other);
        let nearest = names.chain(["run", "hunt", "list", "source", "check", "completions"]);
        let nearest =
            nearest.max_by(|a, b| nearness(a).total_cmp(&nearness(b))).ok_or_eyre("no programs")?;
        bail!("nothing is called '{}'; did you mean '{nearest}'? {list}", harmless(name))
    }
}

/// The plan's run, shrunk if it asks for that.
pub(super) fn prepare(plan: &Plan) -> Result<Run> {
    let seed = plan.seed.unwrap_or(0);
    let run = plan.run_of(seed);
    if !plan.shrink {
        return Ok(run);
    }
    let shrunk = shrink(&run, &Watch::default());
    Ok(shrunk.ok_or_else(|| eyre!("seed {seed} does not fail, so there is nothing to shrink"))?.run)
}
