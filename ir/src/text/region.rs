//! Regions, their blocks and instructions, and the two forms that no template can give.

use super::layout::Role;
use super::lex::Kind;
use super::printer::Style;
use super::{Parsed, Parser, Printer, Syntax, implied, operand};
use crate::{
    Block, Code, Def, Edge, Inst, InstData, Level, Loc, Loop, Module, Op, Region, RegionData,
    Value, limits,
};

impl Syntax for Region {
    fn print(&self, p: &mut Printer<'_>) {
        if let Some(&entry) = p.module[*self].blocks.first() {
            p.params(entry);
        }
        p.body(*self);
    }

    fn starts(p: &mut Parser<'_>) -> bool {
        p.peek().text == "(" || p.at("{")
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        p.in_scope(|p| {
            let params = if p.peek().text == "(" { p.params()? } else { Vec::new() };
            p.body(params)
        })
    }
}

impl Syntax for Edge {
    fn print(&self, p: &mut Printer<'_>) {
        let Self { block, args } = self;
        p.label(*block).parenthesised(&args.to_vec());
    }

    fn starts(p: &mut Parser<'_>) -> bool {
        p.at_kind(Kind::Label)
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        Ok(Self { block: p.label()?, args: p.parenthesised::<Vec<_>>()?.into() })
    }
}

impl Syntax for Loop {
    fn print(&self, p: &mut Printer<'_>) {
        let Self { dimensions, levels, body, scan } = self;
        for (index, level) in levels.iter().enumerate() {
            if index == 0 {
                p.print(&level.directive).print(dimensions).print(&level.clauses);
            } else {
                p.mark(Role::Wrap).print(level);
            }
        }
        p.print(body).print(scan);
    }

    fn starts(p: &mut Parser<'_>) -> bool {
        Level::starts(p)
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        let (directive, dimensions) = (p.parse()?, p.parse()?);
        let mut levels = vec![Level { directive, clauses: p.parse()? }];
        while Level::starts(p) {
            p.mark(Role::Wrap);
            levels.push(p.parse()?);
        }
        Ok(Self { dimensions, levels, body: p.parse()?, scan: p.parse()? })
    }
}

impl Module {
    /// `inst` on one short line and without its regions, for a message.
    pub(crate) fn display_inst(&self, inst: Inst) -> String {
        const LONGEST: usize = 120;
        let mut printer = Printer::new(self, Style::Message);
        printer.inst(inst);
        let text = printer.out.finish().split_whitespace().collect::<Vec<_>>().join(" ");
        match text.split_at(text.floor_char_boundary(LONGEST)) {
            (whole, "") => whole.to_owned(),
            (start, _) => format!("{start}..."),
        }
    }
}

impl Printer<'_> {
    /// Prints a region without the parameters of its entry.
    pub(super) fn body(&mut self, region: Region) {
        let module = self.module;
        let blocks = match self.style {
            Style::Heads | Style::Message => return,
            // The verifier refuses both.
            _ if self.depth > limits::REGION_DEPTH || module[region].blocks.is_empty() => &vec![],
            Style::Canonical => &module.reverse_postorder(region),
            Style::Plain | Style::Located => &module[region].blocks,
        };
        self.template_token("{");
        self.depth += 1;
        for (index, &block) in blocks.iter().enumerate() {
            if index > 0 {
                self.mark(Role::Label).label(block).params(block).token(":");
            } else if self.style != Style::Canonical && module[block].name.is_some() {
                self.mark(Role::Label).label(block).token(":");
            }
            self.describe_params(block);
            for &inst in &module[block].insts {
                self.inst(inst);
            }
        }
        self.depth -= 1;
        self.template_token("}");
    }

    pub(super) fn inst(&mut self, inst: Inst) {
        let module = self.module;
        let InstData { op, result, loc } = &module[inst];
        self.mark(Role::Line);
        if let Some(result) = *result {
            self.local(result);
            self.token("=");
        }
        let known = |value| {
            let value = module.resolve(value);
            operand::literal(module, value).is_none().then(|| module.ty(value))
        };
        let places = implied::places(module, op, self.exit_type, known).into_iter();
        let outer_places = std::mem::replace(&mut self.places, places);
        let outer_exit_type = std::mem::replace(&mut self.exit_type, implied::exit_type(op));
        self.note_defs(op);
        self.print(op).loc(*loc);
        result.iter().for_each(|&result| self.describe(result));
        (self.places, self.exit_type) = (outer_places, outer_exit_type);
    }

    pub(super) fn label(&mut self, block: Block) -> &mut Self {
        let name = self.module[block].name.as_deref().filter(|_| self.style != Style::Canonical);
        let token = self.labels.token('^', block, name);
        self.token(&token)
    }

    pub(super) fn params(&mut self, block: Block) -> &mut Self {
        let module = self.module;
        if !module[block].params.is_empty() {
            self.token("(").list(&module[block].params, |p, &param| {
                p.local(param);
                p.token(":").print(&module.ty(param));
            });
            self.token(")");
        }
        self
    }

    pub(super) fn loc(&mut self, Loc { file, line, column }: Loc) {
        if self.style == Style::Located {
            let path = self.module.file_path(file).to_owned();
            self.token("loc").token("(").print(&path);
            self.token(":").print(&line).token(":").print(&column).token(")");
        }
    }
}

