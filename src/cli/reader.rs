//! What `loopdbg run` does with a run's events.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};

use color_eyre::eyre::{OptionExt, Result, bail};

use super::Status;
use super::args::RunArgs;
use super::files::Files;
use super::progress::Progress;
use super::reopening::Reopening;
use crate::at::At;
use crate::cache::PRELOADED;
use crate::diagnosis::Summary;
use crate::event::{Ending, Event, Stop, Stream, Verdict};
use crate::platform::Console;
use crate::recording::Draft;
use crate::report::{Explanation, JsonReport, State, Traced, Tracer, Words};
use crate::run::Plan;
use crate::secrets::Masker;

pub(super) const DISORDER: &str = "the run's events are out of order";

/// Passes on the program's output and the trace as they come, or keeps them for the JSON.
pub(super) struct Reader<'a> {
    pub summary: Summary,
    plan: &'a Plan,
    args: &'a RunArgs,
    out: BufWriter<&'a File>,
    err: BufWriter<&'a File>,
    masker: Option<Masker>,
    tracer: Option<Tracer>,
    progress: Progress,
    files: Files,
    /// What is kept of a Python program's run that is not saved.
    draft: Option<Draft>,
    json: Option<(Vec<u8>, Vec<Traced>)>,
}

impl<'a> Reader<'a> {
    pub fn new(console: &'a Console, plan: &'a Plan, args: &'a RunArgs, files: Files) -> Self {
        Self {
            summary: Summary::default(),
            plan,
            args,
            out: BufWriter::new(&console.out),
            err: BufWriter::new(&console.err),
            masker: plan.masker(),
            tracer: args.trace.then(Tracer::default),
            progress: Progress::new(console.err.is_terminal()),
            draft: (plan.is_python() && !files.records()).then(Draft::new),
            files,
            json: args.json.then(Default::default),
        }
    }

    pub fn take(&mut self, events: &mut [Event]) -> Result<()> {
        let is_last = matches!(events.last(), Some(Event::Ended(_)));
        for events in events.chunks_mut(PRELOADED) {
            self.summary.preload(events);
            events.iter_mut().try_for_each(|event| self.follow(event))?;
        }
        self.files.flush_if_due()?;
        if !is_last && !self.plan.is_recording() {
            for line in self.progress.lines(&self.summary) {
                self.write(Stream::Stderr, (line + "\n").as_bytes())?;
            }
        }
        self.flush()
    }

    #[inline]
    fn follow(&mut self, event: &mut Event) -> Result<()> {
        // The program's own output is passed on as it is, and masked only in files.
        if let Event::Output { stream, bytes } = event {
            self.write(*stream, bytes)?;
        }
        if let Some(masker) = &mut self.masker {
            masker.mask(event);
        }
        if self.plan.is_python() {
            self.summary.apply_or_lose_track(event);
        } else {
            self.summary.apply(event).ok_or_eyre(DISORDER)?;
        }
        self.files.add(event)?;
        if let Some(draft) = &mut self.draft {
            draft.add(event);
        }
        let Some(tracer) = self.tracer.as_mut().filter(|_| !self.summary.is_closed()) else {
            return Ok(());
        };
        match (tracer.follow(event, &self.summary), &mut self.json) {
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

    fn flush(&mut self) -> Result<()> {
        let flushed = self.out.flush().and_then(|()| self.err.flush());
        Ok(self.unless_hung_up(flushed)?)
    }

    /// After a hang-up the terminal is gone, and that must not cut the program's shutdown short.
    fn unless_hung_up(&self, written: io::Result<()>) -> io::Result<()> {
        written.or_else(|error| if self.summary.is_closed() { Ok(()) } else { Err(error) })
    }

    /// The two streams often share a terminal, so one is flushed before the other is written.
    fn write(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        let written = match (stream, &mut self.json) {
            (Stream::Stdout, Some((output, _))) => output.write_all(bytes),
            (Stream::Stdout, None) => self.err.flush().and_then(|()| self.out.write_all(bytes)),
            (Stream::Stderr, _) => self.out.flush().and_then(|()| self.err.write_all(bytes)),
        };
        self.unless_hung_up(written)
    }

    pub fn report(mut self, found_deadlock: bool) -> Result<Status> {
        let (summary, plan, at) = (&self.summary, self.plan, self.args.at);
        let ending = summary.ending.as_ref().ok_or_eyre(DISORDER)?;
        match ending {
            Ending::Unable(why) => bail!("{}", crate::text::harmless(why)),
            Ending::Stopped(Stop::PipeClosed) => return Ok(Status::Fine),
            _ => {}
        }
        self.files.keep()?;
        let explanation = Explanation::of(summary);
        let (fault, save) = (explanation.fault.unwrap_or(At::Step(0)), &self.args.save);
        let reopening = match (&save.save, self.draft.filter(|_| explanation.fault.is_some())) {
            (Some(path), _) => Reopening::recording(plan, path, !save.no_values, fault),
            (None, Some(draft)) => Reopening::kept(plan, draft, fault),
            (None, None) => Reopening::repeat(plan, fault),
        };
        let commands =
            explanation.fault.map(|_| reopening.under("Open the debugger there").to_string());
        let words =
            summary.reported().filter(|_| at.is_some()).map(|state| Words::new(summary, state));
        let reached = match at {
            None => false,
            Some(At::Step(step)) => summary.steps == step,
            Some(At::End) => ending.verdict() != Verdict::Stopped || summary.is_at_rest(),
            Some(At::Deadlock) => found_deadlock,
        };
        if let Some((output, mut trace)) = self.json {
            let mut report =
                JsonReport::new(summary, ending.verdict(), &explanation, &reopening.command);
            report.explanation.extend(commands.map(|commands| format!("\n{commands}")));
            report.rerun = reopening.rerun.as_deref();
            report.output = String::from_utf8_lossy(&output);
            report.state = words.map(State::of);
            report.trace = self.tracer.map(|tracer| {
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
            let lines = explanation.lines.iter().map(ToString::to_string);
            for line in lines.filter(|line| !self.progress.reported.contains(line)).chain(commands)
            {
                writeln!(self.err, "{line}")?;
            }
            self.err.flush()?;
        }
        // A program that takes a signal as its cue to end has succeeded, as it would without us.
        let has_bowed_out =
            *ending == Ending::Stopped(Stop::Interrupted) && summary.exit_code == Some(0);
        let status = if reached || has_bowed_out || ending.verdict() == Verdict::Finished {
            Status::Fine
        } else {
            Status::Fault
        };
        // The process is about to end, and freeing a million tasks would only delay that.
        std::mem::forget(self.summary);
        Ok(status)
    }
}
