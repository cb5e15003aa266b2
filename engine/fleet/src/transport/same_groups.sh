#!/bin/sh
# Runs its arguments, unless the groups of the user have changed since the login. A session has
# those of its connection. Root may do the same whatever its groups are.
#
# The rules of bootstrap.sh hold here too.
# shellcheck disable=SC3067
[ -O / ] && exec "$@";
had=" $(id -G) "; has=" $(id -G "$LOGNAME") ";
for group in $had $has; do
  case $had in *" $group "*) ;; *) exit 1;; esac;
  case $has in *" $group "*) ;; *) exit 1;; esac;
done;
exec "$@";
