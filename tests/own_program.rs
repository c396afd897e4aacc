//! A crate outside this one, using the library as the manual says.

mod common;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use common::terminal::Terminal;
use common::{Ran, command, executable, finish, printed_commands, shell};

/// A crate with one file of `tests/outside` at `place`. It shares our lock file and build folder.
fn outside_crate(name: &str, place: &str, options: &str) -> PathBuf {
    let (root, folder) =
        (env!("CARGO_MANIFEST_DIR"), Path::new(env!("CARGO_TARGET_TMPDIR")).join(name));
    std::fs::create_dir_all(folder.join("src")).unwrap();
    let manifest = format!(
        "[package]\nname = '{name}'\nedition = '2024'\n[workspace]\n\
         [dependencies]\nloopdbg = {{ path = '{root}'{options} }}\n\
         [profile.dev]\nopt-level = 1\ndebug = 'line-tables-only'\n"
    );
    std::fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    std::fs::copy("Cargo.lock", folder.join("Cargo.lock")).unwrap();
    std::fs::copy(format!("tests/outside/{name}.rs"), folder.join(place)).unwrap();
    folder
}

fn in_crate(folder: &Path, line: &str) -> Ran {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let mut shell = Command::new("bash");
    finish(
        shell
            .args(["-c", line])
            .current_dir(folder)
            .env("CARGO_TARGET_DIR", target)
            .env("CARGO_NET_OFFLINE", "true"),
    )
}

/// The binary, in its crate, where it finds its source.
static APP: LazyLock<String> = LazyLock::new(|| {
    let folder = outside_crate("app", "src/main.rs", "");
    let built = executable(&in_crate(&folder, "cargo build --message-format json"));
    std::fs::copy(built, folder.join("app")).unwrap();
    folder.join("app").to_str().unwrap().into()
});

fn app(how: &str, args: &str) -> Ran {
    finish(command(&*APP, args).env("HOW", how))
}

fn debugger(how: &str, line: &str) -> Terminal {
    Terminal::sized(&format!("env -u CARGO_MANIFEST_DIR HOW={how} {line}"), 200, 50)
}

#[test]
fn run_passes_output_on_untouched_or_puts_it_in_the_json() {
    let output = "first \x1b[31mline\nlast line\n";
    let ran = app("", "run");
    assert_eq!(
        (ran.code, &*ran.out, &*ran.err),
        (Some(0), output, "a warning\nFinished at tick 1, after 2 steps.\n")
    );
    assert_eq!(app("", "run --json").json()["output"], output);
    let flood = shell(&format!("set -o pipefail; HOW=floods '{}' run | head -1 | wc -l", *APP));
    assert_eq!((flood.code, &*flood.err), (Some(0), "a warning\n"));
}

#[test]
fn a_word_printed_among_quick_steps_is_tied_to_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.loopdbg").display().to_string();
    app("whispers", &format!("run --save {path}"));
    // Step 1 is at tick 0, and each later step at the next tick.
    for (step, end) in
        [(9973, "line\n"), (9974, "\n9973 "), (29_919, " 19946 "), (29_920, " 29919 ")]
    {
        let report = common::loopdbg(&format!("run {path} --json --at {step}")).json();
        assert!(report["output"].as_str().unwrap().ends_with(end), "{step}: {report}");
    }
}

#[test]
fn help_offers_only_what_applies_to_the_program() {
    let help = app("", "--help").out + &app("", "run --help").out;
    assert!(help.contains("hunt") && help.contains("--shuffle"), "{help}");
    assert!(!help.contains("swarm as") && !help.contains("--tasks"), "{help}");
}

#[test]
fn printing_and_a_caught_panic_leave_the_screen_whole() {
    let report = app("panics", "run --json").json();
    assert_eq!(report["verdict"], "failed");
    assert!(
        report["explanation"]
            .as_str()
            .unwrap()
            .contains(r#"1 bomb raised panic("boom \u{1b}[2J") at main.rs:11"#)
    );
    let mut terminal = debugger("panics", report["reproduce"].as_str().unwrap());
    terminal
        .shows("step 5/6")
        .shows(r"first \x1b[31mline")
        .shows("! a warning")
        .shows("async fn bomb()");
    assert!(!terminal.text().contains(" last line "));
    terminal.keys("G").shows("•last line").keys("q").ends();
}

#[test]
fn an_error_from_main_fails_the_seed() {
    let failure = app("errs", "hunt --json").json()["failures"][0].clone();
    assert_eq!(failure["verdict"], "failed");
    debugger("errs", failure["reproduce"].as_str().unwrap())
        .shows(&format!("raises Unlucky(\"{}\")", failure["seed"]));
}

#[test]
fn a_program_that_does_not_repeat_is_reported() {
    let report = app("drifts", "hunt").out;
    assert!(report.contains("behaved differently on a second run"), "{report}");
    assert!(
        shell(&format!("HOW=drifts {}", printed_commands(&report, &APP)[0]))
            .out
            .contains("behaved differently")
    );
}

#[test]
fn a_step_that_never_returns_is_stopped_and_shown() {
    let hunt = app("blocks", "hunt --all --json --timeout 1 --seeds 0..9").json();
    assert!(
        hunt["tried"] == 9
            && hunt["failures"].as_array().unwrap().len() == 1
            && hunt["failures"][0]["seed"] == 2,
        "{hunt}"
    );
    let run = app("blocks", "run --seed 2 --timeout 0.2");
    assert!(
        run.code == Some(1) && run.err.contains("0 main has not returned from step 2"),
        "{run:?}"
    );
    for line in
        [hunt["failures"][0]["reproduce"].as_str().unwrap(), printed_commands(&run.err, &APP)[0]]
    {
        debugger("blocks", line)
            .shows("Step 2 has run for")
            .shows("0 main, last seen at main.rs:17")
            .keys("q")
            .ends();
    }
}

#[test]
fn a_program_that_exits_leaves_the_terminal_restored() {
    assert_eq!(debugger("exits", &APP).ends().exit_code(), 7);
}

#[test]
fn the_test_helper_needs_no_terminal_crates_and_says_how_to_repeat() {
    let folder = outside_crate("hunts", "src/lib.rs", ", default-features = false");
    let tree = in_crate(&folder, "cargo tree").out;
    assert!(
        tree.contains("loopdbg")
            && ["ratatui", "crossterm", "clap"].iter().all(|name| !tree.contains(name)),
        "{tree}"
    );
    let ran = in_crate(&folder, "cargo test");
    assert!(
        ran.out.contains("1 passed; 1 failed") && ran.out.contains("an unlucky tick"),
        "{ran:#?}"
    );
    let again = in_crate(&folder, printed_commands(&ran.out, "LOOPDBG_SEED")[0]);
    assert!(
        again.out.contains("0 passed; 1 failed") && again.out.contains("an unlucky tick"),
        "{again:#?}"
    );
}
