//! A task's outcome as text, for its event.

use std::fmt::{self, Write};

use compact_str::CompactString;

use super::core::Core;
use super::current;
use super::outcome::{Exception, Result};
use super::panics::catch;
use super::value::Value;
use crate::event::{Event, Outcome, Place, Raised};

/// The longest text kept for a value, in bytes.
const VALUE_LIMIT: usize = 1 << 16;

#[inline(never)]
pub(super) fn record_outcome() {
    let result =
        current::with("Loop", |core| core.outcome_in_step().clone()).expect("the task has ended");
    let text = describe(&result);
    current::with("Loop", |core| {
        let outcome = match &result {
            Ok(_) => Outcome::Returned(text),
            Err(exception) => Outcome::Raised(Box::new(raised(core, exception, text))),
        };
        core.engine.record(|| Event::Finished(outcome));
    });
}

fn raised(core: &mut Core, exception: &Exception, text: CompactString) -> Raised {
    let place = exception
        .origin()
        .and_then(|(path, line)| Place::new(core.files.id(path, &mut core.engine), *line));
    let from = exception.from.filter(|(home, _)| *home == core.id).map(|(_, task)| task);
    Raised { kind: exception.kind().into(), text, place, from }
}

fn describe(result: &Result<Value>) -> CompactString {
    struct Bounded(CompactString);
    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let fits = text.floor_char_boundary(VALUE_LIMIT - self.0.len());
            self.0.push_str(&text[..fits]);
            if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
        }
    }
    let mut text = Bounded(CompactString::default());
    let written = catch(|| match result {
        Ok(value) => write!(text, "{value:?}"),
        Err(exception) => write!(text, "{exception:?}"),
    });
    if !matches!(written, Ok(Ok(()))) {
        text.0.push('…');
    }
    text.0
}
