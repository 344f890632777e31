#!/usr/bin/env bash
# Usage: offers.sh SCRIPT WORD...
# Prints what bash would offer for the last word, after it has read the script.
# shellcheck source=/dev/null
source "$1"
shift
COMP_WORDS=("$@")
COMP_CWORD=$(($# - 1))
"$(complete -p "$1" | sed 's/.*-F \([^ ]*\).*/\1/')"
echo "${COMPREPLY[*]}"
