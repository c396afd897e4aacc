//! Spawning several tasks and joining them all.

use std::panic::Location;

use super::coroutine::IntoCoroutine;
use super::join::Join;
use super::outcome::Result;
use super::spawn::Spawn;

/// Spawns each coroutine, then joins them in order.
///
/// It gives their values, or the first exception that it is thrown. The rest run on in that case.
///
/// ```
/// use loopdbg::{gather, run_all, sleep};
///
/// let (results, end) = run_all([gather([sleep(3), sleep(2)])])?;
/// assert_eq!((results, end), (vec![Ok(vec![3, 2])], 3));
/// # Ok::<(), loopdbg::RunError>(())
/// ```
#[track_caller]
pub fn gather<I: IntoIterator<Item: IntoCoroutine<Value = T>>, T: Clone + 'static>(
    children: I,
) -> impl Future<Output = Result<Vec<T>>> + use<I, T> {
    let site = Location::caller();
    let mut spawns = Vec::new();
    for child in children {
        spawns.push(Spawn::<T>::new(child.into_coroutine().body, site));
    }
    async move {
        let mut tasks = Vec::with_capacity(spawns.len());
        for spawn in spawns {
            tasks.push(spawn.await);
        }
        let mut values = Vec::with_capacity(tasks.len());
        for task in tasks {
            values.push(Join::new(task, site).await?);
        }
        Ok(values)
    }
}
