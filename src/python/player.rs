//! Plays a Python program: turns its records into events, and decides how it ended.

use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::Script;
use super::child::{Child, Heard};
use super::coroutines::Call;
use super::records::{Exit, Record};
use crate::event::{Ending, Event, File, LoopKind, Raised, Source, StepNumber, Stop};
use crate::run::{Observer, Played, Run};

/// How often a quiet program is asked for its records, and after how long for where it is.
const LOOK: Duration = Duration::from_millis(25);
const LONG_SILENCE: Duration = Duration::from_millis(500);

/// How long a program that is to be stopped has to say where it is.
const LAST_WORDS: Duration = Duration::from_millis(150);

const ALL_OUTPUT: [u64; 2] = [u64::MAX; 2];

struct Player<'a> {
    run: &'a Run,
    child: Child,
    events: Vec<Event>,
    steps: StepNumber,
    /// The calls of `run_all` in progress, innermost last.
    calls: Vec<Call>,
    loops: u32,
    deadlocked: bool,
    is_orderly: bool,
    raised: Option<Raised>,
    /// When the latest step began, and when the program was last asked where it is.
    progressed: Instant,
    asked: Instant,
    stopping: Option<(Stop, Instant)>,
}

/// An ending is the error, so that `?` ends the run.
type Going = Result<(), Ending>;

pub(crate) fn play(script: &Script, run: &Run, observer: &mut impl Observer) -> Played {
    let child = match Child::start(script, Some(run.seed), run.streams, "") {
        Ok(child) => child,
        Err(why) => return Played { ending: Ending::Unable(why), steps: 0, threaded: false },
    };
    let mut player = Player {
        run,
        child,
        events: Vec::new(),
        steps: 0,
        calls: Vec::new(),
        loops: 0,
        deadlocked: false,
        is_orderly: false,
        raised: None,
        progressed: Instant::now(),
        asked: Instant::now(),
        stopping: None,
    };
    let ending = loop {
        if let Err(ending) = player.listen(observer) {
            break ending;
        }
    };
    player.child.end();
    player.events.extend(player.child.output(ALL_OUTPUT));
    observer.observe(&mut player.events, 0);
    let is_cut_short = matches!(ending, Ending::Unable(_) | Ending::Stopped(Stop::At));
    let ending = if player.deadlocked && !is_cut_short { Ending::Deadlock } else { ending };
    Played { ending, steps: player.steps, threaded: false }
}

