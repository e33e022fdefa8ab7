//! Random changes to text.

const MAX_LENGTH: usize = 8192;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    ",", ";", "\t", " ", "|", "\"", "\"\"", "'", "\\", "\\\"", "\n", "\n\n", "\r", "\r\n", "#", "%",
    ":", ".", "-", "+", "e", "E+05", "e-400", "0", "1", "9", "(", ")", "$", "é", "\u{a0}", "\u{feff}",
    "\u{1a}", "İ", "{", "}", "[", "]", "?", "NA", "NaN", "inf", "-Infinity", "null", "true", "None",
    "1e308", "0,5", "1.234", "1,234", "65535", "16777217", "2147483647", "4294967296",
    "18446744073709551615", "0.12345678901234567890123", "2024-02-30", "31/12/99 23:59", "Total",
    "sep=", "---", "(2 rows)", "qid:", "@data\n", "@attribute z {a,b}\n", "\"k\":", "\\u0000", "SV\n",
];

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound.max(1)
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    /// Some bytes, a word or a line.
    fn span(&mut self, bytes: &[u8]) -> std::ops::Range<usize> {
        let at = self.below(bytes.len() + 1);
        let ends: &[u8] = match self.below(4) {
            0 => b"\n",
            1 => b"\n ,;:\t",
            _ => return at..bytes.len().min(at + self.pick(&[0, 0, 1, 1, 2, 9])),
        };
        let start = bytes[..at].iter().rposition(|byte| ends.contains(byte)).map_or(0, |p| p + 1);
        let length = bytes[at..].iter().take_while(|byte| !ends.contains(byte)).count();
        start..bytes.len().min(at + length + usize::from(ends.len() == 1))
    }
}

pub fn bytes(input: &[u8], other: &[u8], random: &mut Random) -> Vec<u8> {
    let (mut bytes, limit) = (input.to_vec(), MAX_LENGTH.max(input.len()));
    for _ in 0..*random.pick(&[1, 1, 1, 2, 3, 8]) {
        let mut span = random.span(&bytes);
        let new = match random.below(16) {
            0 | 1 => Vec::new(),
            2 => vec![random.below(256) as u8],
            3 | 4 => other[random.span(other)].to_vec(),
            5 | 6 => bytes[span.clone()].repeat(*random.pick(&[2, 3, 40])),
            7 => {
                span.end = bytes.len();
                Vec::new()
            }
            8 => {
                let (old, new) = (bytes.get(span.start).copied(), random.pick(PIECES).as_bytes());
                let replaced =
                    |byte: &u8| if Some(*byte) == old { new.to_vec() } else { vec![*byte] };
                span = 0..bytes.len();
                bytes.iter().flat_map(replaced).collect()
            }
            _ => random.pick(PIECES).as_bytes().to_vec(),
        };
        bytes.splice(span, new);
        bytes.truncate(limit);
    }
    bytes
}
