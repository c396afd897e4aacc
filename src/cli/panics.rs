//! What a panic does, by where it happens.

use std::io::Write;
use std::sync::Arc;

use super::Status;
use crate::platform::Console;
use crate::runtime::note_task_panics;
use crate::tui;

/// A task's panic is told in the report. Only a panic of the screen's thread ends the screen.
pub(super) fn install_hook(console: Arc<Console>) {
    let (hook, eyre_hook) =
        color_eyre::config::HookBuilder::new().display_env_section(false).into_hooks();
    // The program may have installed its own.
    let _ = eyre_hook.install();
    let ours = std::thread::current().id();
    let programs_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        if std::thread::current().id() != ours {
            return programs_hook(info);
        }
        tui::restore_terminal();
        let _ = writeln!(&console.err, "{}", hook.panic_report(info));
    }));
    note_task_panics();
    let noting_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        // This panic is how `println!` tells of a closed pipe.
        let text = info.payload_as_str().unwrap_or_default();
        if text.starts_with("failed printing to stdout: Broken pipe") {
            std::process::exit(Status::Fine as i32);
        }
        noting_hook(info);
    }));
}
