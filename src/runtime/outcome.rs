//! What a Rust task returns or raises.

use std::any::Any;
use std::borrow::Cow;
use std::error::Error;
use std::fmt::{self, Debug, Display};
use std::panic::Location;
use std::sync::Arc;

use super::core::LoopId;
use super::coroutine::short_name;
use super::value::Value;
use crate::event::TaskId;

/// What a task gives back: a value, or an [`Exception`].
pub type Result<T = (), E = Exception> = std::result::Result<T, E>;

/// An error raised by a task. A joiner is thrown it, and `?` passes it on.
///
/// Any [`std::error::Error`] converts into one.
///
/// ```
/// use loopdbg::{Exception, Result};
///
/// async fn parse(text: &str) -> Result<u8> {
///     if text.is_empty() {
///         return Err(Exception::new("Empty", "nothing to parse"));
///     }
///     Ok(text.parse()?)
/// }
///
/// let (results, _) = loopdbg::run_all([parse(""), parse("x")])?;
/// assert_eq!(results[0].as_ref().unwrap_err().kind(), "Empty");
/// assert_eq!(results[1].as_ref().unwrap_err().kind(), "ParseIntError");
/// # Ok::<(), loopdbg::RunError>(())
/// ```
#[derive(Clone)]
pub struct Exception {
    shared: Arc<Shared>,
    /// The loop and task that this copy was thrown from.
    pub(super) from: Option<(LoopId, TaskId)>,
}

struct Shared {
    kind: Cow<'static, str>,
    message: String,
    origin: Option<Origin>,
    source: Option<Box<dyn Error + Send + Sync>>,
    panicked: bool,
}

/// A file and a line.
pub(super) type Origin = (Cow<'static, str>, u32);

impl Exception {
    /// An exception of the type `kind`, raised at the caller's line.
    #[track_caller]
    pub fn new(kind: impl Into<Cow<'static, str>>, message: impl Display) -> Self {
        Self::at(kind.into(), message.to_string(), Location::caller(), None)
    }

    /// The name of the exception's type. A panic's is `panic`.
    pub fn kind(&self) -> &str {
        &self.shared.kind
    }

    /// What went wrong.
    pub fn message(&self) -> &str {
        &self.shared.message
    }

    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        self.shared.panicked
    }

    /// The error that this exception was converted from, if it is an `E`.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        self.shared.source.as_ref()?.downcast_ref()
    }

    pub(super) fn bad_request(message: String, site: &'static Location<'static>) -> Self {
        Self::at("BadRequest".into(), message, site, None)
    }

    /// An exception that was thrown by unwinding is itself; any other payload is a panic.
    pub(super) fn from_unwind(payload: Box<dyn Any + Send>, origin: Option<Origin>) -> Self {
        let payload = match payload.downcast::<Self>() {
            Ok(exception) => return *exception,
            Err(payload) => payload,
        };
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let message = text.or(payload.downcast_ref().copied()).unwrap_or("(no message)").into();
        let shared = Shared { kind: "panic".into(), message, origin, source: None, panicked: true };
        Self { shared: Arc::new(shared), from: None }
    }

    pub(super) fn origin(&self) -> Option<&Origin> {
        self.shared.origin.as_ref()
    }

    fn at(
        kind: Cow<'static, str>,
        message: String,
        site: &'static Location<'static>,
        source: Option<Box<dyn Error + Send + Sync>>,
    ) -> Self {
        let origin = Some((site.file().into(), site.line()));
        let shared = Shared { kind, message, origin, source, panicked: false };
        Self { shared: Arc::new(shared), from: None }
    }
}

impl<E: Error + Send + Sync + 'static> From<E> for Exception {
    #[track_caller]
    fn from(error: E) -> Self {
        let kind = short_name(std::any::type_name::<E>());
        Self::at(kind.into(), error.to_string(), Location::caller(), Some(Box::new(error)))
    }
}

impl From<Exception> for Box<dyn Error> {
    fn from(exception: Exception) -> Self {
        exception.to_string().into()
    }
}

/// Two exceptions are equal when their kinds and messages are.
impl PartialEq for Exception {
    fn eq(&self, other: &Self) -> bool {
        self.kind() == other.kind() && self.message() == other.message()
    }
}

impl Debug for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({:?})", self.kind(), self.message())
    }
}

impl Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind(), self.message())
    }
}

/// What an `async` function may return to be a task.
///
/// That is a [`Result`] of any value or, for a task that cannot fail, a plain standard type.
#[diagnostic::on_unimplemented(
    message = "a task cannot return `{Self}`",
    note = "return `loopdbg::Result<T>`: wrap a value in `Ok`, and convert an error with `?`"
)]
pub trait TaskOutput {
    /// What a joiner is sent.
    type Value: Debug + 'static;

    /// Says whether the task returned or raised.
    fn into_result(self) -> Result<Self::Value>;
}

impl<T: Debug + 'static> TaskOutput for Result<T> {
    type Value = T;

    fn into_result(self) -> Self {
        self
    }
}

macro_rules! plain_outputs {
    ($([$($parameter:ident),*] $type:ty),*) => {$(
        impl<$($parameter: Debug + 'static),*> TaskOutput for $type {
            type Value = Self;

            fn into_result(self) -> Result<Self> {
                Ok(self)
            }
        }
    )*};
}

plain_outputs! {
    [] (), [] bool, [] char, [] &'static str, [] String, [] Value, [] Exception, [] f32, [] f64,
    [] u8, [] u16, [] u32, [] u64, [] u128, [] usize,
    [] i8, [] i16, [] i32, [] i64, [] i128, [] isize,
    [T] Option<T>, [T] Vec<T>, [A, B] (A, B), [A, B, C] (A, B, C)
}
