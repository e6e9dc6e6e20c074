//! What must be done on the way out of a region, whether it ends or is cancelled.
//!
//! All the ways to one exit share the code of each clean-up.
//!
//! ```text
//! defer(A); defer(B)
//! if %x: leave          =>    if %x: jump ^b        ^b: B; jump ^a
//! if %y: leave                if %y: jump ^b        ^a: A; jump ^exit
//!                             B; A
//! ```

use std::rc::Rc;

use omplower_ir::{Block, Build, CancelKind, Value};

use super::Lowerer;

/// The clean-ups and the exits that are open at the cursor, outermost first.
#[derive(Default)]
pub struct Cleanups {
    pending: Vec<Cleanup>,
    exits: Vec<Exit>,
}

struct Cleanup {
    append: Rc<dyn Fn(&mut Lowerer)>,
    /// For the block of each exit, the block that runs this clean-up on the way there.
    blocks: Vec<(Block, Block)>,
}

/// Where cancelling a construct leads.
#[derive(Clone, Copy)]
pub struct Exit {
    pub kind: CancelKind,
    block: Block,
    /// How many clean-ups are still pending there.
    depth: usize,
    /// For a loop, the shared word that tells of its cancellation.
    pub progress: Option<Value>,
}

impl Lowerer<'_> {
    /// Has `cleanup` appended on each way out of the innermost [`Self::with_cleanups`].
    pub fn defer(&mut self, cleanup: impl Fn(&mut Lowerer) + 'static) {
        self.frame.cleanups.pending.push(Cleanup { append: Rc::new(cleanup), blocks: Vec::new() });
    }

    /// Runs `body`, then the clean-ups that it has deferred, the latest first.
    pub fn with_cleanups<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.frame.cleanups.pending.len();
        let result = body(self);
        for cleanup in self.frame.cleanups.pending.split_off(depth).into_iter().rev() {
            (cleanup.append)(self);
        }
        result
    }

    /// Runs `body`, in which cancelling `kind` leads to just after it. A loop has a `progress`.
    pub fn cancellable(
        &mut self,
        kind: CancelKind,
        progress: Option<Value>,
        body: impl FnOnce(&mut Self, Exit),
    ) {
        let (block, depth) = (self.block("exit", &[]), self.frame.cleanups.pending.len());
        let exit = Exit { kind, block, depth, progress };
        self.frame.cleanups.exits.push(exit);
        body(self, exit);
        self.frame.cleanups.exits.pop();
        self.fall_into(block);
        self.switch_to(block);
    }

    /// Where cancelling the innermost construct of that `kind` leads.
    pub fn exit_of(&self, kind: CancelKind) -> Option<Exit> {
        self.frame.cleanups.exits.iter().rfind(|exit| exit.kind == kind).copied()
    }

    /// Ends the block by going to `exit`, through the clean-ups on the way.
    pub fn leave(&mut self, exit: Exit) {
        for position in (exit.depth..self.frame.cleanups.pending.len()).rev() {
            let Cleanup { append, blocks } = &self.frame.cleanups.pending[position];
            if let Some(&(_, known)) = blocks.iter().find(|(to, _)| *to == exit.block) {
                return self.jump(known, &[]);
            }
            let append = append.clone();
            let block = self.block("clean_up", &[]);
            self.frame.cleanups.pending[position].blocks.push((exit.block, block));
            self.jump(block, &[]);
            self.switch_to(block);
            append(self);
        }
        self.jump(exit.block, &[]);
    }
}
