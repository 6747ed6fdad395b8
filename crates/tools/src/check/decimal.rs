//! JSON numbers, compared by their digits.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

/// An exponent past this stands for more zeros than any integer type holds.
const MAX_ZEROS: i64 = 40;

/// `0.DIGITS` times ten to the power of `point`. Zero has no digits, and no other number starts or ends with a 0.
#[derive(Clone, Copy)]
pub(super) struct Decimal<'a> {
    sign: i8,
    /// May have the text's own point among them.
    digits: &'a str,
    point: i64,
}

impl<'a> Decimal<'a> {
    /// `number` is JSON text.
    pub(super) fn of(number: &'a str) -> Self {
        let (sign, number) = number.strip_prefix('-').map_or((1, number), |rest| (-1, rest));
        let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
        let vast = i64::from(i32::MAX) * if exponent.starts_with('-') { -1 } else { 1 };
        let exponent = exponent.parse::<i32>().map_or(vast, i64::from);
        let significant = mantissa.trim_start_matches(['0', '.']);
        let zeros = mantissa[..mantissa.len() - significant.len()].matches('0').count();
        let before = mantissa.find('.').unwrap_or(mantissa.len());
        match significant.trim_end_matches(['0', '.']) {
            "" => Self { sign: 0, digits: "", point: 0 },
            digits => Self { sign, digits, point: before as i64 - zeros as i64 + exponent },
        }
    }

    pub(super) fn is_integer(self) -> bool {
        self.zeros() >= 0
    }

    /// `1000` for `1000.0` or `1e3`. `None` for a fraction, and where that would be far longer than `written` bytes.
    pub(super) fn whole(self, written: usize) -> Option<String> {
        let zeros = Some(self.zeros()).filter(|zeros| (0..=MAX_ZEROS.max(written as i64)).contains(zeros))?;
        let digits = self.digits().map(|digit| char::from(b'0' + digit));
        let zeros = std::iter::repeat_n('0', if self.sign == 0 { 1 } else { zeros as usize });
        Some((self.sign < 0).then_some('-').into_iter().chain(digits).chain(zeros).collect())
    }

    /// A step of more than 37 digits rules nothing out.
    pub(super) fn is_multiple_of(self, step: Self) -> bool {
        if self.sign == 0 || step.sign == 0 || step.digits().nth(37).is_some() {
            return true;
        }
        let divisor = step.digits().fold(0, |sum, digit| sum * 10 + u128::from(digit));
        // The divisor has fewer than 128 factors of 2 or 5, so further zeros change nothing.
        usize::try_from(self.zeros() - step.zeros()).is_ok_and(|zeros| {
            let digits = self.digits().chain(std::iter::repeat_n(0, zeros.min(128)));
            digits.fold(0, |rest, digit| (rest * 10 + u128::from(digit)) % divisor) == 0
        })
    }

    pub(super) fn compare(self, other: Self) -> Ordering {
        let size = self.point.cmp(&other.point).then_with(|| self.digits().cmp(other.digits()));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { size.reverse() } else { size })
    }

    /// The power of ten of its last digit.
    fn zeros(self) -> i64 {
        self.point - self.digits().count() as i64
    }

    fn digits(self) -> impl Iterator<Item = u8> {
        self.digits.bytes().filter(u8::is_ascii_digit).map(|digit| digit - b'0')
    }
}

impl Hash for Decimal<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.sign, self.point).hash(state);
        self.digits().for_each(|digit| digit.hash(state));
    }
}
