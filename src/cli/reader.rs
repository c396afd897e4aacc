//! What `loopdbg run` does with a run's events.

use std::fs::File;
use std::io::{BufWriter, IsTerminal, Write};

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail};

use super::Status;
use super::args::RunArgs;
use super::files::Files;
use super::progress::Progress;
use crate::at::At;
use crate::cache::PRELOADED;
use crate::diagnosis::Summary;
use crate::event::{Ending, Event, Stop, Stream, Verdict};
use crate::platform::Console;
use crate::report::{Explanation, JsonReport, State, Traced, Tracer, Words};
use crate::run::Plan;

pub(super) const DISORDER: &str = "the run's events are out of order";

/// Passes on the program's output and the trace as they come, or keeps them for the JSON.
pub(super) struct Reader<'a> {
    pub summary: Summary,
    out: BufWriter<&'a File>,
    err: BufWriter<&'a File>,
    tracer: Option<Tracer>,
    traces: bool,
    progress: Option<Progress>,
    files: Files,
    json: Option<(Vec<u8>, Vec<Traced>)>,
}

impl<'a> Reader<'a> {
    pub fn new(console: &'a Console, args: &RunArgs, files: Files) -> Self {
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

    pub fn take(&mut self, events: &[Event]) -> Result<()> {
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

    pub fn report(mut self, plan: &Plan, at: Option<At>, found_deadlock: bool) -> Result<Status> {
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
