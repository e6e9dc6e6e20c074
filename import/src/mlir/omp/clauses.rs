//! Clauses. Each is read here for every directive, and the verifier says where it is allowed.

use omplower_ir::{
    Aligned, Bind, Build, CancelKind, Clause, ClauseKind, Clauses, Depend, DependKind, Directive,
    DistSchedule, Grain, Monotonicity, NumTeams, Op, Order, OrderModifier, Ordering, ProcBind,
    Schedule, ScheduleKind, Type, TypeData, Value,
};

use super::groups::{Group, Groups};
use super::sharing::Inside;
use crate::error::Result;
use crate::flang::descriptor;
use crate::mlir::importer::Importer;
use crate::syntax::{Attr, Operation};

/// All of a directive but its body.
pub struct Header<'a> {
    pub op: &'a Operation<'a>,
    pub directive: Directive,
    pub groups: Groups<'a>,
    pub clauses: Clauses,
    /// What each argument of its region stands for.
    pub arguments: Vec<Inside>,
}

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

/// The clauses that are one unit property.
const FLAGS: &[(&str, Clause)] = &[
    ("nowait", Clause::Nowait),
    ("untied", Clause::Untied),
    ("mergeable", Clause::Mergeable),
    ("nogroup", Clause::Nogroup),
    ("par_level_simd", Clause::Simd),
];

impl<'a> Importer<'a> {
    /// Converts the clauses of `op`. What they need computed is appended at the cursor.
    pub(super) fn header(&mut self, op: &'a Operation<'a>) -> Result<Header<'a>> {
        let (directive, groups) = Groups::of(op)?;
        let (clauses, arguments) = Default::default();
        let mut header = Header { op, directive, groups, clauses, arguments };
        for &(group, clause) in OPERANDS {
            let operand = self.operand_of(&header, group)?;
            header.clauses.extend(operand.map(clause));
        }
        header.clauses.extend(FLAGS.iter().filter(|(key, _)| op.flag(key)).map(|it| it.1.clone()));
        keywords(&mut header)?;
        self.amounts(&mut header)?;
        self.schedule(&mut header)?;
        self.synchronisation(&mut header)?;
        self.pointers(&mut header)?;
        self.data_sharing(&mut header)?;
        Ok(header)
    }

    fn operand_of(&self, header: &Header<'a>, group: Group) -> Result<Option<Value>> {
        self.optional(header.op, header.groups.get(group))
    }

    fn amounts(&self, header: &mut Header<'a>) -> Result<()> {
        let lower = self.operand_of(header, Group::TeamsLower)?;
        let teams = match (lower, self.operand_of(header, Group::TeamsUpper)?) {
            (Some(count), upper) => Some(NumTeams { count, upper }),
            (None, upper) => upper.map(|count| NumTeams { count, upper: None }),
        };
        let grain = |group, modifier| -> Result<_> {
            let is_strict = |word: &str| (word == "strict").then_some(());
            let strict = header.op.read(modifier, |it| it.keyword(is_strict))?.is_some();
            Ok(self.operand_of(header, group)?.map(|value| Grain { strict, value }))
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

    fn schedule(&self, header: &mut Header<'a>) -> Result<()> {
        let op = header.op;
        let modifier = op.get("schedule_mod").filter(|it| it.word() != "none");
        let simd = op.flag("schedule_simd") || modifier.is_some_and(|it| it.word() == "simd");
        let modifier = modifier.filter(|it| it.word() != "simd");
        let monotonicity = modifier.map(|it| it.keyword(Monotonicity::from_name)).transpose()?;
        let kind = op.read("schedule_kind", |it| it.keyword(ScheduleKind::from_name))?;
        let chunk = self.operand_of(header, Group::Chunk)?;
        if kind.is_some() || chunk.is_some() || monotonicity.is_some() || simd {
            let kind = kind.unwrap_or(ScheduleKind::Static);
            header.clauses.push(Clause::Schedule(Schedule { monotonicity, simd, kind, chunk }));
        }
        let chunk = self.operand_of(header, Group::DistChunk)?;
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

    fn synchronisation(&self, header: &mut Header<'a>) -> Result<()> {
        let (op, names) = (header.op, header.groups.get(Group::Depend));
        for (&name, kind) in names.iter().zip(op.list("depend_kinds", names.len())?) {
            let kind =
                kind.keyword(|word| DependKind::from_name(word.strip_prefix("taskdepend")?))?;
            header.clauses.push(Clause::Depend(Depend::On { kind, address: self.lookup(name)? }));
        }
        if let Some(name) = op.get("name") {
            header.clauses.push(Clause::Name(name.symbol()?.into_owned()));
            header.clauses.extend(self.hint(self.definer(name)?)?);
        }
        if let names @ [_, ..] = header.groups.get(Group::Flush) {
            // A character dummy comes as an address and a length. All memory is flushed anyway.
            let mut addresses = self.lookup_all(names)?;
            addresses.retain(|&address| self.ty(address) == Type::PTR);
            header.clauses.extend((!addresses.is_empty()).then_some(Clause::List(addresses)));
        }
        Ok(())
    }

    pub(super) fn hint(&self, op: &Operation<'a>) -> Result<Option<Clause>> {
        Ok(op.read("hint", Attr::int)?.filter(|&bits| bits != 0).map(Clause::Hint))
    }

    /// The clauses of an atomic.
    pub(super) fn atomic_clauses(&self, op: &Operation<'a>) -> Result<Clauses> {
        let ordering = op.read("memory_order", |it| it.keyword(Ordering::from_name))?;
        let ordering = ordering.filter(|&ordering| ordering != Ordering::Relaxed);
        Ok(ordering.map(Clause::MemoryOrder).into_iter().chain(self.hint(op)?).collect())
    }

    /// `aligned` and `nontemporal`, which are promises: one about an unknown pointer can go.
    fn pointers(&mut self, header: &mut Header<'a>) -> Result<()> {
        let names = header.groups.get(Group::Aligned);
        for (&name, bytes) in names.iter().zip(header.op.list("alignments", names.len())?) {
            let bytes = bytes.int()?;
            if let Some(pointer) = self.data_address(self.outside(name)?) {
                header.clauses.push(Clause::Aligned(Aligned { pointer, bytes }));
            }
        }
        for &name in header.groups.get(Group::Nontemporal) {
            header.clauses.extend(self.data_address(self.outside(name)?).map(Clause::Nontemporal));
        }
        Ok(())
    }

    /// Where the data of a variable is. Of a dummy, nothing says whether it has a descriptor.
    fn data_address(&mut self, variable: Inside) -> Option<Value> {
        let address = match variable {
            Inside::Value(address) => address,
            Inside::Array(array) => return Some(array.data()),
            Inside::Spilled { .. } => return None,
        };
        let ty = match self.module.defining_op(address) {
            Some(&Op::Alloca { ty, .. }) => ty,
            _ => {
                // The global's definition may not have been reached yet.
                let global =
                    self.symbols.get(self.module[self.module.as_symbol(address)?].name())?;
                self.type_attribute(global, "global_type").ok()?
            }
        };
        if descriptor::refers_to_data(&self.module, ty) {
            Some(self.load(Type::PTR, address))
        } else {
            matches!(self.module[ty], TypeData::Array { .. }).then_some(address)
        }
    }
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
