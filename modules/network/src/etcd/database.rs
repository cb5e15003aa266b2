//! The inside of a snapshot, which is a bbolt file followed by its SHA-256.
//!
//! A bbolt file is a tree of pages. The root's leaves name buckets, and each bucket is a tree of
//! its own, or a single small page that is stored inline, after the bucket's header.

use saltmarsh_model::Failure;
use sha2::{Digest, Sha256};

use crate::Result;

const DIGEST: usize = 32;
const MAGIC: u64 = 0xed0c_daed;
/// Of a page, of an element in it and of a bucket.
const HEADER: usize = 16;
const BRANCH: u64 = 1;
const LEAF: u64 = 2;
const MAX_DEPTH: usize = 32;

// Places in each of the first two pages. Of those, the one with the later transaction counts.
const PAGE_SIZE: usize = 24;
const ROOT: usize = 32;
const PAGE_COUNT: usize = 56;
const TRANSACTION: usize = 64;
const CHECKSUM: usize = 72;

/// etcd refuses to read or watch from before this revision, and never counts from below it.
const COMPACTED: &[u8] = b"finishedCompactRev";

pub struct Database {
    /// With the digest.
    bytes: Vec<u8>,
    /// Of the last change.
    pub revision: i64,
    /// Of the cluster that it is from, such as 3.5.0.
    pub version: Option<String>,
}

impl Database {
    /// A failure reads like "it is damaged".
    pub fn open(bytes: Vec<u8>) -> Result<Self> {
        let pages = Pages::of(&bytes)
            .ok_or_else(|| Failure::new("it is neither a backup nor a snapshot of etcd"))?;
        match bytes.split_last_chunk::<DIGEST>() {
            Some((database, digest)) if Sha256::digest(database)[..] == digest[..] => {}
            _ => return Err(Failure::new("it is damaged or cut short, as its digest is wrong")),
        }
        let revision = pages.revision().ok_or_else(|| Failure::new("it holds no data of etcd"))?;
        let version = pages.get(b"cluster", b"clusterVersion");
        let version = version.map(|it| String::from_utf8_lossy(it).into_owned());
        Ok(Self { bytes, revision, version })
    }

    /// In hex.
    pub fn digest(&self) -> String {
        let digest = self.bytes.last_chunk::<DIGEST>().into_iter().flatten();
        digest.map(|byte| format!("{byte:02x}")).collect()
    }

    pub fn into_snapshot(self) -> Vec<u8> {
        self.bytes
    }

    /// A snapshot that etcd takes to be compacted at `revision`, and so continues from there. This
    /// is for tools that lack `--bump-revision`.
    pub fn into_snapshot_at(self, revision: i64) -> Result<Vec<u8>> {
        let mut bytes = self.bytes;
        bytes.truncate(bytes.len().saturating_sub(DIGEST));
        mark_compacted(&mut bytes, revision)
            .ok_or_else(|| Failure::new("the revision of this snapshot cannot be raised"))?;
        let digest = Sha256::digest(&bytes);
        bytes.extend(digest);
        Ok(bytes)
    }
}

struct Pages<'a> {
    file: &'a [u8],
    size: usize,
    /// Where the first or second page starts, whichever counts.
    head: usize,
}

struct Entry<'a> {
    key: &'a [u8],
    value: &'a [u8],
    value_at: usize,
}

impl<'a> Pages<'a> {
    fn of(file: &'a [u8]) -> Option<Self> {
        let size = usize::try_from(number(file, PAGE_SIZE, 4)?).ok()?;
        let is_sound = |head: &usize| {
            number(file, head + HEADER, 4) == Some(MAGIC)
                && number(file, head + CHECKSUM, 8) == checksum(file, *head)
        };
        let heads = [size, 0].into_iter().filter(is_sound);
        Some(Self { file, size, head: heads.max_by_key(|it| number(file, it + TRANSACTION, 8))? })
    }

    /// Where the page starts whose number is stored at `at`.
    fn page(&self, at: usize) -> Option<usize> {
        let start = usize::try_from(number(self.file, at, 8)?).ok()?.checked_mul(self.size)?;
        (start < self.file.len()).then_some(start)
    }

    fn count(&self, at: usize, width: usize) -> Option<usize> {
        usize::try_from(number(self.file, at, width)?).ok()
    }

    fn elements(&self, page: usize) -> Option<impl DoubleEndedIterator<Item = usize>> {
        Some((0..self.count(page + 10, 2)?).map(move |index| page + HEADER * (index + 1)))
    }

