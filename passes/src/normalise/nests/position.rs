//! The row of a nest that a thread is in, which it keeps in memory from one iteration to the next.

use omplower_ir::{
    Axis, Build, Builder, Clause, Dimension, IntPredicate, Span, Type, Value, Variable,
};

use super::shape::Shape;

/// The words that are kept. The index of each outer dimension follows them.
const FIRST: u32 = 0;
const END: u32 = 1;
/// How many more values the innermost of the outer indices takes.
const ROWS_LEFT: u32 = 2;
const INDICES: u32 = 3;

pub(super) struct Position<'s> {
    shape: &'s Shape,
    words: Variable,
}

/// One run of the last dimension.
pub(super) struct Row {
    /// The numbers of its iterations in the whole nest.
    pub span: Span,
    pub axis: Axis,
    /// Each outer index, with its value.
    pub outer_indices: Vec<(Value, Value)>,
}

impl<'s> Position<'s> {
    /// Appends a position that is in no row.
    pub fn new(b: &mut Builder, shape: &'s Shape) -> Self {
        let ty =
            b.module_mut().array_type(Type::I64, u64::from(INDICES) + shape.outer().len() as u64);
        let zero = b.module_mut().zero(ty);
        Self { shape, words: b.variable("position", ty, zero) }
    }

    /// Gives the clause that makes the copy which is used from now on.
    pub fn copy_for_each_task(&mut self, b: &mut Builder) -> Clause {
        let binding = b.binding(self.words);
        self.words = binding.variable();
        Clause::Firstprivate(binding)
    }

    /// Appends the move to the row that holds iteration `number`.
    pub fn move_to(&self, b: &mut Builder, number: Value) -> Row {
        let [test, miss, step, search, found] =
            ["find", "miss", "step", "search", "found"].map(|name| b.block(name, &[]));
        b.jump(test, &[]);
        b.switch_to(test);
        let span = Span { first: self.get(b, FIRST), end: self.get(b, END) };
        let (column, length) = (b.sub(number, span.first), span.length(b));
        let is_within = b.icmp(IntPredicate::Ult, column, length);
        b.branch(is_within, found, miss);

        b.switch_to(miss);
        let rows_left = self.get(b, ROWS_LEFT);
        let (follows, has_next) =
            (b.icmp(IntPredicate::Eq, number, span.end), b.icmp(IntPredicate::Sgt, rows_left, 0));
        let is_in_next = b.and(follows, has_next);
        b.branch(is_in_next, step, search);

        b.switch_to(step);
        let mut indices = self.indices(b);
        let (index, dimension) =
            indices.last_mut().zip(self.shape.outer().last()).expect("there is an outer dimension");
        *index = match dimension.step {
            Some(step) => b.add(*index, step),
            None => b.add(*index, 1),
        };
        let rows_left = b.sub(rows_left, 1);
        self.enter_row(b, number, &indices, rows_left);
        b.jump(test, &[]);

        b.switch_to(search);
        let place = self.shape.search(b, number);
        let first = b.sub(number, place.column);
        self.enter_row(b, first, &place.indices, place.rows_left);
        b.jump(test, &[]);

        b.switch_to(found);
        let indices = self.indices(b);
        let axis = Axis { trips: length, ..self.shape.axis(b, &indices) };
        let outer_indices = self.shape.outer().iter().map(|it| it.index.0).zip(indices).collect();
        Row { span, axis, outer_indices }
    }

    fn enter_row(&self, b: &mut Builder, first: Value, indices: &[Value], rows_left: Value) {
        let length = self.shape.axis(b, indices).trips;
        let end = b.add(first, length);
        let fixed = [(FIRST, first), (END, end), (ROWS_LEFT, rows_left)];
        for (word, value) in fixed.into_iter().chain((INDICES..).zip(indices.iter().copied())) {
            let (field, value) = (b.field(self.words, word), b.resize(value, Type::I64));
            b.set(field, value);
        }
    }

    fn indices(&self, b: &mut Builder) -> Vec<Value> {
        let index = |(word, dimension): (u32, &Dimension)| {
            let wide = self.get(b, word);
            b.resize(wide, b.ty(dimension.index.0))
        };
        (INDICES..).zip(self.shape.outer()).map(index).collect()
    }

    fn get(&self, b: &mut Builder, word: u32) -> Value {
        let field = b.field(self.words, word);
        b.get(field)
    }
}
