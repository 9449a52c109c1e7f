#!/bin/sh
# Stands in for an upload. What it writes to SIGNALBOX_OUTPUT becomes the task's output.
path="$1/$SIGNALBOX_DATE.csv"
echo "Published $path"
printf '{"path": "%s"}' "$path" > "$SIGNALBOX_OUTPUT"
