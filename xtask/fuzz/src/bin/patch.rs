//! A patch means the same however it is split, saved or wrapped, and an error points into it.
#![no_main]

use libfuzzer_sys::fuzz_target;
use toolyard_fuzz::choices;
use toolyard_patch::parse_pieces;

const MAX_ERROR_BYTES: usize = 2000;

fuzz_target!(|input: &[u8]| {
    let patch = String::from_utf8_lossy(input);
    let whole = parse_pieces([&*patch]);

    let mut rng = choices(input);
    assert_eq!(parse_pieces(patch.split_inclusive(|_| true)), whole, "by characters");
    assert_eq!(parse_pieces(patch.split_inclusive(|_| rng.u8(..16) == 0)), whole, "in pieces");
    assert_eq!(parse_pieces(["\u{feff}", &patch]), whole, "after a BOM");
    if !patch.contains('\r') {
        assert_eq!(parse_pieces([&*patch.replace('\n', "\r\n")]), whole, "with CRLF");
    }

    match &whole {
        Ok(_) => {
            // A model that is cut off must never have part of its patch applied.
            let end = patch.rfind("*** End Patch").expect("a patch without an end was accepted");
            let cut = patch.floor_char_boundary(rng.usize(..end + "*** End Patch".len()));
            assert!(parse_pieces([&patch[..cut]]).is_err(), "the first {cut} bytes were accepted");
            if patch.starts_with("*** Begin Patch") {
                let wrapped = parse_pieces(["apply_patch <<'EOF'\n", &patch, "\nEOF\n"]);
                assert_eq!(wrapped, whole, "in a here-document");
            }
        }
        Err(error) => {
            let error = error.to_string();
            assert!(error.len() <= MAX_ERROR_BYTES, "the error repeats too much: {error}");
            if let Some(rest) = error.strip_prefix("invalid hunk at line ") {
                let line = rest.split(',').next().and_then(|number| number.parse().ok());
                assert!(line.is_some_and(|line| (1..=patch.lines().count()).contains(&line)), "{error}");
            }
        }
    }
});
