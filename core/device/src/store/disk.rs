//! One file for each kernel: a signature with the format's version, a checksum, and the driver's data.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use etcetera::BaseStrategy;
use xxhash_rust::xxh3::Xxh3Default;

use super::{Key, Store};

const SIGNATURE: &[u8] = b"tintype kernel 1";
/// Finished and unfinished files both end in this. No other file is ever removed.
const SUFFIX: &str = ".tintype-kernel";
const DEFAULT_LIMIT_BYTES: u64 = 128 << 20;
/// The folder is measured at the first write, and then each time that this fraction of its limit has been written.
const TRIMS_PER_LIMIT: u64 = 16;

/// A folder of the driver's compiled code, which spares the next process that work.
///
/// Only CUDA gives such code out, and Vulkan on a device opened with [`wgpu::Features::PIPELINE_CACHE`]. Any number of
/// processes may share a folder. A file that is damaged, missing or unwritable is a miss, and never an error. The
/// driver trusts the files, so the folder must be one that other users can't write to.
#[derive(Debug)]
pub struct DiskCache {
    folder: PathBuf,
    limit: u64,
    bytes_until_trim: AtomicU64,
}

impl DiskCache {
    /// The folder is made when it is first needed.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), limit: DEFAULT_LIMIT_BYTES, bytes_until_trim: AtomicU64::new(0) }
    }

    /// In the folder that `TINTYPE_CACHE` names, or else in the user's cache folder. `None` if it is `off`.
    pub fn for_user() -> Option<Self> {
        match std::env::var_os("TINTYPE_CACHE").filter(|value| !value.is_empty()) {
            Some(value) => (value != "off").then(|| Self::new(value)),
            None => Some(Self::new(
                etcetera::base_strategy::choose_native_strategy().ok()?.cache_dir().join("tintype/kernels"),
            )),
        }
    }

    /// The least recently used files are removed to keep within `bytes`, which starts at 128 MiB.
    pub fn limit(self, bytes: u64) -> Self {
        Self { limit: bytes, ..self }
    }

    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{:032x}{SUFFIX}", key.0))
    }

    fn read(&self, key: Key) -> io::Result<Vec<u8>> {
        let (path, mut bytes) = (self.path(key), Vec::new());
        File::open(&path)?.take(self.limit).read_to_end(&mut bytes)?;
        // The modification time serves as the time of last use.
        _ = File::options().write(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        Ok(bytes)
    }

    /// Renames a finished file into offset, so that no reader sees part of one.
    fn write(&self, key: Key, bytes: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder)?;
        file.write_all(bytes)?;
        file.persist(self.path(key))?;
        let spend = |left: u64| left.checked_sub(bytes.len() as u64);
        if self.bytes_until_trim.try_update(Ordering::Relaxed, Ordering::Relaxed, spend).is_err() {
            let room = self.trim()?;
            self.bytes_until_trim.store(room.min(self.limit / TRIMS_PER_LIMIT), Ordering::Relaxed);
        }
        Ok(())
    }

    /// Removes the files that don't fit, oldest first, and gives the room that is left.
    fn trim(&self) -> io::Result<u64> {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            let is_ours = entry.file_name().to_str()?.ends_with(SUFFIX);
            is_ours.then_some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        let mut files: Vec<_> = fs::read_dir(&self.folder)?.flatten().filter_map(describe).collect();
        files.sort();
        let mut total: u64 = files.iter().map(|(_, bytes, _)| bytes).sum();
        for (_, bytes, path) in files {
            if total > self.limit && fs::remove_file(path).is_ok() {
                total -= bytes;
            }
        }
        Ok(self.limit.saturating_sub(total))
    }
}

impl Store for DiskCache {
    fn load(&self, key: Key) -> Option<Vec<u8>> {
        let bytes = self.read(key).ok()?;
        let (sum, contents) = bytes.strip_prefix(SIGNATURE)?.split_first_chunk()?;
        (*sum == checksum(key, contents)).then(|| contents.to_vec())
    }

    fn save(&self, key: Key, contents: &[u8]) {
        let bytes = [SIGNATURE, &checksum(key, contents), contents].concat();
        if bytes.len() as u64 <= self.limit {
            _ = self.write(key, &bytes);
        }
    }
}

/// It covers the key, so that a file under another's name is a miss.
fn checksum(key: Key, contents: &[u8]) -> [u8; 16] {
    let mut hasher = Xxh3Default::new();
    hasher.update(&key.0.to_le_bytes());
    hasher.update(contents);
    hasher.digest128().to_le_bytes()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn any_damage_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let disk = DiskCache::new(folder.path());
        disk.save(Key(1), b"code");
        assert_eq!(disk.load(Key(1)).unwrap(), b"code");

        let intact = fs::read(disk.path(Key(1))).unwrap();
        for offset in 0..intact.len() {
            let mut flipped = intact.clone();
            flipped[offset] ^= 1;
            for damaged in [&flipped, &intact[..offset]] {
                fs::write(disk.path(Key(1)), damaged).unwrap();
                assert_eq!(disk.load(Key(1)), None);
            }
        }
        fs::write(disk.path(Key(2)), intact).unwrap();
        assert_eq!(disk.load(Key(2)), None);
    }

    #[test]
    fn the_least_recently_used_file_makes_room_and_other_files_stay() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("notes.txt"), [0; 5000]).unwrap();
        let disk = DiskCache::new(folder.path()).limit(2500);
        for key in [1, 2] {
            disk.save(Key(key), &[0; 1000]);
            let file = File::options().write(true).open(disk.path(Key(key))).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(key as u64)).unwrap();
        }
        disk.load(Key(1));
        disk.save(Key(3), &[0; 1000]);
        disk.save(Key(4), &[0; 2500]);
        assert_eq!([1, 2, 3, 4].map(|key| disk.path(Key(key)).exists()), [true, false, true, false]);
        assert!(folder.path().join("notes.txt").exists());
    }

    #[test]
    fn concurrent_writers_leave_an_intact_file() {
        let folder = tempfile::tempdir().unwrap();
        let write_and_read = |writer: u8| {
            let disk = DiskCache::new(folder.path());
            for _ in 0..50 {
                disk.save(Key(1), &vec![writer; 1000 * usize::from(writer)]);
                let found = disk.load(Key(1)).unwrap();
                assert_eq!(found, vec![found[0]; 1000 * usize::from(found[0])]);
            }
        };
        std::thread::scope(|scope| (1..=4).for_each(|writer| _ = scope.spawn(move || write_and_read(writer))));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
