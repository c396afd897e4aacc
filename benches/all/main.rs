//! The whole benchmark. `cargo bench -- WORD` runs only the groups whose name has that word.

#[macro_use]
mod workloads;

mod commands;
mod loops;
mod measure;
mod memory;
mod programs;
mod python;
mod recording;
mod runtimes;
mod screen;

fn main() {
    if let Ok(job) = std::env::var(programs::JOB) {
        return match (job.parse(), &job.split(' ').collect::<Vec<_>>()[..]) {
            (Ok(steps), _) => loopdbg::main(move || programs::sleepers(steps)),
            (_, ["loop", workload, contender]) => {
                loops::job(workload.parse().unwrap(), contender.parse().unwrap())
            }
            _ => memory::job(&job),
        };
    }
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let groups: [(&str, fn()); 6] = [
        ("loop", loops::bench),
        ("recording", recording::bench),
        ("screen", screen::bench),
        ("commands", commands::bench),
        ("python", python::bench),
        ("memory", memory::bench),
    ];
    println!("| work | ours | beside | theirs | ratio | target |\n|---|---|---|---|---|---|");
    for (name, bench) in groups {
        if words.is_empty() || words.iter().any(|word| name.contains(word)) {
            bench();
        }
    }
}
