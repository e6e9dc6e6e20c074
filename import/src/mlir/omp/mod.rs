//! The `omp` dialect.

mod atomics;
mod canonical;
mod clauses;
mod groups;
mod lastprivate;
mod library;
mod loops;
mod operators;
mod recipes;
mod scan;
mod sharing;
mod target;

use std::borrow::Cow;

use omplower_ir::{Block, Build, Clause, Constant, Directive, Inst, Op, ScanKind, Shape, Value};
use rustc_hash::FxHashMap;

use self::clauses::Header;
use self::sharing::Inside;
use crate::error::Result;
use crate::mlir::importer::{Importer, unknown};
use crate::syntax::{Name, Operation};

/// What operations of the dialect leave for later ones.
#[derive(Default)]
pub struct State<'a> {
    privatizers: FxHashMap<Cow<'a, str>, recipes::Privatizer>,
    reducers: FxHashMap<Cow<'a, str>, recipes::Reducer>,
    copiers: FxHashMap<Cow<'a, str>, omplower_ir::Storage>,
    maps: FxHashMap<Name, target::MapInfo>,
    /// The canonical loop that each handle names.
    handles: FxHashMap<Name, Inst>,
    /// The arguments of wrappers that have no value until the body inside them starts.
    pending: FxHashMap<Name, Inside>,
    /// The block that follows the `omp.scan` of the current loop.
    scan: Option<(ScanKind, Block)>,
}

impl<'a> Importer<'a> {
    /// Converts a top-level operation, whose name without the dialect is `name`.
    pub fn omp_definition(&mut self, name: &str, op: &'a Operation<'a>) -> Result<()> {
        match name {
            "private" => self.privatizer(op),
            "declare_reduction" => self.reducer(op),
            "critical.declare" => self.hint(op).map(drop),
            _ => Err(unknown(op)),
        }
    }

    /// Converts an operation in a block, whose name without the dialect is `name`.
    pub fn omp_operation(&mut self, name: &str, op: &'a Operation<'a>) -> Result<Option<Value>> {
        match name {
            "threadprivate" => return self.threadprivate(op).map(Some),
            "map.info" => return self.map_info(op).map(Some),
            "terminator" => return Ok(self.emit(Op::Terminator)),
            "yield" => return Ok(self.emit(Op::Yield { value: self.optional(op, op.operands)? })),
            "atomic.read" | "atomic.write" | "atomic.update" => self.atomic(op),
            "atomic.capture" => self.atomic_capture(op),
            "scan" => self.scan(op),
            "new_cli" => Ok(()),
            "canonical_loop" => self.canonical_loop(op),
            "tile" => self.tile(op),
            "unroll_heuristic" => self.unroll(op),
            _ => self.directive(op),
        }?;
        Ok(None)
    }

    fn directive(&mut self, op: &'a Operation<'a>) -> Result<()> {
        let header = self.header(op)?;
        let body = match header.directive.shape() {
            Shape::Level => return self.loop_stack(op, header),
            Shape::Block if header.directive == Directive::Sections => {
                Some(self.sections(op, &header.arguments)?)
            }
            Shape::Block => Some(self.body(op, &header.arguments)?),
            Shape::Standalone | Shape::Atomic => op.exact_regions::<0>().map(|_| None)?,
        };
        let Header { directive, clauses, .. } = header;
        self.construct(directive, clauses, body);
        Ok(())
    }

    fn body(&mut self, op: &'a Operation<'a>, arguments: &[Inside]) -> Result<omplower_ir::Region> {
        let [source] = op.exact_regions()?;
        self.convert_region(op, source, |this| arguments.iter().map(|it| this.enter(it)).collect())
    }

    /// The body of `omp.sections`, each of whose sections repeats its arguments.
    fn sections(
        &mut self,
        op: &'a Operation<'a>,
        arguments: &[Inside],
    ) -> Result<omplower_ir::Region> {
        let [source] = op.exact_regions()?;
        let members = source.straight_line().ok_or_else(|| op.malformed("has one block"))?;
        self.bind_wrapper(op, source, arguments)?;
        let region = self.module.new_region(&[]);
        self.inside(region, |this| {
            members.iter().try_for_each(|member| {
                this.consume(member, |this| match member.name {
                    "omp.section" => {
                        let body = this.body(member, arguments)?;
                        this.construct(Directive::Section, None::<Clause>, Some(body));
                        Ok(())
                    }
                    "omp.terminator" => this.omp_operation("terminator", member).map(drop),
                    _ => Err(member.malformed("cannot stand between sections")),
                })
            })
        })?;
        self.unbind_wrapper(source);
        Ok(region)
    }

    fn threadprivate(&mut self, op: &Operation<'a>) -> Result<Value> {
        let [address] = self.operands(op)?;
        let Some(&Constant::Address { symbol, offset: offset @ 0.. }) =
            self.module.as_constant(address)
        else {
            return Err(op.unsupported("is not given the address of a global"));
        };
        let copy = self.value(Op::Threadprivate { global: symbol });
        Ok(self.offset(copy, offset.cast_unsigned()))
    }
}
