//! The real binary in a pseudo-terminal.

mod common;

use common::terminal::Terminal;
use common::{eventually, ps, signal};
use rustix::process::Signal;

#[test]
fn family_steps_both_ways() {
    let mut terminal = Terminal::loopdbg("family");
    for text in ["step 0/17  tick 0", "Tasks 1", "Ready 1", "Sleepers 0", "Waiters 0", "? help"] {
        terminal.shows(text);
    }
    terminal.keys("ssss").shows("step 4/").shows("cook is unfinished, so parent waits");
    terminal.keys("\x1b[D").shows("step 3/").keys("2t").shows("step 11/17  tick 2");
    terminal
        .keys("G")
        .shows("Finished at tick 3")
        .keys("?")
        .shows("Help")
        .keys("\x1b")
        .shows("Tasks 5");
    terminal.resize(200, 50).shows("Timeline 0–17").keys("12Gq");
    assert!(terminal.ends().success());
    terminal.shows("family --at 12");
}

#[test]
fn deadlock_jumps_to_the_closing_step() {
    let mut terminal = Terminal::loopdbg("deadlock");
    terminal.shows("step 0/").keys("d").shows("step 6/8").shows("alice → bob → alice").keys("\x03");
    assert!(terminal.ends().success());
}

#[test]
fn it_opens_where_it_is_asked() {
    Terminal::loopdbg("swarm -n 6000 --seed 7 --at 1234").shows("step 1234/");
    Terminal::loopdbg("swarm -n 6000 --seed 7 --at 21234").shows("step 21234/");
    Terminal::loopdbg("family --break task:baker").shows("step 0/").keys("c").shows("step 7/");
}

#[test]
fn a_bare_command_offers_the_scenarios() {
    Terminal::loopdbg("")
        .shows("Pick a program")
        .keys("j\r")
        .shows("loopdbg countdowns")
        .shows("step 0/13");
}

#[test]
fn the_way_back_keeps_the_seed() {
    let mut terminal = Terminal::loopdbg("swarm -n 20");
    terminal.shows("seed 0").keys("]]5sq").ends();
    terminal.shows("swarm -n 20 --seed 2 --at 5");
}

#[test]
fn signals_restore_the_terminal() {
    for ending in [Signal::TERM, Signal::HUP, Signal::INT] {
        let mut terminal = Terminal::loopdbg("family");
        signal(terminal.shows("step 0/").pid(), ending);
        assert!(terminal.ends().signal().is_some());
    }
}

#[test]
fn an_error_after_the_screen_opened_restores_it() {
    let mut terminal = Terminal::loopdbg("swarm --shrink");
    assert_eq!(terminal.shows("nothing to shrink").ends().exit_code(), 2);
}

#[test]
fn ctrl_z_gives_the_terminal_back_until_resumed() {
    let mut terminal = Terminal::loopdbg("family");
    let pid = terminal.shows("step 0/").keys("s").shows("step 1/").keys("\x1a").is_restored().pid();
    eventually(|| ps(pid, "stat").starts_with('T'), || "it did not stop".into());
    signal(pid, Signal::CONT);
    terminal.shows("step 1/").keys("s").shows("step 2/").keys("q").ends();
}

#[cfg(target_os = "linux")]
#[test]
fn no_thread_wakes_while_idle() {
    let mut terminal = Terminal::loopdbg("swarm -n 6000");
    let pid = terminal.shows("step 0/10").pid();
    let wakes =
        || common::shell(&format!("cat /proc/{pid}/task/*/status | grep ctxt_switches")).out;
    let is_still = || {
        let before = wakes();
        std::thread::sleep(std::time::Duration::from_millis(600));
        before == wakes()
    };
    eventually(is_still, || "it kept waking".into());
}

#[test]
fn pasted_text_is_not_keys_but_can_be_a_filter() {
    let mut terminal = Terminal::loopdbg("family");
    terminal.shows("step 0/").paste("sssq").shows("not taken for keys").shows("step 0/");
    terminal.keys("G/").paste("coo\n").shows("/coo▏").keys("\rq").ends();
}
