//! Bounds that keep the memo away from plans that cannot win.
//!
//! Each member gets a floor: its cost if its rows lay evenly on all streams and never moved. Floors
//! add up to the least that the inside of a group can cost, and the least that the rest of the plan
//! can. The ceiling is the cost of a plan that was found among the most promising members alone.

use crate::optimizer::groups::{GroupId, Node, View};
use crate::optimizer::physical::Placer;
use crate::plan::Cost;
use crate::rule::OpKind;

/// With fewer members to choose from, finding a ceiling takes longer than it saves.
const FEWEST_ALTERNATIVES: usize = 24;

pub(super) struct Bounds {
    /// By group, where its members start in `floors` and `is_open`.
    starts: Vec<usize>,
    floors: Vec<f64>,
    is_open: Vec<bool>,
    inside: Vec<f64>,
    outside: Vec<f64>,
    ceiling: f64,
}

impl Bounds {
    /// Bounds that leave open only the most promising members under `root`. `None` if the groups
    /// are few, or form a cycle.
    pub fn new(placer: &Placer, root: GroupId) -> Option<Self> {
        let space = &placer.space;
        let order = space.parents_first(&[root]);
        let members: usize = order.iter().map(|group| space[*group].members.len()).sum();
        if members - order.len() < FEWEST_ALTERNATIVES {
            return None;
        }
        let groups = space.groups.len();
        let mut bounds = Self {
            starts: vec![0; groups],
            floors: Vec::with_capacity(members),
            is_open: Vec::with_capacity(members),
            inside: vec![f64::NAN; groups],
            outside: vec![f64::INFINITY; groups],
            ceiling: f64::INFINITY,
        };
        for &group in order.iter().rev() {
            bounds.add_inside(placer, group)?;
        }
        // The rows of a shared subplan, or of a partitioned result, stay in its last stage.
        let stays = match space[root].origin().op.view() {
            View::Output(_, details) => space.terms.declared_need(details, 0).is_some(),
            _ => true,
        };
        bounds.outside[root.0 as usize] = if stays { -placer.stage_floor() } else { 0.0 };
        for &group in &order {
            for (position, member) in space[group].members.iter().enumerate() {
                let through = bounds.outside(group) + bounds.least(group, position, &member.node);
                for input in member.node.inputs().iter().map(|input| input.0 as usize) {
                    bounds.outside[input] =
                        bounds.outside[input].min(through - bounds.inside[input]);
                }
            }
        }
        Some(bounds)
    }

    /// Opens every member, for plans that cost no more than `ceiling`.
    pub fn open_below(&mut self, ceiling: f64) {
        self.ceiling = ceiling * Cost::ROUNDING;
        self.is_open.fill(true);
    }

    /// The most that a plan for the group may cost.
    #[inline]
    pub fn limit(&self, group: GroupId) -> f64 {
        self.ceiling - self.outside(group)
    }

    #[inline]
    pub fn is_open(&self, group: GroupId, position: usize) -> bool {
        self.is_open[self.starts[group.0 as usize] + position]
    }

    /// Closes a member if it cannot win with inputs that cost `inputs`, or their floors if `None`.
    /// Gives whether it is still open.
    #[inline]
    pub fn check(
        &mut self,
        group: GroupId,
        position: usize,
        node: &Node,
        inputs: Option<f64>,
    ) -> bool {
        let at = self.starts[group.0 as usize] + position;
        let least = inputs
            .map_or_else(|| self.least(group, position, node), |inputs| inputs + self.floors[at]);
        self.is_open[at] &= least <= self.limit(group);
        self.is_open[at]
    }

    fn add_inside(&mut self, placer: &Placer, group: GroupId) -> Option<()> {
        let members = &placer.space[group].members;
        self.starts[group.0 as usize] = self.floors.len();
        self.floors.extend(members.iter().map(|member| placer.floor(&member.node, group)));
        let mut best = (f64::INFINITY, members[0].node.inputs);
        for (position, member) in members.iter().enumerate() {
            let least =
                Some(self.least(group, position, &member.node)).filter(|it| !it.is_nan())?;
            if least < best.0 {
                best = (least, member.node.inputs);
            }
        }
        self.inside[group.0 as usize] = best.0;
        // Floors say little about which side should build, or whether a rewrite pays.
        let [left, right] = best.1;
        self.is_open.extend(members.iter().enumerate().map(|(position, member)| {
            [[left, right], [right, left]].contains(&member.node.inputs)
                || (position == 0 && member.node.op.kind != OpKind::Join)
        }));
        Some(())
    }

    #[inline]
    fn least(&self, group: GroupId, position: usize, node: &Node) -> f64 {
        let inputs: f64 = node.inputs().iter().map(|input| self.inside[input.0 as usize]).sum();
        inputs + self.floors[self.starts[group.0 as usize] + position]
    }

    #[inline]
    fn outside(&self, group: GroupId) -> f64 {
        self.outside[group.0 as usize]
    }
}
