//! Plays a Python program: turns its records into events, and decides how it ended.

use std::cell::RefCell;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Script;
use super::child::{Child, Heard, Setup};
use super::coroutines::Call;
use super::loops::Loops;
use super::observed::Observed;
use super::records::{Exit, Record};
use super::stopping::{Stage, Stopped, begin_run};
use crate::engine::Order;
use crate::event::{Ending, Event, File, Note, Source, StepNumber, Stop};
use crate::platform::OrphanScope;
use crate::run::{Clock, Lateness, Observer, Play, Played, Run, Streams};

/// How often a quiet program is asked for its records, and after how long for where it is.
const LOOK: Duration = Duration::from_millis(25);
const LONG_SILENCE: Duration = Duration::from_millis(500);

/// A program that is still there this long after its driver has gone runs on without it.
const OUTLIVING: Duration = Duration::from_millis(400);

/// A brisk program's events go out this many at a time.
const BATCH: usize = 2048;
const SPIN: Duration = Duration::from_micros(200);

const NO_LOOP: &str = "the script started no loop, so there is nothing to debug: it must call \
                       run_all from loopdbg, or run asyncio";

pub(super) struct Player<'a> {
    pub run: &'a Run,
    pub child: Child,
    pub events: Vec<Event>,
    pub steps: StepNumber,
    pub stage: Stage,
    pub stopped: Option<Stopped>,
    loops: Loops,
    notes: Vec<Note>,
    /// Whether the records have ceased to tell what the program does.
    is_unwatched: bool,
    /// Whether the run was a fork that has ended, and its parent can fork again.
    has_forker: bool,
    /// Whether something holds the virtual clock to real speed.
    is_clock_held: bool,
    /// Whether a call of `run_all` has deadlocked, which the script may have survived.
    deadlocked: bool,
    is_orderly: bool,
    /// The ending that the driver has announced.
    announced: Option<Ending>,
    /// When the program said that it was about to call `exec`, unless that has failed.
    exec: Option<Instant>,
    /// When the latest step began, and when the program was last asked where it is.
    progressed: Instant,
    steps_seen: StepNumber,
    asked: Instant,
}

/// A record that cannot follow those before it.
struct Disorder;

/// The process that forks for this thread's runs.
struct Forker {
    script: Arc<Script>,
    setup: Setup,
    child: Child,
}

thread_local!(static FORKER: RefCell<Option<Forker>> = const { RefCell::new(None) });

impl Play for Script {
    fn play(self: Arc<Self>, run: &Run, observer: &mut dyn Observer) -> Played {
        let unplayed = |ending| Played { ending, steps: 0, threaded: false };
        let Some(_running) = begin_run() else {
            return unplayed(Ending::Stopped(Stop::Interrupted));
        };
        let mut orphans = OrphanScope::open();
        // Where only the verdict matters, a fork is far quicker than a new interpreter.
        let forks = run.streams == Streams::Muted && !observer.records();
        let setup = Setup {
            streams: run.streams,
            clock: run.clock,
            fixes_hash_order: run.is_seeded,
            forks,
        };
        let forker = FORKER.take().filter(|it| it.setup == setup && Arc::ptr_eq(&it.script, &self));
        let mut player = match forker.map_or_else(|| Child::start(&self, setup), |it| Ok(it.child))
        {
            Ok(child) => Player::new(run, child),
            Err(why) => return unplayed(Ending::Unable(why)),
        };
        if !forks {
            player.child.send(options(run).as_bytes());
        }
        let ending = loop {
            if let Some(ending) = player.listen(observer) {
                break ending;
            }
        };
        player.take_all_output();
        let keeps_forker = player.clean_up();
        if let Some(orphans) = &mut orphans {
            orphans.has_none = keeps_forker && run.clock == Clock::Sealed;
        }
        observer.observe(&mut player.events, 0);
        FORKER.set(keeps_forker.then_some(Forker { script: self, setup, child: player.child }));
        Played { ending, steps: player.steps, threaded: false }
    }
}

/// What the driver needs to know of one run.
fn options(run: &Run) -> String {
    let late = match &run.lateness {
        Lateness::None => String::new(),
        Lateness::Seeded { state, most } => format!("{state}:{most}"),
        Lateness::Listed(delays) => delays
            .iter()
            .flat_map(|it| [",".into(), format!("{}={}", it.key, it.micros)])
            .chain([",".into()])
            .collect(),
    };
    let seed = if run.is_seeded { run.seed.to_string() } else { String::new() };
    format!("seed={seed} steps={} late={late}", run.limit_when_watching())
}

