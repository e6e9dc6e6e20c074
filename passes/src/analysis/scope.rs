//! What stays the same throughout a construct, and addresses in terms of that.

use omplower_ir::{BinaryOp, CastOp, Flags, Inst, Module, Op, Part, Type, TypeData, Value, Walk};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Footprint, Memory, Polynomial, Root, Touch, is_pure, is_thread_local};

/// How far a value is followed back through the instructions that compute it.
const MOST_DEPTH: u32 = 32;

/// One construct, with all that is inside it.
pub(crate) struct Scope<'a> {
    pub module: &'a Module,
    pub memory: &'a Memory<'a>,
    pub insts: Vec<Inst>,
    pub footprint: Footprint,
    inside: FxHashSet<Value>,
    invariants: FxHashMap<Value, Option<Value>>,
    /// The first value seen for each invariant operation, so that equal ones have one name.
    computed: FxHashMap<Op, Value>,
    polynomials: FxHashMap<Value, Polynomial>,
}

impl<'a> Scope<'a> {
    pub fn new(module: &'a Module, memory: &'a Memory<'a>, construct: Inst) -> Self {
        let mut insts = vec![construct];
        for region in module[construct].op.regions() {
            insts.append(&mut module.nested_insts(region));
        }
        let mut inside = FxHashSet::with_capacity_and_hasher(insts.len(), FxBuildHasher);
        for &inst in &insts {
            inside.extend(module[inst].result);
            if module[inst].op.is_construct() {
                module[inst].op.walk(&mut |part| match part {
                    Part::Def(value) => _ = inside.insert(value),
                    Part::Region(region) => inside
                        .extend(module[region].blocks.iter().flat_map(|&it| &module[it].params)),
                    _ => {}
                });
            }
        }
        let footprint = memory.footprint(module, insts.iter().copied());
        let (invariants, computed, polynomials) = Default::default();
        Self { module, memory, insts, footprint, inside, invariants, computed, polynomials }
    }

    /// Whether the construct defines `value`.
    pub fn defines(&self, value: Value) -> bool {
        self.inside.contains(&value)
    }

    /// Whether `root` is a slot that the construct makes for itself.
    pub fn owns(&self, root: Root) -> bool {
        matches!(root, Root::Slot(slot) if self.defines(slot))
    }

    /// If `value` is the same on every thread and throughout, one name for all values like it.
    pub fn invariant(&mut self, value: Value) -> Option<Value> {
        self.invariant_within(value, MOST_DEPTH)
    }

    /// An integer or an address as a polynomial. What is not arithmetic stays a value in it.
    pub fn polynomial(&mut self, value: Value) -> Polynomial {
        self.polynomial_within(value, MOST_DEPTH)
    }

    pub fn is_invariant(&mut self, polynomial: &Polynomial) -> bool {
        polynomial.values().all(|value| self.invariant(value).is_some())
    }

    fn invariant_within(&mut self, value: Value, depth: u32) -> Option<Value> {
        if !self.defines(value) {
            return (!is_thread_local(self.module, value)).then_some(value);
        }
        if let Some(&known) = self.invariants.get(&value) {
            return known;
        }
        let found =
            self.module.defining_op(value).zip(depth.checked_sub(1)).and_then(|(op, depth)| {
                let is_steady = match *op {
                    Op::Load { address, access, .. }
                        if !access.volatile && access.atomic.is_none() =>
                    {
                        let root = self.memory.root(self.module, address);
                        self.footprint.keeps(
                            self.module,
                            self.memory,
                            &Touch::reading(root, access),
                        )
                    }
                    _ => is_pure(op),
                };
                let mut all_invariant = is_steady;
                let mut op = is_steady.then(|| op.clone())?;
                op.map_uses(|operand| {
                    let name = self.invariant_within(operand, depth);
                    all_invariant &= name.is_some();
                    name.unwrap_or(operand)
                });
                all_invariant.then(|| *self.computed.entry(op).or_insert(value))
            });
        self.invariants.insert(value, found);
        found
    }

    fn polynomial_within(&mut self, value: Value, depth: u32) -> Polynomial {
        if let Some(number) =
            self.module.as_int(value).and_then(|number| i64::try_from(number).ok())
        {
            return number.into();
        }
        if let Some(known) = self.polynomials.get(&value) {
            return known.clone();
        }
        let expanded = depth.checked_sub(1).and_then(|depth| self.expand(value, depth));
        let found = expanded.unwrap_or_else(|| self.invariant(value).unwrap_or(value).into());
        self.polynomials.insert(value, found.clone());
        found
    }

    fn expand(&mut self, value: Value, depth: u32) -> Option<Polynomial> {
        let module = self.module;
        match *module.defining_op(value)? {
            // Addresses wrap as 64-bit numbers do. Narrower numbers must promise not to.
            Op::Binary { op, flags, lhs, rhs }
                if flags.contains(Flags::NSW) || module.ty(value) == Type::I64 =>
            {
                let combine = match op {
                    BinaryOp::Add => Polynomial::plus,
                    BinaryOp::Sub => Polynomial::minus,
                    BinaryOp::Mul => Polynomial::times,
                    _ => return None,
                };
                combine(&self.polynomial_within(lhs, depth), &self.polynomial_within(rhs, depth))
            }
            Op::Cast { op: CastOp::Sext, value, .. } if module.ty(value) != Type::I1 => {
                Some(self.polynomial_within(value, depth))
            }
            Op::Gep { mut ty, base, ref indices, .. } => {
                let mut address = self.polynomial_within(base, depth);
                for (position, &index) in indices.iter().enumerate() {
                    let (inner, bytes, stride) = match module[ty] {
                        _ if position == 0 => {
                            (ty, self.polynomial_within(index, depth), module.layout(ty).size)
                        }
                        TypeData::Array { element, .. } => (
                            element,
                            self.polynomial_within(index, depth),
                            module.layout(element).size,
                        ),
                        _ => {
                            let (member, offset) =
                                module.member(ty, module.as_int(index)?.try_into().ok()?)?;
                            (member, 1.into(), offset)
                        }
                    };
                    (ty, address) =
                        (inner, address.plus_multiple(&bytes, stride.try_into().ok()?)?);
                }
                Some(address)
            }
            _ => None,
        }
    }
}
