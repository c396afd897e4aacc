//! Plays a Python program: turns its records into events, and decides how it ended.

use std::cell::RefCell;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Script;
use super::asyncio::Translator;
use super::child::{Child, Heard};
use super::coroutines::Call;
use super::observed::Observed;
use super::records::{Exit, Record};
use crate::engine::Order;
use crate::event::{Ending, Event, File, LoopKind, Raised, Source, StepNumber, Stop};
use crate::run::{Lateness, Observer, Play, Played, Run, Streams};

/// How often a quiet program is asked for its records, and after how long for where it is.
const LOOK: Duration = Duration::from_millis(25);
const LONG_SILENCE: Duration = Duration::from_millis(500);

/// How long a program that is to be stopped has to say where it is.
const LAST_WORDS: Duration = Duration::from_millis(150);

/// A brisk program's events go out this many at a time.
const BATCH: usize = 2048;
const SPIN: Duration = Duration::from_micros(200);

const ALL_OUTPUT: [u64; 2] = [u64::MAX; 2];

struct Player<'a> {
    run: &'a Run,
    child: Child,
    options: String,
    /// Whether the run was a fork that has ended, and its parent can fork again.
    has_forker: bool,
    events: Vec<Event>,
    steps: StepNumber,
    /// The calls of `run_all` in progress, innermost last.
    calls: Vec<Call>,
    /// The asyncio loops by the driver's numbers, and those that are running, innermost last.
    translators: Vec<Translator>,
    entered: Vec<usize>,
    /// Both kinds of loop in progress, innermost last.
    outer: Vec<(u32, LoopKind)>,
    loops: u32,
    /// Whether something outside an asyncio loop can act, so that it must not be held back.
    is_live: bool,
    deadlocked: bool,
    is_orderly: bool,
    raised: Option<Raised>,
    /// When the latest step began, and when the program was last asked where it is.
    progressed: Instant,
    steps_seen: StepNumber,
    asked: Instant,
    stopping: Option<(Stop, Instant)>,
}

/// An ending is the error, so that `?` ends the run.
type Going = Result<(), Ending>;

thread_local! {
    /// The process that forks for this thread's runs, and its script.
    static FORKER: RefCell<Option<(Arc<Script>, Child)>> = const { RefCell::new(None) };
}

impl Play for Script {
    fn play(self: Arc<Self>, run: &Run, observer: &mut dyn Observer) -> Played {
        // Where only the verdict matters, a fork is far quicker than a new interpreter.
        let forks = run.streams == Streams::Muted && !observer.records();
        let kept = FORKER
            .take()
            .filter(|(its, _)| forks && Arc::ptr_eq(its, &self))
            .map(|(_, child)| child);
        let options = options(&self, run);
        let mut child = match kept.map_or_else(
            || Child::start(&self, run.streams, if forks { "forks=true" } else { "" }),
            Ok,
        ) {
            Ok(child) => child,
            Err(why) => return Played { ending: Ending::Unable(why), steps: 0, threaded: false },
        };
        if !forks {
            child.send(options.as_bytes());
        }
        let mut player = Player {
            run,
            child,
            options,
            has_forker: false,
            events: Vec::new(),
            steps: 0,
            calls: Vec::new(),
            translators: Vec::new(),
            entered: Vec::new(),
            outer: Vec::new(),
            loops: 0,
            is_live: false,
            deadlocked: false,
            is_orderly: false,
            raised: None,
            progressed: Instant::now(),
            steps_seen: 0,
            asked: Instant::now(),
            stopping: None,
        };
        let ending = loop {
            if let Err(ending) = player.listen(observer) {
                break ending;
            }
        };
        if !player.has_forker {
            player.child.end();
        }
        player.events.extend(player.child.output(ALL_OUTPUT));
        observer.observe(&mut player.events, 0);
        let is_cut_short = matches!(ending, Ending::Unable(_) | Ending::Stopped(Stop::At));
        let ending = if player.deadlocked && !is_cut_short { Ending::Deadlock } else { ending };
        FORKER.set(player.has_forker.then_some((self, player.child)));
        Played { ending, steps: player.steps, threaded: false }
    }
}

/// What the driver needs to know of one run.
fn options(script: &Script, run: &Run) -> String {
    let late = match &run.lateness {
        Lateness::None => String::new(),
        Lateness::Seeded { state, most } => format!("{state}:{most}"),
        Lateness::Listed(delays) => delays
            .iter()
            .flat_map(|it| [",".into(), format!("{}={}", it.key, it.micros)])
            .chain([",".into()])
            .collect(),
    };
    format!("seed={} clock={} steps={} late={late}", run.seed, script.clock, run.limit.0)
}

