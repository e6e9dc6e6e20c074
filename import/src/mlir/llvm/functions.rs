//! Functions, their signatures and their attributes.

use omplower_ir::{
    Build, Definition, Function, FunctionFlags, Param, ParamFlags, Setting, Signature,
};

use super::facts::memory_effects;
use super::globals::linking;
use crate::error::Result;
use crate::mlir::ignored::is_ignored_attribute;
use crate::mlir::importer::Importer;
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

impl<'a> Importer<'a> {
    pub(super) fn function(&mut self, op: &'a Operation<'a>) -> Result<()> {
        let (symbol, mut function) = (self.own_symbol(op)?, self.function_header(op)?);
        let [source] = op.exact_regions()?;
        if !source.is_absent() {
            let types: Vec<_> = function.signature.params.iter().map(|param| param.ty).collect();
            let body = self.module.new_region(&types);
            let params = self.module.params(body).to_vec();
            for (&param, attrs) in
                params.iter().zip(op.get("arg_attrs").into_iter().flat_map(Attr::items))
            {
                if let Some(name) = attrs.field("fir.bindc_name") {
                    self.module.set_name(param, name.string()?);
                }
                self.acc.optionals.extend(attrs.field("fir.optional").map(|_| param));
            }
            self.inside(body, |this| this.fill(op, source, &params))?;
            self.check_no_scan(op)?;
            self.finish_acc(op, body)?;
            self.sink_temporaries(body);
            function.body = Some(body);
        }
        self.module.define(symbol, self.cursor.loc, Definition::Function(function));
        Ok(())
    }

    /// The function without its body.
    pub fn function_header(&mut self, op: &Operation<'a>) -> Result<Function> {
        let signature = self.function_type(op.require("function_type")?)?;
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
            body: None,
        })
    }

    /// Adds to `signature` what the function or call `op` says of its parameters and result.
    pub(super) fn with_attributes(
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
        // flang has applied the C ABI already.
        signature.raw =
            signature.params.iter().chain(&signature.result).any(|it| !it.ty.is_scalar());
        Ok(signature)
    }

    fn describe_param(&mut self, param: &mut Param, attrs: Attr<'a>) -> Result<()> {
        for (key, value) in attrs.fields() {
            match key {
                "llvm.byval" => param.byval = Some(self.parse_type(value.text())?),
                "llvm.sret" => param.sret = Some(self.parse_type(value.text())?),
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
                _ if is_ignored_attribute(key) => {}
                _ => return Err(Attr::new(key).unsupported("parameter attribute")),
            }
        }
        let has = |wanted| attrs.fields().any(|(key, _)| key == wanted);
        if param.ty == omplower_ir::Type::PTR && has("fir.bindc_name") && !has("fir.optional") {
            param.dereferenceable = crate::flang::dummies::PRESENT;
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
