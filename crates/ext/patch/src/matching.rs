//! Finds runs of lines in a file, as exactly as they can be found.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::lines::Text;
use crate::syntax::Hunk;

/// How much work a patch may still cause, in units of about one byte read.
///
/// One search is linear, but a patch can hold very many. This keeps their sum in proportion to the input.
pub(crate) struct Budget(usize);

pub(crate) struct Exhausted;

impl Budget {
    pub(crate) fn for_input(bytes: usize) -> Self {
        Self(bytes.saturating_mul(256).saturating_add(1 << 27))
    }

    pub(crate) fn spend(&mut self, units: usize) -> Result<(), Exhausted> {
        self.0 = self.0.checked_sub(units).ok_or(Exhausted)?;
        Ok(())
    }
}

/// What a comparison overlooks. Each includes the ones before it.
#[derive(Clone, Copy)]
pub(crate) enum Tolerance {
    Exact,
    TrailingSpace,
    OuterSpace,
    LookAlikes,
}

impl Tolerance {
    const ALL: [Self; 4] = [Self::Exact, Self::TrailingSpace, Self::OuterSpace, Self::LookAlikes];

    pub(crate) fn key(self, line: &str) -> Cow<'_, str> {
        match self {
            Self::Exact => line.into(),
            Self::TrailingSpace => line.trim_end().into(),
            Self::OuterSpace => line.trim_start_matches('\u{feff}').trim().into(),
            Self::LookAlikes => toolyard_text::plain(line.trim_matches(toolyard_text::is_padding)),
        }
    }
}

/// Where a file has the lines that hunks quote, under one tolerance. Equal lines share a number.
struct Index<'a> {
    file: &'a Text<'a>,
    tolerance: Tolerance,
    numbers: HashMap<Cow<'a, str>, usize>,
    /// For each number, the lines that have it, ascending.
    places: Vec<Vec<u32>>,
}

impl<'a> Index<'a> {
    fn new(file: &'a Text<'a>, hunks: &'a [Hunk], tolerance: Tolerance) -> Self {
        let mut numbers = HashMap::new();
        for line in hunks.iter().flat_map(Hunk::quoted) {
            let next = numbers.len();
            numbers.entry(tolerance.key(line)).or_insert(next);
        }
        let mut index = Self { file, tolerance, places: vec![Vec::new(); numbers.len()], numbers };
        for (place, line) in (0..).zip(file.from(0)) {
            if let Some(number) = index.number(line) {
                index.places[number].push(place);
            }
        }
        index
    }

    fn number(&self, line: &str) -> Option<usize> {
        self.numbers.get(&*self.tolerance.key(line)).copied()
    }

    /// Knuth-Morris-Pratt, which skips ahead to the pattern's rarest line whenever nothing is matched.
    fn find(&self, pattern: &[usize], from: usize, budget: &mut Budget) -> Result<Option<usize>, Exhausted> {
        let places = pattern.iter().map(|&number| &self.places[number]);
        let Some((offset, rarest)) = places.enumerate().min_by_key(|(_, places)| places.len()) else {
            return Ok(Some(from));
        };
        let advance = |borders: &[usize], mut matched: usize, number: usize| {
            while matched > 0 && pattern[matched] != number {
                matched = borders[matched - 1];
            }
            matched + usize::from(pattern[matched] == number)
        };
        let mut borders = vec![0; pattern.len()];
        for end in 1..pattern.len() {
            borders[end] = advance(&borders, borders[end - 1], pattern[end]);
        }
        let (mut next, mut matched) = (from, 0);
        while matched < pattern.len() {
            if matched == 0 {
                let passed = rarest.partition_point(|&place| (place as usize) < next + offset);
                let Some(&place) = rarest.get(passed) else { return Ok(None) };
                next = place as usize - offset;
            }
            let Some(line) = self.file.from(next).next() else { return Ok(None) };
            budget.spend(line.len() + 8)?;
            matched = self.number(line).map_or(0, |number| advance(&borders, matched, number));
            next += 1;
        }
        Ok(Some(next - matched))
    }
}

/// Searches one file. An index is built when its tolerance is first needed.
pub(crate) struct Finder<'a> {
    file: &'a Text<'a>,
    hunks: &'a [Hunk],
    index_cost: usize,
    indexes: [Option<Index<'a>>; 4],
    pub(crate) budget: &'a mut Budget,
}

impl<'a> Finder<'a> {
    /// It finds only lines that `hunks` quote.
    pub(crate) fn new(
        file: &'a Text<'a>,
        hunks: &'a [Hunk],
        budget: &'a mut Budget,
    ) -> Result<Self, Exhausted> {
        let index_cost = file.bytes() + 32 * file.len();
        // Splitting the file and joining it again cost about as much.
        budget.spend(index_cost)?;
        Ok(Self { file, hunks, index_cost, indexes: Default::default(), budget })
    }

    /// The first match at or after `from`, under the strictest tolerance that has one.
    pub(crate) fn find(&mut self, wanted: &[&str], from: usize) -> Result<Option<usize>, Exhausted> {
        self.search(wanted, from, Tolerance::Exact)
    }

    /// The first match at or after `from`, under any tolerance.
    pub(crate) fn find_alike(&mut self, wanted: &[&str], from: usize) -> Result<Option<usize>, Exhausted> {
        self.search(wanted, from, Tolerance::LookAlikes)
    }

    fn search(
        &mut self,
        wanted: &[&str],
        from: usize,
        strictest: Tolerance,
    ) -> Result<Option<usize>, Exhausted> {
        for (tolerance, slot) in Tolerance::ALL.into_iter().zip(&mut self.indexes).skip(strictest as usize) {
            if slot.is_none() {
                self.budget.spend(self.index_cost)?;
            }
            let index = slot.get_or_insert_with(|| Index::new(self.file, self.hunks, tolerance));
            let pattern: Option<Vec<_>> = wanted.iter().map(|line| index.number(line)).collect();
            if let Some(pattern) = pattern
                && let Some(start) = index.find(&pattern, from, self.budget)?
            {
                return Ok(Some(start));
            }
        }
        Ok(None)
    }

    /// Whether `wanted` stands at `start`, under any tolerance.
    pub(crate) fn is_at(&self, wanted: &[&str], start: usize) -> bool {
        start + wanted.len() <= self.file.len()
            && self.file.from(start).zip(wanted).all(|(found, wanted)| alike(found, wanted))
    }
}

pub(crate) fn alike(one: &str, other: &str) -> bool {
    Tolerance::LookAlikes.key(one) == Tolerance::LookAlikes.key(other)
}
