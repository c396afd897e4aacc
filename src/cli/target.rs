//! From what the user typed to a plan, refusing every flag that cannot apply.

use std::path::Path;
use std::sync::Arc;

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail, ensure, eyre};

use super::Context;
use super::args::{SeedArgs, TargetArgs};
use crate::check::drill;
use crate::python::{Mode, Script};
use crate::recording::{self, Recording};
use crate::run::{Clock, Code, Kind, Plan, Program, Run};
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
            grace: target.grace,
            python: target.python.clone(),
            clock: match target.clock.as_deref() {
                Some("real") => Some(Clock::Real),
                Some("virtual") if target.sealed => Some(Clock::Sealed),
                Some("virtual") => Some(Clock::Virtual),
                _ => None,
            },
            shows_secrets: target.show_secrets,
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
            target.grace.is_none() || plan.is_users_rust() || plan.is_python(),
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
            target.clock.is_none() || plan.is_python(),
            "--clock cannot apply to {name}, which is no asyncio program"
        );
        ensure!(
            !target.sealed || plan.clock == Some(Clock::Sealed),
            "--sealed cannot apply without --clock virtual"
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
    pub fn base(&self, args: &TargetArgs) -> Result<Plan> {
        let plan = |name: &str, words: &[&str], kind| Plan {
            name: name.into(),
            ..Plan::new(
                self.binary.clone(),
                words.iter().map(|word| (*word).into()).collect(),
                kind,
            )
        };
        let python = |script| {
            Kind::Fixed(Code::Python(Arc::new(Script { args: args.args.clone(), ..script })))
        };
        let script = |mode, name| python(Script::new(args.python.as_deref(), mode, name));
        let recording = |path: &str| -> Result<Plan> {
            let open = || Recording::new(std::fs::read(path).map_err(|error| error.to_string())?);
            let recording = open().map_err(|why| eyre!("cannot open {}: {why}", harmless(path)))?;
            let kind = Kind::Fixed(Code::Recording(Arc::new(recording)));
            Ok(plan(super::file_name(path), &[path], kind))
        };
        let program = |Program { name, kind, .. }: &Program| {
            plan(name, &[&**name][..usize::from(self.programs.len() > 1)], kind.clone())
        };
        if let Some(module) = &args.module {
            return Ok(plan(module, &["-m", module], script(Mode::Module, module)));
        }
        let is_program = |name: &&str| self.programs.iter().any(|program| program.name == *name);
        let Some(name) = args.target.as_deref().filter(|name| !is_program(name)) else {
            return Ok(program(self.program(args.target.as_deref())?));
        };
        let path = Path::new(name);
        let is_path = name.ends_with(".py") || name.ends_with(".pyz") || name.contains('/');
        // By how it starts too, so that a renamed recording is never run as Python.
        if name.ends_with(".loopdbg") || recording::FORMAT.is_of(path) {
            recording(name)
        } else if name == "drill" {
            Ok(plan("drill", &["drill"], Kind::Swarm(drill)))
        } else if is_path || path.is_file() || path.join("__main__.py").is_file() {
            if !path.is_dir() {
                readable(name)?;
            }
            let shown = super::file_name(name.trim_end_matches('/'));
            Ok(plan(shown, &[name], script(Mode::File, name)))
        } else if name == "last" {
            let none =
                "no run has been kept: a Python program's is, when it has something to report";
            recording(&recording::newest().ok_or_eyre(none)?)
        } else if let Some(found) = Script::console(args.python.as_deref(), name) {
            Ok(plan(name, &[name], python(found)))
        } else if path.is_dir() {
            bail!("{} has no __main__.py", harmless(name))
        } else {
            Ok(program(self.program(Some(name))?))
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
        let nearest =
            names.chain(["run", "hunt", "list", "source", "check", "completions", "last"]);
        let nearest =
            nearest.max_by(|a, b| nearness(a).total_cmp(&nearness(b))).ok_or_eyre("no programs")?;
        let name = harmless(name);
        if strsim::jaro_winkler(&name.to_lowercase(), nearest) < 0.7 {
            bail!(
                "nothing is called '{name}': no file, no console script of the Python environment, and no built-in program; {list}"
            );
        }
        bail!("nothing is called '{name}'; did you mean '{nearest}'? {list}")
    }
}

pub(super) fn readable(path: &str) -> Result<()> {
    std::fs::read(path).map(drop).wrap_err_with(|| format!("cannot read {}", harmless(path)))
}

pub(super) fn prepare(plan: &Plan) -> Result<Run> {
    crate::prepare::prepare(plan).map_err(|why| eyre!("{}", harmless(&why)))
}
