//! Initialises and combines the variables of a reduction, built in or by recipe.

use omplower_ir::{Build, Operator, Storage, Type, TypeData, Value, Variable};

use super::Lowerer;

/// What to do to each number of a variable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Operation {
    /// Takes one address.
    Identity(Operator),
    /// Takes the addresses `into` and `from`.
    Combine(Operator),
}

impl Lowerer<'_> {
    /// Constructs, in the fresh memory at `address`, the identity of a reduction into `original`.
    pub(super) fn set_identity(
        &mut self,
        operator: Option<Operator>,
        original: Variable,
        address: Value,
    ) {
        match operator {
            Some(operator) => self.operate(Operation::Identity(operator), original, &[address]),
            None => self.apply_step(original, |recipe| recipe.init, &[address, original.address]),
        }
    }

    pub(super) fn combine(&mut self, operator: Option<Operator>, into: Variable, from: Value) {
        match operator {
            Some(operator) => {
                self.operate(Operation::Combine(operator), into, &[into.address, from])
            }
            None => self.apply_step(into, |recipe| recipe.combine, &[into.address, from]),
        }
    }

    fn operate(&mut self, operation: Operation, model: Variable, addresses: &[Value]) {
        let ty = self.element_type(model);
        self.each_element(model, addresses, |this, elements| {
            this.operate_on(operation, ty, elements)
        });
    }

    fn operate_on(&mut self, operation: Operation, ty: Type, addresses: &[Value]) {
        match (self.module[ty].clone(), operation) {
            (TypeData::Array { element, length }, _) => {
                let count = Some(self.i64(length as i64));
                let model =
                    Variable { storage: Storage::Type(element), count, address: addresses[0] };
                self.operate(operation, model, addresses);
            }
            (TypeData::Struct { fields, .. }, _) => {
                // A function for each struct type keeps the code linear in the size of the types.
                let function =
                    self.shared.operations.get(&(ty, operation)).copied().unwrap_or_else(|| {
                        self.helper("omp.fields", addresses.len(), |this, structs| {
                            for (&field, offset) in
                                fields.iter().zip(this.module.layout(ty).offsets.clone())
                            {
                                let members: Vec<Value> =
                                    structs.iter().map(|&base| this.offset(base, offset)).collect();
                                this.operate_on(operation, field, &members);
                            }
                        })
                    });
                self.shared.operations.insert((ty, operation), function);
                self.call(function, addresses);
            }
            (_, Operation::Identity(operator)) => {
                let identity = operator.identity(self.module, ty);
                self.store(identity, addresses[0]);
            }
            (_, Operation::Combine(operator)) => {
                let (lhs, rhs) = (self.load(ty, addresses[0]), self.load(ty, addresses[1]));
                let combined = operator.apply(self, lhs, rhs);
                self.store(combined, addresses[0]);
            }
        }
    }
}
