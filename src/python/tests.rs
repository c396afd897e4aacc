use super::records::{Reader, Record, Tag};
use crate::diagnosis::Summary;
use crate::engine::Order;
use crate::event::{Event, LoopKind};
use crate::history::History;
use crate::python::asyncio::Translator;
use crate::python::coroutines::Call;
use crate::python::{Child, Heard, Mode, Script, Setup};
use crate::random::{Purpose, Random};
use crate::report::Explanation;
use crate::run::Streams;

/// What the real driver writes for an asyncio program, up to its deadlock.
fn stream(path: &str) -> Vec<u8> {
    let script = Script::new(None, Mode::File, path);
    let mut child =
        Child::start(&script, Setup { streams: Streams::Kept, ..Setup::MUTED }).unwrap();
    child.send(b"seed=0 steps=999 late=");
    let mut bytes = Vec::new();
    while bytes.last() != Some(&(Tag::Deadlock as u8))
        || !matches!(child.wait_raw(&mut bytes), Heard::Silence)
    {
        child.poke(false);
        assert!(!matches!(child.wait_raw(&mut bytes), Heard::Gone(_)));
    }
    bytes
}

/// Takes the stream as far as it makes sense.
fn follow(bytes: &[u8]) -> Summary {
    let (mut reader, mut history) = (Reader(bytes), History::default());
    let (mut translator, mut call) = (Translator::new(0), Call::new(&Order::Fifo));
    let mut events = vec![Event::Loop { index: 0, kind: LoopKind::Asyncio }];
    loop {
        history.extend(&std::mem::take(&mut events));
        let (Ok(record), false) = (reader.record(), history.has_ended()) else { break };
        let followed = match record {
            Record::Observed(record) => translator.take(record, &mut events),
            Record::Deadlock => {
                events.push(Event::Deadlock);
                Some(())
            }
            Record::Given(task) => {
                call.give(task);
                Some(())
            }
            Record::Listening => call.batch(9).map(drop),
            Record::Yielded { task, yielded, place, start } => {
                call.yielded(task, yielded, place, start)
            }
            Record::Finished { task, ends_run, outcome } => call.finished(task, outcome, ends_run),
            _ => Some(()),
        };
        if followed.is_none() {
            break;
        }
    }
    history.summary
}

#[test]
fn a_cut_or_mutated_stream_is_followed_or_refused_without_a_panic() {
    let mut random = Random::new(0, Purpose::Program);
    for case in ["ledger", "importer", "mailer", "uploads"] {
        let whole = stream(&format!("tests/cases/asyncio/{case}.py"));
        let steps = follow(&whole).steps;
        assert!(Explanation::of(&follow(&whole)).to_string().starts_with("Deadlock"));
        for _ in 0..3000 {
            let mut bytes = whole[..whole.len()
                - random.below(2) as usize * random.below(whole.len() as u32) as usize]
                .to_vec();
            for _ in 0..=random.below(3) {
                let at = random.below(bytes.len() as u32) as usize;
                bytes[at] = [0, 1, 2, 255, random.below(41) as u8][random.below(5) as usize];
            }
            let summary = follow(&bytes);
            assert!(summary.steps <= steps + 3 && !Explanation::of(&summary).lines.is_empty());
        }
    }
}

#[test]
fn the_driver_and_we_number_the_records_alike() {
    let wire = include_str!("driver/_loopdbg/wire.py");
    let (_, list) = wire.split_once("# The first byte of each record.\n(").unwrap();
    let (names, rest) = list.split_once(')').unwrap();
    let theirs: Vec<_> = names.split_whitespace().map(|it| it.replace(['_', ','], "")).collect();
    let ours = (1..).map_while(Tag::from_repr).map(|tag| format!("{tag:?}").to_uppercase());
    assert_eq!(ours.collect::<Vec<_>>(), theirs);
    assert!(rest.starts_with(" = range(1, "));
}
