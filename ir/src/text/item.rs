//! The top level of a file: its header, functions, globals and recipes.

use super::layout::Role;
use super::lex::Kind;
use super::syntax::Guarded;
use super::{Parsed, Parser, Printer, Syntax};
use crate::{
    Code, Definition, Diagnostic, Function, Global, Param, Setting, Signature, Symbol, SymbolData,
    Target, Value,
};

/// The version of the text form.
const VERSION: u32 = 2;

impl Printer<'_> {
    pub(super) fn file(&mut self) {
        let module = self.module;
        self.in_preamble(|p| {
            p.token("version").print(&VERSION);
            if let Some(target) = &module.target {
                p.mark(Role::Line).token("target").print(&target.triple().to_owned());
                if let Some(cpu) = target.cpu() {
                    p.token("cpu").print(&cpu.to_owned());
                }
            }
        });
        let mut after_body = false;
        for &symbol in module.symbols() {
            let has_body = !module[symbol].definition.regions().is_empty();
            if std::mem::replace(&mut after_body, has_body) || has_body {
                self.out.blank_line();
            }
            self.item(symbol);
        }
        self.debug_items();
    }

    pub(super) fn item(&mut self, symbol: Symbol) {
        let SymbolData { name: _, source_name: _, loc, definition, .. } = &self.module[symbol];
        self.forget_names();
        self.mark(Role::Line);
        match definition {
            Definition::Missing => return,
            Definition::Function(function) => self.function(symbol, function),
            Definition::Global(global) => self.global(symbol, global),
            Definition::Recipe(recipe) => {
                recipe.print(self.token("recipe").print(&symbol).token(":"))
            }
        }
        self.loc(*loc);
    }

    fn function(&mut self, symbol: Symbol, function: &Function) {
        let module = self.module;
        let Function { linking, signature, flags, memory, settings, personality, terminate, body } =
            function;
        let Signature { params, variadic, result, raw, convention } = signature;
        let entry = body.and_then(|body| module[body].blocks.first());
        let mut names = entry.into_iter().flat_map(|&entry| &module[entry].params);
        self.token("func").print(linking).mark(Role::Name).print(&symbol);
        self.token("(").list(params, |p, param| {
            if let Some(&name) = names.next() {
                p.local(name);
                p.token(":");
            }
            p.print(param);
        });
        variadic.print_after("...", self);
        result.print_after("->", self.token(")"));
        raw.print_after("raw", self);
        self.print(convention).print(flags).print(memory);
        personality.print_after("personality", self);
        terminate.print_after("terminate", self);
        if !settings.is_empty() {
            self.mark(Role::Wrap).print(settings);
        }
        if let Some(body) = *body {
            self.exit_type = result.map(|result| result.ty);
            self.body(body);
        }
    }

    fn global(&mut self, symbol: Symbol, global: &Global) {
        let Global { linking, ty, constant, thread_local, align, initialiser } = global;
        self.token(if *constant { "constant" } else { "global" }).print(linking);
        thread_local.print_after("thread_local", self);
        align.print_after("align", self.mark(Role::Name).print(&symbol).token(":").print(ty));
        if let Some(initialiser) = *initialiser {
            self.token("=").constant(initialiser);
        }
    }
}

