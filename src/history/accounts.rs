//! Every step's [`Account`]. One value in and one request out is a row of small numbers, and any
//! other account is encoded whole.

use super::rows::KINDS_OF_WAIT;
use super::table::{Row, Table};
use crate::diagnosis::{Account, Ask};
use crate::event::{On, Request, Sent, TaskId, Tick};

/// In the place of the kind of value sent: the account is encoded.
const ENCODED: u64 = 5;

/// The kinds of request below this are waits, or none.
const GIVE_WAY: u64 = KINDS_OF_WAIT;
const SPAWN: u64 = GIVE_WAY + 1;
const JOIN_FINISHED: u64 = SPAWN + 1;
const FINISHED: u64 = JOIN_FINISHED + 1;

#[derive(Default)]
pub(super) struct Accounts {
    /// The kind and number of what was sent, the same of what was asked, the file and the line.
    rows: Table<[u64; 6], 6>,
    encoded: Vec<u8>,
}

impl Accounts {
    /// `now` is the step's tick. Gives the account's number.
    #[inline]
    pub fn push(&mut self, account: &Account, now: Tick) -> u32 {
        let row = short(account, now).unwrap_or_else(|| {
            let start = self.encoded.len() as u64;
            postcard::to_io(account, &mut self.encoded).expect("a vector takes any account");
            [ENCODED, start, 0, 0, 0, 0]
        });
        self.rows.push(row)
    }

    pub fn get(&self, number: u32, now: Tick) -> Account {
        let [sent, of, asked, of_what, file, line] = self.rows.get(number);
        let (place, task) = (Row::unpack([file, line]), |number| TaskId(number as u32));
        let sent = match sent {
            0 => None,
            1 => Some(Sent::Tick(now)),
            2 => Some(Sent::Child(task(of))),
            3 => Some(Sent::Returned(task(of))),
            4 => Some(Sent::Raised(task(of))),
            _ => return postcard::from_bytes(&self.encoded[of as usize..]).unwrap_or_default(),
        };
        let ask = match (asked, Row::unpack([asked, of_what])) {
            (GIVE_WAY, _) => Some(Ask::Request(Request::GiveWay)),
            (SPAWN, _) => Some(Ask::Request(Request::Spawn(task(of_what)))),
            (JOIN_FINISHED, _) => Some(Ask::Request(Request::JoinFinished(task(of_what)))),
            (FINISHED, _) => None,
            (_, Some(On::Tick(ticks))) => Some(Ask::Wait(On::Tick(now.wrapping_add(ticks)))),
            (_, on) => on.map(Ask::Wait),
        };
        Account {
            place,
            finished: asked == FINISHED,
            sent: sent.into_iter().collect(),
            asked: ask.into_iter().map(|ask| (ask, place)).collect(),
            ..Account::default()
        }
    }

    /// Quicker than the same from [`Self::get`].
    pub fn is_throw(&self, number: u32) -> bool {
        match self.rows.get(number)[0] {
            ENCODED => self.get(number, 0).is_throw(),
            sent => sent == 4,
        }
    }
}

#[inline]
fn short(account: &Account, now: Tick) -> Option<[u64; 6]> {
    let is_plain = account.cancelled.is_empty() && account.dropped_waits == 0;
    (is_plain && account.frames.is_empty()).then_some(())?;
    let [sent, of] = match account.sent[..] {
        [] => [0, 0],
        [Sent::Tick(tick)] if tick == now => [1, 0],
        [Sent::Child(task)] => [2, task.into()],
        [Sent::Returned(task)] => [3, task.into()],
        [Sent::Raised(task)] => [4, task.into()],
        _ => return None,
    };
    let [asked, of_what] = match &account.asked[..] {
        [] => [if account.finished { FINISHED } else { 0 }, 0],
        [(ask, place)] if *place == account.place && !account.finished => match *ask {
            Ask::Wait(On::Tick(tick)) => Some(On::Tick(tick.wrapping_sub(now))).pack(),
            Ask::Wait(on) => Some(on).pack(),
            Ask::Request(Request::GiveWay) => [GIVE_WAY, 0],
            Ask::Request(Request::Spawn(task)) => [SPAWN, task.into()],
            Ask::Request(Request::JoinFinished(task)) => [JOIN_FINISHED, task.into()],
            Ask::Request(Request::Bad(_)) => return None,
        },
        _ => return None,
    };
    let [file, line] = account.place.pack();
    Some([sent, of, asked, of_what, file, line])
}
