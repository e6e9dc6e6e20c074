//! Debug information: the `di_` attributes of the `llvm` dialect.
//!
//! It never makes a file fail. A variable or member whose type the IR cannot describe is left out.

use omplower_ir::{
    CastOp, Encoding, Extent, Holds, Language, Loc, Member, Module, Op, Quantity, SourceFunction,
    SourceType, SourceTypeData, SourceVariable, Symbol, Type, Value,
};
use rustc_hash::FxHashMap;

use super::body::Body;
use crate::syntax::{Attr, File, MAX_DEPTH, Operation};

/// What has been converted so far.
pub struct DebugInfo<'a> {
    file: &'a File<'a>,
    /// By its text, and a recursive struct also by its `recId`.
    types: FxHashMap<&'a str, Option<SourceType>>,
    /// For each variable that holds an extent, the variable from which that was read.
    extents: FxHashMap<String, String>,
}

/// Converts `op` if it tells where a variable is.
pub fn locate_variable<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Option<()> {
    let holds = match op.name {
        "llvm.intr.dbg.declare" => Holds::Address,
        "llvm.intr.dbg.value" => Holds::Value,
        _ => return None,
    };
    let is_plain =
        op.get("locationExpr").is_none_or(|it| b.unit.file.resolve(it).inner().text().is_empty());
    let value = b.lookup(*op.operands.first()?).ok().filter(|_| is_plain)?;
    (holds == Holds::Value || b.module.ty(value) == Type::PTR).then_some(())?;
    let loc = b.unit.locations.of(b.module, op);
    let variable = b.unit.debug_info.variable(b.module, op.get("varInfo")?, loc)?;
    if variable.artificial
        && let Some(origin) = origin_of_extent(b.module, value)
    {
        b.unit.debug_info.extents.insert(variable.name.clone(), origin);
    }
    b.module.describe(value, holds, variable);
    Some(())
}

/// The name of the parameter of which `value` is the content, widened and made no less than zero.
fn origin_of_extent(module: &Module, mut value: Value) -> Option<String> {
    const MOST_STEPS: usize = 4;
    for _ in 0..MOST_STEPS {
        value = match *module.defining_op(value)? {
            Op::Select { then, otherwise, .. } if module.as_int(otherwise) == Some(0) => then,
            Op::Cast { op: CastOp::Sext, value, .. } => value,
            Op::Load { address, .. } => {
                let data =
                    &module.source().variables[module.descriptions(address).first()?.variable].data;
                return data.parameter.map(|_| data.name.clone());
            }
            _ => return None,
        };
    }
    None
}

impl<'a> DebugInfo<'a> {
    pub fn new(file: &'a File<'a>) -> Self {
        Self { file, types: FxHashMap::default(), extents: FxHashMap::default() }
    }

    /// Describes what the top-level `op` has become, once everything has been converted.
    pub fn describe_symbol(&mut self, module: &mut Module, op: &'a Operation<'a>) -> Option<()> {
        let symbol = module.find_symbol(&op.get("sym_name")?.string().ok()?)?;
        if module.function(symbol).is_some_and(|function| function.body.is_some()) {
            let location = self.file.resolve(Attr::new(op.location?));
            let fused = location.text().trim_start_matches("loc(").strip_prefix("fused")?;
            return self.describe_function(
                module,
                symbol,
                self.node(Attr::new(fused).inner(), "subprogram")?,
            );
        }
        module.global(symbol)?;
        for expression in op.get("dbg_exprs")?.items() {
            self.describe_global(module, symbol, self.file.resolve(expression));
        }
        Some(())
    }

    fn describe_function(
        &mut self,
        module: &mut Module,
        symbol: Symbol,
        node: Attr<'a>,
    ) -> Option<()> {
        match self
            .field(node, "compileUnit")
            .and_then(|unit| unit.field("sourceLanguage"))
            .map(Attr::text)
        {
            Some(language) if language.contains("Fortran") => {
                module.set_language(Language::Fortran)
            }
            Some(language) if language.contains("plus_plus") => module.set_language(Language::Cxx),
            _ => {}
        }
        for retained in list(node, "retainedNodes") {
            let entity = self.field(self.file.resolve(retained), "entity");
            if let Some(name) = entity.and_then(|entity| self.module_name(entity)) {
                module.use_module(&name);
            }
        }
        let holder = node.field("scope").and_then(|scope| self.module_name(scope));
        // To a debugger its regions stand outside the module, whose variables they must see too.
        holder.iter().for_each(|name| module.use_module(name));
        let result = self.field(node, "type").and_then(|ty| list(ty, "types").next());
        let function = SourceFunction {
            name: name(node)?,
            result: result.and_then(|ty| self.convert_type(module, ty, 0)),
            module: holder,
            is_main: node
                .field("subprogramFlags")
                .is_some_and(|flags| flags.text().contains("MainSubprogram")),
        };
        module.describe_function(symbol, function);
        Some(())
    }

