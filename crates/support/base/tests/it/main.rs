//! The shared helpers, through their public API.

use std::sync::Mutex;

use toolyard_base::{escape_file_name, fnv1a, hex, lock, one_line};

#[test]
fn hashes_have_their_published_values() {
    assert_eq!(fnv1a([]), 0xcbf2_9ce4_8422_2325);
    assert_eq!(fnv1a(*b"foobar"), 0x8594_4171_f739_67e8);
    assert_eq!(hex(&[0, 0x0a, 0xff]), "000aff");
}

#[test]
fn a_line_is_cut_between_characters_and_within_its_limit() {
    assert_eq!(one_line(" a\r\n- b\t", 5), "a - b");
    assert_eq!(one_line("ééééé", 8), "éé…");
    assert_eq!(one_line("long", 1), "…");
}

#[test]
fn an_escaped_name_has_no_capital_dot_or_slash() {
    assert_eq!(escape_file_name("../Acme_1-%é"), "%2e%2e%2f%41cme_1-%25%c3%a9");
}

#[test]
fn a_poisoned_lock_still_gives_its_data() {
    let mutex = Mutex::new(7);
    let _ = std::panic::catch_unwind(|| {
        let _held = lock(&mutex);
        panic!("while it is held");
    });
    assert!(mutex.is_poisoned());
    assert_eq!(*lock(&mutex), 7);
}

#[cfg(unix)]
#[test]
fn new_files_and_folders_are_closed_to_others() {
    use std::os::unix::fs::PermissionsExt;

    let root = tempfile::tempdir().unwrap();
    toolyard_base::create_private_folder(&root.path().join("a/b")).unwrap();
    toolyard_base::private_file().create_new(true).open(root.path().join("a/b/c")).unwrap();
    for (path, mode) in [("a", 0o700), ("a/b", 0o700), ("a/b/c", 0o600)] {
        assert_eq!(root.path().join(path).metadata().unwrap().permissions().mode() & 0o777, mode);
    }
}
