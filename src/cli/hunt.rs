//! `loopdbg hunt`. Failures are printed as they come, so none is kept but the first.

use std::io::{BufWriter, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use color_eyre::eyre::{Result, WrapErr, ensure};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde::Serialize;

use super::args::{HuntArgs, SeedArgs};
use super::files::Files;
use super::{Context, Status};
use crate::diagnosis::Summary;
use crate::event::Verdict;
use crate::hunt::{DEFAULT_TIMEOUT, Failure, Hunt, Progress};
use crate::platform::{Spools, interrupt_flag, mute_program};
use crate::run::{Feed, Plan, Run, Streams};
use crate::text::{count, grouped};

const JSON_OPENING: &str = "{\"failures\":[";

#[derive(Serialize)]
struct JsonFailure<'a> {
    seed: u64,
    verdict: Verdict,
    explanation: &'a str,
    reproduce: String,
}

/// The lowest failing seed, made small.
#[derive(Serialize)]
struct Smallest {
    seed: u64,
    size: String,
    explanation: String,
    reproduce: String,
    /// The command that prints it as Python.
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
}

impl Context {
    pub(super) fn hunt(&self, args: &HuntArgs) -> Result<Status> {
        let plan = self.plan(&args.target, &SeedArgs::default())?;
        ensure!(
            !plan.is_recording(),
            "`hunt` cannot apply to a recording, which is one run for good"
        );
        let files = Files::create(&plan, &args.save, None)?;
        let mut hunt = Hunt { all: args.all, ..Hunt::new(plan.clone(), args.seeds.clone()) };
        hunt.jobs = args.jobs.map_or(hunt.jobs, usize::from);
        let total = args.seeds.end - args.seeds.start;
        let bar = self.progress_bar(total)?;
        mute_program()?;
        let interrupted = interrupt_flag()?;

        let mut out = BufWriter::new(&self.console.out);
        let (mut first, mut failures, mut written) = (None, 0_u64, Ok(()));
        let tried = hunt.sweep(|progress| {
            let mut tell = |progress| -> Result<()> {
                let failure = match progress {
                    Progress::Failed(failure) => failure,
                    Progress::Tried(tried) => {
                        bar.set_position(tried);
                        if !out.buffer().is_empty() {
                            bar.suspend(|| out.flush())?;
                        }
                        return Ok(());
                    }
                };
                ensure!(!failure.is_unable, "{}", failure.explanation);
                let Failure { seed, verdict, explanation, .. } = &failure;
                let reproduce = failure.reproduce(&plan);
                if args.json {
                    write!(out, "{}", if failures == 0 { JSON_OPENING } else { "," })?;
                    serde_json::to_writer(
                        &mut out,
                        &JsonFailure { seed: *seed, verdict: *verdict, explanation, reproduce },
                    )?;
                } else if args.all {
                    writeln!(out, "seed {seed:<6} {verdict:<9} {reproduce}")?;
                }
                failures += 1;
                bar.set_message(format!("{} failing", grouped(failures)));
                first.get_or_insert(failure);
                Ok(())
            };
            if written.is_ok() {
                written = tell(progress);
            }
            if written.is_err() || interrupted.load(Relaxed) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        written?;
        bar.set_message("shrinking");
        let smallest = first.as_ref().and_then(|failure| smallest(&plan, failure, &interrupted));
        if let Some(failure) = &first {
            save(&plan, failure.seed, files)?;
        }
        bar.finish_and_clear();

        let cut_short = interrupted.load(Relaxed) && tried < total;
        if args.json {
            let smallest = serde_json::to_string(&smallest)?;
            write!(out, "{}", if failures == 0 { JSON_OPENING } else { "" })?;
            writeln!(
                out,
                "],\"tried\":{tried},\"interrupted\":{cut_short},\"shrunk\":{smallest}}}"
            )?;
        } else {
            let seeds = format!(
                "{} ({}..{})",
                count(tried, "seed"),
                args.seeds.start,
                args.seeds.start + tried
            );
            let prefix = if cut_short { "Interrupted. " } else { "" };
            match &first {
                None => {
                    writeln!(out, "{prefix}No failure in {seeds}.")?;
                    if !plan.shuffle && !plan.is_swarm() && !plan.is_python() {
                        writeln!(
                            out,
                            "Tasks ran first in, first out for every seed; --shuffle varies that."
                        )?;
                    }
                }
                Some(failure) => {
                    if args.all {
                        writeln!(out, "\n{prefix}{} in {seeds}.", count(failures, "failure"))?;
                    }
                    write_failure(&mut out, &plan, failure, smallest)?;
                }
            }
        }
        out.flush()?;
        Ok(if first.is_none() && !cut_short { Status::Fine } else { Status::Fault })
    }

    fn progress_bar(&self, total: u64) -> Result<ProgressBar> {
        // It hides itself where there is no terminal.
        let err = &self.console.err;
        let terminal = console::Term::read_write_pair(err.try_clone()?, err.try_clone()?);
        let style = ProgressStyle::with_template(
            "{wide_bar} {human_pos}/{human_len} seeds  {eta} left  {msg}",
        )?;
        Ok(ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::term(terminal, 10))
            .with_style(style))
    }
}

/// Runs the seed once more, to record it.
fn save(plan: &Plan, seed: u64, mut files: Files) -> Result<()> {
    let Some(recording) = &mut files.recording else { return Ok(()) };
    let spools = plan.is_users_rust().then(|| Spools::divert(Streams::Kept.kept())).transpose()?;
    let run = Run { streams: Streams::Kept, ..plan.run_of(seed) };
    let timeout = plan.timeout.or(Some(DEFAULT_TIMEOUT));
    let feed = Feed::start(|| Ok(run), u64::MAX, timeout, spools, Arc::new(|| ()));
    feed.read_to_end(&AtomicBool::new(false), |events| {
        recording.write(events).wrap_err("cannot save")
    })?;
    files.keep(&Summary::default())
}

fn write_failure(
    out: &mut impl Write,
    plan: &Plan,
    failure: &Failure,
    smallest: Option<Smallest>,
) -> Result<()> {
    writeln!(out, "Seed {} is the lowest that fails.\n{}\n", failure.seed, failure.explanation)?;
    if let Some(Smallest { size, explanation, .. }) = &smallest {
        writeln!(out, "Shrunk to {size}:\n{explanation}\n")?;
    }
    let action = if failure.verdict == Verdict::Diverged {
        "See it differ again"
    } else {
        "Open the full run at the fault"
    };
    writeln!(out, "{action}:\n  {}", failure.reproduce(plan))?;
    if let Some(Smallest { reproduce, source, .. }) = smallest {
        writeln!(out, "Open the shrunk run at the fault:\n  {reproduce}")?;
        source.iter().try_for_each(|source| writeln!(out, "Print it as Python:\n  {source}"))?;
    }
    Ok(())
}

fn smallest(plan: &Plan, failure: &Failure, interrupted: &AtomicBool) -> Option<Smallest> {
    let (shrunk, plan, fault) = failure.shrunk(plan, interrupted)?;
    let has_source = plan.is_swarm() && !plan.shuffle;
    Some(Smallest {
        seed: failure.seed,
        size: Some(shrunk.size()).filter(|size| !size.is_empty())?,
        explanation: shrunk.explanation.to_string(),
        reproduce: plan.command(fault),
        source: has_source.then(|| plan.command_for(Some("source"), [])),
    })
}
