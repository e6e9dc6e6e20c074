//! The stable code of every diagnostic.

keywords! {
    /// Names the rule that a [`Diagnostic`](crate::Diagnostic) is about. Codes never change.
    #[non_exhaustive]
    pub enum Code {
        /// The text does not follow the grammar.
        Syntax = "syntax",
        /// The text uses a name or label that nothing in scope defines.
        UndefinedName = "undefined-name",
        /// The text defines a name or label twice.
        DuplicateName = "duplicate-name",
        /// A literal does not fit its type, or nothing tells its type.
        Literal = "literal",
        /// The input exceeds a stated limit.
        Limit = "limit",
        /// The target is not one of those supported, or not the one that the input is for.
        UnsupportedTarget = "unsupported-target",
        /// The input is valid, and omplower cannot lower it.
        Unsupported = "unsupported",
        /// An `omp.error` that takes effect at compilation.
        ErrorDirective = "error-directive",
        /// The command cannot read or write a file.
        File = "file",
        /// A program or library that the command needs is missing, or has failed.
        Tool = "tool",
    }
}
