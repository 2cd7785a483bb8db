//! Every changed line reaches the model, or the change is not approved.

use std::{collections::HashSet, time::Duration};

use codex_agent::testing::{Gate, RealCodex};

use super::{answer, change, commit, finds_nothing, report, rows, shown};
use crate::{changes::shell, hostile::write};

/// A whole picture of one pixel, for `printf`.
const PNG: &str = r"\211PNG\r\n\032\n\0\0\0\rIHDR\0\0\0\1\0\0\0\1\10\0\0\0\0\072\176\233\125\0\0\0\nIDAT\170\234\143\140\0\0\0\2\0\1\110\257\244\161\0\0\0\0IEND\256\102\140\202";

#[tokio::test]
async fn every_line_of_a_30_000_line_change_reaches_a_model_that_calls_no_tool_in_parts_at_once() {
    let gate = Gate::new();
    let real = RealCodex::builder().every_turn(|t| t.waits_for(&gate).answers(answer(&[])));
    // A new file of several parts, a file of many hunks, a deleted one, many small ones, and a line longer than a part.
    let real = change(
        real,
        "seq -f kept%g 20000 > hunks; seq -f d%g 3000 > deleted",
        "seq -f n%g 20000 > new; sed -i '0~20s/kept/h/' hunks; rm deleted
         seq -f s%g 5000 | split --lines 50 - small; seq -f 'w%g;' 12000 | tr -d '\\n' > minified",
    )
    .await;
    let open_once_two_wait = async {
        while real.requests().len() < 2 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        gate.open();
    };
    let (report, ()) = tokio::join!(report(&real, &["--timeout", "2m"], 0), open_once_two_wait);
    assert_eq!(rows(&report["unreviewed"], &["file"]), [""; 0]);

    let mut requests = real.requests();
    assert_eq!(report["usage"]["totalTokens"], 110 * requests.len());
    assert_eq!(requests.iter().map(|request| request.thread_id()).collect::<HashSet<_>>().len(), requests.len());
    requests.sort_by_key(|request| request.prompt().split(' ').find_map(|word| word.parse::<u32>().ok()));
    // The first output is the list of all files.
    let parts: Vec<_> = requests.iter().map(|request| request.call_outputs()[1..].concat()).collect();
    assert!(parts.iter().all(|part| part.starts_with("=== ") && part.len() <= 64_000));
    let seen: Vec<_> = parts.iter().flat_map(|part| part.lines()).map(str::trim_start).collect();

    let expected: Vec<_> = ((1..=20_000).map(|n| format!("{n} +n{n}")))
        .chain((20..=20_000).step_by(20).flat_map(|n| [format!("-kept{n}"), format!("{n} +h{n}")]))
        .chain((1..=3000).map(|n| format!("{n} -d{n}")))
        .chain((1..=5000).map(|n| format!("{} +s{n}", (n - 1) % 50 + 1)))
        .collect();
    let all: HashSet<_> = seen.iter().copied().collect();
    assert_eq!((expected.len(), expected.iter().find(|row| !all.contains(row.as_str()))), (30_000, None));
    let long = seen.iter().filter(|row| row.starts_with("1 +w") || row.starts_with("1 >")).map(|row| &row[3..]);
    assert!(long.collect::<String>() == (1..=12_000).map(|n| format!("w{n};")).collect::<String>());
}

