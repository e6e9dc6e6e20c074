//! Appends to the output without the cost of `std::fmt`.

use crate::Emitter;

/// Appends each piece in turn.
macro_rules! put {
    ($emitter:expr, $($piece:expr),+) => {{
        $($crate::print::Print::print($piece, $emitter);)+
    }};
}

/// Something with a spelling in LLVM assembly.
pub(crate) trait Print {
    fn print(self, emitter: &mut Emitter<'_>);
}

impl Print for &str {
    #[inline(always)]
    fn print(self, emitter: &mut Emitter<'_>) {
        emitter.out.push_str(self);
    }
}

macro_rules! integers {
    ($($int:ty),*) => {$(
        impl Print for $int {
            #[inline]
            fn print(self, emitter: &mut Emitter<'_>) {
                emitter.out.push_str(itoa::Buffer::new().format(self));
            }
        }
    )*};
}

integers!(u32, u64, usize, i64, i128);

impl<T: Print> Print for Option<T> {
    #[inline]
    fn print(self, emitter: &mut Emitter<'_>) {
        if let Some(piece) = self {
            piece.print(emitter);
        }
    }
}

impl<A: Print, B: Print> Print for (A, B) {
    #[inline]
    fn print(self, emitter: &mut Emitter<'_>) {
        put!(emitter, self.0, self.1);
    }
}

impl Emitter<'_> {
    /// Prints `items` with commas between them.
    pub(crate) fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T),
    ) {
        for (index, item) in items.into_iter().enumerate() {
            put!(self, (index > 0).then_some(", "));
            print(self, item);
        }
    }

    /// What `print` prints, kept out of the output.
    pub(crate) fn capture(&mut self, print: impl FnOnce(&mut Self)) -> String {
        let start = self.out.len();
        print(self);
        self.out.split_off(start)
    }
}
