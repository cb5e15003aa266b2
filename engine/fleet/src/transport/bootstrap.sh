#!/bin/sh
# Starts the runner on a host, uploading it first if need be.
#
# The lines are joined with spaces and pass through the user's login shell, which may be csh. So
# every command ends in a semicolon, and none holds a single quote, a backslash or an exclamation
# mark. Every shell that hosts have knows "test -O".
# shellcheck disable=SC3067
marker=$1; name=$2; upload=$3; chosen=$4; state=;
ours() { [ -O "$1" ] || return 1; [ -L "$1" ] || return 0; return 1; };
start() { exec "$1/$name" --saltmarsh-runner "$state"; };
say() { echo; echo "$marker $*"; };

if [ -n "$chosen" ]; then
  set -- "$chosen";
elif [ -O / ]; then
  set -- /var/lib/saltmarsh /usr/local/lib/saltmarsh /run/saltmarsh /var/tmp/saltmarsh-root /tmp/saltmarsh-root;
else
  set -- "$HOME/.local/state/saltmarsh" "/var/tmp/saltmarsh-$LOGNAME" "/tmp/saltmarsh-$LOGNAME" "/dev/shm/saltmarsh-$LOGNAME";
fi;

for folder; do
  ours "$folder" || continue;
  state=${state:-$folder};
  [ "$upload" = if-missing ] && ours "$folder/$name" && [ -x "$folder/$name" ] && start "$folder";
done;

state=; refused=;
for folder; do
  draft=$folder/upload-$$;
  if (umask 077; mkdir -p -- "$folder" && ours "$folder" && set -C && : >"$draft" && chmod 700 -- "$draft") 2>/dev/null; then
    state=${state:-$folder};
    [ -x "$draft" ] && break;
    rm -f -- "$draft";
    refused="$refused, $folder is mounted noexec";
  else
    refused="$refused, $folder is not ours to write";
  fi;
  draft=;
done;
[ -n "$draft" ] || { say homeless "${refused#, }"; exit 1; };

discard() { rm -f -- "$draft"; };
trap discard EXIT;
trap exit HUP PIPE TERM;
if command -v gzip >/dev/null; then packing=gzip; else packing=plain; fi;
say send "$packing" "$(uname -s)" "$(uname -m)";
read -r sent size || exit 1;
if [ "$packing" = gzip ]; then head -c "$sent" | gzip -dc; else head -c "$sent"; fi >"$draft";
[ "$(wc -c <"$draft")" -eq "$size" ] || { say unwritten "$folder"; exit 1; };
for old in "$folder"/runner-*; do [ "$old" = "$folder/$name" ] || rm -f -- "$old"; done;
mv -f -- "$draft" "$folder/$name" && start "$folder";
