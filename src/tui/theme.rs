//! Styles. They use the terminal's own palette and background, so dark and light themes both work.

use ratatui::style::{Color, Modifier, Style};

use super::source::Token;
use crate::event::TaskState;

#[derive(Debug, Clone, Copy)]
pub(super) struct Theme {
    pub colours: bool,
}

pub(super) const PLAIN: Style = Style::new();
pub(super) const DIM: Style = Style::new().add_modifier(Modifier::DIM);
pub(super) const BOLD: Style = Style::new().add_modifier(Modifier::BOLD);
pub(super) const CURSOR: Style = Style::new().add_modifier(Modifier::REVERSED);

impl Theme {
    /// Under `NO_COLOR` crossterm turns a colour into a reset, so the theme must ask for none.
    pub fn from_environment() -> Self {
        Self { colours: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) }
    }

    fn colour(self, colour: Color) -> Style {
        if self.colours { PLAIN.fg(colour) } else { PLAIN }
    }

    pub fn state(self, state: TaskState) -> Style {
        match state {
            TaskState::Running => self.colour(Color::Green),
            TaskState::Ready => self.colour(Color::Cyan),
            TaskState::Sleeping => self.colour(Color::Blue),
            TaskState::Waiting => self.colour(Color::Magenta),
            TaskState::Finished => DIM,
        }
    }

    pub fn fault(self) -> Style {
        self.colour(Color::Red).patch(BOLD)
    }

    /// Keys, the focused pane and the selection.
    pub fn accent(self) -> Style {
        self.colour(Color::Cyan).patch(BOLD)
    }

    pub fn token(self, token: Token) -> Style {
        match token {
            Token::Plain => PLAIN,
            Token::Comment => DIM,
            Token::Await => self.colour(Color::Magenta).patch(BOLD),
            Token::Keyword => self.colour(Color::Magenta),
            Token::Text => self.colour(Color::Green),
            Token::Number | Token::Type => self.colour(Color::Cyan),
            Token::Call => self.colour(Color::Blue),
        }
    }
}
