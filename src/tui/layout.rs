//! Which panes there are, where they go, and how far each is scrolled.

use ratatui::layout::{
    Constraint::{Fill, Length, Percentage},
    Layout, Rect,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pane {
    Tasks,
    Ready,
    Sleepers,
    Waiters,
    Source,
    Detail,
    Output,
    Report,
    Timeline,
}

impl Pane {
    pub const ALL: [Self; 9] = [
        Self::Tasks,
        Self::Ready,
        Self::Sleepers,
        Self::Waiters,
        Self::Source,
        Self::Detail,
        Self::Output,
        Self::Report,
        Self::Timeline,
    ];

    /// Whether it shares one place with the others of its kind on a small screen.
    pub fn is_tab(self) -> bool {
        self as usize >= Self::Source as usize
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Scroll {
    /// Absent until the user moves it; the pane then puts it where the action is.
    pub cursor: Option<usize>,
    pub top: usize,
    /// Whether the wheel has taken the pane away from its cursor.
    pub adrift: bool,
    /// The rows' area when last drawn.
    pub area: Rect,
}

impl Scroll {
    /// Brings the cursor into view, with up to `margin` rows around it.
    pub fn settle(&mut self, cursor: usize, len: usize, margin: usize) {
        let height = usize::from(self.area.height).max(1);
        let margin = margin.min((height - 1) / 2);
        if !self.adrift {
            self.top = self
                .top
                .min(cursor.saturating_sub(margin))
                .max((cursor + margin + 1).saturating_sub(height));
        }
        self.top = self.top.min(len.saturating_sub(height));
    }
}

pub(super) struct Areas {
    pub top: Rect,
    pub panes: Vec<(Pane, Rect)>,
    /// Whether only one of the tabs has a place.
    pub tabbed: bool,
    pub narration: Rect,
    pub progress: Rect,
    pub hints: Rect,
}

impl Areas {
    /// `tab` is the one to show on a small screen.
    pub fn new(screen: Rect, tab: Pane, enlarged: Option<Pane>) -> Self {
        let roomy = screen.width >= 130 && screen.height >= 36;
        let spoken = if screen.width >= 130 { 3 } else { 4 };
        let rows =
            [Length(1), Fill(1), Length(spoken.min(screen.height / 5)), Length(1), Length(1)];
        let [top, body, narration, progress, hints] = Layout::vertical(rows).areas(screen);
        let panes = match enlarged {
            Some(pane) => vec![(pane, body)],
            None if roomy => roomy_panes(body),
            None => compact_panes(body, tab),
        };
        Self { top, panes, tabbed: !roomy && enlarged.is_none(), narration, progress, hints }
    }
}

fn compact_panes(body: Rect, tab: Pane) -> Vec<(Pane, Rect)> {
    let [upper, lower] =
        Layout::vertical([Length((body.height / 2 + 1).min(body.height)), Fill(1)]).areas(body);
    let [tasks, queues] = Layout::horizontal([Percentage(54), Fill(1)]).areas(upper);
    let [pair, waiters] =
        Layout::vertical([Length(queues.height.div_ceil(2)), Fill(1)]).areas(queues);
    let [ready, sleepers] = Layout::horizontal([Percentage(43), Fill(1)]).areas(pair);
    Pane::ALL.into_iter().zip([tasks, ready, sleepers, waiters]).chain([(tab, lower)]).collect()
}

fn roomy_panes(body: Rect) -> Vec<(Pane, Rect)> {
    let [upper, middle, timeline] = Layout::vertical([Fill(3), Fill(5), Fill(3)]).areas(body);
    let [tasks, ready, sleepers, waiters] =
        Layout::horizontal([Fill(8), Fill(3), Fill(4), Fill(5)]).areas(upper);
    let [source, detail, texts] = Layout::horizontal([Fill(8), Fill(6), Fill(6)]).areas(middle);
    let [output, report] = Layout::vertical([Fill(2), Fill(3)]).areas(texts);
    Pane::ALL
        .into_iter()
        .zip([tasks, ready, sleepers, waiters, source, detail, output, report, timeline])
        .collect()
}
