//! `omp.private`, `omp.declare_reduction` and copy functions: how copies are made and combined.

use omplower_ir::{
    Build, BulkOp, Definition, Loc, Op, Operator, Recipe, Region, Storage, Symbol, Type, Value,
    Walk,
};
use rustc_hash::FxHashSet;

use crate::error::Result;
use crate::mlir::importer::Importer;
use crate::syntax::{self, Attr, Operation};

#[derive(Clone, Copy)]
pub struct Privatizer {
    pub is_first: bool,
    pub method: Method,
}

#[derive(Clone, Copy)]
pub struct Reducer {
    /// The type of the variable, which for an array is its descriptor.
    pub ty: Type,
    /// The operator that the steps apply, and the type that they apply it to.
    pub builtin: Option<(Operator, Type)>,
    pub is_allocatable: bool,
    pub method: Method,
}

/// How a copy is made. A recipe joins the module only when a clause comes to need it.
#[derive(Clone, Copy)]
pub enum Method {
    Plain(Type),
    Recipe(Symbol, Loc, Recipe),
}

impl<'a> Importer<'a> {
    pub(super) fn privatizer(&mut self, op: &'a Operation<'a>) -> Result<()> {
        let is_first = op.require("data_sharing_type")?.keyword(|word| match word {
            "private" => Some(false),
            "firstprivate" => Some(true),
            _ => None,
        })?;
        let storage = self.type_attribute(op, "type")?;
        let [init, copy, destroy] = op.exact_regions()?;
        let recipe = Recipe {
            storage,
            init: self.step(op, init, 2, &[1, 0])?,
            copy: self.step(op, copy, 2, &[1, 0])?,
            combine: None,
            destroy: self.step(op, destroy, 1, &[0])?,
        };
        let method = match recipe {
            Recipe { init: None, destroy: None, copy, .. }
                if copy.is_none_or(|copy| self.copies_bytes(copy, storage)) =>
            {
                Method::Plain(storage)
            }
            _ => self.by_recipe(op, recipe)?,
        };
        self.omp
            .privatizers
            .insert(op.require("sym_name")?.string()?, Privatizer { is_first, method });
        Ok(())
    }

    pub(super) fn reducer(&mut self, op: &'a Operation<'a>) -> Result<()> {
        // The other two regions are faster ways for runtimes and devices that we do not use.
        let [allocate, init, combine, _atomic, destroy, _data_pointer] = op.exact_regions()?;
        let by_value = self.type_attribute(op, "type")?;
        let (ty, init_arguments) = match allocate.is_absent() {
            true if by_value == Type::PTR => {
                return Err(op.unsupported("does not allocate its copy"));
            }
            true => (by_value, &[1][..]),
            false => (self.allocated_type(op, allocate)?, &[1, 0][..]),
        };
        let recipe = Recipe {
            storage: ty,
            init: self.step(op, init, 2, init_arguments)?,
            copy: None,
            combine: self.step(op, combine, 2, &[0, 1])?,
            destroy: self.step(op, destroy, 1, &[0])?,
        };
        let reducer = Reducer {
            ty,
            builtin: self.builtin_operator(&recipe),
            is_allocatable: recipe.init.is_some_and(|init| self.makes_allocatable(init)),
            method: self.by_recipe(op, recipe)?,
        };
        self.omp.reducers.insert(op.require("sym_name")?.string()?, reducer);
        Ok(())
    }

    /// The type of the stack slot that `source` yields.
    fn allocated_type(
        &mut self,
        op: &'a Operation<'a>,
        source: &'a syntax::Region<'a>,
    ) -> Result<Type> {
        let region = self.convert_region(op, source, |_| Vec::new())?;
        if let Some(&Op::Yield { value: Some(slot) }) =
            self.module.terminator(self.module.entry(region))
            && let Some(&Op::Alloca { ty, count: None, .. }) = self.module.defining_op(slot)
        {
            return Ok(ty);
        }
        Err(op.unsupported("allocates something other than one stack slot"))
    }

    /// Converts a step that takes `arity` addresses, of which it changes the first.
    ///
    /// `arguments` says which of them each argument of `source` is, or is the value at.
    fn step(
        &mut self,
        op: &'a Operation<'a>,
        source: &'a syntax::Region<'a>,
        arity: usize,
        arguments: &[usize],
    ) -> Result<Option<Region>> {
        if source.is_absent() {
            return Ok(None);
        }
        let region = self.module.new_region(&vec![Type::PTR; arity]);
        let params = self.module.params(region).to_vec();
        let types = self.argument_types(source.arguments())?;
        let values = self.inside(region, |this| {
            let value = |(ty, &index): (Type, &usize)| match ty {
                Type::PTR => params[index],
                _ => this.load(ty, params[index]),
            };
            let values: Vec<_> = types.into_iter().zip(arguments).map(value).collect();
            this.fill(op, source, &values).map(|()| values)
        })?;

        let mut yields_other_address = false;
        self.replace_exits(region, |this, exit| {
            match exit {
                Op::Yield { value: Some(value) } if this.ty(value) == Type::PTR => {
                    yields_other_address |= value != params[0];
                }
                Op::Yield { value: Some(value) } => this.store(value, params[0]),
                _ => {}
            }
            this.emit(Op::Yield { value: None });
        });
        if yields_other_address {
            return Err(op.unsupported("yields another address than that of the copy"));
        }
        self.drop_unused(region, values);
        self.sink_temporaries(region);
        Ok(Some(region))
    }

