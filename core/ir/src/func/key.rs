//! The keys that a param can come from.

use serde::{Deserialize, Serialize};

/// One string is smaller than a table of them, in the npm package.
const NAMES: &str = "key.left key.right key.up key.down key.space key.enter key.a key.b key.c key.d key.e key.f key.g \
    key.h key.i key.j key.k key.l key.m key.n key.o key.p key.q key.r key.s key.t key.u key.v key.w key.x key.y key.z \
    key[0] key[1] key[2] key[3] key[4] key[5] key[6] key[7] key[8] key[9]";
const COUNT: u8 = 42;

/// An arrow, Space, Enter, a letter or a digit. Tab and Escape are kept for leaving the picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "u8", into = "u8")]
pub struct Key(u8);

impl Key {
    pub const LEFT: Self = Self(0);
    pub const RIGHT: Self = Self(1);
    pub const UP: Self = Self(2);
    pub const DOWN: Self = Self(3);
    pub const SPACE: Self = Self(4);
    pub const ENTER: Self = Self(5);

    /// The key of an ASCII letter, in either case, or of a digit.
    pub fn of_char(character: char) -> Option<Self> {
        let digit = character.to_digit(36)? as u8;
        Some(Self(if digit < 10 { 32 + digit } else { digit - 4 }))
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..COUNT).map(Self)
    }

    /// As it is written after `from`: `key.left`, `key.a` or `key[1]`.
    pub fn name(self) -> &'static str {
        NAMES.split(' ').nth(self.0.into()).unwrap_or_default()
    }
}

impl TryFrom<u8> for Key {
    type Error = &'static str;

    fn try_from(index: u8) -> Result<Self, Self::Error> {
        if index < COUNT { Ok(Self(index)) } else { Err("no such key") }
    }
}

impl From<Key> for u8 {
    fn from(key: Key) -> Self {
        key.0
    }
}

/// A set of keys. Collect one from an iterator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeySet(u64);

impl KeySet {
    pub fn contains(self, key: Key) -> bool {
        self.0 >> key.0 & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl FromIterator<Key> for KeySet {
    fn from_iter<I: IntoIterator<Item = Key>>(keys: I) -> Self {
        Self(keys.into_iter().fold(0, |bits, key| bits | 1 << key.0))
    }
}
