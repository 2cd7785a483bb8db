# Describes the checkout around the folder $1. It runs on Codex's side, so a remote checkout is judged where it lies.
# It prints records of `name=value`, each ending in NUL, and runs no program from inside the checkout.
unset CDPATH
say() { printf '%s=%s\0' "$1" "$2"; }
real() { (cd "$1" && cd -P -- "$2" && pwd -P) 2>/dev/null; }
cd -P -- "$1" || exit 66
cwd=$PWD
cd /
# A server that this crate did not start must have been given the variables that tame its git.
[ "$2" = spawned ] || [ "$GIT_INDEX_FILE $GIT_ALLOW_PROTOCOL" = '/dev/null none' ] || exit 67
home=$(real / "$HOME")
say cwd "$cwd"
say home "$home"

# Codex's sandbox leaves empty .git folders behind, in /tmp too.
root=$cwd
while [ -n "$root" ] && [ ! -f "$root/.git" ] && [ ! -e "$root/.git/HEAD" ]; do root=${root%/*}; done
# A folder of which the repository tracks nothing, such as one user's data in a service's clone, is no part of it.
tracked() {
    (unset GIT_INDEX_FILE; GIT_ALLOW_PROTOCOL=none git -c 'safe.directory=*' -c core.fsmonitor=false -C "$cwd" ls-files)
}
[ "$root" = "$cwd" ] || [ -n "$(tracked 2>/dev/null | head -n 1)" ] || root=$cwd
say root "$root"
if [ -n "$root" ] && [ -f "$root/.git" ]; then
    IFS= read -r line < "$root/.git"
    git=$(real "$root" "${line#gitdir: }")
    if [ -f "$git/gitdir" ] && [ -d "$git/../../objects" ]; then
        IFS= read -r line < "$git/gitdir"
        say worktree "$git"
        say owner "$(real "$git" "${line%/.git}")"
        common=$(real "$git" ../..)
    elif [ -d "$git/objects" ] && line=$(git config -f "$git/config" core.worktree); then
        say module "$git"
        say owner "$(real "$git" "$line")"
        common=$git
    fi
fi

# The user's configuration may have replaced PATH. In the Linux sandbox, Codex is also the parent process.
helper=$(command -v codex-linux-sandbox || command -v apply_patch) || helper=/proc/$PPID/exe
if [ -e "$helper" ]; then
    codex=$(readlink -f "$helper") || exit
    say codex "$codex"
    say tools "$(real "${codex%/*}" ../codex-path)"
    say resources "$(real "${codex%/*}" ../codex-resources)"
    shell=$(getent passwd "$(id -u)" 2>/dev/null)
    say shell "$(readlink -f "${shell##*:}")"
fi
if helper=$(command -v apply_patch); then say helpers "$(real / "${helper%/*}")"; fi
program=$(command -v git)
# On macOS /usr/bin/git only starts the git of the developer tools.
if [ "$program" = /usr/bin/git ] && [ -x /usr/bin/xcode-select ]; then
    program=
    if developer=$(xcode-select -p); then
        say developer "$developer"
        program=$developer/usr/bin/git
    fi
fi
if [ -x "$program" ]; then
    say git "$program"
    say git_target "$(readlink -f "$program")"
fi

# Settings that can hold no login. A repository with any other, or with a comment, has its configuration hidden.
is_harmless() {
    case $1 in
    *command=* | *askpass=* | *proxy=* | *://*\?* | *://*:*@*) false ;;
    *=ssh://*) ;;
    *://*@*) false ;;
    core.* | extensions.* | branch.* | remote.* | submodule.* | user.* | gc.* | maintenance.* | pull.* | push.*) ;;
    fetch.* | diff.* | merge.* | rebase.* | index.* | pack.* | color.* | commit.* | rerere.* | lfs.* | filter.lfs.*) ;;
    *) false ;;
    esac
}
has_secrets() {
    [ -e "$1" ] || return 1
    grep -q '[#;]' "$1" && return
    settings=$(git config -f "$1" --list) || return 0
    printf '%s\n' "${settings:-core.}" | {
        while IFS= read -r line; do is_harmless "$line" || exit 0; done
        exit 1
    }
}
describe() {
    # Git notes the URL that it was given, with any login, in these.
    for notes in "$1/logs" "$1/FETCH_HEAD" "$1/MERGE_MSG"; do
        ! grep -Erqs 'https?://[^/ ]*@' "$notes" || say secret "$notes"
    done
    has_secrets "$1/config" || has_secrets "$1/config.worktree" || return 0
    owner=$1
    [ ! -f "$1/commondir" ] || owner=$(real "$1" ../..)
    # A helper may keep its store beside the configuration, under any name.
    for file in "$owner/config" "$1"/* "$1"/.[!.]*; do
        case ${file##*/} in
        *HEAD | MERGE_MSG | index | sharedindex.* | packed-refs | shallow | commondir | gitdir | description) ;;
        *) [ ! -f "$file" ] || say secret "$file" ;;
        esac
    done
    say repository "$owner"
    git config -f "$owner/config" --list | while IFS= read -r line; do
        case $line in
        include*.path=/*) say secret "${line#*.path=}" ;;
        include*.path=*) say secret "$owner/${line#*.path=}" ;;
        *@* | *://*) ;;
        core.repositoryformatversion=* | core.filemode=* | core.symlinks=* | core.ignorecase=* | core.autocrlf=*) say setting "$line" ;;
        core.eol=* | core.precomposeunicode=* | core.sparsecheckout* | extensions.objectformat=*) say setting "$line" ;;
        extensions.refstorage=* | remote.*.fetch=* | branch.*.remote=* | branch.*.merge=*) say setting "$line" ;;
        esac
    done
}
# A repository around the user's home is not the checkout of whatever was unpacked below it.
case $home/ in "$root"/*) root=$cwd ;; esac
find "$root" ${common:+"$common"} -type d -name objects -path '*.git/*' -prune -o -name HEAD -print 2>/dev/null |
    while IFS= read -r head; do
        folder=${head%/HEAD}
        if [ -e "$folder/objects" ] || [ -f "$folder/commondir" ]; then describe "$folder" 2>/dev/null; fi
    done
say path "$PATH"
