//! Turns keys and clicks into changes of the [`App`].

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::Position;

use super::app::{App, moved};
use super::filter::FIRST_SLICE;
use super::keys::{self, Action, Way};
use super::layout::Pane;

const WHEEL_ROWS: usize = 3;

/// How many characters of a paste go into the filter.
const PASTE_LIMIT: usize = 200;

impl App {
    /// Says whether the screen must be drawn again.
    pub fn input(&mut self, event: &Event) -> bool {
        if let Event::Key(key) = event {
            // A terminal sends Esc and a quick key after it as that key with Alt.
            if key.modifiers.contains(KeyModifiers::ALT) {
                let key = KeyEvent { modifiers: key.modifiers - KeyModifiers::ALT, ..*key };
                return self.input(&Event::Key(KeyCode::Esc.into())) | self.input(&Event::Key(key));
            }
            let is_urgent = matches!(keys::action(*key), Some(Action::Cancel | Action::Suspend));
            if !is_urgent && (self.is_typing_ahead() || !self.typed_ahead.is_empty()) {
                self.typed_ahead.push_back(event.clone());
                return false;
            }
        }
        self.handle(event)
    }

    pub fn handle(&mut self, event: &Event) -> bool {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.key(*key),
            Event::Mouse(mouse) => return self.mouse(*mouse),
            Event::Paste(text) if self.filter.editing => {
                let typed = text.chars().filter(|c| !c.is_control()).take(PASTE_LIMIT);
                self.filter.text.extend(typed);
                self.edit_filter(KeyCode::Null.into(), None);
            }
            Event::Paste(_) => {
                self.say("Pasted text is not taken for keys. Press / to filter by it.")
            }
            Event::Resize(..) => {}
            _ => return false,
        }
        true
    }

    fn key(&mut self, key: KeyEvent) {
        let action = keys::action(key);
        let is_plain = !key.modifiers.contains(KeyModifiers::CONTROL);
        let is_confirming = std::mem::take(&mut self.is_confirming);
        match (key.code, action, self.help) {
            (_, Some(Action::Quit | Action::Suspend), _) if !is_plain => {
                action.into_iter().for_each(|it| self.act(it))
            }
            (KeyCode::Char('y' | 'Y'), ..) if is_confirming => self.search_seeds(),
            _ if is_confirming && action != Some(Action::Quit) => self.say("Nothing was run."),
            _ if self.filter.editing => self.edit_filter(key, action),
            (_, Some(Action::Move(way)), Some(top)) => self.help = Some(moved(top, way, 1)),
            (_, Some(Action::Page(way)), Some(top)) => self.help = Some(moved(top, way, 10)),
            (_, Some(Action::Cancel | Action::Help | Action::Enlarge), Some(_)) => self.help = None,
            (KeyCode::Char(digit @ '0'..='9'), ..) if is_plain => {
                let digit = digit.to_digit(10).map_or(0, u64::from);
                self.count = Some(self.count.unwrap_or(0).saturating_mul(10).saturating_add(digit));
            }
            (_, Some(action), _) => {
                self.help = None;
                self.act(action);
            }
            (_, None, _) => self.count = None,
        }
    }

    fn edit_filter(&mut self, key: KeyEvent, action: Option<Action>) {
        match (key.code, action) {
            (KeyCode::Char(c), _) if !key.modifiers.contains(KeyModifiers::CONTROL) => {
                self.filter.text.push(c)
            }
            (_, Some(Action::Return)) => drop(self.filter.text.pop()),
            (_, Some(Action::Cancel)) => self.filter = Default::default(),
            (_, Some(Action::Enlarge)) => self.filter.editing = false,
            _ => {}
        }
        let Some(moment) = self.session.history.at(self.cursor) else { return };
        self.filter.search(moment, FIRST_SLICE);
        // What the user has looked for is what the next key is about.
        if !self.filter.editing && !self.filter.text.is_empty() && self.filter.len(moment) > 0 {
            let position = self.filter.position(self.selected);
            let is_listed =
                position < self.filter.len(moment) && self.filter.task(position) == self.selected;
            self.select(if is_listed { self.selected } else { self.filter.task(0) });
        }
    }

    fn mouse(&mut self, mouse: MouseEvent) -> bool {
        let at = Position::new(mouse.column, mouse.row);
        let link =
            self.links.iter().rev().find(|(area, _)| area.contains(at)).map(|(_, link)| *link);
        let link = link.unwrap_or_default();
        let way = match mouse.kind {
            MouseEventKind::ScrollDown => Way::Forward,
            MouseEventKind::ScrollUp => Way::Back,
            MouseEventKind::Down(MouseButton::Left) if self.help.is_some() => {
                return self.help.take().is_some();
            }
            MouseEventKind::Down(MouseButton::Left) => {
                self.message = None;
                link.pane.into_iter().for_each(|pane| self.focus_on(pane));
                if let Some((pane, row)) = link.pane.zip(link.row) {
                    self.point(pane, row);
                }
                let step = link
                    .ruler
                    .filter(|ruler| mouse.column >= ruler.x)
                    .map(|ruler| ruler.step_at(mouse.column));
                let tells_of_a_step =
                    matches!(link.pane, Some(Pane::Detail | Pane::Output | Pane::Report));
                if let Some(step) = step.or(link.step.filter(|_| tells_of_a_step)) {
                    self.visit(step, link.task);
                }
                return true;
            }
            _ => return false,
        };
        match (&mut self.help, link.pane) {
            (Some(top), _) => *top = moved(*top, way, WHEEL_ROWS),
            (None, Some(pane)) => {
                let scroll = &mut self.scrolls[pane as usize];
                (scroll.top, scroll.adrift) = (moved(scroll.top, way, WHEEL_ROWS), true);
            }
            (None, None) => return false,
        }
        true
    }
}
