//! What loopdbg says about a run, in words and as JSON. The debugger shows the same words.

mod asides;
mod causes;
mod explanation;
#[cfg(feature = "cli")]
mod json;
#[cfg(feature = "cli")]
mod perfetto;
mod shutdown;
#[cfg(feature = "cli")]
mod state;
mod stuck;
#[cfg(test)]
mod tests;
#[cfg(feature = "cli")]
mod trace;
mod verdict;
mod words;
mod writer;

pub(crate) use self::explanation::Explanation;
pub(crate) use self::words::Words;
#[cfg(feature = "cli")]
pub(crate) use self::{
    json::JsonReport,
    perfetto::{Perfetto, TRACE_START},
    shutdown::so_far as shutdown_so_far,
    state::State,
    trace::{Traced, Tracer},
    writer::Tone,
};