    fn describe_global(
        &mut self,
        module: &mut Module,
        symbol: Symbol,
        expression: Attr<'a>,
    ) -> Option<()> {
        let node = self.field(expression, "var")?;
        let offset = match &self.field(expression, "expr").map(operations).unwrap_or_default()[..] {
            [] => 0,
            [only] => added_by(only)?,
            _ => return None,
        };
        let mut scope = self.field(node, "scope");
        if let Some(block) = scope.and_then(|scope| self.node(scope, "common_block")) {
            scope = self.field(block, "scope");
        }
        let within = match scope.and_then(|scope| self.node(scope, "subprogram")) {
            Some(function) => {
                let name =
                    function.field("linkageName").or(function.field("name"))?.string().ok()?;
                Some(module.find_symbol(&name).filter(|&it| module.function(it).is_some())?)
            }
            None => None,
        };
        let variable = self.variable(module, node, module[symbol].loc)?;
        let variable =
            SourceVariable { module: scope.and_then(|scope| self.module_name(scope)), ..variable };
        module.describe_global(symbol, offset.try_into().ok()?, variable, within);
        Some(())
    }

    /// The file is that of `near`, as a producer may name a preprocessed one here.
    fn variable(
        &mut self,
        module: &mut Module,
        node: Attr<'a>,
        near: Loc,
    ) -> Option<SourceVariable> {
        let node = self.file.resolve(node);
        let loc = Loc { line: number(node, "line").unwrap_or(near.line), column: 0, ..near };
        let ty = self.convert_type(module, node.field("type")?, 0)?;
        Some(SourceVariable {
            parameter: number(node, "arg"),
            artificial: node
                .field("flags")
                .is_some_and(|flags| flags.text().contains("Artificial")),
            ..SourceVariable::new(&name(node)?, ty, loc)
        })
    }

    fn convert_type(
        &mut self,
        module: &mut Module,
        mention: Attr<'a>,
        depth: usize,
    ) -> Option<SourceType> {
        let node = self.file.resolve(mention);
        let recursion = node.field("recId").map(Attr::text);
        if let Some(&known) = self.types.get(mention.text()).or_else(|| self.types.get(recursion?))
        {
            return known;
        } else if depth >= MAX_DEPTH / 2 || node.field("isRecSelf").is_some_and(Attr::is_set) {
            return None;
        }
        // Only a `recId` may lead back to a type, and any other way finds nothing.
        self.types.insert(mention.text(), None);
        let reserved = recursion.filter(|_| is_struct(node)).map(|id| {
            let ty = module.source_type(SourceTypeData::Pointer { to: None });
            self.types.insert(id, Some(ty));
            ty
        });
        let ty = self.type_data(module, node, depth + 1).map(|data| match reserved {
            Some(ty) => {
                module.redefine_source_type(ty, data);
                ty
            }
            None => module.source_type(data),
        });
        self.types.insert(mention.text(), ty);
        ty
    }

