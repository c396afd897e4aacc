//! A returned value, with its type erased.

use std::any::Any;
use std::fmt::{self, Debug};
use std::rc::Rc;

/// A returned value of any type, as a join by number gives it.
#[derive(Clone)]
pub struct Value(Stored);

trait Shown: Any + Debug {}

impl<T: Any + Debug> Shown for T {}

macro_rules! stored {
    ($($variant:ident($type:ty)),*) => {
        /// A loop keeps every outcome, so one that fits in a word gets no allocation.
        #[derive(Clone)]
        enum Stored {
            $($variant($type),)*
            Shared(Rc<dyn Shown>),
        }

        impl Value {
            #[inline]
            pub(super) fn new<T: Any + Debug>(value: T) -> Self {
                $(if let Some(word) = (&value as &dyn Any).downcast_ref::<$type>() {
                    return Self(Stored::$variant(*word));
                })*
                Self(Stored::Shared(Rc::new(value)))
            }

            /// The value, if it is a `T`.
            #[inline]
            pub fn get<T: Any>(&self) -> Option<&T> {
                match &self.0 {
                    $(Stored::$variant(word) => (word as &dyn Any).downcast_ref(),)*
                    Stored::Shared(value) => (&**value as &dyn Any).downcast_ref(),
                }
            }
        }

        impl Value {
            /// The value, if it is a `T` whose `clone` is none of the program's code.
            #[inline]
            pub(super) fn word<T: Any>(&self) -> Option<&T> {
                if let Stored::Shared(_) = self.0 { None } else { self.get() }
            }
        }

        impl Debug for Value {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match &self.0 {
                    $(Stored::$variant(word) => word.fmt(f),)*
                    Stored::Shared(value) => value.fmt(f),
                }
            }
        }
    };
}

stored! {
    Unit(()), Bool(bool), Char(char), F32(f32), F64(f64),
    U8(u8), U16(u16), U32(u32), U64(u64), Usize(usize),
    I8(i8), I16(i16), I32(i32), I64(i64), Isize(isize)
}
