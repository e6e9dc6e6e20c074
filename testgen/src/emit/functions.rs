//! Builds functions, and the calls to them.

use omplower_ir::{
    Arch, Build, Call, CastOp, Cursor, Definition, Encoding, Function, FunctionFlags, Linkage,
    Linking, Loc, Module, Op, Param, ParamFlags, Region, Signature, SourceTypeData, Symbol, Type,
    Value,
};

use super::{Emitter, Side};
use crate::model::{Callee, Home, Program, Reach, Stmt, Var, ZERO};

/// Functions of the C library that neither libomp nor a program needs. Each has a twin for `float`.
const NAMESAKES: &[&str] = &[
    "log", "exp", "pow", "sqrt", "cbrt", "hypot", "erf", "sin", "cos", "tan", "asin", "acos",
    "atan", "sinh", "cosh", "tanh",
];

/// The function being built.
pub struct Current {
    pub symbol: Symbol,
    params: Vec<Var>,
    pub side: Side,
}

pub fn define_program(
    module: &mut Module,
    sides: &mut Vec<(Symbol, Side)>,
    program: &Program,
    arch: Arch,
) -> Symbol {
    let symbol = module.fresh_symbol("program");
    // One program's frame must not weigh on the next.
    let callee = Callee { noinline: true, ..Callee::default() };
    let region = define(module, symbol, callee, Signature::new(&[Type::I64], None));
    sides.push((symbol, Side::Main));

    let path = module[symbol].name().to_owned();
    let loc = Loc { file: module.file(&path), line: 1, column: 1 };
    let cursor = Cursor { region, block: module.entry(region), loc };
    let (variables, zero) = (&program.variables[..], module.params(region)[0]);
    let (values, globals) = (vec![None; variables.len()], vec![None; variables.len()]);
    let function = Current { symbol, params: vec![ZERO], side: Side::Main };
    let source_type = module.source_type(SourceTypeData::scalar(Encoding::Unsigned, "byte", 1));
    let mut emitter = Emitter {
        source_type,
        module,
        sides,
        cursor,
        arch,
        variables,
        function,
        values,
        globals,
        line: 1,
    };
    emitter.bind(ZERO, zero);
    emitter.last_statements(&program.body, &Op::Return { value: None });
    symbol
}

/// Defines a function, and gives its empty body.
fn define(module: &mut Module, symbol: Symbol, callee: Callee, signature: Signature) -> Region {
    let types: Vec<Type> = signature.params.iter().map(|param| param.ty).collect();
    let body = module.new_region(&types);
    let function = Function {
        linking: if is_foreign(callee) { Linking::default() } else { Linkage::Internal.into() },
        signature,
        flags: if callee.noinline { FunctionFlags::NOINLINE } else { FunctionFlags::empty() },
        body: Some(body),
        ..Function::default()
    };
    module.define(symbol, Loc::default(), Definition::Function(function));
    body
}

fn is_foreign(callee: Callee) -> bool {
    matches!(callee.reach, Reach::OtherModule | Reach::Namesake)
}

impl Emitter<'_> {
    /// Defines a function that runs `body` with the variables in `free`, and calls it.
    pub fn function(&mut self, callee: Callee, free: &[Var], body: &[Stmt]) {
        let (kept, params): (Vec<Var>, Vec<Var>) =
            free.iter().partition(|&&var| self.variables[var].home == Home::Kept);
        let args: Vec<Value> = params.iter().map(|&var| self.whole(var)).collect();
        let signature = Signature {
            params: params
                .iter()
                .zip(&args)
                .map(|(&var, &arg)| self.param(callee, var, arg))
                .collect(),
            ..Signature::default()
        };
        let symbol = self.name(callee);
        let region = define(self.module, symbol, callee, signature.clone());
        let side = if is_foreign(callee) { self.function.side.other() } else { self.function.side };
        self.sides.push((symbol, side));

        let outside = std::mem::replace(&mut self.values, vec![None; self.variables.len()]);
        for (&var, param) in params.iter().zip(self.module.params(region).to_vec()) {
            self.bind(var, param);
        }
        let caller = std::mem::replace(&mut self.function, Current { symbol, params, side });
        self.inside(region, |b| {
            kept.iter().for_each(|&var| b.fetch_kept(var));
            b.last_statements(body, &Op::Return { value: None });
        });
        (self.values, self.function) = (outside, caller);

        if callee.reach == Reach::Pointer {
            let pointer = self.hidden_address(symbol);
            self.call_through(pointer, args, signature);
        } else {
            self.call(symbol, &args);
        }
    }

    pub fn recurse(&mut self, passed: &[(Var, Var)]) {
        let arg = |param| passed.iter().find(|it| it.0 == param).map_or(param, |it| it.1);
        let params = self.function.params.clone();
        let args: Vec<Value> = params.into_iter().map(|it| self.whole(arg(it))).collect();
        self.call(self.function.symbol, &args);
    }

    pub fn call_through(
        &mut self,
        callee: Value,
        args: Vec<Value>,
        signature: Signature,
    ) -> Option<Value> {
        let call = Call { signature: Some(signature), ..Call::new(callee, args) };
        self.emit(Op::Call(Box::new(call)))
    }

    fn param(&self, callee: Callee, var: Var, arg: Value) -> Param {
        let mut param = Param::from(self.ty(arg));
        if callee.marked && self.variables[var].is_addressed() {
            param.flags = ParamFlags::NOALIAS | ParamFlags::NOCAPTURE;
        }
        param
    }

    /// Once the C library's names are used up, a namesake has an ordinary one.
    fn name(&mut self, callee: Callee) -> Symbol {
        let mut names = NAMESAKES.iter().flat_map(|&name| [name.to_owned(), format!("{name}f")]);
        let stem = match callee.reach {
            Reach::Namesake => names.find(|name| self.module.find_symbol(name).is_none()),
            _ => None,
        };
        self.module.fresh_symbol(stem.as_deref().unwrap_or("callee"))
    }

    fn fetch_kept(&mut self, var: Var) {
        let keeper = self.global(var);
        let keeper = self.module.address(keeper);
        let address = self.load(Type::PTR, keeper);
        self.bind(var, address);
    }

    /// The address of a function, by a way that no compiler can follow.
    fn hidden_address(&mut self, function: Symbol) -> Value {
        let address = self.module.address(function);
        let number = self.cast(CastOp::Ptrtoint, address, Type::I64);
        let same = self.ask("opaque", &[number]);
        self.cast(CastOp::Inttoptr, same, Type::PTR)
    }
}
