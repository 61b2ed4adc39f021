//! The windows that calls name.

use datafusion::sql::sqlparser::ast::{
    Ident, NamedWindowDefinition, NamedWindowExpr, WindowFrame, WindowSpec, WindowType,
};
use rustc_hash::FxHashSet;

use super::Result;
use super::build::name_of;
use crate::error::did_you_mean;
use crate::frontend::sql::{Fault, invalid};

pub(super) fn refuse_repeats(defined: &[NamedWindowDefinition]) -> Result<()> {
    let mut seen = FxHashSet::default();
    match defined.iter().map(|it| &it.0).find(|name| !seen.insert(name_of(name))) {
        Some(name) => Err(Fault::at(name.span, invalid(format!("WINDOW defines `{name}` twice")))),
        None => Ok(()),
    }
}

/// A window with its frame spelled out. Over what it believes to be a key the binder would count
/// rows and not peers, and its belief is wrong after an unnest.
pub(super) fn spelled_out(
    window: WindowType,
    defined: &[NamedWindowDefinition],
) -> Result<WindowType> {
    let mut window = resolved(window, defined)?;
    if !window.order_by.is_empty() {
        window.window_frame.get_or_insert_with(WindowFrame::default);
    }
    Ok(WindowType::WindowSpec(window))
}

/// A window with all that it inherits. The binder would ignore the `w` of `OVER (w ORDER BY x)`.
fn resolved(window: WindowType, defined: &[NamedWindowDefinition]) -> Result<WindowSpec> {
    let named = |name: &Ident| {
        let Some(position) = defined.iter().position(|it| name_of(&it.0) == name_of(name)) else {
            let hint = did_you_mean(&name.value, defined.iter().map(|it| &*it.0.value));
            return Err(Fault::at(
                name.span,
                invalid(format!("there is no window `{name}`{hint}")),
            ));
        };
        let window = match defined[position].1.clone() {
            NamedWindowExpr::NamedWindow(name) => WindowType::NamedWindow(name),
            NamedWindowExpr::WindowSpec(window) => WindowType::WindowSpec(window),
        };
        resolved(window, &defined[..position])
    };
    let mut own = match window {
        WindowType::NamedWindow(name) => return named(&name),
        WindowType::WindowSpec(own) => own,
    };
    let Some(name) = own.window_name.take() else { return Ok(own) };
    let mut base = named(&name)?;
    if !own.partition_by.is_empty() || !(own.order_by.is_empty() || base.order_by.is_empty()) {
        let error =
            invalid(format!("a window cannot change the partitions or the order of `{name}`"));
        return Err(Fault::at(name.span, error));
    }
    base.order_by.extend(own.order_by);
    Ok(WindowSpec { window_frame: own.window_frame.or(base.window_frame), ..base })
}