impl<'a> Player<'a> {
    fn new(run: &'a Run, child: Child) -> Self {
        Self {
            run,
            child,
            events: Vec::new(),
            steps: 0,
            stage: Stage::Running,
            stopped: None,
            loops: Loops::default(),
            notes: Vec::new(),
            is_unwatched: false,
            has_forker: false,
            is_clock_held: false,
            deadlocked: false,
            is_orderly: false,
            announced: None,
            exec: None,
            progressed: Instant::now(),
            steps_seen: 0,
            asked: Instant::now(),
        }
    }

    /// Deals with the next record or silence. Gives the ending, once the program has ended.
    fn listen(&mut self, observer: &mut dyn Observer) -> Option<Ending> {
        let mut heard = self.child.next();
        if let Heard::CaughtUp = heard {
            self.hand_over(observer);
            self.heed(observer.stop());
            // The program waits while nobody reads our output, but signals must still reach it.
            while observer.is_backlogged() && matches!(self.stage, Stage::Running) {
                std::thread::sleep(LOOK / 10);
                self.heed_signals();
                self.heed(observer.stop());
            }
            heard = self.child.wait(LOOK);
            self.heed_signals();
        }
        match heard {
            Heard::Record(Record::ForkEnded(code)) => {
                self.has_forker = true;
                return Some(self.ending(Ok(code)));
            }
            Heard::Record(record) => {
                let is_answer = matches!(record, Record::Busy { .. });
                if self.take(record).is_err() {
                    self.lose_track(Note::WatchingFailed("its records were out of order".into()));
                }
                if let Stage::Locating { .. } = self.stage {
                    self.follow_locating(is_answer, self.loops.is_in_step());
                }
            }
            Heard::CaughtUp => {}
            Heard::Silence => self.bear_silence(),
            Heard::Garbled => {
                self.child.discard();
                self.lose_track(if self.child.closed_for().is_zero() {
                    Note::WatchingFailed("its records were garbled".into())
                } else {
                    Note::DescriptorsClosed
                });
            }
            Heard::Gone(status) => return Some(self.ending(status.code().ok_or(status))),
        }
        None
    }

    fn hand_over(&mut self, observer: &mut dyn Observer) {
        // A short batch is answered within microseconds, sooner than a sleeping thread can wake.
        let is_brisk = self.loops.calls.last().is_some_and(Call::is_short)
            && self.run.streams != Streams::Muted
            && self.child.spin(SPIN);
        if !is_brisk || self.events.len() > BATCH {
            // To hold back a program that lives in real time would change what it does.
            let is_virtual = !self.loops.has_used_asyncio()
                || (self.run.clock != Clock::Real && !self.is_clock_held);
            let can_wait = is_virtual && self.stopped.is_none() && !self.is_unwatched;
            observer.observe(&mut self.events, if can_wait { self.steps } else { 0 });
            self.events.clear();
        }
        if std::mem::replace(&mut self.steps_seen, self.steps) != self.steps {
            self.progressed = Instant::now();
        }
    }

    fn bear_silence(&mut self) {
        if self.is_unwatched {
            self.take_all_output();
        } else if self.exec.is_some_and(|since| since.elapsed() > OUTLIVING) {
            self.lose_track(Note::Replaced);
        } else if self.exec.is_none() && self.child.closed_for() > OUTLIVING {
            // What the driver had not sent is followed by zeros, which read as garbled.
            self.child.read_spill();
            if self.child.has_gap {
                self.lose_track(Note::DescriptorsClosed);
            }
        }
        let asks = self.progressed.max(self.asked).elapsed() > LONG_SILENCE;
        self.asked = if asks { Instant::now() } else { self.asked };
        self.child.poke(asks);
    }

    /// The program runs on, and only its output and its exit are followed.
    fn lose_track(&mut self, why: Note) {
        if std::mem::replace(&mut self.is_unwatched, true) {
            return;
        }
        self.events.push(Event::Note(Box::new(why)));
        // A program on our own loop cannot go on without our answers.
        if !self.loops.calls.is_empty() {
            self.stop(Ending::disorder());
            self.child.hang_up();
        }
    }

