//! The state of a whole run after the latest event.

use compact_str::CompactString;

use super::loops::LoopSummary;
use crate::event::{
    Difference, Ending, Event, File, Note, Place, Raised, StepNumber, Stop, TaskId,
};

const LATE_KEPT: usize = 4;
const NOTES_KEPT: usize = 32;

#[derive(Clone, Default)]
pub(crate) struct Summary {
    pub files: Vec<File>,
    pub loops: Vec<LoopSummary>,
    /// The loop that the next event is in.
    pub current: usize,
    /// Steps begun.
    pub steps: StepNumber,
    pub ending: Option<Ending>,
    pub exit_code: Option<i32>,
    pub difference: Option<Difference>,
    /// Where the program was last found when it had long been quiet.
    pub busy: Option<Busy>,
    /// What holds an asyncio clock to real speed, or nothing.
    pub clock_held_by: Box<str>,
    /// The longest that the loop's thread blocked, in milliseconds, and the step before it was noticed.
    pub longest_block: Option<(u32, StepNumber)>,
    /// The first steps that were made late, and how many there were.
    pub late: Vec<Late>,
    pub late_count: u64,
    /// Lost exceptions that were no task's: what each came from, and the step before it.
    pub strays: Vec<(CompactString, Raised, StepNumber)>,
    pub notes: Vec<Note>,
    /// The state as it has gone on since the program was interrupted. Its ending, if it has one,
    /// is how the shutdown hung.
    pub shutdown: Option<Box<Summary>>,
    /// What could still wake the sleeping loop, and the latest step when that was found.
    waker: (Box<str>, StepNumber),
    /// Whether the tasks stay as they are: the program was interrupted, or is no longer watched.
    is_closed: bool,
    next_late: Option<u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Busy {
    pub place: Place,
    pub spins: bool,
    /// The latest step at the time.
    pub step: StepNumber,
}

/// A step that a seed made late.
#[derive(Clone, Copy)]
pub(crate) struct Late {
    pub loop_index: usize,
    pub step: StepNumber,
    pub task: TaskId,
    pub place: Option<Place>,
    pub micros: u32,
}

impl Summary {
    /// Takes in the next event. It gives nothing for one that cannot follow those before it, which
    /// is how the events of a file or a child process are checked.
    #[must_use]
    #[inline(always)]
    pub fn apply(&mut self, event: &Event) -> Option<()> {
        if self.is_closed {
            return self.apply_closed(event);
        }
        let stamp = self.stamp();
        match event {
            Event::Step { task, .. } => {
                self.loops.get_mut(self.current)?.apply(event, self.steps + 1)?;
                self.steps += 1;
                if self.next_late.is_some() {
                    self.note_late(*task);
                }
                Some(())
            }
            Event::Ready { .. }
            | Event::Sent(_)
            | Event::Request { .. }
            | Event::Wait { .. }
            | Event::WaitEnded { .. }
            | Event::StepEnded { .. } => self.loops.get_mut(self.current)?.apply(event, stamp),
            _ => self.apply_rare(event, stamp),
        }
    }

    #[inline(never)]
    fn apply_rare(&mut self, event: &Event, stamp: StepNumber) -> Option<()> {
        match event {
            Event::File(file) => self.files.push((**file).clone()),
            Event::Loop { index, kind } => {
                self.current = Some(*index as usize).filter(|index| *index <= self.loops.len())?;
                if self.current == self.loops.len() {
                    self.loops.push(LoopSummary::new(*kind));
                }
            }
            Event::Output { .. } | Event::Frames(_) | Event::Mentioned(_) => {}
            Event::Busy { place, spins } => {
                self.busy = Some(Busy { place: *place, spins: *spins, step: self.steps })
            }
            Event::ClockHeld(by) => self.clock_held_by = by.clone(),
            Event::Blocked { millis } => {
                self.longest_block = self.longest_block.max(Some((*millis, self.steps)))
            }
            Event::Late { micros, .. } => self.next_late = Some(*micros),
            Event::Stray(stray) => self.strays.push((stray.0.clone(), stray.1.clone(), self.steps)),
            Event::Differs(difference) => self.difference = Some((**difference).clone()),
            Event::Exited(code) => self.exit_code = Some(*code),
            Event::Waker(waker) => self.waker = (waker.clone(), self.steps),
            Event::Note(note) => {
                self.is_closed |= note.ends_watching();
                if !self.notes.contains(note) && self.notes.len() < NOTES_KEPT {
                    self.notes.push((**note).clone());
                }
            }
            Event::Interrupted(ending) => {
                let mut shutdown = Box::new(self.clone());
                shutdown.loops.iter_mut().for_each(|state| state.deadlocked = false);
                self.end(ending)?;
                (self.shutdown, self.is_closed) = (Some(shutdown), true);
            }
            Event::Ended(ending) => self.end(ending)?,
            _ => self.loops.get_mut(self.current)?.apply_rare(event, stamp)?,
        }
        Some(())
    }

