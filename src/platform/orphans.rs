//! In a hunt, ends what each run leaves behind, even a daemon in a session of its own.
//!
//! Linux can make us the parent of every such process. Elsewhere only a run's group is ended.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rustix::process::{Pid, Signal, WaitOptions};

use super::job::jobs;
use super::processes::{table, with_descendants};

/// Set once we adopt orphans: the process groups of ourselves and of the children that a shell had
/// started before it became loopdbg. No run is ever in one of them.
static SPARED: OnceLock<Vec<Option<Pid>>> = OnceLock::new();
static LEDGER: Mutex<Ledger> =
    Mutex::new(Ledger { begun: 0, running: Vec::new(), orphans: Vec::new() });

struct Ledger {
    /// How many runs have begun, and the numbers of those that have not ended.
    begun: u64,
    running: Vec<u64>,
    /// Each with how many runs had begun when it was first seen. It is from one of those.
    orphans: Vec<(Pid, u64)>,
}

pub(crate) fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    let family = with_descendants(&table(), &[rustix::process::getpid()]);
    SPARED.get_or_init(|| family.into_iter().map(|it| it.group).collect());
}

/// One run. An orphan is killed once every run that it could be from has ended.
pub(crate) struct OrphanScope {
    number: u64,
    /// Set when the run cannot have left any, which spares the search.
    pub has_none: bool,
}

impl OrphanScope {
    /// Gives nothing unless orphans are adopted.
    pub fn open() -> Option<Self> {
        SPARED.get().map(|_| {
            let mut ledger = ledger();
            let number = ledger.begun;
            ledger.begun += 1;
            ledger.running.push(number);
            Self { number, has_none: false }
        })
    }
}

impl Drop for OrphanScope {
    fn drop(&mut self) {
        let mut ledger = ledger();
        ledger.running.retain(|run| *run != self.number);
        if self.has_none || !cfg!(target_os = "linux") {
            return;
        }
        let (jobs, table) = (jobs(), table());
        let ours = Some(rustix::process::getpid());
        let is_spared = |group| SPARED.get().is_none_or(|spared| spared.contains(&group));
        for child in
            table.iter().filter(|it| it.parent == ours && !is_spared(it.group)).map(|it| it.id)
        {
            let is_known = jobs.iter().any(|job| [job.program, job.keeper].contains(&child))
                || ledger.orphans.iter().any(|(id, _)| *id == child);
            let begun = ledger.begun;
            ledger.orphans.extend((!is_known).then_some((child, begun)));
        }
        drop(jobs);
        let oldest = ledger.running.first().copied().unwrap_or(u64::MAX);
        let due = ledger.orphans.extract_if(.., |(_, begun)| *begun <= oldest);
        let due: Vec<_> = due.map(|(id, _)| id).collect();
        // Parents come first, so each of the others is our child by the time we wait for it.
        for process in with_descendants(&table, &due) {
            if rustix::process::kill_process(process.id, Signal::KILL).is_ok() {
                let _ = rustix::process::waitpid(Some(process.id), WaitOptions::empty());
            }
        }
    }
}

fn ledger() -> MutexGuard<'static, Ledger> {
    LEDGER.lock().unwrap_or_else(PoisonError::into_inner)
}
