//! A short way to build Substrait's messages, whose parts lie in options and boxes.

/// A message with these fields, each wrapped as its type requires, and defaults for the others.
macro_rules! new {
    ($($kind:ident)::+, $($field:ident $(= $value:expr)?),* $(,)?) => {{
        let mut message = $($kind)::+::default();
        $(message.$field = $crate::frontend::substrait::write::message::Fill::fill(new!(@value $field $($value)?));)*
        message
    }};
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
}
pub(super) use new;

pub(super) trait Fill<Field> {
    fn fill(self) -> Field;
}

impl<T> Fill<T> for T {
    fn fill(self) -> T {
        self
    }
}

impl<T> Fill<Option<T>> for T {
    fn fill(self) -> Option<T> {
        Some(self)
    }
}

impl<T> Fill<Option<Box<T>>> for T {
    fn fill(self) -> Option<Box<T>> {
        Some(Box::new(self))
    }
}