impl Parser<'_> {
    pub(super) fn file(&mut self) -> Parsed<Option<u32>> {
        let version = self.header()?;
        while self.peek().kind != Kind::End {
            self.mark(Role::Line);
            if !self.at_one_of(&[
                "func", "global", "constant", "recipe", "type", "alias", "debug", "describe",
            ]) {
                return Err(self.unexpected());
            }
            let keyword = self.bump();
            let (symbol, definition) = match keyword.text {
                "type" => {
                    self.type_alias()?;
                    continue;
                }
                "alias" => {
                    self.alias_class()?;
                    continue;
                }
                "debug" => {
                    self.debug_item()?;
                    continue;
                }
                "describe" => {
                    self.describe_symbol()?;
                    continue;
                }
                "func" => self.in_scope(Self::function)?,
                "recipe" => self.recipe()?,
                word => self.global(word == "constant")?,
            };
            self.finish_names()?;
            let loc = self.trailing_loc(self.loc(keyword))?;
            self.module.define(symbol, loc, definition);
        }
        self.infer()?;
        self.finish_debug_info()?;
        Ok(version)
    }

    /// Gives the version that the file states, if it states one.
    fn header(&mut self) -> Parsed<Option<u32>> {
        self.mark(Role::Line);
        let mut version = None;
        if self.eat("version") {
            let token = self.peek();
            if !(1..=VERSION).contains(version.insert(self.parse()?)) {
                let message = format!(
                    "this is version {token} of the text form; omplower reads versions 1 to {VERSION}"
                );
                return Err(self.error(Code::Unsupported, token, message).into());
            }
        }
        self.mark(Role::Line);
        if self.eat("target") {
            let location = self.location(self.peek());
            let target = self.parse::<String>()?.parse();
            let mut target: Target = target.map_err(|error: Diagnostic| error.at(location))?;
            if self.eat("cpu") {
                let location = self.location(self.peek());
                let cpu: String = self.parse()?;
                target = target.with_cpu(&cpu).map_err(|error| error.at(location))?;
            }
            self.module.target = Some(target);
        }
        Ok(version)
    }

    /// Parses the name of the item that is being defined.
    fn new_symbol(&mut self) -> Parsed<Symbol> {
        let token = self.peek();
        self.mark(Role::Name);
        let symbol: Symbol = self.parse()?;
        if matches!(self.module[symbol].definition, Definition::Missing) {
            return Ok(symbol);
        }
        let first = self.module.location(self.module[symbol].loc);
        Err(self.redefined(token).note(first, "first defined here").into())
    }

    fn function(&mut self) -> Parsed<(Symbol, Definition)> {
        let (linking, symbol) = (self.parse()?, self.new_symbol()?);
        self.expect("(")?;
        let starts = |p: &mut Self| p.at_kind(Kind::Local) || Param::starts(p);
        let (values, params) = self.list(starts, Self::named_param)?.into_iter().unzip();
        let variadic = self.eat("...");
        self.expect(")")?;
        let result = Guarded::parse_after("->", self)?;
        let (raw, convention) = (self.eat("raw"), self.parse()?);
        let signature = Signature { params, variadic, result, raw, convention };
        let (flags, memory) = (self.parse()?, self.parse()?);
        let personality = Guarded::parse_after("personality", self)?;
        let terminate = Guarded::parse_after("terminate", self)?;
        if Setting::starts(self) {
            self.mark(Role::Wrap);
        }
        let settings = self.parse()?;
        let body = if self.at("{") { Some(self.body(values)?) } else { None };
        if let Some(body) = body {
            self.unresolved.exit_types[body] = result.map(|result| result.ty);
        }
        let function =
            Function { linking, signature, flags, memory, settings, personality, terminate, body };
        Ok((symbol, Definition::Function(function)))
    }

    fn named_param(&mut self) -> Parsed<(Value, Param)> {
        let name = self.at_kind(Kind::Local).then(|| self.bump());
        if name.is_some() {
            self.expect(":")?;
        }
        let param: Param = self.parse()?;
        let value = self.module.new_param(param.ty);
        if let Some(name) = name {
            self.define_name(name, value)?;
        }
        Ok((value, param))
    }

    fn global(&mut self, constant: bool) -> Parsed<(Symbol, Definition)> {
        let (linking, thread_local) = (self.parse()?, self.eat("thread_local"));
        let symbol = self.new_symbol()?;
        let declared = Guarded::parse_after(":", self)?;
        let align = Guarded::parse_after("align", self)?;
        let (ty, initialiser) = match (declared, self.eat("=")) {
            (Some(ty), true) => (ty, Some(self.constant(ty)?)),
            (Some(ty), false) => (ty, None),
            (None, true) => self.typed_constant().map(|it| (self.module.ty(it), Some(it)))?,
            (None, false) => return Err(self.unexpected()),
        };
        let global = Global { linking, ty, constant, thread_local, align, initialiser };
        Ok((symbol, Definition::Global(global)))
    }

    fn recipe(&mut self) -> Parsed<(Symbol, Definition)> {
        let symbol = self.new_symbol()?;
        self.expect(":")?;
        Ok((symbol, Definition::Recipe(self.parse()?)))
    }
}
