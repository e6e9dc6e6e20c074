//! Clauses. Each is read here for every directive, and the verifier says where it is allowed.

use omplower_ir::{
    Aligned, Bind, Build, CancelKind, Clause, ClauseKind, Depend, DependKind, DistSchedule, Grain,
    Monotonicity, NumTeams, Order, OrderModifier, ProcBind, Schedule, ScheduleKind, Type, Value,
};

use super::groups::{Group, Groups};
use super::header::{Argument, Header};
use super::sharing::data_sharing;
use crate::error::Result;
use crate::mlir::atomics::hint;
use crate::mlir::body::Body;
use crate::syntax::{Attr, Name, Operation};

type ClauseOf = fn(Value) -> Clause;

/// The clauses that are one operand.
const OPERANDS: &[(Group, ClauseOf)] = &[
    (Group::If, Clause::If),
    (Group::NumThreads, Clause::NumThreads),
    (Group::ThreadLimit, Clause::ThreadLimit),
    (Group::Filter, Clause::Filter),
    (Group::Final, Clause::Final),
    (Group::Priority, Clause::Priority),
    (Group::Detach, Clause::Detach),
    (Group::Device, Clause::Device),
];

/// Stands for `nowait` where a producer's own passes must not see that.
pub const HIDDEN_NOWAIT: &str = "omplower.nowait";

/// The clauses that are one unit property.
const FLAGS: &[(&str, Clause)] = &[
    ("nowait", Clause::Nowait),
    (HIDDEN_NOWAIT, Clause::Nowait),
    ("untied", Clause::Untied),
    ("mergeable", Clause::Mergeable),
    ("nogroup", Clause::Nogroup),
    ("par_level_simd", Clause::Simd),
];

/// Converts the clauses of `op`. What they need computed is appended at the cursor.
pub(super) fn header<'a>(
    b: &mut Body<'_, 'a>,
    op: &'a Operation<'a>,
    outer: Vec<(Name, Argument)>,
) -> Result<Header<'a>> {
    let (directive, groups) = Groups::of(op)?;
    let (clauses, arguments) = Default::default();
    let mut header = Header { op, directive, groups, clauses, arguments, outer };
    for &(group, clause) in OPERANDS {
        let operand = operand_of(b, &header, group)?;
        header.clauses.extend(operand.map(clause));
    }
    header.clauses.extend(FLAGS.iter().filter(|(key, _)| op.flag(key)).map(|it| it.1.clone()));
    keywords(&mut header)?;
    amounts(b, &mut header)?;
    schedule(b, &mut header)?;
    synchronisation(b, &mut header)?;
    pointers(b, &mut header)?;
    data_sharing(b, &mut header)?;
    Ok(header)
}

fn operand_of<'a>(b: &Body<'_, 'a>, header: &Header<'a>, group: Group) -> Result<Option<Value>> {
    b.optional(header.op, header.groups.get(group))
}

fn amounts<'a>(b: &Body<'_, 'a>, header: &mut Header<'a>) -> Result<()> {
    let lower = operand_of(b, header, Group::TeamsLower)?;
    let teams = match (lower, operand_of(b, header, Group::TeamsUpper)?) {
        (Some(count), upper) => Some(NumTeams { count, upper }),
        (None, upper) => upper.map(|count| NumTeams { count, upper: None }),
    };
    let grain = |group, modifier| -> Result<_> {
        let is_strict = |word: &str| (word == "strict").then_some(());
        let strict = header.op.read(modifier, |it| it.keyword(is_strict))?.is_some();
        Ok(operand_of(b, header, group)?.map(|value| Grain { strict, value }))
    };
    let clauses = [
        teams.map(Clause::NumTeams),
        grain(Group::Grainsize, "grainsize_mod")?.map(Clause::Grainsize),
        grain(Group::NumTasks, "num_tasks_mod")?.map(Clause::NumTasks),
        header.op.read("safelen", Attr::int)?.map(Clause::Safelen),
        header.op.read("simdlen", Attr::int)?.map(Clause::Simdlen),
    ];
    header.clauses.extend(clauses.into_iter().flatten());
    Ok(())
}

