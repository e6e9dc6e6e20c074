//! What stays the same throughout a construct, and addresses in terms of that.

use omplower_ir::{
    Access, BinaryOp, Block, CastOp, Flags, GepTerm, Inst, Module, Op, Part, Type, Value, Walk,
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Analyses, Footprint, Memory, Polynomial, Root, is_thread_local};

/// How far a value is followed back through the instructions that compute it.
const MOST_DEPTH: u32 = 32;

/// One construct or natural loop, with all that is inside it.
pub(crate) struct Scope<'a> {
    pub module: &'a Module,
    pub analyses: &'a Analyses,
    pub memory: &'a Memory,
    /// The construct, and then those inside it.
    pub insts: Vec<Inst>,
    pub footprint: Footprint,
    inside: FxHashSet<Value>,
    invariants: FxHashMap<Value, Option<Value>>,
    /// The first value seen for each invariant operation, so that equal ones have one name.
    computed: FxHashMap<Op, Value>,
    polynomials: FxHashMap<Value, Polynomial>,
}

impl<'a> Scope<'a> {
    pub fn new(module: &'a Module, analyses: &'a Analyses, construct: Inst) -> Self {
        let mut insts = vec![construct];
        for region in module[construct].op.regions() {
            insts.extend(module.nested_insts(region));
        }
        Self::of_insts(module, analyses, insts)
    }

    /// The scope of a natural loop with these `blocks`.
    pub fn of_blocks(module: &'a Module, analyses: &'a Analyses, blocks: &[Block]) -> Self {
        let insts = blocks.iter().flat_map(|&block| &module[block].insts).copied().collect();
        let mut scope = Self::of_insts(module, analyses, insts);
        scope.inside.extend(blocks.iter().flat_map(|&block| &module[block].params));
        scope
    }

    fn of_insts(module: &'a Module, analyses: &'a Analyses, insts: Vec<Inst>) -> Self {
        let memory = analyses.memory(module);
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
        Self {
            module,
            analyses,
            memory,
            insts,
            footprint,
            inside,
            invariants,
            computed,
            polynomials,
        }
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

    /// Takes it that `value` is not invariant, whatever the footprint says.
    pub fn distrust(&mut self, value: Value) {
        self.invariants.insert(value, None);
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
        let found = self.name_of_invariant(value, depth);
        self.invariants.insert(value, found);
        found
    }

    fn name_of_invariant(&mut self, value: Value, depth: u32) -> Option<Value> {
        let (module, memory, depth) = (self.module, self.memory, depth.checked_sub(1)?);
        let op = module.defining_op(value)?;
        let is_repeatable = match *op {
            Op::Load { address, access, .. } if access.is_plain() => {
                self.footprint.keeps(module, memory, &memory.read_at(module, address, access))
            }
            _ => op.is_pure(),
        };
        if !is_repeatable {
            return None;
        }
        let (mut op, mut has_invariant_operands) = (op.clone(), true);
        // Loads from one address give one value, whatever each says of its alignment and class.
        if let Op::Load { access, .. } = &mut op {
            *access = Access::default();
        }
        op.map_uses(|operand| {
            let name = self.invariant_within(operand, depth);
            has_invariant_operands &= name.is_some();
            name.unwrap_or(operand)
        });
        has_invariant_operands.then(|| *self.computed.entry(op).or_insert(value))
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
            Op::Gep { ty, base, ref indices, .. } => {
                let mut address = self.polynomial_within(base, depth);
                for term in module.gep_terms(ty, indices)? {
                    let (count, bytes) = match term {
                        GepTerm::Scaled { index, stride } => {
                            (self.polynomial_within(index, depth), stride)
                        }
                        GepTerm::Field { offset } => (1.into(), offset),
                    };
                    address = address.plus_multiple(&count, bytes.try_into().ok()?)?;
                }
                Some(address)
            }
            _ => None,
        }
    }
}
