use std::sync::Arc;

use proptest::prelude::*;

use super::{Draft, Recording, Writer};
use crate::event::{Ending, Event, File, Source, Stop};
use crate::history::History;
use crate::history::tests::state;
use crate::programs::{give, programs, seeded};
use crate::random::{Purpose, Random};
use crate::run::{Code, Kind, Plan, Program};
use crate::tui::Headless;

fn plan(kind: Kind) -> Plan {
    Plan::new(String::new(), Vec::new(), kind)
}

fn events(kind: Kind) -> Vec<Event> {
    let mut events = Vec::new();
    plan(kind).run_of(0).play(&mut |more: &[Event]| events.extend_from_slice(more));
    events
}

fn saved(events: &[Event]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes, true).unwrap();
    events.iter().for_each(|event| writer.add(event).unwrap());
    bytes
}

fn opened(bytes: Vec<u8>) -> Result<Kind, String> {
    Ok(Kind::Fixed(Code::Recording(Arc::new(Recording::new(bytes)?))))
}

fn released() -> impl Iterator<Item = Vec<u8>> {
    let files: Vec<_> =
        std::fs::read_dir("tests/recordings").unwrap().map(|file| file.unwrap().path()).collect();
    assert!(files.len() >= 5);
    files
        .into_iter()
        .filter(|file| file.extension().unwrap() == "loopdbg")
        .map(|file| std::fs::read(file).unwrap())
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn saving_and_opening_changes_no_state_at_any_step(program in programs(true)) {
        let live = events(Program::scenario("random", move |event_loop| {
            give(event_loop, &program);
            None
        }).kind);
        let read = events(opened(saved(&live)).unwrap());
        prop_assert_eq!(&live, &read);
        let [live, read] = [live, read].map(|events| {
            let mut history = History::default();
            history.extend(&events);
            (0..=history.last()).map(|step| state(history.at(step).unwrap())).collect::<Vec<_>>()
        });
        prop_assert_eq!(live, read);
    }
}

#[test]
fn a_file_cut_short_opens_up_to_where_it_is_whole() {
    let whole = events(Kind::Swarm(|_, seed| crate::unstable::generate(9000, seed)));
    let (bytes, mut random, mut lengths) =
        (saved(&whole), Random::new(1, Purpose::Program), Vec::new());
    for _ in 0..25 {
        let mut read = events(
            opened(bytes[..12 + random.below(bytes.len() as u32 - 12) as usize].to_vec()).unwrap(),
        );
        assert_eq!(read.pop(), Some(Event::Ended(Box::new(Ending::Stopped(Stop::CutShort)))));
        assert!(whole.starts_with(&read));
        lengths.push(read.len());
    }
    assert!(lengths.iter().any(|length| *length > whole.len() / 2));
}

#[test]
fn any_flipped_bit_is_refused_or_changes_nothing() {
    let mut random = Random::new(2, Purpose::Program);
    for bytes in released() {
        let whole = events(opened(bytes.clone()).unwrap());
        for _ in 0..300 {
            let mut flipped = bytes.clone();
            flipped[random.below(bytes.len() as u32) as usize] ^= 1 << random.below(8);
            assert!(opened(flipped).map_or(true, |kind| events(kind) == whole));
        }
    }
}

/// A checksum stops accidents. These files have sound checksums over events that make no sense.
#[test]
fn nonsense_under_a_sound_checksum_panics_no_pane() {
    let mut random = Random::new(3, Purpose::Program);
    for bytes in released() {
        let whole = events(opened(bytes).unwrap());
        for _ in 0..60 {
            let mut events = whole.clone();
            for _ in 0..=random.below(3) {
                let [at, other] = [(); 2].map(|()| random.below(events.len() as u32 - 1) as usize);
                let mut bytes = postcard::to_stdvec(&events[at]).unwrap();
                let byte = random.below(bytes.len() as u32) as usize;
                bytes[byte] = [0, 1, 2, 5, 127][random.below(5) as usize];
                match random.below(5) {
                    0 => events.swap(at, other),
                    1 => events[at] = events[other].clone(),
                    _ => events[at] = postcard::from_bytes(&bytes).unwrap_or(Event::NeedsAll),
                }
            }
            let mut screen = Headless::of(plan(opened(saved(&events)).unwrap()), 140, 40);
            screen.press("3swjnwdwwetwGwSjw");
            assert!(screen.step() < whole.len() as u64);
        }
    }
}

#[test]
fn a_bomb_is_refused_unless_the_limit_on_steps_is_raised() {
    let mut events = vec![Event::Loop { index: 0, kind: crate::event::LoopKind::Ours }; 3_000_000];
    events.push(Event::Ended(Box::new(Ending::Finished)));
    let mut run = plan(opened(saved(&events)).unwrap()).run_of(0);
    let ending = run.play(&mut |_: &[Event]| {}).ending;
    assert!(format!("{ending:?}").contains("more than 4 GiB"), "{ending:?}");
    run.limit.0 = 20_000_000;
    assert_eq!(run.play(&mut |_: &[Event]| {}).ending, Ending::Finished);
}

#[test]
fn the_cuts_and_mutations_stay_under_a_memory_cap() {
    let tests = "a_file_cut_short any_flipped_bit nonsense_under a_bomb a_cut_or_mutated_stream";
    let mut capped = std::process::Command::new("bash");
    capped.args(["-c", &format!("ulimit -v 1000000; exec \"$0\" --test-threads 1 {tests}")]);
    let output =
        capped.arg(std::env::current_exe().unwrap()).env("MALLOC_ARENA_MAX", "2").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("5 passed; 0 failed"), "{output:?}");
}

#[test]
fn a_kept_run_is_cut_short_at_its_cap_and_still_opens() {
    let (mut draft, mut random) = (Draft::new(), Random::new(0, Purpose::Program));
    for _ in 0..600 {
        let path = (0..8000).map(|_| format!("{:016x}", random.below_u64(u64::MAX))).collect();
        draft.add(&Event::File(Box::new(File { path, source: Source::Missing })));
    }
    draft.add(&Event::Ended(Box::new(Ending::Finished)));
    let kept = draft.keep("long").unwrap();
    let bytes = std::fs::read(&kept.path).unwrap();
    std::fs::remove_file(&kept.path).unwrap();
    assert!(!kept.is_whole && (32 << 20..33 << 20).contains(&bytes.len()), "{}", bytes.len());
    let read = events(opened(bytes).unwrap());
    assert_eq!(read.last(), Some(&Event::Ended(Box::new(Ending::Stopped(Stop::CutShort)))));
}