impl Player<'_> {
    fn listen(&mut self, observer: &mut impl Observer) -> Going {
        let mut heard = self.child.next();
        if let Heard::CaughtUp = heard {
            observer.observe(&mut self.events, self.steps);
            self.events.clear();
            self.heed(observer.stop());
            heard = self.child.wait(LOOK);
        }
        match heard {
            Heard::Record(record) => self.take(record),
            Heard::CaughtUp => Ok(()),
            Heard::Silence => {
                let asks = self.progressed.max(self.asked).elapsed() > LONG_SILENCE;
                self.asked = if asks { Instant::now() } else { self.asked };
                self.child.poke(asks);
                Ok(())
            }
            Heard::Garbled => Err(Ending::disorder()),
            Heard::Gone(status) => Err(self.ending(status)),
        }
    }

    fn heed(&mut self, stop: Option<Stop>) {
        match (self.stopping, stop) {
            (None, Some(stop)) => {
                self.stopping = Some((stop, Instant::now()));
                self.child.poke(true);
            }
            (Some((_, since)), _) if since.elapsed() > LAST_WORDS => self.child.end(),
            _ => {}
        }
    }

    fn take(&mut self, record: Record) -> Going {
        match record {
            Record::File { path, text } => {
                let source =
                    if text.is_empty() { Source::Missing } else { Source::Text(text.into()) };
                self.events.push(Event::File(Box::new(File { path, source })));
            }
            Record::Output(lengths) => self.events.extend(self.child.output(lengths)),
            Record::Frames(frames) => self.events.push(Event::Frames(frames.into())),
            Record::Busy { spins, place } => {
                self.events.extend(place.map(|place| Event::Busy { place, spins }));
                if self.stopping.is_some() {
                    self.child.end();
                }
            }
            Record::Exiting(Exit::Orderly) => self.is_orderly = true,
            Record::Exiting(Exit::Raised(raised)) => self.raised = Some(raised),
            Record::Exiting(Exit::PipeClosed) => return Err(Ending::Stopped(Stop::PipeClosed)),
            Record::Refusal(why) => return Err(Ending::Unable(why)),
            Record::Reply(_) => return Err(Ending::disorder()),
            Record::Loop => {
                self.calls.push(Call::new(self.loops, &self.run.order));
                self.events.push(Event::Loop { index: self.loops, kind: LoopKind::Ours });
                self.loops += 1;
            }
            Record::Given(task) => self.in_call(|call| Some(call.give(task)))?,
            Record::Listening => self.answer()?,
            Record::Yielded { request, at_once, place } => {
                self.in_call(|call| call.yielded(request, at_once, place))?;
                self.follow_batch()?;
            }
            Record::Finished { ends_run, outcome } => {
                self.in_call(|call| call.finished(outcome, ends_run))?;
                self.follow_batch()?;
            }
            Record::Abandoned => self.leave_call(),
        }
        Ok(())
    }

    fn in_call<T>(&mut self, work: impl FnOnce(&mut Call) -> Option<T>) -> Result<T, Ending> {
        let call = self.calls.last_mut().ok_or_else(Ending::disorder)?;
        let result = work(call);
        self.events.append(&mut call.stepper.engine.events);
        result.ok_or_else(Ending::disorder)
    }

    fn answer(&mut self) -> Going {
        if !self.in_call(|call| Some(call.stepper.engine.can_step()))? {
            let (message, finished) =
                self.in_call(|call| Some((call.last_word(), call.stepper.engine.all_finished())))?;
            self.deadlocked |= !finished;
            self.child.send(&message);
            self.leave_call();
            return Ok(());
        }
        if let Some((stop, _)) = self.stopping {
            return Err(Ending::Stopped(stop));
        }
        let allowed = self.run.limit.0 - self.steps;
        self.count_step()?;
        let message = self.in_call(|call| call.batch(allowed))?;
        self.child.send(&message);
        self.progressed = Instant::now();
        Ok(())
    }

    fn follow_batch(&mut self) -> Going {
        if self.calls.last().is_some_and(|call| call.batched > 0) {
            self.count_step()?;
            self.in_call(Call::begin_batched)?;
        }
        Ok(())
    }

    fn count_step(&mut self) -> Going {
        if self.steps >= self.run.limit.0 {
            return Err(Ending::Stopped(self.run.limit.1));
        }
        self.steps += 1;
        Ok(())
    }

    fn leave_call(&mut self) {
        self.calls.pop();
        self.events.extend(
            self.calls.last().map(|outer| Event::Loop { index: outer.index, kind: LoopKind::Ours }),
        );
    }

    fn ending(&mut self, status: ExitStatus) -> Ending {
        if let Some((stop, _)) = self.stopping.filter(|_| status.code().is_none()) {
            return Ending::Stopped(stop);
        }
        if let Some(why) = self.child.failure_to_start(status) {
            return Ending::Unable(why);
        }
        let Some(code) = status.code() else {
            return Ending::Broken(format!("Python crashed or was killed ({status})."));
        };
        self.events.push(Event::Exited(code));
        match self.raised.take() {
            Some(raised) => Ending::Raised(raised),
            None if !self.is_orderly => Ending::Broken(format!("The script called os._exit({code}).")),
            None if code != 0 => Ending::Broken(format!("The script exited with status {code}.")),
            None if self.loops == 0 => Ending::Unable(
                "the script started no loop, so there is nothing to debug: it must call run_all from loopdbg, or run asyncio".into(),
            ),
            None => Ending::Finished,
        }
    }
}
