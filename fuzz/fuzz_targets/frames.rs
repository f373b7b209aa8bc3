//! Bytes between a driver and a worker give the same messages however they are cut, and each message survives being
//! sent on. `scripts/fuzz` caps each allocation, so a false length that is believed counts as a crash.

#![no_main]

use nightloop::runner::frames::{Frames, encode};
use nightloop::runner::protocol::{MAX_ORDER_BYTES, MAX_REPORT_BYTES, Order, Report};
use nightloop_fuzz::pieces;
use serde::Serialize;
use serde::de::DeserializeOwned;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // A fuzzer seldom hits on the right length, so the input is also tried as one frame's body.
    let framed = [&(input.len() as u32).to_be_bytes(), input, b"\n"].concat();
    for stream in [input, &framed] {
        check::<Order>(stream, MAX_ORDER_BYTES);
        check::<Report>(stream, MAX_REPORT_BYTES);
    }
});

fn check<T: Serialize + DeserializeOwned>(stream: &[u8], limit: usize) {
    let whole = resent::<T>([stream], limit);
    assert_eq!(resent::<T>(pieces(stream), limit), whole);
    assert_eq!(resent::<T>([&*whole.0], limit), (whole.0.clone(), true));
}

/// The messages, encoded anew, and whether nothing was garbled.
fn resent<'a, T: Serialize + DeserializeOwned>(
    stream: impl IntoIterator<Item = &'a [u8]>,
    limit: usize,
) -> (Vec<u8>, bool) {
    let (mut frames, mut sent) = (Frames::<T>::new(limit), Vec::new());
    for piece in stream {
        frames.unread.extend_from_slice(piece);
        loop {
            match frames.take() {
                Ok(Some(message)) => sent.extend(encode(&message).unwrap()),
                Ok(None) => break,
                Err(_) => return (sent, false),
            }
        }
    }
    (sent, true)
}
