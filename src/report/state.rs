//! The queues at the step where `run --at` stopped.

use serde::Serialize;

use super::json::Time;
use super::words::Words;
use crate::diagnosis::LoopSummary;
use crate::event::{On, TaskId, TaskState};
use crate::text::grouped;

/// How many tasks or groups a line of text lists. JSON has them all.
const LISTED: usize = 12;

#[derive(Serialize)]
pub(crate) struct State {
    tick: Time,
    running: Option<TaskId>,
    ready: Vec<TaskId>,
    sleepers: Vec<(Time, Vec<TaskId>)>,
    waiters: Vec<(u64, Vec<TaskId>)>,
    /// Waits on anything but the clock or a task, by that thing's name.
    resources: Vec<(String, Vec<TaskId>)>,
}

impl State {
    pub fn of(words: Words<'_>) -> Self {
        let state: &LoopSummary = words.state;
        let running = state.numbered().find(|(_, task)| task.state() == TaskState::Running);
        let mut this = Self {
            tick: Time(state.kind, state.now),
            running: running.map(|(id, _)| id),
            ready: state.ready(),
            sleepers: Vec::new(),
            waiters: Vec::new(),
            resources: Vec::new(),
        };
        let mut waits: Vec<_> = state.waits().collect();
        waits.sort_unstable_by_key(|wait| {
            (if let On::Timeout(tick) = wait.on { On::Tick(tick) } else { wait.on }, wait.arrival)
        });
        for group in waits.chunk_by(|a, b| a.on == b.on) {
            let tasks = group.iter().map(|wait| wait.task).collect();
            match group[0].on {
                On::Task(number) => this.waiters.push((number, tasks)),
                On::Tick(tick) | On::Timeout(tick) => {
                    this.sleepers.push((Time(state.kind, tick), tasks))
                }
                on => this.resources.push((words.on(on), tasks)),
            }
        }
        this
    }

    pub fn text(&self, words: Words<'_>) -> String {
        let tasks = |tasks: &[TaskId]| list(tasks.iter().map(|task| words.task(*task)), ", ");
        let lines = "\n          ";
        let sleepers = self
            .sleepers
            .iter()
            .map(|(time, who)| format!("{}: {}", words.time(time.1), tasks(who)));
        let joined = self.waiters.iter().map(|(number, who)| (words.on(On::Task(*number)), who));
        let awaited: Vec<_> =
            joined.chain(self.resources.iter().map(|(name, who)| (name.clone(), who))).collect();
        format!(
            "Running   {}\nReady     {}\nSleepers  {}\nWaiters   {}",
            tasks(self.running.as_slice()),
            tasks(&self.ready),
            list(sleepers, lines),
            list(awaited.iter().map(|(name, who)| format!("for {name}: {}", tasks(who))), lines),
        )
    }
}

fn list(items: impl ExactSizeIterator<Item = String>, separator: &str) -> String {
    let hidden = items.len().saturating_sub(LISTED);
    let mut items: Vec<_> = items.take(LISTED).collect();
    items.extend((hidden > 0).then(|| format!("… {} more", grouped(hidden))));
    if items.is_empty() { "nobody".into() } else { items.join(separator) }
}