    fn slice(&self, at: usize, length: usize) -> Option<&'a [u8]> {
        self.file.get(at..at.checked_add(length)?)
    }

    /// The entries of the leaf in which `key` belongs.
    fn leaf(&self, mut page: usize, key: &[u8]) -> Option<Vec<Entry<'a>>> {
        for _ in 0..MAX_DEPTH {
            if number(self.file, page + 8, 2)? != BRANCH {
                return self.entries(page);
            }
            let first_key = |at: usize| self.slice(at + self.count(at, 4)?, self.count(at + 4, 4)?);
            let child = self.elements(page)?.rfind(|at| first_key(*at).is_some_and(|it| it <= key));
            page = self.page(child.unwrap_or(page + HEADER) + 8)?;
        }
        None
    }

    fn entries(&self, page: usize) -> Option<Vec<Entry<'a>>> {
        let entry = |at: usize| {
            let key_at = at + self.count(at + 4, 4)?;
            let key = self.slice(key_at, self.count(at + 8, 4)?)?;
            let value_at = key_at + key.len();
            Some(Entry { key, value: self.slice(value_at, self.count(at + 12, 4)?)?, value_at })
        };
        (number(self.file, page + 8, 2)? == LEAF)
            .then(|| self.elements(page)?.map(entry).collect())?
    }

    /// Where a bucket's header is, and where its top page is.
    fn bucket(&self, name: &[u8]) -> Option<(usize, usize)> {
        let buckets = self.leaf(self.page(self.head + ROOT)?, name)?;
        let header = buckets.iter().find(|it| it.key == name)?.value_at;
        Some((header, Some(self.page(header)?).filter(|it| *it != 0).unwrap_or(header + HEADER)))
    }

    fn get(&self, bucket: &[u8], key: &[u8]) -> Option<&'a [u8]> {
        Some(self.leaf(self.bucket(bucket)?.1, key)?.iter().find(|it| it.key == key)?.value)
    }

    fn revision(&self) -> Option<i64> {
        let changes = self.leaf(self.bucket(b"key")?.1, &[0xff])?;
        let marks = [changes.last().map(|it| it.key), self.get(b"meta", COMPACTED)];
        let marks =
            marks.into_iter().filter_map(|it| Some(i64::from_be_bytes(*it?.first_chunk()?)));
        Some(marks.fold(1, i64::max))
    }
}

/// Sets [`COMPACTED`] in the bucket `meta`, which holds only a few short entries. If it was inline,
/// it gets a page of its own at the end of the file.
fn mark_compacted(file: &mut Vec<u8>, revision: i64) -> Option<()> {
    let pages = Pages::of(file)?;
    let ((header, top), head, size) = (pages.bucket(b"meta")?, pages.head, pages.size);
    let mark = [&revision.to_be_bytes()[..], b"_", &[0; 8]].concat();
    let mut entries: Vec<_> = pages.entries(top)?.iter().map(|it| (it.key, it.value)).collect();
    entries.retain(|(key, _)| *key != COMPACTED);
    entries.push((COMPACTED, &mark));
    entries.sort_unstable();

    let (count, is_inline) = (pages.count(head + PAGE_COUNT, 8)?, top == header + HEADER);
    let place = if is_inline { count } else { top / size };
    let page = leaf_page(place, &entries, size)?;
    let mut put = |at: usize, bytes: &[u8]| {
        file.get_mut(at..at + bytes.len()).map(|old| old.copy_from_slice(bytes))
    };
    if !is_inline {
        return put(top, &page);
    }
    put(header, &(place as u64).to_le_bytes())?;
    put(head + PAGE_COUNT, &(place as u64 + 1).to_le_bytes())?;
    let sum = checksum(file, head)?;
    file.get_mut(head + CHECKSUM..head + CHECKSUM + 8)?.copy_from_slice(&sum.to_le_bytes());
    (file.len() == count.checked_mul(size)?).then(|| file.extend(page))
}

fn leaf_page(place: usize, entries: &[(&[u8], &[u8])], size: usize) -> Option<Vec<u8>> {
    let mut page = (place as u64).to_le_bytes().to_vec();
    page.extend((LEAF | u64::from(u16::try_from(entries.len()).ok()?) << 16).to_le_bytes());
    let mut data = Vec::new();
    for (index, (key, value)) in entries.iter().enumerate() {
        let distance = (entries.len() - index) * HEADER + data.len();
        for field in [0, distance, key.len(), value.len()] {
            page.extend(u32::try_from(field).ok()?.to_le_bytes());
        }
        data.extend([*key, *value].concat());
    }
    page.extend(data);
    page.extend(vec![0; size.checked_sub(page.len())?]);
    Some(page)
}

/// Little-endian, as on every machine that saltmarsh runs on.
fn number(file: &[u8], at: usize, width: usize) -> Option<u64> {
    let bytes = file.get(at..at.checked_add(width)?)?;
    Some(bytes.iter().rfold(0, |sum, byte| sum << 8 | u64::from(*byte)))
}

/// FNV-1a.
fn checksum(file: &[u8], head: usize) -> Option<u64> {
    let step = |sum: u64, byte: &u8| (sum ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
    Some(file.get(head + HEADER..head + CHECKSUM)?.iter().fold(0xcbf2_9ce4_8422_2325, step))
}
