//! Drafts and preferences, a file each, in the user's data folder.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use etcetera::BaseStrategy;
use tintype_ui::platform::{Storage, StorageError};

pub struct FolderStorage;

impl FolderStorage {
    fn at<T>(&self, action: impl FnOnce(PathBuf) -> io::Result<T>) -> Result<Option<T>, StorageError> {
        let folders = etcetera::base_strategy::choose_native_strategy().map_err(io::Error::other);
        match folders.and_then(|folders| action(folders.data_dir().join("tintype"))) {
            Ok(result) => Ok(Some(result)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => {
                Err(StorageError::Full)
            }
            Err(error) => Err(StorageError::Blocked(error.to_string())),
        }
    }
}

impl Storage for FolderStorage {
    fn get(&self, key: &str) -> Result<Option<String>, StorageError> {
        self.at(|folder| Ok(String::from_utf8_lossy(&fs::read(folder.join(key))?).into_owned()))
    }

    fn set(&self, key: &str, value: &str) -> Result<(), StorageError> {
        let written = self.at(|folder| {
            fs::create_dir_all(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(value.as_bytes())?;
            Ok(file.persist(folder.join(key)).map(drop)?)
        });
        written?.ok_or_else(|| StorageError::Blocked("the data folder can't be made".into()))
    }

    fn remove(&self, key: &str) -> Result<(), StorageError> {
        self.at(|folder| fs::remove_file(folder.join(key))).map(drop)
    }

    fn keys(&self) -> Result<Vec<String>, StorageError> {
        let names =
            |folder| fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect();
        self.at(names).map(Option::unwrap_or_default)
    }
}