    pub fn take_all_output(&mut self) {
        self.events.extend(self.child.output([u64::MAX; 2]));
    }

    fn take(&mut self, record: Record) -> Result<(), Disorder> {
        match record {
            Record::File { path, text } => self.events.push(Event::File(file(path, text))),
            Record::Output(lengths) => self.events.extend(self.child.output(lengths)),
            Record::Exiting(Exit::Orderly) => self.is_orderly = true,
            Record::Exiting(Exit::Raised(raised)) => self.announce(Ending::Raised(raised)),
            Record::Exiting(Exit::PipeClosed) => self.announce(Ending::Stopped(Stop::PipeClosed)),
            Record::Exiting(Exit::Exec) => self.exec = Some(Instant::now()),
            Record::Exiting(Exit::ExecFailed) => self.exec = None,
            Record::Refusal(why) => self.announce(Ending::Unable(why)),
            Record::Unsealed(effect) => self.announce(Ending::Unsealed(effect)),
            Record::Note(note) if note.ends_watching() => self.lose_track(note),
            Record::Note(note) => {
                self.notes.push(note.clone());
                self.events.push(Event::Note(Box::new(note)));
            }
            Record::Idle => self.child.send(options(self.run).as_bytes()),
            Record::Spent => {
                self.stop(Ending::Stopped(self.run.limit.1));
                self.child.send(&[]);
            }
            Record::Reply(_) | Record::ForkEnded(_) => return Err(Disorder),
            Record::Loop if self.is_unwatched => self.child.hang_up(),
            _ if self.is_unwatched => {}
            Record::Frames(frames) => self.events.push(Event::Frames(frames.into())),
            Record::Busy { spins, place } => {
                self.events.extend(place.map(|place| Event::Busy { place, spins }));
            }
            Record::Mentioned(text) => self.events.push(Event::Mentioned(text)),
            Record::Waker(waker) => self.events.push(Event::Waker(waker)),
            Record::Loop => self.loops.begin_call(&self.run.order, &mut self.events),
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
            Record::Abandoned => {
                self.loops.end_call(&mut self.events);
                self.child.send(&[]);
            }
            Record::Enter(number) => {
                if self.run.order != Order::Fifo {
                    let why = "--shuffle cannot apply to asyncio, whose order is fixed; --seed makes its steps late";
                    self.stop(Ending::Unable(why.into()));
                }
                self.loops.enter_asyncio(number, &mut self.events).ok_or(Disorder)?;
            }
            Record::Leave => self.loops.leave_asyncio(&mut self.events),
            Record::Observed(record) => {
                match &record {
                    Observed::Step { .. } => self.count_step(self.run.limit_when_watching()),
                    Observed::Plain(Event::ClockHeld(by)) => self.is_clock_held = !by.is_empty(),
                    _ => {}
                }
                self.loops.translate(record, &mut self.events).ok_or(Disorder)?;
            }
            Record::Deadlock => {
                self.events.push(Event::Deadlock);
                self.stop(Ending::Deadlock);
            }
        }
        Ok(())
    }

    fn announce(&mut self, ending: Ending) {
        self.announced.get_or_insert(ending);
    }

    fn in_call<T>(&mut self, work: impl FnOnce(&mut Call) -> Option<T>) -> Result<T, Disorder> {
        let call = self.loops.calls.last_mut().ok_or(Disorder)?;
        let result = work(call);
        self.events.append(&mut call.stepper.engine.events);
        result.ok_or(Disorder)
    }

    fn answer(&mut self) -> Result<(), Disorder> {
        if !self.in_call(|call| Some(call.stepper.engine.can_step()))? {
            let (message, finished) =
                self.in_call(|call| Some((call.last_word(), call.stepper.engine.all_finished())))?;
            self.deadlocked |= !finished;
            self.child.send(&message);
            self.loops.end_call(&mut self.events);
            return Ok(());
        }
        let was_stopped = self.stopped.is_some();
        let left = self.run.limit.0.saturating_sub(self.steps);
        self.count_step(self.run.limit.0);
        // At the limit there is no answer but the interrupt, so that no step is taken past it.
        if was_stopped || self.stopped.is_none() {
            let allowed = if was_stopped { StepNumber::MAX } else { left };
            let message = self.in_call(|call| call.batch(allowed))?;
            self.child.send(&message);
        }
        Ok(())
    }

