//! Private and reduction copies, and the arguments by which a region refers to them.

use omplower_ir::{
    Allocate, Binding, Build, Clause, Def, Directive, InReduction, Linear, Op, Operator, Reduction,
    ReductionModifier, Storage, TaskReduction, Type, Value, Variable,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::clauses::Header;
use super::groups::Group;
use super::recipes::Reducer;
use crate::error::Result;
use crate::flang::descriptor::{self, Descriptor};
use crate::mlir::importer::Importer;
use crate::syntax::{Name, Operation, Region};

/// A thread's scratch array stays on the heap if it has more elements than there are registers.
/// On the stack, LLVM may carry every one of them round a loop as a value.
const MAX_SCRATCH_ELEMENTS: u64 = 16;

/// What an argument of a region stands for.
#[derive(Clone)]
pub enum Inside {
    Value(Value),
    /// The value in this slot: flang passes a character dummy by value, and clauses take addresses.
    Spilled {
        ty: Type,
        slot: Value,
    },
    /// The address of this descriptor, which is not in memory yet.
    Array(Descriptor),
}

/// What the `allocate` clause asks for each address that has no copy yet.
type Allocators = FxHashMap<Value, Allocate>;

impl<'a> Importer<'a> {
    /// Converts the clauses that give the region arguments, in the order of those.
    pub(super) fn data_sharing(&mut self, header: &mut Header<'a>) -> Result<()> {
        let mut allocators = self.allocators(header)?;
        self.aliases(header, Group::HasDeviceAddr, Clause::HasDeviceAddr)?;
        self.aliases(header, Group::HostEval, Clause::Capture)?;
        self.reductions(header, Group::InReduction, &mut allocators)?;
        self.maps(header)?;
        self.privates(header, &mut allocators)?;
        self.reductions(header, Group::Reduction, &mut allocators)?;
        self.reductions(header, Group::TaskReduction, &mut allocators)?;
        self.aliases(header, Group::UseDeviceAddr, Clause::UseDeviceAddr)?;
        self.aliases(header, Group::UseDevicePtr, Clause::UseDevicePtr)?;
        self.linears(header)?;
        self.copyprivates(header)?;
        if !allocators.is_empty() {
            return Err(header
                .op
                .unsupported("has `allocate` for a variable that it does not copy"));
        }
        Ok(())
    }

    fn allocators(&self, header: &Header<'a>) -> Result<Allocators> {
        let variables = self.lookup_all(header.groups.get(Group::Allocate))?;
        let allocators = self.lookup_all(header.groups.get(Group::Allocator))?;
        if variables.len() != allocators.len() {
            return Err(header.op.malformed("needs an allocator for each variable"));
        }
        let from = |allocator| Allocate { allocator: Some(allocator), align: None };
        Ok(variables.into_iter().zip(allocators.into_iter().map(from)).collect())
    }

    fn privates(&mut self, header: &mut Header<'a>, allocators: &mut Allocators) -> Result<()> {
        let (names, mut seen) = (header.groups.get(Group::Private), FxHashSet::default());
        for (&name, reference) in names.iter().zip(header.op.list("private_syms", names.len())?) {
            let privatizer = self.find_privatizer(reference)?;
            let outside = self.outside(name)?;
            if privatizer.is_first && header.directive == Directive::Simd {
                // The level around has made the copy, and lanes have none with a first value.
                header.arguments.push(outside);
                continue;
            }
            let is_scratch = !privatizer.is_first
                && matches!(header.directive, Directive::Parallel | Directive::For);
            let is_plain = |array: &Descriptor| {
                self.constant_size(array).is_some()
                    && !(is_scratch && self.constant_count(array) > Some(MAX_SCRATCH_ELEMENTS))
            };
            // The fields of a descriptor could not enter a target region.
            let array = self.known_array(&outside).filter(|array| {
                header.directive != Directive::Target
                    && (matches!(outside, Inside::Array(_))
                        || allocators.contains_key(&array.data())
                        || is_plain(array))
            });
            let element = array.as_ref().and_then(|array| self.opaque_element(array));
            let (mut binding, inside) = match array.zip(element) {
                Some((array, element)) => {
                    let length = self.constant_count(&array);
                    self.bind_array(array, element, length, allocators)
                }
                None => {
                    let storage = self.storage(privatizer.method);
                    self.bind_variable(outside, storage, allocators)
                }
            };
            let base = binding.original.address;
            if !seen.insert(base) {
                // flang copies a variable again for the tasks inside, and each copy is used. An
                // address may stand in one clause only, so this one gets another spelling.
                let indices = vec![self.int(Type::I64, 0)];
                let same = self.emit(Op::Gep { inbounds: false, ty: Type::I8, base, indices });
                binding.original.address = same.unwrap_or(base);
            }
            let clause = if privatizer.is_first { Clause::Firstprivate } else { Clause::Private };
            header.clauses.push(clause(binding));
            header.arguments.push(inside);
        }
        Ok(())
    }

    fn reductions(
        &mut self,
        header: &mut Header<'a>,
        group: Group,
        allocators: &mut Allocators,
    ) -> Result<()> {
        let (op, names) = (header.op, header.groups.get(group));
        let symbols = match group {
            Group::InReduction => "in_reduction_syms",
            Group::TaskReduction => "task_reduction_syms",
            _ => "reduction_syms",
        };
        let modifier = op.get("reduction_mod").filter(|it| it.word() != "defaultmod");
        let modifier = modifier.map(|it| it.keyword(ReductionModifier::from_name)).transpose()?;
        let joins_tasks = group != Group::Reduction
            || header.directive == Directive::Taskloop
            || modifier == Some(ReductionModifier::Task);

        for (&name, reference) in names.iter().zip(op.list(symbols, names.len())?) {
            let (reducer, outside) = (self.find_reducer(reference)?, self.outside(name)?);
            let (operator, binding, inside) =
                self.bind_reduction(op, reducer, outside.clone(), joins_tasks, allocators)?;
            let (clause, inside) = match group {
                Group::TaskReduction => {
                    let variable = binding.original;
                    (Clause::TaskReduction(TaskReduction { operator, variable }), outside)
                }
                Group::InReduction => {
                    (Clause::InReduction(InReduction { operator, binding }), inside)
                }
                _ => (Clause::Reduction(Reduction { modifier, operator, binding }), inside),
            };
            header.clauses.push(clause);
            header.arguments.push(inside);
        }
        Ok(())
    }

    fn bind_reduction(
        &mut self,
        op: &Operation<'a>,
        reducer: Reducer,
        outside: Inside,
        joins_tasks: bool,
        allocators: &mut Allocators,
    ) -> Result<(Option<Operator>, Binding, Inside)> {
        let rank = descriptor::rank(&self.module, reducer.ty);
        let array = match (reducer.builtin, rank, &outside) {
            (None, ..) | (_, None, _) => None,
            (_, Some(rank), &Inside::Value(address)) if rank == 0 || reducer.is_allocatable => {
                Some(self.load_descriptor(reducer.ty, rank, address))
            }
            _ => self.known_array(&outside),
        };
        let (operator, (binding, inside)) = match (reducer.builtin, array) {
            (Some((operator, element)), Some(array)) => {
                // Tasks and their group must agree, and only some of them may know the length.
                let length =
                    self.constant_count(&array).filter(|_| !joins_tasks || rank == Some(0));
                (Some(operator), self.bind_array(array, element, length, allocators))
            }
            (Some((operator, ty)), None) if rank.is_none() => {
                (Some(operator), self.bind_variable(outside, Storage::Type(ty), allocators))
            }
            // The runtime finds a task reduction by its address, and each construct has a
            // descriptor of its own for anything but an allocatable.
            _ if joins_tasks && rank.is_some() && !reducer.is_allocatable => {
                let error = op.unsupported("has tasks reduce an array that is not plain data");
                return Err(error.hint("use `contiguous` data, and not `.eqv.` or `.neqv.`"));
            }
            _ => {
                let storage = self.storage(reducer.method);
                (None, self.bind_variable(outside, storage, allocators))
            }
        };
        Ok((operator, binding, inside))
    }

    /// A copy of the variable itself.
    fn bind_variable(
        &mut self,
        outside: Inside,
        storage: Storage,
        allocators: &mut Allocators,
    ) -> (Binding, Inside) {
        let (address, spilled) = match outside {
            Inside::Value(address) if self.ty(address) == Type::PTR => (address, None),
            Inside::Value(value) => {
                let slot = self.alloca(self.ty(value));
                self.store(value, slot);
                (slot, Some(self.ty(value)))
            }
            Inside::Spilled { ty, slot } => (slot, Some(ty)),
            Inside::Array(array) => (self.store_descriptor(&array), None),
        };
        let mut binding = self.binding(Variable { storage, count: None, address });
        binding.allocate = allocators.remove(&address);
        let Def(slot) = binding.copy;
        (binding, spilled.map_or(Inside::Value(slot), |ty| Inside::Spilled { ty, slot }))
    }

    /// A copy of the data that `array` describes. Without a `length`, the clause gives a count.
    fn bind_array(
        &mut self,
        array: Descriptor,
        element: Type,
        length: Option<u64>,
        allocators: &mut Allocators,
    ) -> (Binding, Inside) {
        let mut binding = match length {
            Some(length) => {
                let ty = self.module.array_type(element, length);
                self.binding(Variable::plain(ty, array.data()))
            }
            None => {
                let count = Some(self.element_count(&array));
                self.binding(Variable { count, ..Variable::plain(element, array.data()) })
            }
        };
        binding.allocate = allocators.remove(&array.data());
        (binding, Inside::Array(array.with_data(binding.copy.0)))
    }

    /// A new copy of `original`, which is named after it.
    pub fn binding(&mut self, original: Variable) -> Binding {
        Binding { original, copy: self.namesake(original.address), allocate: None }
    }

    /// A new value for a region, with the type and name of `outside`.
    pub fn namesake(&mut self, outside: Value) -> Def {
        let inside = self.module.new_param(self.ty(outside));
        if let Some(name) = self.module.name(outside).map(str::to_owned) {
            self.module.set_name(inside, name);
        }
        Def(inside)
    }

    /// `linear` has no argument: the body names the original, until the loop is complete.
    fn linears(&mut self, header: &mut Header<'a>) -> Result<()> {
        let addresses = self.lookup_all(header.groups.get(Group::Linear))?;
        let steps = self.lookup_all(header.groups.get(Group::LinearStep))?;
        let types = header.op.list("linear_var_types", addresses.len())?;
        if steps.len() != addresses.len() {
            return Err(header.op.malformed("needs a step for each linear variable"));
        }
        for ((address, step), ty) in addresses.into_iter().zip(steps).zip(types) {
            let ty = self.parse_type(ty.text())?;
            let binding = self.binding(Variable::plain(ty, address));
            header.clauses.push(Clause::Linear(Linear { binding, step: Some(step) }));
        }
        Ok(())
    }

    fn copyprivates(&mut self, header: &mut Header<'a>) -> Result<()> {
        let names = header.groups.get(Group::Copyprivate);
        let functions = header.op.list("copyprivate_syms", names.len())?;
        for (&name, function) in names.iter().zip(functions) {
            let (storage, address) = (self.copier(function)?, self.lookup(name)?);
            header.clauses.push(Clause::Copyprivate(Variable { storage, count: None, address }));
        }
        Ok(())
    }

    /// What an operand stands for. It may be an argument of the wrapper around.
    pub(super) fn outside(&self, name: Name) -> Result<Inside> {
        match self.omp.pending.get(&name) {
            Some(pending) => Ok(pending.clone()),
            None => self.lookup(name).map(Inside::Value),
        }
    }

    fn known_array(&self, variable: &Inside) -> Option<Descriptor> {
        match variable {
            Inside::Value(address) => self.temporaries.arrays.get(address).cloned(),
            Inside::Array(array) => Some(array.clone()),
            Inside::Spilled { .. } => None,
        }
    }

    /// The value of an argument, computed at the start of a body.
    pub(super) fn enter(&mut self, argument: &Inside) -> Value {
        match *argument {
            Inside::Value(value) => value,
            Inside::Spilled { ty, slot } => self.load(ty, slot),
            Inside::Array(ref array) => self.store_descriptor(array),
        }
    }

    /// Binds the arguments of a region of `op` in which no instruction may stand.
    pub(super) fn bind_wrapper(
        &mut self,
        op: &Operation<'a>,
        region: &Region<'a>,
        arguments: &[Inside],
    ) -> Result<()> {
        if region.arguments().len() != arguments.len() {
            return Err(op.malformed("has a region with the wrong arguments"));
        }
        for (argument, inside) in region.arguments().iter().zip(arguments) {
            match *inside {
                Inside::Value(value) => self.bind(argument.name, value)?,
                _ => _ = self.omp.pending.insert(argument.name, inside.clone()),
            }
        }
        Ok(())
    }

    /// Gives a value to each argument of the wrapper's `region` that still lacks one.
    pub(super) fn enter_wrapper(&mut self, region: &Region<'a>) -> Result<()> {
        for argument in region.arguments() {
            if let Some(pending) = self.omp.pending.remove(&argument.name) {
                let value = self.enter(&pending);
                self.bind(argument.name, value)?;
            }
        }
        Ok(())
    }

    pub(super) fn unbind_wrapper(&mut self, region: &Region<'a>) {
        for argument in region.arguments() {
            self.omp.pending.remove(&argument.name);
        }
        self.unbind(region);
    }
}
