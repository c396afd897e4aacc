//! The one table of keys. The bindings, the help and the hints all come from it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use self::Action::*;
use self::Way::{Back, Forward};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    Forward,
    Back,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Step(Way),
    Tick(Way),
    Deadlock,
    TaskStep(Way),
    Exception(Way),
    ToggleBreakpoint,
    Continue(Way),
    Why,
    Return,
    OpenLine,
    Edge(Way),
    Play,
    Speed(Way),
    NextPane(Way),
    Move(Way),
    Page(Way),
    Enlarge,
    Filter,
    Zoom(Way),
    Seed(Way),
    FailingSeed,
    Reload,
    Help,
    Cancel,
    Quit,
    Suspend,
}

/// A line of the help.
pub(super) struct Group {
    pub bindings: &'static [(&'static [KeyCode], Action)],
    pub help: &'static str,
}

macro_rules! groups {
    ($($($($key:tt)|+ => $action:expr),+; $help:literal)*) => {
        &[$(Group { bindings: &[$((&[$(groups!(@ $key)),+], $action)),+], help: $help }),*]
    };
    (@ $key:literal) => { KeyCode::Char($key) };
    (@ $key:ident) => { KeyCode::$key };
}

pub(super) const GROUPS: &[Group] = groups! {
    's' | Right => Step(Forward), 'S' | Left => Step(Back); "one step forward; back"
    't' => Tick(Forward), 'T' => Tick(Back); "to the next tick; this tick's start, or the last's"
    'd' => Deadlock; "to the step that closed the deadlock"
    'n' => TaskStep(Forward), 'N' => TaskStep(Back); "to the selected task's next step; previous"
    'e' => Exception(Forward), 'E' => Exception(Back); "to the next exception; previous"
    'w' => Why; "why: to the step that woke or parked the selected task"
    'o' => OpenLine; "to the step that the line under the cursor tells of"
    Backspace => Return; "back from any jump"
    'g' => Edge(Back), 'G' => Edge(Forward); "to the start; the end. 42G goes to step 42"
    'b' => ToggleBreakpoint; "breakpoint on the selected task, tick or source line"
    'c' => Continue(Forward), 'C' => Continue(Back); "continue to a breakpoint; backwards"
    ' ' => Play, '+' | '=' => Speed(Forward), '-' => Speed(Back); "play or pause; faster; slower"
    Tab => NextPane(Forward), BackTab => NextPane(Back); "next pane; previous"
    'j' | Down => Move(Forward), 'k' | Up => Move(Back); "move in the pane, and select the task there"
    PageDown => Page(Forward), PageUp => Page(Back); "move by a page"
    Enter => Enlarge, '/' => Filter; "enlarge the pane; filter tasks by name or state"
    'z' => Zoom(Forward), 'Z' => Zoom(Back); "zoom the timeline in; out"
    '[' => Seed(Back), ']' => Seed(Forward), 'f' => FailingSeed, 'r' => Reload; "previous seed; next; next failing; run the file again"
    Esc => Cancel; "close, cancel a long jump, or let go of the selection"
    '?' => Help, 'q' => Quit; "this help; quit, as does Ctrl-C"
};

/// The bottom line, the most useful first. The last two are always shown.
pub(super) const HINTS: &[(Action, &str)] = &[
    (Step(Forward), "step"),
    (Step(Back), "back"),
    (Tick(Forward), "tick"),
    (Deadlock, "deadlock"),
    (Why, "why"),
    (NextPane(Forward), "pane"),
    (Play, "play"),
    (ToggleBreakpoint, "break"),
    (Continue(Forward), "continue"),
    (TaskStep(Forward), "follow"),
    (Exception(Forward), "exception"),
    (Return, "return"),
    (Filter, "filter"),
    (Enlarge, "enlarge"),
    (Help, "help"),
    (Quit, "quit"),
];

fn bindings() -> impl Iterator<Item = &'static (&'static [KeyCode], Action)> {
    GROUPS.iter().flat_map(|group| group.bindings)
}

pub(super) fn action(key: KeyEvent) -> Option<Action> {
    match (key.modifiers.contains(KeyModifiers::CONTROL), key.code) {
        (true, KeyCode::Char('c')) => Some(Quit),
        (true, KeyCode::Char('z')) => Some(Suspend),
        // A newline, as some terminals and scripts send for Enter.
        (true, KeyCode::Char('j')) => Some(Enlarge),
        (true, KeyCode::Char('h')) => Some(Return),
        (true, _) => None,
        (false, code) => {
            bindings().find(|(keys, _)| keys.contains(&code)).map(|(_, action)| *action)
        }
    }
}

/// The first key of an action.
pub(super) fn key_of(action: Action) -> String {
    bindings()
        .find(|(_, bound)| *bound == action)
        .map(|(keys, _)| label(keys[0]))
        .unwrap_or_default()
}

pub(super) fn label(key: KeyCode) -> String {
    match key {
        KeyCode::Right => "→".into(),
        KeyCode::Left => "←".into(),
        KeyCode::Up => "↑".into(),
        KeyCode::Down => "↓".into(),
        KeyCode::PageUp => "PgUp".into(),
        KeyCode::PageDown => "PgDn".into(),
        KeyCode::BackTab => "Shift-Tab".into(),
        key => key.to_string(),
    }
}
