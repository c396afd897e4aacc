//! An event as bytes: the form that recordings hold.

use postcard::ser_flavors::Flavor;

use super::Event;

impl Event {
    /// Adds the event to the end of `bytes`.
    #[inline]
    pub fn encode(&self, bytes: &mut Vec<u8>) {
        postcard::serialize_with_flavor(self, Appender(bytes)).expect("a vector takes any event");
    }

    /// Takes an event off the front of `bytes`.
    #[inline]
    pub fn decode(bytes: &mut &[u8]) -> postcard::Result<Self> {
        let (event, rest) = postcard::take_from_bytes(bytes)?;
        *bytes = rest;
        Ok(event)
    }
}

/// Postcard's own calls `memcpy` for each field, and most fields are a byte or two.
struct Appender<'a>(&'a mut Vec<u8>);

impl Flavor for Appender<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match *bytes {
            [a] => self.0.push(a),
            [a, b] => self.0.extend([a, b]),
            [a, b, c] => self.0.extend([a, b, c]),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
