//! Reads a number together with the way that it is written, so that its text need not be kept.

/// The usual words for no value. A missing number's [`NumberStyle`] is a position here.
const BLANKS: [&str; 8] = ["", "NA", "NaN", "nan", "?", "NULL", "null", "\\N"];
/// The powers of ten that an `f64` holds exactly.
const TENS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];
/// The powers of five that a `u64` holds.
const FIVES: [u64; 28] = {
    let mut powers = [1; 28];
    let mut at = 1;
    while at < powers.len() {
        (powers[at], at) = (5 * powers[at - 1], at + 1);
    }
    powers
};
/// More bytes than the longest numeral has.
const WINDOW: usize = 64;
/// Every number of up to this many digits prints back from the nearest `f64`.
const SURE_DIGITS: usize = 15;

/// A count of decimals and some flags. The default is the shortest text that reads back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct NumberStyle(u8);

impl NumberStyle {
    const DECIMALS: u8 = 31;
    const EXPONENT: u8 = 32;
    const CAPITAL: u8 = 64;
    const COMMA: u8 = 128;

    /// The style of a missing number that is written as `text`, if there is one.
    pub(super) fn of_blank(text: &str) -> Option<Self> {
        BLANKS.iter().position(|&blank| blank == text).map(|at| Self(at as u8))
    }

    /// Whether any of `styles` is not the default.
    pub(super) fn any_in(styles: &[Self]) -> bool {
        styles.chunks(4096).any(|some| some.iter().fold(0, |all, style| all | style.0) != 0)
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
    /// The style and the flags below. As one word it stays in a register.
    pub(super) tag: u32,
}

impl Numeral {
    /// It has digits that the value may not give back.
    pub(super) const LONG: u32 = 1 << 8;
    pub(super) const ABSENT: u32 = 1 << 9;
    /// Stands for a cell that holds something else.
    pub const NONE: Self = Self { value: 0.0, tag: Self::ABSENT };

    /// Whether it is not [`Self::NONE`].
    #[inline]
    pub fn is_some(self) -> bool {
        self.tag & Self::ABSENT == 0
    }

    #[inline]
    pub(super) fn style(self) -> NumberStyle {
        NumberStyle(self.tag as u8)
    }

    /// The numeral that `bytes` start with, and its length. `mark` is the decimal mark.
    pub fn scan(bytes: &[u8], mark: u8) -> Option<(Self, usize)> {
        if let Some(window) = bytes.first_chunk() {
            return Self::scan_window(window, mark);
        }
        let mut window = [0; WINDOW];
        window[..bytes.len()].copy_from_slice(bytes);
        Self::scan_window(&window, mark)
    }

    /// Like [`Self::scan`], where enough bytes follow to read past the numeral's end.
    #[inline(always)]
    pub fn scan_window(bytes: &[u8; WINDOW], mark: u8) -> Option<(Self, usize)> {
        let start = usize::from(bytes[0] == b'-');
        let mut digits = 0;
        let whole = append_digits::<2>(bytes, start, &mut digits);
        let mut end = start + whole;
        let below_one = digits == 0;
        if (whole == 0) | (whole > SURE_DIGITS) | ((whole > 1) & (bytes[start] == b'0')) {
            return None;
        }
        let mut decimals = 0;
        let mut style = 0;
        if bytes[end] == mark {
            decimals = append_digits::<4>(bytes, end + 1, &mut digits);
            if decimals == 0 || decimals > NumberStyle::DECIMALS.into() {
                return None;
            }
            end += 1 + decimals;
            style = decimals as u8 | if mark == b',' { NumberStyle::COMMA } else { 0 };
        }
        let count = whole + decimals;
        let mut power = -(decimals as i32);
        if let letter @ (b'e' | b'E') = bytes[end] {
            let [sign @ (b'+' | b'-'), tens @ b'0'..=b'9', ones @ b'0'..=b'9', ..] =
                bytes[end + 1..]
            else {
                return None;
            };
            let size = i32::from((tens - b'0') * 10 + (ones - b'0'));
            let normal = whole == 1 && (!below_one || (digits == 0 && size == 0 && count < 20));
            if !normal | ((size == 0) & (sign == b'-')) {
                return None;
            }
            power += if sign == b'-' { -size } else { size };
            style |= NumberStyle::EXPONENT | if letter == b'E' { NumberStyle::CAPITAL } else { 0 };
            end += 4;
        }
        let shift = power.wrapping_neg() as usize;
        let size = if count <= SURE_DIGITS && shift < TENS.len() {
            // Both operands are exact, so the one rounding is the right one.
            digits as i64 as f64 / TENS[shift]
        } else if count < 20 && shift < FIVES.len() {
            quotient(digits, shift)
        } else {
            parse(&bytes[start..end], mark)?
        };
        let value = f64::from_bits(size.to_bits() | (start as u64) << 63);
        let tag = u32::from(style) | if count > SURE_DIGITS { Self::LONG } else { 0 };
        Some((Self { value, tag }, end))
    }
}

/// Puts the digits from `at` on at the end of `number`, eight at a time, and counts them.
#[inline(always)]
fn append_digits<const WORDS: usize>(bytes: &[u8; WINDOW], at: usize, number: &mut u64) -> usize {
    const EACH: u64 = u64::MAX / 255;
    const SCALES: [u64; 9] =
        [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    for word in 0..WORDS {
        let eight = bytes[at + 8 * word..].first_chunk().copied().unwrap_or_default();
        let values = u64::from_le_bytes(eight) ^ (EACH * 0x30);
        let above_nine = (values.wrapping_add(EACH * 0x76) | values) & (EACH * 0x80);
        let found = above_nine.trailing_zeros() / 8;
        // Behind leading zeros, neighbours join in pairs, in fours and then all.
        let mut joined = values.unbounded_shl(64 - 8 * found);
        joined = (joined.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        joined = (joined.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        joined = joined.wrapping_mul(10_000 << 32 | 1) >> 32;
        *number = number.wrapping_mul(SCALES[found as usize]).wrapping_add(joined);
        if above_nine != 0 {
            return 8 * word + found as usize;
        }
    }
    8 * WORDS
}

/// The nearest `f64` to `digits` over ten to the power `shift`.
#[inline(always)]
fn quotient(digits: u64, shift: usize) -> f64 {
    let (up, down) = ((digits | 1).leading_zeros(), FIVES[shift].leading_zeros());
    let (above, below) = (u128::from(digits << up) << 62, u128::from(FIVES[shift] << down));
    // The quotient has 62 bits or more, so its last one can say that something remains.
    let whole = above / below;
    let marked = whole as i64 | i64::from(whole * below != above);
    let exponent = 1023 + u64::from(down) - u64::from(up) - 62 - shift as u64;
    marked as f64 * f64::from_bits(exponent << 52)
}

#[inline(never)]
fn parse(bytes: &[u8], mark: u8) -> Option<f64> {
    let text = std::str::from_utf8(bytes).ok()?;
    if mark == b'.' { text.parse().ok() } else { text.replace(',', ".").parse().ok() }
}
