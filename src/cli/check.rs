//! `loopdbg check`.

use color_eyre::eyre::{Result, eyre};
use serde_json::json;

use super::args::CheckArgs;
use super::target::readable;
use super::{Context, Status};
use crate::at::At;
use crate::check::{Finding, check, drill};
use crate::event::Verdict;
use crate::prepare::subject;
use crate::run::{Kind, Plan};
use crate::swarm::Listing;
use crate::text::{count, harmless};

impl Context {
    pub(super) fn check(&self, args: &CheckArgs) -> Result<Status> {
        readable(&args.file)?;
        let base = Plan {
            against: Some(args.file.clone()),
            python: args.python.clone(),
            timeout: args.timeout,
            ..Plan::new(self.binary.clone(), Vec::new(), Kind::Swarm(drill))
        };
        let checked = check(&base, &mut subject(&base, &args.file))
            .map_err(|why| eyre!("{}", harmless(&why)))?;
        let Some(Finding { plan, program, difference }) = checked.finding else {
            let programs = count(checked.programs, "program");
            return self.print(std::iter::once(match args.json {
                true => {
                    json!({"verdict": Verdict::Finished, "programs": checked.programs}).to_string()
                }
                false => {
                    format!("{} follows all twelve rules on {programs}.", harmless(&args.file))
                }
            }));
        };
        let tasks = count(program.tasks(), "task");
        let program: String = Listing::new(program).lines(1).map(|line| line + "\n").collect();
        let (explanation, reproduce) =
            (harmless(&difference.text), plan.command(At::Step(difference.step)));
        self.print(std::iter::once(match args.json {
            true => json!({
                "verdict": Verdict::Diverged,
                "programs": checked.programs,
                "rule": difference.rule,
                "explanation": explanation,
                "program": program,
                "reproduce": reproduce,
            })
            .to_string(),
            false => format!("{explanation}\n\nThe smallest program found has {tasks}:\n\n{program}\nOpen the debugger there:\n  {reproduce}"),
        }))?;
        Ok(Status::Fault)
    }
}
