//! Random expressions over columns of one type of number.

use fastrand::Rng;

use super::Dice;
use crate::plan::{ColumnId, Comparison, DataType, Expr, Literal};

pub(super) fn literal(value: i64, number: &DataType) -> Literal {
    Literal::parse(&value.to_string(), number.clone()).unwrap()
}

pub(super) fn constant(number: &DataType, random: &mut Rng) -> Expr {
    match random.chance(0.05) {
        true => Literal::null(number.clone()).into(),
        false => literal(random.one_of(&[0, 1, 1, 1, 2, 3]), number).into(),
    }
}

pub(super) fn call(function: &str, args: Vec<Expr>, data_type: &DataType) -> Expr {
    let (data_type, volatile) = (data_type.clone(), function == "random");
    Expr::Call { function: function.into(), args, data_type, volatile }
}

/// Draws expressions that read `columns`, which is not empty.
pub(super) struct Exprs<'a> {
    pub columns: &'a [ColumnId],
    pub number: &'a DataType,
    pub random: &'a mut Rng,
}

impl Exprs<'_> {
    pub fn value(&mut self) -> Expr {
        let (first, second) = self.pair();
        match self.random.u8(..20) {
            0..5 => constant(self.number, self.random),
            5..10 => call("+", vec![first, second], self.number),
            10..15 => call("coalesce", vec![first, second], self.number),
            15 | 16 => Expr::Cast(first.into(), self.number.clone()),
            17 => call("/", vec![first, second], self.number),
            _ => call("random", vec![first], self.number),
        }
    }

    pub fn condition(&mut self) -> Expr {
        use Comparison::*;
        let (first, second) = self.pair();
        let constant = constant(self.number, self.random);
        let inequality =
            self.random.one_of(&[NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual]);
        match self.random.u8(..24) {
            0..4 => first.compare(Equal, constant),
            4..7 => first.compare(Equal, second),
            7 => first.compare(NotDistinct, second),
            8..12 => first.compare(inequality, constant),
            12..15 => first.compare(inequality, second),
            15 => Expr::IsNull(first.into()),
            16 => Expr::Not(Expr::IsNull(first.into()).into()),
            17 => Expr::InList(first.into(), vec![constant, literal(2, self.number).into()]),
            18 => Expr::Not(self.condition().into()),
            19 | 20 => Expr::Or(vec![self.condition(), self.condition()]),
            21 => Expr::And(vec![self.condition(), self.condition()]),
            _ => self.value().compare(inequality, second),
        }
    }

    fn pair(&mut self) -> (Expr, Expr) {
        let drawn = self.random.some_of(self.columns, 2);
        (drawn[0].into(), drawn[drawn.len() - 1].into())
    }
}
