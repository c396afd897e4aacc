//! One run under the debugger: its program on a worker, and its history so far.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::source::SourceFile;
use crate::event::{Ending, Event, FileId, LoopKind, StepNumber, Stop};
use crate::history::History;
use crate::platform::Spools;
use crate::prepare::prepare;
use crate::python::await_programs;
use crate::recording::Draft;
use crate::report::Explanation;
use crate::run::{DEFAULT_MAX_STEPS, Feed, Notice, Plan, Run, Streams};
use crate::secrets::Masker;

/// A program on a virtual clock is kept between one and two times this many steps ahead of the cursor.
const LEAD: StepNumber = 5_000;

/// How many events are taken in between two looks at the keyboard.
const SLICE: usize = 4096;

/// A run in progress is explained no more often than this, nor for much of the time.
const EXPLAIN_EVERY: Duration = Duration::from_millis(250);

pub(super) struct Session {
    pub plan: Plan,
    pub history: History,
    /// Of the history as it lately was.
    pub explanation: Explanation,
    /// When the latest step began.
    pub last_news: Instant,
    feed: Feed,
    masker: Option<Masker>,
    /// What is kept of a Python program's run, which may never repeat.
    draft: Option<Draft>,
    /// The latest from the feed, and how many of them the history has.
    events: Vec<Event>,
    read: usize,
    allowed: StepNumber,
    sources: Vec<OnceCell<SourceFile>>,
    is_recorded_to_end: bool,
    is_explained: bool,
    next_explanation: Instant,
}

impl Session {
    /// `run` is the plan's, if it has been made already.
    pub fn start(
        plan: Plan,
        run: Option<Run>,
        spools: Option<Arc<Spools>>,
        notice: Notice,
    ) -> Self {
        let planned = plan.clone();
        let prepare = move || {
            // The run before may hold a port or a lock until it has shut down.
            if planned.is_python() {
                await_programs();
            }
            Ok(Run { streams: Streams::Kept, ..run.map_or_else(|| prepare(&planned), Ok)? })
        };
        let (history, allowed) = (History::default(), 2 * LEAD);
        Self {
            feed: Feed::start(prepare, allowed, plan.timeout, spools, notice),
            explanation: Explanation::of(&history.summary),
            masker: plan.masker(),
            draft: plan.is_python().then(Draft::new),
            plan,
            history,
            last_news: Instant::now(),
            events: Vec::new(),
            read: 0,
            allowed,
            sources: Vec::new(),
            is_recorded_to_end: false,
            is_explained: true,
            next_explanation: Instant::now() + EXPLAIN_EVERY,
        }
    }

    /// Lets the program run a little past this step, and no further.
    pub fn want(&mut self, step: StepNumber) {
        let step =
            if self.history.has_ended() && self.plan.is_python() { StepNumber::MAX } else { step };
        let allowed = (step / LEAD).saturating_add(2).saturating_mul(LEAD);
        if std::mem::replace(&mut self.allowed, allowed) != allowed {
            self.feed.allow(allowed);
            self.last_news = Instant::now();
        }
    }

    /// Whether the program has steps to take, and leave to take them.
    pub fn is_running(&self) -> bool {
        let is_asyncio = |it: &crate::diagnosis::LoopSummary| it.kind == LoopKind::Asyncio;
        let is_live =
            self.plan.is_python() && self.history.summary.loops.last().is_some_and(is_asyncio);
        !self.history.has_ended() && (self.history.last() < self.allowed || is_live)
    }

    /// Interrupts the program, if it has not ended.
    pub fn stop(&mut self) {
        self.feed.stop(Stop::Interrupted);
    }

    /// Interrupts the program, and gives the recording of its run so far, if one is to be kept.
    pub fn leave(&mut self) -> Option<Draft> {
        self.stop();
        let mut draft = self.draft.take().filter(|_| self.history.last() > 0)?;
        if !self.is_recorded_to_end {
            let ending = self.history.summary.ending.clone();
            draft
                .add(&Event::Ended(Box::new(ending.unwrap_or(Ending::Stopped(Stop::Interrupted)))));
        }
        Some(draft)
    }

    /// Adds events to the history. Once it has ended, the program's are only taken off its hands.
    fn record(&mut self, count: usize) {
        let (summary, events) = (&self.history.summary, &mut self.events[self.read..][..count]);
        if self.history.has_ended() && !summary.is_closed() {
            return;
        }
        if let Some(masker) = &mut self.masker {
            events.iter_mut().for_each(|event| masker.mask(event));
        }
        if let Some(draft) = &mut self.draft {
            events.iter().for_each(|event| draft.add(event));
        }
        self.is_recorded_to_end |= matches!(events.last(), Some(Event::Ended(_)));
        self.history.extend(events);
        let is_unlimited = self.plan.is_python() && self.plan.max_steps.is_none();
        if is_unlimited && self.history.last() > DEFAULT_MAX_STEPS {
            self.history.summary.ending.get_or_insert(Ending::Stopped(Stop::HistoryFull));
        }
    }

    /// Does a slice of work, and says whether there was any.
    pub fn work(&mut self) -> bool {
        if self.read == self.events.len() && !self.feed.has_ended() {
            Event::clear(&mut self.events);
            self.feed.take(&mut self.events);
            self.read = 0;
        }
        let (count, steps) = (SLICE.min(self.events.len() - self.read), self.history.summary.steps);
        self.record(count);
        self.read += count;
        if count > 0 {
            self.sources.resize_with(self.history.summary.files.len(), OnceCell::new);
            self.is_explained = false;
        }
        if steps != self.history.summary.steps {
            self.last_news = Instant::now();
        }
        let rests = self.history.has_ended() || (count == 0 && !self.is_running());
        let explains = !self.is_explained && (rests || Instant::now() > self.next_explanation);
        if explains {
            let started = Instant::now();
            self.explanation = Explanation::of(&self.history.summary);
            self.next_explanation = Instant::now() + EXPLAIN_EVERY.max(started.elapsed() * 20);
            self.is_explained = true;
        }
        count > 0 || explains
    }

    pub fn source(&self, file: FileId) -> Option<&SourceFile> {
        let (index, files) = (file.0 as usize, &self.history.summary.files);
        Some(self.sources.get(index)?.get_or_init(|| SourceFile::new(&files[index])))
    }
}