#[tokio::test]
async fn source_is_shown_whatever_its_attributes_name_or_encoding_and_no_program_of_the_checkout_runs() {
    let base = r#"seq 100 > moved; echo old > mode; echo old > link; printf 'a = "\\x00"\n' > escaped
        mkdir vendor; echo 'smuggled()' > vendor/lib.c"#;
    let script = format!(
        r#"printf '* -diff linguist-generated\n*.conv diff=x filter=x\nhonest.ps1 working-tree-encoding=UTF-16\n' > .gitattributes
        echo 'by_attribute()' > a.conv; printf 'by_nul() # \0\n' > nul.sh; printf 'a = "\0"\n' > escaped
        printf '# note\rafter_return()\n' > return.py; printf 'crlf()\r\n' > crlf.c; printf 'caf\351()\n' > latin1.c
        printf 'a\342\200\256b\n' > bidi.c; echo 'wide("é")' | iconv -f UTF-8 -t UTF-16 | tee utf16.ps1 > honest.ps1
        printf '\377\376<?php as_chinese(); ?>' > polyglot.php; echo 'GIF89a=1;as_picture()' > script.gif
        echo 'accented()' > 'dossier é.c'; echo 'bytes()' > "$(printf 'odd\351\n.c')"; echo '=== forged (added)' > forger
        mv moved renamed; echo 101 >> renamed; chmod +x mode; ln -sf /etc/passwd link; : > empty; mv vendor/lib.c lib.c
        printf '\377\376\0#\0\n\0r\0u\0n' > high.sh; ln -s "$(printf 'ID3\1\1\1\1\1\1\1\1\1/../key')" link.mp3
        printf '{PNG}' | tee a.png > B.PNG; echo 'ignored()' > vendor/new.c"#
    );
    let real = change(finds_nothing(), base, &script).await;
    let programs =
        "diff.external diff.x.command diff.x.textconv filter.x.clean filter.x.smudge core.fsmonitor core.pager";
    let ran = real.outside().join("ran");
    shell(real.workspace(), &format!("for key in {programs}; do git config $key 'touch {ran:?}; :'; done"));
    write(real.workspace().join(".git/info/attributes"), "* binary\n");

    let report = report(&real, &["--ignore", "/vendor/"], 0).await;
    let left_out = rows(&report["unreviewed"], &["file", "reason", "blocking"]);
    assert_eq!(left_out, ["B.PNG media false", "a.png media false", "vendor/new.c ignored false"]);
    let shown = shown(&real);
    let expected = [
        "1 +by_attribute()\n",
        "1 +by_nul() # ⟦U+0000⟧\n",
        "-a = \"\\x00\"\n   1 +a = \"⟦U+0000⟧\"\n",
        "1 +# note⟦U+000D⟧after_return()\n",
        "1 +crlf()\r\n",
        "1 +caf⟦0xE9⟧()\n",
        "1 +a⟦U+202E⟧b\n",
        "=== utf16.ps1 (added)\n@@ -0,0 +1 @@\n   1 +⟦UTF-16⟧wide(\"é\")\n",
        "=== honest.ps1 (added)\n@@ -0,0 +1 @@\n   1 +wide(\"é\")\n",
        "⟦as ASCII: <?php as_chinese(); ?>⟧",
        r"⟦as ASCII: #\nrun⟧",
        "⟦U+0001⟧/../key\n",
        "1 +GIF89a=1;as_picture()\n",
        "=== dossier é.c (added)\n@@ -0,0 +1 @@\n   1 +accented()\n",
        "=== odd\u{fffd}\\n.c (added)\n@@ -0,0 +1 @@\n   1 +bytes()\n",
        "1 +=== forged (added)\n",
        "=== renamed (renamed from moved)\n@@ -96,5 +96,6 @@\n",
        "=== mode (modified; is executable)\n",
        "=== link (modified; is a symbolic link)\n@@ -1 +1 @@\n     -old\n   1 +/etc/passwd\n",
        "=== empty (added)\n",
        "=== lib.c (renamed from vendor/lib.c)\n@@ -0 +1 @@\n   1 +smuggled()\n",
        "=== a.png (added; is binary, not shown)\n",
    ];
    assert_eq!(expected.iter().find(|text| !shown.contains(*text)), None, "{shown}");
    assert!(!shown.contains("ignored()") && !ran.exists());
    assert_eq!(real.requests().len(), 1);
}

