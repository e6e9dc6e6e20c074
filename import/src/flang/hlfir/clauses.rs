//! Where the operations of directives keep their clauses.

use super::build::Builder;
use super::tree::{Block, Def, Op, Tree, Value};
use crate::mlir::omp::{Group, argument_order, operand_order};

pub const COMPUTE: &[&str] = &["acc.parallel", "acc.serial", "acc.kernels"];
pub const ACC_COPIES: &[&str] = &["acc.private", "acc.firstprivate", "acc.reduction"];

/// The `bounds` among the groups of an operation that names a variable for OpenACC.
pub const BOUNDS: usize = 2;

/// What an argument of a region of an OpenMP construct stands for.
#[derive(Clone, Copy)]
pub struct Item {
    pub construct: Op,
    pub group: Group,
    /// Within its group.
    pub position: usize,
    pub operand: Value,
    pub argument: Value,
}

impl Tree<'_> {
    /// The operands of one clause of an OpenMP construct.
    pub fn clause(&self, op: Op, group: Group) -> Vec<Value> {
        self.position_of(op, group).map_or_else(Vec::new, |position| self.group(op, position))
    }

    pub fn edit_clause(&mut self, op: Op, group: Group, edit: impl FnOnce(&mut Vec<Value>)) {
        let position = self.position_of(op, group).expect("the construct has that clause");
        self.edit_group(op, position, edit);
    }

    /// Leaves an OpenMP construct with no operands.
    pub fn clear_clauses(&mut self, op: Op) {
        if let Some(order) = operand_order(self[op].name) {
            self.set_groups(op, &vec![Vec::new(); order.len()]);
        }
    }

    fn position_of(&self, op: Op, group: Group) -> Option<usize> {
        operand_order(self[op].name)?.iter().position(|&it| it == group)
    }

    /// One for each argument of the region of `construct`, if it is OpenMP's.
    pub fn items(&self, construct: Op) -> Vec<Item> {
        let Some(&entry) = self[construct].regions.first().and_then(|it| it.first()) else {
            return Vec::new();
        };
        let operands = argument_order(self[construct].name).flat_map(|group| {
            let operands = self.clause(construct, group).into_iter().enumerate();
            operands.map(move |(position, operand)| (group, position, operand))
        });
        let item = |((group, position, operand), &argument)| Item {
            construct,
            group,
            position,
            operand,
            argument,
        };
        operands.zip(&self[entry].arguments).map(item).collect()
    }

    /// The item of which `argument` is the argument. If that copies a copy of a wrapper around,
    /// this is the item of the outermost.
    pub fn item_behind(&self, argument: Value) -> Option<Item> {
        let Def::Argument(block) = self.def(argument) else { return None };
        let mut owner = self[block].owner;
        let position = self[block].arguments.iter().position(|&it| it == argument)?;
        if self[owner].name == "omp.section" {
            owner = self.ancestors(owner).next()?;
        }
        let item = *self.items(owner).get(position)?;
        Some(self.item_behind(item.operand).unwrap_or(item))
    }

    /// The construct before which code goes that `op` needs: no code stands inside a wrapper.
    pub fn outermost_wrapper(&self, op: Op) -> Op {
        self.ancestors(op).take_while(|&it| self.is_wrapper(it)).last().unwrap_or(op)
    }

    /// Whether `op` holds nothing but a loop, or another wrapper.
    pub fn is_wrapper(&self, op: Op) -> bool {
        matches!(
            self[op].name,
            "omp.wsloop" | "omp.distribute" | "omp.taskloop" | "omp.simd" | "omp.loop"
        )
    }

    /// The block at which the code of a construct starts.
    pub fn first_block(&self, construct: Op) -> Block {
        let entry = self.entry(construct);
        match self[entry].ops[..] {
            [inner] if !self[inner].regions.is_empty() => self.first_block(inner),
            _ => entry,
        }
    }
}

impl<'a> Builder<'_, 'a> {
    /// An OpenMP construct with no clauses, and no region yet.
    pub fn construct(&mut self, name: &'a str) -> Op {
        let op = self.op(name, &[], &[], &[]);
        self.tree.clear_clauses(op);
        op
    }
}
