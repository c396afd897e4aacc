//! Keeps the manual true.

mod common;

use common::terminal::Terminal;

#[test]
fn the_tutorial_shows_what_it_says() {
    let mut terminal = Terminal::sized(&format!("'{}' family", common::LOOPDBG), 120, 30);
    let text = std::fs::read_to_string("docs/tutorial.md").unwrap();
    let rows: Vec<_> = text.lines().filter(|line| line.starts_with("| `")).collect();
    assert!(rows.len() > 10);
    for row in rows {
        let (quoted, step): (Vec<_>, _) =
            (row.split('`').collect(), row.split('|').nth(2).unwrap().trim());
        terminal.shows("step ").keys(quoted[1]).shows(&format!("step {step}/")).shows(quoted[3]);
    }
}

/// The text without what differs from run to run: real times, and the paths of kept recordings.
fn steady(text: &str) -> String {
    let varies = |word: &str| {
        word.contains("/runs/") || word.parse::<f64>().is_ok_and(|_| word.contains('.'))
    };
    text.split(' ').filter(|word| !varies(word)).collect::<Vec<_>>().join(" ")
}

/// Each `$ loopdbg …` in a `console` block is followed by exactly what it prints.
#[test]
fn sample_output_is_what_the_commands_print() {
    let pages = std::fs::read_dir("docs").unwrap().map(|page| page.unwrap().path());
    let pages = pages
        .filter(|page| page.extension().is_some_and(|it| it == "md"))
        .chain(["README.md".into()]);
    let text: String = pages.map(|page| std::fs::read_to_string(page).unwrap()).collect();
    let samples: Vec<_> = text
        .split("```console\n$ ")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect();
    assert!(!samples.is_empty());
    let folder = std::path::Path::new(common::LOOPDBG).parent().unwrap().display();
    for (command, expected) in samples.iter().map(|sample| sample.split_once('\n').unwrap()) {
        let printed = common::shell(&format!("PATH='{folder}':$PATH; {command} 2>&1")).out;
        assert_eq!(steady(&printed), steady(expected), "{command}");
    }
}

#[test]
fn each_command_in_the_readmes_table_works() {
    let (readme, folder) =
        (std::fs::read_to_string("README.md").unwrap(), tempfile::tempdir().unwrap());
    let rows = readme.lines().filter(|line| line.starts_with('|'));
    let commands: Vec<_> = rows
        .flat_map(|row| row.split('`'))
        .filter_map(|code| code.strip_prefix("loopdbg "))
        .collect();
    assert_eq!(commands.len(), 6);
    for args in commands
        .iter()
        .map(|args| args.replace("fail.loopdbg", folder.path().join("f").to_str().unwrap()))
    {
        if ["run ", "hunt ", "check "].iter().any(|verb| args.starts_with(verb)) {
            assert_eq!(common::loopdbg(&args).code, Some(1), "{args}");
        } else {
            assert!(
                Terminal::loopdbg(&args)
                    .shows("Ready ")
                    .keys("s")
                    .shows("step 1/")
                    .keys("q")
                    .ends()
                    .success()
            );
        }
    }
}

#[test]
fn no_module_reaches_back_in_the_architecture_table() {
    let page = std::fs::read_to_string("docs/architecture.md").unwrap();
    let layers: Vec<Vec<_>> = page
        .lines()
        .filter(|line| line.starts_with("| `"))
        .map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2).collect())
        .collect();
    let layer = |module: &str| layers.iter().position(|layer| layer.contains(&module));
    let files = common::shell("find src scenarios -name '*.rs' ! -name tests.rs").out;
    let mut uses = 0;
    for path in files.lines().filter(|path| !["src/lib.rs", "src/main.rs"].contains(path)) {
        let module = path.trim_start_matches("src/").split(['/', '.']).next().unwrap();
        let own = layer(module).unwrap_or_else(|| panic!("{module} is not in the table"));
        let source = std::fs::read_to_string(path).unwrap();
        let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let paths = code.lines().filter(|line| !line.trim_start().starts_with("//"));
        for rest in paths.filter_map(|line| Some(line.split_once("crate::")?.1)) {
            let named = rest.strip_prefix('{').map_or(rest.split(':').next().unwrap(), |list| list);
            for used in named.split(|c: char| !c.is_alphanumeric()).filter(|used| *used != module) {
                assert!(layer(used).is_none_or(|used| used < own), "{path} uses {used}");
                uses += usize::from(layer(used).is_some());
            }
        }
    }
    assert!(uses > 100);
}
