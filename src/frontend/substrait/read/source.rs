//! Tables, named and virtual.

use std::sync::Arc;

use ::substrait::proto::read_rel::{ReadType, VirtualTable};
use ::substrait::proto::r#type::Kind;
use ::substrait::proto::{NamedStruct, ReadRel, Type};

use super::coerce::is_number;
use super::value::retained;
use super::{Reader, column_at, malformed, required, unsupported};
use crate::Result;
use crate::catalog::{Table, TableColumn, find_name};
use crate::optimizer::normalize::Rows;
use crate::optimizer::normalize::tree::Node;
use crate::optimizer::normalize::tree::scalar::cast;
use crate::plan::{ColumnId, DataType, Expr};

type Fields<'a> = [(&'a str, &'a Type)];

impl Reader<'_> {
    /// A best-effort filter may be left out, and is.
    pub(super) fn read(&mut self, read: &ReadRel) -> Result<Rows> {
        let fields = fields(required(read.base_schema.as_ref(), "the base schema")?)?;
        let rows = match required(read.read_type.as_ref(), "the table")? {
            ReadType::NamedTable(table) => {
                self.named_table(required(table.names.last(), "the table's name")?, &fields)?
            }
            ReadType::VirtualTable(table) => self.virtual_table(table, &fields)?,
            ReadType::LocalFiles(_) => {
                return Err(unsupported("reading local files, and not a named table,"));
            }
            ReadType::IcebergTable(_) => return Err(unsupported("an Iceberg table")),
            ReadType::ExtensionTable(_) => return Err(unsupported("an extension table")),
        };
        let mut rows = self.filtered(rows, read.filter.as_deref())?;
        if let Some(select) = read.projection.as_ref().and_then(|mask| mask.select.as_ref()) {
            let columns = select.struct_items.iter().map(|item| match item.child {
                Some(_) => Err(unsupported("a projection of a part of a column")),
                None => column_at(&rows.columns, item.field),
            });
            rows.columns = columns.collect::<Result<_>>()?;
        }
        Ok(rows)
    }

    fn named_table(&mut self, name: &str, fields: &Fields) -> Result<Rows> {
        let table = match self.catalog.tables() {
            [] => {
                let columns =
                    fields.iter().map(|(name, it)| Ok(TableColumn::new(name, self.data_type(it)?)));
                Arc::new(Table::new(name, columns.collect::<Result<_>>()?))
            }
            tables => tables[find_name("table", name, tables.iter().map(|it| &*it.name))?].clone(),
        };
        // Substrait has no aliases, and pins and row counts must tell two scans apart.
        let count = self.scans.entry(table.name.to_string()).or_default();
        *count += 1;
        let alias =
            if *count == 1 { table.name.to_string() } else { format!("{}_{count}", table.name) };
        let Rows { node, columns: stored, .. } = self.workspace.scan(&table, &alias);
        let column = |(name, declared): &(&str, &Type)| {
            let position = find_name("column", name, table.columns.iter().map(|it| &*it.name))?;
            self.as_declared(stored[position], declared)
        };
        let columns = fields.iter().map(column).collect::<Result<_>>();
        let columns = columns.map_err(|error| error.at(format_args!("table `{}`", table.name)))?;
        let (node, columns) = self.workspace.compute(node, columns);
        Ok(Rows::unordered(node, columns))
    }

    /// A cast hides keys and statistics, so there is one only if the values would behave otherwise.
    fn as_declared(&self, column: ColumnId, declared: &Type) -> Result<Expr> {
        use DataType::{Date, Decimal, Other, Real, Timestamp};
        let stored = self.workspace.type_of(column);
        let Ok(declared) = self.data_type(declared) else { return Ok(column.into()) };
        let declared = retained(declared, std::slice::from_ref(&stored));
        let is_moment = |it: &DataType| {
            *it == Timestamp || matches!(it, Other(name) if name.starts_with("Timestamp"))
        };
        match (&stored, &declared) {
            _ if stored == declared || (stored.is_integer() && declared.is_integer()) => {
                Ok(column.into())
            }
            (Decimal { scale: had, .. }, Decimal { scale, .. }) if had == scale => {
                Ok(column.into())
            }
            _ if stored.always_fits(&declared)
                || (is_number(&stored) && matches!(declared, Decimal { .. } | Real))
                || (matches!(&stored, Other(name) if name.starts_with("UInt"))
                    && is_number(&declared))
                || ((stored == Date || is_moment(&stored)) && is_moment(&declared)) =>
            {
                Ok(cast(column.into(), declared, &self.workspace.columns))
            }
            _ => {
                let name = self.workspace.name_of(column);
                Err(malformed(format!("column `{name}` is {stored}, but the plan says {declared}")))
            }
        }
    }

    fn virtual_table(&mut self, table: &VirtualTable, fields: &Fields) -> Result<Rows> {
        let mut rows = Vec::new();
        for (number, row) in table.expressions.iter().enumerate() {
            let (cells, count) = (row.fields.len(), fields.len());
            if cells != count {
                return Err(malformed(format!(
                    "row {number} has {cells} cells for {count} columns"
                )));
            }
            rows.push(self.expressions(Node::unit(), &[], &row.fields)?);
        }
        let mut columns = Vec::new();
        for (at, (name, declared)) in fields.iter().enumerate() {
            let cells: Vec<_> = rows.iter().map(|(_, cells)| self.type_of(&cells[at])).collect();
            let data_type = retained(self.cell_type(declared)?, &cells);
            columns.push(self.workspace.new_column(name, data_type));
        }
        self.workspace.values(columns, rows)
    }
}

/// The name and type of each column. The names of the members of structs stand between them.
fn fields(schema: &NamedStruct) -> Result<Vec<(&str, &Type)>> {
    fn members(of: &Type) -> usize {
        match &of.kind {
            Some(Kind::Struct(it)) => it.types.iter().map(|member| 1 + members(member)).sum(),
            Some(Kind::List(it)) => it.r#type.as_deref().map_or(0, members),
            Some(Kind::Map(it)) => it.key.iter().chain(&it.value).map(|part| members(part)).sum(),
            _ => 0,
        }
    }
    let types = schema.r#struct.as_ref().map_or(&[][..], |all| &all.types);
    let (named, needed) =
        (schema.names.len(), types.iter().map(|it| 1 + members(it)).sum::<usize>());
    if named != needed {
        return Err(malformed(format!("the base schema has {named} names for {needed} fields")));
    }
    let mut next = 0;
    let field = |declared| {
        let name = &*schema.names[next];
        next += 1 + members(declared);
        (name, declared)
    };
    Ok(types.iter().map(field).collect())
}
