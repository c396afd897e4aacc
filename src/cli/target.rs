//! From what the user typed to a plan, refusing every flag that cannot apply.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail, ensure, eyre};

use super::Context;
use super::args::{SeedArgs, TargetArgs};
use crate::check::drill;
use crate::python::{Mode, Script};
use crate::recording::{MAGIC, Recording};
use crate::run::{Code, Kind, Plan, Program, Run};
use crate::text::harmless;

impl Context {
    pub fn plan(&self, target: &TargetArgs, seed: &SeedArgs) -> Result<Plan> {
        let base = self.base(target)?;
        let plan = Plan {
            tasks: target.tasks,
            seed: seed.seed,
            shuffle: target.shuffle,
            shrink: seed.shrink,
            max_steps: target.max_steps,
            timeout: target.timeout,
            grace: target.grace.unwrap_or(base.grace),
            python: target.python.clone(),
            clock: target.clock.clone(),
            against: seed.against.clone(),
            args: target.args.clone(),
            ..base
        };
        let name = harmless(&plan.name);
        ensure!(
            !plan.is_recording() || !(plan.shuffle || plan.shrink || plan.seed.is_some()),
            "--seed, --shuffle and --shrink cannot apply to a recording, which is one run for good"
        );
        ensure!(
            plan.tasks.is_none() || plan.is_swarm(),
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
        ensure!(
            plan.args.is_empty() || plan.is_python(),
            "arguments after -- cannot apply to {name}, which is no Python program"
        );
        ensure!(
            plan.python.is_none() || plan.is_python() || plan.against.is_some(),
            "--python cannot apply to {name}, which needs no Python"
        );
        ensure!(
            plan.clock.is_none() || plan.is_python(),
            "--clock cannot apply to {name}, which is no asyncio program"
        );
        if let Some(file) = &plan.against {
            ensure!(
                !plan.shuffle,
                "--shuffle cannot apply with --against: the rules never shuffle"
            );
            readable(file)?;
        }
        Ok(plan)
    }

    /// The target's plan, with no flags.
    fn base(&self, args: &TargetArgs) -> Result<Plan> {
        let plan = |name: &str, words: &[&str], kind| Plan {
            name: name.into(),
            ..Plan::new(
                self.binary.clone(),
                words.iter().map(|word| (*word).into()).collect(),
                kind,
            )
        };
        let python = |mode, name| {
            Kind::Fixed(Code::Python(Arc::new(Script {
                args: args.args.clone(),
                clock: args.clock.clone().unwrap_or_else(|| "auto".into()),
                ..Script::new(args.python.as_deref(), mode, name)
            })))
        };
        let is_program = |name| self.programs.iter().any(|program| program.name == name);
        match (args.module.as_deref(), args.target.as_deref()) {
            (Some(module), _) => Ok(plan(module, &["-m", module], python(Mode::Module, module))),
            (_, Some(path)) if !is_program(path) && is_recording(path) => {
                let open =
                    || Recording::new(std::fs::read(path).map_err(|error| error.to_string())?);
                let recording =
                    open().map_err(|why| eyre!("cannot open {}: {why}", harmless(path)))?;
                Ok(plan(
                    super::file_name(path),
                    &[path],
                    Kind::Fixed(Code::Recording(Arc::new(recording))),
                ))
            }
            (_, Some("drill")) if !is_program("drill") => {
                Ok(plan("drill", &["drill"], Kind::Swarm(drill)))
            }
            (_, Some(path))
                if !is_program(path)
                    && (path.ends_with(".py")
                        || path.contains('/')
                        || Path::new(path).is_file()) =>
            {
                readable(path)?;
                Ok(plan(super::file_name(path), &[path], python(Mode::File, path)))
            }
            (_, name) => {
                let Program { name, kind, .. } = self.program(name)?;
                Ok(plan(name, &[&**name][..usize::from(self.programs.len() > 1)], kind.clone()))
            }
        }
    }

    pub fn program(&self, name: Option<&str>) -> Result<&Program> {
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

/// By its name, or else by how it starts, so that a renamed one is never run as Python.
fn is_recording(path: &str) -> bool {
    let mut start = [0; MAGIC.len()];
    let is_file = Path::new(path).is_file();
    path.ends_with(".loopdbg")
        || (is_file
            && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == *MAGIC)
}

pub(super) fn readable(path: &str) -> Result<()> {
    std::fs::read(path).map(drop).wrap_err_with(|| format!("cannot read {}", harmless(path)))
}

pub(super) fn prepare(plan: &Plan) -> Result<Run> {
    crate::prepare::prepare(plan).map_err(|why| eyre!("{}", harmless(&why)))
}
