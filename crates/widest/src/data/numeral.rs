//! Reads a number together with the way that it is written, so that its text need not be kept.

/// The usual words for no value. A missing number's [`Style`] is a position here.
const BLANKS: [&str; 8] = ["", "NA", "NaN", "nan", "?", "NULL", "null", "\\N"];
/// The powers of ten that an `f64` holds exactly.
const POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];
/// Every number of up to this many digits prints back from the nearest `f64`.
const SURE_DIGITS: usize = 15;

/// A count of decimals and some flags. The default is the shortest text that reads back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Style(u8);

impl Style {
    const DECIMALS: u8 = 31;
    const EXPONENT: u8 = 32;
    const CAPITAL: u8 = 64;
    const COMMA: u8 = 128;

    /// The style of a missing number that is written as `text`, if there is one.
    pub(super) fn of_blank(text: &str) -> Option<Self> {
        BLANKS.iter().position(|&blank| blank == text).map(|at| Self(at as u8))
    }

    pub(super) fn decimals(self) -> u8 {
        self.0 & Self::DECIMALS
    }

    pub(super) fn has_comma(self) -> bool {
        self.0 & Self::COMMA != 0
    }

    pub(super) fn print(self, value: f64) -> String {
        let decimals = usize::from(self.decimals());
        let text = if value.is_nan() {
            BLANKS.get(decimals).copied().unwrap_or_default().into()
        } else if self.0 & Self::EXPONENT != 0 {
            let text = format!("{value:.decimals$e}");
            let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
            let letter = if self.0 & Self::CAPITAL != 0 { 'E' } else { 'e' };
            format!("{mantissa}{letter}{:+03}", exponent.parse::<i32>().unwrap_or_default())
        } else if decimals > 0 {
            format!("{value:.decimals$}")
        } else {
            value.to_string()
        };
        if self.has_comma() { text.replace('.', ",") } else { text }
    }
}

/// A number as programs print it: `-12`, `0.250` or `1.5e-07`.
#[derive(Clone, Copy)]
pub struct Numeral {
    pub(super) value: f64,
    pub(super) style: Style,
    /// Whether it has digits that the value may not give back.
    pub(super) long: bool,
}

impl Numeral {
    /// The numeral that `bytes` start with, and its length. `mark` is the decimal mark.
    #[inline(always)]
    pub fn scan(bytes: &[u8], mark: u8) -> Option<(Self, usize)> {
        let start = usize::from(bytes.first() == Some(&b'-'));
        let (mut digits, mut end) = (0u64, start);
        while let Some(digit @ 0..=9) = bytes.get(end).map(|byte| byte.wrapping_sub(b'0')) {
            (digits, end) = (digits.wrapping_mul(10).wrapping_add(digit.into()), end + 1);
        }
        let (whole, below_one) = (end - start, digits == 0);
        if whole == 0 || whole > SURE_DIGITS || (whole > 1 && bytes[start] == b'0') {
            return None;
        }
        let (mut decimals, mut style) = (0, 0);
        if bytes.get(end) == Some(&mark) {
            decimals = append_digits(&bytes[end + 1..], &mut digits);
            if decimals == 0 || decimals > Style::DECIMALS.into() {
                return None;
            }
            end += 1 + decimals;
            style = decimals as u8 | if mark == b',' { Style::COMMA } else { 0 };
        }
        let (count, mut power) = (whole + decimals, -(decimals as i32));
        if let Some(&letter @ (b'e' | b'E')) = bytes.get(end) {
            let &[sign @ (b'+' | b'-'), tens @ b'0'..=b'9', ones @ b'0'..=b'9', ..] =
                &bytes[end + 1..]
            else {
                return None;
            };
            let size = i32::from((tens - b'0') * 10 + (ones - b'0'));
            let normal = whole == 1 && (!below_one || (digits == 0 && size == 0 && count < 20));
            if !normal || (size == 0 && sign == b'-') {
                return None;
            }
            power += if sign == b'-' { -size } else { size };
            style |= Style::EXPONENT | if letter == b'E' { Style::CAPITAL } else { 0 };
            end += 4;
        }
        let size = match POWERS.get(power.unsigned_abs() as usize) {
            // Both operands are exact, so the one rounding is the right one.
            Some(scale) if count < 20 && digits <= 1 << 53 => {
                let digits = digits as i64 as f64;
                if power < 0 { digits / scale } else { digits * scale }
            }
            _ => parse(&bytes[start..end], mark)?,
        };
        let value = f64::from_bits(size.to_bits() | (start as u64) << 63);
        Some((Self { value, style: Style(style), long: count > SURE_DIGITS }, end))
    }
}

/// Puts the digits that `bytes` start with at the end of `number`, eight at a time, and counts them.
#[inline(always)]
fn append_digits(bytes: &[u8], number: &mut u64) -> usize {
    const EACH: u64 = u64::MAX / 255;
    const TENS: [u64; 9] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let mut count = 0;
    loop {
        let rest = &bytes[count..];
        let word = rest
            .first_chunk()
            .copied()
            .unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or_default()));
        let values = u64::from_le_bytes(word) ^ (EACH * 0x30);
        let above_nine = (values.wrapping_add(EACH * 0x76) | values) & (EACH * 0x80);
        let found = above_nine.trailing_zeros() / 8;
        // Neighbours join in pairs, in fours and then all, behind leading zeros.
        let mut joined = values.unbounded_shl(64 - 8 * found);
        joined = (joined * 10 + (joined >> 8)) & 0x00ff_00ff_00ff_00ff;
        joined = (joined * 100 + (joined >> 16)) & 0x0000_ffff_0000_ffff;
        joined = (joined.wrapping_mul(10_000) + (joined >> 32)) & 0xffff_ffff;
        *number = number.wrapping_mul(TENS[found as usize]).wrapping_add(joined);
        count += found as usize;
        if found < 8 {
            return count;
        }
    }
}

#[inline(never)]
fn parse(bytes: &[u8], mark: u8) -> Option<f64> {
    let text = std::str::from_utf8(bytes).ok()?;
    if mark == b'.' { text.parse().ok() } else { text.replace(',', ".").parse().ok() }
}
