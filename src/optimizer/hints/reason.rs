//! Why no plan keeps the pins and bans.

use super::{Act, Constraints, Tables};
use crate::optimizer::groups::{GroupId, Space, View};
use crate::plan::JoinKind;
use crate::rule::{Pass, Rule};

impl Constraints<'_> {
    /// `None` if there are no pins or bans.
    pub fn reason_for_no_plan(&mut self, space: &Space) -> Option<String> {
        for (choice, bits) in
            self.choices.clone().into_iter().filter(|(choice, _)| choice.is_pinned)
        {
            let mut acts = choice.acts.iter().zip(bits.trailing_zeros()..);
            if let Some((act, _)) = acts.find(|(_, bit)| self.seen & (1 << bit) == 0) {
                return Some(format!(
                    "there is no plan with `{}`: {}",
                    choice.text,
                    self.obstacle(space, act)
                ));
            }
        }
        let stated: Vec<String> = (self.choices.iter())
            .map(|(choice, _)| {
                format!("{} `{}`", if choice.is_pinned { "with" } else { "without" }, choice.text)
            })
            .collect();
        (!stated.is_empty())
            .then(|| format!("the enabled rules give no plan {}", stated.join(" and ")))
    }

    fn obstacle(&mut self, space: &Space, act: &Act) -> String {
        match act {
            Act::Width(..) => "no rule gives any plan".into(),
            Act::Broadcast(_) | Act::Hash(_) if space.workers == 1 => {
                "with one worker there is nowhere to send rows".into()
            }
            Act::Broadcast(tables) if tables.is_empty() => {
                "the query has no join that can take a replicated input".into()
            }
            Act::Broadcast(tables) => match self.join_of(space, tables) {
                None => "that is not an input of any join".into(),
                Some((JoinKind::Inner, _)) | Some((_, false)) => {
                    "no enabled rule asks for it".into()
                }
                Some((kind, true)) => format!(
                    "the {} join keeps or drops each of those rows by all its matches, and each \
                     worker would see only some of them",
                    kind.name().replace('_', " ")
                ),
            },
            Act::Filter(_)
                if self.rules.is_some_and(|it| it.logical(Pass::Filters, !0).count() == 0) =>
            {
                "runtime filters are switched off".into()
            }
            Act::Filter(_) => {
                "no join above may drop those rows by keys that they hold, or a filter \
                               is estimated to drop too few of them"
                    .into()
            }
            Act::Hash(_) => "no join, grouping or window is helped by such a shuffle".into(),
            Act::Split => "the query has no aggregate that an enabled rule can split; \
                           DISTINCT or ORDER BY in a call leaves it no state to merge"
                .into(),
            Act::Join([one, other]) => format!(
                "a join of ({}) with ({}) is not considered: it is a needless cross product, it would \
                 move an outer join or cross a subquery, or the order of so many tables was fixed greedily",
                one.join(" "),
                other.join(" ")
            ),
            Act::Rule(name) => {
                let rule = self.rules.and_then(|rules| rules.named(name));
                rule.and_then(|rule| refusal(space, rule)).unwrap_or_else(|| {
                    "no need in this query is met by anything that the rule gives".into()
                })
            }
        }
    }

    /// A join that has these tables as an input, and whether it judges that input's rows.
    fn join_of(&mut self, space: &Space, tables: &Tables) -> Option<(JoinKind, bool)> {
        let members = space.groups.iter().flat_map(|group| &group.members);
        members.filter(|member| member.rule.is_none()).find_map(|member| {
            let View::Join(kind, _) = member.node.op.view() else { return None };
            let is_it = |input: &GroupId| self.reads(space, *input, tables);
            let side = member.node.inputs().iter().position(is_it)?;
            Some((kind, side == 0 || kind == JoinKind::Full))
        })
    }
}

/// The part of a rule that kept it from firing. `None` if it fired, or if no need asked for it.
fn refusal(space: &Space, rule: &Rule) -> Option<String> {
    let trace = space.hooks.trace.as_ref()?.borrow();
    let Some(progress) = trace.get(&rule.name) else {
        let answers_any = rule.need.level().is_none();
        return answers_any.then(|| "its pattern matches no part of this query".into());
    };
    let last = rule.clause(*progress.refused.last().filter(|_| !progress.has_fired)?)?;
    Some(format!("its pattern matches, but no match passes `{last}`"))
}
