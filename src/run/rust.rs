//! Plays a program of Rust futures.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Observer, Played, Run, Streams, results_line};
use crate::event::{Ending, Event, File, LoopKind, Source, Stop, Stream, TaskId};
use crate::runtime::{Idle, Loop, note_task_panics};

/// Gives a line to print after a scenario's results.
pub(crate) type Epilogue = Option<Box<dyn FnOnce() -> String>>;
pub(super) type Setup = Arc<dyn Fn(&mut Loop) -> Epilogue + Send + Sync>;

#[derive(Clone)]
pub(crate) struct RustProgram {
    pub(super) setup: Setup,
    /// A scenario prints its results, uses no seed, and writes only through `log`.
    pub is_scenario: bool,
    pub(super) sources: Vec<(Cow<'static, str>, &'static str)>,
}

pub(super) fn play(program: &Arc<RustProgram>, run: &Run, observer: &mut impl Observer) -> Played {
    note_task_panics();
    let mut event_loop = Loop::with_order(run.order.clone(), run.seed);
    let sources = program.clone();
    let finder = Arc::new(move |path: &str| sources.find(path));
    event_loop.supervise(
        finder,
        observer.records(),
        run.streams == Streams::Muted || program.is_scenario,
    );
    event_loop.engine_mut().record(|| Event::Loop { index: 0, kind: LoopKind::Ours });
    let epilogue = (program.setup)(&mut event_loop);
    let given = event_loop.engine().task_count();

    let mut ending = drive(&mut event_loop, run, observer);
    if ending == Ending::Deadlock {
        event_loop.engine_mut().record(|| Event::Deadlock);
    }
    let main = event_loop.task(TaskId(0)).filter(|_| !program.is_scenario);
    let main_failed = main.filter(|main| matches!(main.outcome, Some(Err(_)))).map(|main| main.id);
    if let Some(task) = event_loop.first_panic().or(main_failed)
        && ending != Ending::Stopped(Stop::At)
    {
        ending = Ending::Failed(task);
    }
    if ending == Ending::Finished && program.is_scenario && observer.records() {
        let results = event_loop.tasks().take(given).filter_map(|task| {
            Some(task.outcome?.as_ref().map_or_else(|e| format!("{e:?}"), |v| format!("{v:?}")))
        });
        let mut text = results_line(results, event_loop.engine());
        text.extend(epilogue.map(|line| line() + "\n"));
        let bytes = text.into_bytes().into();
        event_loop.engine_mut().record(|| Event::Output { stream: Stream::Stdout, bytes });
    }
    let steps = event_loop.steps();
    observer.observe(&mut event_loop.engine_mut().events, steps);
    event_loop.engine_mut().recording = false;
    Played { ending, steps, threaded: event_loop.was_woken_from_outside() }
}

fn drive(event_loop: &mut Loop, run: &Run, observer: &mut impl Observer) -> Ending {
    loop {
        // Events go out before each poll, so a step that never returns hides none.
        event_loop.take_steps(run.limit.0 - event_loop.steps(), |engine| {
            let steps = engine.steps();
            observer.buffer(&mut engine.events, steps);
            observer.stop().is_none()
        });
        if let Some(stop) = run.stop(event_loop.engine(), observer) {
            return Ending::Stopped(stop);
        }
        let steps = event_loop.steps();
        observer.observe(&mut event_loop.engine_mut().events, steps);
        match event_loop.idle(run.grace) {
            Idle::Woken => event_loop.read_mail(),
            Idle::Finished => return Ending::Finished,
            Idle::Deadlock => return Ending::Deadlock,
            Idle::NoWake => return Ending::Stopped(Stop::NoWake),
        }
    }
}

impl RustProgram {
    fn find(&self, path: &str) -> File {
        let carried = self.sources.iter().find(|(name, _)| Path::new(path).ends_with(&**name));
        if let Some((name, text)) = carried {
            return File { path: name.to_string(), source: Source::Text((*text).into()) };
        }
        // The compiler's paths start at the workspace, which is above the binary or around us.
        let starts = [
            std::env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from),
            std::env::current_exe().ok(),
            std::env::current_dir().ok(),
        ];
        let mut folders = starts.iter().flatten().flat_map(|start| start.ancestors());
        let text = folders.find_map(|folder| std::fs::read_to_string(folder.join(path)).ok());
        File {
            path: path.into(),
            source: text.map_or(Source::Missing, |text| Source::Text(text.into())),
        }
    }
}