    fn follow_batch(&mut self) -> Result<(), Disorder> {
        if self.loops.calls.last().is_some_and(Call::has_batched) {
            self.count_step(self.run.limit.0);
            self.in_call(Call::begin_batched)?;
        }
        Ok(())
    }

    /// The steps of a shutdown are not the run's.
    fn count_step(&mut self, limit: StepNumber) {
        if self.steps >= limit {
            self.stop(Ending::Stopped(self.run.limit.1));
        }
        self.steps += u64::from(self.stopped.is_none());
    }

    /// A deadlock that the script caught is still the run's ending.
    pub fn unless_deadlocked(&self, ending: Ending) -> Ending {
        let is_cut_short =
            matches!(ending, Ending::Unable(_) | Ending::Unsealed(_) | Ending::Stopped(Stop::At));
        if self.deadlocked && !is_cut_short { Ending::Deadlock } else { ending }
    }

    /// `exit` is the program's exit code, or else how it died.
    fn ending(&mut self, exit: Result<i32, ExitStatus>) -> Ending {
        if self.exec.is_some() {
            self.lose_track(Note::Replaced);
        } else if self.child.has_gap {
            self.lose_track(Note::DescriptorsClosed);
        }
        if self.stopped.as_ref().is_none_or(|it| it.is_by_signal) {
            self.events.extend(exit.ok().map(Event::Exited));
        }
        if let Some(ending) = self.stopped.as_ref().map(|it| it.ending.clone()) {
            let is_news = |it: &mut Ending| matches!(it, Ending::Raised(raised) if !["KeyboardInterrupt", "CancelledError"].contains(&&*raised.kind));
            self.announced.take_if(is_news).into_iter().for_each(|raised| self.mark(raised));
            return ending;
        }
        if let Some(why) = self.child.failure_to_start() {
            return Ending::Unable(why);
        }
        let announced = self.announced.take();
        let ending = match (announced, self.why_no_loop(), exit) {
            (Some(Ending::Raised(_)) | None, Some(note), _) => Ending::Unable(note.to_string()),
            (Some(ending), ..) => ending,
            (.., Err(status)) => {
                Ending::Broken(format!("Python crashed or was killed ({status})."))
            }
            (.., Ok(0)) => self.success(),
            (.., Ok(code)) if self.is_orderly || self.is_unwatched => {
                Ending::Broken(format!("The script exited with status {code}."))
            }
            (.., Ok(code)) => Ending::Broken(format!("The script called os._exit({code}).")),
        };
        self.unless_deadlocked(ending)
    }

    /// The loop of another kind that the program ran on, if it ran on none that we watch.
    fn why_no_loop(&self) -> Option<&Note> {
        let is_other = |note: &&Note| matches!(note, Note::Trio | Note::ForeignLoop(_));
        self.notes.iter().find(is_other).filter(|_| self.loops.count == 0)
    }

    /// The ending of a program that exited 0.
    fn success(&self) -> Ending {
        let has = |note| self.notes.contains(&note);
        match () {
            _ if self.is_unwatched => Ending::Finished,
            _ if !self.is_orderly => Ending::Quit,
            // It may have become a daemon, which is all that it was started to do.
            _ if self.loops.count > 0 || has(Note::Forked) => Ending::Finished,
            _ if has(Note::StartedProcess) => Ending::Unable(Note::StartedProcess.to_string()),
            _ => Ending::Unable(NO_LOOP.into()),
        }
    }

    /// Ends what the program has left running by accident. Says whether its forker can be kept.
    fn clean_up(&mut self) -> bool {
        let is_clean = self.stopped.is_none() && !self.notes.contains(&Note::StartedProcess);
        match self.run.streams {
            Streams::Muted if self.has_forker && is_clean && !self.is_unwatched => return true,
            Streams::Muted | Streams::Unattended => drop(self.child.job.kill()),
            _ => self.end_survivors(),
        }
        false
    }
}

fn file(path: String, text: String) -> Box<File> {
    let source = if text.is_empty() { Source::Missing } else { Source::Text(text.into()) };
    // Reports and recordings should not depend on where the checkout is.
    let near = std::env::current_dir()
        .ok()
        .and_then(|here| Some(Path::new(&path).strip_prefix(here).ok()?.to_str()?.to_owned()));
    Box::new(File { path: near.unwrap_or(path), source })
}
