#!/usr/bin/env bash
# Runs the command, or on a machine without a GPU skips it at once, which saves starting MPI for each test.
nvidia-smi -L >/dev/null 2>&1 || exit 77
exec "$@"
