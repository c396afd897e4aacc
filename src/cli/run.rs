//! `loopdbg run`: to the end without a screen. It keeps a summary and no history.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread;

use color_eyre::eyre::{OptionExt, Result};

use super::args::RunArgs;
use super::files::Files;
use super::reader::{DISORDER, Reader};
use super::{Context, Status, target};
use crate::at::At;
use crate::diagnosis::Summary;
use crate::event::{Ending, Event, StepNumber, Stop};
use crate::platform::{Spools, interrupt_flag, leave_signals_to_other_threads};
use crate::recording::Codec;
use crate::report::Explanation;
use crate::run::{Feed, Run, Streams};

impl Context {
    pub(super) fn run(&self, args: &RunArgs) -> Result<Status> {
        let plan = self.plan(&args.target, &args.seed)?;
        let finds_deadlock = args.at == Some(At::Deadlock);
        // Output from a try of the shrinker, or from past the deadlock, must not get out.
        let keeps = args.json || finds_deadlock || (plan.is_users_rust() && plan.shrink);
        let files = Files::create(&plan, &args.save, args.perfetto.as_deref())?;
        let streams = match keeps {
            _ if files.records() => Streams::Recorded,
            true => Streams::StdoutKept,
            false => Streams::Inherited,
        };
        let spools = (streams != Streams::Inherited && plan.is_users_rust())
            .then(|| Spools::divert(streams.kept()))
            .transpose()?;
        let mut run = Run { streams, ..target::prepare(&plan)? };
        if let Some(At::Step(step)) = args.at
            && (step <= run.limit.0 || (run.is_default_limit && plan.is_python()))
        {
            run = run.limited_to(step, Stop::At);
        }
        // A Python program is passed our signals, by the thread that plays it.
        let interrupted = if plan.is_python() { Arc::default() } else { interrupt_flag()? };
        let reader = thread::current();
        let feed = Feed::start(
            || Ok(run),
            StepNumber::MAX,
            plan.timeout,
            spools,
            Arc::new(move || reader.unpark()),
        );
        let _signals = plan.is_python().then(leave_signals_to_other_threads);
        let mut reader = Reader::new(&self.console, &plan, args, files);
        let found_deadlock = if finds_deadlock {
            read_to_deadlock(feed, &interrupted, &mut reader)?
        } else {
            feed.read_to_end(&interrupted, |events| reader.take(events))?;
            false
        };
        reader.report(found_deadlock)
    }
}

/// Only the end of a run tells where its deadlock is, so the events are kept and read again.
fn read_to_deadlock(feed: Feed, interrupted: &AtomicBool, reader: &mut Reader) -> Result<bool> {
    let (mut whole, mut log, mut codec) = (Summary::default(), Vec::new(), Codec::default());
    feed.read_to_end(interrupted, |events| {
        for event in events {
            // The log keeps the event as it came, for the reader to judge.
            codec.encode(event, &mut log);
            whole.apply_or_lose_track(event);
        }
        Ok::<_, color_eyre::Report>(())
    })?;
    let deadlock = Explanation::of(&whole).deadlock_step(&whole);
    let last = deadlock.filter(|step| *step < whole.steps).unwrap_or(StepNumber::MAX);
    let (mut rest, mut codec, mut next) = (&log[..], Codec::default(), Vec::new());
    while !matches!(next.last(), Some(Event::Ended(_))) {
        next.clear();
        if reader.summary.stamp() > last {
            next.push(Event::Ended(Box::new(Ending::Stopped(Stop::At))));
        } else {
            codec.decode(&mut rest, &mut next).ok_or_eyre(DISORDER)?;
        }
        reader.take(&mut next)?;
    }
    Ok(deadlock.is_some())
}
