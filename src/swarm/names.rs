//! Names for a swarm's tasks. They are words, so that nobody takes one for a task's number.

use compact_str::{CompactString, ToCompactString};

const ANIMALS: [&str; 50] = [
    "ant", "bat", "cod", "doe", "eel", "fox", "gnu", "hen", "ibis", "jay", "kite", "lynx", "mole",
    "newt", "owl", "pike", "quail", "ram", "seal", "toad", "urchin", "vole", "wren", "yak",
    "zebra", "asp", "bee", "crab", "dove", "elk", "frog", "goat", "hare", "impala", "jackal",
    "koi", "lark", "moth", "narwhal", "otter", "puma", "rook", "swan", "tern", "viper", "wasp",
    "boar", "crow", "deer", "emu",
];

pub(super) fn name(number: u32) -> CompactString {
    let (round, animal) = (number as usize / ANIMALS.len(), number as usize % ANIMALS.len());
    let mut name = CompactString::const_new(ANIMALS[animal]);
    if round > 0 {
        name.push('_');
        name.push_str(&(round + 1).to_compact_string());
    }
    name
}
