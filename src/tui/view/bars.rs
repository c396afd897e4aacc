//! The single lines: the top line, the progress bar and the bottom line.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::timeline::Ruler;
use super::{Link, View, fit};
use crate::event::{StepNumber, Verdict};
use crate::report::Words;
use crate::text::{brief, count, grouped, harmless};
use crate::tui::app::{App, SPEEDS};
use crate::tui::jump::Goal;
use crate::tui::keys::{HINTS, key_of};
use crate::tui::theme::{BOLD, DIM, PLAIN};

/// A step that takes longer is pointed out.
const SLOW_STEP: Duration = Duration::from_secs(2);

pub(super) fn top(buffer: &mut Buffer, app: &App, area: Rect) {
    let (history, plan, view) = (&app.session.history, &app.session.plan, View::of(app));
    let goes_on = if history.has_ended() { "" } else { "+" };
    let time = view.map_or("tick 0".into(), |view| view.words.time(view.moment.now));
    let mut right = Line::from(vec![
        Span::styled(format!("step {}", app.cursor), BOLD),
        Span::styled(format!("/{}{goes_on}  ", history.last()), DIM),
        Span::styled(format!("{time} "), BOLD),
    ]);
    if let Some(status) =
        view.and_then(View::status).filter(|it| right.width() + it.width() < area.width.into())
    {
        right.push_span(status);
    }
    let mut about = format!(" {}", harmless(&plan.name));
    about.extend(plan.tasks.map(|tasks| format!(" -n {tasks}")));
    about.extend(plan.shows_seed().then(|| format!(" seed {}", plan.seed.unwrap_or(0))));
    about.extend(plan.shuffle.then_some(" shuffled"));
    about.extend(plan.shrink.then_some(" shrunk"));
    about.extend(
        view.filter(|_| history.summary.loops.len() > 1)
            .map(|it| format!(" · loop {}", it.moment.loop_index + 1)),
    );
    let room = usize::from(area.width).saturating_sub(right.width());
    let brand = if room > 28 { " loopdbg" } else { "" };
    let left =
        [Span::styled(brand, app.theme.accent()), fit(&(about + " "), room - brand.len()).into()];
    Line::from_iter(left.into_iter().chain(right)).render(area, buffer);
}

impl View<'_> {
    fn status(self) -> Option<Span<'static>> {
        let (theme, step) = (self.app.theme, self.moment.step());
        let verdict = self
            .moment
            .history
            .summary
            .ending
            .as_ref()
            .filter(|_| self.is_last_step())
            .map(|it| it.verdict());
        let has_cycle =
            self.knots().and_then(|it| it.cycles.first()).is_some_and(|it| it.closed_at <= step);
        Some(match verdict {
            _ if self.app.playing.is_some() => {
                Span::styled(format!(" ▶ {}/s ", grouped(SPEEDS[self.app.speed])), theme.accent())
            }
            _ if self
                .moment
                .history
                .summary
                .difference
                .as_ref()
                .is_some_and(|it| it.step == step) =>
            {
                Span::styled(" ≠ first difference ", theme.fault())
            }
            _ if self.is_fault() => Span::styled(" ✗ fails the run ", theme.fault()),
            Some(Verdict::Finished) => {
                Span::styled(" finished ", theme.state(crate::event::TaskState::Running))
            }
            Some(verdict) => Span::styled(format!(" {verdict} "), theme.fault()),
            None => Span::styled(has_cycle.then_some(" ⟲ wait cycle ")?, theme.fault()),
        })
    }
}

