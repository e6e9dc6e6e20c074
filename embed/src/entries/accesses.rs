//! Finds what each function does through its pointers, which have no types of their own.
//!
//! ```text
//! func @f(%a: ptr, %b: ptr) {
//!   %p = gep f64, %a, 1
//!   %x = load f64, %p          =>   %a has elements of f64, and is only read
//!   call @unknown(%b)               %b has unknown elements, and may be written
//! ```
//!
//! A pointer is followed only through the few operations that are listed here. Any other use loses
//! it from sight. It may then be written, and be the address of any access in the module that is
//! not plainly to the module's own memory.

use omplower_ir::{
    Call, Clause, Constant, Inst, Linkage, Module, Op, Param, ParamFlags, Region, Storage, Symbol,
    Type, TypeData, Value, Variable, Walk,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// On our targets, a plain access that counts on no more than this works at any address.
const HARMLESS_ALIGN: u64 = 8;

/// What is done through each pointer that a function takes, and through those made from it.
pub(super) type Accesses = FxHashMap<Value, Access>;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Access {
    pub elements: Elements,
    pub is_written: bool,
    /// The most that an access, a clause or a parameter counts on, or 0 if there is none.
    pub align: u64,
    is_lost: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Elements {
    #[default]
    Unused,
    /// They are copied as bytes, or used out of sight.
    Unseen,
    All(Type),
    Mixed,
}

pub(super) fn of_parameters(module: &Module) -> Accesses {
    let mut flow = Flow::default();
    for &symbol in module.symbols() {
        for region in module[symbol].definition.regions() {
            let signature = module.function(symbol).map(|it| &it.signature);
            let params = signature.map_or(&[][..], |it| &it.params);
            flow.claim_for_params(module, module.params(region), params);
            flow.result = signature.and_then(|it| it.result);
            let insts = module.nested_insts(region);
            flow.variables = pointer_variables(module, &insts);
            for inst in insts {
                flow.visit(module, &module[inst].op, module[inst].result);
            }
        }
    }
    flow.settle()
}

/// The body that a call of `callee` runs, unless another file may replace it.
fn final_body(module: &Module, callee: Symbol) -> Option<Region> {
    let function = module.function(callee)?;
    let may_be_replaced =
        matches!(function.linking.linkage, Some(Linkage::Weak | Linkage::Linkonce));
    function.body.filter(|_| !may_be_replaced)
}

/// The most that `call` may count on in its addresses, if it is of an intrinsic.
fn intrinsic_alignment(module: &Module, call: &Call, result: Option<Value>) -> Option<u64> {
    let intrinsic = module.intrinsic(module.as_symbol(call.callee)?)?;
    let args = call.args.iter().copied();
    if intrinsic.stem.starts_with("masked.") {
        let mut numbers = args.filter(|&arg| module.ty(arg) == Type::I32);
        return module.as_int(numbers.next()?)?.try_into().ok();
    }
    // After the addresses and the length may come an alignment, or the size of an atomic element.
    if intrinsic.stem.starts_with("mem") {
        return module.as_int(*call.args.get(3)?)?.try_into().ok();
    }
    args.chain(result).map(|value| module.layout(module.ty(value)).align).max()
}

/// What a parameter or a result says of its address. Every field is named, so that none is missed.
fn promised_alignment(module: &Module, param: Param) -> u64 {
    let Param { align, byval, sret, ty: _, flags: _, align_stack: _, dereferenceable: _ } = param;
    let natural = byval.or(sret).map_or(0, |ty| module.layout(ty).align);
    align.map_or(natural, u64::from)
}

/// Whether `value` is a pointer, or a vector of them.
fn is_address(module: &Module, value: Value) -> bool {
    let ty = module.ty(value);
    ty == Type::PTR || matches!(module[ty], TypeData::Vector { element: Type::PTR, .. })
}

/// The stack slots that `insts` only load pointers from and store pointers to.
fn pointer_variables(module: &Module, insts: &[Inst]) -> FxHashSet<Value> {
    let slots = insts.iter().filter(|&&inst| matches!(module[inst].op, Op::Alloca { .. }));
    let mut variables: FxHashSet<Value> = slots.filter_map(|&inst| module[inst].result).collect();
    for &inst in insts {
        match module[inst].op {
            Op::Load { ty: Type::PTR, .. } => {}
            Op::Store { value, .. } if module.ty(value) == Type::PTR => {
                _ = variables.remove(&value)
            }
            ref op => op.each_use(|value| _ = variables.remove(&value)),
        }
    }
    variables
}

/// The variable that a clause has its construct read or write, as the variable's type is aligned.
fn accessed_variable(clause: &Clause) -> Option<Variable> {
    match clause {
        // A recipe is given the original too.
        Clause::Private(binding) if matches!(binding.original.storage, Storage::Type(_)) => None,
        Clause::Copyprivate(variable) => Some(*variable),
        Clause::TaskReduction(reduction) => Some(reduction.variable),
        _ => clause.binding().map(|binding| binding.original),
    }
}

fn alignment(module: &Module, storage: Storage) -> u64 {
    let ty = match storage {
        Storage::Type(ty) => ty,
        Storage::Recipe(symbol) => module.recipe(symbol).expect("it is verified").storage,
    };
    module.layout(ty).align
}

#[derive(Default)]
struct Flow {
    /// The [`pointer_variables`] of the current function. Each stands for all that it ever holds.
    variables: FxHashSet<Value>,
    /// The result of the current function.
    result: Option<Param>,
    accesses: Accesses,
    /// The pointers that each is made from: by a `gep` or a `select`, or as a parameter's arguments.
    sources: FxHashMap<Value, Vec<Value>>,
    /// Pointers to stack slots and to private copies, which are no host's arrays.
    own: FxHashSet<Value>,
    /// The most that is counted on in any other pointer, and so in one that is lost.
    lost_align: u64,
}

impl Flow {
    fn visit(&mut self, module: &Module, op: &Op, result: Option<Value>) {
        match *op {
            Op::Alloca { .. } | Op::Threadprivate { .. } => self.own.extend(result),
            Op::Gep { ty, base, .. } => {
                if self.is_own(module, base) {
                    self.own.extend(result);
                }
                self.sources.entry(result.expect("it gives an address")).or_default().push(base);
                // An offset in bytes says nothing of the elements.
                if ty != Type::I8 {
                    self.note(
                        base,
                        Access { elements: Elements::of(module, ty), ..Access::default() },
                    );
                }
            }
            Op::Icmp { .. } => {}
            Op::Return { value } => {
                let result = self.result;
                self.claim_for_params(module, value.as_slice(), result.as_slice());
                self.visit_other(module, op);
            }
            Op::Load { address, .. } if self.variables.contains(&address) => {
                self.sources.entry(result.expect("it gives a value")).or_default().push(address);
            }
            Op::Store { value, address, .. } if self.variables.contains(&address) => {
                self.sources.entry(address).or_default().push(value);
            }
            Op::Select { then, otherwise, .. } => {
                let chosen = result.expect("it gives a value");
                self.sources.entry(chosen).or_default().extend([then, otherwise]);
            }
            Op::Jump { .. } | Op::Branch { .. } | Op::Switch { .. } => {
                for edge in op.edges() {
                    for (&param, &arg) in module[edge.block].params.iter().zip(&edge.args) {
                        self.sources.entry(param).or_default().push(arg);
                    }
                }
            }
            Op::Call(ref call)
                if let Some(callee) = module.as_symbol(call.callee)
                    && let Some(body) = final_body(module, callee)
                    && module.params(body).len() == call.args.len() =>
            {
                for (&param, &arg) in module.params(body).iter().zip(&call.args) {
                    if module.ty(param) != module.ty(arg) {
                        self.note(arg, Access::ANYTHING);
                    }
                    self.sources.entry(param).or_default().push(arg);
                }
                self.claim_for_call(module, call, result);
            }
            _ => {
                if let Some(call) = op.call() {
                    self.claim_for_call(module, call, result);
                }
                self.visit_other(module, op);
            }
        }
    }

    /// A pointer that `op` uses other than as an address is lost.
    fn visit_other(&mut self, module: &Module, op: &Op) {
        let mut unexplained = FxHashMap::<Value, isize>::default();
        op.each_use(|value| {
            if is_address(module, value) {
                *unexplained.entry(value).or_default() += 1;
            }
        });
        self.own.extend(op.clauses().filter_map(Clause::binding).map(|binding| binding.copy.0));
        op.accesses(module, |access| {
            let elements = access.ty.map_or(Elements::Unseen, |ty| Elements::of(module, ty));
            let natural = access.ty.map_or(0, |ty| module.layout(ty).align);
            let align = access.facts.align.map_or(natural, u64::from);
            self.note(
                access.address,
                Access { elements, is_written: access.writes, align, is_lost: false },
            );
            let is_plain = matches!(op, Op::Load { .. } | Op::Store { .. } | Op::Bulk { .. })
                && access.facts.atomic.is_none();
            if !is_plain || align > HARMLESS_ALIGN {
                self.claim(module, access.address, align);
            }
            *unexplained.entry(access.address).or_default() -= 1;
        });
        for binding in op.clauses().filter_map(|clause| clause.binding()) {
            if let Storage::Type(ty) = binding.original.storage {
                let elements = Elements::of(module, ty);
                self.note(binding.original.address, Access { elements, ..Access::default() });
            }
        }
        for clause in op.clauses() {
            if let Clause::Aligned(promise) = clause {
                self.claim(module, promise.pointer, promise.bytes.into());
            } else if let Some(Variable { storage, address, .. }) = accessed_variable(clause) {
                self.claim(module, address, alignment(module, storage));
                if let Storage::Recipe(_) = storage {
                    self.note(address, Access::ANYTHING);
                }
            }
        }
        for (value, uses) in unexplained {
            if uses > 0 {
                self.note(value, Access::ANYTHING);
            }
        }
    }

    fn claim_for_call(&mut self, module: &Module, call: &Call, result: Option<Value>) {
        let declared = module.as_symbol(call.callee).and_then(|callee| module.function(callee));
        for signature in call.signature.iter().chain(declared.map(|it| &it.signature)) {
            self.claim_for_params(module, &call.args, &signature.params);
            // What comes back may be any pointer that is lost, unless it is new memory.
            if let Some(given) = signature.result
                && !given.flags.contains(ParamFlags::NOALIAS)
            {
                self.lost_align = self.lost_align.max(promised_alignment(module, given));
            }
        }
        if let Some(align) = intrinsic_alignment(module, call, result)
            && align > HARMLESS_ALIGN
        {
            for &address in call.args.iter().filter(|&&arg| is_address(module, arg)) {
                self.claim(module, address, align);
            }
        }
    }

    fn claim_for_params(&mut self, module: &Module, values: &[Value], params: &[Param]) {
        for (&value, &param) in values.iter().zip(params) {
            if is_address(module, value) {
                self.claim(module, value, promised_alignment(module, param));
            }
        }
    }

    /// Notes that the code may fail unless `pointer` is a multiple of `align`.
    fn claim(&mut self, module: &Module, pointer: Value, align: u64) {
        self.note(pointer, Access { align, ..Access::default() });
        if !self.is_own(module, pointer) {
            self.lost_align = self.lost_align.max(align);
        }
    }

    fn is_own(&self, module: &Module, pointer: Value) -> bool {
        let is_global = matches!(module.as_constant(pointer), Some(Constant::Address { .. }));
        is_global || self.own.contains(&pointer)
    }

    fn note(&mut self, pointer: Value, access: Access) {
        let known = self.accesses.entry(pointer).or_default();
        *known = known.join(access);
    }

    /// Passes what is known of each pointer on to its sources. Each can change only a few times.
    fn settle(self) -> Accesses {
        let Self { mut accesses, sources, lost_align, .. } = self;
        for access in accesses.values_mut().filter(|access| access.is_lost) {
            access.align = access.align.max(lost_align);
        }
        let mut changed: Vec<Value> = accesses.keys().copied().collect();
        while let Some(pointer) = changed.pop() {
            let access = accesses[&pointer];
            for &source in sources.get(&pointer).into_iter().flatten() {
                let known = accesses.entry(source).or_default();
                if known.join(access) != *known {
                    *known = known.join(access);
                    changed.push(source);
                }
            }
        }
        accesses
    }
}

impl Access {
    const ANYTHING: Self =
        Self { elements: Elements::Unseen, is_written: true, align: 0, is_lost: true };

    fn join(self, other: Self) -> Self {
        let elements = self.elements.join(other.elements);
        let is_written = self.is_written || other.is_written;
        let is_lost = self.is_lost || other.is_lost;
        Self { elements, is_written, align: self.align.max(other.align), is_lost }
    }
}

impl Elements {
    fn of(module: &Module, ty: Type) -> Self {
        match module[ty] {
            TypeData::Array { element, .. } | TypeData::Vector { element, .. } => {
                Self::of(module, element)
            }
            // Only a pair, as a complex number is, counts as its parts.
            TypeData::Struct { ref fields, .. } => match fields[..] {
                [real, imaginary] if real == imaginary && real.is_float() => Self::All(real),
                _ => Self::Mixed,
            },
            _ => Self::All(ty),
        }
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unused, known) | (known, Self::Unused) => known,
            (Self::Unseen, known) | (known, Self::Unseen) => known,
            _ if self == other => self,
            _ => Self::Mixed,
        }
    }
}
