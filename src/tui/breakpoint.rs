//! Steps at which `c` and `C` stop.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::event::{Place, TaskId, Tick};
use crate::history::Moment;
use crate::text::harmless;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Breakpoint {
    /// Each step of every task with this name, or of the task with this number.
    Task(String),
    /// The first step at or after this tick.
    Tick(Tick),
    /// Each step that makes a request or raises on this line of a file whose path ends so.
    Line(String, u32),
    /// Each step in which a task ends by raising.
    Raise,
}

impl Breakpoint {
    pub(super) fn is_hit(&self, moment: Moment<'_>) -> bool {
        let Some((task, _)) = moment.stepped() else { return false };
        match self {
            Self::Task(_) => self.is_on_task(moment, task),
            Self::Tick(tick) => {
                let before = || moment.history.at(moment.step() - 1).filter(|it| it.step() > 0);
                let was_earlier = |it: Moment| it.now < *tick || it.loop_index != moment.loop_index;
                moment.now >= *tick && before().is_none_or(was_earlier)
            }
            Self::Line(..) => moment.account().is_some_and(|account| {
                let requests = account.asked.iter().filter_map(|(_, place)| *place);
                // A task that returns has only the place of its last request.
                let stops_there = !account.finished || Self::Raise.is_hit(moment);
                let stop = account.place.filter(|_| stops_there);
                requests.chain(stop).any(|place| self.is_on_line(moment, place))
            }),
            Self::Raise => moment.outcome(task).is_some_and(|outcome| outcome.raised().is_some()),
        }
    }

    pub(super) fn is_on_task(&self, moment: Moment<'_>, task: TaskId) -> bool {
        matches!(self, Self::Task(name) if moment.task(task).name == name || name.parse() == Ok(task.0))
    }

    pub(super) fn is_on_line(&self, moment: Moment<'_>, place: Place) -> bool {
        let Self::Line(file, line) = self else { return false };
        let (ours, theirs) = (|| Path::new(moment.history.summary.path(place)), Path::new(file));
        *line == place.line.get() && (ours().ends_with(theirs) || theirs.ends_with(ours()))
    }
}

impl FromStr for Breakpoint {
    type Err = &'static str;

    fn from_str(spec: &str) -> Result<Self, Self::Err> {
        if spec == "raise" {
            Ok(Self::Raise)
        } else if let Some(name) = spec.strip_prefix("task:").filter(|name| !name.is_empty()) {
            Ok(Self::Task(name.into()))
        } else if let Some(tick) = spec.strip_prefix("tick:") {
            tick.parse().map(Self::Tick).or(Err("a tick is a whole number"))
        } else {
            let (file, line) = spec.rsplit_once(':').unwrap_or_default();
            let line = line.parse().ok().filter(|line| *line > 0 && !file.is_empty());
            let file = file.trim_start_matches("./").into();
            line.map(|line| Self::Line(file, line))
                .ok_or("expected task:NAME, tick:N, FILE:LINE or raise")
        }
    }
}

impl fmt::Display for Breakpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Task(name) => write!(f, "task:{}", harmless(name)),
            Self::Tick(tick) => write!(f, "tick:{tick}"),
            Self::Line(file, line) => write!(f, "{}:{line}", harmless(file)),
            Self::Raise => f.write_str("raise"),
        }
    }
}
