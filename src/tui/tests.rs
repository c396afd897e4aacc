use crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use proptest::prelude::*;
use ratatui::style::{Color, Modifier};

use super::Headless;
use super::keys::GROUPS;
use super::layout::Pane;
use crate::programs::{programs, seeded};
use crate::run::Plan;
use crate::scenarios::scenarios;
use crate::{Exception, Program, Result, join, log, sleep, spawn, task};

fn open(name: &str, (width, height): (u16, u16)) -> Headless {
    Headless::open(
        &scenarios().into_iter().find(|it| it.name == name).unwrap(),
        None,
        width,
        height,
    )
}

const SMALL: (u16, u16) = (80, 24);
const LARGE: (u16, u16) = (200, 50);

impl Headless {
    fn keys(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            self.press(&key.to_string());
            self.settle();
        }
        self
    }

    fn text(&self) -> String {
        self.terminal.backend().to_string()
    }

    fn mouse(&mut self, kind: MouseEventKind, (column, row): (u16, u16)) {
        self.app.input(&Event::Mouse(MouseEvent {
            kind,
            column,
            row,
            modifiers: KeyModifiers::NONE,
        }));
        self.settle();
    }

    fn click(&mut self, text: &str, offset: u16) {
        let screen = self.text();
        let (row, line) = screen.lines().enumerate().find(|(_, line)| line.contains(text)).unwrap();
        let column = line[..line.find(text).unwrap()].chars().count() - 1;
        self.mouse(MouseEventKind::Down(MouseButton::Left), (column as u16 + offset, row as u16));
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        assert!(self.text().contains(text), "no {text:?} in\n{}", self.text());
        self
    }
}

#[test]
fn every_pane_at_both_sizes() {
    insta::assert_snapshot!("start_80", open("family", SMALL).text());
    insta::assert_snapshot!("source_80", open("family", SMALL).keys("8s").text());
    insta::assert_snapshot!("detail_80", open("family", SMALL).keys("e\t\t\t\t\t").text());
    insta::assert_snapshot!("output_80", open("family", SMALL).keys("13G\t\t\t\t\t\t").text());
    insta::assert_snapshot!("report_80", open("deadlock", SMALL).keys("d").text());
    insta::assert_snapshot!("timeline_80", open("deadlock", SMALL).keys("Gz").text());
    insta::assert_snapshot!("help_80", open("family", SMALL).keys("?").text());
    insta::assert_snapshot!("family_200", open("family", LARGE).keys("12G").text());
    insta::assert_snapshot!("deadlock_200", open("deadlock", LARGE).keys("d").text());
    insta::assert_snapshot!("swarm_200", open("swarm", LARGE).keys("90G").text());
}

#[test]
fn keys_go_where_the_manual_says() {
    let cases = [
        ("family", "sss", 3),
        ("family", "5sS", 4),
        ("family", "S", 0),
        ("family", "99s", 17),
        ("family", "t", 10),
        ("family", "2t", 11),
        ("family", "tttt", 17),
        ("family", "14GT", 11),
        ("family", "14GTT", 10),
        ("family", "5GT", 1),
        ("family", "5GTT", 0),
        ("family", "G", 17),
        ("family", "Gg", 0),
        ("family", "3sd", 3),
        ("deadlock", "d", 6),
        ("deadlock", "Gd", 6),
        ("deadlock", "dw", 5),
        ("family", "4sn", 13),
        ("family", "4s2n", 17),
        ("family", "GN", 13),
        ("family", "5sjn", 7),
        ("family", "e", 16),
        ("family", "ee", 17),
        ("family", "GE", 16),
        ("family", "eE", 16),
        ("family", "5sbGC", 12),
        ("family", "5sb3c", 12),
        ("family", "5sbbc", 17),
        ("family", "GC", 0),
        ("family", "7s\t\tjjbgc", 16),
        ("family", "6s\t\t\t\tjjbgc", 11),
        ("family", "3sGt5G\x08\x08", 3),
        ("family", "9s/gue\nn", 14),
        ("deadlock", "G\t\t\t\t\t\t\tjjo", 5),
    ];
    for (name, keys, step) in cases {
        assert_eq!(open(name, SMALL).keys(keys).step(), step, "{name}: {keys:?}");
    }
    open("family", SMALL).keys("d").shows("This run has no deadlock.");
}