impl Player<'_> {
    fn listen(&mut self, observer: &mut dyn Observer) -> Going {
        let mut heard = self.child.next();
        if let Heard::CaughtUp = heard {
            // A short batch is answered within microseconds, sooner than a sleeping thread can wake.
            let is_brisk = self.calls.last().is_some_and(Call::is_short)
                && self.run.streams != Streams::Muted
                && self.child.spin(SPIN);
            if !is_brisk || self.events.len() > BATCH {
                observer.observe(&mut self.events, if self.is_live { 0 } else { self.steps });
                self.events.clear();
            }
            if std::mem::replace(&mut self.steps_seen, self.steps) != self.steps {
                self.progressed = Instant::now();
            }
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
                // Reports and recordings should not depend on where the checkout is.
                let near = std::env::current_dir().ok().and_then(|here| {
                    Some(Path::new(&path).strip_prefix(here).ok()?.to_str()?.to_owned())
                });
                let path = near.unwrap_or(path);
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
                self.calls.push(Call::new(&self.run.order));
                self.enter(self.loops, LoopKind::Ours);
                self.loops += 1;
            }
            Record::Given(task) => self.in_call(|call| {
                call.give(task);
                Some(())
            })?,
            Record::Listening => self.answer()?,
            Record::Yielded { task, yielded, place, start } => {
                self.in_call(|call| call.yielded(task, yielded, place, start))?;
                self.follow_batch()?;
            }
            Record::Finished { task, ends_run, outcome } => {
                self.in_call(|call| call.finished(task, outcome, ends_run))?;
                self.follow_batch()?;
            }
            Record::Abandoned => self.leave_call(),
            Record::Enter(_) if self.run.order != Order::Fifo => {
                return Err(Ending::Unable("--shuffle cannot apply to asyncio, whose order is fixed; --seed makes its steps late".into()));
            }
            Record::Enter(number) => {
                if number as usize == self.translators.len() {
                    self.translators.push(Translator::new(self.loops));
                    self.loops += 1;
                }
                let index =
                    self.translators.get(number as usize).ok_or_else(Ending::disorder)?.index;
                self.entered.push(number as usize);
                self.enter(index, LoopKind::Asyncio);
            }
            Record::Leave => {
                self.entered.pop();
                self.leave();
            }
            Record::Observed(record) => {
                match &record {
                    Observed::Step { .. } => self.count_step()?,
                    Observed::Plain(Event::ClockHeld(by)) => self.is_live = !by.is_empty(),
                    _ => {}
                }
                let translator = self.entered.last().map(|number| &mut self.translators[*number]);
                translator
                    .and_then(|it| it.take(record, &mut self.events))
                    .ok_or_else(Ending::disorder)?;
            }
            Record::Deadlock => {
                self.events.push(Event::Deadlock);
                return Err(Ending::Deadlock);
            }
            Record::Idle => self.child.send(self.options.as_bytes()),
            Record::ForkEnded(code) => {
                self.has_forker = true;
                return Err(self.exited(code));
            }
            Record::Spent => return Err(Ending::Stopped(self.run.limit.1)),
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
        Ok(())
    }

    fn follow_batch(&mut self) -> Going {
        if self.calls.last().is_some_and(Call::has_batched) {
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
        self.leave();
    }

    fn enter(&mut self, index: u32, kind: LoopKind) {
        self.outer.push((index, kind));
        self.events.push(Event::Loop { index, kind });
    }

    fn leave(&mut self) {
        self.outer.pop();
        self.events.extend(self.outer.last().map(|&(index, kind)| Event::Loop { index, kind }));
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
        self.exited(code)
    }

    fn exited(&mut self, code: i32) -> Ending {
        self.events.push(Event::Exited(code));
        match self.raised.take() {
            Some(raised) => Ending::Raised(raised),
            None if !self.is_orderly && code == 0 => Ending::Quit,
            None if !self.is_orderly => Ending::Broken(format!("The script called os._exit({code}).")),
            None if code != 0 => Ending::Broken(format!("The script exited with status {code}.")),
            None if self.loops == 0 => Ending::Unable(
                "the script started no loop, so there is nothing to debug: it must call run_all from loopdbg, or run asyncio".into(),
            ),
            None => Ending::Finished,
        }
    }
}
