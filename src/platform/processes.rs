//! The system's table of processes.

use rustix::process::Pid;

#[derive(Clone, Copy)]
pub(super) struct Process {
    pub id: Pid,
    pub parent: Option<Pid>,
    pub group: Option<Pid>,
    /// Whether it has ended, and only waits to be reaped.
    pub is_zombie: bool,
}

impl Process {
    /// The fields are its id, state, parent and group.
    fn parse<'a>(mut fields: impl Iterator<Item = &'a str>) -> Option<Self> {
        let pid = |field: Option<&str>| Pid::from_raw(field?.parse().ok().filter(|id| *id > 0)?);
        let (id, is_zombie) = (pid(fields.next())?, fields.next()?.starts_with('Z'));
        Some(Self { id, parent: pid(fields.next()), group: pid(fields.next()), is_zombie })
    }
}

#[cfg(target_os = "linux")]
pub(super) fn table() -> Vec<Process> {
    let read = |entry: std::fs::DirEntry| {
        let id = entry.file_name().into_string().ok().filter(|it| it.parse::<u32>().is_ok())?;
        let status = std::fs::read(entry.path().join("stat")).ok()?;
        let status = String::from_utf8_lossy(&status);
        // The name in brackets may hold anything. After it come the state, the parent and the group.
        let fields = status.rsplit_once(')')?.1.split_whitespace();
        Process::parse(std::iter::once(&*id).chain(fields))
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect()
}

#[cfg(not(target_os = "linux"))]
pub(super) fn table() -> Vec<Process> {
    table_from_ps()
}

#[cfg(any(test, not(target_os = "linux")))]
fn table_from_ps() -> Vec<Process> {
    let columns = ["-A", "-o", "pid=", "-o", "state=", "-o", "ppid=", "-o", "pgid="];
    let listing = std::process::Command::new("/bin/ps").args(columns).output();
    let listing = listing.map(|it| it.stdout).unwrap_or_default();
    let lines = String::from_utf8_lossy(&listing);
    lines.lines().filter_map(|line| Process::parse(line.split_whitespace())).collect()
}

/// The processes of the table that are among `roots`, and all that descend from them.
pub(super) fn with_descendants(table: &[Process], roots: &[Pid]) -> Vec<Process> {
    let mut found: Vec<_> = table.iter().filter(|it| roots.contains(&it.id)).copied().collect();
    let mut searched = 0;
    while let Some(parent) = found.get(searched).map(|it| it.id) {
        found
            .extend(table.iter().filter(|it| it.parent == Some(parent) && !roots.contains(&it.id)));
        searched += 1;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_read_the_table_finds_a_child_with_its_parent_and_group() {
        let mut child = std::process::Command::new("sleep").arg("99").spawn().unwrap();
        let (id, ours) = (Pid::from_child(&child), rustix::process::getpid());
        let tables = [table(), table_from_ps()];
        child.kill().unwrap();
        child.wait().unwrap();
        for table in tables {
            let found =
                with_descendants(&table, &[ours]).into_iter().find(|it| it.id == id).unwrap();
            assert_eq!((found.parent, found.group), (Some(ours), Some(rustix::process::getpgrp())));
        }
    }
}