#[test]
fn why_climbs_to_the_start_and_backspace_comes_down() {
    let mut screen = open("family", SMALL);
    screen.keys("G");
    let chain: Vec<_> = (0..5).map(|_| screen.keys("w").step()).collect();
    assert_eq!(chain, [16, 7, 2, 1, 0]);
    screen.shows("The chain of causes ends here");
    assert_eq!(screen.keys("5\x08").step(), 17);
    open("family", SMALL).keys("10Gkkkw").shows("Why: cook fell asleep here").shows("step 6/");
}

#[test]
fn the_source_follows_a_pinned_task_backwards() {
    let mut screen = open("family", SMALL);
    screen.keys("13Gjk").shows("parent at family.rs:16").keys("S").shows("parent at family.rs:12");
    screen.keys("\x1b").shows("cook at family.rs:26");
}

#[test]
fn breakpoints_of_every_kind_stop_in_both_directions() {
    for (spec, first, last) in
        [("task:cook", 5, 12), ("tick:2", 11, 11), ("family.rs:44", 8, 8), ("raise", 16, 16)]
    {
        let mut screen = open("family", SMALL);
        screen.app.breakpoints.push(spec.parse().unwrap());
        assert_eq!((screen.keys("c").step(), screen.keys("GC").step()), (first, last), "{spec}");
    }
}

#[test]
fn play_runs_to_a_breakpoint_and_then_to_the_end() {
    let mut screen = open("family", SMALL);
    screen.app.breakpoints.push("tick:2".parse().unwrap());
    assert_eq!(screen.keys("++++++ ").step(), 11);
    assert_eq!(screen.keys(" ").step(), 17);
}

#[test]
fn the_filter_takes_a_name_or_a_state() {
    let mut screen = open("family", SMALL);
    screen.keys("9s/sleep\n").shows("Tasks 3 of 5").keys("s").shows("Tasks 2 of 5");
    screen.keys("\x1b/BAK\n").shows("Tasks 1 of 5");
}

#[test]
fn the_mouse_selects_scrolls_and_jumps() {
    let mut screen = open("family", LARGE);
    screen.keys("9s").click("3 guest", 0);
    screen.shows("Source · 3 guest at family.rs:44").click("╷2", 0);
    assert_eq!(screen.step(), 11);
    let mut screen = open("swarm", SMALL);
    screen.mouse(MouseEventKind::ScrollDown, (5, 4));
    assert_eq!(screen.app.scrolls[Pane::Tasks as usize].top, 3);
}

#[test]
fn an_exception_is_followed_through_each_task_and_marked_when_lost() {
    async fn main() -> Result {
        let deep = spawn(task("deep", async { Err::<(), _>(Exception::new("Oops", "no")) })).await;
        spawn(task("middle", join(deep))).await;
        Ok(())
    }
    let mut screen = Headless::open(&Program::new("app", main), None, 260, 50);
    screen.keys("e").shows("will be thrown into 2 middle in step 6, which passes it on");
    screen
        .keys("e")
        .shows("raised by 1 deep")
        .shows("Lost: nobody ever receives it")
        .shows("lost ✗");
}

#[test]
fn seeds_change_and_f_finds_the_next_that_fails() {
    let mut screen = open("swarm", SMALL);
    screen.keys("]]]").shows("seed 3 ").keys("[").shows("seed 2 ").keys("f").shows("wait cycle");
    open("family", SMALL).keys("]").shows("nothing random");
}

#[test]
fn a_shuffled_step_is_narrated_as_one() {
    let plan = Plan { shuffle: true, ..open("swarm", SMALL).app.session.plan.clone() };
    Headless::of(plan, 200, 50).keys("s").shows("The seed chooses");
}

#[test]
fn an_endless_program_stays_just_ahead_and_a_long_jump_can_be_cancelled() {
    let mut screen = Headless::open(
        &Program::new("app", || async { while sleep(1).await > 0 {} }),
        None,
        80,
        24,
    );
    screen.shows("step 0/10000+").press("G");
    screen.shows("Esc cancels").keys("\x1b").shows("Cancelled");
    assert_eq!(screen.step(), 0);
    assert!(!screen.app.session.history.has_ended());
}

