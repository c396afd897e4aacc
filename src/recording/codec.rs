//! Events as bytes. Those that most steps have get a short form, and the rest are postcard's.

use crate::event::{Cause, Event, FileId, On, Place, Request, Sent, TaskId, Tick, Turn, WaitId};

// The first byte of each short form. Postcard's begin with a lower one.
const STEP: u8 = 0x80;
const STEP_AT_ONCE: u8 = 0x81;
const SENT_NOW: u8 = 0x82;
const GIVE_WAY: u8 = 0x83;
const SLEEP: u8 = 0x84;
const WAIT_OVER: u8 = 0x85;
const GAVE_WAY: u8 = 0x86;
const TIMER_WOKE: u8 = 0x87;
const STEP_ENDED: u8 = 0x88;

/// Writes or reads one run's events, in order.
#[derive(Default)]
pub(crate) struct Codec {
    now: Tick,
}

impl Codec {
    /// Adds an event to the end of `bytes`.
    #[inline]
    pub fn encode(&mut self, event: &Event, bytes: &mut Vec<u8>) {
        match *event {
            Event::Step { task, turn: Turn::Front } => put(bytes, STEP, [task.0]),
            Event::Step { task, turn: Turn::AtOnce } => put(bytes, STEP_AT_ONCE, [task.0]),
            Event::Sent(Sent::Tick(tick)) if tick == self.now => put(bytes, SENT_NOW, []),
            Event::Request { request: Request::GiveWay, place: Some(Place { file, line }) } => {
                put(bytes, GIVE_WAY, [file.0, line.get()]);
            }
            Event::Wait { wait, on: On::Tick(tick), place: Some(Place { file, line }) }
                if let Ok(ticks) = u32::try_from(tick.wrapping_sub(self.now)) =>
            {
                put(bytes, SLEEP, [wait.0, ticks, file.0, line.get()]);
            }
            Event::WaitEnded { wait, cancelled: false } => put(bytes, WAIT_OVER, [wait.0]),
            Event::Ready { task, cause: Cause::GaveWay } => put(bytes, GAVE_WAY, [task.0]),
            Event::Ready { task, cause: Cause::Timer } => put(bytes, TIMER_WOKE, [task.0]),
            Event::StepEnded { goes_on: false, foreign: false } => put(bytes, STEP_ENDED, []),
            _ => {
                self.follow(event);
                postcard::to_io(event, bytes).expect("a vector takes any event");
            }
        }
    }

    /// Takes an event off the front of `bytes`, and adds it to `events`.
    #[inline(always)]
    pub fn decode(&mut self, bytes: &mut &[u8], events: &mut Vec<Event>) -> Option<()> {
        // Each is built where it will stay, which takes half the time of moving it there.
        macro_rules! add {
            ([$($number:ident),*] => $event:expr) => {{
                let [$($number),*] = take(bytes)?;
                events.extend(std::iter::once_with(|| $event));
            }};
        }
        let place = |file, line| Place::new(FileId(file), line);
        match *bytes.first()? {
            STEP => add!([task] => Event::Step { task: TaskId(task), turn: Turn::Front }),
            STEP_AT_ONCE => add!([task] => Event::Step { task: TaskId(task), turn: Turn::AtOnce }),
            SENT_NOW => add!([] => Event::Sent(Sent::Tick(self.now))),
            GIVE_WAY => add!([file, line] => {
                Event::Request { request: Request::GiveWay, place: place(file, line) }
            }),
            SLEEP => add!([wait, ticks, file, line] => {
                let on = On::Tick(self.now.wrapping_add(ticks.into()));
                Event::Wait { wait: WaitId(wait), on, place: place(file, line) }
            }),
            WAIT_OVER => add!([wait] => Event::WaitEnded { wait: WaitId(wait), cancelled: false }),
            GAVE_WAY => add!([task] => Event::Ready { task: TaskId(task), cause: Cause::GaveWay }),
            TIMER_WOKE => add!([task] => Event::Ready { task: TaskId(task), cause: Cause::Timer }),
            STEP_ENDED => add!([] => Event::StepEnded { goes_on: false, foreign: false }),
            _ => {
                let (event, rest) = postcard::take_from_bytes(bytes).ok()?;
                self.follow(&event);
                events.push(event);
                *bytes = rest;
            }
        }
        Some(())
    }

    fn follow(&mut self, event: &Event) {
        if let Event::Clock(tick) = event {
            self.now = *tick;
        }
    }
}

/// A first byte, and each number seven bits to a byte, as postcard has it.
#[inline(always)]
fn put<const N: usize>(bytes: &mut Vec<u8>, form: u8, numbers: [u32; N]) {
    bytes.push(form);
    for mut number in numbers {
        while number >= 0x80 {
            bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        bytes.push(number as u8);
    }
}

#[inline(always)]
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u32; N]> {
    let mut numbers = [0; N];
    bytes.split_off_first();
    for number in &mut numbers {
        (*number, *bytes) = postcard::take_from_bytes(bytes).ok()?;
    }
    Some(numbers)
}
