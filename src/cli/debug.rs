//! `loopdbg TARGET`: the debugger.

use std::io::{IsTerminal, Write};
use std::sync::mpsc;
use std::time::Duration;

use color_eyre::eyre::{Result, bail, ensure, eyre};

use super::args::DebugArgs;
use super::reopening::Reopening;
use super::{Context, Status, target};
use crate::at::At;
use crate::platform::{self, Spools};
use crate::run::{Plan, Run, Streams};
use crate::text::{grouped, harmless, quote};
use crate::{history, python, tui};

const SLOW_SHUTDOWN: Duration = Duration::from_millis(500);

impl Context {
    pub(super) fn debug(&self, mut args: DebugArgs) -> Result<Status> {
        if args.target.target.is_none() && args.target.tasks.is_some() {
            args.target.target = Some("swarm".into());
        }
        let must_pick =
            args.target.target.is_none() && args.target.module.is_none() && self.programs.len() > 1;
        let mut plan = if must_pick { None } else { Some(self.plan(&args.target, &args.seed)?) };
        ensure!(
            args.target.max_steps.is_none_or(|steps| steps <= history::MAX_STEPS),
            "the debugger keeps at most {} steps; `run` has no such limit",
            grouped(history::MAX_STEPS)
        );
        if !self.console.out.is_terminal() {
            let without = plan.map(|plan| plan.command_for(Some("run"), []));
            let without = without.unwrap_or_else(|| format!("{} run TARGET", quote(&self.binary)));
            bail!("the debugger needs a terminal; without one, use `{without}`");
        }
        let mut screen = tui::Screen::open(
            self.console.out.try_clone()?,
            plan.as_ref().is_some_and(Plan::is_python),
        )?;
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
        let left =
            screen.debug(tui::Opening { plan, run, at, breakpoints: args.breakpoints, spools });
        drop(screen);
        self.await_shutdown();
        if let Some(signal) = platform::ending_signal() {
            platform::die_of(signal);
        }
        let tui::Leaving { plan, at, draft } = left?.map_err(|why| eyre!("{}", harmless(&why)))?;
        let way_back = match draft {
            Some(draft) => Reopening::kept(&plan, draft, at),
            None => Reopening::repeat(&plan, at),
        };
        writeln!(&self.console.err, "{}", way_back.under("To come back here"))?;
        Ok(Status::Fine)
    }

    fn await_shutdown(&self) {
        let (has_ended, ending) = mpsc::channel();
        std::thread::spawn(move || {
            python::end_programs();
            has_ended.send(())
        });
        if ending.recv_timeout(SLOW_SHUTDOWN).is_err() {
            // After a hang-up there is nobody to tell.
            let _ = writeln!(&self.console.err, "The program is shutting down. Ctrl-C kills it.");
            let _ = ending.recv();
        }
    }
}
