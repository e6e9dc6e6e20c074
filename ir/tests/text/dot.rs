//! The graph for Graphviz.

use crate::parse;

#[test]
fn control_passes_through_a_construct_s_cluster() {
    let module = parse(
        r#"func @f(%c: i1) {
             branch %c, ^work, ^done
           ^work:
             omp.critical name("\"\n&lt;") { terminator }
             jump ^done
           ^done:
             return
           }"#,
    );
    let graph = module.to_dot();
    let expected = r#"
  subgraph cluster0 { label="func @f(%c: i1)\l"
  n0 [label="branch %c, ^work, ^done\l"]
  n1 [label="^work:\l"]
  subgraph cluster3 { label="omp.critical name(\"\\\"\\n&amp;lt;\")\l"
  n2 [label="terminator\l"]
  }
  n3 [label="jump ^done\l"]
  n4 [label="^done:\l" + "return\l"]
  }
  n1 -> n2
  n2 -> n3
  n0 -> n1 [label=true]
  n0 -> n4 [label=false]
  n3 -> n4
}
"#;
    assert!(graph.starts_with("digraph") && graph.ends_with(expected), "{graph}");
}
