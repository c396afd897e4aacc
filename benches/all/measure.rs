//! Times contenders in turn, checks that they agree, and prints a row for each comparison.

use std::fmt::Debug;
use std::time::Instant;

#[derive(Clone, Copy)]
pub enum Target {
    /// Theirs divided by ours is at least this.
    Faster(f64),
    /// Ours divided by theirs is at most this.
    AtMost(f64),
    /// Ours divided by theirs is only of interest.
    Any,
}

/// The median seconds of each contender over interleaved rounds. Each gives a digest of its work.
pub fn race<T: PartialEq + Debug>(
    rounds: usize,
    contenders: &mut [&mut dyn FnMut() -> T],
) -> Vec<f64> {
    let mut times = vec![Vec::new(); contenders.len()];
    for _ in 0..rounds {
        let mut first = None;
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            let started = Instant::now();
            let digest = contender();
            times.push(started.elapsed().as_secs_f64());
            match &first {
                Some(first) => assert_eq!(*first, digest, "the contenders did different work"),
                None => first = Some(digest),
            }
        }
    }
    times.into_iter().map(median).collect()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn times(work: &str, ours: f64, beside: &str, theirs: f64, target: Target) {
    row(work, (ours, theirs), beside, target, |seconds| match seconds {
        ..1e-6 => format!("{:.1} ns", seconds * 1e9),
        ..1e-3 => format!("{:.1} µs", seconds * 1e6),
        ..1.0 => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    });
}

pub fn row(
    work: &str,
    (ours, theirs): (f64, f64),
    beside: &str,
    target: Target,
    show: impl Fn(f64) -> String,
) {
    let (ratio, goal, met) = match target {
        Target::Faster(goal) => {
            (format!("{:.2}× faster", theirs / ours), format!("{goal}×"), theirs / ours >= goal)
        }
        Target::AtMost(goal) => {
            (format!("{:.2}×", ours / theirs), format!("at most {goal}×"), ours / theirs <= goal)
        }
        Target::Any => (format!("{:.2}×", ours / theirs), String::new(), true),
    };
    let missed = if met { "" } else { ", **missed**" };
    println!(
        "| {work} | {} | {beside} | {} | {ratio} | {goal}{missed} |",
        show(ours),
        show(theirs)
    );
}

/// A size beside the most that it should be.
pub fn bytes(work: &str, bytes: f64, most: f64) {
    row(work, (bytes, most), "the target", Target::AtMost(1.0), |bytes| match bytes {
        ..1024.0 => format!("{bytes:.1} bytes"),
        _ => format!("{:.1} MiB", bytes / f64::from(1 << 20)),
    });
}
