//! Hunks that match only if their indentation is ignored.

use crate::{check, refusal};

#[tokio::test]
async fn added_lines_move_as_the_matched_ones_did() {
    check(&[
        ("    if a:\n        b()\n", " if a:\n-    b()\n+    c()", "    if a:\n        c()\n"),
        ("  a\n\n  b\n", " a\n \n+if x:\n+\n+  y\n b", "  a\n\n  if x:\n\n    y\n  b\n"),
        ("if a:\n  b\n", "     if a:\n-      b\n+      c\n+    d", "if a:\n  c\nd\n"),
        ("\t\ta\n", "-\ta\n+\tb\n+\t\tc\n+d", "\t\tb\n\t\t\tc\n\td\n"),
        ("a\n", "-\ta\n+\t\tb", "\tb\n"),
        ("  a\n    z\n", "@@\n-a\n+b\n@@\n-z\n+y\n*** End of File", "  b\n    y\n"),
        ("\t  * a\n", "-  * a\n+  * b\n+    c", "\t  * b\n\t    c\n"),
        ("  a\n", "-\u{a0}\u{a0}a\n+\u{a0}\u{a0}b", "  b\n"),
        ("  a\n    b\n", " a\n-b", "  a\n"),
        ("all:\n", " all:\n+\tcc", "all:\n\tcc\n"),
    ])
    .await;
}

#[tokio::test]
async fn tabs_and_spaces_become_the_files_own() {
    check(&[
        ("all:\n\tcc a\n", " all:\n-    cc a\n+    cc b", "all:\n\tcc b\n"),
        ("\ta\n", "-    a\n+    if x {\n+        a\n+     * c\n+    }", "\tif x {\n\t\ta\n\t * c\n\t}\n"),
        ("\ta\n\t\tb\n", "   a\n     b\n+      c", "\ta\n\t\tb\n\t\t\tc\n"),
        ("\t\ta\n\t\t\tb\n", " a\n     b\n+        c", "\t\ta\n\t\t\tb\n\t\t\t\tc\n"),
        ("\ta\n", "-a\n+if x {\n+  a\n+}", "\tif x {\n\t\ta\n\t}\n"),
        ("    a\n", "-\ta\n+\tb\n+\t\tc", "    b\n        c\n"),
        ("  o\n    p\n      a\n", "-\ta\n+\tb\n+\t\tc", "  o\n    p\n      b\n        c\n"),
        ("\ta\n", "-    a\n+\tb\n+\t\tc", "\tb\n\t\tc\n"),
    ])
    .await;
}

#[tokio::test]
async fn below_a_loose_anchor_the_lines_around_decide() {
    let file = "class A:\n    def f():\n        a\n";
    let wanted = "class A:\n    def f():\n        b\n        a\n";
    check(&[(file, "@@ def f():\n+    b", wanted), (file, "@@ def f():\n+        b", wanted)]).await;
    assert!(refusal(file, "@@ def f():\n+b").await.contains("\n2:     def f():\n3:         a"));
}

#[tokio::test]
async fn without_one_rule_the_patch_is_refused_with_the_files_lines() {
    assert_eq!(
        refusal("\tif a:\n\t\tb()\n", " if a:\n-b()\n+c()").await,
        "apply_patch verification failed: A hunk fits /f only if indentation is ignored, and no one change of \
         indentation explains the difference, so it is unclear where the added lines belong. Copy the file's \
         indentation, which has tabs, after each line's mark. The file's lines are:\n1: \tif a:\n2: \t\tb()"
    );
    for (file, hunks) in [
        ("a\n    b\n", " a\n-  b\n+  c"),
        ("a\n", "-    a\n+  b"),
        // Its steps are twice as wide as the file's, or half.
        ("a:\n  b:\n    c: 1\n  d: 2\n", "-        c: 1\n+        c: 2\n+    e: 3"),
        ("class A:\n    def f():\n        a\n", "     a\n+  def g():\n+    b"),
        // The context lacks its mark.
        ("    a\n", "    a\n+    b"),
    ] {
        assert!(refusal(file, hunks).await.contains("no one change of indentation"), "{hunks}");
    }
}

#[tokio::test]
async fn indentation_cannot_multiply_a_patch_without_end() {
    let text = refusal(" ".repeat(100_000) + "a\n", &format!(" a{}", "\n+b".repeat(100_000))).await;
    assert!(text.contains("limit on work"), "{text}");
}

#[tokio::test]
async fn a_loose_hunk_that_fits_at_two_depths_is_refused() {
    let file = "def f():\n\treturn 1\ndef g():\n\tif a:\n\t\treturn 1\n";
    let text = refusal(file, "-        return 1\n+        return 2").await;
    assert!(text.contains("fits two places") && text.contains("5: \t\treturn 1"), "{text}");
    check(&[(
        file,
        "@@ def g():\n-        return 1\n+        return 2",
        &*file.replace("\t\treturn 1", "\t\treturn 2"),
    )])
    .await;
}
