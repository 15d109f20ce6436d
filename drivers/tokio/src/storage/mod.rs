//! The state folder: `epoch`, which is only ever replaced whole, and `lock`, which keeps a second
//! process out.

mod record;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fs4::{FileExt, TryLockError};
pub(crate) use record::Record;

use crate::error::StorageError;
use crate::platform::Platform;

const RECORD: &str = "epoch";

/// A state folder that this process alone has open. Every call blocks.
#[derive(Debug)]
pub(crate) struct Store {
    folder: PathBuf,
    _lock: File,
}

impl Store {
    pub fn create(folder: &Path) -> Result<Self, StorageError> {
        let folder = std::path::absolute(folder).map_err(failed("find", folder))?;
        let missing = folder.ancestors().take_while(|path| !path.exists()).count();
        fs::create_dir_all(&folder).map_err(failed("create", &folder))?;
        for parent in folder.ancestors().skip(1).take(missing) {
            sync_folder(parent)?;
        }
        Self::open(&folder)
    }

    pub fn open(folder: &Path) -> Result<Self, StorageError> {
        let path = folder.join("lock");
        let lock = File::create(&path).map_err(failed("open", &path))?;
        match FileExt::try_lock(&lock) {
            Ok(()) => Ok(Self { folder: folder.to_owned(), _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(StorageError::InUse { path: folder.to_owned() }),
            Err(TryLockError::Error(error)) => Err(failed("lock", &path)(error)),
        }
    }

    /// Creates nothing.
    pub fn has_record(folder: &Path) -> Result<bool, StorageError> {
        folder.join(RECORD).try_exists().map_err(failed("read", folder))
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(RECORD)
    }

    /// `None` only if there is no file at all.
    pub fn load(&self) -> Result<Option<Record>, StorageError> {
        let path = self.path();
        match fs::read(&path) {
            Ok(bytes) => Record::decode(&bytes, path).map(Some),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(failed("read", &path)(error)),
        }
    }

    /// [`load`](Self::load), refusing a file that another node or cluster wrote.
    pub fn load_own(
        &self,
        cluster_name: &str,
        address: &str,
    ) -> Result<Option<Record>, StorageError> {
        let describe = |name, address| format!("the node at {address:?} in cluster {name:?}");
        match self.load()? {
            Some(record)
                if (&*record.cluster_name, record.address()) != (cluster_name, address) =>
            {
                Err(StorageError::Foreign {
                    path: self.path(),
                    found: describe(&*record.cluster_name, record.address()),
                    expected: describe(cluster_name, address),
                })
            }
            record => Ok(record),
        }
    }

    /// Durable on return. After an error or a crash the file has the old record or the new one.
    ///
    /// After a failed sync the system may count the unwritten pages as clean, and a second sync of
    /// the same file would succeed. So each call writes a new file.
    pub fn save(&self, record: &Record, platform: &dyn Platform) -> Result<(), StorageError> {
        let draft = self.folder.join("epoch.new");
        // If an old draft cannot be removed, the next step says why.
        let _ = fs::remove_file(&draft);
        File::create_new(&draft)
            .and_then(|mut file| {
                file.write_all(&record.encode()).and_then(|()| platform.sync(&file))
            })
            .map_err(failed("write", &draft))?;
        // It syncs the folder on Unix, and writes through on Windows.
        atomicwrites::replace_atomic(&draft, &self.path()).map_err(failed("replace", &self.path()))
    }
}

/// Makes a folder's entries durable. Only Unix lets a folder be opened for that.
fn sync_folder(folder: &Path) -> Result<(), StorageError> {
    if cfg!(unix) {
        File::open(folder).and_then(|file| file.sync_all()).map_err(failed("sync", folder))?;
    }
    Ok(())
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> StorageError {
    move |error| StorageError::Io { action, path: path.to_owned(), error: error.into() }
}
