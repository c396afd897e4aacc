//! The commands that a report ends with.

use std::fmt;

use crate::at::At;
use crate::recording::Draft;
use crate::run::Plan;
use crate::text::harmless;

/// How to open a run in the debugger.
pub(super) struct Reopening {
    pub command: String,
    /// What runs the program again, when `command` opens a recording without locals.
    pub rerun: Option<String>,
    /// Why `command` may not lead to the very place.
    caveat: Option<String>,
}

impl Reopening {
    /// For a run that its plan repeats.
    pub fn repeat(plan: &Plan, at: At) -> Self {
        Self { command: plan.command(at), rerun: None, caveat: None }
    }

    pub fn recording(plan: &Plan, path: &str, has_values: bool, at: At) -> Self {
        let rerun = (!has_values && plan.is_python()).then(|| plan.command(at));
        Self { command: plan.command_opening(path, at), rerun, caveat: None }
    }

    /// Keeps the draft, and opens that.
    pub fn kept(plan: &Plan, draft: Draft, at: At) -> Self {
        match draft.keep(&plan.name) {
            Ok(kept) if kept.is_whole => Self::recording(plan, &kept.path, false, at),
            Ok(kept) => Self {
                command: plan.command_opening(&kept.path, At::End),
                rerun: Some(plan.command(at)),
                caveat: Some("Only the start of this long run was kept; --save keeps all.".into()),
            },
            Err(error) => Self {
                caveat: Some(format!("This run could not be kept ({error}), and may not repeat.")),
                ..Self::repeat(plan, at)
            },
        }
    }

    pub fn under(&self, heading: &str) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            self.caveat.iter().try_for_each(|caveat| writeln!(f, "{}", harmless(caveat)))?;
            write!(f, "{heading}:\n  {}", self.command)?;
            self.rerun
                .iter()
                .try_for_each(|it| write!(f, "\nOr run it again, with locals:\n  {it}"))
        })
    }
}