#[test]
fn wide_and_hostile_text_stays_in_its_cells() {
    let program = Program::scenario("app", |event_loop| {
        event_loop.add(task("日本語のとても長い名前です", async {
            log("\x1b[31mred\tx\r")
        }));
        event_loop.add(task("e\u{301}\x1b]0;x\x07\n", sleep(1)));
        None
    });
    let mut screen = Headless::open(&program, None, 80, 24);
    screen.keys("ss\t\t\t\t\t\t").shows(r"\x1b[31mred x");
    let buffer = screen.terminal.backend().buffer();
    assert!(buffer.content.iter().all(|cell| !cell.symbol().contains(char::is_control)));
    let column = |row, letter| (0..44).rev().find(|x| buffer[(*x, row)].symbol() == letter);
    assert_eq!(column(3, "f").unwrap() + 3, column(4, "p").unwrap() - 1);
}

#[test]
fn styles_keep_the_background_and_vanish_under_no_color() {
    let mut screen = open("deadlock", LARGE);
    let cells = screen.keys("d").terminal.backend().buffer().content.clone();
    assert!(
        cells.iter().all(|cell| cell.bg == Color::Reset)
            && cells.iter().any(|cell| cell.fg == Color::Red)
    );
    screen.app.theme.colours = false;
    let cells = &screen.keys("d").terminal.backend().buffer().content;
    assert!(
        cells.iter().all(|cell| cell.fg == Color::Reset)
            && cells.iter().any(|cell| cell.modifier == Modifier::BOLD)
    );
}

#[test]
fn every_small_size_draws() {
    let mut screen = open("deadlock", SMALL);
    for keys in ["d", "z", "\n", "?"] {
        screen.keys(keys);
        for (width, height) in (0..30).flat_map(|width| (0..14).map(move |height| (width, height)))
        {
            screen.terminal.backend_mut().resize(width, height);
            screen.draw();
            assert_eq!(screen.terminal.backend().buffer().area.width, width);
        }
    }
}

fn inputs() -> impl Strategy<Value = Vec<Event>> {
    let bound =
        GROUPS.iter().flat_map(|group| group.bindings).flat_map(|(keys, _)| keys.iter().copied());
    let keys: Vec<_> = bound
        .filter(|key| *key != KeyCode::Char('f'))
        .chain("0129é".chars().map(KeyCode::Char))
        .collect();
    let kinds = vec![
        MouseEventKind::Down(MouseButton::Left),
        MouseEventKind::ScrollDown,
        MouseEventKind::ScrollUp,
    ];
    let mouse =
        (prop::sample::select(kinds), 0..150_u16, 0..45_u16).prop_map(|(kind, column, row)| {
            Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })
        });
    let resize = (0..210_u16, 0..60_u16).prop_map(|(width, height)| Event::Resize(width, height));
    let key = prop::sample::select(keys).prop_map(|key| Event::Key(key.into()));
    prop::collection::vec(prop_oneof![10 => key, 4 => mouse, 1 => resize], 0..120)
}

pub(crate) fn survives(mut screen: Headless, inputs: &[Event]) -> bool {
    inputs.iter().all(|input| {
        if let Event::Resize(width, height) = input {
            screen.terminal.backend_mut().resize(*width, *height);
        }
        screen.app.input(input);
        screen.draw();
        screen.app.work();
        screen.step() <= screen.app.session.history.last()
    })
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn no_input_panics_on_any_program(program in programs(true), inputs in inputs(), shuffle: bool) {
        let program = Program::scenario("random", move |event_loop| {
            crate::programs::give(event_loop, &program);
            None
        });
        let plan = Plan { shuffle, ..Plan::new("loopdbg".into(), Vec::new(), program.kind) };
        prop_assert!(survives(Headless::of(plan, 150, 45), &inputs));
    }

    #[test]
    fn no_input_panics_on_any_swarm(tasks in 1..300_u32, seed in 0..50_u64, inputs in inputs()) {
        let plan = Plan::new("loopdbg".into(), Vec::new(), crate::run::Kind::Swarm(crate::unstable::generate));
        let plan = Plan { tasks: Some(tasks), ..plan.with_seed(seed) };
        prop_assert!(survives(Headless::of(plan, 80, 24), &inputs));
    }
}

#[test]
fn a_step_too_long_for_the_detail_pane_is_marked_as_cut() {
    let program = Program::new("long", || async {
        spawn(task("a_name_that_takes_up_much_of_the_pane", sleep(123_456_789_012))).await;
    });
    let mut screen = Headless::open(&program, None, LARGE.0, LARGE.1);
    let text = screen.keys("3G").text();
    let row = text.lines().find(|line| line.contains("    3 a_name_that")).expect(&text);
    assert!(row.contains("…│"), "{text}");
}
