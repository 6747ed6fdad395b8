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
