//! Narrow floats and decimals as the `f64` that their text would give.

/// The powers of ten that an `f64` holds exactly.
const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];
/// An `f64` holds every whole number below this.
pub(super) const EXACT_INTEGERS: u128 = 1 << 53;

/// The `f64` that a CSV of this number would give: 5.1, and not 5.099999904632568.
#[inline]
pub(crate) fn as_printed(number: f32) -> f64 {
    let wide = f64::from(number);
    if !number.is_finite() || (wide.abs() < 1e7 && number == number as i32 as f32) {
        return wide;
    }
    // Printing is slow, so the shortest decimal is sought by rounding to more and more places.
    // Six digits or fewer never give two decimals for one `f32`, and nine always give it back.
    let exponent = ((number.to_bits() >> 23) & 0xff) as i32 - 127;
    // 1233 / 4096 is the decimal logarithm of 2.
    let digits_before_point = ((exponent * 1233) >> 12) + 1;
    let fewest_places = 5 - digits_before_point;
    if (0..POWERS_OF_TEN.len() as i32 - 4).contains(&fewest_places) {
        for &scale in &POWERS_OF_TEN[fewest_places as usize..][..5] {
            let rounded = (wide.abs() * scale + 0.5) as i64 as f64 / scale;
            if rounded as f32 == number.abs() {
                return rounded.copysign(wide);
            }
        }
    }
    format!("{number:e}").parse().unwrap_or(wide)
}

/// The nearest `f64` to `digits` over ten to the power `scale`.
#[inline]
pub(super) fn decimal(digits: i128, scale: i8) -> f64 {
    match usize::try_from(scale).ok().and_then(|scale| POWERS_OF_TEN.get(scale)) {
        // Both operands are exact, so the one rounding is the right one.
        Some(power) if digits.unsigned_abs() < EXACT_INTEGERS => digits as i64 as f64 / power,
        _ => long_decimal(digits, scale),
    }
}

pub(crate) fn long_decimal(digits: impl std::fmt::Display, scale: i8) -> f64 {
    format!("{digits}e{}", -i32::from(scale)).parse().unwrap_or(f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_float_becomes_the_number_that_it_prints_as() {
        let powers_of_two = (0..255).map(|exponent| exponent << 23);
        for bits in (0..=u32::MAX).step_by(9973).chain(powers_of_two) {
            let number = f32::from_bits(bits);
            let printed: f64 = number.to_string().parse().unwrap();
            assert!(number.is_nan() || as_printed(number) == printed, "{number}");
        }
    }
}
