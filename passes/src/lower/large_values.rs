//! Keeps large aggregates in memory. LLVM takes a value apart into its numbers, which is slow with
//! thousands of them, and crashes it with more than [`MOST_NUMBERS`].
//!
//! ```text
//! %v = load [100000 x f64], %p        %home = alloca [100000 x f64];  memmove %home, %p, 800000
//! %x = extract %v, 7             =>   %x = load f64, %home + 56
//! store %v, %q                        memmove %q, %home, 800000
//! ```
//!
//! A value needs no copy if all its uses come before anything that could overwrite it. Any other
//! instruction still gets it as a value, and is refused if that is past the limit.

use omplower_ir::{
    Access, Build, Builder, BulkOp, Constant, Definition, Global, Inst, Linkage, Module, Op,
    Region, Type, TypeData, Value, Walk,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Changed, Uses};
use crate::context::Context;
use crate::rewrite::rewrite;

/// An aggregate of more bytes than this is large.
const LARGE: u64 = 4096;
/// The most that LLVM can hold in one value.
const MOST_NUMBERS: u64 = 65_535;
/// How far the uses of a load are looked for.
const WINDOW: usize = 64;

pub(crate) fn run(module: &mut Module, cx: &mut Context) -> Changed {
    let mut changed = Changed::Nothing;
    if !module.types().any(|ty| is_large(module, ty)) {
        return changed;
    }
    for (_, body) in module.bodies() {
        if !module.insts(body).any(|inst| large_type_in(module, inst).is_some()) {
            continue;
        }
        changed = Changed::Everything;
        // A value's definition must come before its uses.
        module[body].blocks = module.reverse_postorder(body);
        let uses = Uses::new(module, module.insts(body));
        let in_place = loads_used_at_once(module, body, &uses);
        let mut homes =
            Homes { addresses: FxHashMap::default(), in_place, owners: FxHashSet::default(), uses };
        rewrite(module, body, |b, inst| homes.replace(b, inst));
        let mut counts = FxHashMap::default();
        let too_large = module.insts(body).find(|&inst| {
            large_type_in(module, inst)
                .is_some_and(|ty| numbers_in(module, ty, &mut counts) > MOST_NUMBERS)
        });
        if let Some(inst) = too_large {
            let message = format!(
                "a value of more than {MOST_NUMBERS} numbers can only be loaded, stored, \
                 taken apart or passed to a function: use its address"
            );
            cx.findings.refuse(module, module[inst].loc, message);
        }
    }
    module.settle();
    changed
}

/// Where the large values of one function are. Nothing writes there while a value is in use.
struct Homes {
    addresses: FxHashMap<Value, Value>,
    /// The loaded values that can stay where they were.
    in_place: FxHashSet<Value>,
    /// The values that have a slot to themselves.
    owners: FxHashSet<Value>,
    uses: Uses,
}

impl Homes {
    fn replace(&mut self, b: &mut Builder, inst: Inst) {
        let result = b.module()[inst].result;
        match (b.module()[inst].op.clone(), result) {
            (Op::Load { ty, address, access }, Some(result))
                if access.is_plain() && is_large(b.module(), ty) =>
            {
                if self.in_place.contains(&result) {
                    self.addresses.insert(result, address);
                } else {
                    self.own(result, copy_of(b, ty, address));
                }
            }
            (Op::Store { value, address, access }, _)
                if access.is_plain() && self.has_home(b, value) =>
            {
                self.store(b, value, address)
            }
            (Op::Extract { aggregate, path }, Some(result))
                if self.addresses.contains_key(&aggregate) =>
            {
                let address = member(b, b.ty(aggregate), self.addresses[&aggregate], &path);
                if is_large(b.module(), b.ty(result)) {
                    self.addresses.insert(result, address);
                } else {
                    let part = b.value(Op::Load { ty: b.ty(result), address, access: unaligned() });
                    b.module_mut().replace_value(result, part);
                }
            }
            (Op::Insert { aggregate, value, path }, Some(result))
                if self.addresses.contains_key(&aggregate) =>
            {
                // A chain of insertions needs only one slot.
                let mut home = self.addresses[&aggregate];
                if !self.owners.contains(&aggregate) || self.uses.of(aggregate) > 1 {
                    home = copy_of(b, b.ty(aggregate), home);
                }
                let address = member(b, b.ty(aggregate), home, &path);
                self.store(b, value, address);
                self.own(result, home);
            }
            (mut op, _) => {
                op.map_uses(|value| match self.addresses.get(&value) {
                    Some(&address) => {
                        b.value(Op::Load { ty: b.ty(value), address, access: unaligned() })
                    }
                    None => value,
                });
                b.module_mut()[inst].op = op;
                b.append(inst);
            }
        }
    }

