//! From the parser's tree to ours, and back to text. flang gives no two values one name.

use std::fmt::Write;

use bumpalo::Bump;
use rustc_hash::FxHashMap;

use super::tree::{Block, Def, Op, OpData, Tree, Value};
use crate::syntax::{self, Attr, File, Name, Operation};

pub fn load<'a>(file: &'a File<'a>, arena: &'a Bump) -> Tree<'a> {
    let mut loader = Loader { file, tree: Tree::new(arena), values: FxHashMap::default() };
    loader.operation(&file.module);
    loader.tree.is_changed = false;
    loader.tree
}

struct Loader<'a> {
    file: &'a File<'a>,
    tree: Tree<'a>,
    /// By name, and by position among the results of that name.
    values: FxHashMap<(String, usize), Value>,
}

impl<'a> Loader<'a> {
    fn operation(&mut self, source: &'a Operation<'a>) -> Op {
        let attribute = |entry: &syntax::Entry<'a>| (entry.key, entry.value.text());
        let data = OpData {
            name: source.name,
            operands: source.operands.iter().map(|&name| self.used(name)).collect(),
            successors: source.successors.to_vec(),
            attributes: source.entries.iter().map(attribute).collect(),
            location: source.location,
            ..OpData::default()
        };
        let op = self.tree.new_op(data, &[]);
        if let Some(name) = source.result {
            let types: Vec<&str> = if source.result_type.starts_with('(') {
                Attr::new(source.result_type).items().map(Attr::text).collect()
            } else {
                vec![source.result_type]
            };
            for (position, ty) in types.into_iter().enumerate() {
                let result = self.defined(name, position, ty, Def::Result(op));
                self.tree[op].results.push(result);
            }
        }
        for region in source.regions {
            let blocks = region.blocks.iter().map(|block| self.block(op, block)).collect();
            self.tree[op].regions.push(blocks);
        }
        op
    }

    fn block(&mut self, owner: Op, source: &'a syntax::Block<'a>) -> Block {
        let label = if source.label.is_empty() { "^bb0" } else { source.label };
        let block = self.tree.new_block(owner, label, &[]);
        for argument in source.arguments {
            let value = self.defined(argument.name, 0, argument.ty, Def::Argument(block));
            self.tree[block].arguments.push(value);
        }
        for op in source.operations {
            let op = self.operation(op);
            self.tree[op].parent = Some(block);
            self.tree[block].ops.push(op);
        }
        block
    }

    /// The value of `%name` or `%name#1`, whose definition may come later.
    fn used(&mut self, name: Name) -> Value {
        let spelling = self.file.names.spelling(name);
        let (name, position) = spelling.split_once('#').unwrap_or((&spelling, "0"));
        self.value(name.to_owned(), position.parse().unwrap_or(0))
    }

    fn defined(&mut self, name: Name, position: usize, ty: &'a str, def: Def) -> Value {
        let value = self.value(self.file.names.spelling(name), position);
        self.tree.redefine(value, ty, def);
        value
    }

    fn value(&mut self, name: String, position: usize) -> Value {
        let undefined = || self.tree.new_value("", Def::Result(Tree::MODULE));
        *self.values.entry((name, position)).or_insert_with(undefined)
    }
}

/// The generic form. An operation whose name has a space in it is that text alone.
pub fn print(tree: &Tree<'_>, file: &File<'_>) -> String {
    let mut text = String::new();
    let mut aliases: Vec<_> = file.aliases.iter().collect();
    // An alias may use those that stand before it in the input.
    aliases.sort_by_key(|(name, _)| name.as_ptr());
    for (name, meaning) in aliases {
        _ = writeln!(text, "{name} = {}", meaning.text());
    }
    print_op(tree, Tree::MODULE, &mut text);
    text
}

fn print_op(tree: &Tree<'_>, op: Op, text: &mut String) {
    let data = &tree[op];
    if data.name.contains(' ') {
        _ = writeln!(text, "{}", data.name);
        return;
    }
    let value = |text: &mut String, value: &Value| _ = write!(text, "%{}", value.0);
    let ty = |text: &mut String, &value: &Value| text.push_str(tree.ty(value));
    enclose(text, "", &data.results, value, " = ");
    _ = write!(text, "\"{}\"(", data.name);
    enclose(text, "", &data.operands, value, "");
    text.push(')');
    enclose(text, "[", &data.successors, |text, label| text.push_str(label), "]");
    let region = |text: &mut String, blocks: &Vec<Block>| {
        text.push_str("{\n");
        for &block in blocks {
            let argument =
                |text: &mut String, &it: &Value| _ = write!(text, "%{}: {}", it.0, tree.ty(it));
            text.push_str(tree[block].label);
            enclose(text, "(", &tree[block].arguments, argument, ")");
            text.push_str(":\n");
            tree[block].ops.iter().for_each(|&inner| print_op(tree, inner, text));
        }
        text.push('}');
    };
    enclose(text, " (", &data.regions, region, ")");
    let attribute = |text: &mut String, &(key, value): &(&str, &str)| {
        _ = write!(text, "\"{key}\"{}{value}", if value.is_empty() { "" } else { " = " });
    };
    enclose(text, " {", &data.attributes, attribute, "}");
    text.push_str(" : (");
    enclose(text, "", &data.operands, ty, "");
    text.push_str(") -> (");
    enclose(text, "", &data.results, ty, "");
    _ = writeln!(text, ") loc({})", data.location.unwrap_or("unknown"));
}

/// Writes `items` with commas between them, or nothing at all if there are none.
fn enclose<T>(
    text: &mut String,
    open: &str,
    items: &[T],
    mut item: impl FnMut(&mut String, &T),
    close: &str,
) {
    for (position, it) in items.iter().enumerate() {
        text.push_str(if position == 0 { open } else { ", " });
        item(text, it);
    }
    if !items.is_empty() {
        text.push_str(close);
    }
}
