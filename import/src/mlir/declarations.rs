//! What functions and globals say of themselves, apart from their bodies and initialisers.

use omplower_ir::{
    Function, FunctionFlags, Global, Linkage, Linking, Module, Param, ParamFlags, Setting,
    Signature, Visibility,
};

use super::facts::memory_effects;
use super::ignored::is_ignored_attribute;
use super::types::Types;
use crate::error::Result;
use crate::syntax::{Attr, Operation};

/// The properties that LLVM takes as string attributes, and its names for them.
const SETTINGS: &[(&str, &str)] = &[
    ("target_cpu", "target-cpu"),
    ("tune_cpu", "tune-cpu"),
    ("target_features", "target-features"),
    ("frame_pointer", "frame-pointer"),
    ("no_infs_fp_math", "no-infs-fp-math"),
    ("no_nans_fp_math", "no-nans-fp-math"),
    ("no_signed_zeros_fp_math", "no-signed-zeros-fp-math"),
    ("denormal_fp_math", "denormal-fp-math"),
    ("denormal_fp_math_f32", "denormal-fp-math-f32"),
    ("fp_contract", "fp-contract"),
    ("reciprocal_estimates", "reciprocal-estimates"),
    ("prefer_vector_width", "prefer-vector-width"),
    ("instrument_function_entry", "instrument-function-entry"),
    ("instrument_function_exit", "instrument-function-exit"),
];

const FUNCTION_FLAGS: &[(&str, FunctionFlags)] = &[
    ("llvm.nocallback", FunctionFlags::NOCALLBACK),
    ("llvm.nosync", FunctionFlags::NOSYNC),
    ("no_unwind", FunctionFlags::NOUNWIND),
    ("will_return", FunctionFlags::WILLRETURN),
    ("convergent", FunctionFlags::CONVERGENT),
    ("no_inline", FunctionFlags::NOINLINE),
    ("always_inline", FunctionFlags::ALWAYSINLINE),
    ("inline_hint", FunctionFlags::INLINEHINT),
];

pub struct Reader<'r, 'a> {
    pub module: &'r mut Module,
    pub types: &'r mut Types<'a>,
    pub owns_attribute: fn(&str) -> bool,
}

impl<'a> Reader<'_, 'a> {
    pub fn global(&mut self, op: &Operation<'a>) -> Result<Global> {
        op.only("addr_space", "0")?;
        Ok(Global {
            linking: linking(op)?,
            ty: self.types.parse(self.module, op.require("global_type")?.text())?,
            constant: op.flag("constant"),
            thread_local: op.flag("thread_local_"),
            align: op.read("alignment", Attr::int)?,
            initialiser: None,
        })
    }

    pub fn function(&mut self, op: &Operation<'a>) -> Result<Function> {
        let signature = self.types.signature(self.module, op.require("function_type")?)?;
        let mut settings = Vec::new();
        for &(property, key) in SETTINGS {
            let value = op.read(property, setting)?;
            settings.extend(value.map(|value| Setting { key: key.to_owned(), value }));
        }
        Ok(Function {
            linking: linking(op)?,
            signature: self.with_attributes(op, signature)?,
            flags: function_flags(op),
            memory: op.read("memory_effects", memory_effects)?,
            settings,
            ..Function::default()
        })
    }

    /// Adds to `signature` what the function or call `op` says of its parameters and result.
    pub fn with_attributes(
        &mut self,
        op: &Operation<'a>,
        mut signature: Signature,
    ) -> Result<Signature> {
        op.only("CConv", "#llvm.cconv<ccc>")?;
        let listed = |key| op.get(key).into_iter().flat_map(Attr::items);
        let params = signature.params.iter_mut().zip(listed("arg_attrs"));
        for (param, attrs) in params.chain(signature.result.iter_mut().zip(listed("res_attrs"))) {
            self.describe_param(param, attrs)?;
        }
        // The producer has applied the C ABI already.
        signature.raw =
            signature.params.iter().chain(&signature.result).any(|it| !it.ty.is_scalar());
        Ok(signature)
    }

    fn describe_param(&mut self, param: &mut Param, attrs: Attr<'a>) -> Result<()> {
        for (key, value) in attrs.fields() {
            match key {
                "llvm.byval" => param.byval = Some(self.types.parse(self.module, value.text())?),
                "llvm.sret" => param.sret = Some(self.types.parse(self.module, value.text())?),
                "llvm.align" => param.align = Some(value.int()?),
                "llvm.alignstack" => param.align_stack = Some(value.int()?),
                "llvm.noalias" => param.flags |= ParamFlags::NOALIAS,
                "llvm.nocapture" => param.flags |= ParamFlags::NOCAPTURE,
                "llvm.zeroext" => param.flags |= ParamFlags::ZEROEXT,
                "llvm.signext" => param.flags |= ParamFlags::SIGNEXT,
                "llvm.readonly" => param.flags |= ParamFlags::READONLY,
                "llvm.writeonly" => param.flags |= ParamFlags::WRITEONLY,
                "llvm.nonnull" => param.flags |= ParamFlags::NONNULL,
                "llvm.noundef" => param.flags |= ParamFlags::NOUNDEF,
                "llvm.nest" => param.flags |= ParamFlags::NEST,
                _ if is_ignored_attribute(key) || (self.owns_attribute)(key) => {}
                _ => return Err(Attr::new(key).unsupported("parameter attribute")),
            }
        }
        Ok(())
    }
}

/// The flags of a function or a call.
pub fn function_flags(op: &Operation<'_>) -> FunctionFlags {
    FUNCTION_FLAGS.iter().filter(|(key, _)| op.flag(key)).map(|&(_, flag)| flag).collect()
}

/// The text that LLVM wants for a string, a boolean, a keyword or a list of features.
fn setting(attr: Attr<'_>) -> Result<String> {
    if attr.text().starts_with('"') {
        Ok(attr.string()?.into_owned())
    } else if attr.text().starts_with("#llvm.target_features") {
        Ok(attr.inner().items().map(Attr::string).collect::<Result<Vec<_>>>()?.join(","))
    } else {
        Ok(attr.word().trim_matches('"').to_owned())
    }
}

pub fn is_declaration(op: &Operation<'_>) -> bool {
    let has_body = op.regions.iter().any(|region| !region.is_absent());
    match op.name {
        "llvm.func" => !has_body,
        "llvm.mlir.global" => !has_body && op.get("value").is_none() && is_external(op),
        _ => false,
    }
}

/// Whether a global without an initialiser is defined in another module.
pub fn is_external(op: &Operation<'_>) -> bool {
    op.get("linkage").is_none_or(|linkage| matches!(linkage.word(), "external" | "extern_weak"))
}

fn linking(op: &Operation<'_>) -> Result<Linking> {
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
        automatic: None,
    })
}
