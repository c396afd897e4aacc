//! Plays a swarm, exactly as a loop would run its Python listing.

use std::sync::Arc;

use compact_str::{CompactString, format_compact};

use super::{Observer, Played, Run, results_line};
use crate::cache::{CACHED_TASKS, preload};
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
    frames: Vec<Frame<'a>>,
    /// The task number of each script that has started.
    numbers: Vec<u32>,
}

/// All that a step needs is here, so that a large swarm's steps touch little memory.
#[derive(Clone, Copy)]
struct Frame<'a> {
    script: u32,
    /// The operations that it has not begun.
    ops: &'a [Op],
    /// The line of the last one that it began, or of its `def`.
    line: u32,
    /// Whether that one would catch an exception.
    catches: bool,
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
        observer.buffer(&mut engine.events, steps);
        if let Some(stop) = run.stop(engine, observer) {
            break Ending::Stopped(stop);
        } else if engine.all_finished() {
            break Ending::Finished;
        } else if !engine.can_step() {
            engine.record(|| Event::Deadlock);
            break Ending::Deadlock;
        }
        player.preload();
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
    /// Fetches what the next batch will touch.
    fn preload(&self) {
        if self.frames.len() < CACHED_TASKS {
            return;
        }
        let next = || self.stepper.engine.ready().take(BATCH as usize);
        self.stepper.preload(next());
        preload(next().map(|task| self.frames[task.index()].line));
        preload(
            next().map(|task| self.frames[task.index()].ops.first().map_or(0, |op| op.height())),
        );
        let mut scripts = Vec::with_capacity(4 * BATCH as usize);
        for Frame { script, ops, .. } in next().map(|task| &self.frames[task.index()]) {
            // A spawn or a join may go on at once, and the last step names the script itself.
            scripts.extend(ops.iter().take(4).map_while(|op| op.script()));
            scripts.extend((ops.len() < 2).then_some(*script));
        }
        let (swarm, listing) = (self.swarm, self.listing.as_ref());
        preload(scripts.iter().map(|script| {
            let line = listing.map_or(0, |listing| listing.def_line(*script));
            swarm.ops(*script).len() as u32 ^ line ^ self.numbers[*script as usize]
        }));
        let tasks = scripts.iter().map(|script| TaskId(self.numbers[*script as usize]));
        self.stepper.preload(tasks);
    }

    /// Follows the engine in giving a script the next number.
    fn start(&mut self, script: u32) {
        let task = TaskId(self.frames.len() as u32);
        let line = self.listing.as_ref().map_or(0, |listing| listing.def_line(script));
        let ops = self.swarm.ops(script);
        self.numbers[script as usize] = task.0;
        self.frames.push(Frame { script, ops, line, catches: true, blames: script });
        if let Some(place) = self.place(line) {
            self.stepper.engine.record(|| Event::At { task, place });
        }
    }

    #[inline(always)]
    fn resume(&mut self, task: TaskId, sent: Option<Sent>) {
        let frame = &mut self.frames[task.index()];
        if let Some(Sent::Raised(from)) = sent
            && !frame.catches
        {
            self.frames[task.index()].blames = self.frames[from.index()].blames;
            return self.finish(task, Some(from));
        }
        let Some(op) = frame.ops.split_off_first() else { return self.finish(task, None) };
        frame.line += op.height();
        frame.catches = op.catches();
        let line = frame.line;
        let place = self.place(line);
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

    /// `from`: the task whose exception it passes on.
    #[inline]
    fn finish(&mut self, task: TaskId, from: Option<TaskId>) {
        let Frame { script, line, .. } = self.frames[task.index()];
        let raised = from.is_some() || self.swarm.end(script) == End::Raise;
        let has_last_line = from.is_none() && self.swarm.has_last_line(script);
        let place = self.place(line + u32::from(has_last_line));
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
    fn place(&self, line: u32) -> Option<Place> {
        self.listing.as_ref().and(Place::new(FileId(0), line))
    }
}
