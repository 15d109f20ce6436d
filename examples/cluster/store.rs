//! A node's stored epoch, in a folder that one run has to itself.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mutex_cluster::Epoch;

/// The file is one line: this, a space and the epoch. Change it whenever the layout changes.
const FORMAT: &str = "epoch-v1";

pub struct Store {
    folder: PathBuf,
    _only_run: File,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        let only_run = File::create(folder.join("lock"))?;
        fs4::FileExt::try_lock(&only_run).context("another run of this node has its folder")?;
        Ok(Self { folder: folder.to_owned(), _only_run: only_run })
    }

    /// A file that cannot be understood is an error: a guess that is too low would repeat fences.
    pub fn read(&self) -> Result<Option<Epoch>> {
        let path = self.folder.join("epoch");
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            text => text.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let epoch = match text.trim_end().split_once(' ') {
            Some((FORMAT, number)) => number.parse().ok(),
            _ => None,
        };
        let problem = || format!("{} is damaged, or its format is not {FORMAT}", path.display());
        Ok(Some(Epoch(epoch.with_context(problem)?)))
    }

    /// After a crash at any point, the file has the old epoch or the new one.
    pub fn write(&self, epoch: Epoch) -> Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        writeln!(draft, "{FORMAT} {epoch}")?;
        draft.as_file().sync_all()?;
        draft.persist(self.folder.join("epoch"))?;
        if cfg!(unix) {
            File::open(&self.folder)?.sync_all()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_read_and_nothing_else_is() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let (store, path) = (Store::open(folder.path())?, folder.path().join("epoch"));
        assert_eq!(store.read()?, None);
        fs::write(&path, include_str!("epoch-v1.txt"))?;
        assert_eq!(store.read()?, Some(Epoch(42)));
        store.write(Epoch::MAX)?;
        assert_eq!(store.read()?, Some(Epoch::MAX));
        for text in ["", "42\n", "epoch-v1 \n", "epoch-v2 42\n"] {
            fs::write(&path, text)?;
            assert!(store.read().is_err(), "{text:?}");
        }
        Ok(())
    }
}
