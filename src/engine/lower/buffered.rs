//! Gives any aggregate function its rows once each, or in order, by holding them until the end.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BinaryArray};
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;

use crate::frontend::sql::bridge::intervals;

/// Which of a group's rows the function sees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Keep {
    All,
    /// The first row with each value of the arguments.
    Distinct,
    /// The least value that is not NULL, as `ORDER BY` has it, or else the greatest.
    Extreme {
        is_max: bool,
    },
}

/// The function of `call`, on the kept rows in `order`. The call has that order too, or none.
pub(super) fn buffered(
    call: AggregateFunctionExpr,
    keep: Keep,
    order: &[PhysicalSortExpr],
    schema: &Schema,
) -> Result<AggregateUDF> {
    let args = call.expressions().into_iter().map(|arg| arg.data_type(schema));
    let args = args.collect::<Result<Vec<_>>>()?;
    let field =
        |data_type: &DataType, options| SortField::new_with_options(data_type.clone(), options);
    let keys = match keep {
        Keep::Extreme { is_max } => {
            let key =
                if args[0] == intervals::INTERVAL { &intervals::LENGTH_TYPE } else { &args[0] };
            vec![field(key, SortOptions { descending: is_max, nulls_first: is_max })]
        }
        _ => (order.iter())
            .map(|key| Ok(field(&key.expr.data_type(schema)?, key.options)))
            .collect::<Result<_>>()?,
    };
    let keys = RowConverter::new(keys)?;
    let args = RowConverter::new(args.into_iter().map(SortField::new).collect())?;
    Ok(Buffered(Arc::new(Call { call, keep, keys, args })).into())
}

#[derive(Debug)]
struct Call {
    call: AggregateFunctionExpr,
    keep: Keep,
    keys: RowConverter,
    args: RowConverter,
}

#[derive(Debug)]
struct Buffered(Arc<Call>);

impl PartialEq for Buffered {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Buffered {}

impl Hash for Buffered {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl AggregateUDFImpl for Buffered {
    fn name(&self) -> &str {
        self.0.call.fun().name()
    }

    fn signature(&self) -> &Signature {
        self.0.call.fun().signature()
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.0.call.field().data_type().clone())
    }

    fn default_value(&self, data_type: &DataType) -> Result<ScalarValue> {
        self.0.call.default_value(data_type)
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Beneficial
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let list = DataType::new_list(DataType::Binary, true);
        let field = |part| Field::new(format!("{}[{part}]", args.name), list.clone(), true).into();
        Ok(vec![field("keys"), field("args")])
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Group { call: self.0.clone(), rows: Vec::new(), settled: 0, bytes: 0 }))
    }
}

/// The keys and the arguments of a row, as bytes that compare as the values do.
type Row = [Box<[u8]>; 2];

#[derive(Debug)]
struct Group {
    call: Arc<Call>,
    rows: Vec<Row>,
    /// How many rows the last [`Self::settle`] left.
    settled: usize,
    bytes: usize,
}

impl Group {
    fn push(&mut self, row: [&[u8]; 2]) {
        self.bytes += row[0].len() + row[1].len();
        self.rows.push(row.map(Box::from));
        if self.call.keep != Keep::All && self.rows.len() > 2 * self.settled + 8 {
            self.settle();
        }
    }

    /// Leaves the rows that are kept, in order.
    fn settle(&mut self) {
        if self.call.keep == Keep::Distinct {
            self.rows.sort_by(|a, b| (&a[1], &a[0]).cmp(&(&b[1], &b[0])));
            self.rows.dedup_by(|a, b| a[1] == b[1]);
        }
        self.rows.sort();
        if let Keep::Extreme { .. } = self.call.keep {
            self.rows.truncate(1);
        }
        self.settled = self.rows.len();
        self.bytes = self.rows.iter().flatten().map(|part| part.len()).sum();
    }
}

impl Accumulator for Group {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let Call { call, keep, .. } = &*self.call;
        let (args, keys) = values.split_at(call.expressions().len());
        let (keys, skipped) = match keep {
            Keep::Extreme { .. } if *args[0].data_type() == intervals::INTERVAL => {
                (vec![intervals::lengths(&args[0])], args[0].logical_nulls())
            }
            Keep::Extreme { .. } => (args.to_vec(), args[0].logical_nulls()),
            _ => (keys.to_vec(), None),
        };
        let keys = (!keys.is_empty()).then(|| self.call.keys.convert_columns(&keys)).transpose()?;
        for (at, args) in self.call.args.convert_columns(args)?.iter().enumerate() {
            if skipped.as_ref().is_none_or(|nulls| nulls.is_valid(at)) {
                self.push([keys.as_ref().map_or(&[], |keys| keys.row(at).data()), args.data()]);
            }
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let [keys, args] = [0, 1].map(|part| states[part].as_list::<i32>().iter().flatten());
        for (keys, args) in keys.zip(args) {
            let [keys, args] = [&keys, &args].map(|it| it.as_binary::<i32>().iter().flatten());
            keys.zip(args).for_each(|row| self.push(row.into()));
        }
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.settle();
        let list = |part: usize| {
            let items = BinaryArray::from_iter_values(self.rows.iter().map(|row| &row[part]));
            SingleRowListArrayBuilder::new(Arc::new(items)).build_list_scalar()
        };
        Ok(vec![list(0), list(1)])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.settle();
        let Call { call, keys, args, .. } = &*self.call;
        let decoded = |converter: &RowConverter, part: usize| {
            let parser = converter.parser();
            converter.convert_rows(self.rows.iter().map(|row| parser.parse(&row[part])))
        };
        let mut folded = call.create_accumulator()?;
        if !self.rows.is_empty() {
            let mut values = decoded(args, 1)?;
            if !call.order_bys().is_empty() {
                values.extend(decoded(keys, 0)?);
            }
            folded.update_batch(&values)?;
        }
        folded.evaluate()
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.rows.capacity() * size_of::<Row>() + self.bytes
    }
}
