//! A program that can be run again and again.

use std::borrow::Cow;
use std::sync::Arc;

use super::Code;
use super::rust::{Epilogue, RustProgram, Setup};
use crate::runtime::{IntoCoroutine, Loop, task};
use crate::swarm::Swarm;

/// Async code with a name, for [`main`](crate::main) to offer.
///
/// A plain `async fn` is enough for `main`. Use this to offer several programs, or to carry source
/// text inside the binary.
///
/// ```
/// async fn app() {}
///
/// let program = loopdbg::Program::new("app", app).about("Does nothing, quickly");
/// ```
#[derive(Clone)]
pub struct Program {
    pub(crate) name: String,
    pub(crate) about: String,
    pub(crate) kind: Kind,
}

#[derive(Clone)]
pub(crate) enum Kind {
    /// The same code for every seed.
    Fixed(Code),
    /// Makes the swarm of a size and a seed.
    Swarm(fn(u32, u64) -> Swarm),
}

impl Program {
    /// A program whose one given task is `main()`. If that raises, the run has failed.
    ///
    /// `main` is called once for each run, and runs may be on several threads at once.
    #[track_caller]
    pub fn new<C: IntoCoroutine>(
        name: impl Into<String>,
        main: impl Fn() -> C + Send + Sync + 'static,
    ) -> Self {
        let site = std::panic::Location::caller();
        let setup = move |event_loop: &mut Loop| {
            event_loop.add(task("main", main()).made_at(site));
            None
        };
        Self::rust(name.into(), Arc::new(setup), false)
    }

    /// Sets the line that `list` shows.
    #[must_use]
    pub fn about(self, about: impl Into<String>) -> Self {
        Self { about: about.into(), ..self }
    }

    /// Carries the text of the source file whose path ends in `path`.
    ///
    /// Any other file is looked for on disk, so this matters only to a binary that runs far from
    /// its checkout.
    #[must_use]
    pub fn source(mut self, path: impl Into<Cow<'static, str>>, text: &'static str) -> Self {
        if let Kind::Fixed(Code::Rust(program)) = &mut self.kind {
            Arc::make_mut(program).sources.push((path.into(), text));
        }
        self
    }

    pub(crate) fn scenario(
        name: &str,
        setup: impl Fn(&mut Loop) -> Epilogue + Send + Sync + 'static,
    ) -> Self {
        Self::rust(name.into(), Arc::new(setup), true)
    }

    pub(crate) fn swarm(generate: fn(u32, u64) -> Swarm) -> Self {
        Self { name: "swarm".into(), about: String::new(), kind: Kind::Swarm(generate) }
    }

    fn rust(name: String, setup: Setup, is_scenario: bool) -> Self {
        let program = RustProgram { setup, is_scenario, sources: Vec::new() };
        Self { name, about: String::new(), kind: Kind::Fixed(Code::Rust(Arc::new(program))) }
    }
}
