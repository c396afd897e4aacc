//! The command line's grammar.

use std::ops::Range;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, value_parser};

use crate::at::At;
use crate::event::StepNumber;
use crate::swarm::MAX_TASKS;
use crate::tui::Breakpoint;

pub(super) const EXAMPLES: &str = "\
Examples:
  loopdbg family                      step through a first program
  loopdbg deadlock --at deadlock      open where the cycle closed
  loopdbg run countdowns --trace      print every step
  loopdbg hunt swarm -n 6000          find, explain and shrink a failing seed
  loopdbg app.py -- --verbose         debug a Python program, with its arguments
  loopdbg run pytest -- -k slow       run a console script, and report
  loopdbg last                        open the newest run that was kept
  loopdbg run app.py --save x.loopdbg keep a run, to open anywhere
  loopdbg check my_loop.py            test your own run_all against the rules";

/// A time-travel debugger for event loops
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub debug: DebugArgs,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run to the end without a screen, and report
    Run(RunArgs),
    /// Try many seeds, and report the lowest that fails
    Hunt(HuntArgs),
    /// Test the run_all that a Python file defines against the rules
    Check(CheckArgs),
    /// Print a swarm as a runnable Python program
    Source(SourceArgs),
    /// List the built-in programs
    List,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// Which program to run, and how.
#[derive(Args, Default)]
pub(super) struct TargetArgs {
    /// A name from `list`; a Python file, folder, .pyz or console script; a recording, or `last`
    pub target: Option<String>,
    /// A Python module to run in place of a file
    #[arg(short = 'm', value_name = "MODULE", conflicts_with = "target")]
    pub module: Option<String>,
    /// The Python program's own arguments
    #[arg(last = true)]
    pub args: Vec<String>,
    /// The interpreter or its environment [default: the active one, else a .venv, else python3]
    #[arg(long, value_name = "PATH")]
    pub python: Option<String>,
    /// For asyncio. auto is real, but a hunt skips time while the program touches nothing outside.
    /// virtual always skips it, and the program then really deletes, calls and expires things
    /// that are not due [default: auto]
    #[arg(long, value_parser = ["auto", "virtual", "real"])]
    pub clock: Option<String>,
    /// With --clock virtual, end the run before it first touches anything outside its process
    #[arg(long)]
    pub sealed: bool,
    /// The swarm's size, at most 5,000,000 [default: 50]
    #[arg(short = 'n', long, value_name = "N", allow_negative_numbers = true,
          value_parser = value_parser!(u32).range(1..=i64::from(MAX_TASKS)))]
    pub tasks: Option<u32>,
    /// Take the next task from the ready queue by seed, not from its front
    #[arg(long)]
    pub shuffle: bool,
    /// Stop after this many steps [default: none for asyncio, else 10,000,000]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub max_steps: Option<StepNumber>,
    /// Stop a run after this much real time [default: none, but 10 in a hunt]
    #[arg(long, value_name = "SECONDS", value_parser = positive_seconds, allow_negative_numbers = true)]
    pub timeout: Option<Duration>,
    /// How long a Python program has to shut down once it is stopped [default: 3], or a Rust
    /// program waits when only another thread could wake a task [default: 1]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    pub grace: Option<Duration>,
    /// Show and record the values of passwords, tokens and the like, which are otherwise masked
    #[arg(long)]
    pub show_secrets: bool,
}

/// Which of a program's runs.
#[derive(Args, Default)]
pub(super) struct SeedArgs {
    /// Fixes a swarm, the shuffle, a program's random numbers and asyncio's lateness [default: 0,
    /// but Python's chance is left alone]
    #[arg(long, value_name = "S", allow_negative_numbers = true)]
    pub seed: Option<u64>,
    /// Use the smallest version of this seed's run that still fails the same way
    #[arg(long)]
    pub shrink: bool,
    /// Run it on this file's run_all too, and mark the first difference
    #[arg(long, value_name = "FILE.py")]
    pub against: Option<String>,
}

#[derive(Args)]
pub(super) struct DebugArgs {
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    pub seed: SeedArgs,
    /// Open there
    #[arg(long, value_name = "STEP|end|deadlock", allow_negative_numbers = true)]
    pub at: Option<At>,
    /// A breakpoint: task:NAME, tick:N, FILE:LINE or raise
    #[arg(long = "break", value_name = "SPEC")]
    pub breakpoints: Vec<Breakpoint>,
}

#[derive(Args)]
pub(super) struct RunArgs {
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    pub seed: SeedArgs,
    /// Stop there, and print the state
    #[arg(long, value_name = "STEP|end|deadlock", allow_negative_numbers = true)]
    pub at: Option<At>,
    /// Print one JSON object and nothing else
    #[arg(long)]
    pub json: bool,
    /// Add a line for each step
    #[arg(long)]
    pub trace: bool,
    #[command(flatten)]
    pub save: SaveArgs,
    /// Write a Chrome trace, for Perfetto
    #[arg(long, value_name = "FILE")]
    pub perfetto: Option<String>,
}

#[derive(Args)]
pub(super) struct HuntArgs {
    #[command(flatten)]
    pub target: TargetArgs,
    /// The seeds to try; B is excluded
    #[arg(long, value_name = "A..B", default_value = "0..1000", value_parser = seeds, allow_hyphen_values = true)]
    pub seeds: Range<u64>,
    /// Go on after a failure
    #[arg(long)]
    pub all: bool,
    /// How many seeds run at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024), allow_negative_numbers = true)]
    pub jobs: Option<u16>,
    #[command(flatten)]
    pub save: SaveArgs,
    /// Print one JSON object and nothing else
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(super) struct SaveArgs {
    /// Write a recording of the run; in a hunt, of the lowest failing one
    #[arg(long, value_name = "FILE.loopdbg")]
    pub save: Option<String>,
    /// Leave locals, results, exceptions' messages and output out of the files written
    #[arg(long)]
    pub no_values: bool,
}

#[derive(Args)]
pub(super) struct CheckArgs {
    /// It defines run_all(coros). Sleep, Spawn and Join are predefined for it
    #[arg(value_name = "FILE.py")]
    pub file: String,
    /// The interpreter or its environment [default: the active one, else a .venv, else python3]
    #[arg(long, value_name = "PATH")]
    pub python: Option<String>,
    /// How long the loop may go without resuming a task [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = positive_seconds, allow_negative_numbers = true)]
    pub timeout: Option<Duration>,
    /// Print one JSON object and nothing else
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(super) struct SourceArgs {
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    pub seed: SeedArgs,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    // A year, so that no sum of durations overflows.
    let seconds = text.parse::<f64>().ok().filter(|seconds| (0.0..=3.2e7).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds, up to a year")
}

fn positive_seconds(text: &str) -> Result<Duration, &'static str> {
    Some(seconds(text)?).filter(|time| !time.is_zero()).ok_or("expected more than 0 seconds")
}

fn seeds(text: &str) -> Result<Range<u64>, &'static str> {
    let ends =
        text.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    let seeds: Range<u64> = ends.ok_or("expected two whole numbers, as in 0..1000")?;
    if seeds.is_empty() { Err("the range is empty: its end is excluded") } else { Ok(seeds) }
}
