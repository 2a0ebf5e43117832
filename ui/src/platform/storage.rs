//! Key-value storage, for drafts and preferences.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

/// Where drafts and preferences are stored.
pub struct Stores {
    /// Persistent, and shared by every tab or window.
    pub shared: Box<dyn Storage>,
    /// Private to this tab: it survives a reload, and is copied when the tab is duplicated. On the desktop it may be
    /// the shared folder.
    pub tab: Box<dyn Storage>,
    /// Seconds since 1970.
    pub now: fn() -> u64,
    /// Different at every start, and so a name for this tab.
    pub seed: u64,
}

/// Keys have only lower-case ASCII letters, digits and `-`. A `set` that fails leaves the old value whole.
pub trait Storage {
    fn get(&self, key: &str) -> Result<Option<String>, StorageError>;
    fn set(&self, key: &str, value: &str) -> Result<(), StorageError>;
    fn remove(&self, key: &str) -> Result<(), StorageError>;
    fn keys(&self) -> Result<Vec<String>, StorageError>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StorageError {
    Full,
    /// With the platform's reason.
    Blocked(String),
}

impl StorageError {
    pub fn brief(&self) -> &'static str {
        match self {
            Self::Full => "storage is full",
            Self::Blocked(_) => "storage is blocked",
        }
    }
}

impl fmt::Display for StorageError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full => {
                write!(f, "Your work is not being saved, because storage is full. Delete a draft to make room.")
            }
            Self::Blocked(reason) => write!(
                f,
                "Your work is not being saved, because storage is blocked ({reason}). Keep it as a link or a file."
            ),
        }
    }
}

/// In-memory storage, which its clones share.
#[derive(Clone, Default)]
pub struct MemoryStorage(Rc<RefCell<BTreeMap<String, String>>>);

impl Storage for MemoryStorage {
    fn get(&self, key: &str) -> Result<Option<String>, StorageError> {
        Ok(self.0.borrow().get(key).cloned())
    }

    fn set(&self, key: &str, value: &str) -> Result<(), StorageError> {
        self.0.borrow_mut().insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    fn remove(&self, key: &str) -> Result<(), StorageError> {
        self.0.borrow_mut().remove(key);
        Ok(())
    }

    fn keys(&self) -> Result<Vec<String>, StorageError> {
        Ok(self.0.borrow().keys().cloned().collect())
    }
}
