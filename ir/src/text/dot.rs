//! Draws a module for Graphviz.
//!
//! A box holds a run of instructions. A construct is a cluster around its regions, and cuts its
//! block in two, so that the arrows follow control into it and out again.

use rustc_hash::FxHashMap;

use super::implied;
use super::printer::{Printer, Style};
use crate::{Block, Definition, Module, Op, Recipe, Region, Symbol, Walk, limits};

/// A longer line is cut after this many bytes.
const LINE_LENGTH: usize = 160;

impl Module {
    /// The functions and recipes as a Graphviz graph, with a cluster for each construct.
    pub fn to_dot(&self) -> String {
        let printer = Printer::new(self, Style::Heads);
        let mut graph =
            Graph { printer, lines: Vec::new(), edges: Vec::new(), next_node: 0, depth: 0 };
        for &symbol in self.symbols() {
            graph.item(symbol);
        }
        let aliases = std::mem::take(&mut graph.printer.preamble).finish();
        if !aliases.is_empty() {
            graph.node(&aliases);
        }
        let body: String =
            graph.lines.iter().chain(&graph.edges).map(|line| format!("  {line}\n")).collect();
        format!("digraph module {{\n{DEFAULTS}{body}}}\n")
    }
}

const DEFAULTS: &str = r##"  graph [fontname=monospace, labeljust=l, style="rounded,filled", fillcolor="#2060c018"]
  node [fontname=monospace, shape=box, style=filled, fillcolor=white]
  edge [fontname=monospace, color="#00000070"]
"##;

/// The number of a box.
type Node = usize;

struct Graph<'m> {
    printer: Printer<'m>,
    lines: Vec<String>,
    /// They come last, as an edge would pull both its ends into the cluster where it stands.
    edges: Vec<String>,
    next_node: Node,
    depth: usize,
}

impl Graph<'_> {
    fn item(&mut self, symbol: Symbol) {
        match self.printer.module[symbol].definition {
            Definition::Function(ref function) if let Some(body) = function.body => {
                self.printer.item(symbol);
                self.cluster(|graph| graph.region(body, Vec::new()));
            }
            Definition::Recipe(Recipe { storage, init, copy, combine, destroy }) => {
                self.printer.forget_names();
                self.printer.token("recipe").print(&symbol).token(":").print(&storage);
                let steps =
                    [("init", init), ("copy", copy), ("combine", combine), ("destroy", destroy)];
                self.cluster(|graph| {
                    for (name, step) in steps {
                        let Some(step) = step else { continue };
                        graph.printer.token(name).print(&step);
                        graph.cluster(|graph| graph.region(step, Vec::new()));
                    }
                });
            }
            _ => {}
        }
    }

    /// Draws `region`, which control enters from `entrances`, and gives the boxes that leave it.
    fn region(&mut self, region: Region, mut entrances: Vec<Node>) -> Vec<Node> {
        let module = self.printer.module;
        if self.depth > limits::REGION_DEPTH + 2 {
            return entrances;
        }
        let (mut firsts, mut lasts) = (FxHashMap::default(), Vec::new());
        for (index, &block) in module[region].blocks.iter().enumerate() {
            if index > 0 {
                self.printer.label(block).params(block).token(":");
            }
            let (first, last) = self.block(block, std::mem::take(&mut entrances));
            firsts.insert(block, first);
            lasts.extend(module.terminator(block).map(|terminator| (last, terminator)));
        }
        for &(last, terminator) in &lasts {
            let names: &[_] =
                if matches!(terminator, Op::Branch { .. }) { &["true", "false"] } else { &[] };
            for (index, edge) in terminator.edges().enumerate() {
                if let Some(&first) = firsts.get(&edge.block) {
                    self.edge(last, first, names.get(index).unwrap_or(&""));
                }
            }
        }
        lasts.into_iter().filter(|(_, op)| op.is_region_exit()).map(|(last, _)| last).collect()
    }

    /// Draws `block`, and gives its first box and its last.
    fn block(&mut self, block: Block, mut entrances: Vec<Node>) -> (Node, Node) {
        let module = self.printer.module;
        let first = self.next_node;
        for &inst in &module[block].insts {
            let op = &module[inst].op;
            if op.regions().is_empty() {
                self.printer.inst(inst);
                continue;
            }
            if !self.printer.out.is_empty() {
                entrances = vec![self.run(&entrances)];
            }
            self.printer.inst(inst);
            let outer = std::mem::replace(&mut self.printer.exit_type, implied::exit_type(op));
            entrances = self.cluster(|graph| {
                op.regions().into_iter().fold(entrances, |from, region| graph.region(region, from))
            });
            self.printer.exit_type = outer;
        }
        (first, self.run(&entrances))
    }

    /// Makes a box of what has been printed.
    fn run(&mut self, entrances: &[Node]) -> Node {
        let text = self.take_printed();
        let node = self.node(&text);
        for &from in entrances {
            self.edge(from, node, "");
        }
        node
    }

    /// Puts what `draw` draws in a frame, under what has been printed.
    fn cluster<T>(&mut self, draw: impl FnOnce(&mut Self) -> T) -> T {
        let title = label(&self.take_printed());
        self.lines.push(format!("subgraph cluster{} {{ label={title}", self.lines.len()));
        self.depth += 1;
        let drawn = draw(self);
        self.depth -= 1;
        self.lines.push("}".to_owned());
        drawn
    }

    fn node(&mut self, text: &str) -> Node {
        let node = self.next_node;
        self.next_node += 1;
        self.lines.push(format!("n{node} [label={}]", label(text)));
        node
    }

    fn edge(&mut self, from: Node, to: Node, name: &str) {
        let attributes = if name.is_empty() { String::new() } else { format!(" [label={name}]") };
        self.edges.push(format!("n{from} -> n{to}{attributes}"));
    }

    fn take_printed(&mut self) -> String {
        std::mem::take(&mut self.printer.out).finish()
    }
}

/// `text` as flush-left lines. Each is a string of its own, as Graphviz limits their length.
fn label(text: &str) -> String {
    let quoted = |line: &str| {
        let (shown, cut) = line.split_at(line.floor_char_boundary(LINE_LENGTH));
        let escaped = shown.replace('\\', r"\\").replace('"', r#"\""#).replace('&', "&amp;");
        format!("\"{escaped}{}\\l\"", if cut.is_empty() { "" } else { "..." })
    };
    text.trim_end().split('\n').map(quoted).collect::<Vec<_>>().join(" + ")
}
