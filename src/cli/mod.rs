//! The command line, for the `loopdbg` binary and for users' own.

mod args;
mod check;
mod files;
mod hunt;
mod progress;
mod run;
mod target;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::Arc;

use clap::{CommandFactory, FromArgMatches};
use color_eyre::eyre::{Result, bail, ensure};

use self::args::{Cli, Command, DebugArgs, SourceArgs};
use crate::at::At;
use crate::platform::{Console, Spools};
use crate::run::{Code, Program, Run, Streams};
use crate::runtime::{IntoCoroutine, note_task_panics};
use crate::swarm::Listing;
use crate::text::{grouped, harmless, quote};
use crate::{history, tui};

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
    std::process::exit(status as i32)
}

/// What [`main`] accepts: an `async fn`, a [`Program`] or a `Vec` of them.
pub trait Programs {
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
        self.install_panic_hook();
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

    /// A task's panic is told in the report. Only a panic of the screen's thread ends the screen.
    fn install_panic_hook(&self) {
        let (hook, eyre_hook) =
            color_eyre::config::HookBuilder::new().display_env_section(false).into_hooks();
        // The program may have installed its own.
        let _ = eyre_hook.install();
        let (console, ours) = (self.console.clone(), std::thread::current().id());
        let programs_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |info| {
            if std::thread::current().id() != ours {
                return programs_hook(info);
            }
            tui::restore_terminal();
            let _ = writeln!(&console.err, "{}", hook.panic_report(info));
        }));
        note_task_panics();
        let noting_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |info| {
            // This panic is how `println!` tells of a closed pipe.
            let text = info.payload_as_str().unwrap_or_default();
            if text.starts_with("failed printing to stdout: Broken pipe") {
                std::process::exit(Status::Fine as i32);
            }
            noting_hook(info);
        }));
    }

    fn grammar(&self) -> clap::Command {
        let grammar = Cli::command().name(file_name(&self.binary).to_owned());
        let is_loopdbg = self.programs.iter().any(|program| program.name == "family");
        if is_loopdbg { grammar.after_help(args::EXAMPLES) } else { grammar }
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
                    && first != "drill"
                    && self.grammar().find_subcommand(&first).is_none()
                {
                    self.program(Some(&first))?;
                }
                bail!(one_line(&error))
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

    fn print(&self, mut lines: impl Iterator<Item = String>) -> Result<Status> {
        let mut out = BufWriter::new(&self.console.out);
        lines.try_for_each(|line| writeln!(out, "{line}"))?;
        out.flush()?;
        Ok(Status::Fine)
    }

    fn source(&self, args: &SourceArgs) -> Result<Status> {
        let plan = self.plan(&args.target, &args.seed)?;
        ensure!(
            !plan.shuffle && plan.timeout.is_none(),
            "--shuffle and --timeout cannot apply to `source`: a program's text holds neither"
        );
        let Code::Swarm(swarm) = target::prepare(&plan)?.code else {
            bail!("`source` prints a swarm, and {} is not one", harmless(&plan.name));
        };
        self.print(Listing::new(swarm).lines(1))
    }

    fn debug(&self, mut args: DebugArgs) -> Result<Status> {
        if args.target.target.is_none() && args.target.tasks.is_some() {
            args.target.target = Some("swarm".into());
        }
        let must_pick =
            args.target.target.is_none() && args.target.module.is_none() && self.programs.len() > 1;
        let mut plan = if must_pick { None } else { Some(self.plan(&args.target, &args.seed)?) };
        ensure!(
            args.target.max_steps <= history::MAX_STEPS,
            "the debugger keeps at most {} steps; `run` has no such limit",
            grouped(history::MAX_STEPS)
        );
        if !self.console.out.is_terminal() {
            let without = plan.map(|plan| plan.command_for(Some("run"), []));
            let without = without.unwrap_or_else(|| format!("{} run TARGET", quote(&self.binary)));
            bail!("the debugger needs a terminal; without one, use `{without}`");
        }
        let mut screen = tui::Screen::open(self.console.out.try_clone()?)?;
        if must_pick {
            let Some(picked) = screen.pick(&self.programs)? else { return Ok(Status::Fine) };
            args.target.target = Some(picked.name.clone());
        }
        let plan = plan.take().map_or_else(|| self.plan(&args.target, &args.seed), Ok)?;
        let spools =
            plan.is_users_rust().then(|| Spools::divert(Streams::Kept.kept())).transpose()?;
        let shrunk = (plan.shrink || plan.against.is_some()).then(|| {
            screen.while_showing(if plan.shrink { "Shrinking…" } else { "Comparing…" }, {
                let plan = plan.clone();
                move || target::prepare(&plan)
            })
        });
        let run: Option<Run> = match shrunk.transpose()? {
            Some(None) => return Ok(Status::Fine),
            shrunk => shrunk.flatten().transpose()?,
        };
        let difference = run.as_ref().and_then(|run| run.difference.as_ref());
        let at = args.at.unwrap_or(At::Step(difference.map_or(0, |it| it.step)));
        let way_back =
            screen.debug(tui::Opening { plan, run, at, breakpoints: args.breakpoints, spools })?;
        drop(screen);
        let way_back = way_back.map_err(|why| color_eyre::eyre::eyre!("{}", harmless(&why)))?;
        writeln!(&self.console.err, "To come back here:\n  {way_back}")?;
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
