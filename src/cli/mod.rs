//! The command line, for the `loopdbg` binary and for users' own.

mod args;
mod check;
mod debug;
mod files;
mod hunt;
mod panics;
mod progress;
mod reader;
mod reopening;
mod run;
mod source;
mod target;

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches};
use color_eyre::eyre::{Result, bail, ensure};

use self::args::{Cli, Command, TargetArgs};
use crate::platform::Console;
use crate::python;
use crate::run::{Kind, Program};
use crate::runtime::IntoCoroutine;
use crate::text::harmless;

/// Gives your async code the whole command line: the debugger, `run` and `hunt`.
///
/// It takes an `async fn`, a [`Program`], or several programs to choose from. It reads the process's
/// arguments, and ends the process.
///
/// ```no_run
/// async fn app() -> loopdbg::Result {
///     let woke = loopdbg::sleep(loopdbg::random(1..10)).await;
///     println!("woke at {woke}");
///     Ok(())
/// }
///
/// loopdbg::main(app)
/// ```
#[track_caller]
pub fn main(programs: impl Programs) -> ! {
    let binary = std::env::args_os().next().unwrap_or_default().to_string_lossy().into_owned();
    let programs = programs.into_programs(file_name(&binary));
    let status = match Console::open() {
        Ok(console) => Context { binary, programs, console: Arc::new(console) }.main(),
        Err(_) => Status::Unable,
    };
    python::end_programs();
    std::process::exit(status as i32)
}

/// What [`main`] accepts: an `async fn`, a [`Program`] or a `Vec` of them.
pub trait Programs: sealed::Sealed {
    #[doc(hidden)]
    #[track_caller]
    fn into_programs(self, binary: &str) -> Vec<Program>;
}

impl<F: Fn() -> C + Send + Sync + 'static, C: IntoCoroutine> Programs for F {
    fn into_programs(self, binary: &str) -> Vec<Program> {
        vec![Program::new(binary, self)]
    }
}

impl Programs for Program {
    fn into_programs(self, _: &str) -> Vec<Program> {
        vec![self]
    }
}

impl Programs for Vec<Program> {
    fn into_programs(self, _: &str) -> Self {
        self
    }
}

mod sealed {
    use super::{IntoCoroutine, Program};

    pub trait Sealed {}

    impl<F: Fn() -> C, C: IntoCoroutine> Sealed for F {}

    impl Sealed for Program {}

    impl Sealed for Vec<Program> {}
}

/// The exit status.
#[derive(Clone, Copy)]
enum Status {
    Fine = 0,
    /// The program has a fault.
    Fault = 1,
    /// loopdbg could not do the job.
    Unable = 2,
}

struct Context {
    /// As it was typed.
    binary: String,
    programs: Vec<Program>,
    console: Arc<Console>,
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Context {
    fn main(&self) -> Status {
        panics::install_hook(self.console.clone());
        self.dispatch().unwrap_or_else(|error| {
            let io_kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
            let json_kind =
                error.downcast_ref::<serde_json::Error>().and_then(|it| it.io_error_kind());
            if io_kind.or(json_kind) == Some(io::ErrorKind::BrokenPipe) {
                return Status::Fine;
            }
            // There is nowhere left to tell of a failure to tell.
            let _ = writeln!(&self.console.err, "error: {error:#}");
            Status::Unable
        })
    }

    fn grammar(&self) -> clap::Command {
        let grammar = Cli::command().name(file_name(&self.binary).to_owned());
        if self.programs.iter().any(|program| matches!(program.kind, Kind::Swarm(_))) {
            return grammar.after_help(args::EXAMPLES);
        }
        // Somebody's own binary has no swarm, and its users have no loop in Python to check.
        let hide_size = |arg: clap::Arg| if arg.get_id() == "tasks" { arg.hide(true) } else { arg };
        grammar.mut_args(hide_size).mut_subcommands(|command| {
            let is_hidden = matches!(command.get_name(), "source" | "check");
            command.hide(is_hidden).mut_args(hide_size)
        })
    }

    fn dispatch(&self) -> Result<Status> {
        let cli = match self.grammar().try_get_matches() {
            Ok(matches) => Cli::from_arg_matches(&matches)?,
            Err(help) if !help.use_stderr() => return Ok(help.print().map(|()| Status::Fine)?),
            Err(error) => {
                // After a mistyped command, what follows it is what clap stumbles on.
                let first =
                    std::env::args_os().nth(1).unwrap_or_default().to_string_lossy().into_owned();
                if first.chars().all(char::is_alphabetic)
                    && self.grammar().find_subcommand(&first).is_none()
                {
                    self.base(&TargetArgs { target: Some(first), ..TargetArgs::default() })?;
                }
                let mut words =
                    std::env::args_os().skip(1).take_while(|it| it != "--python").take(2);
                ensure!(
                    !words.any(|word| word == "python" || word == "python3"),
                    "leave out `python`, and name the program alone; --python chooses the interpreter"
                );
                let is_stray = matches!(
                    error.kind(),
                    ErrorKind::UnknownArgument | ErrorKind::ArgumentConflict
                );
                let tip = "; a program's own arguments go after `--`, as in `app.py -- --verbose`";
                bail!(one_line(&error) + if is_stray && self.names_python() { tip } else { "" })
            }
        };
        match cli.command {
            None => self.debug(cli.debug),
            Some(Command::Run(args)) => self.run(&args),
            Some(Command::Hunt(args)) => self.hunt(&args),
            Some(Command::Check(args)) => self.check(&args),
            Some(Command::Source(args)) => self.source(&args),
            Some(Command::List) => self.print(self.programs.iter().map(|program| {
                format!("{:<12}{}", format!("{} ", program.name), program.about)
                    .trim_end()
                    .to_owned()
            })),
            Some(Command::Completions { shell }) => {
                let mut script = Vec::new();
                clap_complete::generate(
                    shell,
                    &mut self.grammar(),
                    file_name(&self.binary),
                    &mut script,
                );
                (&self.console.out).write_all(&script)?;
                Ok(Status::Fine)
            }
        }
    }

    /// Whether a command line that could not be parsed names a Python program.
    fn names_python(&self) -> bool {
        let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
        let mut words = words.filter(|word| self.grammar().find_subcommand(word).is_none());
        words.any(|word| {
            let is_flag = word.starts_with('-');
            let is_module = word == "-m";
            let target = TargetArgs { target: Some(word), ..TargetArgs::default() };
            is_module || (!is_flag && self.base(&target).is_ok_and(|plan| plan.is_python()))
        })
    }

    fn print(&self, mut lines: impl Iterator<Item = String>) -> Result<Status> {
        let mut out = BufWriter::new(&self.console.out);
        lines.try_for_each(|line| writeln!(out, "{line}"))?;
        out.flush()?;
        Ok(Status::Fine)
    }
}

/// The cause and any tip, without the usage that follows.
fn one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let lines = text
        .lines()
        .map(str::trim)
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let useful = lines.filter(|line| !line.is_empty() && !line.contains("as a value, use"));
    harmless(useful.collect::<Vec<_>>().join(" ").trim_start_matches("error: ")).into()
}
