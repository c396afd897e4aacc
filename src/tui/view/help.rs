//! The list of keys, over the rest of the screen.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Length;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Paragraph, Widget};

use crate::tui::keys::{GROUPS, label};
use crate::tui::theme::Theme;

pub(super) fn draw(buffer: &mut Buffer, theme: Theme, top: &mut usize) {
    let lines: Vec<_> = GROUPS
        .iter()
        .map(|group| {
            let keys = group
                .bindings
                .iter()
                .map(|(keys, _)| keys.iter().copied().map(label).collect::<Vec<_>>().join(" "));
            let keys = format!(" {:<17}", keys.collect::<Vec<_>>().join("; "));
            Line::from(vec![Span::styled(keys, theme.accent()), group.help.into()])
        })
        .collect();
    let area = buffer.area.centered(Length(78), Length(lines.len() as u16 + 2));
    *top = (*top).min(lines.len().saturating_sub(area.height.saturating_sub(2).into()));
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .title(" Help: a capital goes backwards, and a number first repeats a key ")
        .title_bottom(" Click a task or the timeline; the wheel scrolls. Esc closes ");
    Clear.render(area, buffer);
    Paragraph::new(lines[*top..].to_vec()).block(block).render(area, buffer);
}