    fn type_data(
        &mut self,
        module: &mut Module,
        node: Attr<'a>,
        depth: usize,
    ) -> Option<SourceTypeData> {
        let bytes = number::<u32>(node, "sizeInBits").map_or(0, |bits| u64::from(bits).div_ceil(8));
        let mut base = |node: Attr<'a>, this: &mut Self| {
            this.convert_type(module, node.field("baseType")?, depth)
        };
        Some(match node.field("tag")?.text().strip_prefix("DW_TAG_")? {
            "base_type" => {
                let encoding = match node.field("encoding")?.text().strip_prefix("DW_ATE_")? {
                    "signed" => Encoding::Signed,
                    "unsigned" => Encoding::Unsigned,
                    "float" => Encoding::Float,
                    "complex_float" => Encoding::Complex,
                    "boolean" => Encoding::Boolean,
                    "signed_char" | "unsigned_char" => Encoding::Character,
                    _ => return None,
                };
                SourceTypeData::Scalar {
                    encoding,
                    name: name(node)?,
                    bytes: Some(bytes).filter(|it| (1..=64).contains(it))?,
                }
            }
            "pointer_type" | "reference_type" => SourceTypeData::Pointer { to: base(node, self) },
            "typedef" => SourceTypeData::Typedef { name: name(node)?, ty: base(node, self)? },
            "const_type" | "volatile_type" => {
                return self.type_data(
                    module,
                    self.field(node, "baseType").filter(|_| depth < MAX_DEPTH / 2)?,
                    depth + 1,
                );
            }
            _ if is_struct(node) => {
                let member = |mention| {
                    let member = self.file.resolve(mention);
                    let offset = number::<u64>(member, "offsetInBits").unwrap_or(0) / 8;
                    Some(Member { name: name(member)?, ty: base(member, self)?, offset })
                };
                let members = list(node, "elements").filter_map(member).collect();
                let bytes = number::<u64>(node, "sizeInBits").unwrap_or(0) / 8;
                SourceTypeData::Struct { name: name(node).unwrap_or_default(), bytes, members }
            }
            "array_type" if node.field("rank").is_none() => {
                let axes = list(node, "elements")
                    .map(|axis| self.extent(axis))
                    .collect::<Option<Vec<_>>>()?;
                let through = self.descriptor_field(node, "dataLocation")?;
                SourceTypeData::Array {
                    element: base(node, self)?,
                    through,
                    axes: Some(axes).filter(|it| !it.is_empty())?,
                }
            }
            "string_type" => {
                let length = match (node.field("stringLength"), node.field("stringLengthExp")) {
                    (Some(variable), _) => self.quantity(variable)?,
                    (None, Some(address)) => match operations(self.file.resolve(address))[..] {
                        ["DW_OP_push_object_address", addition] => {
                            Quantity::Field { offset: added_by(addition)? }
                        }
                        _ => return None,
                    },
                    (None, None) => Quantity::Number(bytes as i64),
                };
                SourceTypeData::String {
                    length,
                    through: self.descriptor_field(node, "stringLocationExp")?,
                }
            }
            _ => return None,
        })
    }

    fn extent(&self, mention: Attr<'a>) -> Option<Extent> {
        let node = self.node(mention, "subrange")?;
        let [count, lower, stride] = ["count", "lowerBound", "stride"]
            .map(|key| node.field(key).map(|it| self.quantity(it).unwrap_or(Quantity::Unknown)));
        Some(Extent { count: count.unwrap_or(Quantity::Unknown), lower, stride })
    }

    fn quantity(&self, mention: Attr<'a>) -> Option<Quantity> {
        if let Ok(number) = mention.int() {
            return Some(Quantity::Number(number));
        } else if let Some(variable) = self.node(mention, "local_variable") {
            let name = name(variable)?;
            return Some(Quantity::Variable { other: self.extents.get(&name).cloned(), name });
        }
        let offset = match operations(self.file.resolve(mention))[..] {
            ["DW_OP_push_object_address", "DW_OP_deref"] => 0,
            ["DW_OP_push_object_address", addition, "DW_OP_deref"] => added_by(addition)?,
            _ => return None,
        };
        Some(Quantity::Field { offset })
    }

    /// The offset that the expression `key` reads, if there is one. Fails for any other expression.
    fn descriptor_field(&self, node: Attr<'a>, key: &str) -> Option<Option<u64>> {
        let Some(expression) = node.field(key) else { return Some(None) };
        if let Quantity::Field { offset } = self.quantity(expression)? {
            Some(Some(offset))
        } else {
            None
        }
    }

    fn module_name(&self, mention: Attr<'a>) -> Option<String> {
        name(self.node(mention, "module")?)
    }

    /// What `mention` stands for, if that is a node of this `kind`.
    fn node(&self, mention: Attr<'a>, kind: &str) -> Option<Attr<'a>> {
        let node = self.file.resolve(mention);
        node.text().strip_prefix("#llvm.di_")?.strip_prefix(kind)?.starts_with('<').then_some(node)
    }

    fn field(&self, node: Attr<'a>, key: &str) -> Option<Attr<'a>> {
        Some(self.file.resolve(node.field(key)?))
    }
}

fn is_struct(node: Attr<'_>) -> bool {
    let tags = ["DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type"];
    node.field("tag").is_some_and(|tag| tags.contains(&tag.text()))
}

fn name(node: Attr<'_>) -> Option<String> {
    Some(node.field("name")?.string().ok()?.into_owned())
}

fn number<T: std::str::FromStr>(node: Attr<'_>, key: &str) -> Option<T> {
    node.field(key)?.int().ok()
}

/// The items of the last field, `key = a, b, c`, which has no brackets around them.
fn list<'a>(node: Attr<'a>, key: &'a str) -> impl Iterator<Item = Attr<'a>> {
    let value_of = move |item: Attr<'a>| {
        Some(Attr::new(item.text().strip_prefix(key)?.trim_start().strip_prefix('=')?))
    };
    let items = node.items().skip_while(move |&item| value_of(item).is_none());
    items
        .map(move |item| value_of(item).unwrap_or(item))
        .take_while(|item| item.text().starts_with('#'))
}

/// The operations of `<[a, b]>`.
fn operations(expression: Attr<'_>) -> Vec<&str> {
    expression.inner().items().map(Attr::text).collect()
}

fn added_by(operation: &str) -> Option<u64> {
    operation.strip_prefix("DW_OP_plus_uconst(")?.strip_suffix(')')?.parse().ok()
}
