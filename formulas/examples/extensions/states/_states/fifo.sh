#!/bin/sh
# fifo.present and fifo.absent: a named pipe at `name`.
set -eu

# The messages are fixed or hold only plain words, so they need no escaping for JSON.
refuse() {
  printf '{"error": "%s"}\n' "$(printf %s "$1" | tr -cd '[:alnum:] _')"
  exit
}

[ "$SALTMARSH_PROTOCOL" = 1 ] || refuse "this program speaks protocol 1"
for argument in $SALTMARSH_ARGUMENTS; do
  [ "$argument" = name ] || refuse "there is no argument $argument"
done
path=${SALTMARSH_ARG_name:?}

case $SALTMARSH_FUNCTION.$SALTMARSH_OPERATION in
  present.observe)
    if [ -p "$path" ]; then
      echo '{"changes": {}, "comment": "the pipe exists"}'
    elif [ -e "$path" ]; then
      refuse "something else is in its place"
    else
      echo '{"changes": {"pipe": "created"}, "comment": "create the pipe"}'
    fi
    ;;
  absent.observe)
    if [ -p "$path" ]; then
      echo '{"changes": {"pipe": "removed"}, "comment": "remove the pipe", "destructive": true}'
    else
      echo '{"changes": {}, "comment": "there is no pipe"}'
    fi
    ;;
  present.apply) mkfifo -- "$path" && echo '{}' ;;
  absent.apply) rm -- "$path" && echo '{}' ;;
  *) refuse "there is no function $SALTMARSH_FUNCTION" ;;
esac
