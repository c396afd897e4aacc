//! The account of a step in plain words, with the rule that decided it and what runs next.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget, Wrap};

use super::View;
use crate::diagnosis::{Account, Ask};
use crate::event::{Cause, LoopKind, On, Request, Sent, TaskId, TaskState, Turn};
use crate::text::{brief, count, grouped, harmless};
use crate::tui::app::App;
use crate::tui::theme::{BOLD, DIM};

/// How many names a sentence lists.
const NAMED: usize = 3;

pub(super) fn draw(buffer: &mut Buffer, app: &App, area: Rect) {
    let area = area.inner(Margin::new(1, 0));
    let Some(view) = View::of(app) else {
        let session = &app.session;
        let lines = session.explanation.lines.iter().map(|line| Line::from(line.to_string()));
        let lines: Vec<_> = if session.history.has_ended() {
            lines.collect()
        } else {
            // The first line would say that there is no loop yet, and the rest may say why.
            std::iter::once("Starting the program…".into()).chain(lines.skip(1)).collect()
        };
        return Paragraph::new(lines).wrap(Wrap { trim: true }).render(area, buffer);
    };
    if let Some(difference) =
        app.session.history.summary.difference.as_ref().filter(|it| it.step == app.cursor)
    {
        let side = |who: &'static str, did: &str, style| {
            Line::from(vec![Span::styled(who, style), harmless(did).into_owned().into()])
        };
        let lines = vec![
            side("The rules  ", &difference.ours, app.theme.accent()),
            side("Your loop  ", &difference.theirs, app.theme.fault()),
            harmless(&difference.text).into_owned().into(),
        ];
        return Paragraph::new(lines).wrap(Wrap { trim: true }).render(area, buffer);
    }
    let (story, next) = (Line::from(view.story()), view.next());
    // What comes next keeps its own room at the bottom, however long the story is.
    let needed = if next.width() > area.width.into() && view.is_last_step() { 2 } else { 1 };
    let spare = area.height.saturating_sub(1).min(needed);
    let paragraph = |line| Paragraph::new(line).wrap(Wrap { trim: true });
    paragraph(story).render(Rect { height: area.height - spare, ..area }, buffer);
    paragraph(next).render(Rect { y: area.bottom() - spare, height: spare, ..area }, buffer);
}

