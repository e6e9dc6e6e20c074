//! Builds clauses.

use omplower_ir::{
    self as ir, Allocate, Allocated, Binding, Build, Clauses, Copyin, Def, InReduction,
    Lastprivate, Linear, Map, Operator, PartMut, Reduction, Storage, TaskReduction, Type, Value,
    Variant, Walk,
};

use super::Emitter;
use crate::model::{Allocation, Clause, Copy, Operand, Role, Shape, Var};

impl Emitter<'_> {
    /// The clauses of one directive, and the address at which a detached task finds its event.
    pub fn clauses(&mut self, clauses: &[Clause]) -> (Clauses, Option<Value>) {
        let (mut built, mut event) = (Clauses::default(), None);
        // A variable keeps its outer name until all clauses have been built.
        let mut renamed = Vec::new();
        for clause in clauses {
            let clause = match *clause {
                Clause::Plain(ref clause, ref operands) => {
                    self.plain(clause, operands, &mut renamed)
                }
                Clause::Copy(ref copy) => self.copy(copy),
                Clause::TaskReduction(var) => {
                    let (operator, variable) = (self.operator(var), self.variable(var));
                    ir::Clause::TaskReduction(TaskReduction { operator, variable })
                }
                Clause::Copyin(var) => {
                    ir::Clause::Copyin(Copyin { global: self.global(var), recipe: None })
                }
                Clause::Copyprivate(var) => ir::Clause::Copyprivate(self.variable(var)),
                Clause::Map { var, kind, modifiers, renames } => {
                    let inside = renames.then(|| Def(self.module.new_param(Type::PTR)));
                    renamed.extend(inside.map(|Def(inside)| (var, inside)));
                    ir::Clause::Map(Map { modifiers, kind, variable: self.variable(var), inside })
                }
                Clause::Allocated(var, ref allocation) => {
                    let ((storage, count), allocate) =
                        (self.storage(var), self.allocate(allocation));
                    let address = self.define_inside(var, Type::PTR);
                    ir::Clause::Variable(Allocated { storage, count, address, allocate })
                }
                Clause::Variant { callee, needs_context } => {
                    let [base, variant] = ["base", "variant"].map(|it| self.function_address(it));
                    let callee = self.define_inside(callee, Type::PTR);
                    ir::Clause::Variant(Variant { base, variant, needs_context, callee })
                }
                Clause::Detach => {
                    let (slot, copy) = (self.alloca(Type::I64), self.module.new_param(Type::PTR));
                    let original = ir::Variable::plain(Type::I64, slot);
                    built.push(ir::Clause::Detach(slot));
                    event = Some(copy);
                    ir::Clause::Firstprivate(Binding { original, copy: Def(copy), allocate: None })
                }
            };
            built.push(clause);
        }
        renamed.into_iter().for_each(|(var, inside)| self.bind(var, inside));
        (built, event)
    }

    fn plain(
        &mut self,
        clause: &ir::Clause,
        operands: &[Operand],
        renamed: &mut Vec<(Var, Value)>,
    ) -> ir::Clause {
        let (mut clause, mut operands) = (clause.clone(), operands.iter());
        clause.walk_mut(&mut |part| {
            let (PartMut::Use(hole) | PartMut::Def(hole)) = part else { return };
            *hole = match *operands.next().expect("each hole has an operand") {
                Operand::Number(ty, ref value) => self.number(ty, value),
                Operand::Outside(var) => self.whole(var),
                Operand::Function(name) => self.function_address(name),
                Operand::Defined(var) => self.define_inside(var, self.scalar(var, 0)).0,
                Operand::Inside(var) => {
                    let outside = self.whole(var);
                    let inside = self.module.new_param(self.ty(outside));
                    renamed.push((var, inside));
                    inside
                }
            };
        });
        clause
    }

    fn copy(&mut self, copy: &Copy) -> ir::Clause {
        let (original, allocate) = (self.variable(copy.original), self.allocate(&copy.allocation));
        let binding =
            Binding { original, copy: self.define_inside(copy.copy, Type::PTR), allocate };
        let operator = self.operator(copy.original);
        match copy.role {
            Role::Private => ir::Clause::Private(binding),
            Role::First => ir::Clause::Firstprivate(binding),
            Role::Last | Role::FirstAndLast | Role::ConditionalLast => {
                let first = copy.role == Role::FirstAndLast;
                let conditional = copy.role == Role::ConditionalLast;
                ir::Clause::Lastprivate(Lastprivate { first, conditional, binding })
            }
            Role::Linear(step) => {
                let step = (step != 1).then(|| self.int(Type::I32, step));
                ir::Clause::Linear(Linear { binding, step })
            }
            Role::Reduction(modifier) => {
                ir::Clause::Reduction(Reduction { modifier, operator, binding })
            }
            Role::InReduction => ir::Clause::InReduction(InReduction { operator, binding }),
        }
    }

    fn function_address(&mut self, name: &str) -> Value {
        let function = self.module.symbol(name);
        self.module.address(function)
    }

    fn operator(&self, var: Var) -> Option<Operator> {
        self.variables[var].operator.filter(|_| self.variables[var].shape != Shape::Object)
    }

    fn storage(&mut self, var: Var) -> (Storage, Option<Value>) {
        match self.variables[var].shape {
            Shape::Object => (Storage::Recipe(self.module.symbol("object")), None),
            Shape::Counted => {
                let length = self.int(Type::I64, self.variables[var].cells.len() as i64);
                (Storage::Type(self.scalar(var, 0)), Some(self.ask("opaque", &[length])))
            }
            _ => (Storage::Type(self.whole_type(var)), None),
        }
    }

    fn variable(&mut self, var: Var) -> ir::Variable {
        let (storage, count) = self.storage(var);
        ir::Variable { storage, count, address: self.whole(var) }
    }

    fn allocate(&mut self, allocation: &Option<Allocation>) -> Option<Allocate> {
        let Allocation { allocator, align } = allocation.as_ref()?;
        Some(Allocate {
            allocator: allocator.as_ref().map(|handle| self.expr(handle)),
            align: *align,
        })
    }
}