    /// The same for a program that runs on whatever we make of it. An event that cannot follow
    /// ends the watching, and is replaced by the note that says so.
    #[inline]
    pub fn apply_or_lose_track(&mut self, event: &mut Event) {
        if self.apply(event).is_none() {
            *event = Event::lost_track();
            let _ = self.apply(event);
        }
    }

    #[cold]
    fn apply_closed(&mut self, event: &Event) -> Option<()> {
        match (event, self.shutdown.as_deref_mut()) {
            (Event::Exited(code), _) => self.exit_code = Some(*code),
            (Event::Ended(ending), _) => self.end(ending)?,
            (Event::Interrupted(ending), None) if self.ending.is_none() => self.end(ending)?,
            (_, None | Some(Self { ending: Some(_), .. })) => {}
            (Event::Interrupted(ending), Some(shutdown)) => shutdown.end(ending)?,
            (_, Some(shutdown)) => shutdown.apply_or_lose_track(&mut event.clone()),
        }
        Some(())
    }

    fn end(&mut self, ending: &Ending) -> Option<()> {
        if let Ending::Failed(task) = *ending {
            self.reported()?.task(task.into())?.raised()?;
        }
        self.ending = Some(ending.clone());
        Some(())
    }

    /// Whether events no longer change the tasks.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Whether the tasks are as they were at the end, and not as when watching ended.
    pub fn is_watched(&self) -> bool {
        !self.notes.iter().any(Note::ends_watching)
    }

    pub fn notes_that_matter(&self) -> impl Iterator<Item = &Note> {
        let has_forked = self.notes.contains(&Note::Forked);
        self.notes.iter().filter(move |note| match note {
            Note::StartedProcess => self.loops.is_empty() && !has_forked,
            Note::Forked => self.loops.is_empty(),
            _ => true,
        })
    }

    /// What keeps a loop that sleeps with no timer from being deadlocked.
    pub fn waker(&self) -> Option<&str> {
        Some(&*self.waker.0).filter(|waker| !waker.is_empty() && self.waker.1 == self.steps)
    }

    /// Makes it quicker to take in these events, which come next.
    pub fn preload(&self, events: &[Event]) {
        self.loops.get(self.current).into_iter().for_each(|state| state.preload(events));
    }

    #[cold]
    fn note_late(&mut self, task: TaskId) {
        let Some(micros) = self.next_late.take() else { return };
        self.late_count += 1;
        if self.late.len() < LATE_KEPT {
            let place = self.loops[self.current].tasks[task.index()].place;
            self.late.push(Late {
                loop_index: self.current,
                step: self.steps,
                task,
                place,
                micros,
            });
        }
    }

    /// The step that the next event belongs to.
    #[inline]
    pub fn stamp(&self) -> StepNumber {
        let in_step = self.loops.get(self.current).is_some_and(|it| !it.open_steps.is_empty());
        if in_step || self.steps == 0 { self.steps } else { self.steps + 1 }
    }

    /// The loop that a report describes: the first that deadlocked, else the latest.
    pub fn reported(&self) -> Option<&LoopSummary> {
        self.loops.get(self.reported_index())
    }

    pub fn reported_index(&self) -> usize {
        self.loops.iter().position(|it| it.deadlocked).unwrap_or(self.current)
    }

    /// Whether the reported loop ran out of steps with tasks unfinished.
    pub fn is_at_rest(&self) -> bool {
        self.reported().is_some_and(|state| state.deadlocked)
            || self.ending == Some(Ending::Stopped(Stop::NoWake))
    }

    /// Where the step that has not returned is now, if the program has said.
    pub fn stuck_step(&self) -> Option<Busy> {
        let (_, step) = self.loops.get(self.current)?.open_steps.last()?;
        self.busy.filter(|busy| busy.step >= *step)
    }

    /// Every exception that nobody has received, with its loop and its task.
    pub fn lost(&self) -> impl Iterator<Item = (&LoopSummary, TaskId, &Raised)> {
        self.loops
            .iter()
            .filter(|_| self.is_watched())
            .flat_map(|it| it.numbered().filter_map(move |(id, task)| Some((it, id, task.lost()?))))
    }

    pub fn path(&self, place: Place) -> &str {
        self.files.get(place.file.0 as usize).map_or("?", |file| &file.path)
    }
}
