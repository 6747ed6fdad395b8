use fastrand::Rng;
use toolyard_extension_api::CallOutcome;
use toolyard_patch::parse_pieces;

use crate::{Project, send, wrap};

const LINES: [&str; 12] = ["a", "a", " a", "a ", "", "}", "é—’", "é-'", "@@", "*** End Patch", "+x", "\t-y"];

/// A file, another in the same style, and hunks from one to the other.
fn pair(rng: &mut Rng) -> (String, String, String) {
    let (mut old, mut new, mut hunks) = (Vec::new(), Vec::new(), String::new());
    for section in 0..rng.usize(1..5) {
        // Lines that no hunk names, then a unique one that fixes the place among repeated lines.
        let mut untouched: Vec<_> =
            (0..rng.usize(..4)).map(|_| LINES[rng.usize(..LINES.len())].to_owned()).collect();
        untouched.push(format!("section {section}"));
        hunks += &format!("{} section {section}\n", if rng.bool() { "@@" } else { "@@\n" });
        old.extend(untouched.clone());
        new.extend(untouched);
        for _ in 0..rng.usize(1..8) {
            let (mark, line) = ([' ', '-', '+'][rng.usize(..3)], LINES[rng.usize(..LINES.len())]);
            hunks += &format!("{mark}{line}\n");
            old.extend((mark != '+').then(|| line.to_owned()));
            new.extend((mark != '-').then(|| line.to_owned()));
        }
    }
    let (bom, end) = (if rng.bool() { "\u{feff}" } else { "" }, if rng.bool() { "\r\n" } else { "\n" });
    // An empty last line exists only with its line end.
    let last = if rng.bool() || old.len() < 2 || old.last().unwrap().is_empty() { end } else { "" };
    let [old, new] = [old, new].map(|lines| format!("{bom}{}{last}", lines.join(end)));
    (old, new, hunks)
}

#[tokio::test]
async fn a_patch_between_two_files_gives_the_second_byte_for_byte() {
    let project = Project::new(&[]);
    let probe = project.probe();
    for seed in 0..400 {
        let (old, new, hunks) = pair(&mut Rng::with_seed(seed));
        project.write("f", &old);
        let patch = wrap(&format!("*** Update File: f\n{hunks}"));
        let report = send(&probe, &if seed % 3 == 0 { patch.replace('\n', "\r\n") } else { patch }).await;
        assert_eq!(project.read("f"), new, "seed {seed}: {old:?}\n{hunks}\n{}", report.text());
    }
}

/// A patch with random lines of every kind put in or taken out.
fn spoilt(rng: &mut Rng, hunks: &str) -> String {
    let pieces = [
        "*** Begin Patch\n",
        "*** End Patch\n",
        "*** Add File: g\n",
        "*** Delete File: f\n",
        "*** Update File: f\n",
        "*** Move to: g\n",
        "*** End of File\n",
        "*** Environment ID: local\n",
        "<<EOF\n",
        "EOF\n",
        "@@\n",
        "@@ a\n",
        "\n",
        "\r",
        "\u{feff}",
        "é",
        "\0",
        "-a\n",
        "+\n",
        " \n",
        "*** ",
    ];
    let patch = wrap(&format!("*** Update File: f\n{hunks}"));
    let mut lines: Vec<_> = patch.split_inclusive('\n').collect();
    for _ in 0..rng.usize(..4) {
        let place = rng.usize(..lines.len());
        if rng.bool() {
            lines.remove(place);
        } else {
            lines.insert(place, pieces[rng.usize(..pieces.len())]);
        }
    }
    lines.concat()
}

#[test]
fn a_streamed_parse_agrees_with_the_whole_at_every_split() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let hunks = pair(&mut rng).2;
        let patch = spoilt(&mut rng, &hunks).replace('\n', if rng.bool() { "\r\n" } else { "\n" });
        let whole = parse_pieces([patch.as_str()]);
        assert_eq!(parse_pieces(patch.split_inclusive(|_| true)), whole, "seed {seed}");
        for (split, _) in patch.char_indices() {
            assert_eq!(parse_pieces([&patch[..split], &patch[split..]]), whole, "seed {seed}");
        }
    }
}

