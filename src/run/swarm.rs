//! Plays a swarm, exactly as a loop would run its Python listing.

use std::sync::Arc;

use compact_str::{CompactString, format_compact};

use super::{Observer, Played, Run, results_line};
use crate::engine::{Stepper, Yielded};
use crate::event::{
    Ending, Event, File, FileId, LoopKind, Outcome, Place, Raised, Sent, Source, Stream, TaskId,
};
use crate::swarm::{End, Listing, Op, Swarm};

/// A swarm's steps always return, so its events can go out in batches.
const BATCH: u64 = 256;

struct Player<'a> {
    swarm: &'a Swarm,
    /// Present when the run is recorded.
    listing: Option<Listing>,
    stepper: Stepper,
    /// By task number.
    frames: Vec<Frame>,
    /// The task number of each script that has started.
    numbers: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Frame {
    script: u32,
    /// How many operations it has begun.
    done: u32,
    /// The script whose exception it raised, or its own if it raised none.
    blames: u32,
}

pub(super) fn play(swarm: &Arc<Swarm>, run: &Run, observer: &mut impl Observer) -> Played {
    let mut player = Player {
        swarm,
        listing: observer.records().then(|| Listing::new(swarm.clone())),
        stepper: Stepper::new(run.order.clone(), observer.records()),
        frames: Vec::with_capacity(swarm.tasks() as usize),
        numbers: vec![0; swarm.tasks() as usize],
    };
    let file = || File { path: "swarm.py".into(), source: Source::Swarm(swarm.clone()) };
    player.stepper.engine.record(|| Event::File(Box::new(file())));
    player.stepper.engine.record(|| Event::Loop { index: 0, kind: LoopKind::Ours });
    for script in 0..swarm.given() {
        player.stepper.give(|| swarm.name(script));
        player.start(script);
    }
    let ending = loop {
        let engine = &mut player.stepper.engine;
        let steps = engine.steps();
        observer.observe(&mut engine.events, steps);
        if let Some(stop) = run.stop(engine, observer) {
            break Ending::Stopped(stop);
        } else if engine.all_finished() {
            break Ending::Finished;
        } else if !engine.can_step() {
            engine.record(|| Event::Deadlock);
            break Ending::Deadlock;
        }
        for _ in 0..BATCH.min(run.limit.0 - steps) {
            let Some((task, sent)) = player.stepper.begin_step() else { break };
            player.resume(task, sent);
        }
    };
    if ending == Ending::Finished && observer.records() {
        let results = (0..swarm.given()).map(|task| player.result(task));
        let bytes = results_line(results, &player.stepper.engine).into_bytes().into();
        player.stepper.engine.record(|| Event::Output { stream: Stream::Stdout, bytes });
    }
    let steps = player.stepper.engine.steps();
    observer.observe(&mut player.stepper.engine.events, steps);
    Played { ending, steps, threaded: false }
}

impl Player<'_> {
    /// Follows the engine in giving a script the next number.
    fn start(&mut self, script: u32) {
        let task = TaskId(self.frames.len() as u32);
        self.numbers[script as usize] = task.0;
        self.frames.push(Frame { script, done: 0, blames: script });
        if let Some(place) = self.place(|listing| listing.def_line(script)) {
            self.stepper.engine.record(|| Event::At { task, place });
        }
    }

    #[inline(always)]
    fn resume(&mut self, task: TaskId, sent: Option<Sent>) {
        let Frame { script, done, .. } = self.frames[task.index()];
        let (ops, done) = (self.swarm.ops(script), done as usize);
        if let Some(Sent::Raised(from)) = sent
            && let Op::Join { catches: false, .. } = ops[done - 1]
        {
            self.frames[task.index()].blames = self.frames[from.index()].blames;
            return self.finish(task, done - 1, Some(from));
        }
        let Some(op) = ops.get(done) else { return self.finish(task, done, None) };
        self.frames[task.index()].done += 1;
        let place = self.place(|listing| listing.op_line(script, done));
        match *op {
            Op::Sleep(ticks) => self.stepper.end_step(Yielded::Sleep(ticks.into()), place),
            Op::Join { script, .. } => {
                self.stepper.end_step(Yielded::Join(self.numbers[script as usize].into()), place);
            }
            Op::JoinNumber(number) => self.stepper.end_step(Yielded::Join(number.into()), place),
            Op::Spawn(child) => {
                let name = self.listing.as_ref().map(|_| self.swarm.name(child));
                self.stepper.end_step(Yielded::Spawn(name.unwrap_or_default()), place);
                self.start(child);
            }
        }
    }

    #[inline]
    fn finish(&mut self, task: TaskId, op: usize, from: Option<TaskId>) {
        let script = self.frames[task.index()].script;
        let raised = from.is_some() || self.swarm.end(script) == End::Raise;
        let place = self.place(|listing| listing.op_line(script, op));
        let outcome = place.map(|_| match self.result(task.0) {
            text if raised => {
                Outcome::Raised(Box::new(Raised { kind: "ValueError".into(), text, place, from }))
            }
            text => Outcome::Returned(text),
        });
        self.stepper.end_step(Yielded::Finished { raised, outcome }, place);
    }

    /// What a finished task returned or raised, as Python shows it.
    fn result(&self, task: u32) -> CompactString {
        let Frame { script, blames, .. } = self.frames[task as usize];
        match self.swarm.end(blames) {
            End::Nothing => "None".into(),
            End::Name => format_compact!("'{}'", self.swarm.name(script)),
            End::ErrorValue | End::Raise => {
                format_compact!("ValueError('{}')", self.swarm.name(blames))
            }
        }
    }

    #[inline]
    fn place(&self, line: impl FnOnce(&Listing) -> u32) -> Option<Place> {
        Place::new(FileId(0), line(self.listing.as_ref()?))
    }
}
