//! Finds the files whose committed text is not what a checkout gets.
//!
//! With the attribute `working-tree-encoding=UTF-16LE`, the committed text `捥潨` is checked out as the bytes `echo`.

use std::{collections::HashSet, io::Write};

use super::{ChangeKind, ComparedFile, FileContents, FileVersion, Objects};
use crate::{
    Result,
    workspace::{
        git::{fields, read_all},
        path::os_path,
    },
};

/// Marks each changed file whose ASCII is changed by its encoding. An honest encoding changes only other characters.
/// Where attributes have changed, any file may have become such a one, and is added.
pub(super) fn mark(objects: &Objects, head: &str, files: &mut Vec<ComparedFile>) -> Result<()> {
    objects.store.git().set("core.protectNTFS", "false").args(["read-tree", head]).output()?;
    let encodings = encodings_of(objects, files)?;
    mark_each(objects, files, encodings)?;
    if !files.iter().any(holds_attributes) {
        return Ok(());
    }
    let others = unchanged(objects, files)?;
    let encoded = encodings_of(objects, &others)?.into_iter().zip(others).filter(|(encoding, _)| encoding.is_some());
    let (encodings, mut others): (_, Vec<_>) = encoded.unzip();
    objects.read_contents(&mut others)?;
    mark_each(objects, &mut others, encodings)?;
    let is_marked = |version: &FileVersion| version.contents == FileContents::Reencoded;
    files.extend(others.into_iter().filter(|file| file.after.as_ref().is_some_and(is_marked)));
    Ok(())
}

fn holds_attributes(file: &ComparedFile) -> bool {
    let names = [file.earlier_path(), &file.path].map(|path| path.file_name().unwrap_or_default());
    names.iter().any(|name| name.eq_ignore_ascii_case(".gitattributes"))
}

/// Git lists each file of the index as `MODE ID STAGE`, a tab, and its path.
fn unchanged(objects: &Objects, changed: &[ComparedFile]) -> Result<Vec<ComparedFile>> {
    let changed: HashSet<_> = changed.iter().map(|file| &file.path).collect();
    let listing = objects.store.git().args(["ls-files", "--stage", "-z"]).output()?;
    let parse = |entry: &[u8]| {
        let (words, path) = entry.split_at(entry.iter().position(|&byte| byte == b'\t')?);
        let mut words = str::from_utf8(words).ok()?.split(' ');
        let version = FileVersion::listed(words.next()?, words.next()?);
        Some(ComparedFile::new(os_path(&path[1..]), ChangeKind::Modified, version.clone(), version))
    };
    Ok(fields(&listing).filter_map(parse).filter(|file| !changed.contains(&file.path)).collect())
}

fn encodings_of(objects: &Objects, files: &[ComparedFile]) -> Result<Vec<Option<String>>> {
    let ask = |input: &mut dyn Write| {
        files.iter().try_for_each(|file| input.write_all(&[file.path.as_os_str().as_encoded_bytes(), b"\0"].concat()))
    };
    let answers = objects.store.git().args(["check-attr", "--cached", "-z", "--stdin", "working-tree-encoding"]);
    let answers = answers.stream(ask, read_all)?;
    // Each answer is a path, the attribute's name, and its value.
    let values = answers.split(|&byte| byte == 0).skip(2).step_by(3).map(String::from_utf8_lossy);
    Ok(values.map(|value| (!matches!(&*value, "unspecified" | "unset" | "")).then(|| value.into())).collect())
}

fn mark_each(objects: &Objects, files: &mut [ComparedFile], encodings: Vec<Option<String>>) -> Result<()> {
    let git = || objects.store.git();
    for (file, encoding) in files.iter_mut().zip(encodings) {
        let text = file.after.as_mut().filter(|version| version.contents.text().is_some());
        let Some((version, encoding)) = text.zip(encoding) else { continue };
        let attributes = objects.scratch_file("attributes", &format!("* working-tree-encoding={encoding}\n"))?;
        let convert = git().set("core.attributesFile", attributes).args(["cat-file", "--filters", "--path=file"]);
        let (checked_out, committed) = (convert.args([&version.id]), git().args(["cat-file", "blob", &version.id]));
        let ascii = |bytes: Vec<u8>| bytes.into_iter().filter(u8::is_ascii_graphic);
        if !ascii(checked_out.output()?).eq(ascii(committed.output()?)) {
            version.contents = FileContents::Reencoded;
        }
    }
    Ok(())
}
