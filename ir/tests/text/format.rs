//! The formatter.

use omplower_ir::format;

use crate::EVERYTHING;

#[test]
fn the_printer_s_layout_is_the_formatter_s() {
    assert_eq!(format(EVERYTHING, "test.omp").unwrap(), EVERYTHING);
    let flat = format(&EVERYTHING.replace('\n', " "), "test.omp").unwrap();
    assert_eq!(flat, EVERYTHING.replace("\n\n", "\n"));
}

#[test]
fn comments_literals_and_single_blank_lines_stay() {
    let messy = "\u{feff}

  // Top.  \r
\r

type !pair={i8,i8}global @g:!pair={0x10,i8 1}// Beside.
func @f(%n : i32){
\t%x=add %n,// Inside.

// Still inside.
i32 1


        jump
    ^end
      // Above a label.
  ^end : return
// Last in the body.

}

// Last of all.";
    let tidy = "// Top.

type !pair = {i8, i8}
global @g: !pair = {0x10, i8 1} // Beside.
func @f(%n: i32) {
  %x = add %n, // Inside.
      // Still inside.
      i32 1

  jump ^end
// Above a label.
^end:
  return
  // Last in the body.
}

// Last of all.
";
    assert_eq!(format(messy, "test.omp").unwrap(), tidy);
    assert_eq!(format(tidy, "test.omp").unwrap(), tidy);
}

#[test]
fn a_comment_may_stand_between_any_two_tokens() {
    let source =
        EVERYTHING.replace("\" ", "\"\t").replace("the head", "head").replace("a \\", "a\\");
    let formatted = format(&source.replace(' ', " // note\n"), "test.omp").unwrap();
    assert_eq!(formatted.matches("// note").count(), source.matches(' ').count());
    assert_eq!(format(&formatted, "test.omp").unwrap(), formatted);
    assert_eq!(crate::parse(&formatted).to_string(), crate::parse(&source).to_string());
}

#[test]
fn what_does_not_parse_is_refused() {
    let source = "func @f() { return %x }";
    assert_eq!(format(source, "test.omp").unwrap_err().0, [crate::parse_error(source)]);
}
