//! Compressed files in every form that their formats allow.

use std::io::Read;

use crate::{assert_refused, content, read};

const HALVES: [&str; 2] = ["x,y\n1,a\n2,b\n", "3,a\n4,b\n"];
const CONTENT: &str = "x=[1.0, 2.0, 3.0, 4.0] y=a|b|a|b";
const CODECS: [fn(&str) -> Vec<u8>; 4] = [gzip, bzip2, xz, zstd];

fn all(mut encoder: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(text: &str) -> Vec<u8> {
    all(flate2::read::GzEncoder::new(text.as_bytes(), flate2::Compression::none()))
}

fn bzip2(text: &str) -> Vec<u8> {
    all(bzip2::read::BzEncoder::new(text.as_bytes(), bzip2::Compression::fast()))
}

fn xz(text: &str) -> Vec<u8> {
    all(liblzma::read::XzEncoder::new(text.as_bytes(), 0))
}

fn zstd(text: &str) -> Vec<u8> {
    let mut encoder = zstd::stream::read::Encoder::new(text.as_bytes(), 1).unwrap();
    encoder.include_checksum(true).unwrap();
    all(encoder)
}

#[track_caller]
fn assert_whole(parts: &[&[u8]]) {
    assert_eq!(content(&read(parts.concat()).unwrap()), CONTENT);
}

#[test]
fn every_stream_of_a_file_is_read() {
    for pack in CODECS {
        let ([first, second], empty) = (HALVES.map(pack), pack(""));
        assert_whole(&[&pack(&HALVES.concat())]);
        assert_whole(&[&first, &second]);
        assert_whole(&[&empty, &first, &empty, &second, &empty]);
    }
}

#[test]
fn padding_and_skippable_frames_are_passed_over() {
    for pack in [gzip, bzip2, xz] {
        let [first, second] = HALVES.map(pack);
        assert_whole(&[&first, &[0; 4], &second, &[0; 10_240]]);
    }
    let [first, second] = HALVES.map(zstd);
    for magic in [0x50, 0x5f] {
        let skippable = [magic, 0x2a, 0x4d, 0x18, 3, 0, 0, 0, 1, 2, 3];
        assert_whole(&[&skippable, &first, &skippable, &second, &skippable]);
    }
    // As `zstd --long=31` writes from a pipe. The sixth byte is the window's size.
    let mut long = first;
    long[5] = (31 - 10) << 3;
    assert_whole(&[&long, &second]);
}

#[test]
fn text_may_start_like_a_compressed_file() {
    for name in ["BZ", "BZh", "BZhours", "BZh9", "BZh91", "x^2", "PK"] {
        let table = read(format!("{name},y\n1,a\n2,b\n")).unwrap();
        assert_eq!(content(&table), format!("{name}=[1.0, 2.0] y=a|b"));
    }
}

#[test]
fn damage_never_changes_a_table_silently() {
    for pack in CODECS {
        let [first, second] = HALVES.map(pack);
        let whole = [&first[..], &second].concat();
        // A change to the signature makes it another kind of file.
        for at in 10..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 8;
            assert!(read(flipped).ok().is_none_or(|table| content(&table) == CONTENT), "{at}");
            if at != first.len() {
                assert_refused(&whole[..at], "damaged or was cut short");
            }
        }
        assert_refused([&whole[..], b"5,a\n6,b\n7,a\n8,b\n"].concat(), "damaged");
    }
}
