//! A run as a user asks for it, and the command that asks for it again.

use std::sync::Arc;
use std::time::Duration;

use super::{Clock, Code, Kind, Lateness, Run, Streams};
use crate::at::At;
use crate::engine::Order;
use crate::event::{StepNumber, Stop};
use crate::runtime::GRACE;
use crate::secrets::Masker;
use crate::text::quote;

pub(crate) const DEFAULT_MAX_STEPS: StepNumber = 10_000_000;
const DEFAULT_TASKS: u32 = 50;

/// How long a Python program that we have interrupted has to shut down.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(crate) struct Plan {
    /// The name of the running binary.
    pub binary: String,
    /// The words that name the program, if the binary has more than one.
    pub target: Vec<String>,
    /// The program's name, for people.
    pub name: String,
    pub kind: Kind,
    pub tasks: Option<u32>,
    pub seed: Option<u64>,
    pub shuffle: bool,
    pub shrink: bool,
    pub max_steps: Option<StepNumber>,
    pub timeout: Option<Duration>,
    pub grace: Option<Duration>,
    /// The interpreter that the user named.
    pub python: Option<String>,
    pub clock: Option<Clock>,
    pub shows_secrets: bool,
    /// A file with a `run_all` to compare with.
    pub against: Option<String>,
    /// A script's own arguments.
    pub args: Vec<String>,
}

impl Plan {
    pub fn new(binary: String, target: Vec<String>, kind: Kind) -> Self {
        Self {
            binary,
            name: target.join(" "),
            target,
            kind,
            tasks: None,
            seed: None,
            shuffle: false,
            shrink: false,
            max_steps: None,
            timeout: None,
            grace: None,
            python: None,
            clock: None,
            shows_secrets: false,
            against: None,
            args: Vec::new(),
        }
    }

    /// Whether one seed can differ from another.
    pub fn uses_seed(&self) -> bool {
        self.can_shrink() || self.is_users_rust()
    }

    pub fn shows_seed(&self) -> bool {
        self.shuffle || self.seed.is_some() || self.is_swarm()
    }

    /// Whether the program is code in this process that may print, and start threads.
    pub fn is_users_rust(&self) -> bool {
        matches!(&self.kind, Kind::Fixed(Code::Rust(program)) if !program.is_scenario)
    }

    pub fn is_python(&self) -> bool {
        matches!(self.kind, Kind::Fixed(Code::Python(_)))
    }

    pub fn is_recording(&self) -> bool {
        matches!(self.kind, Kind::Fixed(Code::Recording(_)))
    }

    pub fn is_swarm(&self) -> bool {
        matches!(self.kind, Kind::Swarm(_))
    }

    /// Whether a failing run has anything to take away.
    pub fn can_shrink(&self) -> bool {
        self.shuffle || self.is_python() || self.is_swarm()
    }

    pub fn grace(&self) -> Duration {
        self.grace.unwrap_or(if self.is_python() { SHUTDOWN_GRACE } else { GRACE })
    }

    /// What masks the secrets in its events, unless they are to be shown or it can have none.
    pub fn masker(&self) -> Option<Masker> {
        let is_users = self.is_python() || self.is_users_rust() || self.is_recording();
        (is_users && !self.shows_secrets).then(|| Masker::new(&self.args))
    }

    pub fn with_seed(&self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self.clone() }
    }

    /// The run of `seed`, before any shrinking.
    pub fn run_of(&self, seed: u64) -> Run {
        let code = match &self.kind {
            Kind::Fixed(code) => code.clone(),
            Kind::Swarm(generate) => {
                Code::Swarm(Arc::new(generate(self.tasks.unwrap_or(DEFAULT_TASKS), seed)))
            }
        };
        let order = if self.shuffle { Order::Shuffled(seed) } else { Order::Fifo };
        // A recording opens whole, however long it is.
        let default = if self.is_recording() { StepNumber::MAX } else { DEFAULT_MAX_STEPS };
        Run {
            code,
            seed,
            is_seeded: true,
            order,
            clock: self.clock.unwrap_or(Clock::Real),
            limit: (self.max_steps.unwrap_or(default), Stop::StepLimit),
            is_default_limit: self.max_steps.is_none(),
            grace: self.grace(),
            lateness: if self.is_python() { Lateness::of(seed) } else { Lateness::None },
            streams: Streams::Muted,
            difference: None,
        }
    }

    /// The command that opens this run in the debugger.
    pub fn command(&self, at: At) -> String {
        let at = (at != At::Step(0)).then(|| ["--at".into(), at.to_string()]);
        self.command_for(None, at.into_iter().flatten())
    }

    /// The command that opens a recording of this run in the debugger.
    pub fn command_opening(&self, recording: &str, at: At) -> String {
        // A bare name could be taken for a scenario's or a command's.
        let is_clear = recording.contains(['/', '.']) && !recording.starts_with('-');
        let target = vec![format!("{}{recording}", if is_clear { "" } else { "./" })];
        let plain = Self::new(self.binary.clone(), target, self.kind.clone());
        Self { shows_secrets: self.shows_secrets, ..plain }.command(at)
    }

    /// A command with this plan's target and flags, and then `more`.
    pub fn command_for(
        &self,
        verb: Option<&str>,
        more: impl IntoIterator<Item = String>,
    ) -> String {
        let mut words = vec![self.binary.clone()];
        words.extend(verb.map(String::from));
        words.extend(self.target.iter().cloned());
        let values = [
            ("-n", self.tasks.map(|tasks| tasks.to_string())),
            ("--seed", self.seed.filter(|_| self.uses_seed()).map(|seed| seed.to_string())),
            ("--max-steps", self.max_steps.map(|steps| steps.to_string())),
            ("--grace", self.grace.map(|grace| grace.as_secs_f64().to_string())),
            ("--clock", self.clock.map(|clock| clock.flag().into())),
            ("--python", self.python.clone()),
            ("--against", self.against.clone()),
        ];
        for (flag, value) in values {
            words.extend(value.into_iter().flat_map(|value| [flag.into(), value]));
        }
        words.extend((self.clock == Some(Clock::Sealed)).then(|| "--sealed".into()));
        words.extend(self.shuffle.then(|| "--shuffle".into()));
        words.extend(self.shrink.then(|| "--shrink".into()));
        words.extend(self.shows_secrets.then(|| "--show-secrets".into()));
        words.extend(more);
        words.extend(self.args.first().map(|_| "--".into()));
        words.extend(match self.shows_secrets {
            true => self.args.clone(),
            false => Masker::default().arguments(&self.args),
        });
        words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
    }
}