impl View<'_> {
    fn story(self) -> Vec<Span<'static>> {
        let (moment, words) = (self.moment, self.words);
        if moment.facts().kind == LoopKind::Asyncio {
            return self.asyncio_story();
        }
        let Some((task, turn)) = moment.stepped() else {
            return vec![Span::raw(match moment.born {
                0 => "Nothing has run, and the loop was given no task.".into(),
                1 => "Nothing has run yet. The given task is task 0, and starts in the ready queue (rules 1 and 2).".into(),
                given => format!(
                    "Nothing has run yet. The {} given tasks are numbered from 0, and start in the ready queue in that order (rules 1 and 2).",
                    grouped(given)
                ),
            })];
        };
        let (name, mut story) = (words.name(task), Vec::new());
        if let Some(woken) = self.woken(Cause::Timer) {
            story.push(
                format!(
                    "Nothing is ready, so the clock moves to {} and wakes {woken} (rule 6). ",
                    words.time(moment.now)
                )
                .into(),
            );
        }
        if let Some(woken) = self.woken(Cause::Outside) {
            story.push(format!("Something outside the loop wakes {woken}. ").into());
        }
        if turn == Turn::Shuffled {
            story.push(
                format!("The seed chooses {name} from behind the front of the queue (--shuffle). ")
                    .into(),
            );
        }
        let Some(account) = moment.account() else {
            story.push(Span::styled(format!("{name} is resumed, and does not return."), BOLD));
            return story;
        };
        story.push(Span::styled(format!("{}. ", words.headline(task, moment.now, &account)), BOLD));
        story.extend(
            self.consequences(task, &account).into_iter().map(|sentence| (sentence + " ").into()),
        );
        story.extend(self.closed_cycle());
        story
    }

    /// CPython's loop has rules of its own, so none is cited.
    fn asyncio_story(self) -> Vec<Span<'static>> {
        let (moment, words) = (self.moment, self.words);
        let Some((task, turn)) = moment.stepped() else {
            return vec!["Nothing has run yet. CPython's own loop schedules this program, and loopdbg only watches.".into()];
        };
        let (name, mut story) = (words.name(task), Vec::new());
        let late = moment.history.summary.late.iter().find(|late| late.step == moment.step());
        story.extend(late.map(|late| {
            format!("The seed makes this step {} ms late. ", late.micros.div_ceil(1000)).into()
        }));
        let previous = moment.steps(task).nth_back(1).unwrap_or(0);
        let cancel = moment.cancel(task).filter(|(step, _)| *step > previous).map(|(_, by)| by);
        story.push(Span::raw(match (cancel, moment.wake(task).map(|(cause, _)| cause)) {
            (Some(Cause::By(by)), _) => format!("{} cancelled {name}. ", words.name(by)),
            (Some(Cause::Timer), _) => format!("A timeout cancelled {name}. "),
            (Some(_), _) => format!("{name} was cancelled from outside any task. "),
            _ if turn == Turn::AtOnce => format!("{name} starts eagerly, inside another step. "),
            (_, Some(Cause::Timer)) => format!("A timer woke {name}. "),
            (_, Some(Cause::By(by))) => {
                format!("{} woke {name}, through a callback. ", words.name(by))
            }
            (_, Some(Cause::Outside)) => format!("A thread, a socket or a signal woke {name}. "),
            _ => String::new(),
        }));
        let Some(account) = moment.account() else {
            story.push(Span::styled(format!("{name} is resumed, and does not return."), BOLD));
            return story;
        };
        story.push(Span::styled(format!("{}. ", words.headline(task, moment.now, &account)), BOLD));
        for task in &account.cancelled {
            story.push(format!("It cancels {}. ", words.name(*task)).into());
        }
        for (ask, _) in &account.asked {
            if let Ask::Wait(on @ On::Resource(resource)) = *ask
                && let Some(hold) = moment.holders(resource).next()
            {
                story.push(format!("{} holds {}. ", words.name(hold.task), words.on(on)).into());
            }
        }
        story.extend(self.woken(Cause::Woken).map(|woken| format!("It wakes {woken}. ").into()));
        story.extend(
            (account.finished && self.is_lost(task))
                .then(|| "Nobody ever receives that exception. ".into()),
        );
        story.extend(self.closed_cycle());
        story
    }

    fn closed_cycle(self) -> Option<Span<'static>> {
        let cycle = self.knots()?.closed_in(self.moment.step())?;
        let chain = self.words.chain(cycle.links.iter().map(|link| link.task), 4);
        Some(Span::styled(format!("This closes a cycle: {chain}."), self.app.theme.fault()))
    }

    fn consequences(self, task: TaskId, account: &Account) -> Vec<String> {
        let (words, name) = (self.words, self.words.name(task));
        let mut sentences = Vec::new();
        let from = account.sent.iter().find_map(|sent| match sent {
            Sent::Raised(from) => Some(*from),
            _ => None,
        });
        if let Some(from) = from {
            let passes_on = account.finished
                && self.moment.task(task).raised().is_some_and(|it| it.from == Some(from));
            let fate = if passes_on { "does not catch it" } else { "catches it" };
            sentences.push(format!(
                "It is thrown what {} raised (rule 10), and {fate}.",
                words.name(from)
            ));
        }
        sentences.extend(self.woken(Cause::Woken).map(|woken| format!("It wakes {woken}.")));
        if account.dropped_waits > 0 {
            sentences.push(format!("It drops {}.", count(account.dropped_waits, "wait")));
        }
        let state = self.moment.state(task).0;
        sentences.push(match (account.finished, &account.asked[..]) {
            (true, _) => match self.woken(Cause::Joined) {
                Some(woken) => format!(
                    "It has finished, which sends {woken} to the back of the ready queue (rule 9)."
                ),
                None if self.is_fault() => "That fails the run.".into(),
                None if self.is_lost(task) => {
                    "It has finished. Nobody ever joins it, so the exception is lost.".into()
                }
                None => "It has finished, and nobody is waiting for it.".into(),
            },
            (false, [(ask, _)]) => self.consequence(task, ask),
            (false, []) if state == TaskState::Ready => {
                format!("{name} wakes itself, so it goes to the back of the ready queue.")
            }
            (false, []) => format!("{name} stays parked on what it was waiting for."),
            (false, _) if state == TaskState::Running => {
                format!("One of these is answered at once, so {name} goes on (rule 3).")
            }
            (false, _) => format!("{name} runs again as soon as any of these is answered."),
        });
        sentences
    }

    fn consequence(self, task: TaskId, ask: &Ask) -> String {
        let (words, name) = (self.words, self.words.name(task));
        match ask {
            Ask::Request(request) => match request {
                Request::GiveWay => format!(
                    "{name} goes to the back of the ready queue, and no time passes (rule 4)."
                ),
                Request::Spawn(child) => format!(
                    "{} becomes task {child}, at the back of the ready queue, and {name} goes on at once (rule 7).",
                    words.name(*child)
                ),
                Request::JoinFinished(of) => {
                    format!("{} has finished, so {name} goes on at once (rule 8).", words.name(*of))
                }
                Request::Bad(mistake) => {
                    format!("The loop will throw it back: {}.", brief(mistake, 160))
                }
            },
            Ask::Wait(on) => match (on, words.awaited(*on)) {
                (On::Tick(tick), _) => {
                    format!("{name} sleeps until {} (rule 5).", words.time(*tick))
                }
                (_, Some(other)) if other == task => {
                    format!("{name} is unfinished, so it waits for itself (rule 9).")
                }
                (_, Some(other)) => {
                    format!("{} is unfinished, so {name} waits (rule 9).", words.name(other))
                }
                (On::Task(number), _) => {
                    format!("No task has the number {number} yet, so {name} waits for one.")
                }
                _ => format!(
                    "That is no request of ours, so {name} is parked until somebody wakes it."
                ),
            },
        }
    }

    /// The names of the tasks that this step readied for one cause.
    fn woken(self, cause: Cause) -> Option<String> {
        // A step may wake a million tasks. Those of one cause are together, at one end or near it.
        let all = self.moment.woken();
        let (total, looked_at) = (all.len(), all.len().min(64));
        let mut names: Vec<_> =
            all.take(looked_at).filter(|(_, why)| *why == cause).map(|(task, _)| task).collect();
        let more = names.split_off(names.len().min(NAMED)).len();
        let mut names: Vec<_> =
            names.into_iter().map(|task| self.words.name(task).into_owned()).collect();
        match more {
            0 => {}
            _ if total > looked_at => names.push("many more".into()),
            _ => names.push(format!("{more} more")),
        }
        let last = names.pop()?;
        Some(if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) })
    }

    fn next(self) -> Line<'static> {
        let (history, words) = (self.moment.history, self.words);
        if self.is_last_step() {
            let verdict = self
                .app
                .session
                .explanation
                .lines
                .first()
                .map(ToString::to_string)
                .unwrap_or_default();
            let (rule, style) = match self.app.session.explanation.fault {
                _ if self.moment.facts().deadlocked => (" (rule 11)", self.app.theme.fault()),
                _ if history.summary.ending == Some(crate::event::Ending::Finished) => {
                    (" (rule 12)", BOLD)
                }
                _ => ("", self.app.theme.fault()),
            };
            let rule = if self.moment.facts().kind == LoopKind::Ours { rule } else { "" };
            return Line::styled(format!("{}{rule}.", verdict.trim_end_matches('.')), style);
        }
        let next =
            history.at(self.moment.step() + 1).filter(|next| next.step() > self.moment.step());
        let Some((next, (task, turn))) = next.and_then(|next| Some((next, next.stepped()?))) else {
            return Line::styled("Next: the program has not got there yet.", DIM);
        };
        if next.loop_index != self.moment.loop_index {
            return Line::styled("Next: a step in another loop.", DIM);
        }
        let resume =
            next.account().map_or(words.name(task).into(), |account| words.resume(task, &account));
        let why = match turn {
            _ if next.facts().kind == LoopKind::Asyncio => format!("at {}", words.time(next.now)),
            Turn::AtOnce => "which keeps the loop (rule 3)".into(),
            Turn::Shuffled => "by the seed's choice".into(),
            Turn::Front if next.now > self.moment.now => {
                format!("once the clock moves to {} (rule 6)", words.time(next.now))
            }
            Turn::Front => "first in the queue (rule 2)".into(),
        };
        Line::from(vec![
            Span::styled("Next: ", DIM),
            resume.into(),
            Span::styled(format!(", {why}."), DIM),
        ])
    }
}
