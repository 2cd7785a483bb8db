#!/bin/sh
# Stands in for git in an isolated session. Git dies if it can't read a repository's configuration, so where that is
# hidden, this points it at a copy with no login, which lies below `../repositories` under the real one's path.
here=${0%/*}
PATH=:$PATH:
PATH=${PATH%%":$here:"*}:${PATH#*":$here:"}
PATH=${PATH#:}
PATH=${PATH%:}

# Finds the subcommand, and the folder that it will run in.
folder=$PWD
option=
for word; do
    case $option,$word in
    -C,/*) folder=$word option= ;;
    -C,*) folder=$folder/$word option= ;;
    -*,*) option= ;;
    ,-C | ,-c | ,--git-dir | ,--work-tree) option=$word ;;
    ,-*) ;;
    *) break ;;
    esac
done
case $word in init | clone) exec git "$@" ;; esac

real() { (cd "$1" && cd -P -- "$2" && pwd -P) 2>/dev/null; }
root=$(real / "$folder")
while [ -n "$root" ] && [ ! -f "$root/.git" ] && [ ! -e "$root/.git/HEAD" ]; do root=${root%/*}; done
common=$root/.git
if [ -f "$common" ]; then
    IFS= read -r line < "$common"
    common=$(real "$root" "${line#gitdir: }")
fi
if [ -f "$common/commondir" ]; then
    IFS= read -r line < "$common/commondir"
    common=$(real "$common" "$line")
fi
view=${here%/*}/repositories$common/view
[ ! -d "$view" ] || export GIT_COMMON_DIR="$view"

# Comparing the work tree opens each submodule's configuration, and nothing points git at another. So if that fails,
# submodules are left out of the comparison.
case $word in status | diff)
    git "$@" </dev/null >/dev/null 2>&1
    if [ $? = 128 ]; then
        set -f
        IFS='
'
        for entry in $(git -C "$root" -c core.quotePath=false ls-files --stage 2>/dev/null | grep ^160000); do
            set -- "$@" ":(top,literal,exclude)${entry#*	}"
        done
    fi
    ;;
esac
exec git "$@"
