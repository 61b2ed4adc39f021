//! The two operators of a runtime filter, each by itself. [`super::filter_path`] checks their use.

use super::node::Check;
use super::rows::{Reach, Rows, Streams};
use crate::Result;
use crate::plan::{BuildFilter, DataType, RuntimeFilter};

impl<'a> Check<'a> {
    pub fn build_filter(&self, build: &BuildFilter, input: Rows<'a>) -> Result<Rows<'a>> {
        self.vars(&input, &build.keys)?;
        if !build.kind.takes(build.keys.iter().map(|key| &self.plan.columns[*key].data_type)) {
            return Err(self.refuse(
                "a bitmap holds one integer or date, and a Bloom filter one or more keys of which \
                 none is a float or of the engine's own type",
            ));
        }
        self.expect_type(build.output, &DataType::Filter)?;
        let reach = if input.is_copied_in_grid() { Reach::Spread } else { input.reach };
        let mut rows = Rows::new(reach, Streams::One);
        rows.add_column(build.output);
        Ok(rows)
    }

    /// A filter is inexact, so nothing new is known of the rows that pass.
    pub fn runtime_filter(
        &self,
        filter: &RuntimeFilter,
        input: Rows<'a>,
        parts: Rows<'a>,
    ) -> Result<Rows<'a>> {
        self.vars(&input, &filter.keys)?;
        self.expect_type(filter.filter, &DataType::Filter)?;
        self.carried(&parts, filter.filter)?;
        if parts.reach == Reach::Spread || parts.streams != Streams::One {
            let have = self.have_of(1, &parts);
            return Err(self.refuse(format!(
                "each worker needs every part of the filter in one stream, or it would drop rows \
                 whose keys another part holds\n  have: {have}"
            )));
        }
        if filter.may_stop {
            self.forbid_drift(&input, "a filter that may stop")?;
        }
        Ok(input)
    }
}
