//! `loopdbg run`: to the end without a screen. It keeps a summary and no history.

use std::fs::File;
use std::io::{BufWriter, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail};

use super::args::RunArgs;
use super::files::Files;
use super::progress::Progress;
use super::{Context, Status, target};
use crate::at::At;
use crate::cache::PRELOADED;
use crate::diagnosis::Summary;
use crate::event::{Ending, Event, StepNumber, Stop, Stream, Verdict};
use crate::platform::{Console, Spools, interrupt_flag};
use crate::recording::Codec;
use crate::report::{Explanation, JsonReport, State, Traced, Tracer, Words};
use crate::run::{Feed, Plan, Run, Streams};

/// How often a quiet run is looked at, for an interrupt or the timeout.
const LOOK: Duration = Duration::from_millis(20);

/// Reading tiny batches would spend the program's time on waking this thread.
const SMALL_BATCH: usize = 2048;
const BATCH_TIME: Duration = Duration::from_micros(100);

const DISORDER: &str = "the run's events are out of order";

impl Context {
    pub(super) fn run(&self, args: &RunArgs) -> Result<Status> {
        let plan = self.plan(&args.target, &args.seed)?;
        let finds_deadlock = args.at == Some(At::Deadlock);
        // Output from a try of the shrinker, or from past the deadlock, must not get out.
        let keeps = args.json || finds_deadlock || (plan.is_users_rust() && plan.shrink);
        let files = Files::create(&plan, &args.save, args.perfetto.as_deref())?;
        let streams = match keeps {
            _ if files.recording.is_some() => Streams::Recorded,
            true => Streams::StdoutKept,
            false => Streams::Inherited,
        };
        let spools = (streams != Streams::Inherited && plan.is_users_rust())
            .then(|| Spools::divert(streams.kept()))
            .transpose()?;
        let mut run = Run { streams, ..target::prepare(&plan)? };
        if let Some(At::Step(step)) = args.at
            && step <= run.limit.0
        {
            run.limit = (step, Stop::At);
        }
        let interrupted = interrupt_flag()?;
        let reader = thread::current();
        let feed = Feed::start(
            || Ok(run),
            StepNumber::MAX,
            plan.timeout,
            spools,
            Arc::new(move || reader.unpark()),
        );
        let mut reader = Reader::new(&self.console, args, files);
        let found_deadlock = if finds_deadlock {
            read_to_deadlock(feed, &interrupted, &mut reader)?
        } else {
            read(feed, &interrupted, |events| reader.take(events))?;
            false
        };
        reader.report(&plan, args.at, found_deadlock)
    }
}

pub(super) fn read(
    mut feed: Feed,
    interrupted: &AtomicBool,
    mut take: impl FnMut(&[Event]) -> Result<()>,
) -> Result<()> {
    let mut events = Vec::new();
    loop {
        if interrupted.load(Relaxed) {
            feed.stop(Stop::Interrupted);
        }
        events.clear();
        feed.take(&mut events);
        take(&events)?;
        match events.last() {
            Some(Event::Ended(_)) => return Ok(()),
            None => thread::park_timeout(LOOK),
            Some(_) if events.len() < SMALL_BATCH => thread::sleep(BATCH_TIME),
            Some(_) => {}
        }
    }
}

/// Only the end of a run tells where its deadlock is, so the events are kept and read again.
fn read_to_deadlock(feed: Feed, interrupted: &AtomicBool, reader: &mut Reader) -> Result<bool> {
    let (mut whole, mut log, mut codec) = (Summary::default(), Vec::new(), Codec::default());
    read(feed, interrupted, |events| {
        events.iter().try_for_each(|event| {
            whole.apply(event).ok_or_eyre(DISORDER)?;
            codec.encode(event, &mut log);
            Ok(())
        })
    })?;
    let deadlock = Explanation::of(&whole).deadlock_step(&whole);
    let last = deadlock.filter(|step| *step < whole.steps).unwrap_or(StepNumber::MAX);
    let (mut rest, mut codec, mut next) = (&log[..], Codec::default(), Vec::new());
    while reader.summary.ending.is_none() {
        next.clear();
        if reader.summary.stamp() > last {
            next.push(Event::Ended(Box::new(Ending::Stopped(Stop::At))));
        } else {
            codec.decode(&mut rest, &mut next).ok_or_eyre(DISORDER)?;
        }
        reader.take(&next)?;
    }
    Ok(deadlock.is_some())
}

/// Passes on the program's output and the trace as they come, or keeps them for the JSON.
struct Reader<'a> {
    summary: Summary,
    out: BufWriter<&'a File>,
    err: BufWriter<&'a File>,
    tracer: Option<Tracer>,
    traces: bool,
    progress: Option<Progress>,
    files: Files,
    json: Option<(Vec<u8>, Vec<Traced>)>,
}

