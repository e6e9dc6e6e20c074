//! What is told to debuggers: the items `debug` and `describe`, and the line `describe` in a block.
//!
//! Like locations, they are printed only in the located style.

use super::layout::Role;
use super::lex::Kind;
use super::printer::Style;
use super::syntax::Guarded;
use super::{Parsed, Parser, Printer, Syntax};
use crate::{
    Block, Counterpart, Holds, Language, Loc, Op, Part, SourceType, SourceTypeData, SourceVariable,
    Symbol, Value, Walk,
};

impl Syntax for SourceType {
    fn print(&self, p: &mut Printer<'_>) {
        p.token(&format!("!d{}", self.as_u32()));
    }

    fn starts(p: &mut Parser<'_>) -> bool {
        p.at_kind(Kind::Alias)
    }

    /// It may be used above its definition.
    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        let token = p.expect_kind(Kind::Alias)?;
        let name = p.name(token)?;
        let blank = || (p.module.source_type(SourceTypeData::Pointer { to: None }), Some(token));
        Ok(p.source_types.entry(name).or_insert_with(blank).0)
    }
}

/// A location that is left out is that of the token before it.
impl Syntax for Loc {
    fn print(&self, p: &mut Printer<'_>) {
        p.loc(*self);
    }

    fn starts(p: &mut Parser<'_>) -> bool {
        p.at("loc")
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        p.trailing_loc(p.loc(p.tokens[p.position - 1]))
    }
}

impl Printer<'_> {
    /// Prints the items that follow all others.
    pub(super) fn debug_items(&mut self) {
        let (module, source) = (self.module, self.module.source());
        if self.style != Style::Located || source.types.is_empty() && source.functions.is_empty() {
            return;
        }
        self.out.blank_line();
        self.mark(Role::Line).token("debug").token("language").print(&source.language);
        for name in &source.uses {
            self.mark(Role::Line).token("debug").token("uses").print(name);
        }
        for (ty, data) in &source.types {
            self.mark(Role::Line).token("debug").print(&ty).token("=").print(data);
        }
        let mut symbols = cranelift_entity::SecondaryMap::<_, Option<Symbol>>::new();
        for &symbol in module.symbols() {
            if let Some(&Counterpart::Function(id)) = module.counterpart(symbol) {
                symbols[id].get_or_insert(symbol);
                self.mark(Role::Line).token("describe").token("function");
                self.print(&symbol).print(&source.functions[id].data);
            }
        }
        for &symbol in module.symbols() {
            let Some(Counterpart::Global(variables)) = module.counterpart(symbol) else { continue };
            for &(id, offset) in variables {
                self.mark(Role::Line).token("describe").print(&symbol);
                Some(offset).filter(|&offset| offset != 0).print_after("+", self);
                source.variables[id].owner.and_then(|owner| symbols[owner]).print_after("in", self);
                self.print(&source.variables[id].data);
            }
        }
    }

    /// Prints the variables of the parameters of `block`, and first those of the values that are
    /// waiting for a region of their construct.
    pub(super) fn describe_params(&mut self, block: Block) {
        if self.style == Style::Located && self.module.has_variables() {
            let defs = std::mem::take(&mut self.undescribed);
            defs.iter().chain(&self.module[block].params).for_each(|&value| self.describe(value));
        }
    }

    /// Has the values that `op` defines described at the start of its first region.
    pub(super) fn note_defs(&mut self, op: &Op) {
        if self.style == Style::Located && !op.regions().is_empty() {
            op.walk(&mut |part| {
                if let Part::Def(value) = part {
                    self.undescribed.push(value);
                }
            });
        }
    }

    pub(super) fn describe(&mut self, value: Value) {
        if self.style != Style::Located {
            return;
        }
        let module = self.module;
        for description in module.descriptions(value) {
            self.mark(Role::Line).token("describe");
            (description.holds == Holds::Value).print_after("value", self);
            self.local(value).print(&module.source().variables[description.variable].data);
        }
    }
}

impl Parser<'_> {
    /// Parses what follows `debug`.
    pub(super) fn debug_item(&mut self) -> Parsed<()> {
        if self.eat("language") {
            let language: Language = self.parse()?;
            self.module.set_language(language);
        } else if self.eat("uses") {
            let name: String = self.parse()?;
            self.module.use_module(&name);
        } else {
            let token = self.peek();
            let ty: SourceType = self.parse()?;
            if self.source_types[&self.name(token)?].1.is_none() {
                return Err(self.redefined(token).into());
            }
            self.source_types.insert(self.name(token)?, (ty, None));
            self.expect("=")?;
            let data = self.parse()?;
            self.module.redefine_source_type(ty, data);
        }
        Ok(())
    }

    /// Parses what follows `describe` at the top level.
    pub(super) fn describe_symbol(&mut self) -> Parsed<()> {
        if self.eat("function") {
            let (symbol, function) = (self.parse()?, self.parse()?);
            self.module.describe_function(symbol, function);
        } else {
            let symbol = self.parse()?;
            let offset: Option<i64> = Guarded::parse_after("+", self)?;
            let (within, variable) = (Guarded::parse_after("in", self)?, self.parse()?);
            self.module.describe_global(symbol, offset.unwrap_or(0), variable, within);
        }
        Ok(())
    }

    /// Parses a line that starts with `describe`.
    pub(super) fn describe_value(&mut self) -> Parsed<()> {
        self.mark(Role::Line);
        self.bump();
        let holds = if self.eat("value") { Holds::Value } else { Holds::Address };
        if !self.at_kind(Kind::Local) {
            return Err(self.unexpected());
        }
        let (value, variable): (Value, SourceVariable) = (self.use_name()?, self.parse()?);
        self.described.push((value, holds, variable));
        Ok(())
    }

    /// Describes the values, now that every name is known.
    pub(super) fn finish_debug_info(&mut self) -> Parsed<()> {
        if let Some(token) = self.source_types.values().find_map(|&(_, undefined)| undefined) {
            return Err(self.undefined(token).hint("define it with `debug`").into());
        }
        for (value, holds, variable) in std::mem::take(&mut self.described) {
            let value = self.unresolved.value(value).expect("every name is defined");
            self.module.describe(value, holds, variable);
        }
        Ok(())
    }
}