fn schedule<'a>(b: &Body<'_, 'a>, header: &mut Header<'a>) -> Result<()> {
    let op = header.op;
    let modifier = op.get("schedule_mod").filter(|it| it.word() != "none");
    let simd = op.flag("schedule_simd") || modifier.is_some_and(|it| it.word() == "simd");
    let modifier = modifier.filter(|it| it.word() != "simd");
    let monotonicity = modifier.map(|it| it.keyword(Monotonicity::from_name)).transpose()?;
    let kind = op.read("schedule_kind", |it| it.keyword(ScheduleKind::from_name))?;
    let chunk = operand_of(b, header, Group::Chunk)?;
    if kind.is_some() || chunk.is_some() || monotonicity.is_some() || simd {
        let kind = kind.unwrap_or(ScheduleKind::Static);
        header.clauses.push(Clause::Schedule(Schedule { monotonicity, simd, kind, chunk }));
    }
    let chunk = operand_of(b, header, Group::DistChunk)?;
    if op.flag("dist_schedule_static") || chunk.is_some() {
        header.clauses.push(Clause::DistSchedule(DistSchedule { chunk }));
    }
    if let Some(depth) = op.read("ordered", Attr::int)? {
        header.clauses.push(Clause::Ordered(Some(depth).filter(|&depth| depth > 0)));
    }
    // A simd level's copies are its thread's, and teams and tasks have no barrier to wait at.
    if op.flag("private_needs_barrier")
        && header.directive.clauses().contains(&ClauseKind::CopyBarrier)
    {
        header.clauses.push(Clause::CopyBarrier);
    }
    Ok(())
}

fn synchronisation<'a>(b: &Body<'_, 'a>, header: &mut Header<'a>) -> Result<()> {
    let (op, names) = (header.op, header.groups.get(Group::Depend));
    for (&name, kind) in names.iter().zip(op.list("depend_kinds", names.len())?) {
        let kind = kind.keyword(|word| DependKind::from_name(word.strip_prefix("taskdepend")?))?;
        header.clauses.push(Clause::Depend(Depend::On { kind, address: b.lookup(name)? }));
    }
    if let Some(name) = op.get("name") {
        header.clauses.push(Clause::Name(name.symbol()?.into_owned()));
        header.clauses.extend(hint(b.unit.definer(name)?)?);
    }
    if let names @ [_, ..] = header.groups.get(Group::Flush) {
        // An item may be a value that holds its address. All memory is flushed anyway.
        let mut addresses = b.lookup_all(names)?;
        addresses.retain(|&address| b.ty(address) == Type::PTR);
        if !addresses.is_empty() {
            header.clauses.push(Clause::List(addresses));
        }
    }
    Ok(())
}

/// `aligned` and `nontemporal`.
fn pointers<'a>(b: &Body<'_, 'a>, header: &mut Header<'a>) -> Result<()> {
    let aligned = b.lookup_all(header.groups.get(Group::Aligned))?;
    for (&pointer, bytes) in aligned.iter().zip(header.op.list("alignments", aligned.len())?) {
        header.clauses.push(Clause::Aligned(Aligned { pointer, bytes: bytes.int()? }));
    }
    let nontemporal = b.lookup_all(header.groups.get(Group::Nontemporal))?;
    header.clauses.extend(nontemporal.into_iter().map(Clause::Nontemporal));
    Ok(())
}

/// The clauses that are one word.
fn keywords(header: &mut Header<'_>) -> Result<()> {
    let op = header.op;
    let policy = |word: &str| ProcBind::from_name(if word == "master" { "primary" } else { word });
    let cancelled = |word: &str| CancelKind::from_name(if word == "loop" { "for" } else { word });
    let modifier = op.read("order_mod", |it| it.keyword(OrderModifier::from_name))?;
    let order = |word: &str| (word == "concurrent").then_some(Order { modifier });
    let clauses = [
        op.read("proc_bind_kind", |it| it.keyword(policy))?.map(Clause::ProcBind),
        op.read("cancel_directive", |it| it.keyword(cancelled))?.map(Clause::Kind),
        op.read("bind_kind", |it| it.keyword(Bind::from_name))?.map(Clause::Bind),
        op.read("order", |it| it.keyword(order))?.map(Clause::Order),
    ];
    header.clauses.extend(clauses.into_iter().flatten());
    Ok(())
}