impl Parser<'_> {
    /// Parses the braces of a region whose entry has these parameters.
    pub(super) fn body(&mut self, params: Vec<Value>) -> Parsed<Region> {
        let (region, mut block) = self.open_region(params)?;
        loop {
            if self.at_a("an instruction", |p| p.at_kind(Kind::Local) || Op::starts(p)) {
                self.inst(region, block)?;
            } else if self.peek().text == "describe" {
                self.describe_value()?;
            } else if self.peek().kind == Kind::Label {
                block = self.block_header(region)?;
            } else {
                self.template_token("}")?;
                return self.close_labels().map(|()| region);
            }
        }
    }

    /// Parses a `{` and the label of the entry block, which need not have one.
    fn open_region(&mut self, params: Vec<Value>) -> Parsed<(Region, Block)> {
        if self.region_depth() > limits::REGION_DEPTH {
            let message = format!("regions nest more than {} deep", limits::REGION_DEPTH);
            return Err(self.error(Code::Limit, self.peek(), message).into());
        }
        self.template_token("{")?;
        self.open_labels();
        let region = self.module.regions.push(RegionData::default());
        let entry = match self.peek().kind {
            Kind::Label => self.block_header(region)?,
            _ => self.module.new_block(&[]),
        };
        self.module.place_block(region, entry);
        self.module[entry].params.splice(..0, params);
        Ok((region, entry))
    }

    fn block_header(&mut self, region: Region) -> Parsed<Block> {
        self.mark(Role::Label);
        let block = self.define_label(region)?;
        self.module[block].params = self.params()?;
        self.expect(":")?;
        Ok(block)
    }

    fn params(&mut self) -> Parsed<Vec<Value>> {
        Ok(self.parenthesised::<Vec<Def>>()?.into_iter().map(|def| def.0).collect())
    }

    fn inst(&mut self, region: Region, block: Block) -> Parsed<()> {
        self.mark(Role::Line);
        let position = self.position;
        if self.peek().kind == Kind::Local {
            self.bump();
            self.expect("=")?;
            if !self.at_a("an instruction", Op::starts) {
                return Err(self.unexpected());
            }
        }
        let op = self.in_scope(Op::parse)?;
        self.finish_inst(op, region, block, position)
    }

    fn finish_inst(&mut self, op: Op, region: Region, block: Block, position: usize) -> Parsed<()> {
        let first = self.tokens[position];
        for inner in crate::Walk::regions(&op) {
            self.unresolved.exit_types[inner] = implied::exit_type(&op);
        }
        let loc = self.trailing_loc(self.loc(first))?;
        let inst = self.module.insts.push(InstData { op, result: None, loc });
        self.unresolved.insts.push((region, position));
        self.module[block].insts.push(inst);
        if first.kind == Kind::Local {
            let result = self.new_result(inst);
            self.define_name(first, result)?;
        }
        Ok(())
    }

    /// Parses `loc("file":line:column)`, or else gives `own`.
    pub(super) fn trailing_loc(&mut self, own: Loc) -> Parsed<Loc> {
        if self.peek().text != "loc" {
            return Ok(own);
        }
        self.bump();
        self.expect("(")?;
        let path: String = self.parse()?;
        let mut number = || self.expect(":").and_then(|()| self.parse());
        let (line, column) = (number()?, number()?);
        self.expect(")")?;
        Ok(Loc { file: self.module.file(&path), line, column })
    }
}
