//! A future before it is a task, and the handle to it afterwards.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::core::LoopId;
use super::current;
use super::outcome::{Result, TaskOutput};
use super::value::Value;
use crate::event::TaskId;

pub(super) type Site = &'static Location<'static>;

/// Boxed, because a spawn's size adds to that of its parent's future.
pub(super) type GivenName = Option<Box<Cow<'static, str>>>;

/// A named future, ready to become a task that returns a `T`. [`task`] makes one.
#[must_use = "a coroutine runs only when it is spawned or given to a loop"]
pub struct Coroutine<T> {
    pub(super) body: Body,
    returns: PhantomData<fn() -> T>,
}

pub(super) struct Body {
    pub name: GivenName,
    pub future: Pin<Box<dyn Resume>>,
    /// Where it was made, which stands for its start.
    pub site: Site,
}

impl<T> Coroutine<T> {
    /// For a coroutine that loopdbg made on the program's behalf.
    pub(crate) fn made_at(mut self, site: Site) -> Self {
        self.body.site = site;
        self
    }
}

/// Names a future. Without this, a task takes the name of its `async` function.
///
/// It also gives different functions one type, so that they can share an array.
///
/// ```
/// use loopdbg::{run_all, sleep, task};
///
/// let (results, end) = run_all([task("slow", sleep(3)), task("quick", async { 0_u64 })])?;
/// assert_eq!((results, end), (vec![Ok(3), Ok(0)], 3));
/// # Ok::<(), loopdbg::RunError>(())
/// ```
#[track_caller]
pub fn task<C: IntoCoroutine>(
    name: impl Into<Cow<'static, str>>,
    future: C,
) -> Coroutine<C::Value> {
    let mut coroutine = future.into_coroutine();
    coroutine.body.name = Some(Box::new(name.into()));
    coroutine
}

/// Anything that can become a task: a future with a [`TaskOutput`], or a [`Coroutine`].
pub trait IntoCoroutine {
    /// What a joiner is sent.
    type Value: 'static;

    /// Boxes the future.
    #[track_caller]
    fn into_coroutine(self) -> Coroutine<Self::Value>;
}

impl<F: Future<Output: TaskOutput> + 'static> IntoCoroutine for F {
    type Value = <F::Output as TaskOutput>::Value;

    #[inline]
    fn into_coroutine(self) -> Coroutine<Self::Value> {
        let body = Body { name: None, future: Box::pin(self), site: Location::caller() };
        Coroutine { body, returns: PhantomData }
    }
}

impl<T: 'static> IntoCoroutine for Coroutine<T> {
    type Value = T;

    fn into_coroutine(self) -> Self {
        self
    }
}

/// A task that returns a `T`. Pass it to [`join`](crate::join) as often as you like.
pub struct Task<T> {
    pub(super) id: TaskId,
    pub(super) home: LoopId,
    pub(super) returns: PhantomData<fn() -> T>,
}

impl<T> Task<T> {
    /// The task's number.
    pub fn id(self) -> TaskId {
        self.id
    }
}

impl<T> Clone for Task<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Task<T> {}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Task({})", self.id)
    }
}

impl<T: 'static> TaskOutput for Task<T> {
    type Value = Self;

    fn into_result(self) -> Result<Self> {
        Ok(self)
    }
}

/// Erases a future's output type. An `async` wrapper would hold the future twice.
pub(super) trait Resume {
    /// Once it is ready, its outcome is in its slot.
    fn resume(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()>;

    fn type_name(&self) -> fn() -> &'static str;
}

impl<F: Future<Output: TaskOutput>> Resume for F {
    fn resume(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.poll(context).map(|output| {
            let result = output.into_result();
            current::with("Loop", |core| {
                core.outcome_in_step().get_or_insert_with(|| result.map(Value::new));
            });
        })
    }

    fn type_name(&self) -> fn() -> &'static str {
        std::any::type_name::<F>
    }
}

/// `fetch` for `app::fetch<u8>::{{closure}}`, the type of an `async fn`'s future.
pub(super) fn short_name(path: &str) -> &str {
    let path = path.trim_end_matches("::{{closure}}");
    let mut depth = 0;
    let generics = path.rfind(|c| {
        depth += i32::from(c == '>') - i32::from(c == '<');
        depth == 0 && c == '<'
    });
    let path = generics.filter(|_| path.ends_with('>')).map_or(path, |start| &path[..start]);
    path.rsplit("::").next().unwrap_or(path)
}
