//! A program in a pseudo-terminal, whose screen a test can read.

use std::io::Write;
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{LOOPDBG, eventually};

pub struct Terminal {
    parser: Arc<Mutex<vt100::Parser>>,
    writer: Box<dyn Write + Send>,
    master: Box<dyn MasterPty + Send>,
    child: Box<dyn Child + Send + Sync>,
    modes_before: String,
}

impl Terminal {
    pub fn loopdbg(args: &str) -> Self {
        Self::run(&format!("{} {args}", shlex::try_quote(LOOPDBG).unwrap()))
    }

    /// Runs a command line as a shell would, at 80×24.
    pub fn run(line: &str) -> Self {
        Self::sized(line, 80, 24)
    }

    pub fn sized(line: &str, cols: u16, rows: u16) -> Self {
        let pair =
            native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let modes_before = format!("{:?}", pair.master.get_termios());
        let mut command = CommandBuilder::new("bash");
        command.args(["-c", &format!("exec {line}")]);
        command.cwd(env!("CARGO_MANIFEST_DIR"));
        command.env("TERM", "xterm-256color");
        let child = pair.slave.spawn_command(command).unwrap();
        let parser = Arc::new(Mutex::new(vt100::Parser::new(
            rows.try_into().unwrap(),
            cols.try_into().unwrap(),
            0,
        )));
        let (mut reader, screen) = (pair.master.try_clone_reader().unwrap(), parser.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 14];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                screen.lock().unwrap().process(&buffer[..count]);
            }
        });
        Self {
            parser,
            writer: pair.master.take_writer().unwrap(),
            master: pair.master,
            child,
            modes_before,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn text(&self) -> String {
        self.parser.lock().unwrap().screen().contents()
    }

    /// As a terminal pastes: between marks, if the program has asked for them.
    pub fn paste(&mut self, text: &str) -> &mut Self {
        let is_marked = self.parser.lock().unwrap().screen().bracketed_paste();
        self.keys(&if is_marked { format!("\x1b[200~{text}\x1b[201~") } else { text.into() })
    }

    pub fn keys(&mut self, keys: &str) -> &mut Self {
        self.writer.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        eventually(|| self.text().contains(text), || format!("no {text:?} in\n{}", self.text()));
        self
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.parser
            .lock()
            .unwrap()
            .screen_mut()
            .set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self
    }

    #[track_caller]
    pub fn is_restored(&mut self) -> &mut Self {
        let restored = || {
            let parser = self.parser.lock().unwrap();
            let screen = parser.screen();
            !screen.alternate_screen()
                && !screen.hide_cursor()
                && !screen.bracketed_paste()
                && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
                && format!("{:?}", self.master.get_termios()) == self.modes_before
        };
        eventually(restored, || format!("not restored:\n{}", self.text()));
        self
    }

    /// Waits for the end, which must leave the terminal as it was.
    #[track_caller]
    pub fn ends(&mut self) -> portable_pty::ExitStatus {
        let parser = self.parser.clone();
        let describe = || format!("still running:\n{}", parser.lock().unwrap().screen().contents());
        eventually(|| self.child.try_wait().unwrap().is_some(), describe);
        self.is_restored().child.wait().unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        drop(self.child.kill());
    }
}