pub(super) fn progress(buffer: &mut Buffer, app: &App, area: Rect, links: &mut Vec<(Rect, Link)>) {
    let (area, history) = (area.inner(Margin::new(1, 0)), &app.session.history);
    let steps_per_column =
        history.last().max(1) as f64 / f64::from(area.width.saturating_sub(1).max(1));
    let column = |step: StepNumber| (step as f64 / steps_per_column).round() as u16;
    let deadlock = app.session.explanation.deadlock_step(&history.summary).map(column);
    let cells = (0..area.width).map(|at| match at.cmp(&column(app.cursor)) {
        std::cmp::Ordering::Equal => Span::styled("●", app.theme.accent()),
        _ if deadlock == Some(at) => Span::styled("⟲", app.theme.fault()),
        std::cmp::Ordering::Less => Span::styled("━", app.theme.accent().not_bold()),
        std::cmp::Ordering::Greater => Span::styled("─", DIM),
    });
    Line::from_iter(cells).render(area, buffer);
    let ruler = Ruler {
        x: area.x,
        columns: area.width,
        first: 0,
        steps_per_column: steps_per_column * (1.0 + 1e-9),
    };
    links.push((area, Link { ruler: Some(ruler), ..Link::default() }));
}

pub(super) fn hints(buffer: &mut Buffer, app: &App, area: Rect) {
    if let Some(news) = news(app) {
        return Line::styled(format!(" {news}"), app.theme.accent()).render(area, buffer);
    }
    let hint = |(action, word): &(_, &'static str)| {
        [
            Span::styled(format!(" {}", key_of(*action)), app.theme.accent()),
            Span::styled(format!(" {word} "), PLAIN),
        ]
    };
    let width = |hint: &[Span; 2]| hint[0].width() + hint[1].width();
    let (optional, fixed) = HINTS.split_at(HINTS.len() - 2);
    let mut used: usize = fixed.iter().map(|it| width(&hint(it))).sum();
    let fitting = optional.iter().map(hint).take_while(|hint| {
        used += width(hint);
        used <= usize::from(area.width) + 1
    });
    Line::from_iter(fitting.chain(fixed.iter().map(hint)).flatten()).render(area, buffer);
}

/// What takes the place of the key hints.
fn news(app: &App) -> Option<String> {
    let (session, summary) = (&app.session, &app.session.history.summary);
    if app.filter.editing {
        return Some(format!(
            "/{}▏  a name, a number or a state. Enter keeps it, Esc clears it",
            brief(&app.filter.text, 40)
        ));
    }
    if app.is_confirming {
        return Some("Really run the program hundreds of times, side effects and all? y/n".into());
    }
    if let Some(count) = app.count {
        return Some(format!("{count}  then s, S, t, n… to repeat, or G to go to that step"));
    }
    if let Some(search) = &app.search {
        return Some(format!(
            "Looking for a failing seed: {} tried. Esc cancels.",
            count(search.tried(), "seed")
        ));
    }
    let silence = session.last_news.elapsed();
    let slow = summary
        .loops
        .get(summary.current)
        .filter(|_| session.is_running() && silence > SLOW_STEP)
        .and_then(|state| {
            let (task, words) = (state.in_step()?, Words::new(summary, state));
            let last_seen = state.tasks[task.index()]
                .place
                .map(|place| format!(", last seen{}", words.at(Some(place))));
            let place =
                summary.stuck_step().map(|busy| format!(" {}", words.busy(busy))).or(last_seen);
            Some(format!(
                "Step {} has run for {} s: {}{}.",
                summary.steps,
                silence.as_secs(),
                words.task(task),
                place.unwrap_or_default()
            ))
        });
    let is_held = session.is_running() && !summary.clock_held_by.is_empty();
    let held = is_held.then(|| {
        format!("The clock is held to real speed by {}.", harmless(&summary.clock_held_by))
    });
    let jumping = app.jump.as_ref().filter(|_| app.playing.is_none()).map(|jump| {
        let reached =
            if jump.goal == Goal::Breakpoint { jump.from } else { session.history.last() };
        let has_cycle = !session.explanation.knots.cycles.is_empty();
        let cycle = if has_cycle { " A wait cycle stands." } else { "" };
        let held = held.as_ref().map(|held| format!(" {held}")).unwrap_or_default();
        format!("Running… at step {}.{cycle} Esc cancels.{held}", grouped(reached))
    });
    let unwatched = summary.notes.iter().find(|note| note.ends_watching());
    let unwatched =
        unwatched.filter(|_| session.is_running()).map(|it| harmless(&it.to_string()).into());
    app.message.clone().or(unwatched).or(slow).or(jumping).or(held)
}
