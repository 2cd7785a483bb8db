//! Finds the files whose committed text is not what a checkout gets.
//!
//! With the attribute `working-tree-encoding=UTF-16LE`, the committed text `捥潨` is checked out as the bytes `echo`.

use std::io::Write;

use super::{ComparedFile, FileContents, Objects};
use crate::{Result, workspace::git::read_all};

/// Marks each file of `head` whose ASCII is changed by its encoding. An honest encoding changes only other characters.
pub(super) fn mark(objects: &Objects, head: &str, files: &mut [ComparedFile]) -> Result<()> {
    let git = || objects.store.git();
    git().set("core.protectNTFS", "false").args(["read-tree", head]).output()?;
    let ask = |input: &mut dyn Write| {
        files.iter().try_for_each(|file| input.write_all(&[file.path.as_os_str().as_encoded_bytes(), b"\0"].concat()))
    };
    let answers = git().args(["check-attr", "--cached", "-z", "--stdin", "working-tree-encoding"]);
    let answers = answers.stream(ask, read_all)?;
    // Each answer is a path, the attribute's name, and its value.
    let encodings = answers.split(|&byte| byte == 0).skip(2).step_by(3).map(String::from_utf8_lossy);

    for (file, encoding) in files.iter_mut().zip(encodings) {
        let Some(version) = file.after.as_mut().filter(|version| version.contents.text().is_some()) else { continue };
        if matches!(&*encoding, "unspecified" | "unset" | "") {
            continue;
        }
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
