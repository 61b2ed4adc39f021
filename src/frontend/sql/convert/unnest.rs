//! UNNEST, of lists into rows and of structs into columns.

use datafusion::common::NullHandling;
use datafusion::logical_expr as df;

use super::{Converter, Rows};
use crate::Result;
use crate::frontend::sql::bridge::types::from_arrow;
use crate::frontend::sql::unsupported;
use crate::plan::{Expr, Operator, Unnest};

impl Converter<'_, '_> {
    pub(super) fn unnest(&mut self, unnest: &df::Unnest) -> Result<Rows> {
        let Rows { node, columns: sources, .. } = self.plan(&unnest.input)?;
        let keep_nulls = match unnest.options.null_handling {
            NullHandling::Drop => false,
            NullHandling::Preserve => true,
            NullHandling::PreserveAndExpandEmpty => return Err(unsupported("an outer UNNEST")),
        };
        if unnest.list_type_columns.iter().any(|(_, list)| list.depth > 1) {
            return Err(unsupported("UNNEST of an UNNEST in one select list"));
        }
        let (mut columns, mut elements, mut members) = (Vec::new(), Vec::new(), Vec::new());
        for (field, &position) in unnest.schema.fields().iter().zip(&unnest.dependency_indices) {
            let (source, data_type) = (sources[position], from_arrow(field.data_type())?);
            columns.push(if unnest.list_type_columns.iter().any(|(list, _)| *list == position) {
                let element = self.workspace.new_column("unnest", data_type);
                elements.push((element, source));
                element
            } else if unnest.struct_type_columns.contains(&position) {
                // The binder names a member `struct.member`.
                let name = &field.name()[unnest.input.schema().field(position).name().len() + 1..];
                let member = self.workspace.new_column(name, data_type.clone());
                members.push((
                    member,
                    Expr::call("get_field", vec![source.into(), name.into()], data_type),
                ));
                member
            } else {
                source
            });
        }
        let node = node.project(members);
        let node = if elements.is_empty() {
            node
        } else {
            node.then(Operator::Unnest(Unnest { elements, keep_nulls }))
        };
        Ok(Rows::unordered(node, columns))
    }
}
