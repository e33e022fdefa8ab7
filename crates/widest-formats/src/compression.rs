//! Decoders for gzip, bzip2, xz and zstd that read every stream of a file and verify its checksums.

use std::io::{self, BufRead, BufReader, Read};

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;
use infer::archive::{is_bz2, is_gz, is_xz, is_zst};

pub(crate) type Stream = Box<dyn Read + Send>;

/// The bytes that [`decoder`] looks at. A zstd file may open with frames of metadata.
pub(crate) const HEAD: usize = 256 << 10;
/// The largest window that `zstd --long` writes, as a power of two.
const ZSTD_WINDOW_LOG: u32 = if usize::BITS > 32 { 31 } else { 30 };

/// What decompresses a file that begins with `head`, if it is compressed.
pub(crate) fn decoder(head: &[u8]) -> Option<fn(Stream) -> io::Result<Stream>> {
    // The signature of bzip2 is three letters, which text may start with too.
    let bzip2_accepts = |head| bzip2::Decompress::new(false).decompress(head, &mut [0]).is_ok();
    Some(if is_gz(head) {
        |file| Ok(Members::stream(file, GzDecoder::new, GzDecoder::into_inner))
    } else if is_bz2(head) && head.get(..10).is_some_and(bzip2_accepts) {
        |file| Ok(Members::stream(file, BzDecoder::new, BzDecoder::into_inner))
    } else if is_xz(head) {
        |file| Ok(Box::new(liblzma::read::XzDecoder::new_multi_decoder(file)))
    } else if is_zst(head) {
        |file| {
            let mut decoder = zstd::Decoder::new(file)?;
            decoder.window_log_max(ZSTD_WINDOW_LOG)?;
            Ok(Box::new(decoder))
        }
    } else {
        return None;
    })
}

/// Compressed streams, one after another. The libraries' own readers of several streams refuse the
/// zeros with which tapes and block devices pad a file, and which gzip and bzip2 themselves allow.
struct Members<D> {
    /// `None` after the last.
    current: Option<D>,
    open: fn(BufReader<Stream>) -> D,
    close: fn(D) -> BufReader<Stream>,
}

impl<D: Read + Send + 'static> Members<D> {
    fn stream(
        file: Stream,
        open: fn(BufReader<Stream>) -> D,
        close: fn(D) -> BufReader<Stream>,
    ) -> Stream {
        Box::new(Self { current: Some(open(BufReader::new(file))), open, close })
    }
}

impl<D: Read> Read for Members<D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.current {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            if let Some(mut file) = self.current.take().map(self.close) {
                while file.fill_buf()?.first() == Some(&0) {
                    file.consume(1);
                }
                self.current = (!file.fill_buf()?.is_empty()).then(|| (self.open)(file));
            }
        }
        Ok(0)
    }
}
