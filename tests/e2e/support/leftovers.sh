#!/bin/bash
# Runs in a lab host, and prints a line for each thing that a finished run should not have left.
shopt -s nullglob

pgrep --list-full --full 'saltmarsh|^sshd: .*(@|\[priv\])' | sed 's/^/process /'

for folder in /var/lib/saltmarsh {/root,/home/*}/.local/state/saltmarsh; do
  [[ -d $folder ]] || continue
  [[ ! -e $folder/lock ]] || flock --nonblock "$folder/lock" true || echo "lock $folder/lock"
  find "$folder" -type f ! -name lock ! -name journal ! -name applied-plans ! -name ledger \
    ! -regex '.*/runner-[0-9a-f]+' ! -regex '.*/history/[^/]+/\(log\|[0-9a-f]+\)' -printf 'file %p\n'
done

find /etc /home /opt /root /run /srv /tmp /usr/local /var /dev/shm -ignore_readdir_race \
  \( -path /var/lib/saltmarsh -o -path '*/.local/state/saltmarsh' -o -path /var/lib/dpkg \) -prune \
  -o -name '*saltmarsh*' -printf 'file %p\n'
