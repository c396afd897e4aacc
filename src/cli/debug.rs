//! `loopdbg TARGET`: the debugger.

use std::io::{IsTerminal, Write};

use color_eyre::eyre::{Result, bail, ensure, eyre};

use super::args::DebugArgs;
use super::{Context, Status, target};
use crate::at::At;
use crate::platform::Spools;
use crate::run::{Run, Streams};
use crate::text::{grouped, harmless, quote};
use crate::{history, tui};

impl Context {
    pub(super) fn debug(&self, mut args: DebugArgs) -> Result<Status> {
        if args.target.target.is_none() && args.target.tasks.is_some() {
            args.target.target = Some("swarm".into());
        }
        let must_pick =
            args.target.target.is_none() && args.target.module.is_none() && self.programs.len() > 1;
        let mut plan = if must_pick { None } else { Some(self.plan(&args.target, &args.seed)?) };
        ensure!(
            args.target.max_steps <= history::MAX_STEPS,
            "the debugger keeps at most {} steps; `run` has no such limit",
            grouped(history::MAX_STEPS)
        );
        if !self.console.out.is_terminal() {
            let without = plan.map(|plan| plan.command_for(Some("run"), []));
            let without = without.unwrap_or_else(|| format!("{} run TARGET", quote(&self.binary)));
            bail!("the debugger needs a terminal; without one, use `{without}`");
        }
        let mut screen = tui::Screen::open(self.console.out.try_clone()?)?;
        if must_pick {
            let Some(picked) = screen.pick(&self.programs)? else { return Ok(Status::Fine) };
            args.target.target = Some(picked.name.clone());
        }
        let plan = plan.take().map_or_else(|| self.plan(&args.target, &args.seed), Ok)?;
        let spools =
            plan.is_users_rust().then(|| Spools::divert(Streams::Kept.kept())).transpose()?;
        let shrunk = (plan.shrink || plan.against.is_some()).then(|| {
            screen.while_showing(if plan.shrink { "Shrinking…" } else { "Comparing…" }, {
                let plan = plan.clone();
                move || target::prepare(&plan)
            })
        });
        let run: Option<Run> = match shrunk.transpose()? {
            Some(None) => return Ok(Status::Fine),
            shrunk => shrunk.flatten().transpose()?,
        };
        let difference = run.as_ref().and_then(|run| run.difference.as_ref());
        let at = args.at.unwrap_or(At::Step(difference.map_or(0, |it| it.step)));
        let way_back =
            screen.debug(tui::Opening { plan, run, at, breakpoints: args.breakpoints, spools })?;
        drop(screen);
        let way_back = way_back.map_err(|why| eyre!("{}", harmless(&why)))?;
        writeln!(&self.console.err, "To come back here:\n  {way_back}")?;
        Ok(Status::Fine)
    }
}
