//! Loads and stores for all lanes. A lane that is not active touches none of the program's memory.

use omplower_ir::{Access, BinaryOp, Build, Directive, Inst, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::control::Body;
use super::lanes::{Form, Lanes, Mask, call_intrinsic};
use super::scattered::Addresses;
use crate::rewrite::scratch;
use crate::vectorise::checks::Storage;
use crate::vectorise::divergence::MaskId;
use crate::vectorise::interleave::Member;
use crate::vectorise::methods::Method;
use crate::vectorise::plan::Plan;
use crate::vectorise::references::Base;
use crate::vectorise::tree::ROOT;

/// The lanes' copies go on the heap, unless all together take no more than this.
const MOST_STACK: i128 = 2048;
const CACHE_LINE: i64 = 64;

/// The lanes' copies of private memory. Element `n` of all lanes is one vector.
#[derive(Default)]
pub(super) struct Copies {
    /// For each base, where the copies are, and the address of the original's first byte as an `i64`.
    places: FxHashMap<Base, (Value, Value)>,
}

impl Copies {
    /// Runs `body` while there is memory for the copies.
    pub fn with(b: &mut Lanes, plan: &Plan, body: impl FnOnce(&mut Lanes, &Self)) {
        let (lanes, mut room) = (i64::from(b.count), MOST_STACK);
        let (mut lines, mut places) = (b.int(Type::I64, 0), Vec::new());
        for storage in &plan.checks.storage {
            match b.module().as_int(storage.bytes).map(|bytes| bytes * i128::from(lanes)) {
                Some(bytes) if bytes <= room => {
                    room -= bytes;
                    let ty = b.module_mut().array_type(Type::I64, (bytes as u64).div_ceil(8));
                    places.push((storage, Place::Stack(b.slot(ty))));
                }
                _ => {
                    places.push((storage, Place::Heap { line: lines }));
                    let bytes = b.mul(storage.bytes, lanes);
                    let whole = b.udiv(bytes, CACHE_LINE);
                    let end = b.add(lines, whole);
                    lines = b.add(end, 1);
                }
            }
        }
        let (heap, line) = (
            b.module_mut().new_param(Type::PTR),
            b.module_mut().vector_type(Type::I8, CACHE_LINE as u32),
        );
        let run = |b: &mut Lanes| {
            let mut copies = Self::default();
            for (&Storage { base, start, .. }, place) in places {
                let address = match place {
                    Place::Stack(slot) => slot,
                    Place::Heap { line: number } => b.gep(line, heap, number),
                };
                copies
                    .places
                    .insert(base, (address, start.unwrap_or_else(|| b.as_number(address))));
            }
            body(b, &copies);
        };
        if b.module().as_int(lines).is_some() {
            return run(b);
        }
        let (memory, region) = (scratch(b, line, Some(lines), heap), b.region(Op::Terminator, run));
        b.construct(Directive::Block, [memory], Some(region));
    }

    /// What stands for the pointer that the loop allocates as `base`.
    pub fn storage(&self, base: Base) -> Value {
        self.places[&base].0
    }
}

enum Place {
    Stack(Value),
    Heap { line: Value },
}

/// Where the lanes of an access are.
enum Target {
    /// So many elements apart, from this address on.
    Strided(Value, i64),
    /// In the elements from this address on, which is that of the first member of the group.
    Interleaved(Value, Member),
    /// Side by side, in memory that only these lanes know.
    Own(Value),
    Scattered(Addresses),
}

impl Body<'_, '_> {
    pub(super) fn load_lanes(
        &mut self,
        method: Method,
        ty: Type,
        address: Value,
        access: Access,
    ) -> Value {
        let (target, access) = self.target(method, ty, address, access);
        let (b, mask) = (&mut *self.b, self.mask);
        let (count, vector) = (b.count, b.vector_type(ty));
        match target {
            Target::Own(address) => b.value(Op::Load { ty: vector, address, access }),
            Target::Strided(address, 1) => load_neighbours(b, vector, address, access, mask),
            Target::Strided(address, -1) => {
                let (address, mask) = reversed(b, ty, address, mask);
                let backwards = load_neighbours(b, vector, address, access, mask);
                b.pick(backwards, (0..count).rev())
            }
            Target::Strided(address, stride) => {
                load_spaced(b, ty, address, access, [stride as u32, 1, 0])
            }
            Target::Interleaved(address, Member { stride, span, position, .. }) => {
                load_spaced(b, ty, address, access, [stride, span, position])
            }
            Target::Scattered(addresses) if method == Method::MostlyNeighbours => {
                self.load_mostly_neighbours(ty, &addresses, access)
            }
            Target::Scattered(addresses) => self.gather(ty, &addresses, access),
        }
    }

    fn load_mostly_neighbours(&mut self, ty: Type, addresses: &Addresses, access: Access) -> Value {
        let size = self.b.module().layout(ty).size as i64;
        let Some((are_scattered, first)) = self.as_neighbours(addresses, size) else {
            return self.gather(ty, addresses, access);
        };
        let vector = self.b.vector_type(ty);
        let [scattered, whole] = ["scattered", "neighbours"].map(|name| self.b.block(name, &[]));
        let done = self.b.block("loaded", &[vector]);
        self.b.branch(are_scattered, scattered, whole);
        self.b.switch_to(whole);
        let loaded = load_neighbours(self.b, vector, first, access, self.mask);
        self.b.jump(done, &[loaded]);
        self.b.switch_to(scattered);
        let gathered = self.gather(ty, addresses, access);
        self.b.jump(done, &[gathered]);
        self.b.switch_to(done);
        self.b.module()[done].params[0]
    }

    pub(super) fn store_lanes(&mut self, inst: Inst, value: Value, address: Value, access: Access) {
        let method = self.plan.methods[&inst];
        let (ty, form) = (self.b.ty(value), self.form(value));
        let (target, access) = self.target(method, ty, address, access);
        let (mask, count, vector) = (self.mask, self.b.count, self.b.vector(form));
        match target {
            Target::Own(address) => {
                let old = self.b.value(Op::Load { ty: self.b.ty(vector), address, access });
                // Lanes beyond the end of the loop have nothing to keep.
                let is_partial = self.plan.divergence.masks[self.node] != MaskId::Reaching(ROOT);
                let value = self.b.blend(mask.filter(|_| is_partial), vector, old);
                self.b.emit(Op::Store { value, address, access });
            }
            Target::Strided(address, 1) => store_neighbours(self.b, vector, address, access, mask),
            Target::Strided(address, _) => {
                let ((address, mask), backwards) =
                    (reversed(self.b, ty, address, mask), self.b.pick(vector, (0..count).rev()));
                store_neighbours(self.b, backwards, address, access, mask);
            }
            Target::Interleaved(address, Member { last, stride, position, .. }) => {
                let members =
                    self.waiting.entry(last).or_insert_with(|| vec![vector; stride as usize]);
                members[position as usize] = vector;
                if inst == last {
                    let value = interleaved(self.b, std::mem::take(members));
                    self.b.emit(Op::Store {
                        value,
                        address,
                        access: Access { alias: None, ..access },
                    });
                }
            }
            Target::Scattered(addresses) => self.scatter(form, ty, &addresses, access),
        }
    }

    fn target(
        &mut self,
        method: Method,
        ty: Type,
        address: Value,
        access: Access,
    ) -> (Target, Access) {
        let (form, layout) = (self.form(address), self.b.module().layout(ty));
        let (size, natural) = (layout.size as i64, layout.align as u32);
        let mut access = Access {
            align: Some(access.align.unwrap_or(natural).min(natural)),
            group: None,
            ..access
        };
        // In a vector, an `i1` takes one bit.
        let is_packed = ty == Type::I1;
        let target = match (method, form) {
            (Method::Private(base), _) => {
                access = Access { align: Some(natural), ..Access::default() };
                match self.copy_of(base, form, size) {
                    Form::Linear { first, .. } if !is_packed => Target::Own(first),
                    addresses => Target::Scattered(Addresses::of_form(self.b, addresses)),
                }
            }
            (Method::Strided(stride), Form::Linear { first, .. })
                if !is_packed && (stride.abs() == 1 || self.mask.is_none()) =>
            {
                Target::Strided(first, stride)
            }
            (Method::Interleaved(member), Form::Linear { first, .. }) if self.mask.is_none() => {
                let start = self.b.gep(Type::I8, first, -size * i64::from(member.position));
                Target::Interleaved(start, member)
            }
            _ => Target::Scattered(self.addresses_of(address)),
        };
        (target, access)
    }

    /// Where the lanes have their copies of the element of that `size` at `address`.
    fn copy_of(&mut self, base: Base, address: Form, size: i64) -> Form {
        let ((storage, start), b) = (self.copies.places[&base], &mut *self.b);
        let (lanes, step) = (i64::from(b.count), b.int(Type::I64, size));
        if let Form::Uniform(address) = address {
            let address = b.as_number(address);
            let offset = b.arithmetic(BinaryOp::Sub, address, start);
            let offset = b.mul(offset, lanes);
            return Form::Linear { first: b.gep(Type::I8, storage, offset), step, ty: Type::PTR };
        }
        let (addresses, starts, lanes) =
            (b.vector(address), b.splat(start), b.all(Type::I64, lanes));
        let offsets = b.sub(addresses, starts);
        let (offsets, firsts) =
            (b.mul(offsets, lanes), b.vector(Form::Linear { first: storage, step, ty: Type::PTR }));
        Form::Vector(b.add(firsts, offsets))
    }
}

/// The address of the last lane of an access that runs backwards, and the mask from there on.
fn reversed(b: &mut Lanes, ty: Type, first: Value, mask: Mask) -> (Value, Mask) {
    let count = b.count;
    (b.gep(ty, first, 1 - i64::from(count)), mask.map(|mask| b.pick(mask, (0..count).rev())))
}

/// Loads `span` members of each lane's element, and what lies between them in the array. Gives those
/// at that `position`.
fn load_spaced(
    b: &mut Lanes,
    ty: Type,
    address: Value,
    access: Access,
    [stride, span, position]: [u32; 3],
) -> Value {
    let (count, vector) = (b.count, b.vector_type(ty));
    let lane = b.module().lane_type(vector);
    let ty = b.module_mut().vector_type(lane, (count - 1) * stride + span);
    let all = b.value(Op::Load { ty, address, access: Access { alias: None, ..access } });
    b.pick(all, (0..count).map(|lane| lane * stride + position))
}

/// One vector that holds the first lane of each of the `members`, then the second, and so on.
fn interleaved(b: &mut Lanes, mut members: Vec<Value>) -> Value {
    let (count, stride) = (b.count, members.len() as u32);
    members.resize(members.len().next_power_of_two(), members[0]);
    let all = b.concatenate(members, count);
    b.pick(all, (0..count * stride).map(|it| it % stride * count + it / stride))
}

fn load_neighbours(b: &mut Lanes, ty: Type, address: Value, access: Access, mask: Mask) -> Value {
    let Some(mask) = mask else { return b.value(Op::Load { ty, address, access }) };
    let args = [
        address,
        b.int(Type::I32, access.align.unwrap_or(1).into()),
        mask,
        b.module_mut().zero(ty),
    ];
    call_intrinsic(b, "masked.load", &[ty, Type::PTR], &args, Some(ty)).expect("it has a result")
}

fn store_neighbours(b: &mut Lanes, value: Value, address: Value, access: Access, mask: Mask) {
    let Some(mask) = mask else {
        b.emit(Op::Store { value, address, access });
        return;
    };
    let args = [value, address, b.int(Type::I32, access.align.unwrap_or(1).into()), mask];
    call_intrinsic(b, "masked.store", &[b.ty(value), Type::PTR], &args, None);
}