    fn own(&mut self, value: Value, slot: Value) {
        self.addresses.insert(value, slot);
        self.owners.insert(value);
    }

    /// Whether `value` is in memory, or is a large constant that can be put there.
    fn has_home(&self, b: &Builder, value: Value) -> bool {
        self.addresses.contains_key(&value)
            || b.module().as_constant(value).is_some() && is_large(b.module(), b.ty(value))
    }

    fn store(&mut self, b: &mut Builder, value: Value, to: Value) {
        let ty = b.ty(value);
        if !self.has_home(b, value) {
            b.emit(Op::Store { value, address: to, access: unaligned() });
        } else if let Some(Constant::Zero | Constant::Undef) = b.module().as_constant(value) {
            let zero = b.int(Type::I8, 0);
            bulk(b, BulkOp::Memset, ty, to, zero);
        } else {
            let home =
                self.addresses.get(&value).copied().unwrap_or_else(|| constant_home(b, value));
            bulk(b, BulkOp::Memmove, ty, to, home);
        }
    }
}

/// The large loads whose uses all come before the next write, or are that write.
fn loads_used_at_once(module: &Module, body: Region, uses: &Uses) -> FxHashSet<Value> {
    let mut found = FxHashSet::default();
    for &block in &module[body].blocks {
        let insts = &module[block].insts;
        for (position, &load) in insts.iter().enumerate() {
            let (Op::Load { ty, .. }, Some(value)) = (&module[load].op, module[load].result) else {
                continue;
            };
            if !is_large(module, *ty) {
                continue;
            }
            let mut seen = 0;
            for &inst in insts[position + 1..].iter().take(WINDOW) {
                let op = &module[inst].op;
                // A large member would share the home, and might be used later.
                if matches!(op, Op::Extract { .. })
                    && module[inst].result.is_some_and(|it| is_large(module, module.ty(it)))
                {
                    break;
                }
                op.each_use(|used| seen += u32::from(used == value));
                if !op.is_pure() && !op.is_plain_load() {
                    break;
                }
            }
            if seen == uses.of(value) {
                found.insert(value);
            }
        }
    }
    found
}

fn is_large(module: &Module, ty: Type) -> bool {
    !ty.is_scalar()
        && matches!(module[ty], TypeData::Array { .. } | TypeData::Struct { .. })
        && module.layout(ty).size > LARGE
}

/// The type of the result or an operand of `inst` that is large.
fn large_type_in(module: &Module, inst: Inst) -> Option<Type> {
    let mut found = None;
    let mut note = |value| {
        if found.is_none() && is_large(module, module.ty(value)) {
            found = Some(module.ty(value));
        }
    };
    module[inst].result.into_iter().for_each(&mut note);
    module[inst].op.each_use(note);
    found
}

fn numbers_in(module: &Module, ty: Type, known: &mut FxHashMap<Type, u64>) -> u64 {
    if let Some(&count) = known.get(&ty) {
        return count;
    }
    let count = match &module[ty] {
        TypeData::Array { element, length } => numbers_in(module, *element, known) * length,
        TypeData::Struct { fields, .. } => {
            fields.iter().map(|&field| numbers_in(module, field, known)).sum()
        }
        _ => 1,
    };
    known.insert(ty, count);
    count
}

/// The address of the member that `path` leads to, in the `ty` at `base`.
fn member(b: &mut Builder, mut ty: Type, base: Value, path: &[u32]) -> Value {
    let mut offset = 0;
    for &index in path {
        let (inner, start) = b.module().member(ty, index.into()).expect("the path is valid");
        (ty, offset) = (inner, offset + start);
    }
    b.offset(base, offset)
}

fn copy_of(b: &mut Builder, ty: Type, source: Value) -> Value {
    let home = b.alloca(ty);
    bulk(b, BulkOp::Memcpy, ty, home, source);
    home
}

fn constant_home(b: &mut Builder, constant: Value) -> Value {
    let (linking, initialiser) = (Linkage::Private.into(), Some(constant));
    let global = Global { linking, constant: true, initialiser, ..Global::new(b.ty(constant)) };
    let (symbol, loc) = (b.module_mut().fresh_symbol("omp.constant"), b.cursor().loc);
    b.module_mut().define(symbol, loc, Definition::Global(global));
    b.module_mut().address(symbol)
}

fn bulk(b: &mut Builder, op: BulkOp, ty: Type, to: Value, source: Value) {
    let bytes = b.int(Type::I64, b.module().layout(ty).size as i64);
    b.emit(Op::Bulk { op, to, source, bytes, access: Access::default() });
}

/// A home may be in a packed struct.
fn unaligned() -> Access {
    Access { align: Some(1), ..Access::default() }
}
