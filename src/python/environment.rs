//! Finds the interpreter that the user means, and its console scripts.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::platform;

const PRINT_SCRIPT_FOLDERS: &str = "import sysconfig as s
for scheme in s.get_default_scheme(), s.get_preferred_scheme('user'):
    print(s.get_path('scripts', scheme))";

/// The chosen one, which may be given as an environment's folder; else the active environment's;
/// else that of a `.venv` beside or above the script or the current folder; else `python3`.
pub(super) fn interpreter(chosen: Option<&str>, script: Option<&Path>) -> PathBuf {
    let of = |environment: PathBuf| environment.join("bin/python");
    match chosen.map(PathBuf::from) {
        Some(chosen) if of(chosen.clone()).exists() => of(chosen),
        Some(chosen) => chosen,
        None => active().or_else(|| nearest(script)).map_or("python3".into(), of),
    }
}

fn active() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty());
    // Many shells activate conda's base for every project, so it is no choice for this one.
    let is_chosen = variable("CONDA_DEFAULT_ENV").is_some_and(|name| name != "base");
    let conda = variable("CONDA_PREFIX").filter(|_| is_chosen).map(PathBuf::from);
    variable("VIRTUAL_ENV").map(PathBuf::from).or(conda.filter(|it| it.join("bin/python").exists()))
}

fn nearest(script: Option<&Path>) -> Option<PathBuf> {
    let starts = script.into_iter().chain([Path::new(".")]).filter_map(|it| it.canonicalize().ok());
    let is_usable = |it: &PathBuf| it.join("bin/python").exists() && platform::is_trusted(it);
    starts
        .into_iter()
        .find_map(|start| start.ancestors().map(|it| it.join(".venv")).find(is_usable))
}

/// The interpreter and path of a console script: the environment's own, else one on the `PATH`.
pub(super) fn console_script(chosen: Option<&str>, name: &str) -> Option<(PathBuf, PathBuf)> {
    let python = interpreter(chosen, None);
    let in_folder = |folder: &Path| {
        let path = std::path::absolute(folder.join(name)).ok()?;
        Some((interpreter_of(&path)?, path))
    };
    let beside = python.parent().filter(|it| !it.as_os_str().is_empty()).and_then(in_folder);
    // Asking takes a start of the interpreter, but sees through a version manager's shim.
    let own = beside.or_else(|| script_folders(&python).iter().find_map(|it| in_folder(it)));
    if let Some((_, path)) = own {
        return Some((python, path));
    }
    // A tool that pipx or uv has installed has an environment of its own.
    let path = std::env::var_os("PATH").filter(|_| chosen.is_none())?;
    std::env::split_paths(&path).find_map(|folder| in_folder(&folder))
}

fn script_folders(python: &Path) -> Vec<PathBuf> {
    let mut ask = Command::new(python);
    let answer = ask.args(["-I", "-c", PRINT_SCRIPT_FOLDERS]).stdin(Stdio::null()).output();
    let answer = answer.map(|it| it.stdout).unwrap_or_default();
    let lines = answer.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
    lines.map(|line| OsStr::from_bytes(line).into()).collect()
}

/// The Python that a script's first lines name, if it is a Python script.
fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(4096).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let mut lines = start.strip_prefix("#!")?.lines();
    let shebang = lines.next()?;
    // Installers put a long path, or one with spaces, on a second line that a shell reads.
    let command = lines.next().and_then(|it| it.strip_prefix("'''exec'")).unwrap_or(shebang);
    let is_python =
        |it: &PathBuf| it.file_name().is_some_and(|it| it.as_bytes().starts_with(b"python"));
    shlex::split(command)?.into_iter().map(PathBuf::from).find(is_python)
}
