//! Ends a Python program gently: the report is taken first, then the program is interrupted, and
//! it is killed only if it does not end.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use super::child::Interrupter;
use super::player::Player;
use crate::event::{Ending, Event, StepNumber, Stop};
use crate::platform::{self, Received, Signal};
use crate::run::{Clock, LAST_CHANCE};

/// How long a program that is to be stopped has to say where it is.
const LOCATING: Duration = Duration::from_millis(150);

/// Each run holds this for reading, so that whoever takes it for writing waits for them all.
static RUNS: RwLock<()> = RwLock::new(());
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Interrupts every Python program that is running, and waits until each has ended.
pub(crate) fn end_programs() {
    IS_EXITING.store(true, Relaxed);
    await_programs();
}

/// Waits until every Python program that is running has ended.
pub(crate) fn await_programs() {
    drop(RUNS.write());
}

/// Keeps [`end_programs`] waiting. It gives nothing once that has been called.
pub(super) fn begin_run() -> Option<RwLockReadGuard<'static, ()>> {
    let guard = RUNS.read().unwrap_or_else(PoisonError::into_inner);
    (!IS_EXITING.load(Relaxed)).then_some(guard)
}

#[derive(Clone, Copy)]
pub(super) enum Stage {
    Running,
    /// The program has been asked where it is, for the report.
    Locating {
        stop: Stop,
        signal: Option<Received>,
        since: Instant,
        /// The latest step when it was asked.
        step: StepNumber,
        has_answered: bool,
    },
    /// It has been interrupted. After a signal of the user's there is no deadline.
    ShuttingDown {
        deadline: Option<Instant>,
    },
    /// It has been interrupted again, and is killed at the deadline.
    Dying {
        deadline: Instant,
    },
}

/// How a run was stopped.
pub(super) struct Stopped {
    pub ending: Ending,
    /// Whether the user did it, so that the program's exit is as it would be without us.
    pub is_by_signal: bool,
    /// Whether the next Ctrl-C kills. A hang-up may only have asked the program to reload.
    is_impatient: bool,
}

impl Player<'_> {
    /// Moves the stopping on by the time that has passed, and by what the observer wants.
    pub(super) fn heed(&mut self, stop: Option<Stop>) {
        let stop = stop.or(IS_EXITING.load(Relaxed).then_some(Stop::Interrupted));
        match (self.stage, stop) {
            (Stage::Running, Some(stop)) => self.locate(stop, None),
            (Stage::Locating { stop, signal, since, .. }, _) if since.elapsed() > LOCATING => {
                self.interrupt(Ending::Stopped(stop), signal);
            }
            (Stage::ShuttingDown { deadline: None }, Some(stop)) => {
                self.interrupt_again(Ending::Stopped(stop), self.run.grace);
            }
            // Under `asyncio.run`, only a second interrupt breaks into a step that never returns.
            (Stage::ShuttingDown { deadline: Some(deadline) }, _) if Instant::now() > deadline => {
                self.interrupt_again(Ending::Stopped(Stop::Grace), LAST_CHANCE);
            }
            (Stage::Dying { deadline }, _) if Instant::now() > deadline => self.child.kill(),
            _ => {}
        }
    }

    /// Call it between reading records and following them. Those that were read after a signal came
    /// may tell of the program's reaction to it, which is no part of the report.
    pub(super) fn heed_signals(&mut self) {
        while let Some(received) = self.child.received_signal() {
            let ending = Ending::Stopped(Stop::Interrupted);
            match self.stage {
                Stage::Running if !received.has_arrived => {
                    self.locate(Stop::Interrupted, Some(received));
                }
                Stage::Running | Stage::Locating { .. } => self.interrupt(ending, Some(received)),
                _ if received.signal == Signal::INT
                    && self.stopped.as_ref().is_some_and(|it| it.is_impatient) =>
                {
                    self.mark(ending);
                    self.child.kill();
                }
                _ => {
                    received.pass_on(&mut self.child.job);
                    if let Some(stopped) = &mut self.stopped {
                        stopped.is_impatient |= received.signal != Signal::HUP;
                    }
                }
            }
        }
    }

    fn locate(&mut self, stop: Stop, signal: Option<Received>) {
        let (since, step) = (Instant::now(), self.steps);
        self.stage = Stage::Locating { stop, signal, since, step, has_answered: false };
        self.child.poke(true);
    }

    /// Call it after each record. A step that began after the question is let end, so that a busy
    /// program is not reported as stuck in whichever step it happened to be in.
    pub(super) fn follow_locating(&mut self, is_answer: bool, is_in_step: bool) {
        let Stage::Locating { stop, signal, step, has_answered, .. } = &mut self.stage else {
            return;
        };
        *has_answered |= is_answer;
        if *has_answered && (!is_in_step || *step == self.steps) {
            let (stop, signal) = (*stop, *signal);
            self.interrupt(Ending::Stopped(stop), signal);
        }
    }

    /// For a deadlock or a step limit.
    pub(super) fn stop(&mut self, ending: Ending) {
        match self.stage {
            Stage::Running => self.interrupt(ending, None),
            Stage::Locating { signal, .. } => self.interrupt(ending, signal),
            Stage::ShuttingDown { .. } if ending == Ending::Deadlock => {
                self.interrupt_again(ending, self.run.grace);
            }
            Stage::ShuttingDown { .. } | Stage::Dying { .. } => {}
        }
    }

    fn interrupt(&mut self, ending: Ending, signal: Option<Received>) {
        let ending = self.unless_deadlocked(ending);
        self.mark(ending.clone());
        let is_impatient = signal.is_some_and(|it| it.signal != Signal::HUP);
        self.stopped = Some(Stopped { ending, is_by_signal: signal.is_some(), is_impatient });
        let deadline = signal.is_none().then(|| Instant::now() + self.run.grace);
        self.stage = Stage::ShuttingDown { deadline };
        match signal {
            Some(received) => {
                self.child.tell_of_interrupt(Interrupter::User);
                received.pass_on(&mut self.child.job);
            }
            // It has nothing outside to clean up, and must not act there on a false clock.
            None if self.run.clock == Clock::Sealed => self.child.kill(),
            None => {
                self.child.tell_of_interrupt(Interrupter::Loopdbg);
                let passed = platform::ending_signal().filter(|it| *it != Signal::QUIT);
                self.child.job.signal_all(passed.unwrap_or(Signal::INT));
            }
        }
    }

    fn interrupt_again(&mut self, ending: Ending, grace: Duration) {
        self.mark(ending);
        self.child.tell_of_interrupt(Interrupter::Loopdbg);
        self.child.job.signal_all(Signal::INT);
        self.stage = Stage::Dying { deadline: Instant::now() + grace };
    }

    /// After an interrupt of ours, the program's children have the rest of its grace to end too.
    /// The hang-up that they then get spares what was started with `nohup`.
    pub(super) fn end_survivors(&mut self) {
        let (Stage::ShuttingDown { deadline: Some(deadline) } | Stage::Dying { deadline }) =
            self.stage
        else {
            return;
        };
        while self.child.job.has_survivors() {
            if Instant::now() > deadline || self.child.received_signal().is_some() {
                return self.child.job.signal_all(Signal::HUP);
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub(super) fn mark(&mut self, ending: Ending) {
        self.take_all_output();
        self.events.push(Event::Interrupted(Box::new(ending)));
    }
}
