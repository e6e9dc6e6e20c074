//! Initialises and combines the variables of a reduction, built in or by recipe.
//!
//! ```text
//! set_identity(add, %copy)       =>   store 0, %copy
//! combine(add, %into, %from)     =>   store (add (load %into), (load %from)), %into
//! ```

use omplower_ir::{Build, Operator, Storage, Symbol, Type, TypeData, Value, Variable};

use super::variables;
use crate::lower::lowerer::{Generated, Lowerer};

/// What to do to each number of a variable.
#[derive(Clone, Copy)]
enum Operation {
    /// Takes one address.
    Identity(Operator),
    /// Takes the addresses `into` and `from`.
    Combine(Operator),
}

/// Constructs, in the fresh memory at `address`, the identity of a reduction into `original`.
pub fn set_identity(
    b: &mut Lowerer,
    operator: Option<Operator>,
    original: Variable,
    address: Value,
) {
    match operator {
        Some(operator) => operate(b, Operation::Identity(operator), original, &[address]),
        None => {
            variables::apply_step(b, original, |recipe| recipe.init, &[address, original.address])
        }
    }
}

pub fn combine(b: &mut Lowerer, operator: Option<Operator>, into: Variable, from: Value) {
    match operator {
        Some(operator) => operate(b, Operation::Combine(operator), into, &[into.address, from]),
        None => variables::apply_step(b, into, |recipe| recipe.combine, &[into.address, from]),
    }
}

fn operate(b: &mut Lowerer, operation: Operation, model: Variable, addresses: &[Value]) {
    let ty = variables::element_type(b, model);
    variables::each_element(b, model, addresses, |b, elements| {
        operate_on(b, operation, ty, elements)
    });
}

fn operate_on(b: &mut Lowerer, operation: Operation, ty: Type, addresses: &[Value]) {
    match (b.module[ty].clone(), operation) {
        (TypeData::Array { element, length }, _) => {
            let count = Some(b.i64(length as i64));
            let model = Variable { storage: Storage::Type(element), count, address: addresses[0] };
            operate(b, operation, model, addresses);
        }
        (TypeData::Struct { fields, .. }, _) => {
            let function = struct_function(b, operation, ty, &fields);
            b.call(function, addresses);
        }
        (_, Operation::Identity(operator)) => {
            let identity = operator.identity(b.module, ty);
            b.store(identity, addresses[0]);
        }
        (_, Operation::Combine(operator)) => {
            let (lhs, rhs) = (b.load(ty, addresses[0]), b.load(ty, addresses[1]));
            let combined = operator.apply(b, lhs, rhs);
            b.store(combined, addresses[0]);
        }
    }
}

/// A function for each struct type keeps the code linear in the size of the types.
fn struct_function(b: &mut Lowerer, operation: Operation, ty: Type, fields: &[Type]) -> Symbol {
    let (key, arity) = match operation {
        Operation::Identity(operator) => (Generated::Identity(ty, operator), 1),
        Operation::Combine(operator) => (Generated::Combiner(ty, operator), 2),
    };
    if let Some(&function) = b.shared.generated.get(&key) {
        return function;
    }
    let offsets = b.module.layout(ty).offsets.clone();
    let function = b.helper("omp.fields", arity, |b, structs| {
        for (&field, offset) in fields.iter().zip(offsets) {
            let members: Vec<Value> = structs.iter().map(|&base| b.offset(base, offset)).collect();
            operate_on(b, operation, field, &members);
        }
    });
    b.shared.generated.insert(key, function);
    function
}