    /// Drops the loads of unused arguments. Another thread may be writing the original.
    fn drop_unused(&mut self, step: Region, arguments: Vec<Value>) {
        let mut unused = FxHashSet::from_iter(arguments);
        for inst in self.module.nested_insts(step) {
            self.module[inst].op.each_use(|value| _ = unused.remove(&value));
        }
        let entry = self.module.entry(step);
        let mut insts = std::mem::take(&mut self.module[entry].insts);
        insts.retain(|&inst| self.module[inst].result.is_none_or(|it| !unused.contains(&it)));
        self.module[entry].insts = insts;
    }

    /// Whether `step` copies one whole `ty` from its second address to its first, and no more.
    fn copies_bytes(&self, step: Region, ty: Type) -> bool {
        let module = &self.module;
        let ops: Vec<_> = module.insts(step).take(4).map(|inst| &module[inst].op).collect();
        let (from, to) = match ops[..] {
            [load @ &Op::Load { address: from, .. }, &Op::Store { value, address: to, .. }, _]
                if module.defining_op(value) == Some(load) && module.ty(value) == ty =>
            {
                (from, to)
            }
            [&Op::Bulk { op: BulkOp::Memcpy | BulkOp::Memmove, to, source, bytes, .. }, _]
                if module.as_int(bytes) == Some(module.layout(ty).size.into()) =>
            {
                (source, to)
            }
            _ => return false,
        };
        module.params(step) == [to, from]
    }

    fn by_recipe(&mut self, op: &Operation<'a>, mut recipe: Recipe) -> Result<Method> {
        if let Some(init) = recipe.init {
            recipe.storage = self.adopt_escaping_slots(op, init, recipe.storage)?;
        }
        Ok(Method::Recipe(self.own_symbol(op)?, self.cursor.loc, recipe))
    }

    /// MLIR inlines `init`, so a copy may point into its stack. Here it returns, so such slots
    /// move into the copy's storage, whose new type this gives.
    fn adopt_escaping_slots(&mut self, op: &Operation<'a>, init: Region, ty: Type) -> Result<Type> {
        let insts = self.module.nested_insts(init);
        let stored = |&inst: &omplower_ir::Inst| match self.module[inst].op {
            Op::Store { value, .. } | Op::Insert { value, .. } => Some(value),
            _ => None,
        };
        let stored: FxHashSet<Value> = insts.iter().filter_map(stored).collect();
        let (mut fields, mut slots) = (vec![ty], Vec::new());
        for inst in insts {
            match self.module[inst].op {
                _ if self.module[inst].result.is_none_or(|slot| !stored.contains(&slot)) => {}
                Op::Alloca { ty, count: None, .. } => {
                    fields.push(ty);
                    slots.push(inst);
                }
                Op::Alloca { .. } => {
                    return Err(op.unsupported("keeps a varying size on the stack"));
                }
                _ => {}
            }
        }
        if slots.is_empty() {
            return Ok(ty);
        }
        let (ty, base) = (self.module.struct_type(&fields), self.module.params(init)[0]);
        for (field, inst) in (1..).zip(slots) {
            let indices = vec![self.int(Type::I32, 0), self.int(Type::I32, field)];
            self.module[inst].op = Op::Gep { inbounds: true, ty, base, indices };
        }
        Ok(ty)
    }

    /// What a clause says of a variable whose copies are made by `method`.
    pub(super) fn storage(&mut self, method: Method) -> Storage {
        match method {
            Method::Plain(ty) => Storage::Type(ty),
            Method::Recipe(symbol, loc, recipe) => {
                if self.module.recipe(symbol).is_none() {
                    self.module.define(symbol, loc, Definition::Recipe(recipe));
                }
                Storage::Recipe(symbol)
            }
        }
    }

    /// The storage of a variable that the function `(to, from)` of a `copyprivate` assigns.
    pub(super) fn copier(&mut self, reference: Attr<'a>) -> Result<Storage> {
        let name = reference.symbol()?;
        if let Some(&known) = self.omp.copiers.get(&name) {
            return Ok(known);
        }
        let storage = match assigned_type(self.definer(reference)?) {
            Some(ty) => Storage::Type(self.parse_type(ty)?),
            None => {
                let (function, copy) =
                    (self.symbol(reference)?, self.module.new_region(&[Type::PTR; 2]));
                self.inside(copy, |this| {
                    let addresses = this.module.params(copy).to_vec();
                    this.call(function, &addresses);
                    this.emit(Op::Yield { value: None });
                });
                // `copyprivate` allocates nothing, and the function does not say what it copies.
                let (storage, copy) = (Type::I8, Some(copy));
                let recipe = Recipe { storage, init: None, copy, combine: None, destroy: None };
                let symbol = self.fresh_symbol(&format!("{name}.recipe"));
                self.storage(Method::Recipe(symbol, self.cursor.loc, recipe))
            }
        };
        self.omp.copiers.insert(name, storage);
        Ok(storage)
    }

    pub(super) fn find_privatizer(&self, reference: Attr<'a>) -> Result<Privatizer> {
        let found = self.omp.privatizers.get(&reference.symbol()?).copied();
        found.ok_or_else(|| reference.expected("an `omp.private` of this module"))
    }

    pub(super) fn find_reducer(&self, reference: Attr<'a>) -> Result<Reducer> {
        let found = self.omp.reducers.get(&reference.symbol()?).copied();
        found.ok_or_else(|| reference.expected("an `omp.declare_reduction` of this module"))
    }
}

/// The type that `function` loads from its second argument and stores to its first, if that is all.
fn assigned_type<'a>(function: &Operation<'a>) -> Option<&'a str> {
    let body = function.regions.first()?;
    let ([to, from], [load, store, _]) = (body.arguments(), body.straight_line()?) else {
        return None;
    };
    let assigns = (load.name, load.operands) == ("llvm.load", &[from.name])
        && (store.name, store.operands) == ("llvm.store", &[load.result?, to.name]);
    assigns.then_some(load.result_type)
}