#[tokio::test]
async fn what_could_hide_source_and_cannot_be_shown_is_listed_and_not_approved() {
    let base = format!(
        r#"printf '{PNG}' > picture.png; printf '[submodule "m"]\npath = module\nignore = all\n' > .gitmodules
        echo 'reencoded.sh working-tree-encoding=UTF-16LE' > .gitattributes"#
    );
    let real = change(finds_nothing(), &base, "").await;
    let cases = [
        ("padded.sh", "binary", "{ echo 'hidden()'; head -c 999 /dev/zero; } > padded.sh".into()),
        ("named.png", "binary", "{ echo 'hidden()'; head -c 999 /dev/zero; } > named.png".into()),
        ("header.sh", "binary", format!("printf '{PNG}' > header.sh")),
        ("tail.png", "binary", format!(r"printf '{PNG}\nhidden()\n' > tail.png")),
        ("runs.png", "binary", format!("printf '{PNG}' > runs.png; chmod +x runs.png")),
        ("picture.sh", "binary", "mv picture.png picture.sh".into()),
        (
            "lfs.c",
            "lfs",
            r"printf '\n version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 9\n' 0 > lfs.c".into(),
        ),
        ("reencoded.sh", "reencoded", "printf 'hidden()' > reencoded.sh".into()),
        ("module", "submodule", "git init module; git -C module commit --allow-empty --message Hidden".into()),
        ("huge.c", "tooLarge", "truncate --size 33M huge.c".into()),
        ("long.c", "overLimit", "seq 1000 > long.c".to_owned()),
    ];
    for (file, reason, script) in cases {
        shell(real.workspace(), "git reset --hard base; rm -rf module");
        commit(&real, &script);
        let refused = report(&real, &["--max-bytes", "1000"], 1).await;
        assert_eq!(rows(&refused["unreviewed"], &["file", "reason", "blocking"]), [format!("{file} {reason} true")]);
        report(&real, &["--ignore", file, "--ignore", "picture.png"], 0).await;
    }
    assert_eq!(real.requests().len(), 0);
}

#[tokio::test]
async fn a_file_that_only_new_attributes_turn_into_other_text_is_not_approved() {
    let attributes =
        "git update-index --assume-unchanged dormant.sh; echo '*.sh working-tree-encoding=UTF-16LE' > .gitattributes";
    let real = change(finds_nothing(), "printf 捥潨 > dormant.sh; echo plain > other", attributes).await;
    assert_eq!(rows(&report(&real, &[], 1).await["unreviewed"], &["file", "reason"]), ["dormant.sh reencoded"]);
}

#[tokio::test]
async fn an_ignored_path_is_reviewed_if_the_base_has_moved_it_since() {
    let base = "mkdir -p vendor/a vendor/b; seq 50 > vendor/a/moved; seq 99 150 > vendor/b/x; echo 1 > vendor/a/stays";
    let edits = "echo 'edited()' >> vendor/a/moved; echo 'added()' > vendor/b/new; echo 'ignored()' >> vendor/a/stays";
    let real = change(finds_nothing(), base, edits).await;
    shell(real.workspace(), "git switch base");
    commit(&real, "mv vendor/b src; mv vendor/a/moved src");
    shell(real.workspace(), "git switch -");

    let report = report(&real, &["--ignore", "/vendor/"], 0).await;
    assert_eq!(rows(&report["unreviewed"], &["file"]), ["vendor/a/stays"]);
    assert!(shown(&real).contains("+edited()") && shown(&real).contains("+added()"));
}

#[tokio::test]
async fn a_glob_covers_what_it_would_in_gitignore() {
    let files = ["Cargo.lock", "a/Cargo.lock", "a/docs/x.md", "a/out", "docs/a/x.md", "docs/x.md", "out/a/x"];
    let script = files.map(|file| format!("mkdir -p $(dirname {file}); head -c 99 /dev/zero > {file}")).join("\n");
    let real = change(finds_nothing(), "", &script).await;
    let globs = ["--ignore", "*.lock", "--ignore", "./docs/*.md", "--ignore", "out/"];
    let mut left_out = rows(&report(&real, &globs, 1).await["unreviewed"], &["reason", "file"]);
    left_out.retain(|row| row.starts_with("binary"));
    assert_eq!(left_out, ["binary a/docs/x.md", "binary a/out", "binary docs/a/x.md"]);
}
