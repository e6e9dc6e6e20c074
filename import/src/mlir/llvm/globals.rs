//! Global variables, and how symbols are linked.

use omplower_ir::{Constant, Definition, Global, Linkage, Linking, Op, Value, Visibility};

use crate::error::Result;
use crate::mlir::importer::{Importer, unknown};
use crate::syntax::{Attr, Operation, Region};

impl<'a> Importer<'a> {
    pub(super) fn global(&mut self, op: &'a Operation<'a>) -> Result<()> {
        op.only("addr_space", "0")?;
        let (symbol, ty) = (self.own_symbol(op)?, self.type_attribute(op, "global_type")?);
        let initialiser = match (op.get("value"), op.exact_regions()?) {
            (Some(value), _) => Some(self.constant(value, ty)?),
            (None, [code]) if !code.is_absent() => Some(self.run_initialiser(op, code)?),
            (None, _) if is_external(op) => None,
            (None, _) => Some(self.module.constant(ty, Constant::Undef)),
        };
        let global = Global {
            linking: linking(op)?,
            ty,
            constant: op.flag("constant"),
            thread_local: op.flag("thread_local_"),
            align: op.read("alignment", Attr::int)?,
            initialiser,
        };
        self.module.define(symbol, self.cursor.loc, Definition::Global(global));
        self.module[symbol].source_name = variable_name(self.module[symbol].name());
        self.mark_if_declared(op, symbol);
        Ok(())
    }

    fn run_initialiser(&mut self, op: &'a Operation<'a>, code: &'a Region<'a>) -> Result<Value> {
        let region = self.convert_region(op, code, |_| Vec::new())?;
        match self.module.terminator(self.module.entry(region)) {
            Some(&Op::Return { value: Some(value) }) => self.evaluate(op, value),
            _ => Err(op.malformed("has an initialiser that returns nothing")),
        }
    }

    /// Checks that every comdat lets the linker keep any definition.
    pub(super) fn comdat(&mut self, op: &'a Operation<'a>) -> Result<()> {
        let [body] = op.exact_regions()?;
        body.blocks.iter().flat_map(|block| block.operations).try_for_each(|selector| {
            self.consume(selector, |_| match selector.name {
                "llvm.comdat_selector" => selector.only("comdat", "0"),
                _ => Err(unknown(selector)),
            })
        })
    }
}

/// Whether a global without an initialiser is defined in another module.
pub fn is_external(op: &Operation<'_>) -> bool {
    op.get("linkage").is_none_or(|linkage| matches!(linkage.word(), "external" | "extern_weak"))
}

pub fn linking(op: &Operation<'_>) -> Result<Linking> {
    let linkage = op.get("linkage").filter(|linkage| linkage.word() != "external");
    let visibility = match op.get("visibility_") {
        None => None,
        Some(number) => match number.int()? {
            0u8 => None,
            1 => Some(Visibility::Hidden),
            2 => Some(Visibility::Protected),
            _ => return Err(number.unsupported("visibility")),
        },
    };
    let comdat = op.get("comdat");
    if let Some(comdat) = comdat {
        let selector = comdat.text().split_once("::").map_or(comdat, |(_, it)| Attr::new(it));
        if selector.symbol()? != op.require("sym_name")?.string()? {
            return Err(comdat.unsupported("shared comdat"));
        }
    }
    Ok(Linking {
        linkage: linkage.map(|linkage| linkage.keyword(Linkage::from_name)).transpose()?,
        visibility,
        comdat: comdat.is_some(),
        section: op.read("section", Attr::string)?.map(Into::into),
    })
}

/// flang mangles a variable as `_Q`, its scopes, `E` and its name, which is in lower case.
fn variable_name(mangled: &str) -> Option<String> {
    let (_, name) = mangled.strip_prefix("_Q")?.rsplit_once('E')?;
    name.starts_with(char::is_lowercase).then(|| name.to_owned())
}
