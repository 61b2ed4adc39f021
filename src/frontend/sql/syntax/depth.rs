//! Bounds the depth of a query's expressions, so that later steps may recurse on any of them.

use std::mem::replace;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{BinaryOperator as Op, Expr, Query, VisitMut, VisitorMut};

use super::build::{balanced, null};
use crate::frontend::sql::limits;
use crate::{Error, Result};

pub(super) fn bound(query: &mut Query) -> Result<()> {
    query.visit(&mut Depth(0)).break_value().map_or(Ok(()), Err)
}

struct Depth(usize);

impl VisitorMut for Depth {
    type Break = Error;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        balance(expr);
        self.0 += 1;
        limits::EXPRESSION_DEPTH
            .check(self.0)
            .map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }

    fn post_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<Error> {
        self.0 -= 1;
        ControlFlow::Continue(())
    }
}

/// The parser makes a chain of ANDs or ORs as deep as it is long.
fn balance(chain: &mut Expr) {
    // No tree within the limits is this deep once it is balanced.
    const LONG: usize = 32;
    let Expr::BinaryOp { op: op @ (Op::And | Op::Or), .. } = &*chain else { return };
    let op = op.clone();
    let links = std::iter::successors(Some(&*chain), |link| match link {
        Expr::BinaryOp { left, op: other, .. } if *other == op => Some(left),
        _ => None,
    });
    if links.take(LONG).count() < LONG {
        return;
    }
    let (mut rest, mut operands) = (replace(chain, null()), Vec::new());
    loop {
        match rest {
            Expr::BinaryOp { left, op: other, right } if other == op => {
                operands.push(*right);
                rest = *left;
            }
            first => break operands.push(first),
        }
    }
    operands.reverse();
    *chain = balanced(operands, &op);
}
