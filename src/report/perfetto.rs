//! A Chrome trace, written as the run goes: a track for each task, and arrows for spawns and wakes.
//!
//! Many steps share one tick, so the time axis counts steps, one to a millisecond.

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Traced, Tracer, Words};
use crate::diagnosis::{Account, Summary};
use crate::event::{Cause, Event, StepNumber, TaskId, TaskState};

const STEP: u64 = 1000;

pub(crate) const TRACE_START: &str = "{\"traceEvents\":[";

/// It folds the events itself, because it may be given them without their values.
pub(crate) struct Perfetto<W> {
    run: Summary,
    tracer: Tracer,
    tracks: Tracks<W>,
}

struct Tracks<W> {
    out: W,
    /// By loop and task.
    tracks: FxHashMap<(usize, TaskId), Track>,
    entries: u64,
}

#[derive(Default)]
struct Track {
    last_step: StepNumber,
    /// Its state between steps, and the time at which that began.
    state: Option<(TaskState, u64)>,
    /// The arrow that its next step ends.
    arrow: Option<(u64, &'static str)>,
}

/// An entry of the trace, by the format's own names.
#[derive(Serialize)]
#[serde(tag = "ph")]
enum Entry<'a> {
    #[serde(rename = "X")]
    Step { cat: &'a str, name: &'a str, ts: u64, dur: u64, args: Facts<'a> },
    #[serde(rename = "X")]
    State { cat: &'a str, name: TaskState, ts: u64, dur: u64 },
    #[serde(rename = "s")]
    ArrowStart { cat: &'a str, name: &'a str, ts: u64, id: u64 },
    #[serde(rename = "f")]
    ArrowEnd { cat: &'a str, name: &'a str, ts: u64, id: u64, bp: &'a str },
    #[serde(rename = "M")]
    Title { name: &'a str, args: Title },
}

#[derive(Serialize)]
struct Facts<'a> {
    step: StepNumber,
    time: &'a str,
    place: &'a str,
}

#[derive(Serialize)]
struct Title {
    name: String,
}

#[derive(Serialize)]
struct OnTrack<'a> {
    #[serde(flatten)]
    entry: Entry<'a>,
    pid: usize,
    tid: u64,
}

impl<W: Write> Perfetto<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        out.write_all(TRACE_START.as_bytes())?;
        let tracks = Tracks { out, tracks: FxHashMap::default(), entries: 0 };
        Ok(Self { run: Summary::default(), tracer: Tracer::default(), tracks })
    }

    pub fn follow(&mut self, event: &Event) -> io::Result<()> {
        if self.run.is_closed() || self.run.apply(event).is_none() {
            return Ok(());
        }
        let step = self.tracer.follow(event, &self.run);
        self.tracks.follow(event, &self.run, step.as_ref())
    }

    pub fn finish(self) -> io::Result<W> {
        self.tracks.finish(&self.run)
    }
}

impl<W: Write> Tracks<W> {
    /// Call it after the summary has taken the event in, with the step that the event ends, if any.
    fn follow(
        &mut self,
        event: &Event,
        run: &Summary,
        step: Option<&(Traced, Account)>,
    ) -> io::Result<()> {
        let (index, after) = (run.current, (run.steps + 1) * STEP);
        match *event {
            Event::Step { task, .. } => {
                self.enter((index, task), None, run.steps * STEP)?;
                let track = self.tracks.entry((index, task)).or_default();
                track.last_step = run.steps;
                if let Some((id, name)) = track.arrow.take() {
                    let ts = run.steps * STEP + 1;
                    self.write(
                        (index, task),
                        Entry::ArrowEnd { cat: name, name, ts, id, bp: "e" },
                    )?;
                }
            }
            Event::Ready { task, cause } => {
                self.enter((index, task), Some(TaskState::Ready), after)?;
                let waker = match cause {
                    Cause::By(waker) => Some(waker),
                    Cause::Born | Cause::Joined | Cause::Woken => run.loops[index].in_step(),
                    _ => None,
                };
                if let Some((waker, from)) = waker
                    .and_then(|waker| Some((waker, self.tracks.get(&(index, waker))?.last_step)))
                {
                    let (id, name) =
                        (self.entries, if cause == Cause::Born { "spawn" } else { "wake" });
                    self.tracks.entry((index, task)).or_default().arrow = Some((id, name));
                    let ts = from * STEP + STEP / 2;
                    self.write((index, waker), Entry::ArrowStart { cat: name, name, ts, id })?;
                }
            }
            _ => {}
        }
        let Some((traced, account)) = step else { return Ok(()) };
        let (words, task, start) =
            (Words::new(run, &run.loops[index]), traced.task, traced.step * STEP);
        let (time, at) = (words.time(traced.now), words.at(account.place));
        let args = Facts { step: traced.step, time: &time, place: at.trim_start_matches(" at ") };
        let name = &words.headline(task, traced.now, account);
        self.write(
            (index, task),
            Entry::Step { cat: "step", name, ts: start, dur: after - start, args },
        )?;
        match words.state.tasks[task.index()].state() {
            state @ (TaskState::Sleeping | TaskState::Waiting) => {
                self.enter((index, task), Some(state), after)
            }
            _ => Ok(()),
        }
    }

    fn finish(mut self, run: &Summary) -> io::Result<W> {
        for (index, state) in run.loops.iter().enumerate() {
            let args = Title { name: format!("loop {}", index + 1) };
            self.write((index, TaskId(0)), Entry::Title { name: "process_name", args })?;
            for (task, _) in state.numbered() {
                self.enter((index, task), None, (run.steps + 2) * STEP)?;
                let args = Title { name: Words::new(run, state).task(task) };
                self.write((index, task), Entry::Title { name: "thread_name", args })?;
            }
        }
        writeln!(self.out, "\n]}}")?;
        self.out.flush()?;
        Ok(self.out)
    }

    /// Ends the track's state, and begins another.
    fn enter(
        &mut self,
        track: (usize, TaskId),
        state: Option<TaskState>,
        at: u64,
    ) -> io::Result<()> {
        match std::mem::replace(
            &mut self.tracks.entry(track).or_default().state,
            state.map(|state| (state, at)),
        ) {
            Some((old, since)) if since < at => self
                .write(track, Entry::State { cat: "state", name: old, ts: since, dur: at - since }),
            _ => Ok(()),
        }
    }

    fn write(&mut self, (index, task): (usize, TaskId), entry: Entry) -> io::Result<()> {
        // Perfetto keeps 0 for the idle process, and takes a thread with its process's number for the main one.
        let entry = OnTrack { entry, pid: index + 1_000_000_001, tid: u64::from(task) + 1 };
        self.out.write_all(if self.entries == 0 { b"\n" } else { b",\n" })?;
        self.entries += 1;
        Ok(serde_json::to_writer(&mut self.out, &entry)?)
    }
}