impl<'a> Reader<'a> {
    fn new(console: &'a Console, args: &RunArgs, files: Files) -> Self {
        Self {
            summary: Summary::default(),
            out: BufWriter::new(&console.out),
            err: BufWriter::new(&console.err),
            tracer: (args.trace || files.perfetto.is_some()).then(Tracer::default),
            traces: args.trace,
            progress: console.err.is_terminal().then(Progress::new),
            files,
            json: args.json.then(Default::default),
        }
    }

    fn take(&mut self, events: &[Event]) -> Result<()> {
        if let Some(recording) = &mut self.files.recording {
            recording.write(events).wrap_err("cannot save")?;
        }
        for events in events.chunks(PRELOADED) {
            self.summary.preload(events);
            events.iter().try_for_each(|event| self.follow(event))?;
        }
        if let Some(line) = self.progress.as_mut().and_then(|progress| progress.line(&self.summary))
        {
            self.write(Stream::Stderr, line.as_bytes())?;
        }
        self.out.flush()?;
        Ok(self.err.flush()?)
    }

    #[inline]
    fn follow(&mut self, event: &Event) -> Result<()> {
        self.summary.apply(event).ok_or_eyre(DISORDER)?;
        if let Event::Output { stream, bytes } = event {
            self.write(*stream, bytes)?;
        }
        let Some(tracer) = &mut self.tracer else { return Ok(()) };
        let step = tracer.follow(event, &self.summary);
        if let Some(perfetto) = &mut self.files.perfetto {
            perfetto
                .follow(event, &self.summary, step.as_ref())
                .wrap_err("cannot write the trace")?;
        }
        match (step.filter(|_| self.traces), &mut self.json) {
            (None, _) => {}
            (Some((traced, _)), Some((_, trace))) => trace.push(traced),
            (Some((traced, account)), None) => {
                self.write(
                    Stream::Stderr,
                    (traced.line(&account, &self.summary) + "\n").as_bytes(),
                )?;
            }
        }
        Ok(())
    }

    /// The two streams often share a terminal, so one is flushed before the other is written.
    fn write(&mut self, stream: Stream, bytes: &[u8]) -> std::io::Result<()> {
        match (stream, &mut self.json) {
            (Stream::Stdout, Some((output, _))) => output.write_all(bytes),
            (Stream::Stdout, None) => self.err.flush().and_then(|()| self.out.write_all(bytes)),
            (Stream::Stderr, _) => self.out.flush().and_then(|()| self.err.write_all(bytes)),
        }
    }

    fn report(mut self, plan: &Plan, at: Option<At>, found_deadlock: bool) -> Result<Status> {
        let summary = &self.summary;
        let ending = summary.ending.as_ref().ok_or_eyre(DISORDER)?;
        match ending {
            Ending::Unable(why) => bail!("{}", crate::text::harmless(why)),
            Ending::Stopped(Stop::PipeClosed) => return Ok(Status::Fine),
            _ => {}
        }
        self.files.keep(summary)?;
        let explanation = Explanation::of(summary);
        let reproduce = plan.command(explanation.fault.unwrap_or(At::Step(0)));
        let words =
            summary.reported().filter(|_| at.is_some()).map(|state| Words::new(summary, state));
        let reached = match at {
            None => false,
            Some(At::Step(step)) => summary.steps == step,
            Some(At::End) => ending.verdict() != Verdict::Stopped || summary.is_at_rest(),
            Some(At::Deadlock) => found_deadlock,
        };
        if let Some((output, mut trace)) = self.json {
            let mut report = JsonReport::new(summary, ending.verdict(), &explanation, &reproduce);
            report.output = String::from_utf8_lossy(&output);
            report.state = words.map(State::of);
            report.trace = self.tracer.filter(|_| self.traces).map(|tracer| {
                trace.extend(tracer.unfinished());
                trace.sort_by_key(|traced| traced.step);
                trace
            });
            serde_json::to_writer(&mut self.out, &report)?;
            writeln!(self.out)?;
            self.out.flush()?;
        } else {
            match at.filter(|_| !reached) {
                Some(At::Step(step)) => writeln!(self.err, "The run has no step {step}.")?,
                Some(At::Deadlock) => writeln!(self.err, "The run has no deadlock.")?,
                _ => {}
            }
            if let Some(words) = words {
                writeln!(self.err, "{}", State::of(words).text(words))?;
            }
            writeln!(self.err, "{}", explanation.with_command(&reproduce))?;
            self.err.flush()?;
        }
        let status = if reached || ending.verdict() == Verdict::Finished {
            Status::Fine
        } else {
            Status::Fault
        };
        // The process is about to end, and freeing a million tasks would only delay that.
        std::mem::forget(self.summary);
        Ok(status)
    }
}
