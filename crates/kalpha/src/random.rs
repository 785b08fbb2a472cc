//! Random numbers that depend only on a seed and on what they are for, and that a kernel can draw too.

use std::f64::consts::TAU;

/// Philox4x32-10, of Salmon, Moraes, Dror and Shaw (2011): four words for each counter.
#[inline(always)]
pub(crate) fn philox(seed: u64, mut counter: [u32; 4]) -> [u32; 4] {
    let mut key = [seed as u32, (seed >> 32) as u32];
    for _ in 0..10 {
        let one = u64::from(counter[0]) * 0xD251_1F53;
        let other = u64::from(counter[2]) * 0xCD9E_8D57;
        counter = [
            (other >> 32) as u32 ^ counter[1] ^ key[0],
            other as u32,
            (one >> 32) as u32 ^ counter[3] ^ key[1],
            one as u32,
        ];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    counter
}

/// The draws for one purpose of one numbered item. They meet no pixel's, whose first word is below 2³¹.
pub(crate) struct Draws {
    seed: u64,
    counter: [u32; 4],
}

impl Draws {
    pub fn new(seed: u64, item: u64, purpose: u32) -> Self {
        Self { seed, counter: [!purpose, item as u32, (item >> 32) as u32, 0] }
    }

    /// Above 0 and below 1.
    pub fn uniform(&mut self) -> f64 {
        let [high, low, ..] = philox(self.seed, self.counter);
        self.counter[3] += 1;
        (((u64::from(high) << 20) | u64::from(low >> 12)) as f64 + 0.5) / (1u64 << 52) as f64
    }

    pub fn normal(&mut self) -> f64 {
        (-2.0 * self.uniform().ln()).sqrt() * (TAU * self.uniform()).cos()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn philox_gives_the_published_answers() {
        assert_eq!(philox(0, [0; 4]), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
        assert_eq!(philox(u64::MAX, [u32::MAX; 4]), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
    }
}
