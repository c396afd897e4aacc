//! A place in a run, as `--at` names it.

use std::fmt;
use std::str::FromStr;

use crate::event::StepNumber;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum At {
    Step(StepNumber),
    End,
    Deadlock,
}

impl fmt::Display for At {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step(step) => step.fmt(f),
            Self::End => f.write_str("end"),
            Self::Deadlock => f.write_str("deadlock"),
        }
    }
}

impl FromStr for At {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "end" => Ok(Self::End),
            "deadlock" => Ok(Self::Deadlock),
            _ => text.parse().map(Self::Step).or(Err("expected a step number, end or deadlock")),
        }
    }
}
