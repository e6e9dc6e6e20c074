//! Finds the accesses of neighbouring members of an element, which can share whole vectors.
//!
//! ```text
//! z[%i].re = %x;  z[%i].im = %y   =>   z[%i..%i+8] = shuffle %xs, %ys
//! ```
//!
//! The members are of one type, and are accessed in one block. Stores must fill the element, and
//! wait for the last of them, so nothing in between may access an earlier one's member.

use indexmap::IndexMap;
use omplower_ir::{Inst, Module, Op, Type};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::divergence::Shape;
use super::methods::{Method, Survey};
use super::references::{Base, Reference};
use crate::analysis::Polynomial;

const MOST_MEMBERS: i64 = 8;

/// An access of one member of each lane's element.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Member {
    /// The last access of its group.
    pub last: Inst,
    /// How many members an element has, how many lie from the first that the group accesses to the
    /// last, and which of those this is.
    pub stride: u32,
    pub span: u32,
    pub position: u32,
}

/// What the accesses of one group have in common.
#[derive(PartialEq, Eq, Hash)]
struct Group {
    node: usize,
    base: Base,
    /// The offset, without its constant.
    moves: Polynomial,
    ty: Type,
    stride: i64,
    writes: bool,
}

pub(super) fn find(survey: &Survey, methods: &mut FxHashMap<Inst, Method>) {
    let mut groups: IndexMap<Group, Vec<&Reference>, FxBuildHasher> = IndexMap::default();
    for (base, reference) in survey.references.all() {
        if matches!(methods[&reference.inst], Method::ByLane | Method::Strided(2..))
            && let Some(group) = Group::of(survey, base, reference)
        {
            groups.entry(group).or_default().push(reference);
        }
    }
    for (group, mut members) in groups {
        let size = members[0].size;
        // Those of the next elements make groups of their own.
        while let Some(first) = members.iter().map(|it| start_of(it)).min() {
            let (own, rest): (Vec<&Reference>, _) = members
                .iter()
                .partition(|it| start_of(it).saturating_sub(first) < group.stride * size);
            members = rest;
            let position = |it: &Reference| ((start_of(it) - first) / size) as u32;
            let span = own.iter().map(|it| position(it) + 1).max().unwrap_or(0);
            let is_regular = own.iter().all(|it| (start_of(it) - first) % size == 0);
            let gains = if group.writes {
                can_wait(survey, &group, &own)
            } else {
                2 * own.len() as i64 > group.stride
            };
            if is_regular && gains {
                let (last, stride) = (own[own.len() - 1].inst, group.stride as u32);
                let member = |it: &Reference| Member { last, stride, span, position: position(it) };
                methods.extend(own.iter().map(|it| (it.inst, Method::Interleaved(member(it)))));
            }
        }
    }
}

impl Group {
    fn of(survey: &Survey, base: Base, it: &Reference) -> Option<Self> {
        let (ty, writes) = (plain_type(survey.module, it.inst)?, it.access.writes);
        let Shape::Linear(Some(step)) = survey.divergence.shape(survey.tree, it.address, it.node)
        else {
            return None;
        };
        let (stride, moves) = (step / it.size, it.offset.without_constant().0);
        let fits = step % it.size == 0 && (2..=MOST_MEMBERS).contains(&stride);
        (fits && base != Base::Unknown).then_some(Self {
            node: it.node,
            base,
            moves,
            ty,
            stride,
            writes,
        })
    }
}

fn plain_type(module: &Module, inst: Inst) -> Option<Type> {
    let ty = match module[inst].op {
        Op::Load { ty, access, .. } if access.is_plain() => ty,
        Op::Store { value, access, .. } if access.is_plain() => module.ty(value),
        _ => return None,
    };
    // In a vector, an `i1` takes one bit.
    (ty != Type::I1).then_some(ty)
}

fn start_of(reference: &Reference) -> i64 {
    reference.offset.without_constant().1
}

/// Whether these `stores` fill the element, and can all be made at the last of them.
fn can_wait(survey: &Survey, group: &Group, stores: &[&Reference]) -> bool {
    let block = &survey.module[survey.tree.nodes[group.node].block].insts;
    let place = |it: &Reference| block.iter().position(|&inst| inst == it.inst);
    let end = place(stores[stores.len() - 1]);
    let meets = |store: &Reference, (base, other): (Base, &Reference)| {
        let gap = || other.offset.minus(&store.offset)?.as_number();
        let is_beside = gap().is_some_and(|gap| gap >= store.size || gap <= -other.size);
        base == group.base && !is_beside
    };
    let can_wait = |store: &&Reference| {
        let start = place(store);
        let is_between = |(_, it): &(Base, &Reference)| {
            it.node == group.node && (start..=end).contains(&place(it)) && it.inst != store.inst
        };
        !survey.references.all().filter(is_between).any(|other| meets(store, other))
    };
    // Without a promise, the checks show that other bases lie apart.
    stores.len() as i64 == group.stride && !survey.has_promise && stores.iter().all(can_wait)
}
