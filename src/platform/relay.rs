//! Under `run` we stand where the program would, so the signals that we get are meant for it.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::SigSet;
use rustix::process::Signal;
use signal_hook::iterator::Signals;

use super::job::{Job, Placement, shell};
use super::signals::{die_of, ignored_signals};
use super::terminal::SavedModes;

const RELAYED: [Signal; 7] = {
    use Signal as S;
    [S::INT, S::TERM, S::HUP, S::QUIT, S::USR1, S::USR2, S::TSTP]
};

/// `timeout` and some launchers send a signal twice, to us and to our group.
const ECHO: Duration = Duration::from_millis(100);

/// How long after the program's end a signal is ignored, so that the report is written whole.
const REPORTING: Duration = Duration::from_millis(500);

/// Where no shell controls jobs, as under `ssh -t`, this lets Ctrl-C end a suspension.
const RESUMER: &str = "trap 'kill -s CONT 0' INT; read -r _";

/// How long a program has to suspend itself, perhaps after putting its screen away.
const SUSPENSION: Duration = Duration::from_millis(200);

/// Answers each line, until a signal to our whole process group kills it.
const WITNESS: &str = "ulimit -c 0; while read -r _; do echo; done";

pub(crate) struct Relay {
    signals: Option<Signals>,
    /// The signals that have come, each with whether it went to our whole group.
    pending: VecDeque<(Signal, bool)>,
    witness: Option<Child>,
    latest: Option<(Signal, Instant)>,
    modes: SavedModes,
}

/// A signal that asks the program to end.
#[derive(Clone, Copy)]
pub(crate) struct Received {
    pub signal: Signal,
    is_for_group: bool,
    /// Whether the program got it at the same moment as we did.
    pub has_arrived: bool,
}

impl Relay {
    /// Takes the signals from now on, and notes the terminal's modes.
    pub fn open() -> io::Result<Self> {
        let is_ignored = ignored_signals();
        // An ignored signal stays so, and the program inherits that. But it must heed our SIGINT.
        let relayed = RELAYED.into_iter().filter(|it| *it == Signal::INT || !is_ignored(*it));
        Ok(Self {
            signals: Some(Signals::new(relayed.map(Signal::as_raw))?),
            pending: VecDeque::new(),
            witness: Some(witness()?),
            latest: None,
            modes: SavedModes::now(),
        })
    }

    /// Without a terminal the program gains nothing by being beside us.
    pub fn placement(&self) -> Placement {
        if self.modes.has_terminal() { Placement::BesideUs } else { Placement::Apart }
    }

    /// The next signal that asks the program to end. Others are passed on here.
    pub fn receive(&mut self, job: &mut Job) -> Option<Received> {
        while let Some((signal, is_for_group)) = self.next_signal() {
            if signal == Signal::TSTP {
                suspend(job);
                continue;
            }
            let has_arrived = is_for_group && job.is_in_our_group();
            let received = Received { signal, is_for_group, has_arrived };
            if ![Signal::INT, Signal::TERM, Signal::HUP].contains(&signal) {
                received.pass_on(job);
            } else if !self.latest.is_some_and(|(it, when)| it == signal && when.elapsed() < ECHO) {
                self.latest = Some((signal, Instant::now()));
                job.find_members();
                return Some(received);
            }
        }
        None
    }

    /// Puts the terminal's modes back. After a program that `has_finished` in a pipeline, they may
    /// be a pager's.
    pub fn restore_terminal(&self, has_finished: bool) {
        self.modes.restore(has_finished);
    }

    fn next_signal(&mut self) -> Option<(Signal, bool)> {
        let mut came: Vec<_> = self.signals.as_mut()?.pending().collect();
        let asks = came.iter().any(|signal| *signal != Signal::TSTP.as_raw());
        let is_for_group = asks && self.has_hit_witness();
        // Those that came while there was no witness are taken to be like the one that killed it.
        came.extend(
            self.signals.as_mut().filter(|_| is_for_group).into_iter().flat_map(Signals::pending),
        );
        let came = came.into_iter().filter_map(Signal::from_named_raw);
        self.pending.extend(came.map(|signal| (signal, is_for_group)));
        self.pending.pop_front()
    }

    /// No portable call tells whether a signal was sent to a process or to its group.
    fn has_hit_witness(&mut self) -> bool {
        // The kernel signals a group's members one after another.
        std::thread::sleep(Duration::from_millis(2));
        let Some(Child { stdin: Some(ask), stdout: Some(answer), .. }) = &mut self.witness else {
            return false;
        };
        let is_dead = writeln!(ask).is_err()
            || (super::is_readable(answer, Duration::from_secs(2))
                && answer.read_exact(&mut [0]).is_err());
        if is_dead {
            self.dismiss_witness();
            self.witness = witness().ok();
        }
        is_dead
    }

    fn dismiss_witness(&mut self) {
        if let Some(mut witness) = self.witness.take() {
            let _ = witness.kill();
            let _ = witness.wait();
        }
    }
}

impl Drop for Relay {
    /// The signals are our own again, but for a moment in which the report is being written.
    fn drop(&mut self) {
        self.dismiss_witness();
        let (Some(mut signals), ended) = (self.signals.take(), Instant::now()) else { return };
        std::thread::spawn(move || {
            for signal in signals.forever().filter_map(Signal::from_named_raw) {
                if signal == Signal::TSTP {
                    let _ = signal_hook::low_level::raise(Signal::STOP.as_raw());
                } else if ended.elapsed() > REPORTING {
                    die_of(signal);
                }
            }
        });
    }
}

impl Received {
    /// Sends it to the program, unless it has arrived. SIGINT always means Ctrl-C, which is for
    /// the whole job.
    pub fn pass_on(self, job: &mut Job) {
        match self {
            Self { has_arrived: true, .. } => {}
            Self { is_for_group: true, signal, .. } => job.signal_all(signal),
            Self { signal: Signal::INT, .. } => job.signal_all(Signal::INT),
            Self { signal, .. } => job.signal_program(signal),
        }
    }
}

fn witness() -> io::Result<Child> {
    shell(WITNESS).stdout(Stdio::piped()).spawn()
}

/// Returns when we are resumed.
fn suspend(job: &mut Job) {
    if !job.is_in_our_group() {
        job.signal_all(Signal::TSTP);
    }
    let started = Instant::now();
    while !job.is_suspended() && started.elapsed() < SUSPENSION {
        std::thread::sleep(Duration::from_millis(2));
    }
    if !job.is_suspended() {
        job.signal_all(Signal::STOP);
    }
    let resumer = shell(RESUMER).stdout(Stdio::null()).spawn();
    let _ = signal_hook::low_level::raise(Signal::STOP.as_raw());
    job.signal_all(Signal::CONT);
    // Waiting closes its pipe, which ends it.
    let _ = resumer.map(|mut it| it.wait());
}

/// Keeps the relayed signals from this thread until the guard is dropped.
///
/// Their handler then runs on the thread that reads the program's records. So that thread knows of
/// a signal before it reads any record of the program's reaction to it.
pub(crate) fn leave_signals_to_other_threads() -> impl Drop {
    struct Guard(SigSet);
    impl Drop for Guard {
        fn drop(&mut self) {
            let _ = self.0.thread_unblock();
        }
    }
    let relayed = RELAYED.map(|it| nix::sys::signal::Signal::try_from(it.as_raw()));
    let guard = Guard(relayed.into_iter().flatten().collect());
    let _ = guard.0.thread_block();
    guard
}
