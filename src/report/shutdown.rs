//! What a report says of how the run was watched, and of a shutdown that hung.

use super::verdict::script_raised;
use super::words::Words;
use super::writer::{Line, Tone, Writer};
use crate::diagnosis::{Knots, Summary};
use crate::event::{Ending, Stop};
use crate::text::harmless;

pub(super) fn notes(run: &Summary) -> impl Iterator<Item = Line> {
    run.notes_that_matter().map(|note| heading(harmless(&note.to_string()).into()))
}

/// The account of a shutdown that did not end by itself. If nothing has moved since the lines that
/// were `told`, it is only its heading.
pub(super) fn hang(run: &Summary, told: &[Line]) -> Vec<Line> {
    let Some(shutdown) = run.shutdown.as_deref() else { return Vec::new() };
    let text = match &shutdown.ending {
        None => return Vec::new(),
        Some(Ending::Raised(raised)) => {
            return vec![heading(format!("Then it failed. {}", script_raised(shutdown, raised)))];
        }
        Some(Ending::Deadlock) => "Then its shutdown deadlocked, and it was interrupted again.",
        Some(Ending::Stopped(Stop::Interrupted)) => {
            "It had not finished its shutdown when a second Ctrl-C killed it."
        }
        Some(Ending::Stopped(Stop::Grace)) => {
            "Then its shutdown outlasted --grace, and it was ended by force."
        }
        Some(_) => "It ran on after the signal, until the timeout.",
    };
    let mut lines = account(shutdown, text);
    if lines[1..].iter().all(|line| told.iter().any(|it| it.text == line.text)) {
        lines.truncate(1);
    }
    lines
}

/// The account of a shutdown that is taking long.
pub(crate) fn so_far(run: &Summary) -> Vec<Line> {
    let text = "The program runs on, or its shutdown hangs. A second Ctrl-C kills it.";
    run.shutdown.as_deref().map_or_else(|| vec![heading(text.into())], |it| account(it, text))
}

fn account(shutdown: &Summary, text: &str) -> Vec<Line> {
    let lines = vec![heading(text.into())];
    let Some(state) = shutdown.reported().filter(|_| shutdown.is_watched()) else { return lines };
    let mut writer = Writer { words: Words::new(shutdown, state), lines };
    let knots = Knots::find(state, state.deadlocked);
    writer.cycles(&knots);
    writer.causes();
    writer.unfinished(&knots);
    // The steps of a shutdown are in no history, so there is nowhere to link to.
    writer.lines.into_iter().map(|line| Line { link: None, ..line }).collect()
}

fn heading(text: String) -> Line {
    Line { text, tone: Tone::Heading, link: None }
}
