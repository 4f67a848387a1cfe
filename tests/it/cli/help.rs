//! `--help`, completions, and the docs that have to agree with them.
use crate::harness::*;
use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

async fn outhook(arguments: &[&str]) -> String {
    Process::run(Command::new(env!("CARGO_BIN_EXE_outhook")).args(arguments).env_clear()).await.success()
}

/// The help of every command, by the words that run it.
async fn all_help() -> BTreeMap<String, String> {
    let (mut pages, mut unread) = (BTreeMap::new(), vec![String::new()]);
    while let Some(command) = unread.pop() {
        let page = outhook(&command.split_whitespace().chain(["--help"]).collect::<Vec<_>>()).await;
        let listed =
            page.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        unread.extend(
            names.filter(|name| !["", "help"].contains(name)).map(|name| format!("{command} {name}")),
        );
        pages.insert(format!("outhook{command}"), page);
    }
    pages
}

#[tokio::test]
async fn help_changes_only_on_purpose() {
    // Many commands share a group of options, which is recorded where it first appears.
    let (pages, mut seen) = (all_help().await, BTreeSet::new());
    let paragraphs = pages.values().flat_map(|page| page.trim_end().split("\n\n"));
    let paragraphs = paragraphs.map(|paragraph| match paragraph.split_once(":\n") {
        Some((heading, _)) if paragraph.contains("[env:") && !seen.insert(paragraph) => {
            format!("{heading}: as above")
        }
        _ => paragraph.into(),
    });
    insta::assert_snapshot!(paragraphs.collect::<Vec<_>>().join("\n\n"));
}

#[tokio::test]
async fn the_docs_name_every_command() {
    let (docs, pages) = (include_str!("../../../docs/cli.md"), all_help().await);
    for command in pages.keys() {
        assert!(docs.contains(command), "docs/cli.md lacks {command}");
    }
}

#[tokio::test]
async fn the_docs_list_every_setting_with_its_default() {
    let help = outhook(&["serve", "--help"]).await.split_whitespace().collect::<Vec<_>>().join(" ");
    let row = |line: &'static str| line.strip_prefix("| `OUTHOOK_")?.split_once("` | ");
    let mut rows: BTreeMap<_, _> =
        include_str!("../../../docs/settings.md").lines().filter_map(row).collect();
    for setting in help.split("[env: OUTHOOK_").skip(1) {
        let (name, rest) = setting.split_once(']').unwrap();
        let name = name.trim_end_matches('=');
        let row = rows.remove(name).unwrap_or_else(|| panic!("docs/settings.md lacks OUTHOOK_{name}"));
        if let Some((default, _)) = rest.strip_prefix(" [default: ").and_then(|rest| rest.split_once(']')) {
            assert!(row.starts_with(&format!("`{default}` |")), "the default of OUTHOOK_{name} is {default}");
        }
        assert!(
            help.contains(&format!("--{} ", name.to_lowercase().replace('_', "-"))),
            "{name} has no flag"
        );
    }
    assert!(rows.is_empty(), "docs/settings.md lists settings that do not exist: {rows:?}");
}

#[tokio::test]
async fn bash_completes_a_command() {
    let script = outhook(&["completions", "bash"]).await;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("outhook.bash"), script).unwrap();
    let complete = ". ./outhook.bash; COMP_WORDS=(outhook webhooks rot) COMP_CWORD=2; \
                    _outhook outhook rot webhooks; echo $COMPREPLY";
    let output = Process::run(Command::new("bash").args(["-c", complete]).current_dir(&folder)).await;
    assert_eq!(output.success(), "rotate-secret\n");
}
