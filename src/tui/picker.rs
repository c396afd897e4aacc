//! The list of programs that a bare `loopdbg` offers.

use std::io;

use crossterm::event::{Event, KeyEventKind, MouseButton, MouseEventKind};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::app::moved;
use super::keys::{self, Action, Way};
use super::terminal::{Message, Terminal};
use super::theme::{BOLD, CURSOR, DIM, PLAIN, Theme};
use crate::run::Program;
use crate::text::harmless;

/// The lines above the first program.
const HEAD: usize = 4;

pub(super) fn pick<'a>(
    terminal: &mut Terminal,
    theme: Theme,
    programs: &'a [Program],
) -> io::Result<Option<&'a Program>> {
    let (mut cursor, mut top) = (0, 0);
    loop {
        terminal.draw(|frame| {
            top = (HEAD + cursor + 1).saturating_sub(frame.area().height.into());
            let lines: Vec<_> = lines(theme, programs, cursor).into_iter().skip(top).collect();
            frame.render_widget(Paragraph::new(lines), frame.area());
        })?;
        let event = match terminal.next(None)? {
            Some(Message::Input(event)) => event,
            Some(Message::End) => super::end_by_signal(),
            _ => continue,
        };
        let action = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => keys::action(key),
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::Down(MouseButton::Left) => {
                let clicked = (top + usize::from(mouse.row)).checked_sub(HEAD);
                match clicked.and_then(|index| programs.get(index)) {
                    Some(program) => return Ok(Some(program)),
                    None => continue,
                }
            }
            _ => None,
        };
        match action {
            Some(Action::Move(way)) => cursor = moved(cursor, way, 1).min(programs.len() - 1),
            Some(Action::Enlarge | Action::Step(Way::Forward)) => {
                return Ok(Some(&programs[cursor]));
            }
            Some(Action::Quit | Action::Cancel) => return Ok(None),
            Some(Action::Suspend) => terminal.suspend()?,
            _ => {}
        }
    }
}

fn lines(theme: Theme, programs: &[Program], cursor: usize) -> Vec<Line<'static>> {
    let title = Line::from(vec![
        Span::styled(" loopdbg", theme.accent()),
        "  a time-travel debugger for event loops".into(),
    ]);
    let mut lines =
        vec![title, Line::default(), Line::styled(" Pick a program:", BOLD), Line::default()];
    for (index, program) in programs.iter().enumerate() {
        let (mark, style) = if index == cursor { ('▶', CURSOR) } else { (' ', PLAIN) };
        lines.push(Line::styled(
            format!(" {mark} {:<12} {} ", harmless(&program.name), harmless(&program.about)),
            style,
        ));
    }
    lines.extend([Line::default(), Line::styled(" ↑ ↓ move   Enter open   q quit", DIM)]);
    lines
}