#[tokio::test]
async fn a_spoilt_patch_never_panics_and_a_failed_one_changes_nothing() {
    let project = Project::new(&[]);
    let probe = project.probe();
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let (old, new, hunks) = pair(&mut rng);
        project.write("f", [&old, &old, &new, "", "a"][rng.usize(..5)]);
        let before = project.files();
        let report = send(&probe, &spoilt(&mut rng, &hunks)).await;
        if report.outcome != CallOutcome::Completed {
            let text = report.text();
            let known = ["apply_patch verification failed: ", "patch rejected: "];
            assert!(known.iter().any(|start| text.starts_with(start)), "seed {seed}: {text}");
            assert_eq!(project.files(), before, "seed {seed}");
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Encoding {
    Utf8,
    Utf8WithBom,
    Utf16Le,
    Utf16Be,
    Latin1,
    ShiftJis,
    Noise,
}

impl Encoding {
    fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => text.into(),
        }
    }

    /// A line's bytes, and what a model reads of them.
    fn line(self, rng: &mut Rng) -> (Vec<u8>, String) {
        let bytes = match self {
            _ if rng.bool() => None,
            Self::Latin1 => {
                Some(rng.choice([&b"caf\xe9"[..], b"\xa0 \x85", b"  \xff\xfe"]).unwrap().to_vec())
            }
            // The second bytes are `\`, `{` and `@`.
            Self::ShiftJis => {
                Some(rng.choice([&b"\x95\x5c"[..], b"\x83\x7b", b"\x81\x40 x"]).unwrap().to_vec())
            }
            Self::Noise => Some((0..rng.usize(1..9)).map(|_| rng.u8(14..)).collect()),
            _ => None,
        };
        // The bytes of these UTF-16 characters include those of LF and CR.
        let text = rng.choice([&LINES[..], &["上不", "🦀\u{200b}", "\u{feff}b"]].concat()).unwrap();
        bytes.map_or_else(
            || (self.encode(text), text.into()),
            |it| (it.clone(), String::from_utf8_lossy(&it).into()),
        )
    }
}

/// A part of the file after a patch.
enum Part {
    Kept(Vec<u8>),
    /// Text, and any line end.
    Added(Vec<u8>),
}

#[tokio::test]
async fn a_patch_changes_no_byte_outside_its_hunks_in_any_encoding_or_mix_of_line_ends() {
    use Encoding::*;
    let project = Project::new(&[]);
    let probe = project.probe();
    for seed in 0..700 {
        let mut rng = Rng::with_seed(seed);
        let encoding = [Utf8, Utf8WithBom, Utf16Le, Utf16Be, Latin1, ShiftJis, Noise][seed as usize % 7];
        let ends = ["\r\n", "\n", "\r"].map(|end| encoding.encode(end));
        let bom = if matches!(encoding, Utf8WithBom | Utf16Le | Utf16Be) { "\u{feff}" } else { "" };
        let (mut old, mut hunks) = (encoding.encode(bom), String::new());
        let mut parts = vec![Part::Kept(old.clone())];
        for section in 0..rng.usize(1..5) {
            // A unique line fixes each hunk's place. `?` marks the lines outside it.
            let inside = (0..rng.usize(1..7)).map(|_| rng.choice([' ', '-', '+']).unwrap());
            let marks: Vec<_> = ['@'].into_iter().chain(inside).chain(['?'; 2]).collect();
            for mark in marks {
                let own = |text: String| (encoding.encode(&text), text);
                let (bytes, text) = match mark {
                    '@' => own(format!("section {section}")),
                    '+' if bom.is_empty() => own(format!("new {}", rng.u8(..))),
                    '+' => own(format!("né上 {}", rng.u8(..))),
                    _ => encoding.line(&mut rng),
                };
                match mark {
                    '@' => hunks += &format!("@@\n {text}\n"),
                    '?' => {}
                    _ => hunks += &format!("{mark}{text}\n"),
                }
                // An empty line with LF would be half of a CRLF after a line with CR.
                let end = if bytes.is_empty() { &ends[2 * rng.usize(..2)] } else { &ends[rng.usize(..3)] };
                let line = [&bytes[..], end].concat();
                old.extend(line.iter().filter(|_| mark != '+'));
                parts.extend(match mark {
                    '-' => None,
                    '+' => Some(Part::Added(bytes)),
                    _ => Some(Part::Kept(line)),
                });
            }
        }
        let unended = encoding.encode(if rng.bool() { "no line end" } else { "" });
        old.extend(&unended);
        parts.push(Part::Kept(unended));

        project.write("f", &old);
        let report = send(&probe, &wrap(&format!("*** Update File: f\n{hunks}"))).await;
        let new = project.files().remove("f").unwrap();
        let rest = parts.iter().try_fold(&new[..], |rest, part| match part {
            Part::Kept(bytes) => rest.strip_prefix(&bytes[..]),
            Part::Added(text) => {
                ends.iter().find_map(|end| rest.strip_prefix(&text[..])?.strip_prefix(&end[..]))
            }
        });
        let (old, shown) = (old.escape_ascii(), new.escape_ascii());
        assert_eq!(report.outcome, CallOutcome::Completed, "seed {seed}: {old}\n{hunks}\n{}", report.text());
        assert_eq!(rest, Some(&[][..]), "seed {seed}, {encoding:?}: {old}\n{hunks}\n{shown}");
    }
}
