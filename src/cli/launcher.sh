#!/bin/sh
":" /*
# The start of cli.cjs: a script to the shell, and a comment to Node, so no star here may be followed by a slash.
# Node resets the signals that its caller ignored or blocked, raises the limit on open files, and opens descriptors of
# its own among the caller's, all before any JavaScript runs. This notes them first, for caller.ts.
# Beyond POSIX it needs -ef and ulimit -S, which dash, bash and BusyBox all have.

if [ /proc/self -ef /proc/$$ ]; then
  # A child's view, because some shells ignore SIGQUIT for themselves.
  ONCEGUARD_CALLER_SIGNALS=$(command -p grep '^Sig[BI]' /proc/self/status 2>/dev/null) || :
  onceguard_descriptors=/proc/self/fd
else
  # A shell cannot trap a signal that was ignored when it started.
  onceguard_mask=0
  for onceguard_each in 1 2 3 13 15; do
    onceguard_bit=$((1 << (onceguard_each - 1)))
    trap 'onceguard_bit=0' $onceguard_each
    kill -$onceguard_each $$
    trap - $onceguard_each
    onceguard_mask=$((onceguard_mask | onceguard_bit))
  done
  ONCEGUARD_CALLER_SIGNALS=$(printf 'SigIgn:\t%x' $onceguard_mask)
  onceguard_descriptors=/dev/fd
fi
export ONCEGUARD_CALLER_SIGNALS

# The rest matters only to a guarded command.
for onceguard_word; do
  [ "$onceguard_word" = -- ] || continue

  ONCEGUARD_CALLER_FILE_LIMIT=$(ulimit -Sn) && export ONCEGUARD_CALLER_FILE_LIMIT

  for onceguard_each in "$onceguard_descriptors"/*; do
    # The shell's own are that of this listing, which is closed by now, and that of this file.
    [ -e "$onceguard_each" ] || continue
    [ "$onceguard_each" -ef "$0" ] || export ONCEGUARD_CALLER_DESCRIPTORS="${ONCEGUARD_CALLER_DESCRIPTORS-} $onceguard_each"
  done

  # The shell drops variables with names such as a.b, and Node alters bytes that are not UTF-8. The copy is in parts,
  # because Linux limits the length of each variable.
  onceguard_part=0
  for onceguard_each in $(
    exec 2>/dev/null
    if [ $onceguard_descriptors = /dev/fd ]; then
      command -p env -0 | command -p base64
    else
      command -p base64 -w 100000 </proc/$$/environ
    fi
  ); do
    export "ONCEGUARD_CALLER_ENVIRONMENT_$onceguard_part=$onceguard_each"
    onceguard_part=$((onceguard_part + 1))
  done

  # With a copy this large, Node might not start. It reads what has reached it instead.
  if [ $onceguard_part -gt 4 ]; then
    while [ $onceguard_part -gt 0 ]; do
      onceguard_part=$((onceguard_part - 1))
      unset "ONCEGUARD_CALLER_ENVIRONMENT_$onceguard_part"
    done
  fi

  # These are meant for the command, which gets them from the copy.
  [ $onceguard_part = 0 ] || unset NODE_OPTIONS NODE_DEBUG NODE_DEBUG_NATIVE NODE_V8_COVERAGE NODE_CHANNEL_FD NODE_UNIQUE_ID
  break
done

exec node -- "$0" "$@"
