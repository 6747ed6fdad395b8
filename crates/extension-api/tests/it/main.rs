//! What the compiler tells the author of a wrong handler. `TRYBUILD=overwrite` writes the expected messages anew.

#[test]
fn each_usual_mistake_gives_one_error_that_says_what_to_do() {
    trybuild::TestCases::new().compile_fail("tests/wrong_handlers/*.rs");
}
