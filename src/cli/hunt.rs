//! `loopdbg hunt`. Failures are printed as they come, so none is kept but the first.

use std::io::{BufWriter, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use color_eyre::eyre::{Result, ensure};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde::Serialize;

use super::args::{HuntArgs, SaveArgs, SeedArgs};
use super::files::Files;
use super::reopening::Reopening;
use super::{Context, Status};
use crate::event::{Event, Verdict};
use crate::hunt::{DEFAULT_TIMEOUT, Failure, Hunt, Progress};
use crate::platform::{Spools, adopt_orphans, interrupt_flag, mute_program, pass_on_suspension};
use crate::recording::Draft;
use crate::run::{Clock, Feed, Plan, Run, Streams};
use crate::text::{count, grouped, harmless};

/// A seed on the real clock is run this many times at most, to save a run in which it fails.
const SAVING_TRIES: usize = 5;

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
        if plan.is_python() {
            adopt_orphans();
            pass_on_suspension()?;
        }
        let mut clock = hunt.plan.clock;

        let mut out = BufWriter::new(&self.console.out);
        let (mut first, mut failures, mut written) = (None, 0_u64, Ok(()));
        let tried = hunt.sweep(|progress| {
            let mut tell = |progress| -> Result<()> {
                let failure = match progress {
                    Progress::Failed(failure) => failure,
                    Progress::RealClock(why) => {
                        clock = Some(Clock::Real);
                        let why = harmless(&why);
                        let line = format!(
                            "loopdbg: the hunt goes on with the real clock, because {why}."
                        );
                        return Ok(bar.suspend(|| writeln!(&self.console.err, "{line}"))?);
                    }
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
        let recording = match &first {
            Some(failure) => record(&plan, failure, files, &args.save, &interrupted)?,
            None => None,
        };
        bar.finish_and_clear();

        let cut_short = interrupted.load(Relaxed) && tried < total;
        if args.json {
            let smallest = serde_json::to_string(&smallest)?;
            let clock = serde_json::to_string(&clock.map(Clock::flag))?;
            let recording = serde_json::to_string(&recording.map(|it| it.command))?;
            write!(out, "{}", if failures == 0 { JSON_OPENING } else { "" })?;
            writeln!(
                out,
                "],\"tried\":{tried},\"interrupted\":{cut_short},\"shrunk\":{smallest},\
                 \"clock\":{clock},\"recording\":{recording}}}"
            )?;
        } else {
            let seeds = format!(
                "{} ({}..{}){}",
                count(tried, "seed"),
                args.seeds.start,
                args.seeds.start + tried,
                if clock == Some(Clock::Real) { ", on the real clock" } else { "" },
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
                    if let Some(Reopening { command, .. }) = recording {
                        writeln!(out, "Open a recording of it:\n  {command}")?;
                    }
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

/// Saves the failing run if asked, or else keeps it if its seed may not repeat it.
fn record(
    plan: &Plan,
    failure: &Failure,
    mut files: Files,
    args: &SaveArgs,
    interrupted: &AtomicBool,
) -> Result<Option<Reopening>> {
    let plan = failure.plan(plan);
    let Some(path) = &args.save else {
        return Ok((!failure.events.is_empty()).then(|| {
            let mut draft = Draft::new();
            failure.events.iter().for_each(|event| draft.add(event));
            Reopening::kept(&plan, draft, failure.fault)
        }));
    };
    if failure.events.is_empty() {
        replay(&plan, failure, interrupted, |event| files.add(event))?;
    } else {
        // Only a new run has locals, but the one that was seen is better than one that passes.
        let mut events = Vec::new();
        let fails = (0..SAVING_TRIES).take_while(|_| !interrupted.load(Relaxed)).any(|_| {
            events.clear();
            let played = replay(&plan, failure, interrupted, |event| {
                events.push(event.clone());
                Ok(())
            });
            played.is_ok()
                && matches!(events.last(), Some(Event::Ended(it)) if it.verdict() == failure.verdict)
        });
        if fails { &events } else { &failure.events }.iter().try_for_each(|it| files.add(it))?;
    }
    files.keep()?;
    Ok(Some(Reopening::recording(&plan, path, !args.no_values, failure.fault)))
}

/// Runs the seed once more, with its output and locals.
fn replay(
    plan: &Plan,
    failure: &Failure,
    interrupted: &AtomicBool,
    mut take: impl FnMut(&Event) -> Result<()>,
) -> Result<()> {
    let spools = plan.is_users_rust().then(|| Spools::divert(Streams::Kept.kept())).transpose()?;
    let run = Run { streams: Streams::Unattended, ..plan.run_of(failure.seed) };
    let (timeout, mut masker) = (plan.timeout.or(Some(DEFAULT_TIMEOUT)), plan.masker());
    let feed = Feed::start(|| Ok(run), u64::MAX, timeout, spools, Arc::new(|| ()));
    // After a Ctrl-C that cut the hunt short, what it found must still be saved whole.
    let never = AtomicBool::new(false);
    feed.read_to_end(if interrupted.load(Relaxed) { &never } else { interrupted }, |events| {
        events.iter_mut().try_for_each(|event| {
            masker.iter_mut().for_each(|masker| masker.mask(event));
            take(event)
        })
    })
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
