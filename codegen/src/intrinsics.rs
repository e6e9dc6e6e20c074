//! The instructions that LLVM has as intrinsic functions, and their declarations.

use indexmap::IndexMap;
use omplower_ir::{
    Access, BinaryOp, BulkOp, Flags, Module, Signature, Type, TypeData, UnaryOp, Value,
};
use rustc_hash::FxBuildHasher;

use crate::Emitter;
use crate::constants::Typed;
use crate::print::Print;

/// The intrinsics called so far, with their full names.
pub(crate) type Intrinsics = IndexMap<Intrinsic, String, FxBuildHasher>;

/// One overload of an intrinsic.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Intrinsic {
    stem: &'static str,
    /// The types that its name ends in.
    overloads: [Option<Type>; 3],
    result: Option<Type>,
    params: [Option<Type>; 4],
}

impl Intrinsic {
    fn new(stem: &'static str, overloads: &[Type], result: Option<Type>, params: &[Type]) -> Self {
        let overloads = std::array::from_fn(|index| overloads.get(index).copied());
        let params = std::array::from_fn(|index| params.get(index).copied());
        Self { stem, overloads, result, params }
    }

    fn has_signature(self, signature: &Signature) -> bool {
        let params = signature.params.iter().map(|param| param.ty);
        !signature.variadic
            && signature.result.map(|result| result.ty) == self.result
            && params.eq(self.params.into_iter().flatten())
    }
}

/// The signature with which the module declares `name`, if it does.
fn declared<'m>(module: &'m Module, name: &str) -> Option<&'m Signature> {
    Some(&module.function(module.find_symbol(name)?)?.signature)
}

/// Prints the type of the result, the name and the opening parenthesis.
impl Print for Intrinsic {
    fn print(self, emitter: &mut Emitter<'_>) {
        match self.result {
            Some(ty) => put!(emitter, ty, " @"),
            None => put!(emitter, "void @"),
        }
        if !emitter.intrinsics.contains_key(&self) {
            let mut name = emitter.capture(|this| {
                put!(this, "llvm.", self.stem);
                self.overloads.into_iter().flatten().for_each(|ty| put!(this, ".", Mangled(ty)));
            });
            // LLVM corrects a suffix, so one more parts it from another overload of that name.
            while declared(emitter.module, &name).is_some_and(|it| !self.has_signature(it)) {
                name += ".0";
            }
            emitter.intrinsics.insert(self, name);
        }
        emitter.out.push_str(&emitter.intrinsics[&self]);
        put!(emitter, "(");
    }
}

/// A type as part of an intrinsic's name.
struct Mangled(Type);

impl Print for Mangled {
    fn print(self, emitter: &mut Emitter<'_>) {
        match emitter.module[self.0] {
            TypeData::Float(kind) => put!(emitter, kind.name()),
            TypeData::Ptr => put!(emitter, "p0"),
            TypeData::Vector { element, lanes } => put!(emitter, "v", lanes, Mangled(element)),
            _ => put!(emitter, self.0),
        }
    }
}

fn boolean(value: bool) -> &'static str {
    if value { ", i1 true" } else { ", i1 false" }
}

impl Emitter<'_> {
    pub(crate) fn unary_intrinsic(&mut self, op: UnaryOp, flags: Flags, value: Value) {
        let (stem, may_be_poison) = match op {
            UnaryOp::Abs => ("abs", Some(flags.contains(Flags::NSW))),
            UnaryOp::Ctlz | UnaryOp::Cttz => (op.name(), Some(false)),
            UnaryOp::Ftrunc => ("trunc", None),
            _ => (op.name(), None),
        };
        self.arithmetic_intrinsic(stem, flags, &[value], may_be_poison);
    }

    pub(crate) fn binary_intrinsic(&mut self, op: BinaryOp, flags: Flags, lhs: Value, rhs: Value) {
        let stem = match op {
            BinaryOp::Fmin => "minnum",
            BinaryOp::Fmax => "maxnum",
            _ => op.name(),
        };
        self.arithmetic_intrinsic(stem, flags, &[lhs, rhs], None);
    }

    /// Calls an intrinsic whose `args` and result have one type, and that may take a `switch` last.
    pub(crate) fn arithmetic_intrinsic(
        &mut self,
        stem: &'static str,
        flags: Flags,
        args: &[Value],
        switch: Option<bool>,
    ) {
        let ty = self.module.ty(args[0]);
        let mut intrinsic = Intrinsic::new(stem, &[ty], Some(ty), &[ty; 3][..args.len()]);
        intrinsic.params[args.len()] = switch.map(|_| Type::I1);
        put!(self, "call", self.fast_math(flags, ty), " ", intrinsic);
        self.operands(args);
        put!(self, switch.map(boolean), ")");
    }

    pub(crate) fn conversion_intrinsic(&mut self, stem: &'static str, value: Value, to: Type) {
        let from = self.module.ty(value);
        let intrinsic = Intrinsic::new(stem, &[to, from], Some(to), &[from]);
        put!(self, "call ", intrinsic, Typed(value), ")");
    }

    // These three have no suffix in clang 16, and later versions add it themselves.
    pub(crate) fn type_id(&mut self, type_info: Value) {
        let intrinsic = Intrinsic::new("eh.typeid.for", &[], Some(Type::I32), &[Type::PTR]);
        put!(self, "call ", intrinsic, Typed(type_info), ")");
    }

    pub(crate) fn stack_save(&mut self) {
        put!(self, "call ", Intrinsic::new("stacksave", &[], Some(Type::PTR), &[]), ")");
    }

    pub(crate) fn stack_restore(&mut self, saved: Value) {
        let intrinsic = Intrinsic::new("stackrestore", &[], None, &[Type::PTR]);
        put!(self, "call ", intrinsic, Typed(saved), ")");
    }

    pub(crate) fn bulk(&mut self, op: BulkOp, to: Value, from: Value, bytes: Value, how: Access) {
        let params @ [_, source, length, _] =
            [Type::PTR, self.module.ty(from), self.module.ty(bytes), Type::I1];
        let align = how.align.map(|align| (" align ", align));
        let (overloads, source_align) = match op {
            BulkOp::Memset => (&[Type::PTR, length][..], None),
            BulkOp::Memcpy | BulkOp::Memmove => (&params[..3], align),
        };
        put!(self, "call ", Intrinsic::new(op.name(), overloads, None, &params));
        put!(self, "ptr", align, " ", to, ", ", source, source_align, " ", from);
        put!(self, ", ", Typed(bytes), boolean(how.volatile), ")");
        self.access_metadata(how);
    }

    /// A declaration of each intrinsic that was called, unless the module has one. LLVM adds the
    /// attributes.
    pub(crate) fn intrinsic_declarations(&mut self) -> Vec<String> {
        let mut lacking = self.intrinsics.clone();
        lacking.retain(|_, name| declared(self.module, name).is_none());
        let declaration = |intrinsic: Intrinsic| {
            self.capture(|this| {
                put!(this, "\ndeclare ", intrinsic);
                this.list(intrinsic.params.into_iter().flatten(), |this, ty| put!(this, ty));
                put!(this, ")\n");
            })
        };
        lacking.into_keys().map(declaration).collect()
    }
}
